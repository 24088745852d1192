"""Lowers vectors with a scalable dimension to llvm ops on the rows along that dimension.

LLVM cannot shuffle such rows freely. Most ops only pick whole rows, and the rest have intrinsics.
"""

from collections.abc import Sequence
from math import gcd, prod

from lamina import ir
from lamina.dialects import llvm, vector
from lamina.dialects.vector.base import Dim, Position, dims_of, positions, shape_of, vector_of
from lamina.lowering.llvm import values
from lamina.lowering.llvm.types import stored_type
from lamina.lowering.llvm.values import call_intrinsic
from lamina.rewrite import Converter, Outcome, RuleSet
from lamina.rewrite.casts import cast
from lamina.spec import Index, folded

RULES = RuleSet()
rule = RULES.add


def _lane_dim(type: ir.Type) -> int:
    return vector.lanes_last(type)[-1]


def _row_starts(type: ir.Type) -> list[Position]:
    """The position of each row's first element."""
    return list(positions(1 if dim.is_scalable else dim.size for dim in dims_of(type)))


def _with_lanes(row: ir.Type, lanes: int) -> ir.VectorType:
    return vector_of([Dim(lanes, True)], ir.element_type(row))


@rule(vector.VScale)
def _vscale(op: vector.VScale, rw: Converter) -> Outcome:
    return llvm.intrinsic("vscale")(ir.I64)


@rule(vector.CreateMask)
def _mask_row(op: vector.CreateMask, rw: Converter) -> Outcome:
    if vector.type_of(op.result).rank > 1:
        return None
    zero = values.constant(rw, 0)
    bound = call_intrinsic(rw, "smax", rw.converted(op.bounds[0]), zero)
    return llvm.intrinsic("get.active.lane.mask")(zero, bound, op.result.type)


@rule(vector.ScalableInsert)
def _insert_stretch(op: vector.ScalableInsert, rw: Converter) -> Outcome:
    return llvm.intrinsic("vector.insert")(*rw.all_converted([op.dest, op.value]), op.pos)


@rule(vector.ScalableExtract)
def _extract_stretch(op: vector.ScalableExtract, rw: Converter) -> Outcome:
    source, type = rw.converted(op.source), rw.types(op.result.type)
    return llvm.intrinsic("vector.extract")(source, op.pos, type)


@rule(vector.Extract)
def _extract_lane(op: vector.Extract, rw: Converter) -> Outcome:
    order, type = vector.lanes_last(op.source.type), op.result.type
    rows = vector.transposed(rw, op.source, order)
    places = ([*op.position, *at] for at in positions(shape_of(op.source.type)[len(op.position) :]))
    elements = [rw(vector.Extract.build(rows, [at[dim] for dim in order])) for at in places]
    return vector.FromElements(elements, type) if isinstance(type, ir.VectorType) else elements


def _inserted(
    b: ir.Builder, value: ir.Value, dest: ir.Value, places: list[list[Index]]
) -> ir.Value:
    """Insert each element of a scalar or a fixed-length vector into `dest`, at its `places`."""
    order = vector.lanes_last(dest.type)
    rows = vector.transposed(b, dest, order)
    for own, at in zip(positions(shape_of(value.type)), places, strict=True):
        element = folded(b, vector.Extract.build(value, own)) if own else value
        rows = b(vector.Insert.build(element, rows, [at[dim] for dim in order]))
    return vector.untransposed(b, rows, order)


@rule(vector.Insert)
def _insert_lane(op: vector.Insert, rw: Converter) -> Outcome:
    places = [[*op.position, *at] for at in positions(shape_of(op.value.type))]
    return _inserted(rw, op.value, op.dest, places)


@rule(vector.InsertStridedSlice)
def _insert_block_in_lane(op: vector.InsertStridedSlice, rw: Converter) -> Outcome:
    if vector.is_scalable(op.value.type):
        return None
    places: list[list[Index]] = [
        [start + step for start, step in zip(op.offsets, at, strict=True)]
        for at in positions(op.sizes)
    ]
    return _inserted(rw, op.value, op.dest, places)


def _zipped(b: ir.Builder, rows: Sequence[ir.Value]) -> ir.Value:
    """Interleave rows: the first lane of each, then the second of each, and so on."""
    if len(rows) == 1:
        return rows[0]
    even, odd = _zipped(b, rows[::2]), _zipped(b, rows[1::2])
    type = _with_lanes(even.type, 2 * shape_of(even.type)[0])
    return b(llvm.intrinsic("vector.interleave2")(even, odd, type))


def _unzipped(b: ir.Builder, row: ir.Value, count: int) -> list[ir.Value]:
    if count == 1:
        return [row]
    pair = llvm.StructType((_with_lanes(row.type, shape_of(row.type)[0] // 2),) * 2)
    halves = values.unpack(b, b(llvm.intrinsic("vector.deinterleave2")(row, pair)))
    even, odd = (_unzipped(b, half, count // 2) for half in halves)
    return [part for both in zip(even, odd, strict=True) for part in both]


def _groups(rows: Sequence[ir.Value], size: int) -> list[Sequence[ir.Value]]:
    return [rows[start : start + size] for start in range(0, len(rows), size)]


def _recut(b: ir.Builder, rows: Sequence[ir.Value], lanes: int) -> list[ir.Value]:
    """Concatenate rows, and split the result into rows of `lanes` times vscale lanes."""
    old, type = shape_of(rows[0].type)[0], _with_lanes(rows[0].type, lanes)
    step = gcd(old, lanes)
    extract, insert = llvm.intrinsic("vector.extract"), llvm.intrinsic("vector.insert")
    pieces = [
        row if step == old else b(extract(row, start, _with_lanes(type, step)))
        for row in rows
        for start in range(0, old, step)
    ]
    if step == lanes:
        return pieces
    joined = []
    for group in _groups(pieces, lanes // step):
        row = b(llvm.Poison(type))
        for number, piece in enumerate(group):
            row = b(insert(row, piece, number * step))
        joined.append(row)
    return joined


def _spacing(type: ir.Type) -> int:
    """How far apart a row's lanes are in row-major order."""
    return prod(shape_of(type)[_lane_dim(type) + 1 :])


def _lane_addresses(b: ir.Builder, base: ir.Value, type: ir.Type, row: ir.Type) -> list[ir.Value]:
    """Return each row's vector of addresses, for a vector stored row-major at `base`."""
    spacing, lanes = _spacing(type), shape_of(row)[0]
    steps = b(llvm.intrinsic("stepvector")(ir.with_element_type(row, ir.I64)))
    offsets = b(llvm.Mul(steps, values.constant(b, spacing, steps.type)))
    element, addresses = ir.element_type(row), []
    for number in range(len(_row_starts(type))):
        outer, inner = divmod(number, spacing)
        first = values.add(b, values.scaled(b, outer * lanes * spacing), inner)
        start = values.offset_by(b, base, first, element)
        addresses.append(b(llvm.GEP.build(start, element, [offsets])))
    return addresses


def _reshaped_in_memory(rw: Converter, op: vector.ShapeCast) -> list[ir.Value]:
    rows = values.rows(rw, rw.converted(op.source))
    row_type = values.row_type(rw.types(op.result.type))
    old, new = stored_type(rows[0].type), stored_type(row_type)
    with values.stack_scope(rw):
        count = values.as_value(rw, values.scaled(rw, vector.type_of(op.source).element_count))
        base = rw(llvm.Alloca(count, ir.element_type(old), llvm.PTR))
        everywhere = values.constant(rw, 1, ir.with_element_type(old, ir.I1))
        for row, at in zip(rows, _lane_addresses(rw, base, op.source.type, old), strict=True):
            rw.insert(
                llvm.intrinsic("masked.scatter")(values.refit(rw, row, old), at, everywhere, 1)
            )
        everywhere = values.constant(rw, 1, ir.with_element_type(new, ir.I1))
        loaded = [
            rw(llvm.intrinsic("masked.gather")(at, everywhere, rw(llvm.Poison(new)), new, 1))
            for at in _lane_addresses(rw, base, op.result.type, new)
        ]
    return [values.refit(rw, row, row_type) for row in loaded]


@rule(vector.ShapeCast)
def _shape_cast(op: vector.ShapeCast, rw: Converter) -> Outcome:
    type, rows = rw.types(op.result.type), values.rows(rw, rw.converted(op.source))
    old, new = _spacing(op.source.type), _spacing(op.result.type)
    lanes = shape_of(values.row_type(type))[0]
    if old == new:
        columns = [_recut(rw, rows[column::old], lanes) for column in range(old)]
        rows = [row for group in zip(*columns, strict=True) for row in group]
    elif (old * new).bit_count() == 1 and 1 not in (lanes, *shape_of(rows[0].type)):
        flat = _recut(rw, [_zipped(rw, group) for group in _groups(rows, old)], lanes * new)
        rows = [row for each in flat for row in _unzipped(rw, each, new)]
    else:
        rows = _reshaped_in_memory(rw, op)
    return values.from_rows(rw, type, rows)


@rule(vector.Interleave)
def _interleave(op: vector.Interleave, rw: Converter) -> Outcome:
    if not vector.type_of(op.result).scalable[-1]:
        return None
    return values.map_rows(rw, lambda *pair: _zipped(rw, pair), rw.all_converted(op.operands))


@rule(vector.Deinterleave)
def _deinterleave(op: vector.Deinterleave, rw: Converter) -> Outcome:
    rows, type = values.rows(rw, rw.converted(op.source)), rw.types(op.even.type)
    if vector.type_of(op.source).scalable[-1]:
        rows = [half for row in rows for half in _unzipped(rw, row, 2)]
    return [values.from_rows(rw, type, rows[start::2]) for start in (0, 1)]


@rule(vector.BitCast)
def _bitcast_across_rows(op: vector.BitCast, rw: Converter) -> Outcome:
    """Flatten a vector before a bitcast that merges or splits elements of different rows."""

    def flat(value: ir.Value) -> ir.VectorType:
        type = vector.type_of(value)
        *outer, _ = dims = dims_of(type)[: _lane_dim(type) + 1]
        return vector_of([*outer, Dim(dims[-1].size * _spacing(type), True)], type.element_type)

    source = rw(vector.ShapeCast(op.source, flat(op.source)))
    return vector.ShapeCast(rw(vector.BitCast(source, flat(op.result))), op.result.type)


@rule(
    vector.Broadcast,
    vector.Transpose,
    vector.Interleave,
    vector.ExtractStridedSlice,
    vector.InsertStridedSlice,
)
def _pick_rows(op: vector.Rearranging, rw: Converter) -> Outcome:
    """Lower an op whose result rows are each a row of an operand or a splat of one element."""
    result, type = vector.type_of(op.results[0]), rw.types(op.results[0].type)
    row_type = values.row_type(type)
    assert isinstance(row_type, ir.VectorType)
    rows = {
        (source, start): row
        for source in op.sources
        if vector.is_scalable(source.type)
        for start, row in zip(
            _row_starts(source.type), values.rows(rw, rw.converted(source)), strict=True
        )
    }
    picked = []
    for origin in map(op.origin, _row_starts(result)):
        assert origin is not None
        if origin not in rows:
            element = rw.converted(rw(vector.Extract.build(*origin)))
            rows[origin] = values.splat(rw, element, row_type)
        picked.append(rows[origin])
    return values.from_rows(rw, type, picked)


@rule(vector.Reduction)
def _reduce_lane_by_lane(op: vector.Reduction, rw: Converter) -> Outcome:
    """Lower a reduction that SVE has no instruction for to a loop over lanes."""
    if not vector.is_scalable(op.source.type):
        return None
    row, type = rw.converted(op.source), op.result.type
    first = 0 if op.acc else 1

    def trip(index: ir.Value, totals: Sequence[ir.Value]) -> Sequence[ir.Value]:
        lane = rw(llvm.ExtractElement(row, values.as_value(rw, values.add(rw, index, first))))
        total, term = (cast(rw, [value], [type])[0] for value in (*totals, lane))
        return [rw.converted(vector.combine(rw, op.kind, total, term))]

    count = values.add(rw, values.lane_count(rw, row.type), -first)
    start = rw.converted(op.acc or rw(vector.Extract.build(op.source, [0])))
    return values.loop(rw, values.as_value(rw, count), trip, [start])
