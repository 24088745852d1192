"""Converts between a list of entries and the storage arrays of any sparse encoding, with NumPy."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from lamina import ir
from lamina.dialects.sparse_tensor import Encoding, Format
from lamina.runtime.arguments import Array

_MAX_POSITIONS = 2**62


class Entries(NamedTuple):
    #: An array for each dimension, or for each level.
    coordinates: Sequence[Array]
    values: Array

    def at(self, places: Array) -> "Entries":
        return Entries([array[places] for array in self.coordinates], self.values[places])


def is_rising(keys: Sequence[Array]) -> bool:
    """Whether the entries that these arrays describe are sorted and have no duplicates."""
    rises = keys[-1][1:] > keys[-1][:-1]
    for key in reversed(keys[:-1]):
        rises = (key[1:] > key[:-1]) | ((key[1:] == key[:-1]) & rises)
    return bool(rises.all())


def _starts_run(keys: Sequence[Array]) -> Array:
    starts = np.ones(len(keys[0]), bool)
    starts[1:] = np.logical_or.reduce([key[1:] != key[:-1] for key in keys])
    return starts


def _canonical(entries: Entries) -> Entries:
    if is_rising(entries.coordinates):
        return entries
    entries = entries.at(np.lexsort(entries.coordinates[::-1]))
    starts = np.flatnonzero(_starts_run(entries.coordinates))
    sums = np.add.reduceat(entries.values, starts, dtype=entries.values.dtype)
    return Entries([array[starts] for array in entries.coordinates], sums)


def _padded(table: Array, n: int) -> list[Array]:
    """Return the coordinates and values that store each row as exactly `n` entries.

    A row keeps its nonzeros, and is padded with its first zeros.
    """
    is_zero = table == 0
    spare = n - np.count_nonzero(~is_zero, axis=1, keepdims=True)
    if ((spare < 0) | (table.shape[1] < n)).any():
        raise ir.Error(f"has a block that its structured level cannot store as {n} entries")
    is_kept = ~is_zero | (np.cumsum(is_zero, axis=1) <= spare)
    return [np.nonzero(is_kept)[1], table[is_kept]]


def pack(encoding: Encoding, shape: Sequence[int], entries: Entries) -> list[Array]:
    """Pack entries into an encoding's position, coordinate and value arrays, in `fields` order.

    Duplicates are summed. The indices are not yet converted to the encoding's widths.
    """
    dims = [array.astype(np.int64, copy=False) for array in entries.coordinates]
    keys = [dims[d] % block if inner else dims[d] // block for d, block, inner in encoding.axes]
    coordinates, values = _canonical(Entries(keys, entries.values))
    levels, sizes = encoding.levels, encoding.level_shape(shape)
    #: Each entry's position in the current level, and the number of positions in that level.
    places, count = np.zeros(len(values), np.int64), 1
    arrays: list[Array] = []
    for index, level in enumerate(levels):
        if level.is_dense or level.format is Format.STRUCTURED:
            if (count := count * sizes[index]) > _MAX_POSITIONS:
                raise ir.Error("has too many elements in its dense levels")
            places = places * sizes[index] + coordinates[index]
        elif level.has_positions:
            end = index + 1
            while end < len(levels) and levels[end].format is Format.SINGLETON:
                end += 1
            is_new = _starts_run([places, *coordinates[index:end]])
            if level.unique and (is_new != _starts_run([places, coordinates[index]])).any():
                raise ir.Error("has two entries where a singleton level can store only one")
            ends = np.cumsum(np.bincount(places[is_new] + 1, minlength=count + 1))
            is_loose = level.format is Format.LOOSE_COMPRESSED
            arrays.append(np.repeat(ends, 2)[1:-1] if is_loose else ends)
            arrays += (array[is_new] for array in coordinates[index:end])
            places, count = np.cumsum(is_new) - 1, int(ends[-1])
    stored = np.zeros(count, values.dtype)
    stored[places] = values
    if levels[-1].format is Format.STRUCTURED:
        return _padded(stored.reshape(math.prod(sizes[:-1]), sizes[-1]), levels[-1].n)
    return [*arrays, stored]


def _spans(
    encoding: Encoding, index: int, size: int, parents: Array, rest: Iterator[Array]
) -> tuple[Array, Array]:
    """Return where each parent's children start in level `index`, and how many it has."""
    level = encoding.levels[index]
    if level.has_positions:
        positions = next(rest).astype(np.int64)
        at = parents * 2 if level.format is Format.LOOSE_COMPRESSED else parents
        return positions[at], positions[at + 1] - positions[at]
    length = size if level.is_dense else 1 if level.format is Format.SINGLETON else level.n
    return parents * length, np.full(len(parents), length)


def unpack(encoding: Encoding, shape: Sequence[int], arrays: Sequence[Array]) -> Entries:
    """Return the stored entries in storage order, without the zeros of a dense last level.

    The zeros that pad a structured last level are dropped too.
    """
    rest, places, keys = iter(arrays), np.zeros(1, np.int64), list[Array]()
    for index, size in enumerate(encoding.level_shape(shape)):
        starts, lengths = _spans(encoding, index, size, places, rest)
        offsets = np.arange(lengths.sum()) - np.repeat(np.cumsum(lengths) - lengths, lengths)
        places = np.repeat(starts, lengths) + offsets
        keys = [np.repeat(key, lengths) for key in keys]
        keys.append(offsets if encoding.levels[index].is_dense else next(rest)[places])
    dims = [np.zeros(len(places), np.int64) for _ in shape]
    for (dim, block, is_inner), key in zip(encoding.axes, keys, strict=True):
        dims[dim] += key.astype(np.int64) * (1 if is_inner else block)
    entries, last = Entries(dims, next(rest)[places]), encoding.levels[-1]
    is_kept = np.logical_and.reduce([dim < size for dim, size in zip(dims, shape, strict=True)])
    if last.is_dense or last.format is Format.STRUCTURED:
        is_kept &= entries.values != 0
    return entries.at(is_kept)
