"""The cost model that chooses a contraction's loop roles and register tile, in cycles."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from lamina import ir
from lamina.dialects import linalg
from lamina.dialects.linalg.structured import shape_of
from lamina.kernels.dots import dot_of
from lamina.kernels.geometry import (
    ContractionLoops,
    footprint,
    reductions_of,
    row_loop,
    row_loops,
    sizes_of,
)
from lamina.targets.machine import Machine
from lamina.transforms.linalg.vectorization import summed_factors

#: Cycles per element to pack an input and to transpose a result. Packing reads distant memory, and
#: no computation overlaps it.
_PACKING, _TRANSPOSING = 1.0, 0.7
#: With fewer rows to reuse a panel, packing it costs more than it saves.
_MIN_ROWS = 4
#: Up to this many rows fit in one tile, which then reads the other input just once.
_MAX_UNPACKED_ROWS = 6
#: A tile of one row needs this many sums in flight.
_MAX_VECTORS = 8
_WAY_BYTES, _WAYS = 4096, 8


class Roles(NamedTuple):
    """A candidate register tile, with its estimated cycles.

    The packed input is loaded as vectors along the columns. The other gives one scalar to each row.
    """

    cycles: float
    packed: int
    column_loop: int
    row_loop: int | None
    rows: int
    vectors: int


def _step_cycles(rows: int, vectors: int, machine: Machine) -> float:
    """Estimate the cycles of one reduction step of a tile.

    The model allows two multiplications or two loads per cycle, and streams the panels from L2.
    """
    if not rows or not vectors:
        return 0
    streaming = vectors * machine.vector_bits / 8 / 28
    return (
        max(rows * vectors / 2, (rows + vectors) / 2, streaming, 4) + 0.1 * (rows + streaming) + 0.3
    )


def _tiles(
    row_count: int, row_bytes: int, vector_count: int, machine: Machine
) -> Iterator[tuple[float, int, int]]:
    """Yield (cycles, rows, vectors) for each tile shape that leaves registers for the operands.

    The cycles are those of one reduction step over all rows and columns.
    """
    # Rows that are a multiple of the L1 cache's way apart compete for one set.
    sets = _WAY_BYTES // math.gcd(row_bytes, _WAY_BYTES)
    for vectors in range(1, min(4, vector_count) + 1):
        most_rows = min(
            (machine.vector_registers - vectors - 1) // vectors, sets * _WAYS, 16, row_count
        )
        for rows in range(1, most_rows + 1):
            down, last_rows = divmod(row_count, rows)
            across, last_vectors = divmod(vector_count, vectors)
            cycles = sum(
                times * count * _step_cycles(height, width, machine)
                for times, height in ((down, rows), (1, last_rows))
                for count, width in ((across, vectors), (1, last_vectors))
            )
            # Penalize remainders, since each is another tile to compile.
            yield cycles * (1 + 0.004 * (bool(last_rows) + bool(last_vectors))), rows, vectors


def _row_bytes(op: linalg.Structured, operand: int, loop: int) -> int:
    shape, results = shape_of(op.operands[operand]), op.indexing_maps[operand].results
    dim = max(dim for dim, expr in enumerate(results) if loop in expr.dims)
    elements = ir.multiply_sizes(*shape[dim + 1 :])
    element_bytes = max(1, ir.bit_width(ir.element_type(op.operands[operand].type)) // 8)
    return elements * element_bytes if elements > 0 else _WAY_BYTES


def _is_decoded(op: linalg.Structured, operand: int) -> bool:
    """Whether the body converts an input before multiplying, which is cheaper on vectors."""
    element = op.body.entry.arguments[operand]
    if dot_of(op):
        return ir.bit_width(element.type) < 32
    return element not in (summed_factors(op) or ())


def choices(op: linalg.Structured, machine: Machine, hoisted: Sequence[bool]) -> Iterator[Roles]:
    """Yield a candidate for each viable choice of packed input, column loop and row loop.

    `hoisted` says of each input whether it could be packed once, at load or before an enclosing
    loop.
    """
    sizes, maps, machine = sizes_of(op), op.indexing_maps, machine.typical
    lanes, reductions = machine.lanes(ir.element_type(op.outputs[0].type)), reductions_of(op)
    own, output = ContractionLoops.of(op).own, len(op.inputs)
    if dot_of(op):  # The instruction needs a register for its products.
        machine = machine._replace(vector_registers=machine.vector_registers - 1)
    for packed, other in ((1, 0), (0, 1))[: 1 if op.inputs[2:] else 2]:
        row_choices, row_count = own[other], math.prod(sizes[loop] for loop in own[other])
        has_windows = not maps[packed].is_projected_permutation(allow_zeros=True)
        # Scalars that lie far apart from step to step defeat the prefetcher.
        is_near = row_loops(op, other) & set(reductions) or footprint(op, other) < 2**16
        penalty = (1 if is_near else 1.3) * (2 if _is_decoded(op, other) else 1)
        for column in own[packed]:
            is_in_place = row_loop(op, packed) == column and row_count <= _MAX_UNPACKED_ROWS
            if (row_count < _MIN_ROWS or has_windows) and not is_in_place:
                continue
            moving = _PACKING * footprint(op, packed) * (not hoisted[packed] and not is_in_place)
            moving += _TRANSPOSING * footprint(op, output) * (column != row_loop(op, output))
            vector_count, steps = -(-sizes[column] // lanes), math.prod(sizes) / sizes[column]
            if not row_choices:
                vectors = min(vector_count, _MAX_VECTORS)
                cycles = vector_count / vectors * _step_cycles(1, vectors, machine)
                yield Roles(cycles * steps + moving, packed, column, None, 1, vectors)
            for row in reversed(row_choices):
                row_bytes = _row_bytes(op, other, row)
                cycles, rows, vectors = min(_tiles(sizes[row], row_bytes, vector_count, machine))
                # Along an outer loop, a tile's rows lie far apart in the output too.
                cycles *= steps / sizes[row] * penalty * (1 if row == row_choices[-1] else 1.05)
                yield Roles(cycles + moving, packed, column, row, rows, vectors)
