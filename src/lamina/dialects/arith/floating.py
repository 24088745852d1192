"""Floating-point arithmetic."""

import math
from typing import ClassVar

from lamina import ir
from lamina.dialects.arith.base import FloatBinary, FloatUnary, holds
from lamina.spec import Commutative, ConstantLike, Folded


def divide(a: float, b: float) -> float:
    """IEEE 754's division, which Python's refuses to do by zero."""
    return a / b if b else a * math.copysign(math.inf, b)


def extremum(a: float, b: float, greater: bool) -> float:
    """NaN if either is, and with -0 less than +0."""
    if math.isnan(a) or math.isnan(b):
        return math.nan
    return (max if greater else min)(a, b, key=lambda x: (x, math.copysign(1, x)))


class NegF(FloatUnary, name="arith.negf"):
    """The float with its sign flipped."""

    def compute(self, a: float) -> float:
        return -a

    def simplify(self) -> Folded:
        return self.operand.op.operand if isinstance(self.operand.op, NegF) else None


def _is_zero(value: ir.Value) -> bool:
    return isinstance(value.owner, ConstantLike) and (holds(value, 0.0) or holds(value, -0.0))


class _Additive(FloatBinary):
    def simplify_pair(self, left: ir.Value, right: ir.Value) -> Folded:
        return left if _is_zero(right) and "nsz" in self.fastmath else None


class AddF(_Additive, Commutative, name="arith.addf"):
    """The sum of two floats."""

    def compute(self, a: float, b: float) -> float:
        return a + b

    @classmethod
    def identity(cls, type: ir.FloatType) -> float:
        return -0.0


class SubF(_Additive, name="arith.subf"):
    """The difference of two floats."""

    def compute(self, a: float, b: float) -> float:
        return a - b

    @classmethod
    def identity(cls, type: ir.FloatType) -> float:
        return 0.0


class _Multiplicative(FloatBinary):
    @classmethod
    def identity(cls, type: ir.FloatType) -> float:
        return 1.0


class MulF(_Multiplicative, Commutative, name="arith.mulf"):
    """The product of two floats."""

    def compute(self, a: float, b: float) -> float:
        return a * b

    def simplify_pair(self, left: ir.Value, right: ir.Value) -> Folded:
        return right if _is_zero(right) and self.fastmath >= {"nnan", "nsz"} else None


class DivF(_Multiplicative, name="arith.divf"):
    """The quotient of two floats."""

    def compute(self, a: float, b: float) -> float:
        return divide(a, b)


class RemF(FloatBinary, name="arith.remf"):
    """The remainder of a division that rounds towards zero, as C's `fmod`."""

    def compute(self, a: float, b: float) -> float:
        return math.fmod(a, b) if b and math.isfinite(a) else math.nan


class _Extremum(FloatBinary, Commutative):
    is_idempotent = True
    picks_greater: ClassVar[bool]


class _KeepsNaN(_Extremum):
    def compute(self, a: float, b: float) -> float:
        return extremum(a, b, self.picks_greater)

    @classmethod
    def identity(cls, type: ir.FloatType) -> float:
        return -math.inf if cls.picks_greater else math.inf


class _SkipsNaN(_Extremum):
    def compute(self, a: float, b: float) -> float:
        return b if math.isnan(a) else a if math.isnan(b) else extremum(a, b, self.picks_greater)

    @classmethod
    def identity(cls, type: ir.FloatType) -> float:
        return math.nan


class MaximumF(_KeepsNaN, name="arith.maximumf"):
    """The greater of two floats, or NaN if either is."""

    picks_greater = True


class MinimumF(_KeepsNaN, name="arith.minimumf"):
    """The lesser of two floats, or NaN if either is."""

    picks_greater = False


class MaxNumF(_SkipsNaN, name="arith.maxnumf"):
    """The greater of two floats, or the one that is not NaN."""

    picks_greater = True


class MinNumF(_SkipsNaN, name="arith.minnumf"):
    """The lesser of two floats, or the one that is not NaN."""

    picks_greater = False
