"""Tiles: the squares that the ZA array is divided into, each one streaming vector wide."""

from lamina import ir
from lamina.spec import VECTOR, OpDef
from lamina.text import EnumAttr

#: The least length of a vector, which `vscale` multiplies.
GRANULE_BITS = 128
#: Numbers from this one up stand for tiles that are kept in memory.
FIRST_SPILLED_ID = 16
TILE_ID = "tile_id"
ELEMENTS = (ir.I8, ir.I16, ir.I32, ir.I64, ir.IntegerType(128), ir.F16, ir.BF16, ir.F32, ir.F64)


def tile_of(element: ir.Type) -> ir.VectorType:
    side = GRANULE_BITS // ir.bit_width(element)
    return ir.VectorType((side, side), element, (True, True))


def slice_of(tile: ir.VectorType) -> ir.VectorType:
    return tile.select_dims([1])


def mask_of(type: ir.VectorType) -> ir.VectorType:
    return type.replace(element_type=ir.I1)


def tile_count(tile: ir.Type) -> int:
    """ZA holds as many tiles as an element has bytes."""
    return ir.bit_width(ir.element_type(tile)) // 8


_TILES = frozenset(map(tile_of, ELEMENTS))


def is_tile(type: ir.Type) -> bool:
    return type in _TILES


TILE = VECTOR.where("a vector that is exactly one SME tile", is_tile)
_LINE = VECTOR.where(
    "a 1-D scalable vector of 1, 2, 4, 8 or 16 elements",
    lambda type: type.scalable == (True,) and type.shape[0] in (1, 2, 4, 8, 16),
)
SVE_VECTOR = _LINE.where("an SVE vector", lambda type: type.element_type in ELEMENTS)
PREDICATE = _LINE.of(ir.I1)


class Layout(EnumAttr, name="arm_sme.layout"):
    cases = ("horizontal", "vertical")


class CombiningKind(EnumAttr, name="arm_sme.kind"):
    cases = ("add", "sub")


class TypeSize(EnumAttr, name="arm_sme.type_size"):
    cases = ("byte", "half", "word", "double")


class TileOp(OpDef):
    """Works on one tile, whose number tile allocation puts in the attribute `tile_id`."""

    @property
    def tile_value(self) -> ir.Value:
        """The tile that the op gives, or else the one that it reads."""
        return next(value for value in (*self.results, *self.operands) if is_tile(value.type))

    @property
    def tile_type(self) -> ir.VectorType:
        type = self.tile_value.type
        assert isinstance(type, ir.VectorType)
        return type

    @property
    def tile_id(self) -> int | None:
        number = self.attrs.get(TILE_ID)
        return number.value if isinstance(number, ir.IntegerAttr) else None

    def verify(self) -> None:
        number = self.attrs.get(TILE_ID)
        is_valid = not isinstance(number, ir.IntegerAttr) or number.type is ir.I32
        self.require(is_valid, f"needs a '{TILE_ID}' of type i32")
