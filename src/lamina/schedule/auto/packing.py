"""Decides when a contraction packs one of its inputs, and in which cache blocks."""

import math

from lamina import ir
from lamina.kernels.cpu.iteration import Access
from lamina.kernels.geometry import (
    ContractionLoops,
    footprint,
    reductions_of,
    row_loop,
    row_loops,
    sizes_of,
)
from lamina.kernels.kernel import Kernel
from lamina.kernels.plans import Packing, Partition, Tile
from lamina.schedule.auto.partitions import partition
from lamina.targets.machine import TYPICAL_SCALE, Machine

#: The share of the L2 cache that panels may fill. The rest is for the rows that stream by.
_L2_SHARE = 0.55
#: The depth of a block of a dynamic reduction.
_DYNAMIC_DEPTH = 1024
#: A wider block would save few reads of the other input, and push its own source out of the cache.
_MAX_COLUMNS = 256
#: An input with at most this many elements stays in the L1 cache.
_SMALL_INPUT = 8192
#: A reduction this short reads few enough rows to keep them all in the L1 cache.
_SHORT_DEPTH = 32
#: Depth blocks for an unpacked input: how many reduction steps stay in the L1 cache, and how many
#: of its rows are streamed together.
_PANEL_DEPTH, _STREAMS = 128, 8
#: A loop along an input's rows is worth making innermost if it covers at least a cache line.
_MIN_RUN = 16
_MIN_PREFETCHED, _MAX_PREFETCHING_TILES = 2**16, 64


def _even_block(size: int, limit: int, multiple: int) -> int | None:
    """Return a block size near `limit` that splits `size` into nearly equal blocks.

    The size is a multiple of `multiple`. Return None if one block suffices.
    """
    limit = max(multiple, limit // multiple * multiple)
    if size == ir.DYNAMIC:
        return limit
    return (
        None if size <= limit else math.ceil(size / math.ceil(size / limit) / multiple) * multiple
    )


def _row_tiles(kernel: Kernel, tile: Tile, operand: int) -> int:
    """Return how many register tiles read each element of the packed input."""
    sizes, rows = sizes_of(kernel.op), ContractionLoops.of(kernel.op).own[1 - operand]
    return math.prod(-(-sizes[loop] // tile.step(loop)) for loop in rows)


def _prefetches(kernel: Kernel, tile: Tile, operand: int) -> bool:
    """Whether to prefetch panels. With many rows, the first read of each is amortized anyway."""
    is_dynamic = ir.DYNAMIC in kernel.op.static_loop_sizes
    is_large = footprint(kernel.op, operand) >= _MIN_PREFETCHED
    return is_large and (is_dynamic or _row_tiles(kernel, tile, operand) <= _MAX_PREFETCHING_TILES)


def _unpacked(kernel: Kernel, tile: Tile, operand: int, source: Access) -> tuple[int | None] | None:
    """Return `(depth_block,)` if the input is best read in place, or None to pack it."""
    op, column, width = kernel.op, tile.lane_loop, tile.step(tile.lane_loop)
    if not source.is_row(column):
        return None
    sizes, reductions = sizes_of(op), reductions_of(op)
    depth = math.prod(sizes[loop] for loop in reductions)
    if depth <= _SHORT_DEPTH:
        return (None,)
    if sizes[column] <= width and 0 < source.stride(reductions[-1]) <= width:
        is_strided = tile.row_loop == row_loop(op, 1 - operand) and depth > 2 * _PANEL_DEPTH
        return (_PANEL_DEPTH if is_strided and len(reductions) == 1 else None,)
    if _row_tiles(kernel, tile, operand) > 1:
        return None
    # Rows of the input are read from end to end, a few at a time, which hardware can prefetch.
    is_wide = sizes[column] > 2 * width and footprint(op, operand) > _SMALL_INPUT
    return (_STREAMS if is_wide and len(reductions) == 1 else None,)


def plan_packing(
    kernel: Kernel, tile: Tile, operand: int, source: Access, machine: Machine
) -> Packing:
    op, column = kernel.op, tile.lane_loop
    sizes, reductions = op.static_loop_sizes, reductions_of(op)
    by_dim = sorted(source.steps, key=lambda loop: [*map(bool, source.steps[loop])].index(True))
    batches = [loop for loop in by_dim if loop not in (column, *reductions)]
    depths = [loop for loop in by_dim if loop in reductions]
    is_load = kernel.weights[operand] and not tile.scalable
    is_load &= op.indexing_maps[operand].is_projected_permutation(allow_zeros=True)
    if not is_load and (unpacked := _unpacked(kernel, tile, operand, source)):
        return Packing(operand, "never", batches, reductions, unpacked[0], None)
    along = [n for n in depths if n in row_loops(op, 1 - operand) and sizes[n] >= _MIN_RUN]
    if (
        is_load and tile.fuses_products and depths
    ):  # The sum then follows the rows of the other input.
        is_choppy = sizes[depths[-1]] < 3  # The loop itself would then cost more than its steps.
        depths.sort(key=lambda loop: (loop in along, is_choppy * sizes[loop]))
    inner = ir.multiply_sizes(*(sizes[loop] for loop in depths[1:]))
    if not op.indexing_maps[operand].is_projected_permutation(allow_zeros=True):
        raise ir.Refusal("a window of an input cannot be packed", op.loc)
    if not depths or inner <= 0:
        raise ir.Refusal("the depth of a panel has no static bound", op.loc)
    if not tile.fuses_products and reductions[0] != depths[0]:
        raise ir.Refusal("blocks would change the order of the sum", op.loc)
    # Blocks of scalable panels are sized for the typical width, and rounded up at run time.
    width = tile.step(column) * (TYPICAL_SCALE if tile.scalable else 1)
    element_bytes = max(1, ir.bit_width(ir.element_type(source.buffer.type)) // 8)
    capacity = int(machine.l2_bytes * _L2_SHARE) // element_bytes // inner
    outer, max_depth = sizes[depths[0]], capacity // width
    if outer < 0:
        max_depth = min(max_depth, _DYNAMIC_DEPTH // inner)
    depth_block = _even_block(outer, max_depth, 1 if is_load and outer < tile.lanes else tile.lanes)
    max_columns = min(capacity // (depth_block or outer), _MAX_COLUMNS)
    column_block = _even_block(sizes[column], max_columns, width)
    packing = Packing(operand, "blocks", batches, depths, depth_block, column_block)
    if is_load:
        return packing._replace(when="load", prefetches=_prefetches(kernel, tile, operand))
    if any(sizes[loop] < 0 for loop in source.steps) or any(sizes[n] != 1 for n in batches):
        return packing
    if kernel.invariant_in[operand]:
        # If the other input stays in the L1 cache, each panel is finished before the next is read.
        block = tile.step(column) if footprint(op, 1 - operand) <= _SMALL_INPUT else column_block
        return packing._replace(when="loop", depth_block=None, column_block=block)
    return packing


def partition_contraction(
    kernel: Kernel, tile: Tile, packing: Packing, threads: int
) -> Partition | None:
    """Choose the loop to divide among threads, preferring a batch loop, then the larger input's.

    The packed input is favoured, since threads that divide the rows must each pack all columns.
    """
    op, column = kernel.op, tile.lane_loop
    rows = [n for n in tile.order if n not in (*reductions_of(op), *packing.batches, column)]
    is_larger = footprint(op, packing.operand) * 4 >= footprint(op, 1 - packing.operand)
    loops = [*packing.batches, *([column, *rows] if is_larger else [*rows, column])]
    return partition(op, {loop: tile.span(loop) for loop in loops}, threads)
