"""Ops that give a vector's elements another shape or order."""

import math
from collections.abc import Sequence

from lamina import ir
from lamina.dialects.ub import POISON, is_poison
from lamina.dialects.vector.base import (
    FIXED,
    UNIT_DIM,
    WITH_DIMS,
    Dim,
    KeepsElementType,
    Position,
    delinearize,
    dims_of,
    linearize,
    shape_of,
    type_of,
    vector_of,
)
from lamina.dialects.vector.elements import POISON_INDEX
from lamina.dialects.vector.rearranging import Part, Rearranging
from lamina.spec import (
    VECTOR,
    Derived,
    Folded,
    Operand,
    Prop,
    Pure,
    Result,
    Same,
    constant_of,
    kinds,
)

_CAST_SYNTAX = "$source attr-dict `:` type($source) `to` type($result)"
_PAIRED = Same(VECTOR)


def is_broadcastable(source: ir.Type, target: ir.VectorType) -> bool:
    old, new = dims_of(source), dims_of(target)
    pairs = zip(reversed(old), reversed(new), strict=False)
    return len(old) <= len(new) and all(a in (b, UNIT_DIM) for a, b in pairs)


class Broadcast(KeepsElementType, Rearranging, name="vector.broadcast"):
    """Repeats a scalar or a vector along new leading dimensions, and along those of size 1."""

    source, result = Operand(), Result(VECTOR)
    syntax = _CAST_SYNTAX

    def verify(self) -> None:
        source, target = self.source.type, type_of(self.result)
        is_plain = isinstance(source, ir.VectorType) or source is target.element_type
        valid = is_plain and is_broadcastable(source, target)
        self.require(valid, f"cannot stretch {source} to {target}")

    def origin(self, position: Position) -> Part | None:
        old, new = dims_of(self.source.type), dims_of(self.result.type)
        inner = len(position) - (len(new) - len(old))
        if inner < 0 or old[inner:] != new[len(position) :]:
            return None
        kept = zip(position[len(position) - inner :], old, strict=False)
        return self.source, tuple(0 if dim == UNIT_DIM else index for index, dim in kept)

    def simplify(self) -> Folded:
        return self.source if self.source.type is self.result.type else None


def _shuffled(first: ir.VectorType, mask: Sequence[int]) -> ir.Type:
    if not mask:
        raise ir.Error("a shuffle needs at least one index")
    return ir.VectorType((len(mask), *first.shape[1:]), first.element_type)


class Shuffle(KeepsElementType, Rearranging, name="vector.shuffle"):
    """Picks along the leading dimension of two vectors that are laid end to end."""

    v1, v2, mask = Operand(FIXED), Operand(FIXED), Prop(kinds.I64_ARRAY)
    result = Result(Derived(_shuffled, "v1", "mask"))
    syntax = "$v1 `,` $v2 $mask attr-dict `:` type($v1) `,` type($v2)"
    matching_operands = 2

    @property
    def lengths(self) -> list[int]:
        """How many indices each operand takes."""
        return [(*type_of(value).shape, 1)[0] for value in self.operands]

    def verify(self) -> None:
        first, second = type_of(self.v1), type_of(self.v2)
        alike = first.rank == second.rank and first.shape[1:] == second.shape[1:]
        self.require(alike, "needs operands that differ only in their leading size")
        count = sum(self.lengths)
        valid = all(POISON_INDEX <= index < count for index in self.mask)
        self.require(valid, f"needs indices below {count}")

    def origin(self, position: Position) -> Part | None:
        if not position or (index := self.mask[position[0]]) == POISON_INDEX:
            return None
        length = self.lengths[0]
        source, index = (self.v1, index) if index < length else (self.v2, index - length)
        return source, (index, *position[1:]) if type_of(source).rank else ()

    def simplify(self) -> Folded:
        first, second = self.lengths
        for source, taken in ((self.v1, range(first)), (self.v2, range(first, first + second))):
            if self.mask == tuple(taken) and source.type is self.result.type:
                return source
        return None


def _doubled(type: ir.VectorType) -> ir.Type:
    *outer, last = dims_of(type) or [UNIT_DIM]
    return vector_of([*outer, Dim(last.size * 2, last.is_scalable)], type.element_type)


def _halved(type: ir.VectorType) -> ir.Type:
    if type.shape[-1] % 2:
        raise ir.Error(f"the last dimension of {type} is not even")
    return type.with_shape((*type.shape[:-1], type.shape[-1] // 2))


class Interleave(Rearranging, name="vector.interleave"):
    """Alternates the elements of two vectors along the last dimension."""

    lhs, rhs, result = Operand(_PAIRED), Operand(_PAIRED), Result(Derived(_doubled, "lhs"))
    syntax = "$lhs `,` $rhs attr-dict `:` type($lhs) `->` type($result)"

    def origin(self, position: Position) -> Part | None:
        if len(position) != type_of(self.result).rank:
            return None
        index, side = divmod(position[-1], 2)
        return self.operands[side], (*position[:-1], index)[: type_of(self.lhs).rank]


class Deinterleave(Pure, name="vector.deinterleave"):
    """The even and the odd elements along the last dimension."""

    source = Operand(WITH_DIMS)
    even = Result(Derived(_halved, "source"), hint="res1")
    odd = Result(Derived(_halved, "source"), hint="res2")
    syntax = "$source attr-dict `:` type($source) `->` type($even)"

    def fold(self) -> Folded:
        joined = self.source.op
        is_undone = isinstance(joined, Interleave) and joined.lhs.type is self.even.type
        return joined.operands if joined and is_undone else None


class ShapeCast(KeepsElementType, Rearranging, name="vector.shape_cast"):
    """The same elements in the same row-major order, in another shape."""

    source, result = Operand(VECTOR), Result(VECTOR)
    syntax = _CAST_SYNTAX

    def verify(self) -> None:
        old, new = type_of(self.source), type_of(self.result)
        self.require(old.element_count == new.element_count, "must keep the number of elements")
        kept = sum(old.scalable) == sum(new.scalable)
        self.require(kept, "must keep the number of scalable dimensions")

    def origin(self, position: Position) -> Part | None:
        old, new = type_of(self.source), type_of(self.result)
        depth = old.rank - (new.rank - len(position))
        if depth < 0 or dims_of(old)[depth:] != dims_of(new)[len(position) :]:
            return None
        if any(old.scalable[:depth]):
            return None
        number = linearize(position, new.shape[: len(position)])
        return self.source, delinearize(number, old.shape[:depth])

    def simplify(self) -> Folded:
        if self.source.type is self.result.type:
            return self.source
        inner, constant = self.source.op, constant_of(self.source)
        if isinstance(inner, ShapeCast) and inner.source.type is self.result.type:
            return inner.source
        if isinstance(constant, ir.DenseAttr):
            return ir.DenseAttr(type_of(self.result), constant.data)
        return None


def _transposed(type: ir.VectorType, permutation: Sequence[int]) -> ir.Type:
    if sorted(permutation) != list(range(type.rank)):
        raise ir.Error(f"{list(permutation)} does not permute the dimensions of {type}")
    return type.select_dims(permutation)


class Transpose(Rearranging, name="vector.transpose"):
    """Dimension `i` of the result is dimension `permutation[i]` of the source."""

    source, permutation = Operand(VECTOR), Prop(kinds.I64_ARRAY)
    result = Result(Derived(_transposed, "source", "permutation"))
    syntax = "$source `,` $permutation attr-dict `:` type($source) `to` type($result)"

    @property
    def keeps_order(self) -> bool:
        """Whether only dimensions of size 1 move."""
        dims = dims_of(self.source.type)
        moved = [dim for dim in self.permutation if dims[dim] != UNIT_DIM]
        return moved == sorted(moved)

    def origin(self, position: Position) -> Part | None:
        permutation, depth = self.permutation, len(position)
        if permutation[depth:] != tuple(range(depth, len(permutation))):
            return None
        return self.source, tuple(position[permutation.index(dim)] for dim in range(depth))

    def simplify(self) -> Folded:
        return self.source if self.source.type is self.result.type and self.keeps_order else None


class BitCast(Pure, name="vector.bitcast"):
    """The bits of each row, read as elements of another type."""

    source, result = Operand(VECTOR), Result(VECTOR)
    syntax = _CAST_SYNTAX

    def verify(self) -> None:
        old, new = type_of(self.source), type_of(self.result)
        alike = old.rank == new.rank and old.shape[:-1] == new.shape[:-1]
        self.require(alike, "may change only the last dimension")
        self.require(row_bits(old) == row_bits(new), "must keep the number of bits in a row")

    def fold(self) -> Folded:
        type, inner, constant = type_of(self.result), self.source.op, constant_of(self.source)
        if self.source.type is type:
            return self.source
        if isinstance(inner, BitCast) and inner.source.type is type:
            return inner.source
        if not isinstance(constant, ir.DenseAttr) or not constant.is_splat:
            return POISON if is_poison(self.source) else None
        if not isinstance(type.element_type, ir.IntegralType | ir.FloatType):
            return None
        old, new = ir.bit_width(constant.type.element_type), type.element_type.bits
        if not old or new % old:
            return None
        pattern = int.from_bytes(constant.data, "little")
        return ir.DenseAttr.of_bits(type, [sum(pattern << shift for shift in range(0, new, old))])


def row_bits(type: ir.Type) -> int:
    """The width of a vector's last dimension, or of a scalar. A pointer is as wide as an index."""
    element = ir.element_type(type)
    is_number = isinstance(element, ir.IntegralType | ir.FloatType | ir.ComplexType)
    return ir.bit_width(element if is_number else ir.INDEX) * math.prod(shape_of(type)[-1:])
