"""Map, reduce, transpose and broadcast: structured ops that speak of dimensions, not of maps."""

from collections.abc import Sequence
from itertools import pairwise
from typing import ClassVar, Self

from lamina import ir
from lamina.dialects.linalg.named import iterators_writing
from lamina.dialects.linalg.structured import (
    BodyFn,
    Structured,
    build_body,
    element_of,
    shape_of,
    tensor_types,
)
from lamina.dialects.linalg.syntax import operands_text, parse_operands
from lamina.spec import (
    RANKED_MEMREF,
    RANKED_TENSOR,
    Folded,
    OpDef,
    Operand,
    Operands,
    Prop,
    Results,
    constant_of,
    kinds,
    registry,
)
from lamina.spec.op import once_per_blueprint
from lamina.text import CustomSyntax, Parser, Printer

_RANKED = RANKED_TENSOR | RANKED_MEMREF
_NO_FAST_MATH = "#arith.fastmath<none>"


class _Dimensional(CustomSyntax, Structured):
    """Its results follow from its outputs, and any list of dimensions comes after the operands."""

    result_tensors = Results(RANKED_TENSOR)
    result_name: ClassVar[str]

    def result_names(self) -> Sequence[str]:
        return [self.result_name]

    def verify(self) -> None:
        self.require(self.outputs, "needs an output")

    @classmethod
    def _parse_head(
        cls, p: Parser
    ) -> tuple[list[ir.Value], list[ir.Type], dict[str, ir.Attribute]]:
        attrs = p.attr_dict()
        inputs, outputs = parse_operands(p)
        for key in cls.schema.props:
            p.expect(key, "=")
            attrs[key] = p.attribute_of_kind(kinds.I64_ARRAY)
        if not outputs:
            raise ir.Error(f"'{cls.name}' op needs an output")
        return [*inputs, *outputs], tensor_types(outputs), attrs | p.attr_dict()

    def _head_text(self, p: Printer) -> str:
        lists = (
            f" {key} = {p.attribute_of_kind(self.attrs[key], kinds.I64_ARRAY)} "
            for key in self.schema.props
        )
        return operands_text(p, self) + "".join(lists) + p.dictionary(self.extra_attrs)


class _WithBody(_Dimensional):
    """A body of one op that takes `_payload_operands` is written as `{ name }`."""

    values = Operands(_RANKED)

    @staticmethod
    def _payload_operands(elements: Sequence[ir.Value]) -> Sequence[ir.Value]:
        raise NotImplementedError

    def argument_names(self, region: ir.Region) -> Sequence[str]:
        return ["in"] * len(self.inputs) + ["init"] * len(self.outputs)

    @classmethod
    def parse(cls, p: Parser) -> Self:
        if not p.accept("{"):
            operands, results, attrs = cls._parse_head(p)
            return cls.create(operands, results, attrs, [p.region(p.delimited("(", p.argument))])
        offset, name = p.offset, p.keyword()
        payload = registry.find_op(name)
        if payload is None or not issubclass(payload, OpDef):
            raise p.error(f"there is no op '{name}'", offset)
        payload_attrs = payload.schema.defaults | p.attr_dict()
        p.expect("}")
        operands, results, attrs = cls._parse_head(p)

        def apply(b: ir.Builder, elements: Sequence[ir.Value]) -> Sequence[ir.Value]:
            b.loc, types = p.loc(p.op_offset), [element_of(operands[-1])]
            return [b(payload.create(cls._payload_operands(elements), types, payload_attrs))]

        return cls.create(operands, results, attrs, [build_body(operands, apply)])

    def _payload(self) -> ir.Op | None:
        block = self.body.entry
        op, last = block.first, block.terminator
        if op is None or op.next is not last or op.regions or len(op.results) != 1:
            return None
        is_plain = op.operands == tuple(self._payload_operands(block.arguments))
        return op if op.operands and is_plain and last.operands == op.results else None

    def print(self, p: Printer) -> None:
        if payload := self._payload():
            attrs = {k: attr for k, attr in payload.attrs.items() if str(attr) != _NO_FAST_MATH}
            p.write(f" {{ {payload.name}{p.dictionary(attrs)} }}{self._head_text(p)}")
            return
        outer = p.indent
        p.write(self._head_text(p))
        p.indent += "  "
        p.write(f"{p.newline}({', '.join(map(p.argument, self.body.entry.arguments))}) ")
        p.region(self.body, arguments=False)
        p.indent = outer


class Map(_WithBody, name="linalg.map"):
    """Applies its body to corresponding elements of operands that all have one shape."""

    result_name = "mapped"

    @classmethod
    def build(cls, inputs: Sequence[ir.Value], init: ir.Value, body_fn: BodyFn) -> Self:
        """The body also gets the element of `init`."""
        values = [*inputs, init]
        return cls(build_body(values, body_fn), tensor_types([init]), values)

    @staticmethod
    def _payload_operands(elements: Sequence[ir.Value]) -> Sequence[ir.Value]:
        return elements[:-1]

    @property
    def indexing_maps(self) -> tuple[ir.AffineMap, ...]:
        return (ir.AffineMap.identity(len(shape_of(self.operands[-1]))),) * len(self.operands)

    def verify(self) -> None:
        self.verify_arguments()
        self.require(len(set(map(shape_of, self.operands))) == 1, "needs operands of one shape")


class Reduce(_WithBody, name="linalg.reduce"):
    """Folds some dimensions of each input into the corresponding output."""

    dimensions = Prop(
        kinds.I64_ARRAY.where(
            "increasing dimensions", lambda dims: all(a < b for a, b in pairwise(dims))
        )
    )
    result_name = "reduced"

    @classmethod
    def build(
        cls,
        inputs: Sequence[ir.Value],
        inits: Sequence[ir.Value],
        dimensions: Sequence[int],
        body_fn: BodyFn,
    ) -> Self:
        values = [*inputs, *inits]
        return cls(build_body(values, body_fn), tensor_types(inits), values, dimensions)

    @staticmethod
    def _payload_operands(elements: Sequence[ir.Value]) -> Sequence[ir.Value]:
        return (*elements[-1:], *elements[:-1])

    @property
    def inputs(self) -> tuple[ir.Value, ...]:
        return self.operands[: len(self.operands) // 2]

    @property
    def outputs(self) -> tuple[ir.Value, ...]:
        return self.operands[len(self.operands) // 2 :]

    @property
    def indexing_maps(self) -> tuple[ir.AffineMap, ...]:
        rank, count = len(shape_of(self.operands[0])), len(self.inputs)
        return (ir.AffineMap.identity(rank),) * count + (_without(rank, self.dimensions),) * count

    @property
    def iterator_types(self) -> tuple[str, ...]:
        return iterators_writing(self.indexing_maps[-1])

    def verify(self) -> None:
        self.require(len(self.inputs) == len(self.outputs), "needs an output for each input")
        for group in (self.inputs, self.outputs):
            self.require(
                len(set(map(shape_of, group))) == 1, "needs inputs of one shape, and outputs of one"
            )
        _verify_dropped(self, self.inputs[0], self.dimensions, self.outputs[0])
        self.verify_arguments()


def _without(rank: int, dims: Sequence[int]) -> ir.AffineMap:
    return ir.AffineMap.selecting(rank, (dim for dim in range(rank) if dim not in dims))


def _verify_dropped(op: OpDef, whole: ir.Value, dims: Sequence[int], rest: ir.Value) -> None:
    shape = shape_of(whole)
    valid = len(set(dims) & set(range(len(shape)))) == len(dims)
    op.require(valid, f"needs distinct dimensions of {whole.type}")
    if _without(len(shape), dims).evaluate(shape) != shape_of(rest):
        raise op.error(f"needs {rest.type} to be {whole.type} without the dimensions {list(dims)}")


class _Rearranging(_Dimensional):
    """Copies elements unchanged."""

    input = Operand(_RANKED)
    init = Operand(_RANKED)

    @classmethod
    def build(cls, input: ir.Value, init: ir.Value, dims: Sequence[int]) -> Self:
        """`dims` is the permutation of a transpose, or the added dimensions of a broadcast."""
        body = build_body([input, init], lambda _, elements: elements[:1])
        return cls(body, tensor_types([init]), input, init, dims)

    @classmethod
    def parse(cls, p: Parser) -> Self:
        operands, results, attrs = cls._parse_head(p)
        body = build_body(operands, lambda _, elements: elements[:1])
        body.entry.terminator.loc = p.loc(p.op_offset)
        return cls.create(operands, results, attrs, [body])

    def print(self, p: Printer) -> None:
        p.write(self._head_text(p))

    def fold(self) -> Folded:
        if len(self.results) != 1 or not isinstance(type := self.init.type, ir.TensorType):
            return None
        if self.indexing_maps[0] is self.indexing_maps[1]:
            return self.input
        constant = constant_of(self.input)
        splat = constant.splat_value if isinstance(constant, ir.DenseAttr) else None
        return ir.DenseAttr.splat(type, splat) if splat and type.is_static else None


class Transpose(_Rearranging, name="linalg.transpose"):
    """Dimension `d` of the result is dimension `permutation[d]` of the input."""

    permutation = Prop(kinds.I64_ARRAY)
    result_name = "transposed"

    @property
    def indexing_maps(self) -> tuple[ir.AffineMap, ...]:
        order = self.permutation
        inverse = ir.AffineMap.selecting(len(order), map(order.index, range(len(order))))
        return inverse, ir.AffineMap.identity(len(order))

    @once_per_blueprint
    def verify(self) -> None:
        shape, order = shape_of(self.input), self.permutation
        is_permutation = sorted(order) == list(range(len(shape)))
        self.require(is_permutation, f"needs a permutation of the input's {len(shape)} dimensions")
        matches = tuple(shape[dim] for dim in order) == shape_of(self.init)
        self.require(matches, "needs an output that has the permuted shape of the input")


class Broadcast(_Rearranging, name="linalg.broadcast"):
    """Repeats the input along the added `dimensions` of the result."""

    dimensions = Prop(kinds.I64_ARRAY)
    result_name = "broadcasted"

    @property
    def indexing_maps(self) -> tuple[ir.AffineMap, ...]:
        rank = len(shape_of(self.init))
        return _without(rank, self.dimensions), ir.AffineMap.identity(rank)

    def verify(self) -> None:
        _verify_dropped(self, self.init, self.dimensions, self.input)
