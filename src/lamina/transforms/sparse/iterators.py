"""Lowers `sparse_tensor.iterate` and `coiterate`, the loops that a program writes over levels.

An iterator becomes a range of positions in the last level of its iteration space.
"""

from collections.abc import Sequence
from contextlib import ExitStack
from functools import reduce

from lamina import ir
from lamina.build.code import Code, Variable
from lamina.build.terms import Term
from lamina.dialects import sparse_tensor
from lamina.dialects.sparse_tensor import Format
from lamina.rewrite.casts import cast
from lamina.transforms.sparse.storage import PositionRange, Storage


def _span_of(code: Code, iterator: ir.Value) -> PositionRange:
    return PositionRange(*code.terms(cast(code.b, [iterator], [ir.INDEX, ir.INDEX])))


def _opened(code: Code, space: ir.Value) -> tuple[Storage, range, PositionRange]:
    """Return an iteration space's storage, its levels, and the parent positions above them."""
    op = space.op
    if not isinstance(op, sparse_tensor.ExtractIterSpace):
        raise ir.Refusal("it needs spaces that come straight from extract_iteration_space")
    storage = Storage.of(code, op.tensor)
    if op.hi_lvl > len(storage.levels):
        raise ir.Refusal(f"its tensor has no level {op.hi_lvl - 1}")
    parents = (
        _span_of(code, op.parent_iter) if op.parent_iter else PositionRange(*code.terms([0, 1]))
    )
    if op.parent_iter:
        _require_inside(storage, op.lo_lvl, parents)
    return storage, range(op.lo_lvl, op.hi_lvl), parents


def _require_inside(storage: Storage, levels: int, span: PositionRange) -> None:
    """Check that an iterator is in bounds, since its type does not say which tensor it is from."""
    count = storage.code.term(1)
    for index, level in enumerate(storage.levels[:levels]):
        is_dense = level.is_dense
        count = (
            count * storage.level_sizes[index] if is_dense else storage.coordinates[index].length
        )
    storage.code.require(span.end <= count, "an iterator is of another sparse tensor")


class _Cursor:
    """A mutable position in one level, which runs over the children of the given parents."""

    def __init__(self, storage: Storage, level: int, parents: PositionRange) -> None:
        self._storage, self._level = storage, level
        self._span = storage.children(level, parents)
        self.at = storage.code.variable(self._span.start)

    def is_valid(self) -> Term:
        return self.at.value < self._span.end

    def coordinate(self) -> Term:
        if self._storage.levels[self._level].is_dense:
            return self.at.value - self._span.start
        return self._storage.coordinate(self._level, self.at.value)

    def take(self, coordinate: Term) -> PositionRange:
        """Advance past the current entry, and return the positions passed.

        If the next level is a singleton, also pass the following entries with the same coordinate.
        """
        storage, start = self._storage, self.at.value
        self.at.add(1)
        if any(level.format is Format.SINGLETON for level in storage.levels[self._level + 1 :][:1]):
            code = storage.code

            def repeats() -> Term:
                return self.coordinate().equals(coordinate)

            with code.repeat(lambda: code.guarded(self.is_valid(), repeats, False)):
                self.at.add(1)
        return PositionRange(start, self.at.value)


def _run_case(
    op: sparse_tensor.SpaceLoop,
    region: ir.Region,
    carried: Sequence[Variable],
    coordinates: Sequence[Term],
    spans: Sequence[PositionRange],
) -> None:
    code = coordinates[0].code
    named = [at for level, at in enumerate(coordinates) if op.crd_used_lvls >> level & 1]
    iterators = [
        cast(code.b, [span.start.value, span.end.value], [argument.type])[0]
        for span, argument in zip(spans, op.split_arguments(region)[2], strict=True)
    ]
    code.inline(region, [*(variable.value for variable in carried), *named, *iterators], carried)


def iterate(code: Code, op: sparse_tensor.Iterate) -> list[ir.Value]:
    storage, levels, span = _opened(code, op.iter_space)
    carried, coordinates = [code.variable(init) for init in op.init_args], list[Term]()
    with ExitStack() as loops:
        for level in levels:
            cursor = _Cursor(storage, level, span)
            loops.enter_context(code.repeat(cursor.is_valid))
            coordinates.append(cursor.coordinate())
            span = cursor.take(coordinates[-1])
        _run_case(op, op.region, carried, coordinates, [span])
    return [variable.value.value for variable in carried]


def coiterate(code: Code, op: sparse_tensor.CoIterate) -> list[ir.Value]:
    cursors = []
    for space in op.iter_spaces:
        storage, levels, parents = _opened(code, space)
        if len(levels) > 1 or not storage.levels[levels.start].ordered:
            raise ir.Refusal("it needs spaces of one level, which is ordered")
        cursors.append(_Cursor(storage, levels.start, parents))
    carried = [code.variable(init) for init in op.init_args]
    cases = sorted(zip(op.case_spaces, op.regions, strict=True), key=lambda case: -len(case[0]))

    def may_match() -> Term:
        valid = [cursor.is_valid() for cursor in cursors]
        return code.any(valid) & code.any(code.all(valid[at] for at in case) for case, _ in cases)

    with code.repeat(may_match):
        heads = [code.guarded(c.is_valid(), c.coordinate, 2**63 - 1) for c in cursors]
        least, spans = reduce(Term.min, heads), []
        present = [head.equals(least) for head in heads]
        for cursor, is_present in zip(cursors, present, strict=True):
            start = cursor.at.value
            with code.when(is_present):
                cursor.take(least)
            spans.append(PositionRange(start, cursor.at.value))
        is_open = code.term(True)
        for case, region in cases:
            matches = is_open & code.all(present[at] for at in case)
            with code.when(matches):
                _run_case(op, region, carried, [least], [spans[at] for at in case])
            is_open &= ~matches
    return [variable.value.value for variable in carried]


def extract_value(code: Code, op: sparse_tensor.ExtractVal) -> list[ir.Value]:
    storage, span = Storage.of(code, op.tensor), _span_of(code, op.iterator)
    _require_inside(storage, len(storage.levels), span)
    return [storage.values[span.start].value]
