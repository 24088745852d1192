"""Replaces a kernel by the loops that its plan describes."""

from collections.abc import Sequence
from functools import partial

from lamina import ir
from lamina.build.loops import FINAL_LOOP
from lamina.dialects import affine, linalg, memref, scf
from lamina.ir.types import bytes_in_memory
from lamina.kernels.cpu.contraction import Contraction
from lamina.kernels.cpu.iteration import Access, Chunk, Chunks, Point, accesses_of, in_blocks
from lamina.kernels.cpu.panels import each_point, transpose_block
from lamina.kernels.cpu.register_tiles import AfterRows, RegisterNest
from lamina.kernels.cpu.threads import on_threads
from lamina.kernels.geometry import has_polynomials, loop_order, row_loop
from lamina.kernels.kernel import Kernel
from lamina.kernels.notes import fusions, ops_on_lines, title
from lamina.kernels.plans import ChainPlan, Tile, TilePlan, TransposePlan
from lamina.spec import Index, as_value
from lamina.transforms.memory.reasons import KERNEL_NOTE, explained

_PREFETCH_BYTES = 1536


def _epilogue(
    b: ir.Builder, op: linalg.Structured, tile: Tile, later: linalg.Structured
) -> AfterRows:
    pairs = zip(op.indexing_maps[-1].positions, later.indexing_maps[-1].positions, strict=True)
    loops = {mine: theirs for mine, theirs in pairs if mine is not None and theirs is not None}
    if tile.lane_loop not in loops or loops[tile.lane_loop] != row_loop(later, len(later.inputs)):
        raise ir.Refusal("the two ops run along different dimensions", later.loc)
    lane_loop = loops[tile.lane_loop]
    order = loop_order(later, lane_loop)
    is_wide = has_polynomials(later) and not tile.scalable and tile.vectors <= 4
    row = Tile(
        order,
        lane_loop,
        tile.lanes * (tile.vectors if is_wide else 1),
        fuses_products=False,
        scalable=tile.scalable,
    )
    after = RegisterNest(later, row, accesses_of(later, b), later.loop_sizes(b))

    def run(b: ir.Builder, at: Point, chunks: Chunks) -> None:
        point = {loops[loop]: index for loop, index in at.items() if loop in loops}
        box = {loops[loop]: chunk for loop, chunk in chunks.items() if loop in loops}
        after.emit(ir.Builder(b.block, b.anchor, later.loc), point, box)

    return run


def _nest(b: ir.Builder, kernel: Kernel, tile: Tile) -> RegisterNest:
    op = kernel.op
    after = _epilogue(b, op, tile, kernel.epilogue) if kernel.epilogue else None
    extents = op.loop_sizes(b)
    if tile.row_loop is not None and tile.row_gap > 1:
        extents[tile.row_loop] = tile.row_gap
    return RegisterNest(op, tile, accesses_of(op, b), extents, kernel.starts, after)


def _emit_transpose(b: ir.Builder, op: linalg.Structured, plan: TransposePlan) -> None:
    (source, target), extents = filter(None, accesses_of(op, b)), op.loop_sizes(b)
    square = {loop: extents[loop] for loop in (plan.read_loop, plan.write_loop)}

    def run(b: ir.Builder, chunks: Chunks, _: Index) -> None:
        loops = [
            (n, plan.side if n in square else 1, chunks.get(n) or Chunk(0, extents[n]))
            for n in plan.order
        ]
        each_point(
            b, loops, {}, lambda b, at: transpose_block(b, source, target, at, square, plan.side)
        )

    on_threads(b, plan.partition, extents, run)


def _prefetch_rows(access: Access | None, tile: Tile, b: ir.Builder, at: Point) -> None:
    assert access is not None and tile.row_loop is not None
    distance = _PREFETCH_BYTES // bytes_in_memory(ir.element_type(access.buffer.type))
    for row in range(tile.rows):
        shifts = {tile.row_loop: row * tile.row_gap, tile.lane_loop: distance}
        ahead = {n: affine.apply(b, ir.AffineDim(0) + shifts.get(n, 0), x) for n, x in at.items()}
        indices = [as_value(b, index) for index in access.locate(b, ahead)]
        b.insert(memref.Prefetch(access.buffer, indices, False, 3, True))


def _emit_tiles(b: ir.Builder, kernel: Kernel, plan: TilePlan) -> None:
    nest = _nest(b, kernel, plan.tile)
    if plan.streamed is not None:
        nest.prefetch = partial(_prefetch_rows, nest.accesses[plan.streamed], plan.tile)
    if plan.packing:
        loop = kernel.invariant_in[plan.packing.operand]
        Contraction(nest, plan.packing).emit(b, plan.partition, loop)
    else:
        on_threads(b, plan.partition, nest.extents, lambda b, chunks, _: nest.emit(b, {}, chunks))


def _finish(anchor: ir.Op, before: ir.Op | None, note: str, kernels: Sequence[Kernel]) -> None:
    """Mark the new ops, which lie between `before` and `anchor`, and erase the old ones."""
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


def emit_kernel(kernel: Kernel, plan: TilePlan | TransposePlan) -> None:
    """Replace a kernel's ops by loops. Raise `ir.Refusal` if a buffer's layout rules that out."""
    op, later = kernel.op, kernel.epilogue
    if later and kernel.is_private and (blank := op.outputs[0].op):
        ir.replace_uses(op.outputs[0], later.outputs[0])
        ir.edit.erase(blank)
    anchor = later or op
    before, b = anchor.prev, ir.Builder(anchor.block, anchor, op.loc)
    if isinstance(plan, TransposePlan):
        _emit_transpose(b, op, plan)
    else:
        _emit_tiles(b, kernel, plan)
    _finish(anchor, before, f"{title(op)}: {plan.describe()}{fusions(kernel)}", [kernel])


def emit_chain(chain: Sequence[Kernel], plan: ChainPlan) -> None:
    """Replace a chain of kernels by one loop that runs them all on each block of rows."""
    anchor = chain[-1].op
    before, b = anchor.prev, ir.Builder.before(anchor)
    nests = [_nest(b, kernel, tile) for kernel, tile in zip(chain, plan.tiles, strict=True)]
    extents, rows = nests[plan.largest].extents, plan.row_loops[plan.largest]

    def block(b: ir.Builder, chunk: Chunk | None) -> None:
        for nest, loop in zip(nests, plan.row_loops, strict=True):
            nest.emit(ir.Builder(b.block, b.anchor, nest.op.loc), {}, {loop: chunk})

    def run(b: ir.Builder, chunks: Chunks, _: Index) -> None:
        in_blocks(b, extents[rows], chunks.get(rows), plan.rows, block)

    on_threads(b, plan.partition, extents, run)
    ops = ops_on_lines([kernel.op for kernel in chain])
    _finish(anchor, before, f"{title(chain[plan.largest].op)}: {ops} {plan.describe()}", chain)
