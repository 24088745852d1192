"""Making tiles, and moving them or their slices to and from memory and vectors."""

from lamina import ir
from lamina.dialects.arm_sme.base import (
    SVE_VECTOR,
    TILE,
    Layout,
    TileOp,
    TypeSize,
    mask_of,
    slice_of,
)
from lamina.spec import (
    RANKED_MEMREF,
    READ,
    WRITE,
    Derived,
    Operand,
    Operands,
    OptionalOperand,
    Prop,
    Pure,
    Result,
    Same,
)

_TILE = Same(TILE)
_MATRIX = RANKED_MEMREF.of_rank(2)
_SLICE_MASK = Derived(lambda tile: mask_of(slice_of(tile)), "tile")
_LAYOUT = "(`layout` `` $layout^)? attr-dict"


def _layout() -> Prop[str]:
    return Prop(Layout.kind(), "horizontal")


class GetTile(TileOp, Pure, name="arm_sme.get_tile"):
    """A tile with undefined elements."""

    result = Result(TILE)
    syntax = "attr-dict `:` type($result)"


class Zero(TileOp, Pure, name="arm_sme.zero"):
    """A tile of zeros."""

    result = Result(TILE)
    syntax = "attr-dict `:` type($result)"


class CopyTile(TileOp, Pure, name="arm_sme.copy_tile"):
    """The same value, which may be kept in another tile."""

    tile, result = Operand(_TILE), Result(_TILE)
    syntax = "$tile attr-dict `:` type($result)"


class Access(TileOp):
    """Moves elements between a tile and `base`, starting at `indices`."""

    base: Operand
    indices: Operands
    layout: Prop[str]

    def verify(self) -> None:
        is_alike = ir.element_type(self.base.type) is self.tile_type.element_type
        self.require(is_alike, f"needs a tile with the elements of {self.base.type}")


class TileLoad(Access, name="arm_sme.tile_load"):
    """Reads rows of a buffer into a tile's rows, or with a vertical layout into its columns."""

    base, indices = Operand(_MATRIX, READ), Operands(ir.INDEX)
    padding = OptionalOperand(Derived(ir.element_type, "result"))
    mask, layout, result = OptionalOperand(Derived(mask_of, "result")), _layout(), Result(TILE)
    syntax = (
        f"$base `[` $indices `]` (`,` $padding `,` $mask^)? {_LAYOUT}"
        " `:` type($base) `,` type($result)"
    )

    def verify(self) -> None:
        is_even = (self.padding is None) == (self.mask is None)
        self.require(is_even, "needs both padding and a mask, or neither")


class TileStore(Access, name="arm_sme.tile_store"):
    """Writes a tile's rows, or with a vertical layout its columns, to rows of a buffer."""

    tile, base, indices = Operand(TILE), Operand(_MATRIX, WRITE), Operands(ir.INDEX)
    mask, layout = OptionalOperand(Derived(mask_of, "tile")), _layout()
    syntax = (
        f"$tile `,` $base `[` $indices `]` (`,` $mask^)? {_LAYOUT} `:` type($base) `,` type($tile)"
    )


class SliceOp(TileOp):
    """Works on one row of a tile, or with a vertical layout on one column."""

    tile: Operand
    slice_index: Operand
    layout: Prop[str]


class LoadTileSlice(Access, SliceOp, name="arm_sme.load_tile_slice"):
    """A tile with one slice read from a buffer. Lanes that are masked off become zero."""

    base, mask, tile = Operand(RANKED_MEMREF, READ), Operand(_SLICE_MASK), Operand(_TILE)
    indices, slice_index, layout = Operands(ir.INDEX), Operand(ir.INDEX), _layout()
    result = Result(_TILE)
    syntax = (
        f"$base `[` $indices `]` `,` $mask `,` $tile `,` $slice_index {_LAYOUT}"
        " `:` type($base) `,` type($mask) `,` type($result)"
    )


class StoreTileSlice(Access, SliceOp, name="arm_sme.store_tile_slice"):
    """Writes the lanes of one slice where the mask is true."""

    tile, slice_index, mask = Operand(TILE), Operand(ir.INDEX), Operand(_SLICE_MASK)
    base, indices, layout = Operand(RANKED_MEMREF, WRITE), Operands(ir.INDEX), _layout()
    syntax = (
        f"$tile `,` $slice_index `,` $mask `,` $base `[` $indices `]` {_LAYOUT}"
        " `:` type($base) `,` type($mask) `,` type($tile)"
    )


class InsertTileSlice(SliceOp, Pure, name="arm_sme.insert_tile_slice"):
    """A tile with one slice replaced."""

    value, tile, slice_index = Operand(SVE_VECTOR), Operand(_TILE), Operand(ir.INDEX)
    layout, result = _layout(), Result(_TILE)
    syntax = (
        f"$value `,` $tile `[` $slice_index `]` {_LAYOUT} `:` type($value) `into` type($result)"
    )

    def verify(self) -> None:
        expected = slice_of(self.tile_type)
        self.require(self.value.type is expected, f"needs a vector of type {expected}")


class ExtractTileSlice(SliceOp, Pure, name="arm_sme.extract_tile_slice"):
    """One slice of a tile."""

    tile, slice_index, layout = Operand(TILE), Operand(ir.INDEX), _layout()
    result = Result(Derived(slice_of, "tile"))
    syntax = f"$tile `[` $slice_index `]` {_LAYOUT} `:` type($result) `from` type($tile)"


class StreamingVL(Pure, name="arm_sme.streaming_vl"):
    """How many elements of a size a vector holds in streaming mode, whatever the mode is now."""

    type_size, result = Prop(TypeSize.kind()), Result(ir.INDEX)
    syntax = "$type_size attr-dict"
