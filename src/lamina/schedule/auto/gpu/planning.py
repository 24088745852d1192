"""Plans the GPU kernels of contractions and of reductions."""

import math

from lamina import ir
from lamina.dialects import linalg
from lamina.kernels.geometry import (
    ContractionLoops,
    footprint,
    reductions_of,
    row_loop,
    row_loops,
    sizes_of,
)
from lamina.kernels.gpu.plans import SIDE, WIDEST, ContractionPlan, ReductionPlan, factors_of
from lamina.kernels.gpu.points import MAX_TRIPS, THREADS

#: The minimum number of terms that each thread of a reduction takes.
_FEWEST_TERMS = 4
#: Roughly the number of threads that saturates a large device.
_ENOUGH_THREADS = 1 << 16
#: A reduction is split between blocks if each of its threads would have so many terms.
_LONG = 256
#: Roughly the number of multiprocessors in a large device.
_ENOUGH_BLOCKS = 128


def plan_contraction(op: linalg.Structured) -> ContractionPlan | None:
    """Plan a tiled kernel, or return None if the op is no contraction or is unsuited to tiling."""
    type = ir.element_type(op.outputs[0].type)
    if not factors_of(op) or ir.bit_width(type) not in (8, 16, 32, 64):
        return None
    sizes, (batch, own, summed) = sizes_of(op), ContractionLoops.of(op)
    groups = batch, *own, summed
    count, *sides, terms = (math.prod(sizes[loop] for loop in group) for group in groups)
    is_narrow = count * math.prod(sides) < _ENOUGH_BLOCKS * THREADS
    if min(*sides, terms) < WIDEST or (is_narrow and terms > MAX_TRIPS):
        return None

    def fills_device(square: int) -> bool:
        tiles = [-(-side // (square * SIDE)) for side in sides]
        return min(sides) > square * SIDE // 2 and count * math.prod(tiles) >= _ENOUGH_BLOCKS

    is_wide = ir.bit_width(type) == 64
    square = next(filter(fills_device, (8, 4)[is_wide:]), 2 if min(sides) > SIDE else 1)
    depth = 8 if square * (1 + is_wide) == 8 else 16
    first, second = (1, 0) if row_loop(op, 2) in own[0] else (0, 1)
    return ContractionPlan((first, second), batch, own[first], own[second], square, depth)


def plan_reduction(op: linalg.Structured) -> ReductionPlan | None:
    """Plan a tree reduction, or return None if one thread for each output is as good."""
    sizes, reduced = sizes_of(op), reductions_of(op)
    terms = math.prod(sizes[loop] for loop in reduced)
    outputs = math.prod(size for loop, size in enumerate(sizes) if loop not in reduced)
    if terms < 8 * _FEWEST_TERMS or not outputs or not op.inputs:
        return None
    largest = max(range(len(op.inputs)), key=lambda operand: footprint(op, operand))
    rows = row_loops(op, largest)
    is_along_rows = bool(rows) and rows.issubset(reduced)
    wanted = max(32 * is_along_rows, _ENOUGH_THREADS // outputs)
    group = 1 << min(THREADS, terms // _FEWEST_TERMS, max(1, wanted)).bit_length() - 1
    is_long = terms >= _LONG * group or any(op.static_loop_sizes[n] == ir.DYNAMIC for n in reduced)
    pieces = wanted // group if is_long and wanted >= 4 * group else 1
    return ReductionPlan(group, pieces, is_along_rows) if group > 1 else None
