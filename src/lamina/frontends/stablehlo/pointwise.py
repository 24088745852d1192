"""Rules for elementwise ops. They define the results that MLIR's own ops leave undefined."""

import math
import operator
from collections.abc import Callable
from typing import Any, Literal

from lamina import ir
from lamina.build import dtypes, special
from lamina.build import functions as f
from lamina.build.scope import emit, unsupported
from lamina.build.shapes import unsqueeze
from lamina.build.tensors import (
    Scalar,
    Tensor,
    as_tensor,
    elementwise,
    equal,
    is_shaped,
    not_equal,
    pointwise,
)
from lamina.dialects import complex as complex_ops
from lamina.dialects import math as math_ops
from lamina.frontends.stablehlo.translator import Translator, lowers, result_type

_RELATIONS: dict[str, Callable[..., Tensor]] = {
    "EQ": equal,
    "NE": not_equal,
    **{name: getattr(operator, name.lower()) for name in ("GE", "GT", "LE", "LT")},
}


def _with_sign(x: Scalar, sign: Literal["", "u"]) -> Scalar:
    width = ir.bit_width(x.dtype)
    return x if width == 1 else x.to(ir.IntegerType(width, sign))


def convert(x: Scalar, dtype: ir.Type) -> Scalar:
    """Convert a scalar. From float to integer, values out of range saturate and NaN gives 0."""
    if dtypes.kind_of(dtype) != "complex":
        x = f.real(x)
    if dtypes.kind_of(dtype) not in ("signed", "unsigned") or dtypes.is_integral(x.dtype):
        return x.to(dtype)
    x, low, high = x.widened(), dtypes.lowest(dtype), dtypes.highest(dtype)
    is_low, is_high = x <= low.real, x >= high.real + 1
    inside = f.where(is_low | is_high | f.is_nan(x), 0, x).to(dtype)
    return f.where(is_low, low, f.where(is_high, high, inside))


def total_order_key(x: Scalar) -> Scalar:
    """Map a float to an integer key that sorts in the order of IEEE 754's totalOrder."""
    bits = f.bitcast(x, integer := ir.IntegerType(ir.bit_width(x.dtype)))
    if isinstance(x.dtype, ir.FloatType) and not x.dtype.format.is_signed:
        return _with_sign(bits, "u")
    return f.where(bits < 0, bits ^ dtypes.highest(integer), bits)


def _compare(op: Any, x: Scalar, y: Scalar) -> Scalar:
    direction = op.comparison_direction
    if x.kind == "complex" and direction not in ("EQ", "NE"):
        return _lexical(_RELATIONS[direction], x, y)
    if x.kind == "float" and op.compare_type == "TOTALORDER":
        x, y = total_order_key(x), total_order_key(y)
    return _RELATIONS[direction](x, y)


def _lexical(relation: Callable[..., Tensor], x: Scalar, y: Scalar) -> Scalar:
    is_tie = equal(f.real(x), f.real(y))
    return f.where(is_tie, relation(f.imag(x), f.imag(y)), relation(f.real(x), f.real(y)))


def _maximum(x: Scalar, y: Scalar) -> Scalar:
    return f.where(_lexical(operator.lt, x, y), y, x) if x.kind == "complex" else f.maximum(x, y)


def _minimum(x: Scalar, y: Scalar) -> Scalar:
    return f.where(_lexical(operator.gt, x, y), y, x) if x.kind == "complex" else f.minimum(x, y)


def _safe_divisor(x: Scalar, y: Scalar) -> Scalar:
    is_faulty = equal(y, 0)
    if x.kind == "signed":
        is_faulty |= equal(x, dtypes.lowest(x.dtype)) & equal(y, -1)
    return f.where(is_faulty, 1, y)


def _divide(x: Scalar, y: Scalar) -> Scalar:
    """Divide. For integers, `x / 0` has all bits set, and `INT_MIN / -1` is `INT_MIN`."""
    if not dtypes.is_integral(x.dtype):
        return x / y
    return f.where(equal(y, 0), -1, f.quotient(x, _safe_divisor(x, y)))


def _remainder(x: Scalar, y: Scalar) -> Scalar:
    if not dtypes.is_integral(x.dtype):
        return f.remainder(x, y)
    return f.where(equal(y, 0), x, f.remainder(x, _safe_divisor(x, y)))


def _power(x: Scalar, y: Scalar) -> Scalar:
    if not dtypes.is_integral(x.dtype):
        return f.power(x.widened(), y.widened()).to(x.dtype)
    result, square = as_tensor(1, x.dtype), x
    for bit in range(ir.bit_width(x.dtype)):
        result, square = f.where(y & 1 << bit, result * square, result), square * square
    return f.where((y < 0) & not_equal(f.absolute(x), 1), 0, result)


def _logical_shift(shift: Callable[[Scalar, Scalar], Scalar]) -> Callable[..., Scalar]:
    def apply(x: Scalar, y: Scalar) -> Scalar:
        amount, last = _with_sign(y, "u"), ir.bit_width(x.dtype) - 1
        return f.where(amount > last, 0, shift(_with_sign(x, "u"), f.minimum(amount, last))).to(
            x.dtype
        )

    return apply


def _arithmetic_shift(x: Scalar, y: Scalar) -> Scalar:
    amount = f.minimum(_with_sign(y, "u"), ir.bit_width(x.dtype) - 1)
    return (_with_sign(x, "") >> _with_sign(amount, "")).to(x.dtype)


def _sign(x: Scalar) -> Scalar:
    if x.kind == "complex":
        return f.where(equal(x, 0), x, Tensor(emit(complex_ops.Sign(x.value))))
    if x.kind == "float":
        return f.where(x > 0, 1, f.where(x < 0, -1, x))
    return (x > 0).to(x.dtype) - (x < 0).to(x.dtype)


def _high_product(x: Scalar, y: Scalar) -> Scalar:
    width = ir.bit_width(x.dtype)
    wide = ir.IntegerType(2 * width, "u" if x.kind == "unsigned" else "")
    return (x.to(wide) * y.to(wide) >> width).to(x.dtype)


def _reduce_precision(op: Any, x: Scalar) -> Scalar:
    """Round the mantissa to the nearest even, and flush what the exponent cannot hold."""
    assert isinstance(x.dtype, ir.FloatType)
    format, integer = x.dtype.format, ir.IntegerType(x.dtype.bits, "u")
    mantissa = format.fraction_bits
    bits, dropped, exponent = (
        f.bitcast(x, integer),
        mantissa - op.mantissa_bits,
        x.dtype.bits - 1 - mantissa,
    )
    if dropped > 0:
        bits = bits + (bits >> dropped & 1) + ((1 << dropped - 1) - 1) & -(1 << dropped)
    if op.exponent_bits < exponent:
        reach, sign = (1 << op.exponent_bits - 1) - 1, bits & 1 << x.dtype.bits - 1
        biased = bits >> mantissa & (1 << exponent) - 1
        bits = f.where(biased > format.bias + reach, sign | (1 << exponent) - 1 << mantissa, bits)
        bits = f.where(biased <= format.bias - reach, sign, bits)
    # A format without a mantissa has no NaN.
    return f.where(f.is_nan(x), x if op.mantissa_bits else math.inf, f.bitcast(bits, x.dtype))


def _in_f32(function: Callable[..., Scalar]) -> Callable[..., Scalar]:
    return lambda *operands: function(*map(Tensor.widened, operands)).to(operands[0].dtype)


_FUNCTIONS: dict[str, Callable[..., Scalar]] = {
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "negate": operator.neg,
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
    "not": operator.invert,
    "divide": _divide,
    "remainder": _remainder,
    "power": _power,
    "sign": _sign,
    "maximum": _maximum,
    "minimum": _minimum,
    "abs": f.absolute,
    "select": f.where,
    "real": f.real,
    "conj": f.conj,
    "complex": f.make_complex,
    "square": lambda x: x * x,
    "imag": lambda x: f.imag(x) if x.kind == "complex" else as_tensor(0, x.dtype),
    "clamp": lambda low, x, high: _minimum(_maximum(x, low), high),
    "shift_left": _logical_shift(operator.lshift),
    "shift_right_logical": _logical_shift(operator.rshift),
    "shift_right_arithmetic": _arithmetic_shift,
    "count_leading_zeros": f.leading_zeros,
    "popcnt": elementwise("popcnt", integer=math_ops.CtPop),
    "mulhi": _high_product,
    "next_after": special.next_after,
    "is_finite": lambda x: f.absolute(x.widened()) < math.inf,
    "is_inf": f.is_inf,
    "is_pos_inf": lambda x: equal(x.widened(), math.inf),
    "is_neg_inf": lambda x: equal(x.widened(), -math.inf),
}
_MATH: dict[str, Callable[..., Scalar]] = {
    **{name: getattr(f, name) for name in ("ceil", "floor", "log", "sqrt", "rsqrt", "tan", "tanh")},
    **{name: getattr(f, name) for name in ("acos", "acosh", "asin", "asinh", "atan", "atanh")},
    **{name: getattr(f, name) for name in ("cosh", "sinh", "erf", "erfc")},
    **{
        name: getattr(special, name)
        for name in ("lgamma", "digamma", "polygamma", "zeta", "bessel_i1e")
    },
    "exponential": f.exp,
    "exponential_minus_one": f.expm1,
    "log_plus_one": f.log1p,
    "sine": f.sin,
    "cosine": f.cos,
    "erf_inv": special.erfinv,
    "round_nearest_even": f.round_even,
    "round_nearest_afz": elementwise("round", float=math_ops.Round),
    "atan2": elementwise("atan2", float=math_ops.Atan2, complex=complex_ops.Atan2),
    "cbrt": lambda x: (
        f.power(x, 1 / 3) if x.kind == "complex" else Tensor(emit(math_ops.Cbrt(x.value)))
    ),
    "logistic": lambda x: 1 / (1 + f.exp(-x)),
}
_FUNCTIONS |= {name: _in_f32(function) for name, function in _MATH.items()}
#: These functions take the op, for its attributes, before the elements.
_WITH_ATTRIBUTES: dict[str, Callable[..., Scalar]] = {
    "compare": _compare,
    "convert": lambda op, x: convert(x, result_type(op).element_type),
    "reduce_precision": _reduce_precision,
}


def _aligned(op: Any, operands: tuple[Tensor, ...]) -> list[Tensor]:
    dims, rank = getattr(op, "broadcast_dimensions", None), result_type(op).rank
    added = [dim for dim in range(rank) if dim not in (dims or ())]
    return [unsqueeze(x, added) if dims and 0 < x.rank < rank else x for x in operands]


@lowers(
    *(
        prefix + name
        for name in (*_FUNCTIONS, *_WITH_ATTRIBUTES)
        for prefix in ("", "chlo.", "chlo.broadcast_")
    )
)
def apply(t: Translator, op: ir.Op, *operands: Tensor) -> Tensor:
    name = op.name.partition(".")[2].removeprefix("broadcast_")

    def function(*elements: Scalar) -> Scalar:
        if name in _WITH_ATTRIBUTES:
            return _WITH_ATTRIBUTES[name](op, *elements)
        return _FUNCTIONS[name](*elements)

    if "broadcast_" in op.name:
        result = pointwise(function, *_aligned(op, operands))
    else:
        result = pointwise(function, *(t.splats.get(x, x) for x in operands))
    stated = result_type(op).element_type
    if result.dtype is not stated and result.dtype is not dtypes.widened(stated):
        raise unsupported(f"its operands give {result.dtype}, and not {stated}")
    if (
        name == "convert"
        and operands[0] in t.elements
        and ir.bit_width(stated) >= 32
        and result.kind == "signed"
    ):
        t.elements[result] = t.elements[operands[0]]
    if not is_shaped(result) and (model := next(filter(is_shaped, operands), None)) is not None:
        return t.splat(model.shape, result)
    return result


@lowers("sdy.sharding_constraint", "sdy.reshard")
def _annotated(t: Translator, op: ir.Op, x: Tensor) -> Tensor:
    return x
