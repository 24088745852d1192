"""Emulates the float types and float ops that LLVM lacks, with f64 and integer arithmetic."""

from typing import Any

from lamina import ir
from lamina.build.terms import Term
from lamina.dialects import arith, llvm, math, vector
from lamina.dialects.arith.casts import SCALE_TYPE
from lamina.dialects.vector.base import positions, shape_of
from lamina.ir.floats import FloatFormat
from lamina.rewrite import Outcome, Rewriter, RuleSet

RULES = RuleSet()
rule = RULES.add
_FRACTION_BITS, _BIAS = 52, 1023
_INFINITY, _NAN = float("inf"), float("nan")
#: Past the range of every format that is encoded here, and far within that of f64.
_HUGE = 2.0**200
_MAX_INTEGER_LENGTH = 128


def is_small(type: ir.Type) -> bool:
    """Whether the element type is a float that LLVM lacks, such as an 8-bit one."""
    element = ir.element_type(type)
    return isinstance(element, ir.FloatType) and element.name not in llvm.FLOAT_NAMES


def _is_long(type: ir.Type) -> bool:
    return isinstance(element := ir.element_type(type), ir.FloatType) and element.bits > 64


def _format_of(type: ir.Type) -> FloatFormat:
    element = ir.element_type(type)
    assert isinstance(element, ir.FloatType)
    return element.format


def _power_of_two(exponent: Term) -> Term:
    return ((exponent + _BIAS) << _FRACTION_BITS).cast(arith.Bitcast, ir.F64)


def _largest(format: FloatFormat) -> int:
    """Return the bit pattern of the format's largest finite number."""
    magnitudes = 1 << format.exponent_bits + format.fraction_bits
    specials = {"ieee": 1 << format.fraction_bits, "nan": 1}.get(format.specials, 0)
    return magnitudes - specials - 1


def _decoded(x: Term) -> Term:
    format = _format_of(x.value.type)
    bits = x.cast(arith.Bitcast, ir.IntegerType(format.width)).to(ir.I64, unsigned=True)
    sign, one = 1 << format.exponent_bits + format.fraction_bits, 1 << format.fraction_bits
    magnitude = bits & sign - 1
    exponent = (magnitude >> format.fraction_bits).apply(arith.MaxSI, int(format.is_signed))
    # Subtracting the exponent this way leaves the implicit leading one, except in a subnormal.
    significand = (magnitude - (exponent - 1) * one).to(ir.I32).to(ir.F64)
    size = significand * _power_of_two(exponent - (format.bias + format.fraction_bits))
    if format.specials in ("ieee", "nan"):
        size = (magnitude > _largest(format)).choose(_NAN, size)
    if format.specials == "ieee":
        size = magnitude.equals(_largest(format) + 1).choose(_INFINITY, size)
    number = (bits < sign).choose(size, -size)
    is_unsigned_zero = format.specials == "nan_for_minus_zero"
    return bits.equals(sign).choose(_NAN, number) if is_unsigned_zero else number


def _widened(x: Term) -> Term:
    """Convert to f64. A wider float is rounded to odd, to avoid a double-rounding error."""
    if is_small(x.value.type):
        return _decoded(x)
    near = x.to(ir.F64)
    if _format_of(x.value.type).width <= 64:
        return near
    back = near.to(ir.element_type(x.value.type))
    cut = near.cast(arith.Bitcast, ir.I64) - (abs(back) > abs(x)).to(ir.I64, unsigned=True)
    return (cut | ((back < x) | (back > x)).to(ir.I64, unsigned=True)).cast(arith.Bitcast, ir.F64)


def _encoded(x: Term, type: ir.Type, mode: str | None = None) -> Term:
    """Round an f64 to a float type of at most 32 bits, in the given rounding mode."""
    format, largest = _format_of(type), _largest(_format_of(type))
    is_negative, size = x.cast(arith.Bitcast, ir.I64) < 0, abs(x).apply(arith.MinNumF, _HUGE)
    exponent = (size.cast(arith.Bitcast, ir.I64) >> _FRACTION_BITS) - _BIAS
    exponent = exponent.apply(arith.MaxSI, format.is_signed - format.bias)
    exact = size * _power_of_two(-exponent + format.fraction_bits)
    limit = exponent.like(largest + 1)
    if mode in ("upward", "downward", "toward_zero"):
        grows = {"upward": ~is_negative, "downward": is_negative}.get(mode) or is_negative.like(0)
        significand = grows.choose(exact.apply(math.Ceil), exact.apply(math.Floor))
        limit = (grows | x.is_infinite()).choose(limit, largest)
    else:
        significand = exact.apply(math.Round if mode == "to_nearest_away" else math.RoundEven)
    # A significand that rounds up to a power of two carries into the exponent.
    field = (exponent + (format.bias - 1)) << format.fraction_bits
    bits = field + significand.to(ir.I32).to(ir.I64)
    bits = bits.apply(arith.MaxSI, 0).apply(arith.MinSI, limit)
    bits = _finished(format, bits, is_negative, x.is_nan())
    return bits.to(ir.IntegerType(format.width)).cast(arith.Bitcast, ir.element_type(type))


def _finished(format: FloatFormat, magnitude: Term, is_negative: Term, is_nan: Term) -> Term:
    """Add the sign bit to an encoded magnitude, and encode NaN as the format requires.

    A magnitude that has overflowed arrives as one more than the largest finite bit pattern.
    """
    sign, nan = 1 << format.width - 1, format.encode(_NAN)
    if format.specials == "none":
        magnitude = magnitude.apply(arith.MinSI, _largest(format))
        is_negative &= ~is_nan
    if not format.is_signed:
        return (is_nan | (is_negative & (magnitude > 0))).choose(nan, magnitude)
    if format.specials == "nan_for_minus_zero":
        return is_nan.choose(
            nan, (is_negative & (magnitude > 0)).choose(magnitude | sign, magnitude)
        )
    magnitude = is_nan.choose(nan, magnitude)
    return is_negative.choose(magnitude | sign, magnitude)


def _as_scale(x: Term) -> Term:
    """Convert a float to the scale type, f8E8M0FNU, by keeping only its exponent."""
    if ir.element_type(x.value.type) is SCALE_TYPE:
        return x
    field = abs(_widened(x)).cast(arith.Bitcast, ir.I64) >> _FRACTION_BITS
    bits = (field - (_BIAS - SCALE_TYPE.format.bias)).apply(arith.MaxSI, 0).apply(arith.MinSI, 255)
    return bits.to(ir.I8).cast(arith.Bitcast, SCALE_TYPE)


@rule(arith.ExtF, arith.TruncF)
def _convert(op: arith.ExtF | arith.TruncF, rw: Rewriter) -> Outcome:
    x, type, mode = Term(rw, op.input), op.element_type, getattr(op, "rounding_mode", None)
    if type is SCALE_TYPE and isinstance(op, arith.TruncF):
        return _as_scale(x).value
    if is_small(type) or (mode not in (None, "to_nearest_even") and type.bits <= 32):
        return _encoded(_widened(x), type, mode).value
    return is_small(op.input.type) and _decoded(x).to(type).value


@rule(arith.ScalingExtF)
def _scale_up(op: arith.ScalingExtF, rw: Rewriter) -> Outcome:
    scale = _rounded(_decoded(_as_scale(Term(rw, op.scale))), op.element_type)
    return (Term(rw, op.input).to(op.element_type) * scale).value


@rule(arith.ScalingTruncF)
def _scale_down(op: arith.ScalingTruncF, rw: Rewriter) -> Outcome:
    scale = _rounded(_decoded(_as_scale(Term(rw, op.scale))), op.input_element_type)
    return arith.TruncF((Term(rw, op.input) / scale).value, op.result.type, op.rounding_mode)


def _rounded(x: Term, type: ir.Type) -> Term:
    return _encoded(x, type) if is_small(type) else x.to(ir.element_type(type))


@rule(arith.SIToFP, arith.UIToFP)
def _from_long_integer(op: arith.SIToFP | arith.UIToFP, rw: Rewriter) -> Outcome:
    """Convert an integer of over 128 bits to a float, which LLVM 22 sometimes gets wrong.

    Only the top 128 significant bits are converted, with the lowest of them as a sticky bit.
    """
    x, bits, type = Term(rw, op.input), op.input_element_type.bits, op.element_type
    if bits <= _MAX_INTEGER_LENGTH or is_small(type):
        return None
    size = x if op.reads_unsigned else abs(x)
    shift = (x.like(bits - _MAX_INTEGER_LENGTH) - size.apply(math.Ctlz)).apply(arith.MaxSI, 0)
    top = size >> shift
    top = (top << shift).equals(size).choose(top, top | 1).to(ir.IntegerType(_MAX_INTEGER_LENGTH))
    number = top.to(type, unsigned=True) * shift.to(ir.I32).to(type).apply(math.Exp2)
    return (number if op.reads_unsigned else (x < 0).choose(-number, number)).value


@rule(math.IsNormal)
def _is_normal(op: math.IsNormal, rw: Rewriter) -> Outcome:
    if not is_small(type := op.operands[0].type):
        return None
    x, format = _decoded(Term(rw, op.operands[0])), _format_of(type)
    return (x.is_finite() & ~(abs(x) < 2.0 ** (format.is_signed - format.bias))).value


def computed_in_f64(op: ir.Op, rw: Rewriter) -> Outcome:
    """Compute an elementwise op on small floats in f64, and round its results back.

    f64 has enough digits that the double rounding gives the same result as a single one.
    """
    if not any(map(is_small, op.operand_types + op.result_types)):
        return None
    operands = [_decoded(Term(rw, x)).value if is_small(x.type) else x for x in op.operands]
    types = [ir.with_element_type(t, ir.F64) if is_small(t) else t for t in op.result_types]
    pairs = zip(
        rw.insert(op.create(operands, types, op.attrs)).results, op.result_types, strict=True
    )
    return [_encoded(Term(rw, x), t).value if is_small(t) else x for x, t in pairs]


rule(vector.FMA)(computed_in_f64)


def saturated(op: arith.FPToSI | arith.FPToUI, b: ir.Builder) -> ir.Value:
    """Convert a float to an integer as MLIR's APFloat does: saturating, and with 0 for a NaN."""
    x, is_signed = Term(b, op.input), isinstance(op, arith.FPToSI)
    x = x.to(ir.F64) if x.bits < 64 else x
    whole = x.to(op.result.type, unsigned=not is_signed)
    end = 1 << whole.bits - is_signed
    least = -end * is_signed
    whole = (x > least).choose((x < end).choose(whole, end - 1), least)
    return x.is_nan().choose(0, whole).value


@rule(arith.FPToSI, arith.FPToUI)
def _to_integer(op: arith.FPToSI | arith.FPToUI, rw: Rewriter) -> Outcome:
    return is_small(op.input.type) and saturated(op, rw)


@rule(arith.MaximumF, arith.MinimumF)
def _extreme(op: arith.MaximumF | arith.MinimumF, rw: Rewriter) -> Outcome:
    """Expand maximumf and minimumf on floats wider than f64, which LLVM cannot compile."""
    if not _is_long(op.result.type):
        return None
    x, y = Term(rw, op.lhs), Term(rw, op.rhs)
    is_less = (x < y) | (x.equals(y) & (x.like(1) / x < 0))  # -0 counts as less than +0.
    takes_first = is_less if isinstance(op, arith.MinimumF) else ~is_less & ~y.is_nan()
    return (takes_first | x.is_nan()).choose(x, y).value


@rule(vector.Reduction)
def _reduce(op: vector.Reduction, rw: Rewriter) -> Outcome:
    if not is_small(op.source.type) and not _is_long(op.source.type):
        return None
    if vector.is_scalable(op.source.type):
        return None
    total: Any = op.acc
    for at in positions(shape_of(op.source.type)):
        lane = rw(vector.Extract.build(op.source, at))
        total = vector.combine(rw, op.kind, total, lane) if total else lane
    return [total]
