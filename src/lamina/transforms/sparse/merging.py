"""Emits one loop of a kernel, which merges the coordinates of the sparse levels that drive it."""

from collections.abc import Callable, Mapping
from functools import reduce
from typing import NamedTuple

from lamina.build.code import Code
from lamina.build.terms import Term
from lamina.transforms.sparse.storage import PositionRange, Storage


class Cursor(NamedTuple):
    """The position in a sparse operand that the enclosing loops have reached."""

    #: The next level to descend into. `parents` are positions in the level above it.
    level: int
    parents: PositionRange
    is_present: Term
    #: Whether the position is safe to load from even when no entry is present.
    is_readable: bool = False


Cursors = Mapping[int, Cursor]


class Walker:
    """Steps through the positions of one level that lie in a loop's range."""

    def __init__(
        self,
        storage: Storage,
        level: int,
        span: PositionRange,
        stride: int,
        offset: Term,
        window: PositionRange | None,
        *,
        singly: bool,
    ) -> None:
        """With `singly`, positions that repeat a coordinate are visited one by one.

        If `span` was found by a search, `window` is the range of coordinates that was searched for.
        """
        self.storage, self.level, self._stride, self._offset = storage, level, stride, offset
        self.is_unique = singly or storage.levels[level].unique
        self._code, self.end, self._window = storage.code, span.end, window
        self.position = self._code.variable(span.start)

    @property
    def is_plain(self) -> bool:
        """Whether each position corresponds to exactly one iteration of the loop."""
        return self._stride == 1 and self.is_unique

    def cursor_at(self, position: Term, is_present: bool = True) -> Cursor:
        return Cursor(
            self.level + 1, PositionRange(position, position + 1), self._code.term(is_present)
        )

    @property
    def has_more(self) -> Term:
        return self.position.value < self.end

    def index_at(self, position: Term) -> tuple[Term, Term]:
        """Return the loop index for a position, and whether the stride lands on its coordinate."""
        coordinate = self.storage.coordinate(self.level, position)
        if self._window:
            start, end = self._window
            is_inside = (coordinate - start).is_index_of(end - start)
            self._code.require(is_inside, "an ordered level of a sparse tensor is not sorted")
        distance = coordinate - self._offset
        return distance // self._stride, (distance % self._stride).equals(0)

    def shift(self) -> Term:
        """Return the distance from the previous row's last coordinate to this row's last.

        The row must not be empty, and the walker must still be at its start.
        """
        stored = self.storage.coordinates[self.level]
        return stored.index(self.end - 1) - stored.index((self.position.value - 1).max(0))

    def skip_misses(self) -> None:
        """Advance past the positions whose coordinates the loop's stride steps over."""
        if self._stride > 1:
            code, at = self._code, self.position
            with code.repeat(
                lambda: code.guarded(self.has_more, lambda: ~self.index_at(at.value)[1], False)
            ):
                at.add(1)

    def take(self, is_here: Term) -> Cursor:
        """Advance past the current coordinate if `is_here`, and return a cursor for it."""
        code, at, start = self._code, self.position, self.position.value
        if self.is_unique:
            at.add(is_here.choose(1, 0))
        else:
            stored = self.storage.coordinates[self.level]

            def repeats() -> Term:
                return stored.index(at.value).equals(stored.index(start))

            with (
                code.when(is_here),
                code.repeat(lambda: code.guarded(self.has_more, repeats, False)),
            ):
                at.add(1)
        return Cursor(self.level + 1, PositionRange(start, at.value), is_here)


class Merge(NamedTuple):
    """A loop over `bounds` that advances its walkers together, and calls `visit` for its body."""

    code: Code
    bounds: PositionRange
    #: The walker of each operand that drives the loop.
    walkers: Mapping[int, Walker]
    #: Emits a test of whether an iteration can produce a value, given which walkers have an entry.
    matters: Callable[[dict[int, Term]], Term]
    visit: Callable[[Term, Cursors], None]

    def emit(self, *, is_innermost: bool) -> None:
        walkers = list(self.walkers.values())
        is_dense = self._matters_with()
        if not walkers:
            with self.code.count(*self.bounds) as index:
                self.visit(index, {})
        elif is_dense.known is not False:
            self._any_number(is_dense)
        elif len(walkers) == 1 and walkers[0].is_unique:
            self._rest_of(*self.walkers)
        elif len(walkers) == 2 and is_innermost and all(walker.is_plain for walker in walkers):
            self._pair()
        else:
            self._any_number(is_dense)

    def _matters_with(self, *present: int) -> Term:
        return self.matters({o: self.code.term(o in present) for o in self.walkers})

    def _visit_with(self, index: Term, positions: Mapping[int, Term]) -> None:
        cursors = {
            operand: walker.cursor_at(positions.get(operand, walker.end), operand in positions)
            for operand, walker in self.walkers.items()
        }
        self.visit(index, cursors)

    def _rest_of(self, operand: int) -> None:
        code, walker = self.code, self.walkers[operand]
        if (matters := self._matters_with(operand)).known is not False:
            with code.when(matters), code.count(walker.position.value, walker.end) as position:
                index, is_hit = walker.index_at(position)
                with code.when(is_hit):
                    self._visit_with(index, {operand: position})

    def _pair(self) -> None:
        """Emit a two-way merge, the most common kind.

        Each case gets its own copy of the body, which then needs few tests.
        """
        code, ((first, left), (second, right)) = self.code, self.walkers.items()

        def take(index: Term, *operands: int) -> None:
            positions = {operand: self.walkers[operand].position for operand in operands}
            self._visit_with(index, {operand: at.value for operand, at in positions.items()})
            for position in positions.values():
                position.add(1)

        def take_lesser(x: Term, y: Term) -> None:
            with code.when(x < y, lambda: take(y, second)):
                take(x, first)

        def with_branch(x: Term, y: Term) -> None:
            with code.when(x.equals(y), lambda: take_lesser(x, y)):
                take(x, first, second)

        def without_branch(x: Term, y: Term) -> None:
            cursors = {first: left.take(x <= y), second: right.take(y <= x)}
            self.visit(x.min(y), {o: c._replace(is_readable=True) for o, c in cursors.items()})

        def merge(step: Callable[[Term, Term], None]) -> None:
            with code.repeat(lambda: left.has_more & right.has_more):
                step(*(walker.index_at(walker.position.value)[0] for walker in (left, right)))

        if all(self._matters_with(operand).known for operand in self.walkers):
            # Branching on the smaller coordinate predicts badly, unless both rows are shifted
            # equally from their previous rows, as in banded matrices and stencils.
            is_predictable = code.guarded(
                left.has_more & right.has_more, lambda: left.shift().equals(right.shift()), False
            )
            with code.when(is_predictable, lambda: merge(without_branch)):
                merge(with_branch)
        else:
            merge(without_branch)
        self._rest_of(first)
        self._rest_of(second)

    def _any_number(self, is_dense: Term) -> None:
        """Emit a general merge of any number of walkers.

        `is_dense` says whether the loop must also visit the indices at which no walker has an
        entry.
        """
        code, walkers, end = self.code, self.walkers, self.bounds.end
        following = code.variable(self.bounds.start)

        def goes_on() -> Term:
            if is_dense.known:
                return following.value < end
            left = self.matters({operand: walker.has_more for operand, walker in walkers.items()})
            return left if is_dense.known is False else is_dense.choose(following.value < end, left)

        def head(operand: int, walker: Walker) -> Term:
            is_needed = self._matters_with(*walkers.keys() - {operand}).known is False
            has_more = code.term(True) if is_needed else walker.has_more
            return code.guarded(has_more, lambda: walker.index_at(walker.position.value)[0], end)

        for walker in walkers.values():
            walker.skip_misses()
        with code.repeat(goes_on):
            heads = {operand: head(operand, walker) for operand, walker in walkers.items()}
            least = following.value if is_dense.known else reduce(Term.min, heads.values())
            index = is_dense.choose(following.value, least)
            self.visit(
                index, {o: walker.take(heads[o].equals(index)) for o, walker in walkers.items()}
            )
            for walker in walkers.values():
                walker.skip_misses()
            if is_dense.known is not False:
                following.add(1)
