"""Transcendental functions of f32 as polynomials, which need no library and so vectorize.

Each function reduces its argument to a short interval, and there evaluates the polynomial that
agrees with it at Chebyshev's nodes. Results are within a few units in the last place.
"""

import math as exact
from collections.abc import Callable
from functools import partial

from lamina import ir
from lamina.dialects import arith, math
from lamina.lowering.formulas import Term
from lamina.lowering.math_expansion import apply_formulas, odd
from lamina.rewrite import define_pass

_FRACTION_BITS, _BIAS = 23, 127
_LN2, _QUARTER_TURN = exact.log(2), exact.pi / 2


def _fitted(
    x: Term, function: Callable[[float], float], span: tuple[float, float], count: int
) -> Term:
    """Evaluates the polynomial with `count` coefficients that follows a function over a span."""
    middle, radius = sum(span) / 2, (span[1] - span[0]) / 2
    nodes = [middle + radius * exact.cos(exact.pi * (at + 0.5) / count) for at in range(count)]
    slopes = list(map(function, nodes))
    for order in range(1, count):  # Newton's divided differences.
        for at in reversed(range(order, count)):
            slopes[at] = (slopes[at] - slopes[at - 1]) / (nodes[at] - nodes[at - order])
    coefficients: list[float] = []  # Of the highest power first.
    for node, slope in zip(nodes[::-1], slopes[::-1], strict=True):
        coefficients = [
            high - node * low
            for high, low in zip([*coefficients, slope], [0, *coefficients], strict=True)
        ]
    total = x.like(coefficients[0])
    for coefficient in coefficients[1:]:
        total = total * x + coefficient
    return total


def _odd_series(x: Term, function: Callable[[float], float], limit: float, count: int) -> Term:
    """For a function that starts as x + c x^3, on -limit..limit."""
    square = x * x
    rest = _fitted(square, lambda t: (function(t**0.5) / t**0.5 - 1) / t, (0, limit**2), count)
    return x + x * square * rest


def _reduced(x: Term, period: float) -> tuple[Term, Term]:
    """The nearest number of periods, as an i32, and what is left."""
    count = (x * (1 / period) + 0.5).apply(math.Floor)
    for bits in 8, 20, 60:  # The first two parts have few digits, so their products are exact.
        part = round(period * 2**bits) / 2**bits
        x, period = x - count * part, period - part
    return count.to(ir.I32), x


def _clamped(x: Term, low: float, high: float) -> Term:
    """A NaN becomes `low`."""
    return (x > low).choose((x < high).choose(x, high), low)


def _small_expm1(x: Term) -> Term:
    return x + x * x * _fitted(x, lambda t: (exact.expm1(t) - t) / t**2, (-0.5, 0.5), 6)


def _exp(x: Term) -> Term:
    count, rest = _reduced(_clamped(x, -104, 89), _LN2)
    result, half = _small_expm1(rest) + 1, count.apply(arith.ShRSI, 1)
    for exponent in half, count - half:  # One power of two alone might not be a normal f32.
        result *= (exponent + _BIAS << _FRACTION_BITS).cast(arith.Bitcast, ir.F32)
    return x.is_nan().choose(x, result)


def _expm1(x: Term) -> Term:
    return (abs(x) < 0.5).choose(_small_expm1(x), _exp(x) - 1)


def _log(x: Term, base: float = exact.e) -> Term:
    is_tiny = x < 2.0 ** (1 - _BIAS)
    bits = is_tiny.choose(x * 2.0**_FRACTION_BITS, x).cast(arith.Bitcast, ir.I32)
    # The exponent that leaves a factor between the square roots of 1/2 and 2.
    exponent = (bits - ir.F32.format.encode(0.5**0.5)).apply(arith.ShRSI, _FRACTION_BITS)
    factor = (bits - (exponent << _FRACTION_BITS)).cast(arith.Bitcast, ir.F32)
    exponent = is_tiny.choose(exponent - _FRACTION_BITS, exponent).to(ir.F32)
    half = _odd_series((factor - 1) / (factor + 1), exact.atanh, 0.172, 3)
    result = exponent * exact.log(2, base) + half * (2 / exact.log(base))
    result = (x < exact.inf).choose(result, x)
    return x.equals(0).choose(-exact.inf, (x < 0).choose(exact.nan, result))


def _log1p(x: Term) -> Term:
    total = x + 1
    # The quotient makes up for the digits that the sum lost.
    return (total.equals(1) | x.equals(exact.inf)).choose(x, _log(total) * (x / (total - 1)))


def _tanh(size: Term) -> Term:
    decay = _expm1(size * -2)
    return -decay / (decay + 2)


def _sine(x: Term, quarters: int = 0) -> Term:
    """Of x plus some quarter turns. Past 2^13, digits are lost."""
    count, rest = _reduced(_clamped(x, -(2.0**30), 2.0**30), _QUARTER_TURN)
    count, rest = count + quarters, _clamped(rest, -1, 1)
    square = rest * rest
    cosine = square * _fitted(square, lambda t: (exact.cos(t**0.5) - 1) / t, (0, 0.62), 4) + 1
    size = (count & 1).equals(0).choose(_odd_series(rest, exact.sin, 0.79, 4), cosine)
    return x.is_finite().choose((count & 2).equals(0).choose(size, -size), exact.nan)


def _atan2(y: Term, x: Term) -> Term:
    is_steep, rise, run = abs(y) > abs(x), abs(y), abs(x)
    slope = is_steep.choose(run, rise) / is_steep.choose(rise, run)
    slope = rise.equals(run).choose((rise > 0).choose(1, rise), slope)
    angle = _odd_series(slope, exact.atan, 1, 9)
    angle = is_steep.choose(_QUARTER_TURN - angle, angle)
    is_leftward = x.cast(arith.Bitcast, ir.I32) < 0
    return is_leftward.choose(exact.pi - angle, angle).apply(math.CopySign, y)


def _other_leg(x: Term) -> Term:
    return ((1 - x) * (x + 1)).apply(math.Sqrt)


def _erfc(x: Term) -> Term:
    def scaled(t: float) -> float:
        size = 2 / (t + 0.5) - 2
        return exact.erfc(size) * exact.exp(size**2) / (t + 0.5)

    size = (abs(x) > 10.1).choose(10.1, abs(x))
    # The square of the leading digits is exact, where an error would be multiplied.
    head = (size.cast(arith.Bitcast, ir.I32) & -4096).cast(arith.Bitcast, ir.F32)
    t = 2 / (size + 2)
    tail = t * _fitted(t - 0.5, scaled, (-0.34, 0.5), 11) * _exp((head - size) * (head + size))
    tail *= _exp(-head * head)
    return (x < 0).choose(2 - tail, tail)


def _erf(size: Term) -> Term:
    series = _fitted(size * size, lambda t: exact.erf(t**0.5) / t**0.5, (0, 1), 7)
    return (size < 1).choose(size * series, 1 - _erfc(size))


def _cbrt(size: Term) -> Term:
    guess = _exp(_log(size) * (1 / 3))
    better = guess + (size / (guess * guess) - guess) * (1 / 3)
    return ((size > 0) & size.is_finite()).choose(better, size)


_FORMULAS: dict[type[ir.Op], Callable[..., Term]] = {
    math.Acos: lambda x: _atan2(_other_leg(x), x),
    math.Asin: lambda x: _atan2(x, _other_leg(x)),
    math.Atan: lambda x: _atan2(x, x.like(1)),
    math.Atan2: _atan2,
    math.Cbrt: lambda x: odd(x, _cbrt),
    math.Cos: lambda x: _sine(x, 1),
    math.Erf: lambda x: odd(x, _erf),
    math.Erfc: _erfc,
    math.Exp: _exp,
    math.ExpM1: _expm1,
    math.Log: _log,
    math.Log1p: _log1p,
    math.Log2: lambda x: _log(x, 2),
    math.Sin: _sine,
    math.Tanh: lambda x: odd(x, _tanh),
}


def _in_f32(formula: Callable[..., Term], *operands: Term) -> Term | None:
    if operands[0].bits > 32:
        return None
    return formula(*(x.to(ir.F32) for x in operands)).to(operands[0].value.type)


@define_pass("test-math-polynomial-approximation")
def approximate_math(root: ir.Op) -> None:
    """Rewrite exp, log, sin, atan, erf and their kin on floats of up to 32 bits as polynomials."""
    apply_formulas(root, {cls: partial(_in_f32, formula) for cls, formula in _FORMULAS.items()})
