"""Lowers transfers of matrices to whole-tile loads and stores if possible, else line by line."""

from lamina import ir
from lamina.build.loops import Values
from lamina.dialects import arith, arm_sme, memref, vector
from lamina.dialects.vector.base import Position
from lamina.lowering.sme import lines
from lamina.lowering.sme.grids import grid_of, scaled
from lamina.lowering.sme.lines import Line
from lamina.lowering.sme.preparation import box_of
from lamina.rewrite import Outcome, Rewriter, RuleSet
from lamina.spec import as_value, constant, folded

RULES = RuleSet()


def has_dense_rows(buffer: ir.Value) -> bool:
    layout = memref.type_of(buffer).strided
    return layout is not None and layout.strides[-1:] == (1,)


def _room(b: ir.Builder, op: vector.Transfer, dim: int) -> ir.Value:
    """Return how many elements of the buffer lie at or beyond the transfer's start in `dim`."""
    return folded(b, arith.SubI(as_value(b, memref.size(b, op.base, dim)), op.indices[dim]))


@RULES.add(vector.Transfer)
def _whole_tiles(op: vector.Transfer, rw: Rewriter) -> Outcome:
    grid, order = grid_of(op.vector_type), op.permutation_map.positions
    is_plain = op.base_type.rank == 2 and op.permutation_map.is_permutation and grid.is_exact
    is_dense = op.base_type.element_type is grid.tile.element_type and has_dense_rows(op.base)
    if not (is_plain and is_dense) or (op.mask and not box_of(op.mask)):
        return None
    layout, bounds = grid.layout(order.index(1)), op.mask and box_of(op.mask)
    if not all(op.in_bounds):
        rooms = [_room(rw, op, dim) for dim in range(2)]
        bounds = [rw(arith.MinSI(*p)) for p in zip(bounds, rooms, strict=True)] if bounds else rooms

    def place(origin: Position) -> tuple[Values, ir.Value | None]:
        starts = [scaled(rw, origin[order.index(dim)]) for dim in range(2)]
        indices = [folded(rw, arith.AddI(*pair)) for pair in zip(op.indices, starts, strict=True)]
        if not bounds:
            return indices, None
        left = [lines.remaining(rw, *pair) for pair in zip(bounds, starts, strict=True)]
        return indices, rw(vector.CreateMask(left, arm_sme.mask_of(grid.tile)))

    if isinstance(op, vector.TransferWrite):
        value, step = op.value, 1
        if isinstance(value.op, vector.Transpose) and value.op.permutation == (1, 0):
            value, step, layout = value.op.source, -1, grid.layout(order.index(0))
        for origin, tile in grid_of(value.type).split(rw, value).items():
            rw.insert(arm_sme.TileStore(tile, op.base, *place(origin[::step]), layout))
        return []
    assert isinstance(op, vector.TransferRead)
    tiles = {}
    for origin in grid.origins:
        indices, mask = place(origin)
        load = arm_sme.TileLoad(op.base, indices, mask and op.padding, mask, layout, grid.tile)
        tiles[origin] = rw(load)
    return grid.join(rw, tiles)


@RULES.add(vector.Transfer)
def _by_lines(op: vector.Transfer, rw: Rewriter) -> Outcome:
    type, order = op.vector_type, op.permutation_map.positions
    if op.base_type.element_type is not type.element_type:
        raise ir.Refusal(f"{type} cannot be moved to or from {op.base.type}")
    spanned = {dim: position for dim, position in enumerate(order) if position is not None}
    along = max(grid_of(type).axes, key=lambda dim: spanned.get(dim, -1))
    map = op.permutation_map.with_results([op.permutation_map.results[along]])
    inside = [op.in_bounds[along]]

    def place(b: ir.Builder, line: Line) -> tuple[Values, ir.Value | None]:
        indices, mask_type = list(op.indices), line.type(ir.I1)
        mask_dims: lines.Dims = [*sorted(spanned, key=spanned.__getitem__)] or [None]
        mask = op.mask and lines.read(b, op.mask, line, mask_dims)
        for dim, position in spanned.items():
            start = line.start(b, dim)
            indices[position] = folded(b, arith.AddI(indices[position], start))
            if dim != along and not op.in_bounds[dim]:
                fits = b(arith.CmpI("slt", start, _room(b, op, position)))
                active = mask or constant(b, 1, mask_type)
                mask = b(arith.Select(fits, active, constant(b, 0, mask_type)))
        if mask and along not in spanned:  # One element is read, and broadcast.
            mask = b(
                vector.Broadcast(b(vector.Extract.build(mask, [0])), ir.VectorType((1,), ir.I1))
            )
        return indices, mask

    def read(b: ir.Builder, line: Line) -> ir.Value:
        assert isinstance(op, vector.TransferRead)
        (indices, mask), row = place(b, line), line.type(type.element_type)
        return b(vector.TransferRead.build(op.base, indices, row, op.padding, map, inside, mask))

    def write(b: ir.Builder, line: Line) -> None:
        (indices, mask), row = place(b, line), lines.read(b, op.operands[0], line)
        b.insert(vector.TransferWrite.build(row, op.base, indices, map, inside, mask))

    if isinstance(op, vector.TransferRead):
        return lines.build(rw, type, [op.mask], read, along)
    lines.visit(rw, type, [op.operands[0], op.mask], write, along)
    return []
