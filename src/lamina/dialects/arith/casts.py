"""Conversions between number types."""

import math
from typing import Any, ClassVar

from lamina import ir
from lamina.dialects.arith.attributes import NO_FLAGS, ROUNDING_MODE, FastMath, Overflow
from lamina.dialects.arith.base import FASTMATH_SYNTAX, Arithmetic
from lamina.dialects.arith.floating import divide
from lamina.dialects.arith.integer import signed_range
from lamina.spec import (
    FLOAT,
    FLOAT_LIKE,
    INTEGER,
    INTEGER_LIKE,
    INTEGER_OR_INDEX,
    RANKED_MEMREF,
    Folded,
    Operand,
    OptionalProp,
    Prop,
    Pure,
    Result,
    UndefinedResultError,
    constant_of,
    like,
)

_FIXED_WIDTH = like(INTEGER)
_INDEX_CASTABLE = INTEGER_LIKE | RANKED_MEMREF.of(INTEGER_OR_INDEX)
_BIT_CASTABLE = like(INTEGER | FLOAT) | RANKED_MEMREF.of(INTEGER | FLOAT)
_TYPES_SYNTAX = "attr-dict `:` type($input) `to` type($result)"
_SCALED_TYPES_SYNTAX = "attr-dict `:` type($input) `,` type($scale) `to` type($result)"
#: The type whose values the scaling ops multiply and divide by: the powers of two.
SCALE_TYPE = ir.FloatType("f8E8M0FNU")


class Cast(Arithmetic, Pure):
    """Converts `input` to another element type, keeping its shape."""

    #: The sign of the change in width that the op needs, if it needs one.
    widening: ClassVar[int | None] = None
    syntax = f"$input {_TYPES_SYNTAX}"

    @property
    def input_element_type(self) -> Any:
        return ir.element_type(self.operands[0].type)

    def compute(self, a: Any) -> Any:
        return a

    def verify(self) -> None:
        source, target = self.operands[0].type, self.results[0].type
        same_shape = getattr(source, "shape", None) == getattr(target, "shape", None)
        self.require(same_shape, "cannot change the shape")
        same_encoding = getattr(source, "encoding", None) is getattr(target, "encoding", None)
        self.require(same_encoding, "cannot change a tensor's encoding")
        if self.widening is not None:
            growth = self.element_type.bits - self.input_element_type.bits
            wanted = {1: "wider than", 0: "as wide as", -1: "narrower than"}[self.widening]
            self.require(
                (growth > 0) - (growth < 0) == self.widening,
                f"needs a result type that is {wanted} {self.input_element_type}",
            )

    def undone(self, *casts: type["Cast"]) -> ir.Value | None:
        """The value of the result's type that one of those casts made the input from."""
        inner = self.operands[0].op
        is_inverse = isinstance(inner, casts) and inner.operands[0].type is self.results[0].type
        return inner.operands[0] if inner and is_inverse else None


class _IntegerCast(Cast):
    input, result = Operand(_FIXED_WIDTH), Result(_FIXED_WIDTH)


class ExtSI(_IntegerCast, name="arith.extsi"):
    """Widens an integer with copies of its sign."""

    widening = 1


class ExtUI(_IntegerCast, name="arith.extui"):
    """Widens an integer with zeros."""

    widening, reads_unsigned = 1, True


class TruncI(_IntegerCast, name="arith.trunci"):
    """The low bits of an integer."""

    overflow = Prop(Overflow.kind(), NO_FLAGS, key="overflowFlags")
    syntax = f"$input (`overflow` `` $overflow^)? {_TYPES_SYNTAX}"
    widening = -1

    def simplify(self) -> Folded:
        return self.undone(ExtSI, ExtUI)


def _can_hold(wide: ir.FloatType, narrow: ir.FloatType) -> bool:
    """Whether each value of `narrow` is known to be one of `wide`."""
    a, b = wide.format, narrow.format
    has_range = a.exponent_bits >= b.exponent_bits + (b.specials != "ieee")
    return a.specials == "ieee" and has_range and a.fraction_bits >= b.fraction_bits


def round_float(number: float, type: ir.FloatType, mode: str | None) -> float:
    """The value of the type that a rounding mode picks."""
    format = type.format
    nearest = format.round(number)
    if mode in (None, "to_nearest_even") or nearest == number or not math.isfinite(number):
        return nearest
    size = abs(number)
    bits = format.encode(size)
    bits -= not format.decode(bits) <= size
    below, above = format.decode(max(bits, 0)), format.decode(bits + 1)
    if mode == "to_nearest_away":
        return math.copysign(above, number) if size - below == above - size else nearest
    grows = mode == ("upward" if number > 0 else "downward")
    return math.copysign(max(above, below) if grows else below, number)


class _FloatCast(Cast):
    input, result = Operand(FLOAT_LIKE), Result(FLOAT_LIKE)


class ExtF(_FloatCast, name="arith.extf"):
    """Widens a float."""

    fastmath = OptionalProp(FastMath.kind())
    syntax = f"$input {FASTMATH_SYNTAX} {_TYPES_SYNTAX}"
    widening = 1

    def simplify(self) -> Folded:
        inner = self.input.op
        if isinstance(inner, TruncF) and all(
            "contract" in (op.fastmath or ()) for op in (self, inner)
        ):
            return self.undone(TruncF)
        return None

    @property
    def is_exact(self) -> bool:
        """A wider type may still have less range, as f16 has less than f8E8M0FNU."""
        return _can_hold(self.element_type, self.input_element_type)


class TruncF(_FloatCast, name="arith.truncf"):
    """Narrows a float, by default to the nearest value with ties to even."""

    rounding_mode = OptionalProp(ROUNDING_MODE, key="roundingmode")
    fastmath = OptionalProp(FastMath.kind())
    syntax = f"$input ($rounding_mode^)? {FASTMATH_SYNTAX} {_TYPES_SYNTAX}"
    widening = -1

    def compute(self, a: float) -> float:
        type = self.element_type
        if type.format.specials == "none" and not math.isfinite(a):
            raise UndefinedResultError(f"{type} cannot hold {a}")
        return _exponent_of(a) if type is SCALE_TYPE else round_float(a, type, self.rounding_mode)

    def simplify(self) -> Folded:
        inner = self.input.op
        return self.undone(ExtF) if isinstance(inner, ExtF) and inner.is_exact else None


def _exponent_of(number: float) -> float:
    """A number as a scale: its sign and fraction are dropped."""
    if not abs(number) < 2.0**128:
        return math.nan
    return math.ldexp(1, max(math.frexp(number)[1] - 1 if number else -127, -127))


class _ScalingCast(Cast):
    input, scale, result = Operand(FLOAT_LIKE), Operand(FLOAT_LIKE), Result(FLOAT_LIKE)


class ScalingExtF(_ScalingCast, name="arith.scaling_extf"):
    """Widens a float and multiplies it by the power of two in `scale`."""

    fastmath = OptionalProp(FastMath.kind())
    syntax = f"$input `,` $scale {FASTMATH_SYNTAX} {_SCALED_TYPES_SYNTAX}"
    widening = 1

    def compute(self, *numbers: float) -> float:
        return float(numbers[0] * self.element_type.format.round(_exponent_of(numbers[1])))


class ScalingTruncF(_ScalingCast, name="arith.scaling_truncf"):
    """Divides a float by the power of two in `scale` and narrows it."""

    rounding_mode = OptionalProp(ROUNDING_MODE, key="roundingmode")
    fastmath = OptionalProp(FastMath.kind())
    syntax = f"$input `,` $scale ($rounding_mode^)? {FASTMATH_SYNTAX} {_SCALED_TYPES_SYNTAX}"
    widening = -1

    def compute(self, *numbers: float) -> float:
        fit = self.input_element_type.format.round
        scaled = fit(divide(numbers[0], fit(_exponent_of(numbers[1]))))
        return round_float(scaled, self.element_type, self.rounding_mode)


class _IntegerToFloat(Cast):
    input, result = Operand(_FIXED_WIDTH), Result(FLOAT_LIKE)


class SIToFP(_IntegerToFloat, name="arith.sitofp"):
    """The float nearest to a signed integer."""


class UIToFP(_IntegerToFloat, name="arith.uitofp"):
    """The float nearest to an unsigned integer."""

    reads_unsigned = True


class _FloatToInteger(Cast):
    input, result = Operand(FLOAT_LIKE), Result(_FIXED_WIDTH)

    def compute(self, a: float) -> int:
        type = self.element_type
        fitting = range(1 << type.bits) if isinstance(self, FPToUI) else signed_range(type)
        if not math.isfinite(a) or int(a) not in fitting:
            raise UndefinedResultError(f"{type} cannot hold {a}")
        return int(a)


class FPToSI(_FloatToInteger, name="arith.fptosi"):
    """A float as a signed integer, rounded towards zero."""


class FPToUI(_FloatToInteger, name="arith.fptoui"):
    """A float as an unsigned integer, rounded towards zero."""


class _IndexCast(Cast):
    input, result = Operand(_INDEX_CASTABLE), Result(_INDEX_CASTABLE)

    def verify(self) -> None:
        is_index = [type is ir.INDEX for type in (self.input_element_type, self.element_type)]
        self.require(sum(is_index) == 1, "casts between index and an integer type")

    def simplify(self) -> Folded:
        loses_nothing = self.input_element_type.bits >= self.element_type.bits
        return self.undone(IndexCast, IndexCastUI) if loses_nothing else None


class IndexCast(_IndexCast, name="arith.index_cast"):
    """Converts between `index` and an integer, widening with the sign."""


class IndexCastUI(_IndexCast, name="arith.index_castui"):
    """Converts between `index` and an integer, widening with zeros."""

    reads_unsigned = True


class Bitcast(Cast, name="arith.bitcast"):
    """The same bits as another type."""

    input, result = Operand(_BIT_CASTABLE), Result(_BIT_CASTABLE)
    widening, reads_unsigned = 0, True

    def compute(self, a: Any) -> Any:
        source, target = self.input_element_type, self.element_type
        bits = source.format.encode(a) if isinstance(source, ir.FloatType) else a
        return target.format.decode(bits) if isinstance(target, ir.FloatType) else bits

    def simplify(self) -> Folded:
        # Constants are converted as bits, because a Python float would not keep a NaN's.
        type, constant = self.result.type, constant_of(self.input)
        if type is self.input.type:
            return self.input
        if isinstance(constant, ir.DenseAttr) and isinstance(type, ir.ShapedType):
            return ir.DenseAttr(type, constant.data)
        if isinstance(constant, ir.IntegerAttr | ir.FloatAttr):
            bits = (
                constant.bits
                if isinstance(constant, ir.FloatAttr)
                else constant.type.unsigned(constant.value)
            )
            if isinstance(type, ir.FloatType):
                return ir.FloatAttr(bits, type)
            return ir.IntegerAttr(bits, self.element_type)
        return self.undone(Bitcast)
