"""Ops that read a sparse tensor's arrays, sizes and maps."""

from collections.abc import Sequence

from lamina import ir
from lamina.dialects.sparse_tensor.attributes import Direction
from lamina.dialects.sparse_tensor.encoding import ENCODING, SPARSE_TENSOR, Encoding, sparse_type
from lamina.dialects.sparse_tensor.levels import Format
from lamina.spec import (
    RANKED_MEMREF,
    Folded,
    NoEffects,
    Operand,
    Operands,
    Prop,
    Pure,
    Result,
    Results,
    constant_int,
    kinds,
)

_ARRAY = RANKED_MEMREF.where("a memref of rank 1 or more", lambda type: type.rank > 0)
_SLICE = SPARSE_TENSOR.where("a slice of a sparse tensor", lambda type: bool(type.encoding.slices))


class _StoredArray(Pure):
    """A view of the used part of an array. It has a leading dimension for each batch level."""

    tensor = Operand(SPARSE_TENSOR)
    result = Result(_ARRAY)
    syntax = "$tensor attr-dict `:` type($tensor) `to` type($result)"

    @property
    def encoding(self) -> Encoding:
        return sparse_type(self.tensor)[1]

    def _element(self) -> ir.Type:
        raise NotImplementedError

    def _is_interleaved(self) -> bool:
        return False

    def infer_result_types(self) -> Sequence[ir.Type]:
        type, encoding = sparse_type(self.tensor)
        batches = sum(level.format is Format.BATCH for level in encoding.levels)
        shape = (*encoding.level_shape(type.shape)[:batches], ir.DYNAMIC)
        layout = ir.StridedLayout((ir.DYNAMIC,) * len(shape), ir.DYNAMIC)
        return [ir.MemRefType(shape, self._element(), layout if self._is_interleaved() else None)]

    def verify(self) -> None:
        (expected,) = self.infer_result_types()
        self.require(self.result.type is expected, f"needs a result of type {expected}")


class _LevelArray(_StoredArray):
    level = Prop(kinds.INDEX)

    def verify(self) -> None:
        self.require(0 <= self.level < self.encoding.lvl_rank, f"finds no level {self.level}")


class ToPositions(_LevelArray, name="sparse_tensor.positions"):
    """Where each parent's entries start and end in a compressed level."""

    def _element(self) -> ir.Type:
        return self.encoding.pos_type


class ToCoordinates(_LevelArray, name="sparse_tensor.coordinates"):
    """The coordinates of a level's entries."""

    def _element(self) -> ir.Type:
        return self.encoding.crd_type

    def _is_interleaved(self) -> bool:
        start = self.encoding.coo_start
        return start is not None and start <= self.level


class ToCoordinatesBuffer(_StoredArray, name="sparse_tensor.coordinates_buffer"):
    """The coordinates of the last levels, which are a COO, an entry at a time."""

    def _element(self) -> ir.Type:
        return self.encoding.crd_type

    def verify(self) -> None:
        self.require(self.encoding.coo_start is not None, "needs a COO that is not 'soa'")


class ToValues(_StoredArray, name="sparse_tensor.values"):
    """The stored values."""

    def _element(self) -> ir.Type:
        return ir.element_type(self.tensor.type)


class NumberOfEntries(Pure, name="sparse_tensor.number_of_entries"):
    """How many values are stored, stored zeros included."""

    tensor = Operand(SPARSE_TENSOR)
    result = Result(ir.INDEX)
    syntax = "$tensor attr-dict `:` type($tensor)"


class _SliceQuery(Pure):
    slice = Operand(_SLICE)
    dim = Prop(kinds.INDEX)
    result = Result(ir.INDEX)
    syntax = "$slice `at` $dim attr-dict `:` type($slice)"

    def verify(self) -> None:
        rank = sparse_type(self.slice)[0].rank
        self.require(0 <= self.dim < rank, f"finds no dimension {self.dim}")


class ToSliceOffset(_SliceQuery, name="sparse_tensor.slice.offset"):
    """Where a slice starts in a dimension."""


class ToSliceStride(_SliceQuery, name="sparse_tensor.slice.stride"):
    """The step of a slice in a dimension."""


class Lvl(NoEffects, name="sparse_tensor.lvl"):
    """The size of a level."""

    source = Operand(SPARSE_TENSOR)
    index = Operand(ir.INDEX)
    result = Result(ir.INDEX)
    syntax = "attr-dict $source `,` $index `:` type($source)"

    def is_speculatable(self) -> bool:
        level = constant_int(self.index)
        return level is not None and 0 <= level < sparse_type(self.source)[1].lvl_rank

    def verify(self) -> None:
        level = constant_int(self.index)
        self.require(level is None or self.is_speculatable(), f"finds no level {level}")

    def fold(self) -> Folded:
        if not self.is_speculatable():
            return None
        type, encoding = sparse_type(self.source)
        size = encoding.level_shape(type.shape)[constant_int(self.index) or 0]
        return None if size == ir.DYNAMIC else ir.IntegerAttr(size, ir.INDEX)


class CrdTranslate(Pure, name="sparse_tensor.crd_translate"):
    """Maps the coordinates of dimensions to those of levels, or back."""

    in_crds = Operands(ir.INDEX)
    direction = Prop(Direction.kind())
    encoder = Prop(ENCODING)
    out_crds = Results(ir.INDEX)
    syntax = "$direction `[` $in_crds `]` `as` $encoder attr-dict `:` type($out_crds)"

    @property
    def map(self) -> ir.AffineMap | None:
        forward = self.direction == "dim_to_lvl"
        return self.encoder.dim_to_lvl if forward else self.encoder.lvl_to_dim

    def verify(self) -> None:
        ranks = self.encoder.dim_rank, self.encoder.lvl_rank
        given, made = ranks if self.direction == "dim_to_lvl" else reversed(ranks)
        self.require(
            (len(self.operands), len(self.results)) == (given, made),
            f"must map {given} coordinates to {made}",
        )

    def fold(self) -> Folded:
        if self.map and self.map.is_permutation:
            return [self.in_crds[position or 0] for position in self.map.positions]
        inner = self.in_crds[0].op
        undoes = (
            isinstance(inner, CrdTranslate)
            and inner.results == self.operands
            and inner.direction != self.direction
            and inner.encoder.dim_to_lvl is self.encoder.dim_to_lvl
        )
        return inner.operands if inner and undoes else None
