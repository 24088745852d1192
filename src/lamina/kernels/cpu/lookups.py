"""Finds which values of an op's body, and which of its loads, vary across vector lanes."""

from collections.abc import Sequence

from lamina import ir
from lamina.dialects import arith, linalg, memref
from lamina.kernels.cpu.iteration import Access


def varying(
    op: linalg.Structured, accesses: Sequence[Access | None], loop: int | None
) -> set[ir.Value]:
    """Return the values of the body that depend on a loop. Output elements are assumed to."""
    block = op.body.entry
    pairs = zip(block.arguments, accesses, strict=True)
    found = {argument for argument, access in pairs if access and loop in access.steps}
    found.update(block.arguments[len(op.inputs) :])
    for inner in block.ops:
        is_counter = isinstance(inner, linalg.Index) and inner.dim == loop
        if is_counter or found.intersection(inner.operands):
            found.update(inner.results)
    return found


def _steps_by_one(index: ir.Value, lane_loop: int, on_lanes: set[ir.Value]) -> bool:
    op = index.op
    while isinstance(op, arith.AddI | arith.SubI):
        moving = [x for x in op.operands if x in on_lanes]
        if len(moving) != 1 or (isinstance(op, arith.SubI) and op.rhs in on_lanes):
            return False
        op = moving[0].op
    return isinstance(op, linalg.Index) and op.dim == lane_loop


def reads_a_row(load: memref.Load, lane_loop: int, on_lanes: set[ir.Value]) -> bool:
    """Whether adjacent lanes load adjacent elements."""
    *outer, last = load.indices
    layout = memref.type_of(load.memref).strided
    is_dense = layout is not None and layout.strides[-1] == 1
    return is_dense and on_lanes.isdisjoint(outer) and _steps_by_one(last, lane_loop, on_lanes)
