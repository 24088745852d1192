"""Turns one kernel into loops over register tiles, on one thread or several."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from lamina import ir
from lamina.dialects import linalg, scf
from lamina.ir.location import file_position
from lamina.schedule.contraction import Contraction
from lamina.schedule.costs import choices
from lamina.schedule.geometry import (
    footprint,
    is_contraction,
    may_reorder_sum,
    outer_loop,
    reductions_of,
    row_loop,
    sizes_of,
)
from lamina.schedule.kernels import Kernel
from lamina.schedule.layout import is_transposition
from lamina.schedule.machine import Machine
from lamina.schedule.sharing import Share, share_out
from lamina.spec import Index
from lamina.transforms.linalg.iteration import Access, Point, Span, in_blocks
from lamina.transforms.linalg.panels import each_point, transpose_block
from lamina.transforms.linalg.register_tiling import RegisterNest, Spans, Tile, has_scalable_body
from lamina.transforms.loops.building import FINAL_LOOP
from lamina.transforms.memory.reasons import KERNEL_NOTE, explained

#: Below this many iterations, plain loops are as fast and compile sooner.
_LEAST_WORK = 64
#: A loop that is shorter would leave most lanes idle.
_LEAST_LANES = 4
#: How much of each buffer a chain works on at a time: half of an L1 cache of floats.
_CHAIN_ELEMENTS = 4096


class Settings(NamedTuple):
    machine: Machine
    threads: int
    #: Whether floats must be summed in the written order, with each product rounded.
    strict_order: bool


def _accesses(b: ir.Builder, op: linalg.Structured) -> list[Access | None]:
    return [
        Access.of(b, value, map) if ir.is_memref(value.type) and footprint(op, index) else None
        for index, (value, map) in enumerate(zip(op.operands, op.indexing_maps, strict=True))
    ]


def _order(op: linalg.Structured, lane_loop: int, rows: int | None = None) -> list[int]:
    """The parallel loops as the output has them, and then the others."""
    reductions = reductions_of(op)
    written = [loop for loop in op.indexing_maps[-1].positions if loop is not None]
    parallel = [loop for loop in range(len(op.iterator_types)) if loop not in reductions]
    parallel.sort(
        key=lambda loop: (
            loop == lane_loop,
            loop == rows,
            written.index(loop) if loop in written else -1,
        )
    )
    return parallel + sorted(reductions, key=lambda loop: loop == lane_loop)


def _plain_tile(
    op: linalg.Structured, accesses: Sequence[Access | None], lanes: int, settings: Settings
) -> Tile:
    sizes, reductions = sizes_of(op), reductions_of(op)
    largest = max(range(len(op.operands)), key=lambda index: footprint(op, index))
    along, source = row_loop(op, largest), accesses[largest]
    reduces_lanes = (
        along in reductions
        and along is not None
        and source
        and source.is_row(along)
        and sizes[along] * 2 >= lanes
    )
    if not (reduces_lanes and may_reorder_sum(op, settings.strict_order)):
        along = row_loop(op, len(op.operands) - 1)
    if along is None or sizes[along] < _LEAST_LANES:
        raise ir.Refusal("no loop is long enough for the lanes", op.loc)
    if not reductions:
        return Tile(_order(op, along), along, lanes, fuses_products=False)
    # Several sums in flight hide the latency of each. Rows also share the operands that they can.
    shared = [
        loop
        for loop in _order(op, along)
        if loop not in (along, *reductions)
        and sizes[loop] > 1
        and any(
            access and along in access.steps and loop not in access.steps for access in accesses
        )
    ]
    rows = min(sizes[shared[-1]], settings.machine.vector_registers // 8) if shared else 1
    most = 4 // min(4, len(op.outputs)) if rows == 1 or along not in reductions else 2
    filled = sizes[along] // _lanes(op, settings.machine.typical)
    vectors = max(1, min(most, filled // (2 if along in reductions else 1)))
    row = shared[-1] if shared else None
    return Tile(_order(op, along, row), along, lanes, vectors, row, rows, not settings.strict_order)


def _lanes(op: linalg.Structured, machine: Machine) -> int:
    types = op.outputs if is_contraction(op) else op.operands
    return max(machine.lanes(ir.element_type(value.type)) for value in types)


def _scaled(tile: Tile, kernel: Kernel, machine: Machine) -> Tile:
    ops = filter(None, (kernel.op, kernel.epilogue))
    return tile._replace(scalable=machine.scalable and all(map(has_scalable_body, ops)))


def _attach_epilogue(b: ir.Builder, nest: RegisterNest, later: linalg.Structured) -> None:
    tile, written = nest.tile, nest.op.indexing_maps[-1].positions
    loops = {
        mine: theirs
        for mine, theirs in zip(written, later.indexing_maps[-1].positions, strict=True)
        if mine is not None and theirs is not None
    }
    if tile.lane_loop not in loops or loops[tile.lane_loop] != row_loop(later, len(later.inputs)):
        raise ir.Refusal("the two ops run along different dimensions", later.loc)
    lane_loop = loops[tile.lane_loop]
    after = RegisterNest(
        later,
        Tile(
            _order(later, lane_loop),
            lane_loop,
            tile.lanes,
            fuses_products=False,
            scalable=tile.scalable,
        ),
        _accesses(b, later),
        later.loop_sizes(b),
    )

    def run(b: ir.Builder, at: Point, spans: Spans) -> None:
        point = {loops[loop]: index for loop, index in at.items() if loop in loops}
        after.emit(
            ir.Builder(b.block, b.anchor, later.loc),
            point,
            {loops[n]: span for n, span in spans.items() if n in loops},
        )

    nest.after_rows = run


def _transpose(
    b: ir.Builder, op: linalg.Structured, accesses: Sequence[Access], side: int, threads: int
) -> str:
    source, target = accesses
    extents, read, written = op.loop_sizes(b), row_loop(op, 0), row_loop(op, 1)
    assert read is not None and written is not None
    order = _order(op, read, written)

    def run(b: ir.Builder, spans: Spans, _: Index) -> None:
        loops = [
            (n, side if n in (read, written) else 1, spans.get(n) or Span(0, extents[n]))
            for n in order
        ]
        each_point(
            b,
            loops,
            {},
            lambda b, at: transpose_block(b, source, target, at, [read, written], side),
        )

    shares = [Share(n, side if n in (read, written) else 1) for n in order]
    used = share_out(b, op, extents, shares, threads, run)
    return f"transposed in squares of {side}{used}"


def _emit(b: ir.Builder, kernel: Kernel, settings: Settings) -> str:
    """Gives what was chosen, in words."""
    op, machine, accesses = kernel.op, settings.machine, _accesses(b, kernel.op)
    lanes, sizes = _lanes(op, machine), sizes_of(op)
    if is_transposition(op) and all(accesses):
        ends = [
            (access, row_loop(op, index)) for index, access in enumerate(filter(None, accesses))
        ]
        if all(
            loop is not None and access.is_row(loop) and sizes[loop] >= _LEAST_LANES
            for access, loop in ends
        ):
            return _transpose(b, op, [access for access, _ in ends], lanes, settings.threads)
    roles = None
    if is_contraction(op) and all(accesses):
        first, second = (loop is not None for loop in kernel.invariant_in)
        fitting = (
            each
            for each in choices(op, machine, (first, second))
            if each.column_loop == row_loop(op, 2)
        )
        roles = min(fitting, default=None)
    if roles:
        order = _order(op, roles.column_loop, roles.row_loop)
        tile = Tile(
            order,
            roles.column_loop,
            lanes,
            roles.vectors,
            roles.row_loop,
            roles.rows,
            not settings.strict_order,
        )
    else:
        tile = _plain_tile(op, accesses, lanes, settings)
    tile = _scaled(tile, kernel, machine)
    nest = RegisterNest(op, tile, accesses, op.loop_sizes(b))
    nest.starts = kernel.starts
    if kernel.epilogue:
        _attach_epilogue(b, nest, kernel.epilogue)
    size = ("[{}]" if tile.scalable else "{}").format
    text = f"{tile.rows} x {size(tile.vectors * lanes)} tile"
    text += f" of {size(lanes)}-lane vectors along loop {tile.lane_loop}"
    if roles:
        contraction = Contraction(nest, roles.packed, machine, settings.strict_order)
        return text + contraction.emit(b, kernel.invariant_in[roles.packed], settings.threads)
    shares = [Share(loop, *tile.span(loop)) for loop in tile.order if loop not in nest.reductions]
    return text + share_out(
        b, op, nest.extents, shares, settings.threads, lambda b, spans, _: nest.emit(b, {}, spans)
    )


def _lines(ops: Sequence[ir.Op | None]) -> str:
    lines = {at.line for op in ops if op and (at := file_position(op.loc))}
    return ", ".join(map(str, sorted(lines)))


def _fusions(kernel: Kernel) -> str:
    parts = {"the fill on line": _lines(kernel.fills), "the op on line": _lines([kernel.epilogue])}
    body = _lines(
        [inner for op in (kernel.op, kernel.epilogue) if op for inner in op.body.entry.ops[:-1]]
    )
    fused = " and ".join(f"{words} {line}" for words, line in parts.items() if line)
    return f"; fused with {fused}" * bool(fused) + f"; computes lines {body}" * ("," in body)


def _finish(anchor: ir.Op, before: ir.Op | None, note: str, kernels: Sequence[Kernel]) -> None:
    """Marks the new ops, which lie between two others, and erases the old."""
    new = anchor.prev
    if new is not None and new is not before:
        new.loc = explained(kernels[0].op.loc, KERNEL_NOTE + note)
    while new is not None and new is not before:
        for loop in new.collect(scf.For):
            ir.set_attr(loop, FINAL_LOOP, ir.UNIT)
        new = new.prev
    for kernel in kernels:
        for old in filter(None, [*kernel.fills, kernel.epilogue, kernel.op]):
            ir.edit.erase(old)


def emit_kernel(kernel: Kernel, settings: Settings) -> None:
    """Raises `ir.Refusal` for a kernel that is better left to plain loops."""
    op, later = kernel.op, kernel.epilogue
    if math.prod(sizes_of(op)) < _LEAST_WORK:
        raise ir.Refusal("there is too little work to tile", op.loc)
    if later and kernel.is_private and (blank := op.outputs[0].op):
        ir.replace_uses(op.outputs[0], later.outputs[0])
        ir.edit.erase(blank)
    anchor = later or op
    before, text = anchor.prev, _emit(ir.Builder(anchor.block, anchor, op.loc), kernel, settings)
    _finish(anchor, before, text + _fusions(kernel), [kernel])


def emit_chain(chain: Sequence[Kernel], settings: Settings) -> None:
    """Runs ops that each work row by row on a few rows at a time, which stay in the cache."""
    anchor, nests = chain[-1].op, dict[RegisterNest, int]()
    before, b = anchor.prev, ir.Builder.before(anchor)
    for kernel in chain:
        op, accesses, loop = kernel.op, _accesses(b, kernel.op), outer_loop(kernel.op, -1)
        assert loop is not None
        tile = _plain_tile(op, accesses, _lanes(op, settings.machine), settings)
        tile = _scaled(tile, kernel, settings.machine)
        nests[nest := RegisterNest(op, tile, accesses, op.loop_sizes(b))] = loop
        nest.starts = kernel.starts
    largest = max(nests, key=lambda nest: math.prod(sizes_of(nest.op)))
    loop, sizes = nests[largest], sizes_of(largest.op)
    step = math.lcm(*(nest.tile.step(loop) for nest, loop in nests.items()))
    rows = max(1, _CHAIN_ELEMENTS * sizes[loop] // math.prod(sizes) // step) * step

    def block(b: ir.Builder, span: Span | None) -> None:
        for nest, loop in nests.items():
            nest.emit(ir.Builder(b.block, b.anchor, nest.op.loc), {}, {loop: span})

    def run(b: ir.Builder, spans: Spans, _: Index) -> None:
        in_blocks(b, largest.extents[loop], spans.get(loop), rows, block)

    used = share_out(b, largest.op, largest.extents, [Share(loop, step)], settings.threads, run)
    lines = _lines([kernel.op for kernel in chain])
    _finish(anchor, before, f"lines {lines} run together in {rows}-row blocks{used}", chain)
