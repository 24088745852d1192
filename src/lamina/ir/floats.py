"""Floating-point formats: bit patterns, rounding, and MLIR's decimal spelling."""

import math
import struct
from typing import Literal

_STRUCT_CODES = {"f16": "<e", "f32": "<f", "f64": "<d"}


class FloatFormat:
    """A binary format. `specials` says how it encodes what is not a finite number.

    ieee: infinities and NaNs in the top exponent. nan: only the all-ones pattern is NaN.
    nan_for_minus_zero: the pattern of -0 is the one NaN. none: every pattern is finite.
    """

    def __init__(
        self,
        name: str,
        exponent_bits: int,
        fraction_bits: int,
        specials: Literal["ieee", "nan", "nan_for_minus_zero", "none"] = "ieee",
        bias: int | None = None,
    ) -> None:
        self.name = name
        self.exponent_bits = exponent_bits
        self.fraction_bits = fraction_bits
        self.specials = specials
        self.bias = 2 ** (exponent_bits - 1) - 1 if bias is None else bias
        # A format with no fraction is a bare power of two: it has neither sign nor zero.
        self.is_signed = fraction_bits > 0
        self._stores_leading_bit = name == "f80"
        self.width = self.is_signed + exponent_bits + fraction_bits + self._stores_leading_bit
        self._sign = 1 << (exponent_bits + fraction_bits)
        self._infinity = self._sign - (1 << fraction_bits)
        self._struct = struct.Struct(_STRUCT_CODES[name]) if name in _STRUCT_CODES else None
        self._largest = {"ieee": self._infinity - 1, "nan": self._sign - 2}.get(
            specials, self._sign - 1
        )
        self._nan = {
            "ieee": self._infinity | (1 << fraction_bits) >> 1,
            "nan": self._sign - 1,
            "nan_for_minus_zero": self._sign,
            "none": 0,
        }[specials]

    def encode(self, value: float) -> int:
        """The bit pattern nearest to `value`, ties to even."""
        if self._struct and abs(value) < 65504:
            return int.from_bytes(self._struct.pack(value), "little")
        negative = math.copysign(1, value) < 0
        if math.isnan(value):
            has_sign = self.is_signed and self.specials in ("ieee", "nan")
            return self._pack(self._nan | (self._sign if negative and has_sign else 0))
        if math.isinf(value):
            return self._finish(negative, self._sign)
        return self.encode_ratio(*abs(value).as_integer_ratio(), negative)

    def encode_ratio(self, numerator: int, denominator: int, negative: bool) -> int:
        """As `encode`, for an exact magnitude that a Python float may not hold."""
        if numerator == 0:
            return self._finish(negative, 0)
        exponent = numerator.bit_length() - denominator.bit_length()
        exponent -= (numerator << max(-exponent, 0)) < (denominator << max(exponent, 0))
        exponent = max(exponent, self.is_signed - self.bias)
        shift = self.fraction_bits - exponent
        denominator <<= max(-shift, 0)
        significand, rest = divmod(numerator << max(shift, 0), denominator)
        significand += 2 * rest + (significand & 1) > denominator
        # A significand that rounds up to a power of two carries into the exponent.
        magnitude = ((exponent + self.bias - 1) << self.fraction_bits) + significand
        return self._finish(negative, max(magnitude, 0))

    def _finish(self, negative: bool, magnitude: int) -> int:
        if magnitude > self._largest:
            if self.specials == "nan_for_minus_zero":
                return self._nan
            magnitude = self._largest + (self.specials != "none")
        if negative and not self.is_signed:
            return self._nan if magnitude else 0
        if magnitude == 0 and self.specials == "nan_for_minus_zero":
            return 0
        return self._pack(magnitude | (self._sign if negative else 0))

    def _pack(self, bits: int) -> int:
        if not self._stores_leading_bit:
            return bits
        head, fraction = divmod(bits, 1 << 63)
        return head << 64 | bool(head & 0x7FFF) << 63 | fraction

    def _split(self, bits: int) -> tuple[bool, int, int] | float:
        """(negative, significand, power of two) for a finite number, else the special."""
        if self._stores_leading_bit:
            bits = bits >> 64 << 63 | bits & (1 << 63) - 1
        negative, magnitude = bits >= self._sign, bits & self._sign - 1
        if magnitude > self._largest or (bits == self._nan and self.specials != "none"):
            infinite = self.specials == "ieee" and magnitude == self._infinity
            return math.copysign(math.inf if infinite else math.nan, -1 if negative else 1)
        exponent, significand = divmod(magnitude, 1 << self.fraction_bits)
        if exponent or not self.is_signed:
            significand |= 1 << self.fraction_bits
        return negative, significand, max(exponent, self.is_signed) - self.bias - self.fraction_bits

    def decode(self, bits: int) -> float:
        """The value of a bit pattern. It is exact for formats of up to 64 bits."""
        if self._struct:
            return float(self._struct.unpack(bits.to_bytes(self.width // 8, "little"))[0])
        parts = self._split(bits)
        if isinstance(parts, float):
            return parts
        negative, significand, power = parts
        too_large = significand.bit_length() + power > 1024
        magnitude = math.inf if too_large else math.ldexp(significand, power)
        return -magnitude if negative else magnitude

    def round(self, value: float) -> float:
        return self.decode(self.encode(value))

    def spell(self, bits: int) -> str:
        """Six digits where they identify the number, else all that do, else the bits in hex."""
        parts = self._split(bits)
        if not isinstance(parts, float):
            negative, significand, power = parts
            sign = "-" if negative else ""
            if significand == 0:
                return sign + "0.000000e+00"
            digits, scale = _decimal(significand, power, 6)
            ratio = int(digits) * 10 ** max(scale, 0), 10 ** max(-scale, 0)
            if self.encode_ratio(*ratio, negative) == bits:
                return f"{sign}{digits[0]}.{digits[1:]:0<6}e{scale + len(digits) - 1:+03}"
            precision = 2 + (self.fraction_bits + 1) * 59 // 196
            if spelled := _spell_in_full(*_decimal(significand, power, precision), precision):
                return sign + spelled
        return f"0x{bits:X}"


def _decimal(significand: int, power: int, precision: int) -> tuple[str, int]:
    """significand * 2**power as at most `precision` digits and a power of ten.

    MLIR drops surplus digits by an estimate from the bit length and only then rounds, so its
    last digit is sometimes one less than the nearest. Equal text needs the same two steps.
    """
    zeros = (significand & -significand).bit_length() - 1
    significand, power = significand >> zeros, power + zeros
    whole = significand << power if power >= 0 else significand * 5**-power
    dropped = max(whole.bit_length() - (precision * 196 + 58) // 59, 0) * 59 // 196
    digits, scale = str(whole // 10**dropped), min(power, 0) + dropped
    if len(digits) > precision:
        scale += len(digits) - precision
        digits = str(int(digits[:precision]) + (digits[precision] >= "5"))
    stripped = digits.rstrip("0")
    return stripped, scale + len(digits) - len(stripped)


def _spell_in_full(digits: str, scale: int, precision: int) -> str | None:
    """None for a whole number, which would read back as an integer."""
    leading = scale + len(digits) - 1
    if scale > 3 or leading < -3 or (scale >= 0 and leading >= precision):
        return f"{digits[0]}.{digits[1:] or 0}E{leading:+}"
    if scale >= 0:
        return None
    padded = digits.rjust(1 - scale, "0")
    return f"{padded[:scale]}.{padded[scale:]}"


FORMATS = {
    format.name: format
    for format in (
        FloatFormat("f16", 5, 10),
        FloatFormat("bf16", 8, 7),
        FloatFormat("tf32", 8, 10),
        FloatFormat("f32", 8, 23),
        FloatFormat("f64", 11, 52),
        FloatFormat("f80", 15, 63),
        FloatFormat("f128", 15, 112),
        FloatFormat("f8E5M2", 5, 2),
        FloatFormat("f8E4M3", 4, 3),
        FloatFormat("f8E3M4", 3, 4),
        FloatFormat("f8E4M3FN", 4, 3, "nan"),
        FloatFormat("f8E8M0FNU", 8, 0, "nan"),
        FloatFormat("f8E5M2FNUZ", 5, 2, "nan_for_minus_zero", bias=16),
        FloatFormat("f8E4M3FNUZ", 4, 3, "nan_for_minus_zero", bias=8),
        FloatFormat("f8E4M3B11FNUZ", 4, 3, "nan_for_minus_zero", bias=11),
        FloatFormat("f6E2M3FN", 2, 3, "none"),
        FloatFormat("f6E3M2FN", 3, 2, "none"),
        FloatFormat("f4E2M1FN", 2, 1, "none"),
    )
}
