"""The schedule that a program gets when it brings none."""

from lamina import ir
from lamina.dialects import func, linalg
from lamina.rewrite import define_pass
from lamina.schedule.contraction import is_contraction, plan_contraction, schedule_contraction
from lamina.schedule.machine import Machine
from lamina.transforms.cleanup.canonicalize import canonicalize
from lamina.transforms.linalg.fusion import adds_no_work, fuse_all, only_moves_data
from lamina.transforms.loops.subset_hoisting import hoist_subsets


@define_pass("auto-schedule", on=func.Func)
def schedule(
    function: func.Func,
    *,
    vector_bits: int = 256,
    vector_registers: int = 16,
    l2_bytes: int = 512 * 1024,
) -> None:
    """Fuse elementwise ops, and tile, pack and vectorize contractions on tensors for a processor."""
    machine = Machine(vector_bits, vector_registers, l2_bytes)
    if min(machine) <= 0:
        raise ir.Error("the options of auto-schedule must be positive")
    fuse_all(function, _fusion_pays)
    for op in function.collect(linalg.Structured):
        _refill_outputs(op)
        if is_contraction(op):
            with ir.Attempt():  # What cannot be scheduled runs as plain loops.
                schedule_contraction(op, plan_contraction(op, machine))
    canonicalize(function)
    hoist_subsets(function)


def _fusion_pays(consumer: linalg.Structured, operand: int, producer: linalg.Structured) -> bool:
    if is_contraction(consumer):
        # Only a change of layout, which packing absorbs. More would spoil the kernel.
        return only_moves_data(producer) and not isinstance(producer, linalg.Fill)
    return adds_no_work(consumer, operand, producer)


def _refill_outputs(op: linalg.Structured) -> None:
    """Exporters share one fill among many ops. Filling again is cheaper than a copy of it."""
    for index in op.destination_span:
        fill = op.operands[index].op
        if isinstance(fill, linalg.Fill) and not op.operands[index].has_one_use:
            ir.edit.set_operand(op, index, ir.Builder.before(op).clone(fill).results[0])
