"""Functions of complex numbers that give infinities and NaNs where Python's would raise."""

import cmath
import math

from lamina.dialects.arith.floating import divide as divide_floats

NAN = complex(math.nan, math.nan)


def divide(a: complex, b: complex) -> complex:
    if b == 0:
        return complex(divide_floats(a.real, b.real), divide_floats(a.imag, b.real))
    if cmath.isinf(a) and cmath.isfinite(b):
        return _scaled(_direction(a) * b.conjugate(), math.inf)
    if cmath.isfinite(a) and cmath.isinf(b):
        return _scaled(a * _direction(b).conjugate(), 0.0)
    return a / b


def _direction(a: complex) -> complex:
    """An infinite number with each part reduced to 1 if it is infinite and 0 if not."""
    return complex(*(math.copysign(math.isinf(part), part) for part in (a.real, a.imag)))


def _scaled(a: complex, factor: float) -> complex:
    return complex(a.real * factor, a.imag * factor)


def magnitude(a: complex) -> float:
    return math.hypot(a.real, a.imag)


def sign(a: complex) -> complex:
    size = magnitude(a)
    return complex(a.real / size, a.imag / size) if size else a


def exp(a: complex) -> complex:
    try:
        return cmath.exp(a)
    except OverflowError:
        return cmath.rect(math.inf, a.imag)
    except ValueError:
        return NAN


def expm1(a: complex) -> complex:
    if not magnitude(a) < 1:
        return exp(a) - 1
    real = math.expm1(a.real) * math.cos(a.imag) - 2 * math.sin(a.imag / 2) ** 2
    return complex(real, math.exp(a.real) * math.sin(a.imag))


def log(a: complex) -> complex:
    return cmath.log(a) if a else complex(-math.inf, math.atan2(a.imag, a.real))


def log1p(a: complex) -> complex:
    if not magnitude(a) < 0.5:
        return log(complex(a.real + 1, a.imag))
    real = math.log1p(a.real * (2 + a.real) + a.imag * a.imag) / 2
    return complex(real, math.atan2(a.imag, a.real + 1))


def power(a: complex, b: complex) -> complex:
    if b == 0 or a == 1:
        return 1 + 0j
    return 0j if a == 0 and b.real > 0 else exp(b * log(a))


def atan2(a: complex, b: complex) -> complex:
    return -1j * log(divide(b + 1j * a, cmath.sqrt(a * a + b * b)))
