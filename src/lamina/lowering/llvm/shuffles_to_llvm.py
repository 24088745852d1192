"""Lowers the vector ops that only move elements to shuffles of rows."""

from collections.abc import Sequence

from lamina import ir
from lamina.dialects import llvm, vector
from lamina.dialects.vector.base import Position, linearize, shape_of
from lamina.lowering.llvm import values
from lamina.rewrite import Converter, Outcome, RuleSet

RULES = RuleSet()
rule = RULES.add
#: The source of a lane: `(row, lane number)`, `(scalar, None)`, or None for poison.
_Lane = tuple[ir.Value, int | None] | None
#: The widest piece of a register within which every processor shuffles cheaply.
_SEGMENT_BITS = 128


def _width(row: ir.Value) -> int:
    return shape_of(row.type)[0]


def _shuffle(b: ir.Builder, first: ir.Value, second: ir.Value, mask: Sequence[int]) -> ir.Value:
    is_same = list(mask) == list(range(_width(first)))
    return first if is_same else b(llvm.ShuffleVector(first, second, mask))


def _gather_lanes(b: ir.Builder, type: ir.VectorType, lanes: Sequence[_Lane]) -> ir.Value:
    sources = list(dict.fromkeys(lane[0] for lane in lanes if lane))
    is_row = [isinstance(source.type, ir.VectorType) for source in sources]
    if is_row == [False]:
        return values.splat(b, sources[0], type)
    if all(is_row) and len(sources) <= 2 and len({source.type for source in sources}) == 1:
        width = _width(sources[0])
        mask = [sources.index(x[0]) * width + (x[1] or 0) if x else -1 for x in lanes]
        return _shuffle(b, sources[0], sources[-1], mask)
    row = b(llvm.Poison(type))
    for position, lane in enumerate(lanes):
        if lane:
            row = b(
                llvm.InsertElement(row, _scalar(b, *lane), values.constant(b, position, ir.I32))
            )
    return row


def _scalar(b: ir.Builder, source: ir.Value, lane: int | None) -> ir.Value:
    if lane is None:
        return source
    return b(llvm.ExtractElement(source, values.constant(b, lane, ir.I32)))


def _select_row(rw: Converter, op: vector.Extract | vector.Insert, at: Position) -> ir.Value | None:
    """Return an i1 for whether the op's position selects the row `at`, or None if it never can."""
    condition = values.constant(rw, 1, ir.I1)
    for index, number in zip(op.position, at, strict=False):
        if isinstance(index, ir.Value):
            matches = rw(llvm.ICmp("eq", rw.converted(index), values.constant(rw, number)))
            condition = rw(llvm.And(condition, matches))
        elif index != number:
            return None
    return condition


def _lane_index(rw: Converter, op: vector.Extract | vector.Insert) -> ir.Value:
    index = op.position[-1] if op.position else 0
    return values.constant(rw, index) if isinstance(index, int) else rw.converted(index)


def _names_a_lane(whole: ir.Value, op: vector.Extract | vector.Insert) -> bool:
    """Whether the position indexes a scalable dimension that is not the last."""
    return any(vector.type_of(whole).scalable[:-1][: len(op.static_position)])


@rule(vector.Extract)
def _extract(op: vector.Extract, rw: Converter) -> Outcome:
    source, type = rw.converted(op.source), rw.types(op.result.type)
    if op.is_poisoned:
        return llvm.Poison(type)
    if _names_a_lane(op.source, op):
        return None
    depth = max(0, vector.type_of(op.source).rank - 1)
    outer = op.static_position[:depth]
    if ir.DYNAMIC in outer:
        part = values.extract(rw, source, [0] * len(outer))
        for at in dict.fromkeys(at[: len(outer)] for at in values.row_positions(source.type)):
            if is_chosen := _select_row(rw, op, at):
                part = rw(llvm.Select(is_chosen, values.extract(rw, source, at), part))
    else:
        part = values.extract(rw, source, outer)
    if len(op.static_position) < vector.type_of(op.source).rank:
        return part
    element = rw(llvm.ExtractElement(part, _lane_index(rw, op)))
    return values.splat(rw, element, type) if isinstance(type, ir.VectorType) else element


@rule(vector.Insert)
def _insert(op: vector.Insert, rw: Converter) -> Outcome:
    value, whole, rank = rw.converted(op.value), rw.converted(op.dest), vector.type_of(op.dest).rank
    if op.is_poisoned:
        return llvm.Poison(whole.type)
    if _names_a_lane(op.dest, op):
        return None
    outer = op.static_position[: max(0, rank - 1)]

    def updated(at: Position) -> ir.Value:
        if len(op.static_position) < rank:
            return value
        return rw(llvm.InsertElement(values.extract(rw, whole, at), value, _lane_index(rw, op)))

    if ir.DYNAMIC not in outer:
        return values.insert(rw, whole, outer, updated(outer))
    for at in dict.fromkeys(at[: len(outer)] for at in values.row_positions(whole.type)):
        if is_chosen := _select_row(rw, op, at):
            part = rw(llvm.Select(is_chosen, updated(at), values.extract(rw, whole, at)))
            whole = values.insert(rw, whole, at, part)
    return whole


@rule(vector.Transpose)
def _square_transpose(op: vector.Transpose, rw: Converter) -> Outcome:
    """Transpose an n x n vector in log n rounds of n shuffles, each a single instruction."""
    type = vector.type_of(op.source)
    side = type.shape[-1] if type.rank else 0
    if (
        op.permutation != (1, 0)
        or type.shape != (side, side)
        or side.bit_count() != 1
        or type.is_scalable
    ):
        return None
    rows = values.rows(rw, rw.converted(op.source))
    segment = min(side, max(1, _SEGMENT_BITS >> (ir.bit_width(type.element_type) - 1).bit_length()))
    # Zipping rows, round after round, transposes the squares that fit in a segment.
    for _ in range(segment.bit_length() - 1):
        zipped = []
        for row in range(side):
            first, half = row // segment * segment + row % segment // 2, row % 2 * segment // 2
            mask = [
                lane // segment * segment + half + lane % segment // 2 + lane % 2 * side
                for lane in range(side)
            ]
            zipped.append(_shuffle(rw, rows[first], rows[first + segment // 2], mask))
        rows = zipped
    # Unzipping whole segments does the same for the grid of those squares.
    count = side // segment
    for _ in range(count.bit_length() - 1):
        unzipped = []
        for row in range(side):
            is_odd, pair = divmod(row // segment, count // 2)
            first = 2 * pair * segment + row % segment
            mask = [
                (lane // segment * 2 + is_odd) * segment + lane % segment for lane in range(side)
            ]
            unzipped.append(_shuffle(rw, rows[first], rows[first + segment], mask))
        rows = unzipped
    return values.from_rows(rw, rw.types(op.result.type), rows)


@rule(vector.Rearranging)
def _rearrange(op: vector.Rearranging, rw: Converter) -> Outcome:
    result, type = vector.type_of(op.results[0]), rw.types(op.results[0].type)
    row_type = values.row_type(type)
    assert isinstance(row_type, ir.VectorType)
    if isinstance(op, vector.Broadcast) and not isinstance(op.source.type, ir.VectorType):
        row = values.splat(rw, rw.converted(op.source), row_type)
        return values.from_rows(rw, type, [row] * len(values.row_positions(type)))
    if any(vector.is_scalable(value.type) for value in (*op.sources, *op.results)):
        return None
    rows = {source: values.rows(rw, rw.converted(source)) for source in op.sources}

    def lane(position: Position) -> _Lane:
        if (origin := op.origin(position)) is None:
            return None
        source, at = origin
        if not isinstance(source.type, ir.VectorType):
            return rows[source][0], None
        return rows[source][linearize(at[:-1], source.type.shape[:-1])], at[-1] if at else 0

    ends = [(end,) for end in range(result.shape[-1])] if result.rank else [()]
    made: dict[tuple[_Lane, ...], ir.Value] = {}
    needed = [tuple(lane((*at, *end)) for end in ends) for at in values.row_positions(type)]
    for lanes in dict.fromkeys(needed):
        made[lanes] = _gather_lanes(rw, row_type, lanes)
    return values.from_rows(rw, type, [made[lanes] for lanes in needed])


@rule(vector.Deinterleave)
def _deinterleave(op: vector.Deinterleave, rw: Converter) -> Outcome:
    if vector.is_scalable(op.source.type):
        return None
    rows, type = values.rows(rw, rw.converted(op.source)), rw.types(op.even.type)
    masks = [range(start, _width(rows[0]), 2) for start in (0, 1)]
    return [values.from_rows(rw, type, [_shuffle(rw, r, r, mask) for r in rows]) for mask in masks]
