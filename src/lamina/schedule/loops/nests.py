"""Schedules each suitable loop nest of a function, and notes the outcome for `lamina explain`."""

from collections.abc import Callable, Sequence
from typing import Any

from lamina import ir
from lamina.dialects import affine, func
from lamina.ranges.dependences import aliasing_in
from lamina.schedule.loops.preparation import is_schedulable, without_checks
from lamina.schedule.loops.scheduler import Scheduler
from lamina.transforms.affine.nests import compose_maps
from lamina.transforms.affine.raising import raise_all
from lamina.transforms.affine.scalars import replace_scalars
from lamina.transforms.cleanup.dead_values import remove_dead_values
from lamina.transforms.loops.invariant_code import hoist_invariant_code
from lamina.transforms.memory.promotion import promote_slots
from lamina.transforms.memory.reasons import KERNEL_NOTE, explained


def schedule_nests(
    function: func.Func,
    nests_in: Callable[[ir.Op], Sequence[ir.Op]],
    is_worthwhile: Callable[[Any], bool],
    vector_bits: int,
    threads: int,
) -> None:
    if any(op.name == "memref.alloca" for op in function.walk()):
        promote_slots(function)  # C front ends keep their scalars in allocas.
        remove_dead_values(function)
    may_alias, pending = aliasing_in(function), [*nests_in(function)]
    while pending:
        nest = pending.pop()
        if not is_worthwhile(nest):
            pending += nests_in(nest)
            continue
        loc, scheduler = nest.loc, Scheduler(may_alias, vector_bits, threads)
        with ir.Attempt() as attempt:
            hoist_invariant_code(nest)
            loop = raise_all(nest)
            if not isinstance(loop, affine.For) or not is_schedulable(loop):
                raise ir.Refusal("it has calls, branches or indices that are not affine")
            compose_maps(loop)
            loop = without_checks(loop, may_alias)
            replace_scalars(loop, may_alias)
            block, before = loop.block, loop.prev
            scheduler.run(loop)
            first = before.next if before else block.first
            while first is not None and not first.regions:
                first = first.next
            if first is not None:
                first.loc = explained(loc, f"{KERNEL_NOTE}loop nest: {'; '.join(scheduler.notes)}")
        if attempt.refusal:
            nest.loc = explained(
                loc, f"{KERNEL_NOTE}loop nest: as written, since {attempt.refusal.message}"
            )
            pending += nests_in(nest)
