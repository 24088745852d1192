"""Taking blocks out of vectors, and putting them in."""

from collections.abc import Sequence
from typing import Self

from lamina import ir
from lamina.dialects.vector.base import (
    WITH_DIMS,
    Dim,
    Position,
    dims_of,
    shape_of,
    type_of,
)
from lamina.dialects.vector.rearranging import Part, Rearranging
from lamina.spec import (
    Folded,
    OpDef,
    Operand,
    Prop,
    Result,
    Same,
    kinds,
)

_DEST = Same(WITH_DIMS)
_INTEGERS = kinds.array_of(kinds.I64)


def _verify_slice(op: OpDef, whole: Sequence[Dim], offsets: Position, part: Sequence[Dim]) -> None:
    for outer, offset, inner in zip(whole, offsets, part, strict=False):
        fits = offset >= 0 and inner.size > 0 and offset + inner.size <= outer.size
        op.require(fits, f"cannot fit {inner.size} elements at {offset} among {outer.size}")
        covers = inner == outer or not (inner.is_scalable or outer.is_scalable)
        op.require(covers, "must span the whole of a scalable dimension")


class ExtractStridedSlice(Rearranging, name="vector.extract_strided_slice"):
    """A block of a vector, given by offsets and sizes in its leading dimensions."""

    source = Operand(WITH_DIMS)
    offsets, sizes, strides = Prop(_INTEGERS), Prop(_INTEGERS), Prop(_INTEGERS)
    result = Result(WITH_DIMS)
    syntax = "$source attr-dict `:` type($source) `to` type($result)"

    @classmethod
    def build(cls, source: ir.Value, offsets: Sequence[int], sizes: Sequence[int]) -> Self:
        type = type_of(source)
        sliced = type.with_shape((*sizes, *type.shape[len(sizes) :]))
        return cls(source, offsets, sizes, [1] * len(sizes), sliced)

    def verify(self) -> None:
        whole, sizes = type_of(self.source), self.sizes
        matches = len(self.offsets) == len(sizes) == len(self.strides) <= whole.rank
        self.require(matches, "needs as many offsets as sizes and strides, at most one a dimension")
        self.require(set(self.strides) <= {1}, "allows only strides of 1")
        expected = whole.with_shape((*sizes, *whole.shape[len(sizes) :]))
        _verify_slice(self, dims_of(whole), self.offsets, dims_of(expected))
        self.require(self.result.type is expected, f"must have a result of type {expected}")

    def origin(self, position: Position) -> Part | None:
        whole, depth = type_of(self.source), len(position)
        if whole.shape[depth:] != shape_of(self.result.type)[depth:]:
            return None
        offsets = (*self.offsets, *[0] * whole.rank)
        return self.source, tuple(map(sum, zip(position, offsets, strict=False)))

    def simplify(self) -> Folded:
        if self.source.type is self.result.type:
            return self.source
        offsets = (*self.offsets, *[0] * (type_of(self.source).rank - len(self.offsets)))
        put = self.source.op
        while isinstance(put, InsertStridedSlice) and put.dest is not self.source:
            if put.value.type is self.result.type and put.offsets == offsets:
                return put.value
            spans = zip(put.offsets, put.sizes, offsets, shape_of(self.result.type), strict=True)
            if all(a < b + b_size and b < a + a_size for a, a_size, b, b_size in spans):
                break
            put = put.dest.op
        return None


class InsertStridedSlice(Rearranging, name="vector.insert_strided_slice"):
    """A vector with a block of its trailing dimensions replaced."""

    value, dest = Operand(WITH_DIMS), Operand(_DEST)
    offsets, strides = Prop(_INTEGERS), Prop(_INTEGERS)
    result = Result(_DEST)
    syntax = "$value `,` $dest attr-dict `:` type($value) `into` type($dest)"

    @classmethod
    def build(cls, value: ir.Value, dest: ir.Value, offsets: Sequence[int]) -> Self:
        return cls(value, dest, offsets, [1] * type_of(value).rank)

    @property
    def sizes(self) -> Position:
        """Those of the block, one for each dimension of `dest`."""
        shape = type_of(self.value).shape
        return (1,) * (type_of(self.dest).rank - len(shape)) + shape

    def verify(self) -> None:
        part, whole, offsets = type_of(self.value), type_of(self.dest), self.offsets
        self.require(part.element_type is whole.element_type, "needs one element type")
        self.require(part.rank <= whole.rank, "cannot insert a vector into one of lower rank")
        self.require(len(offsets) == whole.rank, "needs an offset for each dimension of the result")
        self.require(self.strides == (1,) * part.rank, "needs a stride of 1 for each dimension")
        extra = whole.rank - part.rank
        leading = [Dim(size) for size in whole.shape[:extra]]
        _verify_slice(self, leading, offsets, [Dim(1)] * extra)
        _verify_slice(self, dims_of(whole)[extra:], offsets[extra:], dims_of(part))

    def origin(self, position: Position) -> Part | None:
        shape, sizes, depth = type_of(self.dest).shape, self.sizes, len(position)
        inner = tuple(at - offset for at, offset in zip(position, self.offsets, strict=False))
        if not all(0 <= at < size for at, size in zip(inner, sizes, strict=False)):
            return self.dest, position
        extra = len(shape) - type_of(self.value).rank
        is_whole = depth >= extra and sizes[depth:] == shape[depth:]
        return (self.value, inner[extra:]) if is_whole else None

    def simplify(self) -> Folded:
        if self.value.type is self.dest.type:
            return self.value
        taken = self.value.op
        if isinstance(taken, ExtractStridedSlice) and taken.source is self.dest:
            return self.dest if taken.offsets == self.offsets else None
        return None
