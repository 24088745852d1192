"""Emits contractions and convolutions as tiled matrix products in shared memory and registers.

The loops fall in four groups: those that both inputs walk, the rows, the columns and the summed
ones. A block computes one tile of rows and columns. For each step along the sum, it holds a tile
of each input in shared memory, and fetches the next into registers while it multiplies those.
"""

from collections.abc import Sequence

from lamina import ir
from lamina.build.loops import Values, for_each_index, loop_nest, when
from lamina.build.terms import Term
from lamina.dialects import arith, gpu, memref, vector
from lamina.dialects._shaped.extents import product
from lamina.kernels.geometry import reductions_of
from lamina.kernels.gpu import points
from lamina.kernels.gpu.plans import SIDE, WIDEST, ContractionPlan
from lamina.kernels.gpu.points import Loops, Point, term
from lamina.kernels.gpu.shared_tiles import SharedTiles, has_aligned_rows, lanes_of, store_lanes
from lamina.kernels.kernel import Kernel
from lamina.spec import constant


def _multiply_add(b: ir.Builder, factor: ir.Value, others: ir.Value, total: ir.Value) -> ir.Value:
    factors = Term(b, b(vector.Broadcast(factor, others.type)))
    if factor.type in (ir.F32, ir.F64):
        return b(vector.FMA(factors.value, others, total))
    return (factors * Term(b, others) + Term(b, total)).value


class _Product:
    """Emits the kernel of a contraction.

    Each thread owns runs of `width` adjacent rows and columns, which start `SIDE * width` apart.
    """

    def __init__(self, b: ir.Builder, kernel: Kernel, tiling: ContractionPlan) -> None:
        op, sizes = kernel.op, kernel.op.loop_sizes(b)
        self._kernel, self._tiling = kernel, tiling
        summed = [loop for loop in reductions_of(op) if sizes[loop] != 1]
        self._batch, self._rows, self._columns, self._summed = (
            Loops.of(b, loops, sizes)
            for loops in (tiling.batch, tiling.rows, tiling.columns, summed)
        )
        self._inputs = [
            SharedTiles(op, operand, across, self._summed, tiling)
            for operand, across in zip(tiling.inputs, (self._rows, self._columns), strict=True)
        ]
        self._width, self._side = min(WIDEST, tiling.square), tiling.square * SIDE
        self._runs = tiling.square // self._width
        self._run = ir.VectorType((self._width,), ir.element_type(op.outputs[0].type))
        tiles = (
            points.ceil_divide(b, group.total, self._side) for group in (self._rows, self._columns)
        )
        self._grid = [self._batch.total, *tiles]

    def emit(self, b: ir.Builder) -> None:
        square, side = self._tiling.square, self._side
        totals = ir.MemRefType((square * square,), self._run.element_type, None, gpu.PRIVATE)
        note = (
            f"in {side}x{side}x{self._tiling.depth} tiles of workgroup memory,"
            f" with {square}x{square} results a thread"
            + ", and the elementwise op that follows"
            * bool(self._kernel.epilogue)
        )
        buffers = [*(each.type for each in self._inputs), totals]
        points.launch(b, product(b, self._grid), note, self._body, buffers)

    def _body(self, b: ir.Builder, block: Term, thread: Term, buffers: Values) -> None:
        number, *tile = (term(b, digit) for digit in points.digits(b, block.value, self._grid))
        batch, corner = self._batch.point(b, number.value), [each * self._side for each in tile]
        for shared_tiles, buffer, first in zip(self._inputs, buffers, corner, strict=False):
            shared_tiles.start(buffer, thread, batch, first)
        places = [thread.apply(cls, SIDE) * self._width for cls in (arith.DivUI, arith.RemUI)]
        # With the totals in an array, the epilogue can be one loop instead of a copy for each
        # total.
        totals = (lane for run in self._sum(b, places) for lane in lanes_of(b, run))
        for at, total in enumerate(totals):
            b.insert(memref.Store(total, buffers[2], [constant(b, at)]))

        def finish_run(b: ir.Builder, counters: Values) -> None:
            row_run, row, run = (Term(b, counter) for counter in counters)
            first = ((row_run * self._width + row) * self._runs + run) * self._width
            row += row_run * (SIDE * self._width) + corner[0] + places[0]
            column = run * (SIDE * self._width) + corner[1] + places[1]
            self._finish(b, batch, row, column, buffers[2], first)

        for_each_index(b, [self._runs, self._width, self._runs], finish_run)

    def _sum(self, b: ir.Builder, places: Sequence[Term]) -> Values:
        depth, count = self._tiling.depth, term(b, self._summed.total)

        def fill_first_half(b: ir.Builder) -> None:
            for shared_tiles in self._inputs:
                shared_tiles.put(shared_tiles.fetch(term(b, 0)), term(b, 0), constant(b, 0))

        def trip(b: ir.Builder, counters: Values, totals: Values) -> Values:
            first = Term(b, counters[0])
            half, following = first.apply(arith.DivUI, depth) & 1, first + depth
            # The last iteration fetches its own tiles again, which avoids a branch.
            following = (following < count).choose(following, first)
            fetched = [shared_tiles.fetch(following) for shared_tiles in self._inputs]
            totals = self._multiply(b, half.value, places, totals)
            for shared_tiles, elements in zip(self._inputs, fetched, strict=True):
                shared_tiles.put(elements, following, (half ^ 1).value)
            b.insert(gpu.Barrier())
            return totals

        when(b, (count > 0).value, fill_first_half)
        b.insert(gpu.Barrier())
        zeros = [constant(b, 0, self._run)] * (self._tiling.square * self._runs)
        return loop_nest(b, [(0, count.value, depth)], trip, zeros)

    def _multiply(
        self, b: ir.Builder, half: ir.Value, places: Sequence[Term], totals: Values
    ) -> Values:
        def add_term(b: ir.Builder, step: Values, totals: Values) -> Values:
            rows, columns = (
                shared_tiles.read(b, half, step[0], place, self._width)
                for shared_tiles, place in zip(self._inputs, places, strict=True)
            )
            pairs = ((x, y) for run in rows for x in lanes_of(b, run) for y in columns)
            return [
                _multiply_add(b, *pair, total) for pair, total in zip(pairs, totals, strict=True)
            ]

        if self._runs == 1:
            return loop_nest(b, [(0, self._tiling.depth, 1)], add_term, totals)
        for step in range(self._tiling.depth):  # This body is too long for compilers to unroll.
            totals = add_term(b, [constant(b, step)], totals)
        return totals

    def _finish(
        self, b: ir.Builder, batch: Point, row: Term, column: Term, totals: ir.Value, first: Term
    ) -> None:
        """Store one run of adjacent results in a row, after applying the epilogue."""
        kernel, map = self._kernel, self._kernel.op.indexing_maps[-1]
        outputs = [op.outputs[0] for op in (kernel.op, kernel.epilogue) if op]
        is_whole = self._width == WIDEST and all(
            has_aligned_rows(output, map, self._columns) for output in outputs
        )

        def writes(b: ir.Builder, lane: Term) -> list[points.Write]:
            lane = Term(b, lane.value)
            point = {**batch, **self._rows.point(b, row.value)}
            point |= self._columns.point(b, (lane + column).value)
            total = Term(b, b(memref.Load(totals, [(lane + first).value])))
            total += Term(b, points.first_value(b, kernel, 0, point))
            return points.writes(b, kernel, point, [total.value])

        def store_run(b: ir.Builder) -> None:
            lanes = [writes(b, term(b, lane)) for lane in range(self._width)]
            for run in zip(*lanes, strict=True):
                store_lanes(b, [write.value for write in run], run[0].buffer, run[0].indices)

        def store_lane(b: ir.Builder, counters: Values) -> None:
            lane = Term(b, counters[0])
            exists = lane + column < term(b, self._columns.total)
            when(b, (exists & has_row).value, lambda b: points.store(b, writes(b, lane)))

        has_row = row < term(b, self._rows.total)
        if is_whole:
            when(b, (has_row & (column < term(b, self._columns.total))).value, store_run)
        else:
            for_each_index(b, [self._width], store_lane)


def emit_contraction(b: ir.Builder, kernel: Kernel, tiling: ContractionPlan) -> None:
    _Product(b, kernel, tiling).emit(b)
