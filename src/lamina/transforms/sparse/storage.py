"""Emits reads of a sparse tensor's levels. An out-of-range position or coordinate is a fault."""

import math
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import NamedTuple

from lamina import ir
from lamina.build.code import Code
from lamina.build.terms import Term
from lamina.dialects.sparse_tensor import Encoding, Format, encoding_of
from lamina.dialects.sparse_tensor.storage import FieldKind, fields
from lamina.rewrite.casts import cast
from lamina.transforms.sparse.arrays import Array, is_nonzero

_PREFETCHED_ENTRIES, _ENTRIES_IN_LINE = 384, 8


class PositionRange(NamedTuple):
    """A half-open range of positions in a level, also used for coordinates and loop bounds."""

    start: Term
    end: Term


class Entry(NamedTuple):
    coordinates: Sequence[Term]
    value: Term


def row_major(code: Code, coordinates: Sequence[Term], sizes: Sequence[Term]) -> Term:
    """Linearize coordinates in row-major order. Any extra trailing sizes are ignored."""
    position = code.term(0)
    for coordinate, size in zip(coordinates, sizes, strict=False):
        position = position * size + coordinate
    return position


def level_coordinates(encoding: Encoding, coordinates: Sequence[Term]) -> list[Term]:
    return [
        coordinates[dim] % block if is_inner else coordinates[dim] // block
        for dim, block, is_inner in encoding.axes
    ]


def dim_coordinates(code: Code, encoding: Encoding, coordinates: Sequence[Term]) -> list[Term]:
    found = code.terms([0] * encoding.dim_rank)
    for (dim, block, is_inner), coordinate in zip(encoding.axes, coordinates, strict=True):
        found[dim] += coordinate if is_inner else coordinate * block
    return found


def has_duplicates(encoding: Encoding) -> bool:
    """Return whether an encoding can store several entries with the same coordinates.

    A non-unique level does not count if a singleton level follows it and tells its repeats apart.
    """
    following = [level.format for level in encoding.levels[1:]] + [None]
    pairs = zip(encoding.levels, following, strict=True)
    return any(not level.unique and next is not Format.SINGLETON for level, next in pairs)


def is_sorted(encoding: Encoding) -> bool:
    return all(level.ordered for level in encoding.levels)


def is_canonical(encoding: Encoding) -> bool:
    """Return whether an encoding is sorted and duplicate-free, as merging and searching require."""
    return is_sorted(encoding) and not has_duplicates(encoding)


def is_list(encoding: Encoding) -> bool:
    """Return whether an encoding is an unordered COO, so entries can be appended in any order."""
    head, *rest = encoding.levels
    is_coo = head.has_positions and all(level.format is Format.SINGLETON for level in rest)
    return is_coo and not any(level.ordered for level in encoding.levels)


class Storage:
    """The sizes and arrays of a sparse tensor, with methods that emit code to traverse them."""

    values: Array

    def __init__(self, code: Code, type: ir.Type, sizes: Sequence[Term]) -> None:
        """Set up the sizes only. The caller must fill in the arrays."""
        encoding = encoding_of(type)
        assert encoding and isinstance(type, ir.TensorType)
        self.code, self.type, self.encoding, self.levels = code, type, encoding, encoding.levels
        self.sizes = [
            size if static == ir.DYNAMIC else code.term(static)
            for size, static in zip(sizes, type.shape, strict=True)
        ]
        self.level_sizes = [
            code.term(block) if is_inner else (self.sizes[dim] + (block - 1)) // block
            for dim, block, is_inner in encoding.axes
        ]
        self.positions: dict[int, Array] = {}
        self.coordinates: dict[int, Array] = {}
        #: Whether the code being emitted built these arrays itself, so that reads need no checks.
        self.is_trusted = True

    @staticmethod
    def of(code: Code, value: ir.Value) -> "Storage":
        assert isinstance(value.type, ir.TensorType)
        layout, sizes = fields(value.type), code.terms(value.type.shape)
        parts = list(zip(layout, cast(code.b, [value], [f.type for f in layout]), strict=True))
        for field, part in parts:
            if field.kind is FieldKind.SIZE:
                sizes[field.index] = code.term(part)
        storage = Storage(code, value.type, sizes)
        storage.is_trusted = False
        for field, part in parts:
            if field.kind is FieldKind.VALUES:
                storage.values = Array(code, part)
            elif field.kind is not FieldKind.SIZE:
                storage.arrays(field.kind)[field.index] = Array(code, part)
        return storage

    def arrays(self, kind: FieldKind) -> dict[int, Array]:
        if kind is FieldKind.VALUES:
            return {0: self.values}
        return self.positions if kind is FieldKind.POSITIONS else self.coordinates

    def as_value(self) -> ir.Value:
        parts = [
            self.sizes[index].value
            if kind is FieldKind.SIZE
            else self.arrays(kind)[index].as_tensor()
            for kind, index, _ in fields(self.type)
        ]
        return cast(self.code.b, parts, [self.type])[0]

    def retyped(self, type: ir.Type, sizes: Sequence[Term] | None = None) -> "Storage":
        """Return a storage of another type that shares these arrays."""
        other = Storage(self.code, type, self.sizes if sizes is None else sizes)
        other.positions, other.coordinates = dict(self.positions), dict(self.coordinates)
        other.values, other.is_trusted = self.values, self.is_trusted
        return other

    @property
    def most_entries(self) -> Term | None:
        """An upper bound on the number of entries, or None if there is no simple one.

        The parents of a loose compressed level may share children, which then count many times.
        """
        may_share = any(level.format is Format.LOOSE_COMPRESSED for level in self.levels[1:])
        return None if may_share else self.values.length

    def children(self, level: int, parents: PositionRange) -> PositionRange:
        """Return the positions in `level` below `parents`.

        Only a singleton level uses the whole range of parents. Other levels use just the first.
        """
        kind, parent = self.levels[level], parents.start
        if kind.format is Format.SINGLETON:
            return parents
        if not kind.has_positions:
            length = self.level_sizes[level] if kind.is_dense else kind.n
            return PositionRange(start := parent * length, start + length)
        at = parent * 2 if kind.format is Format.LOOSE_COMPRESSED else parent
        start, end = self.positions[level].index(at), self.positions[level].index(at + 1)
        if not self.is_trusted:
            fits = start.is_index_of(end + 1) & end.is_index_of(self.coordinates[level].length + 1)
            self.code.require(fits, "a sparse tensor's positions are out of order or out of range")
        return PositionRange(start, end)

    def coordinate(self, level: int, position: Term) -> Term:
        coordinate = self.coordinates[level].index(position)
        if not self.is_trusted:
            self.code.require(
                coordinate.is_index_of(self.level_sizes[level]),
                "a sparse tensor has a coordinate that is out of range",
            )
        return coordinate

    def prefetch(self, position: Term) -> None:
        """Prefetch the last level's coordinates and values ahead of `position`.

        Short rows confuse the hardware prefetcher.
        """
        ahead = position + _PREFETCHED_ENTRIES
        self.coordinates[len(self.levels) - 1].prefetch(ahead)
        self.values.prefetch(ahead)
        self.values.prefetch(ahead + _ENTRIES_IN_LINE)

    def prefetch_block(self, level: int, position: Term) -> None:
        """Prefetch the values ahead of `position`, in a sparse level that holds dense blocks."""
        length = math.prod(axis.block for axis in self.encoding.axes[level + 1 :])
        for offset in range(0, min(length, _PREFETCHED_ENTRIES // 4), _ENTRIES_IN_LINE):
            self.values.prefetch(position * length + (_PREFETCHED_ENTRIES + offset))

    def search(self, level: int, span: PositionRange, coordinate: Term) -> Term:
        """Return the first position of a sorted span whose coordinate is at least `coordinate`."""
        code = self.code
        low, high = code.variable(span.start), code.variable(span.end)
        with code.repeat(lambda: low.value < high.value):
            middle = (low.value + high.value) // 2
            is_before = self.coordinates[level].index(middle) < coordinate
            low.set(is_before.choose(middle + 1, low.value))
            high.set(is_before.choose(high.value, middle))
        return low.value

    def within(self, level: int, span: PositionRange, coordinates: PositionRange) -> PositionRange:
        """Return the positions of a sorted span whose coordinates lie in the given range."""
        start = self.search(level, span, coordinates.start)
        return PositionRange(
            start, self.search(level, PositionRange(start, span.end), coordinates.end)
        )

    def locate(self, level: int, span: PositionRange, coordinate: Term) -> PositionRange:
        """Return the positions of a sorted span that have the coordinate, which may be none."""
        if self.levels[level].is_dense:
            return PositionRange(position := span.start + coordinate, position + 1)
        if not self.levels[level].unique:
            return self.within(level, span, PositionRange(coordinate, coordinate + 1))
        start, stored = self.search(level, span, coordinate), self.coordinates[level]
        found = self.code.guarded(
            start < span.end, lambda: stored.index(start).equals(coordinate), False
        )
        return PositionRange(start, found.choose(start + 1, start))

    @contextmanager
    def entries(self, box: Sequence[PositionRange] = ()) -> Iterator[Entry]:
        """Loop over the stored entries in storage order, with their dimension coordinates.

        Entries outside `box`, a range of coordinates for each dimension, are skipped where that is
        cheap.
        """
        code, coordinates = self.code, list[Term]()
        position = code.term(0)
        with ExitStack() as loops:
            for level, kind in enumerate(self.levels):
                wanted = (
                    self._level_range(level, box[self.encoding.axes[level].dim]) if box else None
                )
                if kind.is_dense:
                    size = self.level_sizes[level]
                    first = position * size
                    coordinates.append(loops.enter_context(code.count(*(wanted or (0, size)))))
                    position = first + coordinates[-1]
                    continue
                if kind.format is not Format.SINGLETON:
                    span = self.children(level, PositionRange(position, position))
                    span = self.within(level, span, wanted) if wanted and kind.ordered else span
                    position = loops.enter_context(code.count(*span))
                coordinates.append(self.coordinate(level, position))
            coordinates = dim_coordinates(code, self.encoding, coordinates)
            loops.enter_context(code.when(self.holds(coordinates)))
            value = self.values[position]
            if self.is_padded:
                loops.enter_context(code.when(is_nonzero(value)))
            yield Entry(coordinates, value)

    def _level_range(self, level: int, coordinates: PositionRange) -> PositionRange | None:
        _, block, is_inner = self.encoding.axes[level]
        start, end = coordinates
        return None if is_inner else PositionRange(start // block, (end + (block - 1)) // block)

    @property
    def is_padded(self) -> bool:
        """Whether the last level is structured, so that its zeros are padding and not entries."""
        return self.levels[-1].format is Format.STRUCTURED

    def holds(self, coordinates: Sequence[Term]) -> Term:
        """Emit a test that coordinates are in bounds, since the last block may be partial."""
        return self.code.all(
            coordinates[dim] < self.sizes[dim]
            for dim, block, is_inner in self.encoding.axes
            if is_inner and (self.sizes[dim].known is None or (self.sizes[dim] % block).known)
        )
