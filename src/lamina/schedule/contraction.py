"""The schedule of a contraction: matrix products of any shape, and convolutions.

    for each batch, block of columns and block of the reduction:
        pack that block of one input into panels, which stay in the L2 cache
        for each group of rows:
            for each panel:
                load the output's tile into registers
                for each step of the reduction: tile += (scalars of the rows) x (the panel's row)
                store the tile

"Columns" are the loop that runs along the vectors, and "rows" the loop that is unrolled.
"""

import math
from typing import NamedTuple

from lamina import ir
from lamina.dialects import linalg
from lamina.schedule.machine import Machine
from lamina.transforms.linalg.packing import pack_input, vectorize_pack
from lamina.transforms.linalg.tiling import peel, tile
from lamina.transforms.linalg.vectorization import summed_factors, vectorize

#: What a dynamic size is taken to be when choices are weighed.
_ASSUMED_SIZE = 1024
#: Below this many multiplications, plain loops are as fast and compile sooner.
_LEAST_WORK = 1024
#: The reduction steps between a load and a store of the register tile.
_DEPTH = 512


class Plan(NamedTuple):
    """Which loops play which part, and their tile sizes."""

    packed_input: int
    column_loop: int
    row_loop: int | None
    rows: int
    columns: int
    lanes: int
    #: (loop, tile size) for the loops around the packing, outermost first.
    blocks: list[tuple[int, int]]


def is_contraction(op: linalg.Structured) -> bool:
    """Whether the op sums, over some loops, products of an element of each of two inputs."""
    has_shape = len(op.inputs) == 2 and len(op.outputs) == 1 and "reduction" in op.iterator_types
    return has_shape and summed_factors(op) is not None


def plan_contraction(op: linalg.Structured, machine: Machine) -> Plan:
    sizes = [_ASSUMED_SIZE if size == ir.DYNAMIC else size for size in op.static_loop_sizes]
    element = ir.element_type(op.outputs[0].type)
    if math.prod(sizes) < _LEAST_WORK:
        raise ir.Refusal("there is too little work to tile", op.loc)
    lanes, maps = machine.lanes(element), op.indexing_maps
    written = [loop for loop in maps[2].positions if loop is not None and sizes[loop] > 1]

    def own_loops(input: int) -> list[int]:
        return [loop for loop in written if loop not in maps[1 - input].dims]

    def efficiency(choice: tuple[int, int]) -> float:
        size = sizes[choice[1]]
        # Along any but the output's last loop, the tile is transposed as it is loaded and stored.
        return size / _round_up(size, lanes) * (1 if choice[1] == written[-1] else 0.6)

    choices = [
        (input, loop)
        for input in (1, 0)
        for loop in own_loops(input)
        if loop in maps[input].positions and maps[input].is_projected_permutation(allow_zeros=True)
    ]
    if not choices:
        raise ir.Refusal("no loop runs along the output and just one input", op.loc)
    packed, column_loop = max(choices, key=efficiency)
    row_loop = max(
        reversed(own_loops(1 - packed)), key=lambda loop: min(sizes[loop], 6), default=None
    )
    rows, vectors = register_tile(1 if row_loop is None else sizes[row_loop], machine)
    columns = min(vectors * lanes, _round_up(sizes[column_loop], lanes))

    reductions = [loop for loop, kind in enumerate(op.iterator_types) if kind == "reduction"]
    depth, depth_blocks = 1, list[tuple[int, int]]()
    for loop in reversed(reductions):
        block = _even_block(op.static_loop_sizes[loop], max(1, _DEPTH // depth), 8)
        depth_blocks.insert(0, (loop, block))
        depth *= block
    panel_bytes = (
        depth * columns * max(1, ir.bit_width(ir.element_type(op.inputs[packed].type)) // 8)
    )
    panels = max(1, machine.l2_bytes // 2 // panel_bytes)
    column_block = _even_block(op.static_loop_sizes[column_loop], panels * columns, columns)
    batches = sorted(maps[packed].dims - {column_loop, *reductions})
    blocks = [
        *((loop, 1) for loop in batches),
        (column_loop, _round_up(column_block, columns)),
        *depth_blocks,
    ]
    return Plan(packed, column_loop, row_loop, rows, columns, lanes, blocks)


def register_tile(row_count: int, machine: Machine) -> tuple[int, int]:
    """(rows, vectors): the tile, a row of the panel and one scalar must fit in the registers."""
    vectors = max(1, machine.vector_registers // 8)
    most_rows = max(1, (machine.vector_registers - vectors - 1) // vectors)
    rows = math.ceil(row_count / math.ceil(row_count / most_rows))
    # Few rows leave room for more vectors, which keep enough sums in flight.
    while (rows + 1) * 2 * vectors < machine.vector_registers and vectors < 8:
        vectors *= 2
    return rows, vectors


def _round_up(size: int, multiple: int) -> int:
    return -(-size // multiple) * multiple


def _even_block(size: int, most: int, multiple: int) -> int:
    """A block size near `most` that cuts `size` into parts that are equal, or nearly so."""
    if size == ir.DYNAMIC:
        return most
    if size <= most:
        return size
    multiple = multiple if most >= multiple else 1
    candidates = range(most // multiple * multiple, most // 2, -multiple)
    nearly_even = _round_up(math.ceil(size / math.ceil(size / most)), multiple)
    return next((block for block in candidates if size % block == 0), nearly_even)


def schedule_contraction(op: linalg.Structured, plan: Plan) -> None:
    most_trips = list(op.static_loop_sizes)
    for loop, size in plan.blocks:
        op = _tiled(op, loop, size)
        most_trips[loop] = size
    pack, op = pack_input(op, plan.packed_input, plan.column_loop, plan.columns, most_trips)
    vectorize_pack(pack, plan.lanes)
    for loop, kind in enumerate(op.iterator_types):
        if kind == "parallel" and loop not in (plan.row_loop, plan.column_loop):
            op = _tiled(op, loop, 1)
    if plan.row_loop is None:
        _schedule_rows(op, plan, {})
        return
    for part, rows in zip(peel(op, plan.row_loop, plan.rows), (plan.rows, None), strict=True):
        if part is not None:
            # A dynamic remainder goes a row at a time, so that no kernel has to test its rows.
            count = rows or max(1, part.static_loop_sizes[plan.row_loop])
            _schedule_rows(_tiled(part, plan.row_loop, count), plan, {plan.row_loop: count})


def _schedule_rows(op: linalg.Structured, plan: Plan, rows: dict[int, int]) -> None:
    for part in filter(None, peel(op, plan.column_loop, plan.columns)):
        size = part.static_loop_sizes[plan.column_loop]
        columns = plan.columns if size < 0 else min(plan.columns, _round_up(size, plan.lanes))
        part = _tiled(part, plan.column_loop, plan.columns)
        for loop, kind in enumerate(part.iterator_types):
            if kind == "reduction":
                part = _tiled(part, loop, 1)
        vectorize(part, {**rows, plan.column_loop: columns})


def _tiled(op: linalg.Structured, loop: int, size: int) -> linalg.Structured:
    return op if 0 <= op.static_loop_sizes[loop] <= size else tile(op, loop, size).inner
