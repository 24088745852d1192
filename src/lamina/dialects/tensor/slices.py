"""Reading and replacing a box of a tensor."""

from collections.abc import Sequence
from typing import Self

from lamina import ir
from lamina.dialects._shaped.extents import StatesSizes, ranked, size
from lamina.dialects._shaped.slices import BOX_SYNTAX, Subset, without
from lamina.spec import (
    RANKED_TENSOR,
    Derived,
    DestinationStyle,
    Folded,
    Index,
    KnowsShape,
    OpDef,
    Operand,
    Pure,
    Result,
    constant_of,
    same_index,
    unmixed,
)

#: The type of a result that is the updated `dest`.
LIKE_DEST = Derived(lambda type: type, "dest")


def resized_splat(source: ir.Value, result: ir.Value) -> ir.DenseAttr | None:
    """The constant for a result whose elements all come from `source`, if that is a splat."""
    elements, type = constant_of(source), ranked(result)
    if isinstance(elements, ir.DenseAttr) and elements.is_splat and type.is_static:
        return ir.DenseAttr(type, elements.data) if type.element_count else None
    return None


class _Source(OpDef):
    source = Operand(RANKED_TENSOR)


class _SourceAndDest(_Source):
    dest = Operand(RANKED_TENSOR)


class Updates(DestinationStyle, KnowsShape, Pure):
    """Gives its second operand with some elements replaced."""

    @property
    def destination_span(self) -> range:
        return range(1, 2)

    def result_size(self, b: ir.Builder, result: int, dim: int) -> Index:
        return size(b, self.operands[1], dim)


class ExtractSlice(Subset, _Source, StatesSizes, Pure, name="tensor.extract_slice"):
    """A box of a tensor, less any dimensions of size 1 that the result type leaves out."""

    result = Result(RANKED_TENSOR, hint="extracted_slice")
    syntax = f"$source {BOX_SYNTAX} `:` type($source) `to` type($result)"

    @classmethod
    def build(
        cls,
        source: ir.Value,
        offsets: Sequence[Index],
        sizes: Sequence[Index],
        strides: Sequence[Index] | None = None,
        shape: Sequence[int] | None = None,
        *,
        dropped: frozenset[int] = frozenset(),
    ) -> Self:
        """To reduce the rank, give either the result's `shape` or the `dropped` dimensions."""
        shape = without(unmixed(sizes)[0], dropped) if shape is None else shape
        type = ranked(source).with_shape(shape)
        return cls(source, result=type, attrs=None, **cls.slice_fields(offsets, sizes, strides))

    @property
    def result_sizes(self) -> Sequence[Index]:
        return self.part_sizes

    def fold(self) -> Folded:
        if self.source.type is self.result.type and self.covers_whole:
            return self.source
        writer = self.source.op
        if isinstance(writer, InsertSlice) and writer.source.type is self.result.type:
            return writer.source if self.has_box_of(writer) else None
        return resized_splat(self.source, self.result)


class Insertion(Subset, _SourceAndDest):
    """Puts `source` in a box of `dest`."""

    syntax = f"$source `into` $dest {BOX_SYNTAX} `:` type($source) `into` type($dest)"

    @classmethod
    def build(
        cls,
        source: ir.Value,
        dest: ir.Value,
        offsets: Sequence[Index],
        sizes: Sequence[Index],
        strides: Sequence[Index] | None = None,
    ) -> Self:
        return cls(source, dest, attrs=None, **cls.slice_fields(offsets, sizes, strides))

    @property
    def whole(self) -> ir.Value:
        return self.dest

    @property
    def part(self) -> ir.Value:
        return self.source


class InsertSlice(Insertion, Updates, name="tensor.insert_slice"):
    """A tensor with one box replaced."""

    result = Result(LIKE_DEST, hint="inserted_slice")

    def fold(self) -> Folded:
        if self.source.type is self.dest.type and self.covers_whole:
            return self.source
        reader = self.source.op
        if (
            isinstance(reader, ExtractSlice)
            and reader.source is self.dest
            and self.has_box_of(reader)
        ):
            return self.dest
        return self.dest if any(same_index(size, 0) for size in self.sizes) else None


class ParallelInsertSlice(Insertion, name="tensor.parallel_insert_slice"):
    """One thread's box of a result of the enclosing parallel loop."""

    parents = ("scf.forall.in_parallel",)
