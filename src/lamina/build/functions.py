"""Elementwise functions of tensors, scalars and numbers, which broadcast and promote."""

import math as constants

from lamina import ir
from lamina.build import dtypes
from lamina.build.scope import emit, unsupported
from lamina.build.tensors import (
    Elementwise,
    Operand,
    Scalar,
    Size,
    Tensor,
    as_tensor,
    common_dtype,
    elementwise,
    equal,
    not_equal,
    pointwise,
)
from lamina.dialects import arith, math
from lamina.dialects import complex as complex_ops

#: Both give NaN if either operand is NaN.
maximum = elementwise(
    "maximum", bool=arith.OrI, signed=arith.MaxSI, unsigned=arith.MaxUI, float=arith.MaximumF
)
minimum = elementwise(
    "minimum", bool=arith.AndI, signed=arith.MinSI, unsigned=arith.MinUI, float=arith.MinimumF
)
#: The quotient that is rounded towards zero, and its remainder.
quotient = elementwise("quotient", signed=arith.DivSI, unsigned=arith.DivUI)
remainder = elementwise("remainder", signed=arith.RemSI, unsigned=arith.RemUI, float=arith.RemF)
exp = elementwise("exp", float=math.Exp, complex=complex_ops.Exp)
expm1 = elementwise("expm1", float=math.ExpM1, complex=complex_ops.Expm1)
log = elementwise("log", float=math.Log, complex=complex_ops.Log)
log1p = elementwise("log1p", float=math.Log1p, complex=complex_ops.Log1p)
sqrt = elementwise("sqrt", float=math.Sqrt, complex=complex_ops.Sqrt)
rsqrt = elementwise("rsqrt", float=math.Rsqrt, complex=complex_ops.Rsqrt)
sin = elementwise("sin", float=math.Sin, complex=complex_ops.Sin)
cos = elementwise("cos", float=math.Cos, complex=complex_ops.Cos)
tan = elementwise("tan", float=math.Tan, complex=complex_ops.Tan)
tanh = elementwise("tanh", float=math.Tanh, complex=complex_ops.Tanh)
atan2 = elementwise("atan2", float=math.Atan2)
erf = elementwise("erf", float=math.Erf)
erfc = elementwise("erfc", float=math.Erfc)
floor = elementwise("floor", float=math.Floor)
ceil = elementwise("ceil", float=math.Ceil)
trunc = elementwise("trunc", float=math.Trunc)
round_even = elementwise("round", float=math.RoundEven)
copysign = elementwise("copysign", float=math.CopySign)
make_complex = elementwise("complex", float=complex_ops.Create)
leading_zeros = elementwise("leading zeros", integer=math.Ctlz)
_real = elementwise("real", complex=complex_ops.Re)
_imag = elementwise("imag", complex=complex_ops.Im)
_conj = elementwise("conj", complex=complex_ops.Conj)
_absolute = elementwise("abs", signed=math.AbsI, float=math.AbsF, complex=complex_ops.Abs)
_power = elementwise("power", integer=math.IPowI, float=math.PowF, complex=complex_ops.Pow)
#: Integer powers up to this become multiplications, which are faster and about as accurate.
_MAX_MULTIPLIED_POWER = 8


def _extended(op: type[ir.Op], formula: Elementwise) -> Elementwise:
    """Extend a math op that the complex dialect lacks to complex numbers, by a formula."""
    of_floats = elementwise(op.name.partition(".")[2], float=op)
    return lambda x: pointwise(formula if x.kind == "complex" else of_floats, x)


def _complex_asin(z: Scalar) -> Scalar:
    """Compute asin by Kahan's formula, which is correct on both sides of each branch cut."""
    one = make_complex(as_tensor(1, real(z).dtype), -0.0)
    below, above = sqrt(make_complex(1 - real(z), -imag(z))), sqrt(z + one)
    angle = atan2(real(z), real(below) * real(above) - imag(below) * imag(above))
    return make_complex(angle, asinh(real(below) * imag(above) - imag(below) * real(above)))


def _turned(z: Scalar, sign: int) -> Scalar:
    """Multiply by i or -i, keeping the signs of zeros."""
    return make_complex(imag(z) * -sign, real(z) * sign)


def _complex_acosh(z: Scalar) -> Scalar:
    angle = acos(z)
    return make_complex(absolute(imag(angle)), copysign(real(angle), imag(z)))


exp2 = _extended(math.Exp2, lambda z: exp(z * constants.log(2)))
log2 = _extended(math.Log2, lambda z: log(z) * (1 / constants.log(2)))
log10 = _extended(math.Log10, lambda z: log(z) * (1 / constants.log(10)))
sinh = _extended(math.Sinh, lambda z: _turned(sin(_turned(z, 1)), -1))
cosh = _extended(math.Cosh, lambda z: cos(_turned(z, 1)))
asin = _extended(math.Asin, _complex_asin)
acos = _extended(math.Acos, lambda z: constants.pi / 2 - asin(z))
asinh = _extended(math.Asinh, lambda z: _turned(asin(_turned(z, 1)), -1))
acosh = _extended(math.Acosh, _complex_acosh)
atanh = _extended(math.Atanh, lambda z: (log1p(z) - log1p(-z)) * 0.5)
atan = _extended(math.Atan, lambda z: _turned(atanh(_turned(z, 1)), -1))


def real(x: Tensor) -> Tensor:
    return _real(x) if x.kind == "complex" else x


def imag(x: Tensor) -> Tensor:
    return _imag(x)


def conj(x: Tensor) -> Tensor:
    return _conj(x) if x.kind == "complex" else x


def absolute(x: Tensor) -> Tensor:
    return x if x.kind in ("bool", "unsigned") else _absolute(x)


def is_nan(x: Tensor) -> Tensor:
    return not_equal(x, x)


def is_inf(x: Tensor) -> Tensor:
    def test(x: Scalar) -> Operand:
        if x.kind == "complex":
            return is_inf(real(x)) | is_inf(imag(x))
        return equal(absolute(x.widened()), constants.inf) if x.kind == "float" else False

    return pointwise(test, x)


def power(base: Operand, exponent: Operand) -> Tensor:
    def of_scalars(x: Operand, y: Operand) -> Operand:
        dtype = common_dtype([x, y])
        if not isinstance(y, int | float):
            return _power(x, y)
        x = as_tensor(x, dtype)
        if y in range(-_MAX_MULTIPLIED_POWER, 0) and not dtypes.is_integral(dtype):
            return 1 / power(x, -y)
        if y in range(_MAX_MULTIPLIED_POWER + 1):
            if y < 2:
                return x if y else as_tensor(1, dtype)
            half = power(x, int(y) // 2)
            return half * half * x if y % 2 else half * half
        return sqrt(x) if y == 0.5 else rsqrt(x) if y == -0.5 else _power(x, y)

    return pointwise(of_scalars, base, exponent)


def where(condition: Operand, then: Operand, otherwise: Operand) -> Tensor:
    def select(condition: Operand, *arms: Operand) -> Scalar:
        dtype = common_dtype(arms)
        values = (as_tensor(arm, dtype).value for arm in arms)
        return Tensor(emit(arith.Select(as_tensor(condition, ir.I1).value, *values)), dtype)

    return pointwise(select, condition, then, otherwise)


def clamp(x: Operand, low: Operand, high: Operand) -> Tensor:
    return pointwise(lambda x, low, high: minimum(maximum(x, low), high), x, low, high)


def bitcast(x: Tensor, dtype: ir.Type) -> Tensor:
    """Read the bits of each element as another real dtype of the same width."""
    if ir.bit_width(x.dtype) != ir.bit_width(dtype) or "complex" in (x.kind, dtypes.kind_of(dtype)):
        raise unsupported(f"the bits of {x.dtype} cannot be read as {dtype}")
    type = dtypes.signless(dtype)
    if type is dtypes.signless(x.dtype):
        return x.to(dtype)
    return pointwise(lambda x: Tensor(emit(arith.Bitcast(x.value, type)), dtype), x)


def smaller(x: Size, y: Size) -> Size:
    """As `minimum`, but static sizes stay static."""
    return min(x, y) if isinstance(x, int) and isinstance(y, int) else minimum(x, y)


def larger(x: Size, y: Size) -> Size:
    """As `maximum`, but static sizes stay static."""
    return max(x, y) if isinstance(x, int) and isinstance(y, int) else maximum(x, y)


def from_end(index: Size, size: Size) -> Size:
    """Normalise an index that may be negative, and then counts from the end as in Python."""
    if isinstance(index, int):
        return index + size if index < 0 else index
    return pointwise(lambda i: where(i < 0, i + size, i), index.to(ir.INDEX))
