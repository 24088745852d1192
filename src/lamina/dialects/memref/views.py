"""Views that select or rearrange the elements of a buffer."""

from collections.abc import Callable, Sequence
from typing import Self

from lamina import ir
from lamina.dialects._shaped.extents import (
    StatesSizes,
    require_dynamic_sizes,
    require_rank_from_shape,
    require_same_elements,
    size,
)
from lamina.dialects._shaped.reassociation import GROUPS, Collapsing, Expanding, Groups
from lamina.dialects._shaped.slices import BOX_SYNTAX, Subset, find_dropped
from lamina.dialects.memref import layouts
from lamina.dialects.memref.layouts import layout_of, type_of
from lamina.spec import (
    INTEGER_OR_INDEX,
    MEMREF,
    RANKED_MEMREF,
    READ,
    STRIDED_MEMREF,
    Folded,
    Index,
    KnowsShape,
    Operand,
    Operands,
    Prop,
    Pure,
    Result,
    ViewLike,
    kinds,
    mixed,
    unmixed,
)
from lamina.text import Parser, Printer


class StridedView(ViewLike, Pure):
    """A view whose offset, sizes and strides follow from those of its source."""

    source = Operand(STRIDED_MEMREF)

    @property
    def source_type(self) -> ir.MemRefType:
        return type_of(self.source)

    @property
    def type(self) -> ir.MemRefType:
        return type_of(self.results[0])

    def _require_type(self, infer: Callable[[], ir.MemRefType]) -> None:
        try:
            expected = infer()
        except ir.Refusal as refusal:
            raise self.error(f"has no valid result: {refusal.message}") from None
        self.require(self.type is expected, f"needs the result type {expected}")


class SubView(Subset, StridedView, StatesSizes, name="memref.subview"):
    """A box of a buffer, less any dimensions of size 1 that the result type leaves out."""

    result = Result(STRIDED_MEMREF, hint="subview")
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
        strides = [1] * len(sizes) if strides is None else strides
        static = [unmixed(indices)[0] for indices in (offsets, sizes, strides)]
        type = layouts.sliced_type(type_of(source), *static)
        unwanted = dropped if shape is None else find_dropped(type.shape, type.shape, shape)
        if unwanted is None:
            raise ir.MisuseError(f"a {type} cannot be reduced to the shape {shape}")
        type = layouts.reduced_type(type, unwanted)
        return cls(source, result=type, attrs=None, **cls.slice_fields(offsets, sizes, strides))

    @property
    def _unreduced_type(self) -> ir.MemRefType:
        return layouts.sliced_type(
            self.source_type, self.static_offsets, self.static_sizes, self.static_strides
        )

    def _find_dropped(self) -> frozenset[int] | None:
        full, reduced = (
            list(zip(type.shape, layout_of(type).strides, strict=True))
            for type in (self._unreduced_type, self.type)
        )
        return find_dropped(self.static_sizes, full, reduced)

    @property
    def result_sizes(self) -> Sequence[Index]:
        return self.part_sizes

    def verify(self) -> None:
        layouts.require_same_memory_space(self)
        offset = layout_of(self._unreduced_type).offset
        expected = "a dynamic offset" if offset == ir.DYNAMIC else f"the offset {offset}"
        self.require(layout_of(self.type).offset == offset, f"needs a result type with {expected}")

    def fold(self) -> Folded:
        return self.source if self.source.type is self.type and self.covers_whole else None


class ExpandShape(Expanding, StridedView, name="memref.expand_shape"):
    """Splits each dimension into a group of dimensions."""

    reassociation = Prop(GROUPS)
    dynamic_output_shape = Operands(ir.INDEX)
    static_output_shape = Prop(kinds.I64_ARRAY)
    result = Result(STRIDED_MEMREF, hint="expand_shape")

    @classmethod
    def build(cls, source: ir.Value, reassociation: Groups, sizes: Sequence[Index]) -> Self:
        shape, dynamic = unmixed(sizes)
        type = layouts.expanded_type(type_of(source), reassociation, shape)
        return cls(source, reassociation, dynamic, shape, type)

    def verify(self) -> None:
        self._require_type(
            lambda: layouts.expanded_type(self.source_type, self.groups, self.type.shape)
        )


class CollapseShape(Collapsing, StridedView, name="memref.collapse_shape"):
    """Merges each group of dimensions, which must be contiguous, into one."""

    reassociation = Prop(GROUPS)
    result = Result(STRIDED_MEMREF, hint="collapse_shape")

    @classmethod
    def build(cls, source: ir.Value, reassociation: Groups) -> Self:
        """Raises `ir.Refusal` if the type shows that a group is not contiguous."""
        return cls(source, reassociation, layouts.collapsed_type(type_of(source), reassociation))

    def verify(self) -> None:
        self._require_type(lambda: layouts.collapsed_type(self.source_type, self.groups))


class Transpose(StridedView, KnowsShape, name="memref.transpose"):
    """Reorders the dimensions without moving an element."""

    permutation = Prop(kinds.AFFINE_MAP.where("a permutation", lambda map: map.is_permutation))
    result = Result(STRIDED_MEMREF, hint="transpose")
    syntax = "$source custom<map>($permutation) attr-dict `:` type($source) `to` type($result)"

    @classmethod
    def build(cls, source: ir.Value, order: Sequence[int]) -> Self:
        permutation = ir.AffineMap.selecting(len(order), order)
        return cls(source, permutation, layouts.transposed_type(type_of(source), order))

    @property
    def source_dims(self) -> list[int]:
        """For each dimension of the result, that of the source."""
        return [dim for dim in self.permutation.positions if dim is not None]

    @classmethod
    def parse_map(cls, p: Parser) -> ir.Attribute:
        return p.affine_map_or_set()

    def print_map(self, p: Printer) -> None:
        p.write(self.permutation.bare_text())

    def result_size(self, b: ir.Builder, result: int, dim: int) -> Index:
        return size(b, self.source, self.source_dims[dim])

    def verify(self) -> None:
        fits = self.permutation.dim_count == self.source_type.rank
        self.require(fits, "needs a permutation of all the dimensions of its source")
        expected = layouts.transposed_type(self.source_type, self.source_dims)
        matches = self.type.replace(layout=self.type.strided) is expected
        self.require(matches, f"needs the result type {expected}")

    def fold(self) -> Folded:
        return (
            self.source if self.permutation.is_identity and self.source.type is self.type else None
        )


class Reshape(ViewLike, name="memref.reshape"):
    """A row-major buffer with the sizes that another buffer holds."""

    source = Operand(MEMREF)
    shape = Operand(RANKED_MEMREF.of_rank(1).of(INTEGER_OR_INDEX), READ)
    result = Result(MEMREF, hint="reshape")
    syntax = "$source `(` $shape `)` attr-dict `:` functional-type(operands, results)"

    def verify(self) -> None:
        require_same_elements(self, self.source, self.result)
        layouts.require_row_major(self)
        require_rank_from_shape(self, self.shape)


class View(ViewLike, StatesSizes, Pure, name="memref.view"):
    """Some of a buffer of bytes, as a row-major buffer of any shape and element type."""

    source = Operand(RANKED_MEMREF.of_rank(1).of(ir.I8))
    byte_shift = Operand(ir.INDEX)
    dynamic_sizes = Operands(ir.INDEX)
    result = Result(RANKED_MEMREF, hint="view")
    syntax = (
        "$source `[` $byte_shift `]` `` `[` $dynamic_sizes `]` attr-dict "
        "`:` type($source) `to` type($result)"
    )

    @property
    def result_sizes(self) -> Sequence[Index]:
        return mixed(type_of(self.result).shape, self.dynamic_sizes)

    def verify(self) -> None:
        layouts.require_row_major(self)
        layouts.require_same_memory_space(self)
        require_dynamic_sizes(self, self.dynamic_sizes)
