"""Splits `scf.parallel` into tasks, each running one chunk of iterations in row-major order."""

from lamina import ir
from lamina.build.loops import Values, for_each_index
from lamina.dialects import arith, async_, scf
from lamina.dialects.async_ import runtime
from lamina.lowering.threads.chunks import Trips
from lamina.spec import constant

#: Several tasks for each worker balance the load when some chunks take longer than others.
_TASKS_PER_WORKER = 4


def _ended(region: ir.Region, terminator: ir.Op) -> ir.Builder:
    return ir.Builder.before(ir.Builder.at_end(region.entry).insert(terminator))


def _split(loop: scf.Parallel, dispatches: bool, workers: int, least: int) -> None:
    b = ir.Builder.before(loop)
    trips = Trips(b, loop.bounds)
    total = trips.total
    threads = constant(b, workers) if workers > 0 else b(runtime.NumWorkerThreads())
    share = b(arith.CeilDivSI(total, b(arith.MulI(threads, constant(b, _TASKS_PER_WORKER)))))
    length = b(arith.MaxSI(share, constant(b, least)))
    is_large = b(arith.CmpI("sgt", total, length))
    choice = b.insert(scf.If((), is_large, ir.new_body(), ir.new_body()))

    b = _ended(choice.then_region, scf.Yield())
    count = b(arith.CeilDivSI(total, length))
    group = b(async_.CreateGroup(count))

    def start_task(b: ir.Builder, number: Values) -> None:
        task = b.insert(async_.Execute.build())
        b.insert(async_.AddToGroup(task.token, group))
        b = _ended(task.body, async_.Yield())
        first = b(arith.MulI(number[0], length))
        end = b(arith.MinSI(b(arith.AddI(first, length)), total))
        trips.run(b, first, end, lambda b, indices, _: b.clone_body(loop.body.entry, indices))

    dispatcher = _ended(b.insert(async_.Execute.build()).body, async_.Yield()) if dispatches else b
    for_each_index(dispatcher, [count], start_task)
    b.insert(async_.AwaitAll(group))
    small = _ended(choice.else_region, scf.Yield())
    ir.edit.move(loop, small.block, small.anchor)


def split_loops(root: ir.Op, dispatches: bool, workers: int, least: int) -> None:
    """Split each outermost scf.parallel without reductions into tasks of at least `least` trips."""
    loops = {loop: None for loop in root.collect(scf.Parallel) if not loop.results}
    for loop in [loop for loop in loops if loops.keys().isdisjoint(loop.ancestors())]:
        _split(loop, dispatches, workers, least)
