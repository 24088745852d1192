"""Emulates 2N-bit integers with pairs of N-bit ones.

A pair is a trailing vector dimension of size two, with the low half first.
"""

from typing import Any, NamedTuple

from lamina import ir
from lamina.build.terms import Term
from lamina.dialects import arith, builtin, func, vector
from lamina.rewrite import Converter, Outcome, RuleSet, TypeConverter, convert, define_pass, replace

_ARITHMETIC, _SIGNATURES = RuleSet(), RuleSet()
rule = _ARITHMETIC.add


class _Halving(TypeConverter):
    def __init__(self, bits: int) -> None:
        super().__init__()
        if bits < 2 or bits.bit_count() != 1:
            raise ir.Error(f"widest-int-supported must be a power of two above 1, not {bits}")
        self.half = ir.IntegerType(bits)

    def conversion_of(self, type: ir.Type) -> ir.Type:
        element = type.element_type if isinstance(type, ir.VectorType) else type
        if not isinstance(element, ir.IntegerType) or element.bits <= self.half.bits:
            return type
        shape = type.shape if isinstance(type, ir.VectorType) and not type.is_scalable else ()
        if element.bits == 2 * self.half.bits and (shape or element is type):
            return ir.VectorType((*shape, 2), self.half)
        raise ir.Refusal(f"{type} cannot be split into halves of {self.half}")


class _Pair(NamedTuple):
    low: Term
    high: Term


def _merged(pairs: ir.Type) -> ir.VectorType:
    """Return the vector type in which low and high halves alternate along the last dimension."""
    assert isinstance(pairs, ir.VectorType)
    *outer, length, _ = pairs.shape
    return ir.VectorType((*outer, 2 * length), pairs.element_type)


def _split(rw: Converter, wide: ir.Value) -> _Pair:
    pairs = rw.converted(wide)
    if isinstance(wide.type, ir.VectorType):
        merged = rw(vector.ShapeCast(pairs, _merged(pairs.type)))
        halves = rw.insert(vector.Deinterleave(merged)).results
    else:
        halves = tuple(rw(vector.Extract.build(pairs, [at])) for at in range(2))
    return _Pair(*(Term(rw, half) for half in halves))


def _join(rw: Converter, op: ir.Op, low: Term, high: Term) -> ir.Op:
    type = rw.types(op.results[0].type)
    if isinstance(low.value.type, ir.VectorType):
        return vector.ShapeCast(rw(vector.Interleave(low.value, high.value)), type)
    return vector.FromElements([low.value, high.value], type)


def _both(op: ir.Op, rw: Converter) -> list[_Pair]:
    return [_split(rw, operand) for operand in op.operands[-2:]]


def _half_type(rw: Converter) -> ir.IntegerType:
    assert isinstance(rw.types, _Halving)
    return rw.types.half


def _sign(half: Term) -> Term:
    return half.apply(arith.ShRSI, half.bits - 1)


def _difference(x: _Pair, y: _Pair) -> _Pair:
    borrow = x.low.compare("ult", y.low).to(x.low.value.type, unsigned=True)
    return _Pair(x.low - y.low, x.high - y.high - borrow)


def _pick(condition: Term, x: _Pair, y: _Pair) -> _Pair:
    return _Pair(*map(condition.choose, x, y))


def _negated_if(condition: Term, x: _Pair) -> _Pair:
    zero = x.low.like(0)
    return _pick(condition, _difference(_Pair(zero, zero), x), x)


def _compare(predicate: str, x: _Pair, y: _Pair) -> Term:
    unsigned = f"u{predicate[1:]}" if predicate[0] == "s" else predicate
    by_low, by_high = x.low.compare(unsigned, y.low), x.high.compare(predicate, y.high)
    return x.high.equals(y.high).choose(by_low, by_high)


@rule(arith.Constant)
def _constant(op: arith.Constant, rw: Converter) -> Outcome:
    type, bits = rw.types(op.result.type), _half_type(rw).bits
    value: Any = op.value
    assert isinstance(type, ir.VectorType)
    given = value.dense().values() if isinstance(value, ir.ElementsAttr) else [value.value]
    halves = [number >> shift & (1 << bits) - 1 for number in given for shift in (0, bits)]
    return arith.Constant(ir.DenseAttr.of(type, halves))


@rule(arith.AddI)
def _add(op: ir.Op, rw: Converter) -> Outcome:
    x, y = _both(op, rw)
    low = x.low + y.low
    carry = low.compare("ult", x.low).to(_half_type(rw), unsigned=True)
    return _join(rw, op, low, x.high + y.high + carry)


@rule(arith.SubI)
def _subtract(op: ir.Op, rw: Converter) -> Outcome:
    return _join(rw, op, *_difference(*_both(op, rw)))


@rule(arith.MulI)
def _multiply(op: ir.Op, rw: Converter) -> Outcome:
    x, y = _both(op, rw)
    product = rw.insert(arith.MulUIExtended(x.low.value, y.low.value))
    low, carry = (Term(rw, half) for half in product.results)
    return _join(rw, op, low, carry + x.low * y.high + x.high * y.low)


@rule(arith.AndI, arith.OrI, arith.XOrI)
def _bitwise(op: Any, rw: Converter) -> Outcome:
    return rw(type(op)(*rw.all_converted(op.operands)))


@rule(arith.ShLI, arith.ShRUI, arith.ShRSI)
def _shift(op: ir.Op, rw: Converter) -> Outcome:
    x, (amount, _) = _both(op, rw)
    bits, is_left = amount.bits, isinstance(op, arith.ShLI)
    within, is_far = amount & bits - 1, (amount & bits).differs(0)
    # Bits move from `source` into `target`. Two steps keep each shift below the width.
    source, target = x if is_left else reversed(x)
    forward, back = (arith.ShLI, arith.ShRUI) if is_left else (arith.ShRUI, arith.ShLI)
    crossing = source.apply(back, 1).apply(back, bits - 1 - within)
    moved = source.apply(type(op), within)
    fill = _sign(source) if isinstance(op, arith.ShRSI) else 0
    halves = (
        is_far.choose(fill, moved),
        is_far.choose(moved, target.apply(forward, within) | crossing),
    )
    return _join(rw, op, *(halves if is_left else halves[::-1]))


@rule(arith.CmpI)
def _comparison(op: arith.CmpI, rw: Converter) -> Outcome:
    return _compare(op.predicate, *_both(op, rw)).value


@rule(arith.Select)
def _select(op: arith.Select, rw: Converter) -> Outcome:
    return _join(rw, op, *_pick(Term(rw, op.condition), *_both(op, rw)))


@rule(arith.MaxSI, arith.MaxUI, arith.MinSI, arith.MinUI)
def _extreme(op: Any, rw: Converter) -> Outcome:
    x, y = _both(op, rw)
    predicate = "su"[op.reads_unsigned] + ("gt" if op.picks_greater else "lt")
    return _join(rw, op, *_pick(_compare(predicate, x, y), x, y))


@rule(arith.ExtSI, arith.ExtUI, arith.TruncI, arith.IndexCast, arith.IndexCastUI)
def _resize(op: Any, rw: Converter) -> Outcome:
    """Lower an extension, truncation or index cast. An index is assumed to fit in one half."""
    if rw.types.keeps(op.result_types):
        return _split(rw, op.input).low.to(op.result.type, unsigned=op.reads_unsigned).value
    low = Term(rw, op.input).to(_half_type(rw), unsigned=op.reads_unsigned)
    return _join(rw, op, low, low.like(0) if op.reads_unsigned else _sign(low))


@rule(arith.SIToFP, arith.UIToFP)
def _to_float(op: Any, rw: Converter) -> Outcome:
    x = _split(rw, op.input)
    is_negative = x.high < 0 if isinstance(op, arith.SIToFP) else None
    x = _negated_if(is_negative, x) if is_negative else x
    low, high = (half.to(op.result.type, unsigned=True) for half in x)
    # In a narrow float, the factor may be infinite.
    total = x.high.equals(0).choose(low, high * 2.0**x.low.bits + low)
    return (is_negative.choose(-total, total) if is_negative else total).value


@rule(arith.FPToSI, arith.FPToUI)
def _from_float(op: Any, rw: Converter) -> Outcome:
    x, half = Term(rw, op.input), _half_type(rw)
    is_negative = x < 0
    magnitude = is_negative.choose(-x, x)
    parts = magnitude.apply(arith.RemF, 2.0**half.bits), magnitude / 2.0**half.bits
    pair = _Pair(*(part.to(half, unsigned=True) for part in parts))
    return _join(rw, op, *_negated_if(is_negative, pair))


@rule(vector.Print)
@_SIGNATURES.add(func.Call, func.Return)
def _retype(op: ir.Op, rw: Converter) -> Outcome:
    results = rw.types.expand_all(op.result_types)
    return type(op).create(rw.all_converted(op.operands), results, op.attrs)


@_SIGNATURES.add(func.Func)
def _function(op: func.Func, rw: Converter) -> Outcome:
    old = op.signature
    op.update(function_type=ir.FunctionType(*map(rw.types.expand_all, (old.inputs, old.results))))
    if not op.is_declaration:
        rw.convert_arguments(op.body.entry)
    return True


def _reinterpret(op: ir.Op, half: ir.Type) -> ir.Value:
    """Replace a cast between a pair and a wide integer, which some op still needs, by a bitcast."""
    b, (value,), (type,) = ir.Builder.before(op), op.operands, op.result_types
    if ir.element_type(type) is half:
        if not isinstance(value.type, ir.VectorType):
            return b(
                vector.BitCast(b(vector.Broadcast(value, ir.VectorType((1,), value.type))), type)
            )
        return b(vector.ShapeCast(b(vector.BitCast(value, _merged(type))), type))
    if not isinstance(type, ir.VectorType):
        return b(vector.Extract.build(b(vector.BitCast(value, ir.VectorType((1,), type))), [0]))
    return b(vector.BitCast(b(vector.ShapeCast(value, _merged(value.type))), type))


def _emulate(root: ir.Op, bits: int, rules: RuleSet) -> None:
    types, casts = _Halving(bits), builtin.UnrealizedConversionCast

    def is_illegal(op: ir.Op) -> bool:
        if op.dialect != "arith" and not rules.for_class(type(op)):
            return False
        own = op.signature if isinstance(op, func.Func) else None
        try:
            return not types.keeps(
                own.inputs + own.results if own else op.operand_types + op.result_types
            )
        except ir.Refusal as refusal:
            raise op.error(f"cannot be emulated: {refusal.message}") from None

    older = set(root.collect(casts))
    convert(root, rules, types, is_illegal=is_illegal)
    for op in root.collect(casts):
        if op not in older:
            replace(op, _reinterpret(op, types.half))


@define_pass("arith-emulate-wide-int")
def emulate_wide_integers(root: ir.Op, *, widest_int_supported: int = 32) -> None:
    """Split integers of twice the supported width into halves, in arithmetic and in signatures."""
    _emulate(root, widest_int_supported, RuleSet(_ARITHMETIC, _SIGNATURES))


@define_pass("test-arith-emulate-wide-int", on=func.Func)
def emulate_in_some_functions(
    function: func.Func, *, widest_int_supported: int = 32, function_prefix: str = "emulate_"
) -> None:
    """As arith-emulate-wide-int, but only in functions named with a prefix. Signatures stay."""
    if function.sym_name.startswith(function_prefix):
        _emulate(function, widest_int_supported, _ARITHMETIC)
