"""How a matrix, which here is a vector with two scalable dimensions, is held in tiles."""

import itertools
from collections.abc import Mapping, Sequence
from functools import cache
from typing import NamedTuple

from lamina import ir
from lamina.dialects import arith, arm_sme, vector
from lamina.dialects.vector.base import Dim, Position
from lamina.rewrite import TypeConverter
from lamina.rewrite.casts import cast
from lamina.spec import as_value

#: Each tile gets its own code, so a larger grid is taken for a mistake in the type.
_MAX_TILES = 1024
Tiles = Mapping[Position, ir.Value]


def is_matrix(type: ir.Type) -> bool:
    """Whether a type is a vector with at least two scalable dimensions.

    A vector with more than two cannot be held in tiles, so only a mask of such a type can be
    lowered.
    """
    return isinstance(type, ir.VectorType) and sum(type.scalable) > 1


def matrix_types(op: ir.Op) -> list[ir.Type]:
    return list(filter(is_matrix, (*op.operand_types, *op.result_types)))


def scaled(b: ir.Builder, count: int) -> ir.Value:
    """Return `count` times vscale."""
    return as_value(b, count and vector.extent(b, Dim(count, True)))


class Grid(NamedTuple):
    """The division of a matrix type into SME tiles."""

    type: ir.VectorType
    #: The type of each tile. Its elements may be wider integers that hold the bits of the matrix's.
    tile: ir.VectorType
    #: The two scalable dimensions, which the rows and the columns of each tile index.
    axes: tuple[int, int]
    #: Where each tile starts. Along `axes`, that is in multiples of vscale.
    origins: list[Position]

    @property
    def side(self) -> int:
        return self.tile.shape[0]

    @property
    def is_exact(self) -> bool:
        return self.tile.element_type is self.type.element_type

    def layout(self, along: int) -> str:
        """Return the layout of the tile slices that run along a dimension."""
        return "horizontal" if along == self.axes[1] else "vertical"

    def origin_of(self, position: Sequence[int]) -> Position:
        """Return the origin of the tile that holds a position."""
        return tuple(at - at % self.side * (dim in self.axes) for dim, at in enumerate(position))

    def split(self, b: ir.Builder, value: ir.Value) -> dict[Position, ir.Value]:
        tiles = cast(b, [value], [self.tile] * len(self.origins))
        return dict(zip(self.origins, tiles, strict=True))

    def join(self, b: ir.Builder, tiles: Tiles) -> ir.Value:
        return cast(b, [tiles[origin] for origin in self.origins], [self.type])[0]

    def to_slice(self, b: ir.Builder, line: ir.Value) -> ir.Value:
        if self.is_exact:
            return line
        if isinstance(self.type.element_type, ir.FloatType):
            line = b(arith.Bitcast(line, ir.with_element_type(line.type, self._bits)))
        return arith.convert(b, line, self.tile, unsigned=True)

    def from_slice(self, b: ir.Builder, slice: ir.Value) -> ir.Value:
        if self.is_exact or not isinstance(self.type.element_type, ir.FloatType):
            return arith.convert(b, slice, self.type, unsigned=True)
        type = ir.with_element_type(slice.type, self.type.element_type)
        return b(arith.Bitcast(arith.convert(b, slice, self._bits), type))

    @property
    def _bits(self) -> ir.Type:
        return ir.IntegerType(ir.bit_width(self.type.element_type))


@cache
def grid_of(type: ir.Type) -> Grid:
    assert isinstance(type, ir.VectorType)
    axes = [dim for dim, is_scalable in enumerate(type.scalable) if is_scalable]
    if len(axes) != 2:
        raise ir.Refusal(f"{type} has more scalable dimensions than the two of an SME tile")
    element, sizes = type.element_type, [type.shape[dim] for dim in axes]
    bits = max(8, 1 << (ir.bit_width(element) - 1).bit_length(), arm_sme.GRANULE_BITS // min(sizes))
    held = element if ir.bit_width(element) == bits else ir.IntegerType(bits)
    held = held if held in arm_sme.ELEMENTS else ir.IntegerType(bits)
    is_even = all(size.bit_count() == 1 for size in sizes)
    if not is_even or held not in arm_sme.ELEMENTS or (bits > 64 and held is not element):
        raise ir.Refusal(f"{type} cannot be divided into SME tiles")
    tile = arm_sme.tile_of(held)
    starts = [range(0, n, tile.shape[0] if dim in axes else 1) for dim, n in enumerate(type.shape)]
    origins = list(itertools.islice(itertools.product(*starts), _MAX_TILES + 1))
    if len(origins) > _MAX_TILES:
        raise ir.Refusal(f"{type} takes more than {_MAX_TILES} SME tiles")
    return Grid(type, tile, (axes[0], axes[1]), origins)


class TileTypes(TypeConverter):
    def conversion_of(self, type: ir.Type) -> ir.Type | Sequence[ir.Type]:
        return [grid_of(type).tile] * len(grid_of(type).origins) if is_matrix(type) else type
