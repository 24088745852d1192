"""Emits reductions in which a group of threads computes each output by a tree reduction."""

from collections.abc import Callable, Sequence
from typing import Any

from lamina import ir
from lamina.build.loops import Values, loop_nest, when
from lamina.build.neutral import neutral
from lamina.build.terms import Term
from lamina.dialects import arith, gpu, linalg, memref
from lamina.dialects._shaped.extents import product
from lamina.kernels.gpu import points
from lamina.kernels.gpu.plans import ReductionPlan
from lamina.kernels.gpu.points import THREADS, Loops
from lamina.kernels.kernel import Kernel
from lamina.spec import Index
from lamina.transforms.linalg.vectorization import accumulation
from lamina.transforms.memory.reasons import because

#: A callback that takes the index of an output, the index of a term or a piece, and the totals.
Step = Callable[[ir.Builder, ir.Value, ir.Value, Values], Any]


class _Reducer:
    def __init__(self, op: linalg.Structured, outputs: Index) -> None:
        found = (accumulation(op, number) for number in range(len(op.outputs)))
        self._combiners: list[Any] = [type(each[0]) for each in found if each]
        self.types = [ir.element_type(output.type) for output in op.outputs]
        self._outputs = outputs

    def combine(self, b: ir.Builder, left: Values, right: Values) -> Values:
        return [b(cls(x, y)) for cls, x, y in zip(self._combiners, left, right, strict=True)]

    def _join(
        self, b: ir.Builder, slots: Values, own: Term, rank: Term, step: int, group: int
    ) -> None:
        """Combine a group's totals in a tree, leaving the result in its first thread's slot."""

        def halve(b: ir.Builder, counters: Values, _: Values) -> Values:
            distance = points.term(b, group // 2) >> Term(b, counters[0])

            def absorb(b: ir.Builder) -> None:
                other = Term(b, distance.value) * step + own
                pair = ([b(memref.Load(s, [at.value])) for s in slots] for at in (own, other))
                _store_all(b, self.combine(b, *pair), slots, [own.value])

            b.insert(gpu.Barrier())
            when(b, (distance > rank).value, absorb)
            return ()

        loop_nest(b, [(0, group.bit_length() - 1, 1)], halve)

    def emit(
        self, b: ir.Builder, terms: Index, sharing: ReductionPlan, add: Step, deliver: Step
    ) -> None:
        group, pieces, is_along_rows = sharing
        per_block = THREADS // group

        def body(b: ir.Builder, block: Term, thread: Term, slots: Values) -> None:
            split = group if is_along_rows else per_block
            high, low = thread.apply(arith.DivUI, split), thread.apply(arith.RemUI, split)
            rank, place = (low, high) if is_along_rows else (high, low)
            output = block.apply(arith.DivUI, pieces) * per_block + place
            piece, exists = block.apply(arith.RemUI, pieces), output < points.term(b, self._outputs)
            # A thread with no output has no terms, but must reach the barriers.
            span = (piece * group + rank).value, exists.choose(points.term(b, terms), 0).value
            totals = loop_nest(
                b,
                [(*span, group * pieces)],
                lambda b, counters, totals: add(b, output.value, counters[0], totals),
                [neutral(b, *pair) for pair in zip(self._combiners, self.types, strict=True)],
            )
            _store_all(b, totals, slots, [thread.value])
            self._join(b, slots, thread, rank, 1 if is_along_rows else per_block, group)

            def finish(b: ir.Builder) -> None:
                totals = [b(memref.Load(each, [thread.value])) for each in slots]
                deliver(b, output.value, piece.value, totals)

            when(b, (exists & rank.equals(0)).value, finish)

        blocks = product(b, [points.ceil_divide(b, self._outputs, per_block), pieces])
        slots = [ir.MemRefType((THREADS,), type, None, gpu.WORKGROUP) for type in self.types]
        note = f"in which {group * pieces} threads share each reduction"
        points.launch(b, blocks, note, body, slots)


def _store_all(b: ir.Builder, values: Values, buffers: Values, at: Sequence[ir.Value]) -> None:
    for value, buffer in zip(values, buffers, strict=True):
        b.insert(memref.Store(value, buffer, at))


def emit_reduction(b: ir.Builder, kernel: Kernel, sharing: ReductionPlan) -> None:
    """Emit a reduction. If several blocks share an output, a second kernel merges their totals."""
    op, sizes = kernel.op, kernel.op.loop_sizes(b)
    kept = Loops.of(b, points.output_loops(op), sizes)
    reduced = Loops.of(b, [loop for loop in range(len(sizes)) if loop not in kept.loops], sizes)
    reducer = _Reducer(op, kept.total)

    def add(b: ir.Builder, output: ir.Value, number: ir.Value, totals: Values) -> Values:
        point = kept.point(b, output) | reduced.point(b, number)
        return points.evaluate(b, op, point, dict(zip(op.destination_span, totals, strict=True)))

    def finish(b: ir.Builder, output: ir.Value, _: ir.Value, totals: Values) -> None:
        point = kept.point(b, output)
        starts = [points.first_value(b, kernel, n, point) for n in range(len(totals))]
        points.store(b, points.writes(b, kernel, point, reducer.combine(b, starts, totals)))

    if sharing.pieces == 1:
        reducer.emit(b, reduced.total, sharing, add, finish)
        return
    shape = kept.total, sharing.pieces
    noted = because(b, "it holds the totals of each block")
    partial = [noted(gpu.Alloc.build(shape, type)) for type in reducer.types]

    def keep(b: ir.Builder, output: ir.Value, piece: ir.Value, totals: Values) -> None:
        _store_all(b, totals, partial, [output, piece])

    def add_piece(b: ir.Builder, output: ir.Value, piece: ir.Value, totals: Values) -> Values:
        return reducer.combine(b, totals, [b(memref.Load(p, [output, piece])) for p in partial])

    reducer.emit(b, reduced.total, sharing, add, keep)
    reducer.emit(b, sharing.pieces, ReductionPlan(32, 1, True), add_piece, finish)
    for buffer in partial:
        b.insert(gpu.Dealloc(memref=buffer, token=None))
