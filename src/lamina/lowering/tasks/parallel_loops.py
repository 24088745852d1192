"""`scf.parallel` as tasks, each of which runs one stretch of the iterations in row-major order."""

from collections.abc import Callable, Sequence
from functools import reduce

from lamina import ir
from lamina.dialects import arith, async_, scf
from lamina.dialects.async_ import runtime
from lamina.spec import constant

#: More tasks than workers even out stretches that take longer than others.
_TASKS_PER_WORKER = 4


def _repeat(
    b: ir.Builder, start: ir.Value, end: ir.Value, trip: Callable[[ir.Builder, ir.Value], object]
) -> None:
    loop = b.insert(scf.For(start, end, constant(b, 1), (), (), ir.new_body([ir.INDEX])))
    trip(_ended(loop.body, scf.Yield()), loop.body.entry.arguments[0])


def _ended(region: ir.Region, terminator: ir.Op) -> ir.Builder:
    return ir.Builder.before(ir.Builder.at_end(region.entry).insert(terminator))


def _run_stretch(
    b: ir.Builder, loop: scf.Parallel, counts: Sequence[ir.Value], first: ir.Value, end: ir.Value
) -> None:
    """Only the start of each row takes divisions."""
    *outer_counts, width = counts

    def position(b: ir.Builder, dim: int, trip: ir.Value) -> ir.Value:
        return b(arith.AddI(loop.lower[dim], b(arith.MulI(trip, loop.step[dim]))))

    def run_row(b: ir.Builder, row: ir.Value) -> None:
        offset, outer = b(arith.MulI(row, width)), list[ir.Value]()
        for dim, count in reversed(list(enumerate(outer_counts))):
            outer.insert(0, position(b, dim, b(arith.RemSI(row, count))))
            row = b(arith.DivSI(row, count))
        _repeat(
            b,
            b(arith.MaxSI(b(arith.SubI(first, offset)), constant(b, 0))),
            b(arith.MinSI(b(arith.SubI(end, offset)), width)),
            lambda b, trip: b.clone_body(loop.body.entry, [*outer, position(b, -1, trip)]),
        )

    _repeat(b, b(arith.DivSI(first, width)), b(arith.CeilDivSI(end, width)), run_row)


def _split(loop: scf.Parallel, dispatches: bool, workers: int, least: int) -> None:
    b = ir.Builder.before(loop)
    zero = constant(b, 0)
    counts = [
        b(arith.MaxSI(b(arith.CeilDivSI(b(arith.SubI(upper, lower)), step)), zero))
        for lower, upper, step in zip(loop.lower, loop.upper, loop.step, strict=True)
    ]
    total = reduce(lambda left, right: b(arith.MulI(left, right)), counts)
    threads = constant(b, workers) if workers > 0 else b(runtime.NumWorkerThreads())
    share = b(arith.CeilDivSI(total, b(arith.MulI(threads, constant(b, _TASKS_PER_WORKER)))))
    length = b(arith.MaxSI(share, constant(b, least)))
    is_large = b(arith.CmpI("sgt", total, length))
    choice = b.insert(scf.If((), is_large, ir.new_body(), ir.new_body()))

    b = _ended(choice.then_region, scf.Yield())
    count = b(arith.CeilDivSI(total, length))
    group = b(async_.CreateGroup(count))

    def start_task(b: ir.Builder, number: ir.Value) -> None:
        task = b.insert(async_.Execute.build())
        b.insert(async_.AddToGroup(task.token, group))
        b = _ended(task.body, async_.Yield())
        first = b(arith.MulI(number, length))
        _run_stretch(b, loop, counts, first, b(arith.MinSI(b(arith.AddI(first, length)), total)))

    dispatcher = _ended(b.insert(async_.Execute.build()).body, async_.Yield()) if dispatches else b
    _repeat(dispatcher, zero, count, start_task)
    b.insert(async_.AwaitAll(group))
    small = _ended(choice.else_region, scf.Yield())
    ir.edit.move(loop, small.block, small.anchor)


def split_loops(root: ir.Op, dispatches: bool, workers: int, least: int) -> None:
    """Of nested loops, only the outermost is split."""
    loops = {loop: None for loop in root.collect(scf.Parallel) if not loop.results}
    for loop in [loop for loop in loops if loops.keys().isdisjoint(loop.ancestors())]:
        _split(loop, dispatches, workers, least)
