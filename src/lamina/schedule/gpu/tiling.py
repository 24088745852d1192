"""Which ops are products of matrices, and what tiles suit them."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from lamina import ir
from lamina.dialects import linalg
from lamina.schedule.geometry import is_contraction, reductions_of, sizes_of
from lamina.schedule.gpu import points
from lamina.schedule.gpu.points import MOST_TRIPS, THREADS
from lamina.transforms.linalg.vectorization import summed_factors

#: A block is a square of threads with this side.
SIDE = math.isqrt(THREADS)
#: The elements in the widest load, which also pad a slab's rows, to spread them over the banks.
WIDEST = 4
#: About the multiprocessors of a large device.
_ENOUGH_BLOCKS = 128


class Tiling(NamedTuple):
    #: The input that gives the rows, and the one that gives the columns.
    inputs: tuple[int, int]
    batch: Sequence[int]
    rows: Sequence[int]
    columns: Sequence[int]
    #: Each thread computes a square of this side.
    square: int
    #: The terms of the sum in a slab.
    depth: int


def _inputs_behind(op: linalg.Structured, value: ir.Value) -> set[int] | None:
    """None if the value also depends on the point or on the output."""
    found, pending, seen = set[int](), [value], set[ir.Value]()
    while pending:
        if (value := pending.pop()) in seen or value.block is not op.body.entry:
            continue
        seen.add(value)
        if isinstance(value.op, linalg.Index):
            return None
        pending += value.op.operands if value.op else ()
        found.update(() if value.op else [value.index])
    return found


def factors_of(op: linalg.Structured) -> list[ir.Value] | None:
    """In the order of the inputs, if each is computed from one of them."""
    factors = list(summed_factors(op) or ()) if is_contraction(op) else []
    behind = [_inputs_behind(op, factor) for factor in factors]
    return factors if behind == [{0}, {1}] else factors[::-1] if behind == [{1}, {0}] else None


def tiling_of(op: linalg.Structured) -> Tiling | None:
    """None for an op that is no contraction, or in which tiles would reuse or share too little."""
    type = ir.element_type(op.outputs[0].type)
    if not factors_of(op) or ir.bit_width(type) not in (8, 16, 32, 64):
        return None
    sizes, maps = sizes_of(op), op.indexing_maps
    kept = [loop for loop in points.output_loops(op) if sizes[loop] != 1]
    own = [[loop for loop in kept if loop in maps[n].dims - maps[1 - n].dims] for n in (0, 1)]
    batch = [loop for loop in kept if loop not in own[0] + own[1]]
    groups = batch, *own, reductions_of(op)
    count, *sides, terms = (math.prod(sizes[loop] for loop in group) for group in groups)
    is_narrow = count * math.prod(sides) < _ENOUGH_BLOCKS * THREADS
    if min(*sides, terms) < WIDEST or (is_narrow and terms > MOST_TRIPS):
        return None

    def fills_device(square: int) -> bool:
        tiles = [-(-side // (square * SIDE)) for side in sides]
        return min(sides) > square * SIDE // 2 and count * math.prod(tiles) >= _ENOUGH_BLOCKS

    is_wide = ir.bit_width(type) == 64
    square = next(filter(fills_device, (8, 4)[is_wide:]), 2 if min(sides) > SIDE else 1)
    depth = 8 if square * (1 + is_wide) == 8 else 16
    first, second = (1, 0) if kept[-1] in own[0] else (0, 1)
    return Tiling((first, second), batch, own[first], own[second], square, depth)
