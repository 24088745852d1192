"""The schedule that a program gets when it brings none."""

from lamina import ir
from lamina.dialects import func, linalg
from lamina.rewrite import define_pass
from lamina.schedule.contraction import is_contraction, plan_contraction, schedule_contraction
from lamina.schedule.machine import Machine
from lamina.transforms.cleanup.canonicalize import canonicalize
from lamina.transforms.linalg.fusion import adds_no_work, fuse_all, only_moves_data
from lamina.transforms.loops.subset_hoisting import hoist_subsets
from lamina.transforms.memory.empty_tensors import unshare_destinations


@define_pass("auto-schedule", on=func.Func)
def schedule(
    function: func.Func,
    *,
    vector_bits: int = 256,
    vector_registers: int = 16,
    l2_bytes: int = 512 * 1024,
) -> None:
    """Fuse elementwise ops, and tile, pack and vectorize contractions on tensors."""
    machine = Machine(vector_bits, vector_registers, l2_bytes)
    if min(machine) <= 0:
        raise ir.Error("the options of auto-schedule must be positive")
    fuse_all(function, _fusion_pays)
    unshare_destinations(function)
    for op in function.collect(linalg.Structured):
        if is_contraction(op):
            with ir.Attempt():  # What cannot be scheduled runs as plain loops.
                schedule_contraction(op, plan_contraction(op, machine))
    canonicalize(function)
    hoist_subsets(function)
    unshare_destinations(function)


def _fusion_pays(consumer: linalg.Structured, operand: int, producer: linalg.Structured) -> bool:
    if is_contraction(consumer):
        # Only a change of layout, which packing absorbs. More would spoil the kernel.
        return only_moves_data(producer) and not isinstance(producer, linalg.Fill)
    return adds_no_work(consumer, operand, producer)
