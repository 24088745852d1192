"""Emits a kernel's loops, which co-iterate over the levels of its sparse operands.

Whether an operand stores an entry at the current point is a run-time value. So the code grows with
the number of operands, not with the number of their subsets.
"""

from collections.abc import Mapping, Sequence
from functools import partial

from lamina import ir
from lamina.build.code import Code
from lamina.build.terms import Term
from lamina.dialects import vector
from lamina.transforms.sparse.arrays import Array, plus
from lamina.transforms.sparse.body import Element, is_lane_type, spread
from lamina.transforms.sparse.building import Part
from lamina.transforms.sparse.merging import Cursor, Cursors, Merge, Walker
from lamina.transforms.sparse.plan import Driver, Plan
from lamina.transforms.sparse.sinks import Point, Sink
from lamina.transforms.sparse.storage import PositionRange, Storage

#: The unroll factor of a vectorized loop, which applies while that many full vectors remain.
_UNROLLED_VECTORS = 4
_ROWS_AHEAD, _LINE_BITS = 12, 512


class Nest:
    """Emits the loop nest of a plan, and passes each computed value to a sink."""

    def __init__(
        self,
        code: Code,
        plan: Plan,
        sizes: Sequence[Term],
        storages: Mapping[int, Storage],
        vector_bits: int,
    ) -> None:
        """`sizes` are the trip counts of the linalg op's loops, before any is split into blocks."""
        self._code, self._plan, self._kernel = code, plan, plan.kernel
        self._sizes, self._storages, self._vector_bits = sizes, storages, vector_bits
        self._subscripts = {operand: plan.subscripts(operand) for operand in storages}
        self._extents = [
            code.term(block) if is_inner else (sizes[dim] + (block - 1)) // block
            for dim, block, is_inner in plan.kernel.loops
        ]

    def emit(self, sink: Sink, part: Part | None = None) -> None:
        code, self._part = self._code, part
        root = Cursor(0, PositionRange(code.term(0), code.term(1)), code.term(True))
        self._enter(0, Point(code, {}), dict.fromkeys(self._storages, root), sink)

    def _matters(self, present: Mapping[int, Term]) -> Term:
        code = self._code
        if self._kernel.visits_all:
            return code.term(True)
        return self._kernel.body.presence.fold(present.__getitem__, code.all, code.any)

    def _children(self, operand: int, cursor: Cursor) -> PositionRange:
        """Return the positions below a cursor, or an empty range if nothing is stored there."""
        code = self._code
        start, end = code.variable(0), code.variable(0)
        with code.when(cursor.is_present):
            start.value, end.value = self._storages[operand].children(cursor.level, cursor.parents)
        return PositionRange(start.value, end.value)

    def _descend(self, operand: int, cursor: Cursor, point: Point) -> Cursor:
        """Advance a cursor through the levels whose coordinates the enclosing loops determine."""
        storage = self._storages[operand]
        for level, expr in list(enumerate(self._subscripts[operand]))[cursor.level :]:
            if not expr.dims <= point.indices.keys():
                break
            if storage.levels[level].is_dense:
                position = cursor.parents.start * storage.level_sizes[level] + point.of(expr)
                cursor = Cursor(level + 1, PositionRange(position, position + 1), cursor.is_present)
            else:
                span = storage.locate(level, self._children(operand, cursor), point.of(expr))
                cursor = Cursor(level + 1, span, span.start < span.end)
        return cursor

    def _is_inside(self, depth: int, point: Point) -> Term:
        """Emit a test that the point is in bounds, since a loop's last block may be partial."""
        if not depth:
            return self._code.term(True)
        dim, block, is_inner = self._kernel.loops[self._plan.order[depth - 1]]
        if not is_inner or (self._sizes[dim] % block).known == 0:
            return self._code.term(True)
        return point.of(self._kernel.indices[dim]) < self._sizes[dim]

    def _enter(self, depth: int, point: Point, cursors: Cursors, sink: Sink) -> None:
        """Emit the loops from `depth` inwards, guarded by a test that they can produce a value."""
        code, kernel = self._code, self._kernel
        with code.when(self._is_inside(depth, point)):
            cursors = {o: self._descend(o, cursor, point) for o, cursor in cursors.items()}
            matters = self._matters({o: cursor.is_present for o, cursor in cursors.items()})
            if matters.known is False:
                return
            with code.when(matters):
                for operand, cursor in cursors.items():
                    if not kernel.visits_all and kernel.body.presence.needs(operand):
                        cursors[operand] = cursor._replace(is_present=code.term(True))
                with sink.scope(depth, point):
                    if depth == len(self._plan.order):
                        self._compute(point, cursors, sink)
                    else:
                        self._loop(depth, point, cursors, sink)

    def _loop(self, depth: int, point: Point, cursors: Cursors, sink: Sink) -> None:
        loop, is_shared = self._plan.order[depth], self._part is not None and depth == 0
        bounds = PositionRange(self._code.term(0), self._extents[loop])
        bounds = self._part.of(bounds.end) if self._part is not None and is_shared else bounds
        if loop == self._plan.lanes:
            self._in_lanes(depth, bounds, point, cursors, sink)
            return
        if loop in self._plan.held:
            for place in range(self._kernel.loops[loop].block):
                self._enter(depth + 1, point.at(loop, self._code.term(place)), cursors, sink)
            return
        walkers = {
            driver.operand: self._walker(driver, loop, bounds, is_shared, point, cursors)
            for driver in self._plan.drivers[loop]
        }

        def visit(index: Term, moved: Cursors) -> None:
            if point.width > 1 and len(moved) == 1:
                self._prefetch_rows(loop, point, *moved.items())
            for operand, cursor in moved.items() if self._vector_bits else ():
                if self._plan.streams_blocks(operand, cursor.level - 1):
                    self._storages[operand].prefetch_block(cursor.level - 1, cursor.parents.start)
            self._enter(depth + 1, point.at(loop, index), {**cursors, **moved}, sink)

        present = {operand: cursor.is_present for operand, cursor in cursors.items()}
        merge = Merge(self._code, bounds, walkers, lambda new: self._matters(present | new), visit)
        merge.emit(is_innermost=depth + 1 == len(self._plan.order))

    def _prefetch_rows(self, loop: int, point: Point, driver: tuple[int, Cursor]) -> None:
        """Prefetch the rows of dense operands that a later sparse entry will need."""
        code, (operand, cursor) = self._code, driver
        if not self._plan.streams(operand, cursor.level - 1):
            return
        stored = self._storages[operand].coordinates[cursor.level - 1]
        position = (cursor.parents.start + _ROWS_AHEAD).min(stored.length - 1)
        ahead = point.at(loop, stored.index(position))
        for dense in self._kernel.inputs:
            subscripts = self._kernel.dim_subscripts(dense)
            loops = {loop for expr in subscripts for loop in expr.dims}
            if not dense.encoding and {loop, point.lanes} <= loops <= ahead.indices.keys():
                *outer, last = map(ahead.of, subscripts)
                for lane in range(0, point.width, _LINE_BITS // ir.bit_width(dense.argument.type)):
                    Array(code, dense.value).prefetch([*outer, last + lane])

    def _walker(
        self,
        driver: Driver,
        loop: int,
        bounds: PositionRange,
        is_shared: bool,
        point: Point,
        cursors: Cursors,
    ) -> Walker:
        storage, cursor = self._storages[driver.operand], cursors[driver.operand]
        expr = self._subscripts[driver.operand][cursor.level]
        span, window = self._children(driver.operand, cursor), None
        offset = point.at(loop, self._code.term(0)).of(expr)
        if is_shared or not isinstance(expr, ir.AffineDim):
            window = PositionRange(*(offset + index * driver.stride for index in bounds))
            span = storage.within(cursor.level, span, window)
        if self._vector_bits and self._plan.streams(driver.operand, cursor.level):
            storage.prefetch(span.start)
        singly = self._plan.takes_entries_singly
        return Walker(storage, cursor.level, span, driver.stride, offset, window, singly=singly)

    def _in_lanes(
        self, depth: int, bounds: PositionRange, point: Point, cursors: Cursors, sink: Sink
    ) -> None:
        """Emit a vectorized loop as a series of loops of decreasing width, which need no masks."""
        code, loop, type = self._code, self._plan.order[depth], self._kernel.output.argument.type
        width = _UNROLLED_VECTORS * max(1, self._vector_bits // ir.bit_width(type))
        start = bounds.start
        while width:
            end = bounds.end - (bounds.end - start) % width
            if (has_steps := start < end).known is not False:
                with code.when(has_steps):
                    is_summed = width > 1 and self._plan.reduces(loop)
                    lanes = _LaneSum(code, type, width) if is_summed else None
                    with code.count(start, end, width) as index:
                        self._enter(depth + 1, point.at(loop, index, width), cursors, lanes or sink)
                    if lanes:
                        sink.put(point, lanes.total())
            start, width = end, width // 4 or width // 2

    def _element(self, index: int, point: Point, cursors: Cursors) -> Element:
        code, operand = self._code, self._kernel.inputs[index]
        if index not in cursors:
            if not ir.is_tensor(operand.value.type):
                return Element(Term(code, operand.value), code.term(True))
            subscripts = self._kernel.dim_subscripts(operand)
            return Element(point.read(Array(code, operand.value), subscripts), code.term(True))
        cursor, values = cursors[index], self._storages[index].values
        zero = point.shaped(code.zero(values.element_type), self._subscripts[index])
        width = point.width_of(self._subscripts[index])
        read = partial(values.lanes, cursor.parents.start, width)
        if cursor.is_readable:
            return Element(read(), cursor.is_present)
        value = code.guarded(cursor.is_present, read, zero)
        return Element(value, cursor.is_present)

    def _compute(self, point: Point, cursors: Cursors, sink: Sink) -> None:
        code, kernel = self._code, self._kernel
        elements = {at: self._element(at, point, cursors) for at in range(len(kernel.inputs))}
        if readable := [at for at, cursor in cursors.items() if cursor.is_readable]:
            zeroed = _zeroed(code, [elements[at] for at in readable])
            elements.update(zip(readable, zeroed, strict=True))
        arguments = {kernel.inputs[at].argument: element for at, element in elements.items()}
        if kernel.is_sequential:
            arguments[kernel.output.argument] = Element(sink.get(point), code.term(True))
        value, is_present = kernel.body.at(code, arguments, [point.of(e) for e in kernel.indices])
        with code.when(code.term(True) if kernel.is_sequential else is_present):
            sink.put(point, value)


def _zeroed(code: Code, elements: Sequence[Element]) -> list[Element]:
    """Replace the value of each absent element with zero.

    The values are packed into a vector where possible, since x86 selects floats without a branch
    only in vectors.
    """
    values, flags = zip(*elements, strict=True)
    type = values[0].type
    if not is_lane_type(type) or any(value.type is not type for value in values):
        return [Element(flag.choose(x, code.zero(x.type)), flag) for x, flag in elements]

    def packed(terms: Sequence[Term]) -> Term:
        lanes = ir.VectorType((len(terms),), terms[0].type)
        return code(vector.FromElements([term.value for term in terms], lanes))

    read = packed(values)
    kept = packed(flags).choose(read, code.zero(read.type)).value
    return [Element(code(vector.Extract.build(kept, [at])), flag) for at, flag in enumerate(flags)]


class _LaneSum(Sink):
    """A sink that accumulates terms in the lanes of a vector, which `total` reduces to a scalar."""

    def __init__(self, code: Code, type: ir.Type, width: int) -> None:
        self._total = code.variable(code.zero(ir.VectorType((width,), type)))

    def put(self, point: Point, value: Term) -> None:
        self._total.set(plus(self._total.value, spread(value, self._total.value.value.type)))

    def total(self) -> Term:
        lanes = self._total.value
        is_float = isinstance(ir.element_type(lanes.value.type), ir.FloatType)
        return lanes.code(vector.Reduction("add", lanes.value, fastmath=["reassoc"] * is_float))
