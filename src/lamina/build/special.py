"""Special functions of scalars. Each computes in f64, unless it says otherwise."""

import math
from collections.abc import Callable, Sequence
from fractions import Fraction
from functools import cache, reduce, wraps

from lamina import ir
from lamina.build.functions import (
    absolute,
    bitcast,
    copysign,
    erf,
    erfc,
    exp,
    floor,
    is_inf,
    is_nan,
    log,
    log1p,
    minimum,
    power,
    remainder,
    round_even,
    sin,
    sqrt,
    tan,
    where,
)
from lamina.build.tensors import Operand, Scalar, as_tensor, equal, not_equal

#: A recurrence moves an argument up by this much, to where the asymptotic series has converged.
_SHIFT = 10
#: M. Giles, "Approximating the erfinv function" (2010): the centre, and the tails, in f32.
_ERFINV_CENTRE = (
    *(2.81022636e-08, 3.43273939e-07, -3.5233877e-06, -4.39150654e-06, 0.00021858087),
    *(-0.00125372503, -0.00417768164, 0.246640727, 1.50140941),
)
_ERFINV_TAILS = (
    *(-0.000200214257, 0.000100950558, 0.00134934322, -0.00367342844, 0.00573950773),
    *(-0.0076224613, 0.00943887047, 1.00167406, 2.83297682),
)


def _in_f64(function: Callable[..., Scalar]) -> Callable[..., Scalar]:
    @wraps(function)
    def converted(*operands: Scalar) -> Scalar:
        return function(*(x.to(ir.F64) for x in operands)).to(operands[-1].dtype)

    return converted


def polynomial(x: Scalar, coefficients: Sequence[Operand]) -> Scalar:
    """Evaluate a polynomial by Horner's rule. The coefficients start at the highest power."""
    return reduce(
        lambda total, c: total * x + c, coefficients[1:], as_tensor(coefficients[0], x.dtype)
    )


@cache
def _bernoulli(n: int) -> Fraction:
    return -sum((math.comb(n + 1, k) * _bernoulli(k) for k in range(n)), Fraction(n == 0) * -1) / (
        n + 1
    )


def _series(x: Scalar, divisor: Callable[[int], float]) -> Scalar:
    """The sum over even n from 2 of B(n) / divisor(n) * x ** (n / 2 - 1)."""
    return polynomial(x, [float(_bernoulli(n)) / divisor(n) for n in range(16, 0, -2)])


@_in_f64
def lgamma(x: Scalar) -> Scalar:
    y = where(x < 0, 1 - x, x)
    small = minimum(y, _SHIFT)
    skipped = reduce(lambda total, k: total * (small + k), range(1, _SHIFT), small)
    z = where(y < _SHIFT, y + _SHIFT, y)
    stirling = (z - 0.5) * log(z) - z + math.log(math.tau) / 2
    value = stirling + _series(1 / (z * z), lambda n: n * (n - 1)) / z
    value = where(equal(y, 1) | equal(y, 2), 0, value - where(y < _SHIFT, log(skipped), 0))
    reflected = math.log(math.pi) - log(absolute(sin((x - round_even(x)) * math.pi))) - value
    return where(is_inf(x), math.inf, where(x < 0, reflected, value))


@_in_f64
def digamma(x: Scalar) -> Scalar:
    y = where(x < 0, 1 - x, x)
    z = y + _SHIFT
    value = log(z) - 0.5 / z - _series(1 / (z * z), float) / (z * z)
    value = reduce(lambda total, k: total - 1 / (y + k), range(_SHIFT), value)
    reflected = value - math.pi / tan((x - round_even(x)) * math.pi)
    return where((x <= 0) & equal(x, floor(x)), math.nan, where(x < 0, reflected, value))


@_in_f64
def zeta(s: Scalar, q: Scalar) -> Scalar:
    """Compute the Hurwitz zeta function by the Euler-Maclaurin formula."""
    total, a = (
        reduce(lambda total, k: total + power(q + k, -s), range(1, _SHIFT), power(q, -s)),
        q + _SHIFT,
    )
    last = power(a, -s)
    total, factor = total + last * (a / (s - 1) + 0.5), last * s / a
    for n in range(2, 24, 2):
        total += factor * (float(_bernoulli(n)) / math.factorial(n))
        factor *= (s + (n - 1)) * (s + n) / (a * a)
    pole = where(equal(remainder(s, 2.0), 0), as_tensor(math.inf, ir.F64), math.nan)
    total = where((q <= 0) & equal(q, floor(q)), pole, total)
    is_undefined = (s < 1) | ((q <= 0) & not_equal(s, floor(s)))
    return where(equal(s, 1), math.inf, where(is_undefined, math.nan, total))


@_in_f64
def polygamma(n: Scalar, x: Scalar) -> Scalar:
    value = (remainder(n, 2.0) * 2 - 1) * exp(lgamma(n + 1)) * zeta(n + 1, x)
    return where((n < 0) | not_equal(n, floor(n)), math.nan, where(equal(n, 0), digamma(x), value))


@_in_f64
def bessel_i1e(x: Scalar) -> Scalar:
    """Compute `exp(-|x|) * I1(x)`: by a power series up to 20, and an asymptotic one beyond."""
    size = absolute(x)
    half = minimum(size, 20) * 0.5
    terms = [1 / (math.factorial(k) * math.factorial(k + 1)) for k in range(40, -1, -1)]
    near = polynomial(half * half, terms) * half * exp(-size)
    terms = [
        math.prod(((2 * j - 1) ** 2 - 4) / (8 * j) for j in range(1, k + 1))
        for k in range(20, -1, -1)
    ]
    far = polynomial(1 / size, terms) / sqrt(size * math.tau)
    return copysign(where(size <= 20, near, far), x)


def erfinv(given: Scalar) -> Scalar:
    """Compute the inverse of erf in f32. For an f64 operand, refine it by Newton's method."""
    x = given.widened()
    size = absolute(x)
    w = -log1p(-(x * x))
    is_central = w < 5
    centre, tails = polynomial(w - 2.5, _ERFINV_CENTRE), polynomial(sqrt(w) - 3, _ERFINV_TAILS)
    y = where(is_central, centre, tails) * size
    if x.dtype is ir.F64:
        y = where(w > 16, sqrt(w - 1), y)
        for _ in range(4):
            rest = erfc(y)
            error = where(size < 0.5, erf(y) - size, rest * log((1 - size) / rest))
            y -= error * exp(y * y) * (math.sqrt(math.pi) / 2)
    return copysign(where(equal(size, 1), math.inf, y), x).to(given.dtype)


def next_after(x: Scalar, target: Scalar) -> Scalar:
    """Return the float next to `x` in the direction of `target`, in the operands' own type."""
    integer = ir.IntegerType(width := ir.bit_width(x.dtype))
    bits, is_away = bitcast(x, integer), equal(target > x, x > 0)
    least = bitcast(target, integer) & -(1 << width - 1) | 1
    moved = bitcast(where(equal(x, 0), least, where(is_away, bits + 1, bits - 1)), x.dtype)
    return where(is_nan(x), x, where(is_nan(target) | equal(x, target), target, moved))
