"""The kernel that suits any structured op: a thread for each element of the outputs."""

import math
from collections.abc import Sequence

from lamina import ir
from lamina.build.loops import Values, loop_nest, when
from lamina.build.terms import Term
from lamina.dialects import affine, linalg
from lamina.kernels.geometry import sizes_of
from lamina.kernels.gpu import points
from lamina.kernels.gpu.points import MAX_TRIPS, THREADS, Loops, Point
from lamina.kernels.kernel import Kernel
from lamina.spec import Index

Bounds = Sequence[tuple[Index, Index, Index]]


def _inner_loops(op: linalg.Structured, spread: Sequence[int]) -> list[int]:
    return [n for n, size in enumerate(op.static_loop_sizes) if n not in spread and size != 1]


def _launch(b: ir.Builder, kernel: Kernel, spread: Loops, bounds: Bounds, in_order: bool) -> None:
    op = kernel.op
    inner = _inner_loops(op, spread.loops)
    written = {loop for map in op.indexing_maps[len(op.inputs) :] for loop in map.dims}

    def through_memory(b: ir.Builder, point: Point) -> None:
        def trip(b: ir.Builder, counters: Values, _: Values) -> Values:
            at = {**point, **dict(zip(inner, counters, strict=True))}
            points.store(b, points.writes(b, kernel, at, points.evaluate(b, op, at, {})))
            return ()

        loop_nest(b, bounds, trip)

    def in_registers(b: ir.Builder, point: Point) -> None:
        def trip(b: ir.Builder, counters: Values, totals: Values) -> Values:
            at = {**point, **dict(zip(inner, counters, strict=True))}
            return points.evaluate(b, op, at, dict(zip(op.destination_span, totals, strict=True)))

        starts = [points.first_value(b, kernel, n, point) for n in range(len(op.outputs))]
        points.store(b, points.writes(b, kernel, point, loop_nest(b, bounds, trip, starts)))

    work = through_memory if in_order or written.intersection(inner) else in_registers
    threads = min(THREADS, spread.total) if isinstance(spread.total, int) else THREADS

    def body(b: ir.Builder, block: Term, thread: Term, _: Values) -> None:
        number = block * threads + thread
        is_needed = number < points.term(b, spread.total)
        when(b, is_needed.value, lambda b: work(b, spread.point(b, number.value)))

    note = "in one thread, as its buffers may overlap" if in_order else "a thread for each element"
    points.launch(b, points.ceil_divide(b, spread.total, THREADS), note, body, threads=threads)


def emit_pointwise(b: ir.Builder, kernel: Kernel, *, in_order: bool = False) -> None:
    """Emit a kernel with one thread for each output element.

    With `in_order`, one thread does all the work, for an op whose iterations may depend on each
    other. Loops that may be long are split over several launches, which accumulate in the outputs.
    """
    op, sizes = kernel.op, kernel.op.loop_sizes(b)
    spread = Loops.of(b, [] if in_order else points.output_loops(op), sizes)
    inner, assumed = _inner_loops(op, spread.loops), sizes_of(op)
    bounds = [(0, sizes[loop], 1) for loop in inner]
    is_known = all(isinstance(sizes[loop], int) for loop in inner)
    if is_known and math.prod(assumed[loop] for loop in inner) <= MAX_TRIPS:
        _launch(b, kernel, spread, bounds, in_order)
        return
    step = max(1, MAX_TRIPS // max(1, math.prod(assumed[loop] for loop in inner[1:])))

    def launch_part(b: ir.Builder, first: Values, _: Values) -> Values:
        d0, d1 = ir.affine_dims(2)
        end = affine.minimum(b, [d0 + step, d1], first[0], sizes[inner[0]])
        _launch(b, points.alone(op), spread, [(first[0], end, 1), *bounds[1:]], in_order)
        return ()

    for fill in filter(None, kernel.fills):
        emit_pointwise(b, points.alone(fill))
    loop_nest(b, [(0, sizes[inner[0]], step)], launch_part)
    if kernel.epilogue:
        emit_pointwise(b, points.alone(kernel.epilogue))
