"""Builds a sparse tensor from entries that arrive in the order of its levels.

The code that produces the entries runs twice, first to count and then to fill, unless a bound on
their number is known. So no array ever grows, and threads can fill their parts concurrently.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from lamina import ir
from lamina.build.code import Code
from lamina.build.terms import Term
from lamina.dialects.sparse_tensor import Encoding, Format
from lamina.transforms.sparse.arrays import Array, is_nonzero
from lamina.transforms.sparse.storage import PositionRange, Storage, row_major


class Part(NamedTuple):
    """One thread's chunk of the outermost level: chunk `number` out of `parts`."""

    number: Term
    parts: Term

    def of(self, size: Term) -> PositionRange:
        length = (size + self.parts - 1) // self.parts
        return PositionRange(start := (self.number * length).min(size), (start + length).min(size))


def _groups(encoding: Encoding) -> list[range]:
    """Return the groups of levels that share positions: a sparse level and its singleton levels."""
    found: list[range] = []
    for index, level in enumerate(encoding.levels):
        if level.format is Format.SINGLETON:
            found[-1] = range(found[-1].start, index + 1)
        elif not level.is_dense:
            found.append(range(index, index + 1))
    return found


def _fits(number: Term, width: int) -> Term:
    return number.is_index_of(1 << width) if 0 < width < 64 else number.code.term(True)


class Appender:
    """Emits the code that appends entries to a tensor's arrays, or that only counts them.

    `starts` has the first position to write in each group of levels.
    """

    def __init__(
        self,
        storage: Storage,
        starts: Sequence[Term],
        *,
        only_counts: bool = False,
        capacity: Term | None = None,
    ) -> None:
        self.storage, self.only_counts, self._capacity = storage, only_counts, capacity
        code, self._groups = storage.code, _groups(storage.encoding)
        self._is_in_row = False
        self._cursors = [code.variable(start) for start in starts]
        #: For each group, the parent position and the coordinates that were appended last.
        self._latest = [[code.variable(-1) for _ in range(len(g) + 1)] for g in self._groups]

    @property
    def ends(self) -> list[Term]:
        return [cursor.value for cursor in self._cursors]

    def append(self, coordinates: Sequence[Term], value: Term) -> None:
        """Append an entry, given its level coordinates."""
        storage, position = self.storage, self.storage.code.term(0)
        heads = {group.start: number for number, group in enumerate(self._groups)}
        for level, coordinate in enumerate(coordinates):
            if storage.levels[level].is_dense:
                position = position * storage.level_sizes[level] + coordinate
            elif level in heads:
                position = self._position(heads[level], position, coordinates)
        if not self.only_counts:
            storage.values[position] = value

    @contextmanager
    def row(self, outer: Sequence[Term]) -> Iterator[None]:
        """Wrap the appends of one row, so that its end position is written once and not per entry.

        A row is the entries that differ only in the last level.
        """
        self._is_in_row = bool(outer) and self._groups == [range(len(outer), len(outer) + 1)]
        yield
        if self._is_in_row and not self.only_counts:
            self.storage.positions[len(outer)][self.row_number(outer) + 1] = self.ends[0]
        self._is_in_row = False

    def row_number(self, outer: Sequence[Term]) -> Term:
        """Return a row's linear index, given its coordinates in the leading dense levels."""
        return row_major(self.storage.code, outer, self.storage.level_sizes)

    def _position(self, number: int, parent: Term, coordinates: Sequence[Term]) -> Term:
        storage, code = self.storage, self.storage.code
        group, cursor, latest = self._groups[number], self._cursors[number], self._latest[number]
        key = [parent, *coordinates[group.start : group.stop]]

        def repeats(length: int) -> Term:
            return code.all(map(Term.equals, key[:length], [old.value for old in latest]))

        is_last, position = group.stop == len(coordinates), cursor.value
        is_alone = len(group) > 1 and storage.levels[group.start].unique
        with code.when(code.term(True) if is_last else ~repeats(len(key))):
            if is_alone:
                message = "a singleton level cannot hold two entries under one unique coordinate"
                code.require(~repeats(2), message)
            if is_alone or not is_last:
                for old, new in zip(latest, key, strict=True):
                    old.set(new)
            cursor.add(1)
            if not self.only_counts:
                self._write(group, parent, position, coordinates)
        return position if is_last else cursor.value - 1

    def _write(self, group: range, parent: Term, at: Term, coordinates: Sequence[Term]) -> None:
        storage, code = self.storage, self.storage.code
        if self._capacity is not None:
            code.require(at < self._capacity, "a sparse tensor's positions are out of order")
        # All threads share the end position of level 0, so `_finish` writes it afterwards.
        if group.start and not self._is_in_row:
            storage.positions[group.start][parent + 1] = at + 1
        for level in group:
            self.write_coordinate(level, at, coordinates[level])

    def write_coordinate(self, level: int, at: Term, coordinate: Term) -> None:
        storage, width = self.storage, self.storage.encoding.crd_width
        if not _fits(storage.level_sizes[level] - 1, width).known:
            message = f"a coordinate overflows the {width} bits of the encoding's crdWidth"
            storage.code.require(_fits(coordinate, width), message)
        storage.coordinates[level][at] = coordinate


#: Emits the code that appends the entries: all of them, or those of one part.
Producer = Callable[[Appender, Part | None], None]


def build(
    code: Code,
    type: ir.Type,
    sizes: Sequence[Term],
    produce: Producer,
    *,
    most: Term | None = None,
    parts: Term | None = None,
) -> Storage:
    """Build a sparse tensor from the entries that `produce` appends in level order.

    `most` is an upper bound on the number of entries. `parts` is the number of chunks to produce in
    parallel, which must differ in their outermost coordinates.
    """
    wanted = Storage(code, type, sizes)
    plain = tuple(
        level._replace(format=Format.COMPRESSED, n=0, m=0) if level.format in _REPACKED else level
        for level in wanted.levels
    )
    encoding = wanted.encoding.replace(levels=plain)
    storage, groups = (
        Storage(code, wanted.type.replace(encoding=encoding), sizes),
        _groups(encoding),
    )
    zeros = code.terms([0] * len(groups))
    if parts is not None:
        counts = _fill_in_parts(storage, produce, parts)
    elif not groups or (most is not None and sum(map(len, groups)) == len(plain) - groups[0].start):
        allocate(storage, [code.term(0) if most is None else most] * len(groups))
        produce(appender := Appender(storage, zeros, capacity=most), None)
        _trim(storage, counts := appender.ends)
    else:
        produce(counter := Appender(storage, zeros, only_counts=True), None)
        allocate(storage, counts := counter.ends)
        produce(Appender(storage, zeros), None)
    for group, count in zip(groups, counts, strict=True):
        _finish(storage, group.start, count)
        if repack := _REPACKED.get(wanted.levels[group.start].format):
            repack(storage, group.start, wanted.levels[group.start].n)
    return storage.retyped(type)


def empty(code: Code, type: ir.Type, sizes: Sequence[Term]) -> Storage:
    return build(code, type, sizes, lambda *_: None, most=code.term(0))


def _fill_in_parts(storage: Storage, produce: Producer, parts: Term) -> list[Term]:
    code, numbers = storage.code, range(len(_groups(storage.encoding)))
    starts = Array.new(code, [parts, len(numbers)], ir.INDEX)
    with code.in_parallel(parts) as part:
        counter = Appender(storage, code.terms([0 for _ in numbers]), only_counts=True)
        produce(counter, Part(part, parts))
        for number in numbers:
            starts[part, number] = counter.ends[number]
    totals = [code.variable(0) for _ in numbers]
    with code.count(0, parts) as part:
        for number, total in enumerate(totals):
            count, starts[part, number] = starts[part, number], total.value
            total.add(count)
    allocate(storage, counts := [total.value for total in totals])
    with code.in_parallel(parts) as part:
        produce(Appender(storage, [starts[part, n] for n in numbers]), Part(part, parts))
    return counts


def allocate(storage: Storage, counts: Sequence[Term]) -> None:
    """Allocate a tensor's arrays, given the number of positions in each group of levels."""
    code, encoding, remaining = storage.code, storage.encoding, iter(counts)
    length = code.term(1)
    for index, level in enumerate(storage.levels):
        if level.is_dense:
            length = checked_product(length, storage.level_sizes[index])
            continue
        if level.has_positions:
            storage.positions[index] = Array.line(code, length + 1, encoding.pos_type).fill()
            length = next(remaining)
        storage.coordinates[index] = Array.line(code, length, encoding.crd_type)
    storage.values = Array.line(code, length, storage.type.element_type)
    if storage.levels[-1].is_dense:
        storage.values.fill()


def checked_product(count: Term, size: Term, what: str = "in its dense levels") -> Term:
    if count.known == 1:
        return size
    fits = count <= size.code.term(2**63 - 2) // size.max(1)
    size.code.require(fits, f"a sparse tensor has too many elements {what}")
    return size.code.term(0) if fits.known is False else count * size


def _trim(storage: Storage, counts: Sequence[Term]) -> None:
    for group, count in zip(_groups(storage.encoding), counts, strict=True):
        for level in group:
            storage.coordinates[level] = storage.coordinates[level].head(count)
        if group.stop < len(storage.levels):
            storage.positions[group.stop] = storage.positions[group.stop].head(count + 1)
        else:
            storage.values = storage.values.head(count)


def require_positions(storage: Storage, count: Term) -> None:
    width = storage.encoding.pos_width
    message = f"a position overflows the {width} bits of the encoding's posWidth"
    storage.code.require(_fits(count, width), message)


def _finish(storage: Storage, level: int, count: Term) -> None:
    require_positions(storage, count)
    if not level:
        storage.positions[level][1] = count
    elif storage.levels[level - 1].is_dense and count.known != 0:
        storage.code.call(_carry_positions, storage.positions[level].value)


def _carry_positions(code: Code, buffer: ir.Value) -> None:
    """Fill in the end position of each parent with no entries, from that of the previous parent."""
    positions, end = Array(code, buffer), code.variable(0)
    with code.count(0, positions.length) as at:
        end.set(end.value.max(positions.index(at)))
        positions[at] = end.value


def _loosen(storage: Storage, level: int, _: int) -> None:
    code, tight = storage.code, storage.positions[level]
    parents = tight.length - 1
    loose = storage.positions[level] = Array.line(code, parents * 2, tight.element_type)
    with code.count(0, parents) as parent:
        loose[parent * 2], loose[parent * 2 + 1] = tight[parent], tight[parent + 1]


def _pad(storage: Storage, level: int, n: int) -> None:
    """Repack a compressed level as a structured one, with exactly `n` entries under each parent.

    Each parent keeps its nonzeros, and gets zeros at its first unused coordinates.
    """
    code, old = storage.code, storage.coordinates[level]
    parents = storage.positions[level].length - 1
    coordinates = Array.line(code, parents * n, old.element_type)
    values = Array.line(code, parents * n, storage.values.element_type)
    with code.count(0, parents) as parent:
        start, end = storage.children(level, PositionRange(parent, parent))
        spare, read, written = code.variable(n), code.variable(start), code.variable(parent * n)
        with code.count(start, end) as at:
            spare.add(is_nonzero(storage.values[at]).choose(-1, 0))
        fits = spare.value.is_index_of(n + 1) & (storage.level_sizes[level] > n - 1)
        code.require(fits, f"a structured level has a block that cannot be stored as {n} entries")
        with code.count(0, storage.level_sizes[level]) as coordinate:
            at = read.value
            is_stored = code.guarded(at < end, lambda: old.index(at).equals(coordinate), False)
            zero = code.zero(values.element_type)
            value = code.guarded(is_stored, lambda: storage.values[at], zero)
            read.add(is_stored.choose(1, 0))
            with code.when((matters := is_nonzero(value)) | (spare.value > 0)):
                coordinates[written.value], values[written.value] = coordinate, value
                written.add(1)
                spare.add(matters.choose(0, -1))
    del storage.positions[level]
    storage.coordinates[level], storage.values = coordinates, values


#: Levels of these formats are built as compressed levels, and then repacked by these functions.
_REPACKED = {Format.LOOSE_COMPRESSED: _loosen, Format.STRUCTURED: _pad}
