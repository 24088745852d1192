"""Decides when a contraction packs one of its inputs, and in which cache blocks."""

import math

from lamina import ir
from lamina.kernels.cpu.iteration import Access
from lamina.kernels.geometry import footprint, reductions_of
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


def _even_block(size: int, limit: int, multiple: int) -> int | None:
    """A multiple, near `limit`, that cuts `size` into nearly equal blocks. None if one will do."""
    limit = max(multiple, limit // multiple * multiple)
    if size == ir.DYNAMIC:
        return limit
    return (
        None if size <= limit else math.ceil(size / math.ceil(size / limit) / multiple) * multiple
    )


def plan_packing(
    kernel: Kernel, tile: Tile, operand: int, source: Access, machine: Machine
) -> Packing:
    op, column = kernel.op, tile.lane_loop
    sizes, reductions = op.static_loop_sizes, reductions_of(op)
    by_dim = sorted(source.steps, key=lambda loop: source.steps[loop].index(1))
    batches = [loop for loop in by_dim if loop not in (column, *reductions)]
    depths = [loop for loop in by_dim if loop in reductions]
    inner = ir.multiply_sizes(*(sizes[loop] for loop in depths[1:]))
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
    depth_block = _even_block(outer, max_depth, tile.lanes)
    max_columns = min(capacity // (depth_block or outer), _MAX_COLUMNS)
    column_block = _even_block(sizes[column], max_columns, width)
    packing = Packing(operand, "blocks", batches, depths, depth_block, column_block)
    is_static = all(sizes[loop] >= 0 for loop in source.steps) and not source.drops_dims
    if not is_static or any(sizes[loop] != 1 for loop in batches):
        return packing
    if kernel.weights[operand] and not tile.scalable:
        return packing._replace(when="load")
    if kernel.invariant_in[operand]:
        # If the other input stays in the L1 cache, each panel is finished before the next is read.
        block = tile.step(column) if footprint(op, 1 - operand) <= _SMALL_INPUT else column_block
        return packing._replace(when="loop", depth_block=None, column_block=block)
    return packing


def partition_contraction(
    kernel: Kernel, tile: Tile, packing: Packing, threads: int
) -> Partition | None:
    """Threads that divide the rows each pack all columns, so the larger input is divided."""
    op, column = kernel.op, tile.lane_loop
    rows = [n for n in tile.order if n not in (*reductions_of(op), *packing.batches, column)]
    is_larger = footprint(op, packing.operand) * 4 >= footprint(op, 1 - packing.operand)
    loops = [*packing.batches, *([column, *rows] if is_larger else [*rows, column])]
    return partition(op, {loop: tile.span(loop) for loop in loops}, threads)
