"""Packing a tensor into tiles, and unpacking it again."""

from collections.abc import Sequence
from typing import Self

from lamina import ir
from lamina.dialects._shaped.extents import size as size_of
from lamina.dialects.linalg.structured import shape_of
from lamina.spec import (
    RANKED_TENSOR,
    Derived,
    DestinationStyle,
    Folded,
    Index,
    KnowsShape,
    NoEffects,
    Operand,
    Operands,
    OptionalOperand,
    Prop,
    Result,
    Same,
    constant_int,
    constant_of,
    kinds,
    mixed,
    same_index,
    unmixed,
)

_DEST = Same(RANKED_TENSOR)
_LAYOUT = """(`outer_dims_perm` `=` $outer_dims_perm^)? `inner_dims_pos` `=` $inner_dims_pos
    `inner_tiles` `=` mixed($dynamic_inner_tiles, $static_inner_tiles)
    `into` $dest attr-dict `:` type($source) `->` type($dest)"""


class Relayout(DestinationStyle, KnowsShape, NoEffects):
    """Moves elements between a plain tensor and a packed one.

    The packed tensor has the plain one's dimensions in `outer_order`, each counted in tiles, and
    then one dimension for the tile of each of `inner_dims_pos`.
    """

    source = Operand(RANKED_TENSOR)
    dest = Operand(_DEST)
    outer_dims_perm = Prop(kinds.I64_ARRAY, (), stored=False)
    inner_dims_pos = Prop(kinds.I64_ARRAY)
    static_inner_tiles = Prop(kinds.I64_ARRAY)

    @property
    def plain(self) -> ir.Value:
        raise NotImplementedError

    @property
    def packed(self) -> ir.Value:
        raise NotImplementedError

    @property
    def inner_tiles(self) -> list[Index]:
        return mixed(self.static_inner_tiles, self.schema.items(self, self.schema.operands[-1]))

    @property
    def outer_order(self) -> tuple[int, ...]:
        return self.outer_dims_perm or tuple(range(len(shape_of(self.plain))))

    @property
    def destination_span(self) -> range:
        return range(1, 2)

    @staticmethod
    def layout_fields(
        inner_dims_pos: Sequence[int], inner_tiles: Sequence[Index], outer_dims_perm: Sequence[int]
    ) -> dict[str, object]:
        static, dynamic = unmixed(inner_tiles)
        return {
            "outer_dims_perm": outer_dims_perm or None,
            "inner_dims_pos": inner_dims_pos,
            "static_inner_tiles": static,
            "dynamic_inner_tiles": dynamic,
        }

    @property
    def static_tiles(self) -> dict[int, int]:
        """The size of the tile along each tiled dimension, or DYNAMIC."""
        sizes = (constant_int(tile) or ir.DYNAMIC for tile in self.inner_tiles)
        return dict(zip(self.inner_dims_pos, sizes, strict=True))

    @property
    def has_whole_tiles(self) -> bool:
        """Whether each tile is known to divide its dimension."""
        shape = shape_of(self.plain)
        return all(
            tile == 1 or (tile > 0 and shape[dim] >= 0 and shape[dim] % tile == 0)
            for dim, tile in self.static_tiles.items()
        )

    def has_layout_of(self, other: "Relayout") -> bool:
        return (
            self.inner_dims_pos == other.inner_dims_pos
            and self.outer_order == other.outer_order
            and all(map(same_index, self.inner_tiles, other.inner_tiles))
        )

    def packed_shape(self, plain_shape: Sequence[int]) -> tuple[int, ...]:
        """The shape that the op's attributes give the packed tensor."""
        counts = list(plain_shape)
        for dim, tile in zip(self.inner_dims_pos, self.static_inner_tiles, strict=True):
            is_known = ir.DYNAMIC not in (counts[dim], tile)
            counts[dim] = -(-counts[dim] // tile) if is_known else ir.DYNAMIC
        return (*(counts[dim] for dim in self.outer_order), *self.static_inner_tiles)

    def result_size(self, b: ir.Builder, result: int, dim: int) -> Index:
        return size_of(b, self.dest, dim)

    def is_speculatable(self) -> bool:
        return ir.DYNAMIC not in (*shape_of(self.source), *shape_of(self.dest))

    def verify(self) -> None:
        plain, packed, tiles = shape_of(self.plain), shape_of(self.packed), self.static_inner_tiles
        dims, every_dim = self.inner_dims_pos, list(range(len(plain)))
        same_elements = ir.element_type(self.source.type) is ir.element_type(self.dest.type)
        self.require(same_elements, "needs one element type for its source and destination")
        given = len(self.schema.items(self, self.schema.operands[-1]))
        self.require(tiles.count(ir.DYNAMIC) == given, "needs one operand for each dynamic tile")
        self.require(all(tile > 0 or tile == ir.DYNAMIC for tile in tiles), "needs positive tiles")
        self.require(
            len(set(dims) & set(every_dim)) == len(dims) == len(tiles),
            f"needs inner_dims_pos to be a distinct dimension of {self.plain.type} for each tile",
        )
        self.require(
            sorted(self.outer_order) == every_dim,
            f"needs outer_dims_perm to be a permutation of {len(plain)} dimensions",
        )
        expected = self.packed_shape(plain)
        if len(packed) != len(expected) or not (
            ir.sizes_agree(packed, expected) and packed[len(plain) :] == tiles
        ):
            type = ir.TensorType(expected, ir.element_type(self.packed.type))
            raise self.error(f"needs the packed tensor to be {type}, not {self.packed.type}")

    def _fold_splat(self, padding: ir.Value | None = None) -> Folded:
        constant, type = constant_of(self.source), self.dest.type
        splat = constant.splat_value if isinstance(constant, ir.DenseAttr) else None
        if not splat or not isinstance(type, ir.TensorType) or not type.is_static:
            return None
        is_uniform = padding is None or self.has_whole_tiles or constant_of(padding) is splat
        return ir.DenseAttr.splat(type, splat) if is_uniform else None


class Pack(Relayout, name="linalg.pack"):
    """Lays a tensor out in tiles. Without `padding_value`, the tiles must divide the dimensions."""

    padding_value = OptionalOperand(Derived(ir.element_type, "source"))
    dynamic_inner_tiles = Operands(ir.INDEX)
    result = Result(_DEST, hint="pack")
    syntax = (
        f"$source (`padding_value` `(` $padding_value^ `:` type($padding_value) `)`)? {_LAYOUT}"
    )

    @classmethod
    def build(
        cls,
        source: ir.Value,
        dest: ir.Value,
        inner_dims_pos: Sequence[int],
        inner_tiles: Sequence[Index],
        padding_value: ir.Value | None = None,
        outer_dims_perm: Sequence[int] = (),
    ) -> Self:
        layout = cls.layout_fields(inner_dims_pos, inner_tiles, outer_dims_perm)
        return cls(source, dest, padding_value=padding_value, attrs=None, **layout)

    @property
    def plain(self) -> ir.Value:
        return self.source

    @property
    def packed(self) -> ir.Value:
        return self.dest

    def is_speculatable(self) -> bool:
        return self.padding_value is not None or super().is_speculatable()

    def verify(self) -> None:
        if self.padding_value is not None:
            return
        plain, counts = (
            shape_of(self.source),
            dict(zip(self.outer_order, shape_of(self.dest), strict=False)),
        )
        for dim, tile in self.static_tiles.items():
            divisor = tile if tile > 0 else counts[dim]
            if plain[dim] > 0 and divisor > 0 and plain[dim] % divisor:
                raise self.error(f"needs a padding_value: the tiles do not divide dimension {dim}")

    def fold(self) -> Folded:
        unpack = self.source.op
        if (
            isinstance(unpack, Unpack)
            and self.has_layout_of(unpack)
            and (self.padding_value is None or self.has_whole_tiles)
        ):
            return unpack.source
        return self._fold_splat(self.padding_value)


class Unpack(Relayout, name="linalg.unpack"):
    """Undoes a pack, dropping the parts of tiles that lie beyond the destination."""

    dynamic_inner_tiles = Operands(ir.INDEX)
    result = Result(_DEST, hint="unpack")
    syntax = f"$source {_LAYOUT}"

    @classmethod
    def build(
        cls,
        source: ir.Value,
        dest: ir.Value,
        inner_dims_pos: Sequence[int],
        inner_tiles: Sequence[Index],
        outer_dims_perm: Sequence[int] = (),
    ) -> Self:
        layout = cls.layout_fields(inner_dims_pos, inner_tiles, outer_dims_perm)
        return cls(source, dest, attrs=None, **layout)

    @property
    def plain(self) -> ir.Value:
        return self.dest

    @property
    def packed(self) -> ir.Value:
        return self.source

    def fold(self) -> Folded:
        pack = self.source.op
        if isinstance(pack, Pack) and self.has_layout_of(pack):
            # With padding, sizes that are not static may differ by a part of a tile.
            sizes = (shape_of(self.dest)[dim] for dim in self.inner_dims_pos)
            if pack.padding_value is None or ir.DYNAMIC not in sizes:
                return pack.source
        return self._fold_splat()
