"""Copies tiles of a contraction's inputs to workgroup (shared) memory."""

from collections.abc import Sequence

from lamina import ir
from lamina.analysis.aliasing import viewed
from lamina.build.loops import Values
from lamina.build.terms import Term
from lamina.dialects import arith, gpu, linalg, memref, vector
from lamina.kernels.geometry import row_loops
from lamina.kernels.gpu import points
from lamina.kernels.gpu.plans import SIDE, WIDEST, ContractionPlan, factors_of
from lamina.kernels.gpu.points import THREADS, Loops, Point, term


def has_aligned_rows(buffer: ir.Value, map: ir.AffineMap, group: Loops) -> bool:
    """Whether every `WIDEST` iterations of the group access contiguous, aligned elements."""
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
            isinstance(n, int) and n != ir.DYNAMIC and n % WIDEST == 0
            for n in (size, offset, *strides)
        )
    )


def _alignment(type: ir.VectorType) -> int:
    return min(16, type.element_count * ir.bit_width(type.element_type) // 8)


def _load(b: ir.Builder, buffer: ir.Value, at: Values, width: int) -> ir.Value:
    type = ir.VectorType((width,), ir.element_type(buffer.type))
    return b(vector.Load(buffer, at, type, alignment=_alignment(type)))


def store_lanes(b: ir.Builder, lanes: Values, buffer: ir.Value, at: Values) -> None:
    type = ir.VectorType((len(lanes),), lanes[0].type)
    b.insert(
        vector.Store(b(vector.FromElements(lanes, type)), buffer, at, alignment=_alignment(type))
    )


def lanes_of(b: ir.Builder, value: ir.Value) -> list[ir.Value]:
    count = vector.type_of(value).element_count
    return [b(vector.Extract.build(value, [lane])) for lane in range(count)]


def _is_multiple(size: object, part: int) -> bool:
    return isinstance(size, int) and size % part == 0


class SharedTiles:
    """Stages one input in workgroup memory, double-buffered as [half][term][row or column]."""

    def __init__(
        self,
        op: linalg.Structured,
        operand: int,
        across: Loops,
        summed: Loops,
        tiling: ContractionPlan,
    ) -> None:
        self._op, self._operand, self._across, self._summed = op, operand, across, summed
        self._side, self._depth = tiling.square * SIDE, tiling.depth
        #: Whether threads are laid out along the sum. Adjacent threads fetch adjacent elements.
        self._is_along_sum = row_loops(op, operand).isdisjoint(across.loops)
        is_aligned = has_aligned_rows(
            op.operands[operand],
            op.indexing_maps[operand],
            summed if self._is_along_sum else across,
        )
        has_room = self._side * self._depth >= WIDEST * THREADS
        self._width = WIDEST if is_aligned and has_room else 1
        shape = 2, self._depth, self._side + WIDEST
        self.type = ir.MemRefType(shape, ir.element_type(op.outputs[0].type), None, gpu.WORKGROUP)

    def start(self, shared_tiles: ir.Value, thread: Term, batch: Point, first: Term) -> None:
        """Assign each thread the positions of the shared-memory tile that it fills."""
        b, width, self._shared_tiles = thread.b, self._width, shared_tiles
        per_line = (self._depth if self._is_along_sum else self._side) // width
        self._places: list[tuple[ir.Value, ir.Value, Point]] = []
        for skipped in range(0, self._side * self._depth // width, THREADS):
            number = thread + skipped
            along, line = (
                number.apply(arith.RemUI, per_line) * width,
                number.apply(arith.DivUI, per_line),
            )
            step, place = (along, line) if self._is_along_sum else (line, along)
            # Clamp an out-of-range index. Any element will do, since the results that use it are
            # never stored.
            index = first + place
            if not _is_multiple(self._across.total, self._side):
                last = term(b, self._across.total) - (1 if self._is_along_sum else width)
                index = index.apply(arith.MinUI, last)
            point = {**batch, **self._across.point(b, index.value)}
            self._places.append((step.value, place.value, point))

    def fetch(self, first: Term) -> list[Values]:
        """Load into registers the thread's elements of the tile that starts at term `first`."""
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
                found.append(
                    lanes_of(b, _load(b, op.operands[self._operand], indices, self._width))
                )
        return found

    def _factor(self, b: ir.Builder, element: ir.Value) -> ir.Value:
        body, factor = self._op.body.entry, (factors_of(self._op) or ())[self._operand]
        mapping = {body.arguments[self._operand]: element}
        for inner in body.ops[:-1]:
            is_ready = all(value in mapping or value.block is not body for value in inner.operands)
            if is_ready and not isinstance(inner, linalg.Index):
                b.clone(inner, mapping)
        return mapping[factor]

    def put(self, fetched: Sequence[Values], first: Term, half: ir.Value) -> None:
        """Convert fetched elements to factors, and store them in one half of the buffer."""
        b = first.b
        for (step, place, _), elements in zip(self._places, fetched, strict=True):
            factors = [self._factor(b, element) for element in elements]
            if not _is_multiple(self._summed.total, self._depth):
                exists = first + Term(b, step) < term(b, self._summed.total)
                factors = [exists.choose(Term(b, factor), 0).value for factor in factors]
            if len(factors) > 1 and not self._is_along_sum:
                store_lanes(b, factors, self._shared_tiles, [half, step, place])
                continue
            for lane, factor in enumerate(factors):
                b.insert(
                    memref.Store(
                        factor, self._shared_tiles, [half, (Term(b, step) + lane).value, place]
                    )
                )

    def read(
        self, b: ir.Builder, half: ir.Value, step: ir.Value, place: Term, width: int
    ) -> Values:
        starts = (Term(b, place.value) + skipped for skipped in range(0, self._side, SIDE * width))
        return [_load(b, self._shared_tiles, [half, step, start.value], width) for start in starts]
