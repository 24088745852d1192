"""`linalg.generic`, which every other structured op is a special case of."""

from collections.abc import Iterable, Sequence
from typing import Self

from lamina import ir
from lamina.dialects.linalg.attributes import MAPS, IteratorType
from lamina.dialects.linalg.structured import BodyFn, Segmented, build_body, tensor_types
from lamina.dialects.linalg.syntax import operands_text, parse_operands
from lamina.spec import OptionalProp, Prop, kinds
from lamina.text import CustomSyntax, Parser, Printer

_NAMES = kinds.array_of(kinds.STRING)


class Generic(CustomSyntax, Segmented, name="linalg.generic"):
    """A structured op with any indexing maps, loops and body."""

    indexing_maps = Prop(MAPS)
    iterator_types = Prop(kinds.array_of(IteratorType.kind()))
    doc = OptionalProp(kinds.STRING)
    library_call = OptionalProp(kinds.STRING)

    @classmethod
    def build(
        cls,
        inputs: Sequence[ir.Value],
        outputs: Sequence[ir.Value],
        maps: Iterable[ir.AffineMap],
        iterator_types: Iterable[str],
        body_fn: BodyFn,
    ) -> Self:
        """`body_fn(b, elements)` inserts the body's ops and gives the values to yield."""
        return cls(
            inputs=inputs,
            outputs=outputs,
            result_tensors=tensor_types(outputs),
            indexing_maps=maps,
            iterator_types=iterator_types,
            body=build_body([*inputs, *outputs], body_fn),
        )

    def argument_names(self, region: ir.Region) -> Sequence[str]:
        return ["in"] * len(self.inputs) + ["out"] * len(self.outputs)

    @classmethod
    def parse(cls, p: Parser) -> Self:
        offset, attrs = p.offset, dict(p.attribute_of(ir.DictAttr).mapping)
        names = attrs.pop("iterator_types", ir.UNIT)
        if not _NAMES.accepts(names):
            raise p.error("expected iterator_types, a list of strings", offset)
        if not set(_NAMES.decode(names)) <= set(IteratorType.cases):
            raise p.error('an iterator type is "parallel" or "reduction"')
        inputs, outputs = parse_operands(p)
        if p.accept("attrs"):
            p.expect("=")
            attrs |= p.attr_dict()
        return cls(
            inputs=inputs,
            outputs=outputs,
            iterator_types=_NAMES.decode(names),
            body=p.region(),
            result_tensors=p.optional_result_types(),
            attrs=attrs,
        )

    def print(self, p: Printer) -> None:
        own = {key: attr for key, attr in self.attrs.items() if key in self.schema.props}
        own["iterator_types"] = _NAMES.encode(self.iterator_types)
        p.write(p.dictionary(own) + operands_text(p, self))
        p.write(p.dictionary(self.extra_attrs, "attrs = ") + " ")
        p.region(self.body)
        p.write(p.optional_result_types(self.result_types))
