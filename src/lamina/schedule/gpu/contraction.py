"""Contractions and convolutions as products of matrices, through workgroup memory and registers.

The loops fall in four groups: those that both inputs walk, the rows, the columns and the summed
ones. A block computes one tile of rows and columns. For each step along the sum, it holds a slab
of each input in workgroup memory, and fetches the next into registers while it multiplies those.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

from lamina import ir
from lamina.analysis.aliasing import viewed
from lamina.dialects import arith, gpu, linalg, memref, vector
from lamina.dialects._shaped.extents import product
from lamina.lowering.formulas import Term
from lamina.schedule.geometry import is_contraction, reductions_of, row_loops, sizes_of
from lamina.schedule.gpu import points
from lamina.schedule.gpu.points import THREADS, Loops, Point, term
from lamina.schedule.kernels import Kernel
from lamina.spec import constant
from lamina.transforms.linalg.vectorization import summed_factors
from lamina.transforms.loops.building import Values, for_each_index, loop_nest, when

#: A block is a square of threads with this side.
_SIDE = math.isqrt(THREADS)
#: The elements in the widest load, which also pad a slab's rows, to spread them over the banks.
_WIDEST = 4
#: About the multiprocessors of a large device.
_ENOUGH_BLOCKS = 128


class Tiling(NamedTuple):
    #: The input that gives the rows, and the one that gives the columns.
    inputs: tuple[int, int]
    batch: Sequence[int]
    rows: Sequence[int]
    columns: Sequence[int]
    #: Each thread computes a square of this side.
    square: int
    #: The terms of the sum in a slab.
    depth: int


def _inputs_behind(op: linalg.Structured, value: ir.Value) -> set[int] | None:
    """None if the value also depends on the point or on the output."""
    found, pending, seen = set[int](), [value], set[ir.Value]()
    while pending:
        if (value := pending.pop()) in seen or value.block is not op.body.entry:
            continue
        seen.add(value)
        if isinstance(value.op, linalg.Index):
            return None
        pending += value.op.operands if value.op else ()
        found.update(() if value.op else [value.index])
    return found


def _factors(op: linalg.Structured) -> list[ir.Value] | None:
    """In the order of the inputs, if each is computed from one of them."""
    factors = list(summed_factors(op) or ()) if is_contraction(op) else []
    behind = [_inputs_behind(op, factor) for factor in factors]
    return factors if behind == [{0}, {1}] else factors[::-1] if behind == [{1}, {0}] else None


def tiling_of(op: linalg.Structured) -> Tiling | None:
    """None for an op that is no contraction, or in which tiles would reuse too little."""
    type = ir.element_type(op.outputs[0].type)
    if not _factors(op) or ir.bit_width(type) not in (8, 16, 32, 64):
        return None
    sizes, maps = sizes_of(op), op.indexing_maps
    kept = [loop for loop in points.output_loops(op) if sizes[loop] != 1]
    own = [[loop for loop in kept if loop in maps[n].dims - maps[1 - n].dims] for n in (0, 1)]
    batch = [loop for loop in kept if loop not in own[0] + own[1]]
    groups = batch, *own, reductions_of(op)
    count, *sides, terms = (math.prod(sizes[loop] for loop in group) for group in groups)
    if min(*sides, terms) < _WIDEST:
        return None

    def fills_device(square: int) -> bool:
        tiles = [-(-side // (square * _SIDE)) for side in sides]
        return min(sides) > square * _SIDE // 2 and count * math.prod(tiles) >= _ENOUGH_BLOCKS

    is_wide = ir.bit_width(type) == 64
    square = next(filter(fills_device, (8, 4)[is_wide:]), 2 if min(sides) > _SIDE else 1)
    depth = 8 if square * (1 + is_wide) == 8 else 16
    first, second = (1, 0) if kept[-1] in own[0] else (0, 1)
    return Tiling((first, second), batch, own[first], own[second], square, depth)


def _has_aligned_rows(buffer: ir.Value, map: ir.AffineMap, group: Loops) -> bool:
    """Whether each four steps along the group are one aligned stretch of the buffer."""
    type, whole = memref.type_of(buffer), buffer
    while (source := viewed(whole)) and not isinstance(whole.op, memref.View):
        whole = source
    if not isinstance(whole.op, gpu.Alloc) or ir.bit_width(type.element_type) not in (16, 32):
        return False
    (*strides, step), offset = (layout := memref.layout_of(type)).strides, layout.offset
    loop, size = group.loops[-1], group.sizes[-1]
    return (
        step == 1
        and map.positions[-1] == loop
        and not any(loop in result.dims for result in map.results[:-1])
        and all(
            isinstance(n, int) and n != ir.DYNAMIC and n % _WIDEST == 0
            for n in (size, offset, *strides)
        )
    )


def _alignment(type: ir.VectorType) -> int:
    return min(16, type.element_count * ir.bit_width(type.element_type) // 8)


def _load(b: ir.Builder, buffer: ir.Value, at: Values, width: int) -> ir.Value:
    type = ir.VectorType((width,), ir.element_type(buffer.type))
    return b(vector.Load(buffer, at, type, alignment=_alignment(type)))


def _store(b: ir.Builder, lanes: Values, buffer: ir.Value, at: Values) -> None:
    type = ir.VectorType((len(lanes),), lanes[0].type)
    b.insert(
        vector.Store(b(vector.FromElements(lanes, type)), buffer, at, alignment=_alignment(type))
    )


def _lanes(b: ir.Builder, value: ir.Value) -> list[ir.Value]:
    count = vector.type_of(value).element_count
    return [b(vector.Extract.build(value, [lane])) for lane in range(count)]


def _is_multiple(size: object, part: int) -> bool:
    return isinstance(size, int) and size % part == 0


class _Slabs:
    """One input's way into workgroup memory, where it lies as [half][term][row or column]."""

    def __init__(
        self, op: linalg.Structured, operand: int, across: Loops, summed: Loops, tiling: Tiling
    ) -> None:
        self._op, self._operand, self._across, self._summed = op, operand, across, summed
        self._side, self._depth = tiling.square * _SIDE, tiling.depth
        #: Adjacent threads fetch adjacent elements.
        self._is_along_sum = row_loops(op, operand).isdisjoint(across.loops)
        is_aligned = _has_aligned_rows(
            op.operands[operand],
            op.indexing_maps[operand],
            summed if self._is_along_sum else across,
        )
        has_room = self._side * self._depth >= _WIDEST * THREADS
        self._width = _WIDEST if is_aligned and has_room else 1
        shape = 2, self._depth, self._side + _WIDEST
        self.type = ir.MemRefType(shape, ir.element_type(op.outputs[0].type), None, gpu.WORKGROUP)

    def start(self, slabs: ir.Value, thread: Term, batch: Point, first: Term) -> None:
        """Deals the places in a slab out to the threads."""
        b, width, self._slabs = thread.b, self._width, slabs
        per_line = (self._depth if self._is_along_sum else self._side) // width
        self._places: list[tuple[ir.Value, ir.Value, Point]] = []
        for skipped in range(0, self._side * self._depth // width, THREADS):
            number = thread + skipped
            along, line = (
                number.apply(arith.RemUI, per_line) * width,
                number.apply(arith.DivUI, per_line),
            )
            step, place = (along, line) if self._is_along_sum else (line, along)
            # Past the edge, any element will do, since no result that it goes into is stored.
            index = first + place
            if not _is_multiple(self._across.total, self._side):
                last = term(b, self._across.total) - (1 if self._is_along_sum else width)
                index = index.apply(arith.MinUI, last)
            point = {**batch, **self._across.point(b, index.value)}
            self._places.append((step.value, place.value, point))

    def fetch(self, first: Term) -> list[Values]:
        b, op, found = first.b, self._op, list[Values]()
        last = term(b, self._summed.total) - (self._width if self._is_along_sum else 1)
        for step, _, point in self._places:
            index = first + Term(b, step)
            if not _is_multiple(self._summed.total, self._depth):
                index = index.apply(arith.MinUI, last)
            at = {**point, **self._summed.point(b, index.value)}
            if self._width == 1:
                found.append([points.element(b, op, self._operand, at)])
            else:
                indices = points.subscripts(b, op.indexing_maps[self._operand], at)
                found.append(_lanes(b, _load(b, op.operands[self._operand], indices, self._width)))
        return found

    def _factor(self, b: ir.Builder, element: ir.Value) -> ir.Value:
        body, factor = self._op.body.entry, (_factors(self._op) or ())[self._operand]
        mapping = {body.arguments[self._operand]: element}
        for inner in body.ops[:-1]:
            is_ready = all(value in mapping or value.block is not body for value in inner.operands)
            if is_ready and not isinstance(inner, linalg.Index):
                b.clone(inner, mapping)
        return mapping[factor]

    def put(self, fetched: Sequence[Values], first: Term, half: ir.Value) -> None:
        b = first.b
        for (step, place, _), elements in zip(self._places, fetched, strict=True):
            factors = [self._factor(b, element) for element in elements]
            if not _is_multiple(self._summed.total, self._depth):
                exists = first + Term(b, step) < term(b, self._summed.total)
                factors = [exists.choose(Term(b, factor), 0).value for factor in factors]
            if len(factors) > 1 and not self._is_along_sum:
                _store(b, factors, self._slabs, [half, step, place])
                continue
            for lane, factor in enumerate(factors):
                b.insert(
                    memref.Store(factor, self._slabs, [half, (Term(b, step) + lane).value, place])
                )

    def read(
        self, b: ir.Builder, half: ir.Value, step: ir.Value, place: Term, width: int
    ) -> Values:
        starts = (Term(b, place.value) + skipped for skipped in range(0, self._side, _SIDE * width))
        return [_load(b, self._slabs, [half, step, start.value], width) for start in starts]


def _multiply_add(b: ir.Builder, factor: ir.Value, others: ir.Value, total: ir.Value) -> ir.Value:
    factors = Term(b, b(vector.Broadcast(factor, others.type)))
    if factor.type in (ir.F32, ir.F64):
        return b(vector.FMA(factors.value, others, total))
    return (factors * Term(b, others) + Term(b, total)).value


class _Product:
    """A thread's rows and columns come in runs of `width`, which lie `_SIDE` runs apart."""

    def __init__(self, b: ir.Builder, kernel: Kernel, tiling: Tiling) -> None:
        op, sizes = kernel.op, kernel.op.loop_sizes(b)
        self._kernel, self._tiling = kernel, tiling
        summed = [loop for loop in reductions_of(op) if sizes[loop] != 1]
        self._batch, self._rows, self._columns, self._summed = (
            Loops.of(b, loops, sizes)
            for loops in (tiling.batch, tiling.rows, tiling.columns, summed)
        )
        self._inputs = [
            _Slabs(op, operand, across, self._summed, tiling)
            for operand, across in zip(tiling.inputs, (self._rows, self._columns), strict=True)
        ]
        self._width, self._side = min(_WIDEST, tiling.square), tiling.square * _SIDE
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
        for slabs, buffer, first in zip(self._inputs, buffers, corner, strict=False):
            slabs.start(buffer, thread, batch, first)
        places = [thread.apply(cls, _SIDE) * self._width for cls in (arith.DivUI, arith.RemUI)]
        # With the totals in an array, the epilogue can be a loop, and is not copied for each.
        totals = (lane for run in self._sum(b, places) for lane in _lanes(b, run))
        for at, total in enumerate(totals):
            b.insert(memref.Store(total, buffers[2], [constant(b, at)]))

        def finish_run(b: ir.Builder, counters: Values) -> None:
            row_run, row, run = (Term(b, counter) for counter in counters)
            first = ((row_run * self._width + row) * self._runs + run) * self._width
            row += row_run * (_SIDE * self._width) + corner[0] + places[0]
            column = run * (_SIDE * self._width) + corner[1] + places[1]
            self._finish(b, batch, row, column, buffers[2], first)

        for_each_index(b, [self._runs, self._width, self._runs], finish_run)

    def _sum(self, b: ir.Builder, places: Sequence[Term]) -> Values:
        depth, count = self._tiling.depth, term(b, self._summed.total)

        def fill_first_half(b: ir.Builder) -> None:
            for slabs in self._inputs:
                slabs.put(slabs.fetch(term(b, 0)), term(b, 0), constant(b, 0))

        def trip(b: ir.Builder, counters: Values, totals: Values) -> Values:
            first = Term(b, counters[0])
            half, following = first.apply(arith.DivUI, depth) & 1, first + depth
            # The last trip fetches its own slabs again, which spares a branch.
            following = (following < count).choose(following, first)
            fetched = [slabs.fetch(following) for slabs in self._inputs]
            totals = self._multiply(b, half.value, places, totals)
            for slabs, elements in zip(self._inputs, fetched, strict=True):
                slabs.put(elements, following, (half ^ 1).value)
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
                slabs.read(b, half, step[0], place, self._width)
                for slabs, place in zip(self._inputs, places, strict=True)
            )
            pairs = ((x, y) for run in rows for x in _lanes(b, run) for y in columns)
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
        """Stores one run of a row."""
        kernel, map = self._kernel, self._kernel.op.indexing_maps[-1]
        outputs = [op.outputs[0] for op in (kernel.op, kernel.epilogue) if op]
        is_whole = self._width == _WIDEST and all(
            _has_aligned_rows(output, map, self._columns) for output in outputs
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
                _store(b, [write.value for write in run], run[0].buffer, run[0].indices)

        def store_lane(b: ir.Builder, counters: Values) -> None:
            lane = Term(b, counters[0])
            exists = lane + column < term(b, self._columns.total)
            when(b, (exists & has_row).value, lambda b: points.store(b, writes(b, lane)))

        has_row = row < term(b, self._rows.total)
        if is_whole:
            when(b, (has_row & (column < term(b, self._columns.total))).value, store_run)
        else:
            for_each_index(b, [self._width], store_lane)


def emit_contraction(b: ir.Builder, kernel: Kernel, tiling: Tiling) -> None:
    _Product(b, kernel, tiling).emit(b)
