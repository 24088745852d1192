"""Named ops: structured ops whose maps, loops and body follow from their name and attributes."""

from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any, ClassVar, Self

from lamina import ir
from lamina.dialects.linalg.attributes import MAPS, TypeFn
from lamina.dialects.linalg.structured import Segmented, build_body, tensor_types
from lamina.dialects.linalg.syntax import operands_text, parse_operands
from lamina.spec import OpDef, Prop
from lamina.spec.op import once_per_blueprint
from lamina.spec.schema import SEGMENTS, check_attribute
from lamina.text import CustomSyntax, Parser, Printer

#: MLIR caches the maps of some ops in this attribute, which shows in their generic form.
CACHED_MAPS = "linalg.memoized_indexing_maps"


class _OperandCountError(ir.Error):
    pass


class Named(CustomSyntax, Segmented):
    """Has one output, and a body that `compute` makes and that custom form leaves out."""

    @property
    def input_count(self) -> int:
        raise NotImplementedError

    def compute(self, b: ir.Builder, *elements: ir.Value) -> ir.Value:
        """The new element of the output, from one element of each operand."""
        raise NotImplementedError

    @classmethod
    def build(cls, *operands: ir.Value, **props: Any) -> Self:
        """From the inputs and then the output, as in `Fill.build(zero, empty)`."""
        attrs = {key: cls.schema.props[key].kind.encode(value) for key, value in props.items()}
        return cls._with_body(operands[:-1], operands[-1:], tensor_types(operands[-1:]), attrs)

    @classmethod
    def _with_body(
        cls,
        inputs: Sequence[ir.Value],
        outputs: Sequence[ir.Value],
        results: Sequence[ir.Type],
        attrs: dict[str, ir.Attribute],
    ) -> Self:
        if maps := cls.default_maps([*inputs, *outputs]):
            attrs.setdefault("indexing_maps", maps)
        op = cls(inputs=inputs, outputs=outputs, result_tensors=results, attrs=attrs)
        for key, prop in cls.schema.props.items():
            check_attribute(prop, op.attrs.get(key))
        op._check_counts()
        body = build_body(op.operands, lambda b, elements: [op.compute(b, *elements)])
        ir.inline_region(body, op.body)
        return op

    def _check_counts(self) -> None:
        counted = len(self.inputs) == self.input_count and len(self.outputs) == 1
        if not counted:
            message = f"'{self.name}' op needs {self.input_count} inputs and one output"
            raise _OperandCountError(message, self.loc)

    @once_per_blueprint
    def verify(self) -> None:
        self._check_counts()

    @classmethod
    def parse_clauses(cls, p: Parser) -> dict[str, ir.Attribute]:
        """The attributes that are spelled right after the name."""
        if "indexing_maps" not in cls.schema.props or not p.accept("indexing_maps"):
            return {}
        p.expect("=")
        return {"indexing_maps": p.attribute_of_kind(MAPS)}

    def clauses_text(self, p: Printer) -> str:
        maps = self.attrs.get("indexing_maps") if "indexing_maps" in self.schema.props else None
        if maps is None or maps is self.default_maps(self.operands):
            return ""
        return f" indexing_maps = {p.show(maps)}"

    @classmethod
    def default_maps(cls, operands: Sequence[ir.Value]) -> ir.Attribute | None:
        """What the attribute `indexing_maps` is when the text leaves it out."""
        return cls.schema.defaults.get("indexing_maps")

    @classmethod
    def parse(cls, p: Parser) -> Self:
        attrs, offset = cls.parse_clauses(p), p.offset
        if p.accept("<"):
            attrs |= p.dictionary()
            p.expect(">")
        attrs |= p.attr_dict()
        inputs, outputs = parse_operands(p)
        attrs |= p.attr_dict()
        results = p.optional_result_types()
        try:
            op = cls._with_body(inputs, outputs, results, attrs)
        except ir.Error as error:  # MLIR reports a wrong count only after the operands.
            at = p.offset if isinstance(error, _OperandCountError) else offset
            raise p.error(error.message, at) from None
        for inner in op.body.entry.ops:
            inner.loc = p.loc(p.op_offset)
        return op

    def print(self, p: Printer) -> None:
        hidden = {SEGMENTS, CACHED_MAPS} | ({"indexing_maps", "kind"} & self.schema.props.keys())
        p.write(self.clauses_text(p))
        p.write(p.dictionary({k: attr for k, attr in self.attrs.items() if k not in hidden}))
        p.write(operands_text(p, self) + p.optional_result_types(self.result_types))


class Casting(OpDef):
    """Says whether integer inputs are converted to the output's type as signed or as unsigned."""

    cast = Prop(TypeFn.kind(), "cast_signed", stored=False)


class Indexed(Named):
    """A named op that is declared in index notation, as in `"mnk: m k, k n -> m n"`.

    The letters before the colon are the loops in order. Those that the output lacks are reductions.
    A subscript `h+i` is a window: the nth one is scaled by the nth stride and the nth dilation.
    `_` stands for a scalar operand.
    """

    notation: ClassVar[str]

    @property
    def input_count(self) -> int:
        return self.notation.count(",") + 1

    @property
    def indexing_maps(self) -> tuple[ir.AffineMap, ...]:
        return maps_from_notation(self.notation)

    @property
    def iterator_types(self) -> tuple[str, ...]:
        return _iterator_types(self.notation)

    def verify_regions(self) -> None:
        cached = self.attrs.get(CACHED_MAPS)
        is_fresh = cached is None or cached is MAPS.encode(self.indexing_maps)
        self.require(is_fresh, f"has '{CACHED_MAPS}' that are not its indexing maps")

    def implied_attrs(self) -> Mapping[str, ir.Attribute]:
        if "indexing_maps" in self.schema.props:
            return {}
        return {CACHED_MAPS: MAPS.encode(self.indexing_maps)}


@cache
def maps_from_notation(
    notation: str, strides: tuple[int, ...] = (), dilations: tuple[int, ...] = ()
) -> tuple[ir.AffineMap, ...]:
    loops, _, operands = notation.partition(":")
    dims = dict(zip(loops, ir.affine_dims(len(loops)), strict=True))
    next_stride, next_dilation = iter(strides), iter(dilations)

    def subscript(text: str) -> ir.AffineExpr:
        if len(text) == 1:
            return dims[text]
        return dims[text[0]] * next(next_stride, 1) + dims[text[-1]] * next(next_dilation, 1)

    return tuple(
        ir.AffineMap.of(len(loops), map(subscript, operand.replace("_", "").split()))
        for operand in operands.replace("->", ",").split(",")
    )


@cache
def _iterator_types(notation: str) -> tuple[str, ...]:
    return iterators_writing(maps_from_notation(notation)[-1])


def iterators_writing(output: ir.AffineMap) -> tuple[str, ...]:
    """The loops that an output's map does not mention are reductions."""
    return tuple("parallel" if d in output.dims else "reduction" for d in range(output.dim_count))
