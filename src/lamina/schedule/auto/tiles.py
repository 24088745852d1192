"""Chooses the register tile of a kernel: the order of its loops, and which fill the vectors."""

from collections.abc import Sequence
from typing import NamedTuple

from lamina import ir
from lamina.dialects import linalg
from lamina.kernels.cpu.iteration import Access
from lamina.kernels.cpu.lookups import reads_a_row, varying
from lamina.kernels.geometry import (
    footprint,
    has_polynomials,
    has_scalable_body,
    has_vector_body,
    is_contraction,
    lookups_of,
    loop_order,
    may_reorder_sum,
    reductions_of,
    row_loop,
    sizes_of,
)
from lamina.kernels.kernel import Kernel
from lamina.kernels.plans import Tile
from lamina.schedule.auto.costs import Roles, choices
from lamina.targets.machine import Machine

#: A loop that is shorter would leave most lanes idle.
MIN_LANES = 4
#: How many registers wide a vector may be. LLVM splits it op by op, which interleaves that many
#: independent dependency chains.
_INTERLEAVED = 4


class Settings(NamedTuple):
    machine: Machine
    threads: int
    #: Whether floats must be summed in the written order, with each product rounded.
    strict_order: bool
    #: Whether each kernel is marked to be timed.
    profile: bool = False


def _check_lookups(op: linalg.Structured, accesses: Sequence[Access | None], along: int) -> None:
    """Refuse a body that needs gathers, unless it also has costly arithmetic.

    A gather is no faster than scalar loads, so only the arithmetic gains from vectors.
    """
    on_lanes = varying(op, accesses, along)
    moving = [load for load in lookups_of(op) if load.result in on_lanes]
    if not has_polynomials(op) and not all(reads_a_row(load, along, on_lanes) for load in moving):
        raise ir.Refusal("it loads from computed places, and has little to compute", op.loc)


def _plain_tile(
    op: linalg.Structured, accesses: Sequence[Access | None], lanes: int, settings: Settings
) -> Tile:
    sizes, reductions = sizes_of(op), reductions_of(op)
    largest = max(range(len(op.operands)), key=lambda index: footprint(op, index))
    along, source = row_loop(op, largest), accesses[largest]
    is_long_row = (
        along is not None and source and source.is_row(along) and sizes[along] * 2 >= lanes
    )
    if not (along in reductions and is_long_row and may_reorder_sum(op, settings.strict_order)):
        along = row_loop(op, len(op.operands) - 1)
    if along is None or sizes[along] < MIN_LANES:
        raise ir.Refusal("no loop is long enough for the lanes", op.loc)
    _check_lookups(op, accesses, along)
    if not reductions:
        if has_polynomials(op) and not settings.machine.scalable:
            lanes *= max(1, min(_INTERLEAVED, sizes[along] // lanes))
        return Tile(loop_order(op, along), along, lanes, fuses_products=False)
    # Several sums in flight hide the latency of each. Rows also share the operands that they can.
    in_lanes = [access for access in accesses if access and along in access.steps]
    shared = [
        loop
        for loop in loop_order(op, along)
        if loop not in (along, *reductions) and sizes[loop] > 1
        if any(loop not in access.steps for access in in_lanes)
    ]
    rows = (
        min(sizes[shared[-1]], 4 if along in reductions else settings.machine.vector_registers // 8)
        if shared
        else 1
    )
    most = 4 // min(4, len(op.outputs)) if rows == 1 or along not in reductions else 2
    filled = sizes[along] // lane_count(op, settings.machine.typical)
    vectors = max(1, min(most, filled // (2 if along in reductions else 1)))
    row = shared[-1] if shared else None
    return Tile(
        loop_order(op, along, row), along, lanes, vectors, row, rows, not settings.strict_order
    )


def lane_count(op: linalg.Structured, machine: Machine) -> int:
    types = op.outputs if is_contraction(op) else op.operands
    return max(machine.lanes(ir.element_type(value.type)) for value in types)


def roles_of(kernel: Kernel, accesses: Sequence[Access | None], machine: Machine) -> Roles | None:
    """Return a contraction's cheapest roles that suit its result's layout, if there are any."""
    op = kernel.op
    if not is_contraction(op) or not all(accesses) or not has_vector_body(op):
        return None
    pairs = zip(kernel.invariant_in, kernel.weights, strict=True)
    hoisted = [loop is not None or is_weight for loop, is_weight in pairs]
    possible, column = choices(op, machine, hoisted), row_loop(op, len(op.inputs))
    return min((each for each in possible if each.column_loop == column), default=None)


def choose_tile(
    kernel: Kernel,
    accesses: Sequence[Access | None],
    settings: Settings,
    roles: Roles | None = None,
) -> Tile:
    op, lanes = kernel.op, lane_count(kernel.op, settings.machine)
    if roles:
        column, row, fuses = roles.column_loop, roles.row_loop, not settings.strict_order
        tile = Tile(
            loop_order(op, column, row), column, lanes, roles.vectors, row, roles.rows, fuses
        )
    else:
        tile = _plain_tile(op, accesses, lanes, settings)
    ops = filter(None, (op, kernel.epilogue))
    return tile._replace(scalable=settings.machine.scalable and all(map(has_scalable_body, ops)))
