"""Element types, and how they promote. A dtype is an IR type that keeps its sign, such as ui8."""

import math
from typing import Literal

from lamina import ir

Number = bool | int | float | complex
Kind = Literal["bool", "signed", "unsigned", "float", "complex"]
C64, C128 = ir.ComplexType(ir.F32), ir.ComplexType(ir.F64)
_LEVELS = {"bool": 0, "signed": 1, "unsigned": 1, "float": 2, "complex": 3}


def kind_of(dtype: ir.Type) -> Kind:
    if isinstance(dtype, ir.ComplexType):
        return "complex"
    if isinstance(dtype, ir.FloatType):
        return "float"
    if dtype is ir.I1:
        return "bool"
    return "unsigned" if getattr(dtype, "sign", "") == "u" else "signed"


def is_integral(dtype: ir.Type) -> bool:
    """Return whether a dtype is an integer, an index or a boolean."""
    return isinstance(dtype, ir.IntegralType)


def signless(dtype: ir.Type) -> ir.Type:
    """Return the IR type that holds a dtype's values. Arith ops take only signless integers."""
    return ir.IntegerType(dtype.width) if isinstance(dtype, ir.IntegerType) else dtype


def real_of(dtype: ir.Type) -> ir.Type:
    return dtype.element_type if isinstance(dtype, ir.ComplexType) else dtype


def widened(dtype: ir.Type) -> ir.Type:
    """Return the dtype to compute in: f32 for narrower floats, which would round at every step."""
    if isinstance(dtype, ir.ComplexType):
        return ir.ComplexType(widened(dtype.element_type))
    return ir.F32 if isinstance(dtype, ir.FloatType) and dtype.bits < 32 else dtype


def promote(first: ir.Type, second: ir.Type) -> ir.Type:
    """Return the common dtype: that of the higher kind, or within a kind one that holds both.

    The kinds rise from bool through integer and float to complex.
    """
    if first is second:
        return first
    low, high = sorted((first, second), key=lambda t: (_LEVELS[kind_of(t)], ir.bit_width(t)))
    if isinstance(high, ir.ComplexType):
        return ir.ComplexType(promote(real_of(low), high.element_type))
    if ir.INDEX in (low, high) and is_integral(high):
        return ir.INDEX
    bits = ir.bit_width(high)
    if kind_of(low) == "float" and ir.bit_width(low) == bits:
        return ir.F32
    if {kind_of(low), kind_of(high)} == {"signed", "unsigned"}:
        unsigned = low if kind_of(low) == "unsigned" else high
        return ir.IntegerType(min(64, max(bits, 2 * ir.bit_width(unsigned))))
    return high


def with_number(dtype: ir.Type | None, number: Number) -> ir.Type:
    """Promote a dtype with a Python number, which changes it only if its kind is higher."""
    own = {bool: ir.I1, int: ir.I64, float: ir.F32, complex: C64}[type(number)]
    if dtype is ir.INDEX and own is ir.F32:  # Sizes combine with floats in f64, as in Python.
        return ir.F64
    is_higher = dtype is None or _LEVELS[kind_of(own)] > _LEVELS[kind_of(dtype)]
    return promote(dtype or own, own) if is_higher or dtype is None else dtype


def lowest(dtype: ir.Type) -> Number:
    if kind_of(dtype) == "float":
        return -math.inf
    return -(2 ** (ir.bit_width(dtype) - 1)) if kind_of(dtype) == "signed" else 0


def highest(dtype: ir.Type) -> Number:
    if kind_of(dtype) == "float":
        return math.inf
    return int(2 ** (ir.bit_width(dtype) - (kind_of(dtype) == "signed")) - 1)
