"""Processes matrices one row or column at a time, as SME must for all but outer products.

Constants, masks, broadcasts and transposes are implicit: they need no tile, because any of their
lines can be computed on demand.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

from lamina import ir
from lamina.build.loops import Values, loop_nest
from lamina.dialects import arith, arm_sme, ub, vector
from lamina.dialects.vector.base import UNIT_DIM, Position, dims_of
from lamina.lowering.sme.grids import Grid, grid_of, is_matrix, scaled
from lamina.spec import constant, constant_of, folded, scalar_constant_of

#: Maps each dimension of a value to a dimension of the line's matrix, or to None for index 0.
Dims = Sequence[int | None]


class Line(NamedTuple):
    """A segment of a row or column of a matrix.

    It runs in the dimension `along`, and `across` is the other scalable dimension. In those two,
    `origin` and `length` are in multiples of vscale.
    """

    origin: Position
    along: int
    length: int
    across: int
    #: How far beyond `origin` the line lies in the dimension `across`, in the same tile.
    offset: ir.Value

    def start(self, b: ir.Builder, dim: int | None) -> ir.Value:
        """Return the index of the line's first element in a dimension, or 0 if `dim` is None."""
        if dim not in (self.along, self.across):
            return constant(b, 0 if dim is None else self.origin[dim])
        start = scaled(b, self.origin[dim])
        return folded(b, arith.AddI(self.offset, start)) if dim == self.across else start

    def type(self, element: ir.Type) -> ir.VectorType:
        return ir.VectorType((self.length,), element, (True,))


def is_implicit(op: ir.Op | None) -> bool:
    """Whether `read` computes lines of the op's result on demand, with no tile to hold it."""
    kinds = vector.CreateMask | vector.Broadcast | vector.Transpose | arith.Constant
    return isinstance(op, kinds) and is_matrix(op.result.type)


def stretch(b: ir.Builder, line: ir.Value, start: int, length: int) -> ir.Value:
    """Extract `length` lanes at `start` from a scalable vector, both in multiples of vscale."""
    type = vector.type_of(line).replace(shape=(length,))
    return line if type is line.type else b(vector.ScalableExtract(line, start, type))


def from_lines(b: ir.Builder, type: ir.VectorType, lines: Mapping[Position, ir.Value]) -> ir.Value:
    """Assemble a vector with one scalable dimension from a line for each position in the others."""
    if type.rank == 1:
        return lines[()]
    order = vector.lanes_last(type)
    value = b(ub.Poison(type.select_dims(order)))
    for position, line in lines.items():
        value = b(vector.Insert.build(line, value, position))
    return vector.untransposed(b, value, order)


def _underlying(value: ir.Value, dims: Dims) -> tuple[ir.Value, Dims]:
    while is_implicit(op := value.op):
        if isinstance(op, vector.Transpose):
            dims = [dims[op.permutation.index(dim)] for dim in range(len(dims))]
        elif isinstance(op, vector.Broadcast):
            sizes = dims_of(op.source.type)
            pairs = zip(sizes, dims[len(dims) - len(sizes) :], strict=True)
            dims = [None if size == UNIT_DIM else dim for size, dim in pairs]
        else:
            break
        value = op.source
    return value, dims


def read(b: ir.Builder, value: ir.Value, line: Line, dims: Dims | None = None) -> ir.Value:
    """Read a line of a matrix, or of a smaller vector that `dims` broadcasts to a matrix."""
    value, dims = _underlying(value, range(len(line.origin)) if dims is None else dims)
    type = line.type(ir.element_type(value.type))
    if (splat := scalar_constant_of(value)) and not isinstance(splat, ub.PoisonAttr):
        return constant(b, splat, type)
    if isinstance(value.op, vector.CreateMask) and line.along in dims:
        return _read_box(b, value.op.bounds, line, dims)
    if is_matrix(value.type):
        return _read_tiles(b, value, line, dims)
    if not isinstance(value.type, ir.VectorType):
        return b(vector.Broadcast(value, type))
    order = vector.lanes_last(value.type)
    value, dims = vector.transposed(b, value, order), [dims[dim] for dim in order]
    at = [
        0 if d is None else line.start(b, d) if d == line.across else line.origin[d] for d in dims
    ]
    if line.along not in dims:
        return b(vector.Broadcast(b(vector.Extract.build(value, at)), type))
    whole = folded(b, vector.Extract.build(value, at[:-1]))
    return stretch(b, whole, line.origin[line.along], line.length)


def _read_box(b: ir.Builder, bounds: Values, line: Line, dims: Dims) -> ir.Value:
    count = remaining(b, bounds[dims.index(line.along)], line.start(b, line.along))
    for bound, dim in zip(bounds, dims, strict=True):
        if dim != line.along:
            is_inside = folded(b, arith.CmpI("slt", line.start(b, dim), bound))
            count = folded(b, arith.Select(is_inside, count, constant(b, 0)))
    return b(vector.CreateMask([count], line.type(ir.I1)))


def remaining(b: ir.Builder, bound: ir.Value, start: ir.Value) -> ir.Value:
    """Return how far a mask's bound extends past `start`. A very negative bound cannot wrap."""
    if constant_of(start) is ir.IntegerAttr(0, ir.INDEX):
        return bound
    return b(arith.SubI(b(arith.MaxSI(bound, start)), start))


def _read_tiles(b: ir.Builder, value: ir.Value, line: Line, dims: Dims) -> ir.Value:
    grid, along, across = grid_of(value.type), dims.index(line.along), dims.index(line.across)
    tiles, position = grid.split(b, value), [0 if d is None else line.origin[d] for d in dims]
    index = folded(b, arith.AddI(line.offset, scaled(b, position[across] % grid.side)))
    first, whole = position[along], None
    for start in range(0, line.length, grid.side):
        position[along] = first + start
        tile = tiles[grid.origin_of(position)]
        part = grid.from_slice(b, b(arm_sme.ExtractTileSlice(tile, index, grid.layout(along))))
        if line.length <= grid.side:
            return stretch(b, part, first % grid.side, line.length)
        whole = whole or b(ub.Poison(line.type(grid.type.element_type)))
        whole = b(vector.ScalableInsert(part, whole, start))
    assert whole is not None
    return whole


def band_height(values: Iterable[ir.Value | None], most: int) -> int:
    """Return how many lines lie within one tile of every value, in multiples of vscale.

    The result is at most `most`.
    """
    types = (_underlying(v, [None] * len(dims_of(v.type)))[0] for v in values if v is not None)
    held = (v.type for v in types if is_matrix(v.type) and not is_implicit(v.op))
    return min([most, *(grid_of(type).side for type in held)])


def fold_lines(
    b: ir.Builder,
    first: tuple[Position, int, int, int],
    count: int,
    sources: Iterable[ir.Value | None],
    step: Callable[[ir.Builder, Line, Values], Values],
    carried: Values = (),
) -> Values:
    """Emit loops that fold `step` over `count` times vscale consecutive lines.

    `first` holds the fields of the first `Line`, except for its offset.
    """
    origin, along, length, across = first
    height = band_height(sources, count)
    for band in range(0, count, height):
        at = tuple(index + band * (dim == across) for dim, index in enumerate(origin))

        def trip(b: ir.Builder, offset: Values, carried: Values, at: Position = at) -> Values:
            return step(b, Line(at, along, length, across, offset[0]), carried)

        carried = loop_nest(b, [(0, scaled(b, height), 1)], trip, carried)
    return carried


def _across(grid: Grid, along: int) -> int:
    return grid.axes[along == grid.axes[0]]


def build(
    b: ir.Builder,
    type: ir.Type,
    sources: Sequence[ir.Value | None],
    compute: Callable[[ir.Builder, Line], ir.Value],
    along: int | None = None,
) -> ir.Value:
    """Build a matrix by calling `compute` for each line, which by default is a row.

    `sources` are the values that `compute` reads.
    """
    grid = grid_of(type)
    along = grid.axes[1] if along is None else along
    across, layout = _across(grid, along), grid.layout(along)

    def insert(b: ir.Builder, line: Line, tile: Values) -> Values:
        index = folded(b, arith.AddI(line.offset, scaled(b, line.origin[across] % grid.side)))
        slice = grid.to_slice(b, compute(b, line))
        return [b(arm_sme.InsertTileSlice(slice, tile[0], index, layout))]

    tiles = {}
    for origin in grid.origins:
        first, blank = (origin, along, grid.side, across), b(arm_sme.GetTile(grid.tile))
        (tiles[origin],) = fold_lines(b, first, grid.side, sources, insert, [blank])
    return grid.join(b, tiles)


def visit(
    b: ir.Builder,
    type: ir.Type,
    sources: Sequence[ir.Value | None],
    use: Callable[[ir.Builder, Line], object],
    along: int | None = None,
) -> None:
    """Call `use` for each line of a matrix type, as `build` does, but produce no value."""
    grid = grid_of(type)
    along = grid.axes[1] if along is None else along

    def step(b: ir.Builder, line: Line, _: Values) -> Values:
        use(b, line)
        return ()

    for origin in grid.origins:
        fold_lines(b, (origin, along, grid.side, _across(grid, along)), grid.side, sources, step)
