"""Choosing the ops for a conversion or a reduction."""

from typing import Any

from lamina import ir
from lamina.dialects.arith import casts, floating, integer
from lamina.dialects.arith.base import Binary
from lamina.spec import constant, registry

#: The op that each case of `ATOMIC_KIND` but `assign` combines two values with.
ATOMIC_OPS: dict[str, type[Binary]] = {
    "addf": floating.AddF,
    "addi": integer.AddI,
    "andi": integer.AndI,
    "maximumf": floating.MaximumF,
    "maxnumf": floating.MaxNumF,
    "maxs": integer.MaxSI,
    "maxu": integer.MaxUI,
    "minimumf": floating.MinimumF,
    "minnumf": floating.MinNumF,
    "mins": integer.MinSI,
    "minu": integer.MinUI,
    "mulf": floating.MulF,
    "muli": integer.MulI,
    "ori": integer.OrI,
    "xori": integer.XOrI,
}


def convert(b: ir.Builder, value: ir.Value, type: ir.Type, unsigned: bool = False) -> ir.Value:
    """Converts a number, or each element, to the element type of `type`.

    `unsigned` says how to read or write integers. Raises `ir.Refusal` where there is no conversion.
    """
    source, target = ir.element_type(value.type), ir.element_type(type)
    if source is target:
        return value
    if isinstance(target, ir.ComplexType) and source is value.type:
        return _to_complex(b, value, target, unsigned)
    if not all(isinstance(t, ir.IntegralType | ir.FloatType) for t in (source, target)):
        raise ir.Refusal(f"cannot convert {value.type} to {type}", b.loc)
    from_float, to_float = isinstance(source, ir.FloatType), isinstance(target, ir.FloatType)
    growth = ir.bit_width(target) - ir.bit_width(source)
    cast: Any
    if ir.INDEX in (source, target):
        if from_float or to_float:
            return convert(b, convert(b, value, ir.I64, unsigned), target, unsigned)
        cast = casts.IndexCastUI if unsigned else casts.IndexCast
    elif from_float and to_float:
        if growth == 0:
            return convert(b, convert(b, value, ir.F32), target)
        cast = casts.ExtF if growth > 0 else casts.TruncF
    elif from_float:
        cast = casts.FPToUI if unsigned else casts.FPToSI
    elif to_float:
        cast = casts.UIToFP if unsigned else casts.SIToFP
    else:
        cast = casts.TruncI if growth < 0 else casts.ExtUI if unsigned else casts.ExtSI
    return b(cast(value, ir.with_element_type(value.type, target)))


def _to_complex(b: ir.Builder, value: ir.Value, type: ir.ComplexType, unsigned: bool) -> ir.Value:
    # The complex dialect builds on this one, so its ops are found by name.
    ops: list[Any] = [registry.op_class(f"complex.{name}") for name in ("re", "im", "create")]
    real_of, imaginary_of, create = ops
    half = type.element_type
    if isinstance(value.type, ir.ComplexType):
        halves = b(real_of(value)), b(imaginary_of(value))
        return b(create(*[convert(b, part, half) for part in halves]))
    return b(create(convert(b, value, half, unsigned), constant(b, 0, half)))
