"""Moving elementwise ops past rearrangements, and lowering rearrangements to simpler ops."""

from math import gcd

from lamina import ir
from lamina.dialects import arith, ub, vector
from lamina.dialects.vector.base import linearize, positions, shape_of, type_of
from lamina.dialects.vector.rules.shapes import reshape
from lamina.rewrite import Outcome, Rewriter, RuleSet
from lamina.spec import Elementwise, constant, folded, scalar_constant_of

SINKING, TRANSPOSES_BY_ELEMENT, TRANSPOSES_BY_SHUFFLE = RuleSet(), RuleSet(), RuleSet()
BROADCASTS, NARROW_TYPES = RuleSet(), RuleSet()


@SINKING.add(Elementwise)
def _compute_before_rearranging(op: ir.Op, rw: Rewriter) -> Outcome:
    """If all operands are broadcast or transposed alike, do that once, to the result instead."""
    if len(op.results) != 1 or not isinstance(type := op.results[0].type, ir.VectorType):
        return None
    makers = [value.op for value in op.operands if not scalar_constant_of(value)]
    if not makers or not isinstance(model := makers[0], vector.Broadcast | vector.Transpose):
        return None
    small = model.source.type

    def is_alike(other: ir.Op | None) -> bool:
        if other is None or (other.name, other.attrs) != (model.name, model.attrs):
            return False
        return ir.with_element_type(small, ir.element_type(other.operands[0].type)) is (
            other.operands[0].type
        )

    if not all(map(is_alike, makers)) or (isinstance(op, vector.FMA) and not shape_of(small)):
        return None
    operands = []
    for value in op.operands:
        if splat := scalar_constant_of(value):
            element = ir.element_type(value.type)
            is_scalar = value.type is element
            shrunk = element if is_scalar else ir.with_element_type(small, element)
            operands.append(constant(rw, splat, shrunk))
        elif value.op:
            operands.append(value.op.operands[0])
    result = rw(op.create(operands, [ir.with_element_type(small, type.element_type)], op.attrs))
    return model.create([result], [type], model.attrs)


@SINKING.add(vector.Extract)
def _extract_before_computing(op: vector.Extract, rw: Rewriter) -> Outcome:
    maker = op.source.op
    if not isinstance(maker, Elementwise) or isinstance(maker, vector.FMA):
        return None
    if len(maker.results) != 1 or not op.source.has_one_use or not maker.is_speculatable():
        return None
    parts = [
        rw(vector.Extract.build(value, op.position)) if shape_of(value.type) else value
        for value in maker.operands
    ]
    return maker.create(parts, [op.result.type], maker.attrs) if op.position else None


def _source_position(op: vector.Transpose, position: tuple[int, ...]) -> list[int]:
    return [position[op.permutation.index(dim)] for dim in range(len(position))]


@TRANSPOSES_BY_ELEMENT.add(vector.Transpose)
def _transpose_by_element(op: vector.Transpose, rw: Rewriter) -> Outcome:
    type = type_of(op.result)
    if type.is_scalable or type.rank < 2:
        return None
    whole = rw(ub.Poison(type))
    for position in positions(type.shape):
        element = rw(vector.Extract.build(op.source, _source_position(op, position)))
        whole = rw(vector.Insert.build(element, whole, position))
    return whole


@TRANSPOSES_BY_SHUFFLE.add(vector.Transpose)
def _transpose_by_shuffle(op: vector.Transpose, rw: Rewriter) -> Outcome:
    type, shape = type_of(op.result), shape_of(op.source.type)
    if type.is_scalable or type.rank < 2:
        return None
    flat = reshape(rw, op.source, ir.VectorType((type.element_count,), type.element_type))
    mask = [linearize(_source_position(op, at), shape) for at in positions(type.shape)]
    return reshape(rw, rw(vector.Shuffle(flat, flat, mask)), type)


@BROADCASTS.add(vector.Broadcast)
def _broadcast_by_row(op: vector.Broadcast, rw: Rewriter) -> Outcome:
    """Lower a broadcast row by row, until only broadcasts of a scalar to a 1-D vector remain."""
    type, shape = type_of(op.result), shape_of(op.source.type)
    if not type.rank or type.scalable[:1] == (True,) or (type.rank == 1 and not shape):
        return None
    if type.rank == 1:
        return vector.Broadcast(rw(vector.Extract.build(op.source, [0])), type)
    whole, row = rw(ub.Poison(type)), type.select_dims(range(1, type.rank))
    for at in range(type.shape[0]):
        part = op.source
        if len(shape) == type.rank:
            part = rw(vector.Extract.build(part, [at % shape[0]]))
        whole = rw(vector.Insert.build(folded(rw, vector.Broadcast(part, row)), whole, [at]))
    return whole


@NARROW_TYPES.add(vector.BitCast)
def _bitcast_by_shifts(op: vector.BitCast, rw: Rewriter) -> Outcome:
    """Lower a bitcast of odd-width integers to shuffles and shifts at a native width."""
    source, result = type_of(op.source), type_of(op.result)
    narrow, wanted = source.element_type, result.element_type
    if not (isinstance(narrow, ir.IntegerType) and isinstance(wanted, ir.IntegerType)):
        return None
    have, need, widths = narrow.width, wanted.width, (8, 16, 32, 64)
    if source.rank != 1 or source.is_scalable or {have, need} <= {*widths} or narrow.sign:
        return None
    if max(have, need) > widths[-1] or wanted.sign:
        return None
    work = ir.IntegerType(next(width for width in widths if width >= max(have, need)))
    wide = arith.convert(rw, op.source, work, unsigned=True)
    type = result.replace(element_type=work)
    #: For each result element, the source elements that hold its bits, each with its left shift.
    pieces = [
        [(k, k * have - bit) for k in range(bit // have, (bit + need - 1) // have + 1)]
        for bit in range(0, result.shape[0] * need, need)
    ]
    total = constant(rw, 0, type)
    for step in range(max(map(len, pieces))):
        # An element with fewer pieces repeats its last one, which does not change the bitwise or.
        elements, shifts = zip(*(each[min(step, len(each) - 1)] for each in pieces), strict=True)
        part = rw(vector.Shuffle(wide, wide, elements))
        for shift, sign in ((arith.ShRUI, -1), (arith.ShLI, 1)):
            amounts = ir.DenseAttr.of(type, [max(0, sign * amount) for amount in shifts])
            part = folded(rw, shift(part, constant(rw, amounts, type)))
        total = folded(rw, arith.OrI(total, part))
    return arith.convert(rw, total, wanted)


SHAPE_CASTS = RuleSet()


@SHAPE_CASTS.add(vector.ShapeCast)
def _shape_cast_by_runs(op: vector.ShapeCast, rw: Rewriter) -> Outcome:
    """Move the longest runs of elements that lie within one row of both shapes."""
    source, target = vector.type_of(op.source), vector.type_of(op.result)
    if source.is_scalable or not source.rank or not target.rank:
        return None
    run, whole = gcd(source.shape[-1], target.shape[-1]), rw(ub.Poison(target))
    starts = (
        [(*row, at) for row in positions(type.shape[:-1]) for at in range(0, type.shape[-1], run)]
        for type in (source, target)
    )
    for (*row, at), place in zip(*starts, strict=True):
        part = folded(rw, vector.Extract.build(op.source, row))
        part = folded(rw, vector.ExtractStridedSlice.build(part, [at], [run]))
        whole = folded(rw, vector.InsertStridedSlice.build(part, whole, place))
    return whole
