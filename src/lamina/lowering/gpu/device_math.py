"""Expands math functions for a GPU, which has no C library: only arithmetic, roots, roundings.

Floats of up to 32 bits use the polynomials of `lowering.math.approximation`. What those lack is
computed in f64, from series that need no fitted coefficients.
"""

import math as exact
from collections.abc import Callable, Sequence
from fractions import Fraction
from functools import cache, partial

from lamina import ir
from lamina.build.loops import Values, choose, iterate, loop_nest
from lamina.build.terms import Term
from lamina.dialects import arith, math, vector
from lamina.lowering.math.approximation import (
    ANY_WIDTH,
    FORMULAS,
    LARGEST_ANGLE,
    other_leg,
    polynomial,
)
from lamina.lowering.math.expansion import constant_power, odd
from lamina.rewrite import replace
from lamina.spec import scalar_constant_of

_LN2 = exact.log(2)
#: The exact values of log(2) and of 1 / log(10), minus their f64 values.
_LN2_REST, _LOG10_E_REST = 2.3190468138462996e-17, 6.649434773342547e-17
#: The last terms of 1 / pi are scaled up by this power of two, so that they do not underflow.
_RESCALE = 256
_exp, _log = FORMULAS[math.Exp], FORMULAS[math.Log]
Pair = tuple[Term, Term]


def _either(
    condition: Term, then: Callable[[Term], Term], otherwise: Callable[[Term], Term], x: Term
) -> Term:
    """Return `then(x)` or `otherwise(x)`, with a branch so that only one is computed."""
    arms = [lambda b, arm=arm: [arm(Term(b, x.value)).value] for arm in (then, otherwise)]
    return Term(x.b, choose(x.b, condition.value, *arms)[0])


def _exact_sum(x: Term, y: Term) -> Pair:
    total = x + y
    share = total - x
    return total, (x - (total - share)) + (y - share)


def _exact_product(x: Term, y: Term | float) -> Pair:
    product = x * y
    return product, x.apply(math.Fma, y, -product)


@cache
def _half_turn_digits() -> list[tuple[float, int]]:
    """Return 1 / pi as a sum of terms `part / 2**shift`, given as `(part, shift)` pairs."""
    one = 1 << 1400

    def arctangent(n: int) -> int:
        return sum((-1) ** k * (one // ((2 * k + 1) * n ** (2 * k + 1))) for k in range(320))

    rest, parts = Fraction(one, 16 * arctangent(5) - 4 * arctangent(239)), []
    for index in range(22):
        shift = _RESCALE * (index >= 16)
        parts.append((part := float(rest * 2**shift), shift))
        rest -= Fraction(part) / 2**shift
    return parts


def _wave(x: Term, phase: float, count: int) -> Term:
    """Return sin(x + phase * pi), reducing `x` by exact products with `count` terms of 1 / pi."""

    def reduced(turns: Term) -> Term:
        return turns - (turns * 0.5).apply(math.RoundEven) * 2

    high, low = x.like(phase), x.like(0)
    for part, shift in _half_turn_digits()[:count]:
        for product in _exact_product(x * 2.0**-shift, part):
            high, error = _exact_sum(high, reduced(product))
            high, low = reduced(high), low + error
    whole = high.apply(math.RoundEven)
    angle = (high - whole + low) * exact.pi
    series = [(-1) ** k / exact.factorial(2 * k + 1) for k in range(11, 0, -1)]
    sine = (angle * angle * angle).apply(math.Fma, polynomial(angle * angle, series), angle)
    return whole.equals(0).choose(sine, -sine)


def _any_wave(x: Term, phase: float) -> Term:
    wave = _either(abs(x) < 2.0**30, lambda x: _wave(x, phase, 3), lambda x: _wave(x, phase, 22), x)
    return wave if phase else (abs(x) < 2.0**-30).choose(x, wave)


def _narrow_wave(cls: type[ir.Op], x: Term) -> Term:
    return _either(
        abs(x) < LARGEST_ANGLE, FORMULAS[cls], lambda x: _WIDE[cls](x.to(ir.F64)).to(ir.F32), x
    )


def _atan2(y: Term, x: Term) -> Term:
    is_steep, rise, run = abs(y) > abs(x), abs(y), abs(x)
    slope = is_steep.choose(run, rise) / is_steep.choose(rise, run)
    slope = rise.equals(run).choose((rise > 0).choose(1, rise), slope)
    is_large = slope > exact.tan(exact.pi / 8)
    near = is_large.choose((slope - 1) / (slope + 1), slope)
    series = polynomial(near * near, [(-1) ** k / (2 * k + 1) for k in range(21, 0, -1)])
    angle = (near * near * near).apply(math.Fma, series, near)
    angle = is_large.choose(angle + exact.pi / 4, angle)
    angle = is_steep.choose(exact.pi / 2 - angle, angle)
    is_leftward = x.cast(arith.Bitcast, ir.I64) < 0
    return is_leftward.choose(exact.pi - angle, angle).apply(math.CopySign, y)


def _erf_near_zero(x: Term) -> Term:
    series = [(-1) ** k / (exact.factorial(k) * (2 * k + 1)) for k in range(19, -1, -1)]
    return x * polynomial(x * x, series) * (2 / exact.sqrt(exact.pi))


def _erfc_tail(x: Term) -> Term:
    """Return erfc(x) for |x| >= 1, by Laplace's continued fraction, which needs 220 terms at 1."""
    size, terms = (abs(x) > 28).choose(28, abs(x)), 220

    def deeper(b: ir.Builder, index: Values, rest: Values) -> Values:
        numerator = (terms - Term(b, index[0])).to(ir.F64) * 0.5
        return [(Term(b, size.value) + numerator / Term(b, rest[0])).value]

    (fraction,) = loop_nest(x.b, [(0, terms, 1)], deeper, [size.value])
    square, error = _exact_product(size, size)
    tail = _exp(-square) * (1 - error) / (Term(x.b, fraction) * exact.sqrt(exact.pi))
    return (x < 0).choose(2 - tail, tail)


def _scaled_exp(high: Term, low: Term) -> Term:
    """Return exp(high + low), where `low` is tiny."""
    result = _exp(high)
    return (result.is_finite() & (result > 0)).choose(result.apply(math.Fma, low, result), result)


def _precise_log(x: Term) -> Pair:
    """Return the logarithm of a positive finite number as a sum of two f64s, for more digits."""
    is_tiny = x < 2.0**-1000
    bits = is_tiny.choose(x * 2.0**100, x).cast(arith.Bitcast, ir.I64)
    exponent = (bits - ir.F64.format.encode(0.5**0.5)).apply(arith.ShRSI, 52)
    factor = (bits - (exponent << 52)).cast(arith.Bitcast, ir.F64)
    count = is_tiny.choose(exponent - 100, exponent).to(ir.F64)
    total, total_rest = _exact_sum(factor, factor.like(1))
    ratio = (factor - 1) / total
    ratio_rest = ((-ratio).apply(math.Fma, total, factor - 1) - ratio * total_rest) / total
    square = ratio * ratio
    tail = ratio * square * polynomial(square, [2 / (2 * k + 1) for k in range(13, 0, -1)])
    scaled, scaled_rest = _exact_product(count, _LN2)
    high, low = _exact_sum(scaled, ratio * 2)
    rest = low + scaled_rest + count * _LN2_REST + ratio_rest * 2 * (square + 1)
    high, low = _exact_sum(high, tail)
    return high, low + rest


def _power(x: Term, y: Term) -> Term:
    size = abs(x)
    high, low = _precise_log(size)
    high = ((size > 0) & size.is_finite()).choose(high, size.equals(0).choose(-exact.inf, size))
    product, error = _exact_product(y, high)
    result = _scaled_exp(product, y.apply(math.Fma, low, error))
    result = (size.equals(1) & (~y.is_nan() | (x > 0)) | y.equals(0)).choose(1, result)
    is_whole, half = y.apply(math.Floor).equals(y), y * 0.5
    is_odd = is_whole & half.apply(math.Floor).differs(half)
    result = is_odd.choose(result.apply(math.CopySign, x), result)
    return ((x < 0) & (x > -exact.inf) & ~is_whole).choose(exact.nan, result)


def _whole_power(x: Term, n: Term) -> Term:
    result = _power(abs(x), n.to(ir.F64))
    return (n & 1).differs(0).choose(result.apply(math.CopySign, x), result)


def _log10(x: Term) -> Term:
    high, low = _precise_log(x)
    product, error = _exact_product(high, 1 / exact.log(10))
    precise = product + (error + low * (1 / exact.log(10)) + high * _LOG10_E_REST)
    return ((x > 0) & x.is_finite()).choose(precise, _log(x))


def _remainder(x: Term, y: Term) -> Term:
    """Compute remf by long division, whose steps are exact. LLVM's frem rounds the quotient."""
    is_defined = x.is_finite() & (abs(y) > 0)
    is_needed = is_defined & y.is_finite()
    size, unit = is_needed.choose(abs(x), 0), is_needed.choose(abs(y), 1)
    _, largest = iterate([size, unit], lambda n, d: ~(n < d * 2), lambda n, d: [n, d * 2])
    rest, *_ = iterate(
        [size, largest, unit],
        lambda n, _, unit: ~(n < unit),
        lambda n, d, unit: [(n < d).choose(n, n - d), d * 0.5, unit],
    )
    return is_defined.choose(is_needed.choose(rest.apply(math.CopySign, x), x), exact.nan)


_WIDE: dict[type[ir.Op], Callable[..., Term]] = {
    **ANY_WIDTH,
    arith.RemF: _remainder,
    math.Acos: lambda x: _atan2(other_leg(x), x),
    math.Asin: lambda x: _atan2(x, other_leg(x)),
    math.Atan: lambda x: _atan2(x, x.like(1)),
    math.Atan2: _atan2,
    math.Cbrt: FORMULAS[math.Cbrt],
    math.Cos: lambda x: _any_wave(x, 0.5),
    math.Erf: lambda x: _either(
        abs(x) < 1, _erf_near_zero, lambda x: odd(x, lambda s: 1 - _erfc_tail(s)), x
    ),
    math.Erfc: lambda x: _either(abs(x) < 1, lambda x: 1 - _erf_near_zero(x), _erfc_tail, x),
    math.FPowI: _whole_power,
    math.Log10: _log10,
    math.PowF: _power,
    math.Sin: lambda x: _any_wave(x, 0),
    math.Tan: lambda x: _any_wave(x, 0) / _any_wave(x, 0.5),
}
_NARROW = FORMULAS | {cls: partial(_narrow_wave, cls) for cls in (math.Sin, math.Cos)}
_NARROW[arith.RemF] = _remainder


def _of_scalars(cls: type[ir.Op], b: ir.Builder, operands: Sequence[ir.Value]) -> ir.Value:
    terms, type = [Term(b, value) for value in operands], operands[0].type
    if terms[0].bits > 64:
        raise ir.Error(f"a GPU cannot compute with {type}", b.loc)
    width, formula = (
        (ir.F32, _NARROW[cls]) if terms[0].bits <= 32 and cls in _NARROW else (ir.F64, _WIDE[cls])
    )
    return formula(*(x.to(width) if x.is_float else x for x in terms)).to(type).value


def _by_elements(cls: type[ir.Op], b: ir.Builder, operands: Sequence[ir.Value]) -> ir.Value:
    if not isinstance(type := operands[0].type, ir.VectorType):
        return _of_scalars(cls, b, operands)
    columns = [b.insert(vector.ToElements(value)).results for value in operands]
    elements = [_of_scalars(cls, b, row) for row in zip(*columns, strict=True)]
    return b(vector.FromElements(elements, type))


def expand_math(root: ir.Op) -> None:
    for op in root.walk():
        if isinstance(op, math.Sincos):
            b = ir.Builder.before(op)
            replace(op, [_by_elements(cls, b, op.operands) for cls in (math.Sin, math.Cos)])
        elif type(op) in _WIDE:
            b = ir.Builder.before(op)
            is_power = isinstance(op, math.PowF | math.FPowI)
            if is_power and getattr(scalar_constant_of(op.operands[1]), "value", None) in (
                -1,
                2,
                3,
            ):
                product = constant_power(*(Term(b, value) for value in op.operands))
                assert product is not None
                replace(op, product.value)
            else:
                replace(op, _by_elements(type(op), b, op.operands))
