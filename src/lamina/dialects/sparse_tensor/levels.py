"""How one level of a sparse tensor is stored, and how dimensions map to levels."""

from enum import Enum
from functools import cache
from typing import NamedTuple

from lamina import ir


class Format(Enum):
    DENSE = "dense"
    BATCH = "batch"
    COMPRESSED = "compressed"
    LOOSE_COMPRESSED = "loose_compressed"
    SINGLETON = "singleton"
    STRUCTURED = "structured"


class Level(NamedTuple):
    format: Format
    unique: bool = True
    ordered: bool = True
    soa: bool = False
    #: A structured level stores `n` of each `m` coordinates.
    n: int = 0
    m: int = 0

    @property
    def is_dense(self) -> bool:
        """Whether every coordinate is stored, so that the level needs no array."""
        return self.format in (Format.DENSE, Format.BATCH)

    @property
    def has_positions(self) -> bool:
        return self.format in (Format.COMPRESSED, Format.LOOSE_COMPRESSED)

    def __str__(self) -> str:
        flags = {"nonunique": not self.unique, "nonordered": not self.ordered, "soa": self.soa}
        words = ", ".join(word for word, holds in flags.items() if holds)
        sizes = f"[{self.n}, {self.m}]" if self.format is Format.STRUCTURED else ""
        return f"{self.format.value}{sizes}{f'({words})' if words else ''}"


DENSE, COMPRESSED = Level(Format.DENSE), Level(Format.COMPRESSED)


class Axis(NamedTuple):
    """What a level counts: `dim`, or `dim floordiv block`, or `dim mod block` if it `is_inner`."""

    dim: int
    block: int = 1
    is_inner: bool = False

    def size(self, dim_size: int) -> int:
        """The level's size. A last block that is partly outside the dimension counts."""
        if self.is_inner:
            return self.block
        return dim_size if dim_size == ir.DYNAMIC else -(-dim_size // self.block)


def _axis(expr: ir.AffineExpr) -> Axis | None:
    if isinstance(expr, ir.AffineDim):
        return Axis(expr.position)
    if (
        isinstance(expr, ir.AffineBinary)
        and expr.operator in ("floordiv", "mod")
        and isinstance(expr.lhs, ir.AffineDim)
        and isinstance(expr.rhs, ir.AffineConstant)
        and expr.rhs.value > 0
    ):
        return Axis(expr.lhs.position, expr.rhs.value, expr.operator == "mod")
    return None


@cache
def axes_of(dim_to_lvl: ir.AffineMap) -> tuple[Axis, ...] | None:
    """An axis for each level, if the map only permutes dimensions and cuts them into blocks."""
    axes = [axis for axis in map(_axis, dim_to_lvl.results) if axis]
    if dim_to_lvl.symbol_count or len(axes) != len(dim_to_lvl.results):
        return None
    parts: list[list[Axis]] = [[] for _ in range(dim_to_lvl.dim_count)]
    for axis in axes:
        parts[axis.dim].append(axis)
    for dim, found in enumerate(parts):
        block = found[0].block if found else 1
        if found != [Axis(dim, block), *[Axis(dim, block, True)] * (block > 1)]:
            return None
    return tuple(axes)


@cache
def inverse_of(dim_to_lvl: ir.AffineMap) -> ir.AffineMap | None:
    axes = axes_of(dim_to_lvl)
    if axes is None:
        return None
    dims: list[ir.AffineExpr] = [ir.AffineConstant(0)] * dim_to_lvl.dim_count
    for level, axis in enumerate(axes):
        dims[axis.dim] += ir.AffineDim(level) * (1 if axis.is_inner else axis.block)
    return ir.AffineMap.of(len(axes), dims)
