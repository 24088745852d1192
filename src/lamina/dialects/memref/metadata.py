"""Asking a memref about itself."""

from collections.abc import Sequence

from lamina import ir
from lamina.dialects._shaped.extents import DimQuery, RankQuery
from lamina.dialects.memref.layouts import type_of
from lamina.spec import MEMREF, STRIDED_MEMREF, Derived, Operand, Pure, Result, Results, ViewLike


class Dim(DimQuery, name="memref.dim"):
    """The size of one dimension."""

    source = Operand(MEMREF)
    index = Operand(ir.INDEX)
    result = Result(ir.INDEX, hint="dim")


class Rank(RankQuery, name="memref.rank"):
    """The number of dimensions."""

    memref = Operand(MEMREF)
    result = Result(ir.INDEX)
    syntax = "$memref attr-dict `:` type($memref)"


class ExtractAlignedPointerAsIndex(Pure, name="memref.extract_aligned_pointer_as_index"):
    """The address that the view's offset counts from."""

    source = Operand(MEMREF)
    result = Result(ir.INDEX, hint="intptr")
    syntax = "$source `:` type($source) `->` type($result) attr-dict"


class ExtractStridedMetadata(ViewLike, Pure, name="memref.extract_strided_metadata"):
    """Takes a view apart into its allocation, its offset, its sizes and its strides."""

    source = Operand(STRIDED_MEMREF)
    base_buffer = Result(Derived(lambda type: type.replace(shape=(), layout=None), "source"))
    offset = Result(ir.INDEX)
    sizes_and_strides = Results(Derived(lambda type: [ir.INDEX] * (2 * type.rank), "source"))
    syntax = (
        "$source `:` type($source) `->` type($base_buffer) `,` type($offset) "
        "(`,` type($sizes_and_strides)^)? attr-dict"
    )

    @property
    def sizes(self) -> tuple[ir.Value, ...]:
        return self.sizes_and_strides[: type_of(self.source).rank]

    @property
    def strides(self) -> tuple[ir.Value, ...]:
        return self.sizes_and_strides[type_of(self.source).rank :]

    def result_names(self) -> Sequence[str | None]:
        others = [None] * (len(self.sizes) - 1)
        groups = ["sizes", *others, "strides", *others] if self.sizes else []
        return ["base_buffer", "offset", *groups]
