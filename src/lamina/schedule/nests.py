"""Turns one kernel into loops over register tiles, on one thread or several."""

import math
from collections.abc import Sequence

from lamina import ir
from lamina.build.loops import FINAL_LOOP
from lamina.dialects import linalg, scf
from lamina.ir.location import file_position
from lamina.schedule.contraction import Contraction
from lamina.schedule.geometry import (
    footprint,
    outer_loop,
    row_loop,
    sizes_of,
)
from lamina.schedule.kernels import Kernel
from lamina.schedule.layout import is_transposition
from lamina.schedule.sharing import Share, share_out
from lamina.schedule.tiles import (
    LEAST_LANES,
    Settings,
    choose_tile,
    lane_count,
    loop_order,
    roles_of,
)
from lamina.spec import Index
from lamina.transforms.linalg.iteration import Access, Point, Span, in_blocks
from lamina.transforms.linalg.panels import each_point, transpose_block
from lamina.transforms.linalg.register_tiling import RegisterNest, Spans, Tile
from lamina.transforms.memory.reasons import KERNEL_NOTE, explained

#: Below this many iterations, plain loops are as fast and compile sooner.
_LEAST_WORK = 64
#: How much of each buffer a chain works on at a time: half of an L1 cache of floats.
_CHAIN_ELEMENTS = 4096


def _accesses(b: ir.Builder, op: linalg.Structured) -> list[Access | None]:
    return [
        Access.of(b, value, map) if ir.is_memref(value.type) and footprint(op, index) else None
        for index, (value, map) in enumerate(zip(op.operands, op.indexing_maps, strict=True))
    ]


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
    order = loop_order(later, lane_loop)
    row = Tile(order, lane_loop, tile.lanes, fuses_products=False, scalable=tile.scalable)
    after = RegisterNest(later, row, _accesses(b, later), later.loop_sizes(b))

    def run(b: ir.Builder, at: Point, spans: Spans) -> None:
        point = {loops[loop]: index for loop, index in at.items() if loop in loops}
        box = {loops[loop]: span for loop, span in spans.items() if loop in loops}
        after.emit(ir.Builder(b.block, b.anchor, later.loc), point, box)

    nest.after_rows = run


def _transpose(
    b: ir.Builder, op: linalg.Structured, accesses: Sequence[Access], side: int, threads: int
) -> str:
    source, target = accesses
    extents, read, written = op.loop_sizes(b), row_loop(op, 0), row_loop(op, 1)
    assert read is not None and written is not None
    steps = {n: side if n in (read, written) else 1 for n in loop_order(op, read, written)}

    def turn(b: ir.Builder, at: Point) -> None:
        transpose_block(b, source, target, at, [read, written], side)

    def run(b: ir.Builder, spans: Spans, _: Index) -> None:
        loops = [(n, step, spans.get(n) or Span(0, extents[n])) for n, step in steps.items()]
        each_point(b, loops, {}, turn)

    shares = [Share(*pair) for pair in steps.items()]
    used = share_out(b, op, extents, shares, threads, run)
    return f"transposed in squares of {side}{used}"


def _turns_squares(op: linalg.Structured, accesses: Sequence[Access | None]) -> bool:
    """Whether it is a transposition whose rows are dense, and long enough, on both sides."""

    def has_rows(index: int, access: Access | None) -> bool:
        if access is None or (loop := row_loop(op, index)) is None:
            return False
        return access.is_row(loop) and sizes_of(op)[loop] >= LEAST_LANES

    return is_transposition(op) and all(has_rows(*pair) for pair in enumerate(accesses))


def _emit(b: ir.Builder, kernel: Kernel, settings: Settings) -> str:
    """Gives what was chosen, in words."""
    op, machine, accesses = kernel.op, settings.machine, _accesses(b, kernel.op)
    lanes = lane_count(op, machine)
    if _turns_squares(op, accesses):
        return _transpose(b, op, [*filter(None, accesses)], lanes, settings.threads)
    roles = roles_of(kernel, accesses, machine)
    tile = choose_tile(kernel, accesses, settings, roles)
    nest = RegisterNest(op, tile, accesses, op.loop_sizes(b))
    nest.starts = kernel.starts
    if kernel.epilogue:
        _attach_epilogue(b, nest, kernel.epilogue)
    size = ("[{}]" if tile.scalable else "{}").format
    text = f"{tile.rows} x {size(tile.vectors * lanes)} tile"
    text += f" of {size(lanes)}-lane vectors along loop {tile.lane_loop}"
    if roles:
        contraction = Contraction(nest, roles.packed, machine, settings.strict_order)
        if kernel.weights[roles.packed] and contraction.packs_whole and not tile.scalable:
            return text + contraction.emit_prepacked(b, settings.threads)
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
        tile = choose_tile(kernel, accesses, settings)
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
