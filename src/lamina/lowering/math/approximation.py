"""Transcendental functions as polynomials, which need no library and so vectorize.

Each function reduces its argument to a short interval, and evaluates a polynomial there. NaNs flow
through the arithmetic, so few cases need a select. docs/reference/math.md has the error bounds.
"""

import math as exact
from collections.abc import Callable, Sequence
from functools import partial

from lamina import ir
from lamina.build.terms import Term
from lamina.dialects import arith, math
from lamina.lowering.math import coefficients
from lamina.lowering.math.expansion import apply_formulas, odd
from lamina.rewrite import define_pass

_LN2, _QUARTER_TURN = exact.log(2), exact.pi / 2
#: By the width of a float: the bits of its fraction, and the bias of its exponent.
_LAYOUTS = {32: (23, 127), 64: (52, 1023)}
#: By the width of a float: the exact log(2) minus its rounded value.
_LN2_REST = {32: -1.904654299957768e-09, 64: 2.3190468138462996e-17}
_PI_IN_PARTS = 3.1415927410125732, -8.742277657347586e-08, -3.4302489988857658e-15
#: Beyond this angle, `_PI_IN_PARTS` has too few digits for an accurate range reduction.
LARGEST_ANGLE = 2.0**17


def _fma(x: Term, factor: Term | float, addend: Term | float) -> Term:
    return x.apply(math.Fma, factor, addend)


def polynomial(x: Term, coefficients: Sequence[float]) -> Term:
    total = x.like(coefficients[0])
    for coefficient in coefficients[1:]:
        total = _fma(total, x, coefficient)
    return total


def _odd_series(x: Term, coefficients: Sequence[float]) -> Term:
    square = x * x
    return _fma(x * square, polynomial(square, coefficients), x)


def _as_integer(x: Term) -> Term:
    return x.cast(arith.Bitcast, ir.IntegerType(x.bits))


def _as_float(x: Term) -> Term:
    return x.cast(arith.Bitcast, ir.F32 if x.bits == 32 else ir.F64)


def _at_most(x: Term, limit: float) -> Term:
    """Clamp `x` from above, in a form that propagates NaN and compiles to one instruction."""
    return (x > limit).choose(limit, x)


def _nearest(x: Term, factor: float, offset: int = 0) -> tuple[Term, Term]:
    """Round `x * factor` to the nearest whole number.

    Return that number as a float, and an integer whose low bits hold the number plus `offset`.
    """
    shift = 1.5 * 2.0 ** _LAYOUTS[x.bits][0] + offset  # Floats of this size have no fraction.
    shifted = _fma(x, factor, shift)
    return shifted - shift, _as_integer(shifted)


def _power_of_two(biased: Term) -> Term:
    return _as_float(biased << _LAYOUTS[biased.bits][0])


def _exp_series(x: Term) -> Sequence[float]:
    return coefficients.EXP if x.bits == 32 else coefficients.EXP_F64


def _scaled_exp(rest: Term, biased: Term, series: Sequence[float] = ()) -> Term:
    """Return exp(rest) * 2^n, where `biased` holds n plus twice the exponent bias."""
    result = polynomial(rest, (*(series or _exp_series(rest)), 1, 1))
    half = biased >> 1  # One power of two alone might not be a normal number.
    return result * _power_of_two(half) * _power_of_two(biased - half)


def _exp2(x: Term) -> Term:
    limit = 2 * _LAYOUTS[x.bits][1]
    x = _at_most((x < -limit).choose(-limit, x), limit)
    count, biased = _nearest(x, 1, limit)
    return _scaled_exp((x - count) * _LN2, biased)


def _exp(x: Term, series: Sequence[float] = ()) -> Term:
    bias = _LAYOUTS[x.bits][1]
    # At the low limit both factors are 0, so -inf makes no subnormal, which would be slow.
    limit = 2 * bias * _LN2
    x = _at_most((x < -limit).choose(-limit, x), limit)
    count, biased = _nearest(x, 1 / _LN2, 2 * bias)
    return _scaled_exp(_fma(count, -_LN2_REST[x.bits], _fma(count, -_LN2, x)), biased, series)


def _decay(x: Term) -> Term:
    """Return exp(x) - 1, for x from -80 to 1."""
    count, biased = _nearest(x, 1 / _LN2, _LAYOUTS[x.bits][1])
    rest, scale = _fma(count, -_LN2, x), _power_of_two(biased)
    return _fma(_fma(rest * rest, polynomial(rest, _exp_series(x)), rest), scale, scale - 1)


def _expm1(x: Term) -> Term:
    return (abs(x) < 1).choose(_decay(x).apply(math.CopySign, x), _exp(x) - 1)


def _tanh(size: Term) -> Term:
    decay = _decay(_at_most(size, 20) * -2)
    return decay / (-2 - decay)


def _erf(size: Term) -> Term:
    """Return -erf(size), for an argument that is not negative. The caller sets the sign."""
    size = _at_most(size, 4)
    return _decay(_fma(size, polynomial(size, coefficients.LOG_ERFC), -size))


def _log_parts(x: Term, series: Sequence[float]) -> tuple[Term, Term]:
    """Write a positive normal number as 2^n * m, and return n and log(m)."""
    fraction_bits, type = _LAYOUTS[x.bits][0], ir.F32 if x.bits == 32 else ir.F64
    bits = _as_integer(x)
    # The exponent that leaves a factor between the square roots of 1/2 and 2.
    exponent = (bits - type.format.encode(0.5**0.5)).apply(arith.ShRSI, fraction_bits)
    excess = _as_float(bits - (exponent << fraction_bits)) - 1
    ratio = excess / (excess + 2)
    square = ratio * ratio
    logarithm = _fma(ratio, _fma(square, polynomial(square, series), -excess), excess)
    return exponent.to(ir.I32).to(type), logarithm


def _with_log_limits(x: Term, logarithm: Term) -> Term:
    limit = x.equals(0).choose(-exact.inf, (x < 0).choose(exact.nan, x))
    return ((x > 0) & (x < exact.inf)).choose(logarithm, limit)


def _log(x: Term, base: float = exact.e) -> Term:
    fraction_bits, bias = _LAYOUTS[x.bits]
    is_tiny = x < 2.0 ** (1 - bias)
    normal = is_tiny.choose(x * 2.0**fraction_bits, x)
    exponent, rest = _log_parts(normal, coefficients.LOG if x.bits == 32 else coefficients.LOG_F64)
    exponent = is_tiny.choose(exponent - fraction_bits, exponent)
    rest = rest if base == exact.e else rest * (1 / exact.log(base))
    return _with_log_limits(x, _fma(exponent, exact.log(2, base), rest))


def _log1p(x: Term) -> Term:
    total = x + 1
    # The quotient makes up for the digits that the sum lost.
    return (total.equals(1) | x.equals(exact.inf)).choose(x, _log(total) * (x / (total - 1)))


def _is_whole(x: Term) -> Term:
    return x.apply(math.Floor).equals(x)


def power(x: Term, y: Term) -> Term:
    """Return x^y for f32 operands, computed in f64 because y multiplies the error of log(x)."""
    size = abs(x).to(ir.F64)
    exponent, rest = _log_parts(size, coefficients.LOG_FOR_POWERS)
    logarithm = _with_log_limits(size, _fma(exponent, _LN2, rest))
    result = _exp(logarithm * y.to(ir.F64), coefficients.EXP).to(ir.F32)
    result = (abs(x).equals(1) | y.equals(0)).choose(1, result)
    is_whole = _is_whole(y)
    result = (is_whole & ~_is_whole(y * 0.5)).choose(result.apply(math.CopySign, x), result)
    return ((x < 0) & (x > -exact.inf) & ~is_whole).choose(exact.nan, result)


def _wave(x: Term, half_turns: Term, flips: Term) -> Term:
    """Return sin(x - half_turns * pi), negated where the top bit of `flips` is set."""
    for part in _PI_IN_PARTS:
        x = _fma(half_turns, -part, x)
    return _as_float(_as_integer(_odd_series(x, coefficients.SINE)) ^ flips)


def _sin(x: Term) -> Term:
    size = abs(x)
    count, bits = _nearest(size, 1 / exact.pi)
    return _wave(size, count, (bits << 31) ^ (_as_integer(x) & -(2**31)))


def _cos(x: Term) -> Term:
    count, bits = _nearest(x - _QUARTER_TURN, 1 / exact.pi, 1)
    return _wave(x, count + 0.5, bits << 31)


def _atan2(y: Term, x: Term) -> Term:
    is_steep, rise, run = abs(y) > abs(x), abs(y), abs(x)
    slope = is_steep.choose(run, rise) / is_steep.choose(rise, run)
    slope = rise.equals(run).choose((rise > 0).choose(1, rise), slope)
    angle = _odd_series(slope, coefficients.ATAN)
    angle = is_steep.choose(_QUARTER_TURN - angle, angle)
    is_leftward = _as_integer(x) < 0
    return is_leftward.choose(exact.pi - angle, angle).apply(math.CopySign, y)


def other_leg(x: Term) -> Term:
    """Return sqrt(1 - x * x), without cancellation near 1."""
    return ((1 - x) * (x + 1)).apply(math.Sqrt)


def _erfc(x: Term) -> Term:
    size = _at_most(abs(x), 10.1)
    # exp would magnify a rounding error in the square, so square the leading bits, which is exact.
    head = _as_float(_as_integer(size) & -4096)
    t = 2 / (size + 2)
    tail = t * polynomial(t - 0.5, coefficients.SCALED_ERFC) * _exp((head - size) * (head + size))
    tail *= _exp(-head * head)
    return (x < 0).choose(2 - tail, tail)


def _cbrt(size: Term) -> Term:
    guess = _exp(_log(size) * (1 / 3))
    better = guess + (size / (guess * guess) - guess) * (1 / 3)
    return ((size > 0) & size.is_finite()).choose(better, size)


def _half_exp(size: Term) -> Term:
    """Return exp(size) / 2, which is finite even for some arguments where exp(size) overflows."""
    root = _exp(size * 0.5)
    return root * 0.5 * root


def _sinh(size: Term) -> Term:
    grown = _expm1(size)
    return (size < 40).choose((grown + grown / (grown + 1)) * 0.5, _half_exp(size))


def _cosh(x: Term) -> Term:
    grown = _exp(abs(x))
    return (abs(x) < 40).choose((grown + 1 / grown) * 0.5, _half_exp(abs(x)))


def _asinh(size: Term) -> Term:
    square = size * size
    near = _log1p(size + square / ((square + 1).apply(math.Sqrt) + 1))
    return (size > 2.0**28).choose(_log(size) + _LN2, near)


def _acosh(x: Term) -> Term:
    near = _log1p(x - 1 + ((x - 1) * (x + 1)).apply(math.Sqrt))
    return (x < 1).choose(exact.nan, (x > 2.0**28).choose(_log(x) + _LN2, near))


FORMULAS: dict[type[ir.Op], Callable[..., Term]] = {
    math.Acos: lambda x: _atan2(other_leg(x), x),
    math.Asin: lambda x: _atan2(x, other_leg(x)),
    math.Atan: lambda x: _atan2(x, x.like(1)),
    math.Atan2: _atan2,
    math.Cbrt: lambda x: odd(x, _cbrt),
    math.Cos: _cos,
    math.Erf: lambda x: odd(x, _erf),
    math.Erfc: _erfc,
    math.Exp: _exp,
    math.ExpM1: _expm1,
    math.Log: _log,
    math.Log1p: _log1p,
    math.Log2: lambda x: _log(x, 2),
    math.Sin: _sin,
    math.Tanh: lambda x: odd(x, _tanh),
}
#: The formulas that work for f64 as well as for f32.
ANY_WIDTH: dict[type[ir.Op], Callable[..., Term]] = {
    **{cls: FORMULAS[cls] for cls in (math.Exp, math.ExpM1, math.Tanh)},
    **{cls: FORMULAS[cls] for cls in (math.Log, math.Log1p, math.Log2)},
    math.Acosh: _acosh,
    math.Asinh: lambda x: odd(x, _asinh),
    math.Atanh: lambda x: odd(x, lambda size: _log1p(size * 2 / (1 - size)) * 0.5),
    math.Cosh: _cosh,
    math.Exp2: _exp2,
    math.Sinh: lambda x: odd(x, _sinh),
}


def in_f32(formula: Callable[..., Term], *operands: Term) -> Term | None:
    """Evaluate a formula in f32 and convert the result back, or return None for wider floats."""
    if operands[0].bits > 32:
        return None
    return formula(*(x.to(ir.F32) for x in operands)).to(operands[0].value.type)


@define_pass("test-math-polynomial-approximation")
def approximate_math(root: ir.Op) -> None:
    """Rewrite exp, log, sin, atan, erf and their kin on floats of up to 32 bits as polynomials."""
    apply_formulas(root, {cls: partial(in_f32, formula) for cls, formula in FORMULAS.items()})
