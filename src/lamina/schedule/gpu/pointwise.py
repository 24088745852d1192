"""The kernel that suits any structured op: a thread for each element of the outputs."""

from lamina import ir
from lamina.lowering.formulas import Term
from lamina.schedule.gpu import points
from lamina.schedule.gpu.points import THREADS, Loops, Point
from lamina.schedule.kernels import Kernel
from lamina.transforms.loops.building import Values, for_each_index, loop_nest, when


def emit_pointwise(b: ir.Builder, kernel: Kernel, *, in_order: bool = False) -> None:
    """`in_order` leaves all to one thread, for an op whose points may depend on each other."""
    op, sizes = kernel.op, kernel.op.loop_sizes(b)
    spread = Loops.of(b, [] if in_order else points.output_loops(op), sizes)
    inner = [loop for loop, size in enumerate(sizes) if loop not in spread.loops and size != 1]
    written = {loop for map in op.indexing_maps[len(op.inputs) :] for loop in map.dims}

    def through_memory(b: ir.Builder, point: Point) -> None:
        def visit(b: ir.Builder, counters: Values) -> None:
            at = {**point, **dict(zip(inner, counters, strict=True))}
            points.store(b, points.writes(b, kernel, at, points.evaluate(b, op, at, {})))

        for_each_index(b, [sizes[loop] for loop in inner], visit)

    def in_registers(b: ir.Builder, point: Point) -> None:
        def trip(b: ir.Builder, counters: Values, totals: Values) -> Values:
            at = {**point, **dict(zip(inner, counters, strict=True))}
            return points.evaluate(b, op, at, dict(zip(op.destination_span, totals, strict=True)))

        starts = [points.first_value(b, kernel, n, point) for n in range(len(op.outputs))]
        totals = loop_nest(b, [(0, sizes[loop], 1) for loop in inner], trip, starts)
        points.store(b, points.writes(b, kernel, point, totals))

    work = through_memory if in_order or written.intersection(inner) else in_registers
    threads = min(THREADS, spread.total) if isinstance(spread.total, int) else THREADS

    def body(b: ir.Builder, block: Term, thread: Term, _: Values) -> None:
        number = block * threads + thread
        is_needed = number < points.term(b, spread.total)
        when(b, is_needed.value, lambda b: work(b, spread.point(b, number.value)))

    note = "with a thread for each element"
    if not spread.loops and inner:
        note = "with one thread, since " + (
            "its buffers may overlap" if in_order else "its order matters"
        )
    points.launch(b, points.ceil_divide(b, spread.total, THREADS), note, body, threads=threads)
