"""Lowers outer products and reductions of matrices."""

from lamina import ir
from lamina.build.loops import Values
from lamina.build.neutral import neutral
from lamina.dialects import arith, arm_sme, vector
from lamina.dialects.vector.base import UNIT_DIM, dims_of, positions, vector_of
from lamina.lowering.sme import lines
from lamina.lowering.sme.grids import grid_of, scaled
from lamina.lowering.sme.lines import Line
from lamina.lowering.sme.preparation import box_of
from lamina.rewrite import Outcome, Rewriter, RuleSet
from lamina.spec import constant

RULES = RuleSet()


@RULES.add(vector.OuterProduct, vector.MultiReduction, vector.Mask)
def _maybe_masked(op: ir.Op, rw: Rewriter) -> Outcome:
    inner, mask = (op.masked, op.mask) if isinstance(op, vector.Mask) else (op, None)
    if isinstance(inner, vector.MultiReduction):
        return _reduce(rw, inner, mask)
    if not isinstance(inner, vector.OuterProduct):
        return None
    is_sum = inner.kind == "add" or inner.acc is None
    if is_sum and grid_of(inner.result.type).is_exact and (mask is None or box_of(mask)):
        return _multiply_tiles(rw, inner, box_of(mask) if mask else None)
    return _multiply_lines(rw, inner, mask)


def _multiply_tiles(b: ir.Builder, op: vector.OuterProduct, box: Values | None) -> ir.Value:
    grid = grid_of(op.result.type)
    totals, tiles = grid.split(b, op.acc) if op.acc else {}, {}
    predicate = arm_sme.mask_of(arm_sme.slice_of(grid.tile))

    def part(dim: int, start: int) -> tuple[ir.Value, ir.Value | None]:
        factor = lines.stretch(b, op.operands[dim], start, grid.side)
        left = lines.remaining(b, box[dim], scaled(b, start)) if box else None
        return factor, left and b(vector.CreateMask([left], predicate))

    rows, columns = (
        {start: part(dim, start) for start in range(0, grid.type.shape[dim], grid.side)}
        for dim in range(2)
    )
    for origin in grid.origins:
        (lhs, lhs_mask), (rhs, rhs_mask) = rows[origin[0]], columns[origin[1]]
        tiles[origin] = b(arm_sme.OuterProduct(lhs, rhs, lhs_mask, rhs_mask, totals.get(origin)))
    return grid.join(b, tiles)


def _multiply_lines(b: ir.Builder, op: vector.OuterProduct, mask: ir.Value | None) -> ir.Value:
    def row(b: ir.Builder, line: Line) -> ir.Value:
        x, y = lines.read(b, op.lhs, line, [0]), lines.read(b, op.rhs, line, [1])
        old = lines.read(b, op.acc, line) if op.acc else constant(b, 0, x.type)
        new = vector.multiply_into(b, op.kind, x, y, op.acc and old)
        return b(arith.Select(lines.read(b, mask, line), new, old)) if mask else new

    return lines.build(b, op.result.type, [op.acc, mask], row)


def _reduce(b: ir.Builder, op: vector.MultiReduction, mask: ir.Value | None) -> ir.Value:
    type, kept = vector.type_of(op.source), op.kept_dims
    across, along = sorted(grid_of(type).axes, key=kept.__contains__)
    sources = [op.source, op.acc, mask]

    def add(b: ir.Builder, line: Line, totals: Values) -> Values:
        new = vector.combine(b, op.kind, totals[0], lines.read(b, op.source, line))
        return [b(arith.Select(lines.read(b, mask, line), new, totals[0])) if mask else new]

    def add_planes(b: ir.Builder, line: Line) -> ir.Value:
        totals: Values = [lines.read(b, op.acc, line)]
        starts = dict(zip(kept, line.origin, strict=True))
        line = line._replace(along=along, across=across)
        for at in positions(1 if dim in kept else size for dim, size in enumerate(type.shape)):
            origin = tuple(starts.get(dim, index) for dim, index in enumerate(at))
            totals = add(b, line._replace(origin=origin), totals)
        return totals[0]

    if across in kept:
        return lines.build(b, op.result.type, sources, add_planes)
    combiner, length, totals = vector.combining_op(op.kind, type), type.shape[along], {}
    assert combiner is not None
    dims = [UNIT_DIM if dim == across else size for dim, size in enumerate(dims_of(type))]
    for origin in positions(1 if dim == along else size for dim, (size, _) in enumerate(dims)):
        first = origin, along, length, across
        start = neutral(b, combiner, type.select_dims([along]))
        (total,) = lines.fold_lines(b, first, type.shape[across], sources, add, [start])
        totals[origin[:along] + origin[along + 1 :]] = total
    rest = lines.from_lines(b, vector_of(dims, type.element_type), totals)
    return b(op.rebuilt(source=rest))
