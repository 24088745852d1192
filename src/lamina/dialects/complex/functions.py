"""Functions of complex numbers. Each gives the principal value."""

import cmath
import math
from collections.abc import Callable
from typing import ClassVar

from lamina.dialects.arith.attributes import FastMath
from lamina.dialects.arith.base import FASTMATH_SYNTAX, Arithmetic
from lamina.dialects.complex import numbers
from lamina.dialects.complex.ops import SAME_COMPLEX, Binary, Measure, Unary
from lamina.spec import INTEGER, Folded, Operand, OptionalProp, Pure, Result


class Abs(Measure, name="complex.abs"):
    """The distance from zero."""

    def compute(self, a: complex) -> float:
        return numbers.magnitude(a)


class Angle(Measure, name="complex.angle"):
    """The angle from the positive real axis."""

    def compute(self, a: complex) -> float:
        return math.atan2(a.imag, a.real)


class Function(Unary):
    """Computed by `function`, and NaN where that has no finite answer to give."""

    function: ClassVar[Callable[[complex], complex]]

    def compute(self, a: complex) -> complex:
        try:
            return type(self).function(a)
        except (OverflowError, ValueError):
            return numbers.NAN


class Cos(Function, name="complex.cos"):
    """The cosine."""

    function = cmath.cos


class Exp(Function, name="complex.exp"):
    """e to the power of the number."""

    function = numbers.exp

    def simplify(self) -> Folded:
        return self.undone(Log)


class Expm1(Function, name="complex.expm1"):
    """The exponential less one, exact near zero."""

    function = numbers.expm1


class Log(Function, name="complex.log"):
    """The natural logarithm."""

    function = numbers.log

    def simplify(self) -> Folded:
        return self.undone(Exp)


class Log1p(Function, name="complex.log1p"):
    """The logarithm of one more than the number, exact near zero."""

    function = numbers.log1p


class Sign(Function, name="complex.sign"):
    """The number divided by its magnitude, or zero."""

    function = numbers.sign


class Sin(Function, name="complex.sin"):
    """The sine."""

    function = cmath.sin


class Sqrt(Function, name="complex.sqrt"):
    """The square root."""

    function = cmath.sqrt


class Tan(Function, name="complex.tan"):
    """The tangent."""

    function = cmath.tan


class Tanh(Function, name="complex.tanh"):
    """The hyperbolic tangent."""

    function = cmath.tanh


class Rsqrt(Unary, name="complex.rsqrt"):
    """One over the square root."""

    def compute(self, a: complex) -> complex:
        return numbers.divide(1 + 0j, cmath.sqrt(a))


class Atan2(Binary, name="complex.atan2"):
    """The inverse tangent of `lhs / rhs`, continued to complex numbers."""

    def compute(self, a: complex, b: complex) -> complex:
        return numbers.atan2(a, b)


class Pow(Binary, name="complex.pow"):
    """`lhs` to the power of `rhs`."""

    def compute(self, a: complex, b: complex) -> complex:
        return numbers.power(a, b)


class PowI(Arithmetic, Pure, name="complex.powi"):
    """`lhs` to the power of a signed integer."""

    lhs, rhs, result = Operand(SAME_COMPLEX), Operand(INTEGER), Result(SAME_COMPLEX)
    fastmath = OptionalProp(FastMath.kind())
    syntax = f"$lhs `,` $rhs {FASTMATH_SYNTAX} attr-dict `:` type($result) `,` type($rhs)"

    def compute(self, a: complex, b: int) -> complex:
        try:
            return a**b
        except ArithmeticError:
            return numbers.power(a, complex(b))
