"""Arithmetic, comparisons and activations."""

import math
import operator
from collections.abc import Callable
from typing import Any

from lamina import ir
from lamina.build import dtypes
from lamina.build import functions as f
from lamina.build.functions import maximum, minimum, where
from lamina.build.tensors import Operand, Scalar, Tensor, as_tensor, equal, not_equal
from lamina.build.tensors import pointwise as map_scalars
from lamina.frontends.torch.registry import (
    Result,
    aten,
    lowers,
    lowers_pointwise,
    prims,
    promoted,
)

_DIRECT: dict[str, Callable[..., Operand]] = {
    **{
        name: getattr(f, name)
        for name in (
            *("acos", "acosh", "asin", "asinh", "atan", "atan2", "atanh", "copysign", "cos"),
            *("cosh", "erf", "erfc", "exp", "exp2", "expm1", "log", "log10", "log1p", "log2"),
            *("maximum", "minimum", "rsqrt", "sin", "sinh", "sqrt", "tan", "tanh"),
        )
    },
    "bitwise_and": operator.and_,
    "bitwise_not": operator.invert,
    "bitwise_or": operator.or_,
    "bitwise_xor": operator.xor,
    "clamp_max": minimum,
    "clamp_min": maximum,
    "conj_physical": f.conj,
    "fmod": f.remainder,
    "mul": operator.mul,
    "neg": operator.neg,
    "pow": f.power,
    "reciprocal": lambda x: 1 / x,
}


def _of_operands(function: Callable[..., Operand]) -> Callable[..., Operand]:
    return lambda *operands: function(*operands)


def _rounding(function: Callable[[Scalar], Scalar]) -> Callable[[Scalar], Scalar]:
    return lambda x: function(x) if x.kind == "float" else x


for _name, _function in _DIRECT.items():
    _twins = [getattr(prims, _name)] if hasattr(prims, _name) else []
    lowers_pointwise(getattr(aten, _name), *_twins)(_of_operands(_function))
for _name in "ceil", "floor", "trunc":
    lowers_pointwise(getattr(aten, _name), getattr(prims, _name))(_rounding(getattr(f, _name)))
lowers_pointwise(aten._conj, aten._conj_physical, prims.conj)(f.conj)
lowers_pointwise(aten._neg_view)(_of_operands(operator.neg))


def _scaled(x: Operand, factor: Operand) -> Operand:
    return x if factor == 1 else x * factor


@lowers_pointwise(aten.add, prims.add)
def add(x: Operand, y: Operand, scale: Operand = 1, *, alpha: Operand = 1) -> Operand:
    return x + _scaled(_scaled(y, scale), alpha)


@lowers_pointwise(aten.sub, prims.sub)
def sub(x: Operand, y: Operand, scale: Operand = 1, *, alpha: Operand = 1) -> Operand:
    return x - _scaled(_scaled(y, scale), alpha)


@lowers_pointwise(aten.rsub)
def rsub(x: Operand, y: Operand, scale: Operand = 1, *, alpha: Operand = 1) -> Operand:
    return sub(y, x, scale, alpha=alpha)


def _differ_in_sign(rest: Scalar, divisor: Operand) -> Scalar:
    return not_equal(rest, 0) & not_equal(rest < 0, as_tensor(divisor) < 0)


@lowers_pointwise(aten.remainder, prims.remainder)
def remainder(x: Operand, y: Operand) -> Operand:
    rest = f.remainder(x, y)
    return where(_differ_in_sign(rest, y), rest + y, rest)


@lowers_pointwise(aten.floor_divide)
def floor_divide(x: Scalar, y: Operand) -> Operand:
    """Divide as Python's `//` does. For floats, `floor(x / y)` could disagree with `remainder`."""
    if x.kind != "float":
        return x // y
    rest = f.remainder(x, y)
    exact = (x - rest) / y - _differ_in_sign(rest, y).to(x.dtype)
    whole = f.floor(exact)
    whole = where(equal(exact, 0), f.copysign(0, x / y), whole + (exact - whole > 0.5).to(x.dtype))
    return where(equal(as_tensor(y), 0), x / y, whole)


@lowers_pointwise(aten.div, aten.true_divide)
def div(x: Scalar, y: Operand, *, rounding_mode: str | None = None) -> Operand:
    if rounding_mode == "floor":
        return floor_divide(x, y)
    if rounding_mode == "trunc":
        return f.trunc(x / y) if x.kind == "float" else f.quotient(x, y)
    return x / y


@lowers_pointwise(prims.div)
def quotient(x: Operand, y: Operand) -> Operand:
    is_integral = any(isinstance(v, Tensor) and dtypes.is_integral(v.dtype) for v in (x, y))
    return f.quotient(x, y) if is_integral else x / y


@lowers_pointwise(aten.round, prims.round)
def round_to(x: Scalar, *, decimals: int = 0) -> Operand:
    if x.kind != "float":
        return x
    scale = 10.0 ** abs(decimals)
    if decimals:
        return f.round_even(x * scale) / scale if decimals > 0 else f.round_even(x / scale) * scale
    return f.round_even(x)


@lowers_pointwise(aten.abs, prims.abs, converts=False)
def absolute(x: Scalar) -> Operand:
    return f.absolute(x.widened())


@lowers_pointwise(aten.sign, aten.sgn, prims.sign)
def sign(x: Scalar) -> Operand:
    if x.kind == "complex":
        return where(equal(x, 0), 0, x / f.absolute(x))
    return x if x.kind == "bool" else (x > 0).to(x.dtype) - (x < 0).to(x.dtype)


@lowers_pointwise(aten.signbit, prims.signbit, converts=False)
def signbit(x: Scalar) -> Operand:
    return (f.copysign(1, x.widened()) if x.kind == "float" else x) < 0


@lowers_pointwise(aten.hypot, prims.hypot)
def hypot(x: Scalar, y: Scalar) -> Operand:
    return f.absolute(f.make_complex(x, y))


@lowers_pointwise(aten.fmax, prims.fmax)
def fmax(x: Scalar, y: Scalar) -> Operand:
    return where(f.is_nan(y) | (x > y), x, y)


@lowers_pointwise(aten.fmin, prims.fmin)
def fmin(x: Scalar, y: Scalar) -> Operand:
    return where(f.is_nan(y) | (x < y), x, y)


def _shift(x: Operand, count: Operand, is_left: bool) -> Operand:
    """Shift left or right. A count that is negative or past the width shifts every bit out."""
    dtype = next(each.dtype for each in (x, count) if isinstance(each, Tensor))
    x, count, last = as_tensor(x, dtype), as_tensor(count, dtype), ir.bit_width(dtype) - 1
    is_past = (count < 0) | (count > last)
    count = where(is_past, last, count)
    if is_left or x.kind == "unsigned":
        return where(is_past, 0, x << count if is_left else x >> count)
    return x >> count


lowers_pointwise(aten.bitwise_left_shift, aten.__lshift__)(lambda x, n: _shift(x, n, True))
lowers_pointwise(aten.bitwise_right_shift, aten.__rshift__)(lambda x, n: _shift(x, n, False))


def _comparison(compare: Callable[[Scalar, Scalar], Scalar]) -> Callable[..., Tensor]:
    def rule(x: Operand, y: Operand) -> Tensor:
        dtype = promoted(x, y)
        return map_scalars(lambda *v: compare(*(as_tensor(e, dtype).widened() for e in v)), x, y)

    return rule


def _logical(combine: Callable[..., Scalar]) -> Callable[..., Operand]:
    return lambda *operands: combine(*(x.to(ir.I1) for x in operands))


for _name in "eq", "ne", "lt", "le", "gt", "ge":
    _function = {"eq": equal, "ne": not_equal}.get(_name) or getattr(operator, _name)
    lowers(getattr(aten, _name), getattr(prims, _name))(_comparison(_function))
for _name in "and", "or", "xor", "not":
    lowers_pointwise(getattr(aten, f"logical_{_name}"), converts=False)(
        _logical(_DIRECT[f"bitwise_{_name}"])  # type: ignore[arg-type]
    )
lowers_pointwise(aten.isnan, converts=False)(lambda x: f.is_nan(x.widened()))
lowers_pointwise(aten.isinf, converts=False)(f.is_inf)
lowers_pointwise(prims.isfinite, converts=False)(lambda x: ~(f.is_inf(x) | f.is_nan(x)))


@lowers(aten.where.self, prims.where)
def choose(condition: Tensor, x: Operand, y: Operand, *, out: Result) -> Tensor:
    def element(condition: Scalar, *arms: Operand) -> Scalar:
        return where(condition, *(as_tensor(arm, out.dtype) for arm in arms))

    return map_scalars(element, condition, x, y)


@lowers(aten.masked_fill)
def masked_fill(x: Tensor, mask: Tensor, value: Operand, *, out: Result) -> Tensor:
    return choose(mask, value, x, out=out)


@lowers_pointwise(aten.clamp, aten.hardtanh)
def clamp(x: Scalar, low: Any, high: Any) -> Operand:
    if dtypes.is_integral(x.dtype):  # A bound that the dtype cannot hold must not wrap.
        ends = dtypes.lowest(x.dtype), dtypes.highest(x.dtype)
        low, high = (
            int(sorted([*(end.real for end in ends), bound])[1])
            if isinstance(bound, int | float)
            else bound
            for bound in (low, high)
        )
    x = x if low is None else maximum(x, low)
    return x if high is None else minimum(x, high)


@lowers_pointwise(aten.relu)
def relu(x: Scalar) -> Operand:
    return maximum(x, 0)


@lowers_pointwise(aten.sigmoid)
def sigmoid(x: Scalar) -> Operand:
    return 1 / (1 + f.exp(-x))


@lowers_pointwise(aten.silu)
def silu(x: Scalar) -> Operand:
    return x / (1 + f.exp(-x))


@lowers_pointwise(aten.gelu)
def gelu(x: Scalar, *, approximate: str) -> Operand:
    if approximate == "tanh":
        return 0.5 * x * (1 + f.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * (x * x * x))))
    return 0.5 * x * (1 + f.erf(x * math.sqrt(0.5)))


@lowers_pointwise(aten.leaky_relu)
def leaky_relu(x: Scalar, slope: Operand) -> Operand:
    return where(x > 0, x, x * slope)


@lowers_pointwise(aten.elu)
def elu(x: Scalar, alpha: Operand, scale: Operand, input_scale: Operand) -> Operand:
    return where(x > 0, _scaled(x, scale), f.expm1(_scaled(x, input_scale)) * (alpha * scale))


lowers_pointwise(aten.real, prims.real, converts=False)(f.real)
lowers_pointwise(aten.imag, prims.imag, converts=False)(f.imag)
lowers_pointwise(aten.complex, converts=False)(_of_operands(f.make_complex))


@lowers_pointwise(aten.polar, converts=False)
def polar(radius: Scalar, angle: Scalar) -> Operand:
    return f.make_complex(radius * f.cos(angle), radius * f.sin(angle))


@lowers_pointwise(aten.angle, converts=False)
def angle(x: Scalar) -> Operand:
    if x.kind == "complex":
        return f.atan2(f.imag(x), f.real(x))
    return where(f.is_nan(x), x.to(ir.F64), (x < 0).to(ir.F64) * math.pi)
