"""Makes the plan of a kernel for a processor. Nothing here edits the IR.

A kernel that is better left as scalar loops raises `ir.Refusal`, with the reason.
"""

import math
from collections.abc import Sequence
from functools import partial

from lamina import ir
from lamina.dialects import linalg
from lamina.dialects.vector.base import Dim
from lamina.kernels.cpu.iteration import Access, accesses_of
from lamina.kernels.geometry import (
    footprint,
    is_contraction,
    loop_order,
    outer_loop,
    reads_transposed,
    reductions_of,
    row_loop,
    sizes_of,
)
from lamina.kernels.kernel import Kernel
from lamina.kernels.plans import ChainPlan, Tile, TilePlan, TransposePlan
from lamina.schedule.auto.packing import partition_contraction, plan_packing
from lamina.schedule.auto.partitions import partition
from lamina.schedule.auto.requests import requested_tile
from lamina.schedule.auto.tiles import MIN_LANES, Settings, choose_tile, lane_count, roles_of
from lamina.spec import LoopLike

#: Below this many iterations, plain loops are as fast and compile sooner.
_MIN_ITERATIONS, _MIN_REPEATED_ITERATIONS = 64, 16
#: How much of each buffer a chain works on at a time: half of an L1 cache of floats.
_CHAIN_ELEMENTS = 4096
_MIN_STREAMED = 2**16


def _plan_transpose(
    op: linalg.Structured, accesses: Sequence[Access | None], settings: Settings
) -> TransposePlan | None:
    """Plan a transpose, or return None unless both sides have long enough, contiguous rows."""
    loops = [row_loop(op, index) for index in range(2)] if reads_transposed(op) else [None]
    for access, loop in zip(accesses, loops, strict=False):
        if (
            access is None
            or loop is None
            or not access.is_row(loop)
            or sizes_of(op)[loop] < MIN_LANES
        ):
            return None
    (read, written), side = map(int, loops), lane_count(op, settings.machine)  # type: ignore[arg-type]
    order = loop_order(op, read, written)
    steps = {loop: Dim(side if loop in loops else 1) for loop in order}
    return TransposePlan(order, read, written, side, partition(op, steps, settings.threads))


def _streamed(op: linalg.Structured, tile: Tile) -> int | None:
    """Return the index of a large input matrix that is read only once, if there is one.

    Such a matrix is read fastest as a few streams that lie far apart.
    """
    if tile.rows == 1 or tile.lane_loop not in reductions_of(op) or not is_contraction(op):
        return None
    largest = max((0, 1), key=partial(footprint, op))
    is_large = footprint(op, largest) >= _MIN_STREAMED
    is_read_once = math.prod(sizes_of(op)) <= 2 * footprint(op, largest)
    has_rows = tile.row_loop in op.indexing_maps[largest].dims
    return largest if is_large and is_read_once and has_rows else None


def plan_tiles(kernel: Kernel, tile: Tile, packed: int | None, settings: Settings) -> TilePlan:
    """Complete the plan for a chosen tile and packed input, by adding cache blocks and threads."""
    op, reductions = kernel.op, reductions_of(kernel.op)
    if packed is None:
        streamed = _streamed(op, tile)
        count = op.static_loop_sizes[tile.row_loop or 0]
        if streamed is not None and count > 0 and count % tile.rows == 0:
            tile = tile._replace(row_gap=count // tile.rows)
        steps = {loop: tile.span(loop) for loop in tile.order if loop not in reductions}
        return TilePlan(tile, None, partition(op, steps, settings.threads), streamed)
    source = accesses_of(op)[packed]
    assert source is not None
    packing = plan_packing(kernel, tile, packed, source, settings.machine)
    if tile.fuses_products:  # The sum then runs in the order of the panels.
        summed = sorted(reductions, key=[*packing.depths, *reductions].index)
        tile = tile._replace(order=[*(n for n in tile.order if n not in reductions), *summed])
    return TilePlan(tile, packing, partition_contraction(kernel, tile, packing, settings.threads))


def plan_kernel(kernel: Kernel, settings: Settings) -> TilePlan | TransposePlan:
    op, requested = kernel.op, requested_tile(kernel.op)
    least = _MIN_REPEATED_ITERATIONS if op.enclosing(LoopLike) else _MIN_ITERATIONS
    if math.prod(sizes_of(op)) < least and not requested:
        raise ir.Refusal("there is too little work to tile", op.loc)
    accesses = accesses_of(op)
    if transpose := _plan_transpose(op, accesses, settings):
        return transpose
    roles = roles_of(kernel, accesses, settings.machine)
    tile = choose_tile(kernel, accesses, settings, roles)
    if requested:
        rows = requested[0] if tile.row_loop is not None else 1
        tile = tile._replace(rows=rows, vectors=requested[1])
    return plan_tiles(kernel, tile, roles and roles.packed, settings)


def plan_chain(chain: Sequence[Kernel], settings: Settings) -> ChainPlan:
    tiles = [choose_tile(kernel, accesses_of(kernel.op), settings) for kernel in chain]
    loops = [outer_loop(kernel.op, -1) or 0 for kernel in chain]
    largest = max(range(len(chain)), key=lambda n: math.prod(sizes_of(chain[n].op)))
    op, loop = chain[largest].op, loops[largest]
    step, sizes = math.lcm(*map(Tile.step, tiles, loops)), sizes_of(op)
    rows = max(1, _CHAIN_ELEMENTS * sizes[loop] // math.prod(sizes) // step) * step
    return ChainPlan(
        tiles, loops, rows, largest, partition(op, {loop: Dim(step)}, settings.threads)
    )
