"""Sinks, which write the values that a kernel's loops compute into its result."""

from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from itertools import product
from typing import NamedTuple

from lamina import ir
from lamina.build.code import Code, Variable
from lamina.build.terms import Term
from lamina.dialects.affine.expansion import expand
from lamina.spec import static_if_known
from lamina.transforms.sparse.arrays import Array
from lamina.transforms.sparse.body import spread
from lamina.transforms.sparse.building import Appender
from lamina.transforms.sparse.kernel import Subscripts
from lamina.transforms.sparse.plan import Plan
from lamina.transforms.sparse.sorting import sort_numbers


class Point(NamedTuple):
    """A point of the iteration space: the indices of the loops that have been entered so far."""

    code: Code
    indices: Mapping[int, Term]
    #: The vectorized loop, or -1 if there is none. `width` is its number of lanes.
    lanes: int = -1
    width: int = 1

    def at(self, loop: int, index: Term, width: int = 1) -> "Point":
        point = self._replace(indices={**self.indices, loop: index})
        return point._replace(lanes=loop, width=width) if width > 1 else point

    def of(self, expr: ir.AffineExpr) -> Term:
        if isinstance(expr, ir.AffineDim):
            return self.indices[expr.position]
        zero, count = self.code.term(0), max(expr.dims, default=-1) + 1
        dims = [self.indices.get(loop, zero).value for loop in range(count)]
        return Term(self.code, static_if_known(expand(self.code.b, expr, dims)))

    def width_of(self, subscripts: Subscripts) -> int:
        return self.width if any(self.lanes in expr.dims for expr in subscripts) else 1

    def shaped(self, value: Term, subscripts: Subscripts) -> Term:
        """Broadcast a scalar to the vector width of an access with these subscripts."""
        width, element = self.width_of(subscripts), ir.element_type(value.value.type)
        return spread(value, ir.VectorType((width,), element)) if width > 1 else value

    def read(self, array: Array, subscripts: Subscripts) -> Term:
        return array.lanes(list(map(self.of, subscripts)), self.width_of(subscripts))


class Sink:
    @contextmanager
    def scope(self, depth: int, point: Point) -> Iterator[None]:
        """Wrap the loops from `depth` inwards, to emit code before and after them."""
        yield

    def get(self, point: Point) -> Term:
        """Return the current value of the output element, for a body that reads it."""
        raise NotImplementedError

    def put(self, point: Point, value: Term) -> None:
        """Set the output element, or accumulate a term into it."""
        raise NotImplementedError


class DenseSink(Sink):
    """Writes a dense result, keeping each element in a register while inner loops update it."""

    def __init__(self, plan: Plan, buffer: Array, start: Array | Term) -> None:
        """`start` has the initial values. It is `buffer` itself unless each element is met once."""
        self._plan, self._buffer, self._start = plan, buffer, start
        self._subscripts = plan.kernel.dim_subscripts(plan.kernel.output)
        self._element: Variable

    @contextmanager
    def scope(self, depth: int, point: Point) -> Iterator[None]:
        if depth != self._plan.element_depth:
            yield
            return
        start, subscripts = self._start, self._subscripts
        first = point.read(start, subscripts) if isinstance(start, Array) else start
        self._element = point.code.variable(point.shaped(first, subscripts))
        yield
        self._buffer[list(map(point.of, subscripts))] = self._element.value

    def get(self, point: Point) -> Term:
        return self._element.value

    def put(self, point: Point, value: Term) -> None:
        accumulation, element = self._plan.kernel.accumulation, self._element
        value = point.shaped(value, self._subscripts)
        element.set(accumulation.step(element.value, value) if accumulation else value)


class RunSink(DenseSink):
    """A dense sink for runs of iterations that update the same element.

    It does not reload an element that it has just stored, which would stall the sum.
    """

    @contextmanager
    def scope(self, depth: int, point: Point) -> Iterator[None]:
        code, outer = point.code, self._plan.element_depth - 1
        if depth == outer:
            self._latest = code.variable(-1)
            self._element = code.variable(code.zero(self._buffer.element_type))
        if depth != outer + 1:
            yield
            return
        index, place = point.indices[self._plan.order[outer]], list(map(point.of, self._subscripts))
        with code.when(index.differs(self._latest.value)):
            self._element.set(self._buffer[place])
        self._latest.set(index)
        yield
        self._buffer[place] = self._element.value


class BlockSink(DenseSink):
    """A dense sink that holds a block of the result in registers, so a row is read only once."""

    @contextmanager
    def scope(self, depth: int, point: Point) -> Iterator[None]:
        if depth != self._plan.element_depth:
            yield
            return
        code, held, start = point.code, self._plan.held, self._start
        places = {}
        for key in product(*(range(self._plan.kernel.loops[loop].block) for loop in held)):
            indices = {**point.indices, **dict(zip(held, code.terms(key), strict=True))}
            place = list(map(point._replace(indices=indices).of, self._subscripts))
            places[key] = place, code.all(map(Term.__lt__, place, self._buffer.shape))

        def first(place: list[Term], is_inside: Term) -> Term:
            if isinstance(start, Term):
                return start
            return code.guarded(is_inside, lambda: start[place], code.zero(start.element_type))

        self._block = {key: code.variable(first(*where)) for key, where in places.items()}
        yield
        for key, (place, is_inside) in places.items():
            with code.when(is_inside):
                self._buffer[place] = self._block[key].value

    def put(self, point: Point, value: Term) -> None:
        key = tuple([point.indices[loop].known or 0 for loop in self._plan.held])
        self._element = self._block[key]
        super().put(point, value)


def dense_sink(plan: Plan, buffer: Array, start: Array | Term) -> DenseSink:
    kind = BlockSink if plan.held else RunSink if plan.repeats_elements else DenseSink
    return kind(plan, buffer, start)


class _SparseSink(Sink):
    def __init__(self, plan: Plan, appender: Appender, start: Term) -> None:
        kernel, self._plan, self._appender, self._start = plan.kernel, plan, appender, start
        assert kernel.output.encoding
        self._subscripts = kernel.level_subscripts(kernel.output, kernel.output.encoding)
        self._accumulation = kernel.accumulation

    def _row(self, point: Point) -> AbstractContextManager[None]:
        return self._appender.row(list(map(point.of, self._subscripts[:-1])))

    def _append(self, point: Point, value: Term) -> None:
        self._appender.append(list(map(point.of, self._subscripts)), value)


class TermSink(_SparseSink):
    """Appends each term as its own entry. The caller sorts the entries and merges duplicates."""

    def put(self, point: Point, value: Term) -> None:
        self._append(point, value)


class OrderedSink(_SparseSink):
    """Appends entries in storage order. An element is stored if any of its terms was present."""

    @contextmanager
    def scope(self, depth: int, point: Point) -> Iterator[None]:
        if depth == self._plan.row_depth < self._plan.element_depth:
            with self._row(point):
                yield
            return
        if depth != self._plan.element_depth or self._accumulation is None:
            yield
            return
        code = point.code
        self._total, self._is_present = code.variable(self._start), code.variable(False)
        yield
        with code.when(self._is_present.value):
            self._append(point, self._total.value)

    def put(self, point: Point, value: Term) -> None:
        if self._accumulation is None:
            self._append(point, value)
        else:
            self._total.set(self._accumulation.step(self._total.value, value))
            self._is_present.set(True)


class WorkspaceSink(_SparseSink):
    """Accumulates a row in a dense workspace, and lists the coordinates that it has filled."""

    def __init__(self, plan: Plan, appender: Appender, start: Term) -> None:
        super().__init__(plan, appender, start)
        code, length = start.code, appender.storage.level_sizes[-1]
        #: The last row that filled each coordinate, so the workspace needs no clearing between
        #: rows.
        self._owners, self._number = Array.line(code, length).fill(), code.variable(0)
        if not appender.only_counts:
            self._totals = Array.line(code, length, start.value.type)
            self._filled = Array.line(code, length)

    @contextmanager
    def scope(self, depth: int, point: Point) -> Iterator[None]:
        if depth != self._plan.row_depth:
            yield
            return
        code = point.code
        self._number.add(1)
        self._count = code.variable(0)
        yield
        outer, count = list(map(point.of, self._subscripts[:-1])), self._count.value
        if self._appender.only_counts:
            with code.count(0, count) as at:
                self._appender.append([*outer, at], self._start)
            return
        sort_numbers(code, self._filled, count)
        with self._row(point), code.count(0, count) as at:
            self._appender.append([*outer, place := self._filled[at]], self._totals[place])

    def put(self, point: Point, value: Term) -> None:
        assert self._accumulation
        code, place = point.code, point.of(self._subscripts[-1])
        is_new = ~self._owners[place].equals(self._number.value)
        if self._appender.only_counts:
            self._owners[place] = self._number.value
            self._count.add(is_new.choose(1, 0))
            return
        with code.when(is_new):
            self._owners[place], self._totals[place] = self._number.value, self._start
            self._filled[self._count.value] = place
            self._count.add(1)
        self._totals[place] = self._accumulation.step(self._totals[place], value)
