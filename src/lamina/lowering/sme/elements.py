"""Lowers the ops that create matrices, compute elementwise on them, or extract or insert parts."""

from collections.abc import Iterator, Sequence
from functools import partial

from lamina import ir
from lamina.dialects import arith, arm_sme, llvm, ub, vector
from lamina.dialects.vector.base import UNIT_DIM, Position, dims_of, positions
from lamina.lowering.sme import lines
from lamina.lowering.sme.grids import Grid, grid_of, is_matrix, scaled
from lamina.lowering.sme.lines import Line
from lamina.rewrite import Outcome, Rewriter, RuleSet
from lamina.spec import Elementwise, Index, as_value, constant, folded, scalar_constant_of

RULES = RuleSet()
rule = RULES.add


def is_zero(value: ir.Value) -> bool:
    """Whether a value is a constant with no bit set."""
    return scalar_constant_of(value) is ir.number_attr(0, ir.element_type(value.type))


def _blank(b: ir.Builder, type: ir.Type, cls: type[arm_sme.TileOp]) -> ir.Value:
    grid = grid_of(type)
    return grid.join(b, {origin: b(cls(grid.tile)) for origin in grid.origins})


@rule(ub.Poison, llvm.Undef, llvm.Poison)
def _undefined(op: ir.Op, rw: Rewriter) -> Outcome:
    return _blank(rw, op.results[0].type, arm_sme.GetTile)


@rule(vector.Transpose)
def _renumber_tiles(op: vector.Transpose, rw: Rewriter) -> Outcome:
    old, new = grid_of(op.source.type), grid_of(op.result.type)
    if tuple(op.permutation[dim] for dim in new.axes) != old.axes:
        return None
    tiles = old.split(rw, op.source).items()
    return new.join(rw, {tuple(at[dim] for dim in op.permutation): tile for at, tile in tiles})


@rule(arith.Constant, vector.CreateMask, vector.Broadcast, vector.Transpose)
def _materialize(op: ir.Op, rw: Rewriter) -> Outcome:
    (value,) = op.results
    if is_zero(op.source if isinstance(op, vector.Broadcast) else value):
        return _blank(rw, value.type, arm_sme.Zero)
    return lines.build(rw, value.type, [value], lambda b, line: lines.read(b, value, line))


@rule(Elementwise, vector.Gather, vector.Scatter, vector.BitCast)
def _by_lines(op: ir.Op, rw: Rewriter) -> Outcome:
    if isinstance(op, vector.BitCast) and dims_of(op.source.type) != dims_of(op.result.type):
        raise ir.Refusal("it changes the width of a tile's elements")

    def on_line(b: ir.Builder, line: Line) -> Sequence[ir.Value]:
        operands = [lines.read(b, v, line) if is_matrix(v.type) else v for v in op.operands]
        types = [line.type(ir.element_type(type)) for type in op.result_types]
        return b.insert(type(op).create(operands, types, op.attrs)).results

    def result(index: int, b: ir.Builder, line: Line) -> ir.Value:
        return on_line(b, line)[index]

    if isinstance(op, vector.Scatter):
        lines.visit(rw, op.value.type, op.operands, on_line)
    return [lines.build(rw, v.type, op.operands, partial(result, v.index)) for v in op.results]


@rule(vector.ShapeCast)
def _add_or_drop_unit_dims(op: vector.ShapeCast, rw: Rewriter) -> Outcome:
    old, new = ([d for d in dims_of(v.type) if d != UNIT_DIM] for v in (op.source, op.result))
    if old != new:
        raise ir.Refusal("only dimensions of size 1 can be added to tiles or dropped from them")
    tiles, grid = grid_of(op.source.type).split(rw, op.source), grid_of(op.result.type)
    return grid.join(rw, dict(zip(grid.origins, tiles.values(), strict=True)))


def _leading(grid: Grid, position: Sequence[Index]) -> Position:
    """Return the indices before the first scalable dimension, which must be constants."""
    leading = position[: grid.axes[0]]
    numbers = tuple(index for index in leading if isinstance(index, int))
    if len(numbers) < len(leading):
        raise ir.Refusal("a tile cannot be chosen by an index that is not a constant")
    return numbers


class _Slab:
    """The subvector of a matrix that is selected by indexing through its first scalable dimension.

    The tiles form bands along that dimension, and the index selects one of them at run time.
    """

    def __init__(self, b: ir.Builder, matrix: ir.Value, position: Sequence[Index]) -> None:
        self.b, self.matrix, self.whole = b, matrix, vector.type_of(matrix)
        self.grid = grid = grid_of(matrix.type)
        self.leading, self.index = _leading(grid, position), as_value(b, position[grid.axes[0]])
        self.type = self.whole.select_dims(range(grid.axes[0] + 1, self.whole.rank))
        self.bands = range(0, self.whole.shape[grid.axes[0]], grid.side)
        extent = scaled(b, grid.side)
        self.offset = b(arith.RemUI(self.index, extent)) if self.bands[1:] else self.index
        self.band = b(arith.DivUI(self.index, extent)) if self.bands[1:] else None

    def _lines(self) -> Iterator[tuple[Position, list[Line]]]:
        """Yield each position in the fixed-size dimensions, with its line in each band of tiles."""
        across, along = self.grid.axes
        sizes = [1 if dim == along else size for dim, size in enumerate(self.whole.shape)]
        for rest in positions(sizes[across + 1 :]):
            origins = [(*self.leading, band, *rest) for band in self.bands]
            fixed = tuple(at for dim, at in enumerate(rest, across + 1) if dim != along)
            length = self.whole.shape[along]
            yield fixed, [Line(at, along, length, across, self.offset) for at in origins]

    def _if_in_band(self, number: int, then: ir.Value, otherwise: ir.Value) -> ir.Value:
        is_there = self.b(arith.CmpI("eq", self.band, constant(self.b, number)))
        return self.b(arith.Select(is_there, then, otherwise))

    def read(self) -> ir.Value:
        chosen = {}
        for fixed, candidates in self._lines():
            chosen[fixed], *others = (lines.read(self.b, self.matrix, c) for c in candidates)
            for number, other in enumerate(others, 1):
                chosen[fixed] = self._if_in_band(number, other, chosen[fixed])
        return lines.from_lines(self.b, self.type, chosen)

    def replaced(self, slab: ir.Value) -> ir.Value:
        b, grid = self.b, self.grid
        tiles, (across, along) = grid.split(b, self.matrix), grid.axes
        for origin, tile in tiles.items():
            if origin[:across] == self.leading:
                line = Line(origin, along, grid.side, across, self.offset)
                new = grid.to_slice(b, lines.read(b, slab, line, range(across + 1, len(origin))))
                if self.band:
                    old = b(arm_sme.ExtractTileSlice(tile, self.offset))
                    new = self._if_in_band(origin[across] // grid.side, new, old)
                tiles[origin] = b(arm_sme.InsertTileSlice(new, tile, self.offset))
        return grid.join(b, tiles)


@rule(vector.Extract)
def _extract(op: vector.Extract, rw: Rewriter) -> Outcome:
    grid, position = grid_of(op.source.type), op.position
    if op.is_poisoned:
        return ub.Poison(op.result.type)
    if len(position) > grid.axes[0]:
        slab = _Slab(rw, op.source, position).read()
        return folded(rw, vector.Extract.build(slab, position[grid.axes[0] + 1 :]))
    tiles, part = grid.split(rw, op.source), grid_of(op.result.type)
    leading = _leading(grid, position)
    return part.join(rw, {origin: tiles[leading + origin] for origin in part.origins})


@rule(vector.Insert)
def _insert(op: vector.Insert, rw: Rewriter) -> Outcome:
    grid, position = grid_of(op.dest.type), op.position
    if op.is_poisoned:
        return ub.Poison(op.result.type)
    if len(position) > grid.axes[0]:
        slab, rest = _Slab(rw, op.dest, position), position[grid.axes[0] + 1 :]
        return slab.replaced(
            rw(vector.Insert.build(op.value, slab.read(), rest)) if rest else op.value
        )
    leading, part = _leading(grid, position), grid_of(op.value.type).split(rw, op.value)
    new = {leading + origin: tile for origin, tile in part.items()}
    return grid.join(rw, grid.split(rw, op.dest) | new)
