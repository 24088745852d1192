"""Products and reductions."""

from collections.abc import Sequence
from typing import Self

from lamina import ir
from lamina.dialects.arith import NO_FLAGS, FastMath
from lamina.dialects.vector.attributes import CombiningKind, IteratorType, combining_op
from lamina.dialects.vector.base import (
    WITH_DIMS,
    Dim,
    KeepsElementType,
    Maskable,
    dims_of,
    shape_of,
    type_of,
    vector_of,
    vector_or_scalar,
)
from lamina.spec import (
    ANY,
    FLOAT,
    VECTOR,
    Derived,
    Elementwise,
    OpDef,
    Operand,
    OptionalOperand,
    Prop,
    Pure,
    Result,
    Same,
    kinds,
)
from lamina.text import CustomSyntax, Parser, Printer

_KIND = CombiningKind.kind()
_TOTAL, _FLOATS = Same(ANY), Same(VECTOR.of(FLOAT))
_SCANNED, _CARRIED = Same(WITH_DIMS), Same(VECTOR)
_TRAIT_KEYS = ("indexing_maps", "iterator_types", "kind")


def _verify_kind(op: OpDef, kind: str) -> None:
    element = ir.element_type(op.results[0].type)
    op.require(combining_op(kind, element), f"cannot combine {element} by '{kind}'")


class Contract(Maskable, CustomSyntax, Pure, name="vector.contract"):
    """Combines products of two vectors' elements into a third, over a space of loops."""

    lhs, rhs, acc = Operand(WITH_DIMS), Operand(WITH_DIMS), Operand(_TOTAL)
    indexing_maps = Prop(kinds.array_of(kinds.AFFINE_MAP))
    iterator_types = Prop(kinds.array_of(IteratorType.kind()))
    kind = Prop(_KIND, "add")
    result = Result(_TOTAL)

    @classmethod
    def build(
        cls,
        lhs: ir.Value,
        rhs: ir.Value,
        acc: ir.Value,
        maps: Sequence[ir.AffineMap],
        iterator_types: Sequence[str],
        kind: str = "add",
    ) -> Self:
        return cls(lhs, rhs, acc, maps, iterator_types, kind)

    @property
    def operand_loops(self) -> list[tuple[int, ...]]:
        """For each operand, the loop that runs along each of its dimensions."""
        return [tuple(p for p in map.positions if p is not None) for map in self.indexing_maps]

    @property
    def loop_dims(self) -> dict[int, Dim]:
        pairs = zip(self.operand_loops[:2], self.operand_types, strict=False)
        return {
            loop: dim
            for loops, type in pairs
            for loop, dim in zip(loops, dims_of(type), strict=True)
        }

    @property
    def mask_type(self) -> ir.VectorType:
        return vector_of((dim for _, dim in sorted(self.loop_dims.items())), ir.I1)

    def verify(self) -> None:
        element, iterators = ir.element_type(self.lhs.type), self.iterator_types
        self.require(ir.element_type(self.rhs.type) is element, "needs factors of one element type")
        self.require(not getattr(element, "sign", ""), "needs signless integers")
        self.require(len(self.indexing_maps) == 3, "needs an indexing map for each operand")
        for map, type in zip(self.indexing_maps, self.operand_types, strict=True):
            self.require(map.dim_count == len(iterators), "needs maps with one input for each loop")
            self.require(len(map.results) == len(dims_of(type)), f"has a map unfit for {type}")
            self.require(map.is_projected_permutation(), "needs maps that pick distinct loops")
        lhs, rhs, acc = self.operand_loops
        reduced = {loop for loop, iterator in enumerate(iterators) if iterator == "reduction"}
        self.require(reduced & {*lhs} & {*rhs}, "needs a reduction loop that both factors share")
        self.require(len({*lhs, *rhs}) == len(iterators), "has a loop that neither factor spans")
        self.require(not reduced & {*acc}, "has a result that varies along a reduction loop")
        dims = self.loop_dims
        for loops, type in zip((lhs, rhs, acc), self.operand_types, strict=True):
            agrees = tuple(dims[loop].size for loop in loops) == shape_of(type)
            self.require(agrees, f"has operands whose sizes disagree with {type}")
        kept = {*lhs, *rhs} - (reduced & {*lhs} & {*rhs})
        is_scalar = not isinstance(self.acc.type, ir.VectorType)
        self.require(is_scalar != bool(kept), "gives a scalar exactly if it reduces every loop")
        _verify_kind(self, self.kind)

    @classmethod
    def parse(cls, p: Parser) -> Self:
        attrs = dict(p.attribute_of(ir.DictAttr).mapping)
        refs = p.operands()
        attrs |= p.attr_dict()
        p.expect(":")
        types = p.types()
        p.expect("into")
        result = p.type()
        if not isinstance(iterators := attrs.get("iterator_types"), ir.ArrayAttr):
            raise ir.Error("a contraction needs an array 'iterator_types'")
        names = [getattr(iterator, "value", None) for iterator in iterators.elements]
        if not all(name in IteratorType.cases for name in names):
            raise ir.Error('an iterator type is "parallel" or "reduction"')
        attrs["iterator_types"] = ir.ArrayAttr(tuple(IteratorType(str(n)) for n in names))
        operands = p.resolve_all(refs, [*types, result])
        return cls.create(operands, [result], cls.schema.defaults | attrs)

    def print(self, p: Printer) -> None:
        trait = {key: self.attrs[key] for key in _TRAIT_KEYS}
        trait["iterator_types"] = kinds.array_of(kinds.STRING).encode(self.iterator_types)
        p.write(f"{p.dictionary(trait)} {p.values(self.operands)}{p.attr_dict(self, _TRAIT_KEYS)}")
        p.write(f" : {p.types(self.operands[:2])} into {p.show(self.result.type)}")


def _outer_type(lhs: ir.VectorType, rhs: ir.Type) -> ir.Type:
    if lhs.rank != 1 or (isinstance(rhs, ir.VectorType) and rhs.rank != 1):
        raise ir.Error("an outer product takes a 1-D vector, and another or a scalar")
    return vector_of(dims_of(lhs) + dims_of(rhs), lhs.element_type)


class OuterProduct(KeepsElementType, Maskable, CustomSyntax, Pure, name="vector.outerproduct"):
    """Each element of one vector times each of another, or a scalar, combined into `acc`."""

    lhs, rhs = Operand(WITH_DIMS), Operand()
    acc = OptionalOperand(Derived(_outer_type, "lhs", "rhs"))
    kind = Prop(_KIND, "add")
    result = Result(Derived(_outer_type, "lhs", "rhs"))
    matching_operands = 2

    @property
    def mask_type(self) -> ir.VectorType:
        return vector_of(dims_of(self.result.type), ir.I1)

    def verify(self) -> None:
        valid = type_of(self.result).scalable != (True, False)
        self.require(valid, "cannot have only its first operand scalable")
        _verify_kind(self, self.kind)

    @classmethod
    def parse(cls, p: Parser) -> Self:
        refs, attrs = p.operands(), p.attr_dict()
        p.expect(":")
        lhs = p.type_of(ir.VectorType)
        p.expect(",")
        rhs = p.type()
        result = _outer_type(lhs, rhs)
        operands = p.resolve_all(refs, [lhs, rhs, result][: max(len(refs), 2)])
        return cls.create(operands, [result], cls.schema.defaults | attrs)

    def print(self, p: Printer) -> None:
        attrs = p.dictionary(self.attrs) if self.acc else ""
        p.write(f" {p.values(self.operands)}{attrs} : {p.types(self.operands[:2])}")


class FMA(Elementwise, Pure, name="vector.fma"):
    """`lhs * rhs + acc`, rounded once where the machine can."""

    lhs, rhs, acc, result = Operand(_FLOATS), Operand(_FLOATS), Operand(_FLOATS), Result(_FLOATS)
    syntax = "$lhs `,` $rhs `,` $acc attr-dict `:` type($lhs)"


class Reduction(KeepsElementType, Maskable, Pure, name="vector.reduction"):
    """Combines all elements of a vector of rank 0 or 1, and `acc`, into a scalar."""

    kind, source, acc = Prop(_KIND), Operand(VECTOR.of_rank(0, 1)), OptionalOperand(_TOTAL)
    fastmath = Prop(FastMath.kind(), NO_FLAGS)
    result = Result(_TOTAL)
    syntax = (
        "$kind `,` $source (`,` $acc^)? (`fastmath` `` $fastmath^)? attr-dict"
        " `:` type($source) `into` type($result)"
    )

    def infer_result_types(self) -> Sequence[ir.Type]:
        return [ir.element_type(self.source.type)]

    @property
    def mask_type(self) -> ir.VectorType:
        return vector_of(dims_of(self.source.type), ir.I1)

    def verify(self) -> None:
        self.require(not isinstance(self.result.type, ir.ShapedType), "must give a scalar")
        _verify_kind(self, self.kind)


class MultiReduction(KeepsElementType, Maskable, Pure, name="vector.multi_reduction"):
    """Combines a vector's elements along some of its dimensions into `acc`."""

    kind, source, acc = Prop(_KIND), Operand(WITH_DIMS), Operand(_TOTAL)
    reduction_dims = Prop(kinds.I64_ARRAY)
    result = Result(_TOTAL)
    syntax = (
        "$kind `,` $source `,` $acc attr-dict $reduction_dims `:` type($source) `to` type($result)"
    )

    @property
    def kept_dims(self) -> list[int]:
        return [dim for dim in range(type_of(self.source).rank) if dim not in self.reduction_dims]

    @property
    def mask_type(self) -> ir.VectorType:
        return vector_of(dims_of(self.source.type), ir.I1)

    def verify(self) -> None:
        type = type_of(self.source)
        valid = all(0 <= dim < type.rank for dim in self.reduction_dims)
        self.require(valid, f"reduces a dimension that {type} does not have")
        expected = vector_or_scalar(dims_of(type.select_dims(self.kept_dims)), type.element_type)
        self.require(self.result.type is expected, f"must have a result of type {expected}")


class Scan(Pure, name="vector.scan"):
    """The running totals along one dimension, and the last of them."""

    kind, source, initial_value = Prop(_KIND), Operand(_SCANNED), Operand(_CARRIED)
    reduction_dim, inclusive = Prop(kinds.I64), Prop(kinds.BOOL)
    dest, accumulated_value = (
        Result(_SCANNED, hint="dest"),
        Result(_CARRIED, hint="accumulated_value"),
    )
    syntax = (
        "$kind `,` $source `,` $initial_value attr-dict `:` type($source) `,` type($initial_value)"
    )

    def verify(self) -> None:
        type = type_of(self.source)
        self.require(0 <= self.reduction_dim < type.rank, f"scans a dimension that {type} lacks")
        expected = type.select_dims(dim for dim in range(type.rank) if dim != self.reduction_dim)
        self.require(self.initial_value.type is expected, f"needs an initial value of {expected}")
        _verify_kind(self, self.kind)
