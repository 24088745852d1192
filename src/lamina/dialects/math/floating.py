"""Functions of floats. Each gives what C's function of that name does."""

import math
from collections.abc import Callable, Mapping
from fractions import Fraction
from types import MappingProxyType
from typing import ClassVar

from lamina import ir
from lamina.dialects.arith.base import (
    FASTMATH_SYNTAX,
    SAME_FLOAT,
    Arithmetic,
    FloatBinary,
    FloatUnary,
    WithFastMath,
    booleans_like,
    filled,
    holds,
)
from lamina.dialects.arith.floating import divide, extremum
from lamina.spec import INTEGER_LIKE, Folded, Operand, Pure, Result


class Function(FloatUnary):
    """Computed by Python's `function`, with the special values for which that raises."""

    function: ClassVar[Callable[[float], float]]
    #: The arguments at which the function is infinite.
    poles: ClassVar[Mapping[float, float]] = {}

    def compute(self, a: float) -> float:
        try:
            return type(self).function(a)
        except OverflowError:
            return math.copysign(math.inf, a if isinstance(self, Sinh) else 1)
        except ValueError:
            return self.poles.get(a, math.nan)


class Rounding(FloatUnary):
    """Gives a whole number, chosen by `function`."""

    function: ClassVar[Callable[[float], int]]

    def compute(self, a: float) -> float:
        return math.copysign(type(self).function(a), a) if math.isfinite(a) else a

    def simplify(self) -> Folded:
        return self.operand if isinstance(self.operand.op, Rounding) else None


class AbsF(Function, name="math.absf"):
    """The magnitude of a float."""

    function = math.fabs


class Acos(Function, name="math.acos"):
    """The inverse cosine."""

    function = math.acos


class Acosh(Function, name="math.acosh"):
    """The inverse hyperbolic cosine."""

    function = math.acosh


class Asin(Function, name="math.asin"):
    """The inverse sine."""

    function = math.asin


class Asinh(Function, name="math.asinh"):
    """The inverse hyperbolic sine."""

    function = math.asinh


class Atan(Function, name="math.atan"):
    """The inverse tangent."""

    function = math.atan


class Atanh(Function, name="math.atanh"):
    """The inverse hyperbolic tangent."""

    function = math.atanh
    poles = MappingProxyType({1: math.inf, -1: -math.inf})


class Cbrt(Function, name="math.cbrt"):
    """The cube root."""

    function = math.cbrt


class Cos(Function, name="math.cos"):
    """The cosine."""

    function = math.cos


class Cosh(Function, name="math.cosh"):
    """The hyperbolic cosine."""

    function = math.cosh


class Erf(Function, name="math.erf"):
    """The error function."""

    function = math.erf


class Erfc(Function, name="math.erfc"):
    """One minus the error function, accurate where that is small."""

    function = math.erfc


class Exp(Function, name="math.exp"):
    """e to the power of a float."""

    function = math.exp


class Exp2(Function, name="math.exp2"):
    """2 to the power of a float."""

    function = math.exp2


class ExpM1(Function, name="math.expm1"):
    """`exp(x) - 1`, accurate near zero."""

    function = math.expm1


class Log(Function, name="math.log"):
    """The natural logarithm."""

    function = math.log
    poles = MappingProxyType({0: -math.inf})


class Log10(Function, name="math.log10"):
    """The logarithm to base 10."""

    function = math.log10
    poles = MappingProxyType({0: -math.inf})


class Log1p(Function, name="math.log1p"):
    """`log(1 + x)`, accurate near zero."""

    function = math.log1p
    poles = MappingProxyType({-1: -math.inf})


class Log2(Function, name="math.log2"):
    """The logarithm to base 2."""

    function = math.log2
    poles = MappingProxyType({0: -math.inf})


class Sin(Function, name="math.sin"):
    """The sine."""

    function = math.sin


class Sinh(Function, name="math.sinh"):
    """The hyperbolic sine."""

    function = math.sinh


class Sqrt(Function, name="math.sqrt"):
    """The square root."""

    function = math.sqrt


class Tan(Function, name="math.tan"):
    """The tangent."""

    function = math.tan


class Tanh(Function, name="math.tanh"):
    """The hyperbolic tangent."""

    function = math.tanh


class Ceil(Rounding, name="math.ceil"):
    """Rounds up."""

    function = math.ceil


class Floor(Rounding, name="math.floor"):
    """Rounds down."""

    function = math.floor


class Trunc(Rounding, name="math.trunc"):
    """Rounds towards zero."""

    function = math.trunc


class RoundEven(Rounding, name="math.roundeven"):
    """Rounds to the nearest whole number, ties to even."""

    function = round


def _round_half_away(a: float) -> int:
    fraction, whole = math.modf(abs(a))
    return int(whole) + (fraction >= 0.5)


class Round(Rounding, name="math.round"):
    """Rounds to the nearest whole number, ties away from zero."""

    function = _round_half_away


class Rsqrt(FloatUnary, name="math.rsqrt"):
    """One over the square root."""

    def compute(self, a: float) -> float:
        return math.nan if a < 0 else divide(1, math.sqrt(a))


class Atan2(FloatBinary, name="math.atan2"):
    """The angle of the point whose y is `lhs` and whose x is `rhs`."""

    def compute(self, a: float, b: float) -> float:
        return math.atan2(a, b)


class CopySign(FloatBinary, name="math.copysign"):
    """The magnitude of `lhs` with the sign of `rhs`."""

    is_idempotent = True

    def compute(self, a: float, b: float) -> float:
        return math.copysign(a, b)


def _power(base: float, exponent: float) -> float:
    try:
        return math.pow(base, exponent)
    except (OverflowError, ValueError):
        if base < 0 and exponent % 1:
            return math.nan
        return math.copysign(math.inf, base if exponent % 2 == 1 else 1)


class PowF(FloatBinary, name="math.powf"):
    """`lhs` to the power of `rhs`."""

    def compute(self, a: float, b: float) -> float:
        return _power(a, b)

    @classmethod
    def identity(cls, type: ir.FloatType) -> float:
        return 1.0


class _FloatAndInteger(Arithmetic):
    lhs, rhs, result = Operand(SAME_FLOAT), Operand(INTEGER_LIKE), Result(SAME_FLOAT)


class FPowI(WithFastMath, _FloatAndInteger, Pure, name="math.fpowi"):
    """A float to the power of a signed integer."""

    syntax = f"$lhs `,` $rhs {FASTMATH_SYNTAX} attr-dict `:` type($lhs) `,` type($rhs)"

    def compute(self, a: float, b: int) -> float:
        size = _power(abs(a), max(-(2**1000), min(b, 2**1000)))
        return math.copysign(size, a) if b % 2 else size

    def simplify(self) -> Folded:
        return filled(1, self.result.type) if holds(self.rhs, 0) else None

    def verify(self) -> None:
        shapes = {getattr(type, "shape", None) is None for type in self.operand_types}
        self.require(len(shapes) == 1, "needs an exponent for each element of the base")


class _ThreeFloats(Arithmetic):
    a, b, c = Operand(SAME_FLOAT), Operand(SAME_FLOAT), Operand(SAME_FLOAT)
    result = Result(SAME_FLOAT)


class Fma(WithFastMath, _ThreeFloats, Pure, name="math.fma"):
    """`a * b + c`, rounded once."""

    syntax = f"$a `,` $b `,` $c {FASTMATH_SYNTAX} attr-dict `:` type($result)"

    def compute(self, a: float, b: float, c: float) -> float:
        if not (math.isfinite(a) and math.isfinite(b)):
            return a * b + c
        if not math.isfinite(c):
            return c
        exact, format = Fraction(a) * Fraction(b) + Fraction(c), self.element_type.format
        if not exact:
            return a * b + c
        return float(format.decode(format.encode_ratio(*abs(exact).as_integer_ratio(), exact < 0)))


class ClampF(WithFastMath, _ThreeFloats, Pure, name="math.clampf"):
    """`a`, raised to at least `b` and lowered to at most `c`."""

    syntax = f"$a `to` ` ` `[` $b `,` $c `]` {FASTMATH_SYNTAX} attr-dict `:` type($result)"

    def compute(self, a: float, low: float, high: float) -> float:
        return extremum(extremum(a, high, greater=False), low, greater=True)


class _SineAndCosine(Arithmetic):
    operand = Operand(SAME_FLOAT)
    sin, cos = Result(SAME_FLOAT, hint="sin"), Result(SAME_FLOAT, hint="cos")


class Sincos(WithFastMath, _SineAndCosine, Pure, name="math.sincos"):
    """The sine and the cosine."""

    syntax = f"$operand {FASTMATH_SYNTAX} attr-dict `:` type($operand)"

    def compute(self, a: float) -> tuple[float, float]:
        return (math.sin(a), math.cos(a)) if math.isfinite(a) else (math.nan, math.nan)


class _FloatTest(Arithmetic):
    operand, result = Operand(SAME_FLOAT), Result(booleans_like("operand"))


class Classification(WithFastMath, _FloatTest, Pure):
    syntax = "$operand attr-dict `:` type($operand)"


class IsFinite(Classification, name="math.isfinite"):
    """Whether a float is neither infinite nor NaN."""

    def compute(self, a: float) -> bool:
        return math.isfinite(a)


class IsInf(Classification, name="math.isinf"):
    """Whether a float is infinite."""

    def compute(self, a: float) -> bool:
        return math.isinf(a)


class IsNaN(Classification, name="math.isnan"):
    """Whether a float is NaN."""

    def compute(self, a: float) -> bool:
        return math.isnan(a)


class IsNormal(Classification, name="math.isnormal"):
    """Whether a float is finite, and neither zero nor subnormal."""

    def compute(self, a: float) -> bool:
        type = ir.element_type(self.operand.type)
        assert isinstance(type, ir.FloatType)
        return (
            math.ldexp(1, type.format.is_signed - type.format.bias) <= abs(a) < math.inf and a != 0
        )
