"""Builds a tensor such as CSR from entries that are sorted within each row, with rows interleaved.

Counting the entries of each row determines where they go, so they need no buffering or sorting.
"""

from collections.abc import Sequence
from functools import reduce

from lamina import ir
from lamina.build.code import Code
from lamina.build.terms import Term
from lamina.dialects.sparse_tensor import Encoding, Format
from lamina.transforms.sparse.arrays import Array
from lamina.transforms.sparse.building import (
    Appender,
    Producer,
    allocate,
    checked_product,
    require_positions,
)
from lamina.transforms.sparse.storage import Storage


def has_dense_rows(encoding: Encoding) -> bool:
    """Return whether an encoding is one or more dense levels and then a compressed one, as CSR."""
    *outer, last = encoding.levels
    return bool(outer) and all(each.is_dense for each in outer) and last.format is Format.COMPRESSED


class _RowAppender(Appender):
    def __init__(self, storage: Storage, cursors: Array, *, only_counts: bool) -> None:
        super().__init__(storage, [storage.code.term(0)], only_counts=only_counts)
        self._row_cursors = cursors

    def append(self, coordinates: Sequence[Term], value: Term) -> None:
        cursors, level = self._row_cursors, len(coordinates) - 1
        at = cursors[row := self.row_number(coordinates[:-1])]
        cursors[row] = at + 1
        if not self.only_counts:
            self.write_coordinate(level, at, coordinates[level])
            self.storage.values[at] = value


def build_by_rows(code: Code, type: ir.Type, sizes: Sequence[Term], produce: Producer) -> Storage:
    storage, total = Storage(code, type, sizes), code.variable(0)
    cursors = Array.line(code, rows := reduce(checked_product, storage.level_sizes[:-1])).fill()
    produce(_RowAppender(storage, cursors, only_counts=True), None)
    with code.count(0, rows) as row:
        count, cursors[row] = cursors[row], total.value
        total.add(count)
    require_positions(storage, total.value)
    allocate(storage, [total.value])
    produce(_RowAppender(storage, cursors, only_counts=False), None)
    with code.count(0, rows) as row:
        storage.positions[len(storage.levels) - 1][row + 1] = cursors[row]
    return storage
