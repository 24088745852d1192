"""The arith and math ops that WGSL lacks, or computes too roughly, in terms of simpler ones."""

import math as exact
from collections.abc import Callable
from typing import Any

from lamina import ir
from lamina.dialects import arith, math, vector
from lamina.lowering.arith_expansion import expand_arith
from lamina.lowering.formulas import Term
from lamina.lowering.math_approximation import approximate_math, approximate_vector_math
from lamina.lowering.math_expansion import apply_formulas, constant_power, expand_math, odd
from lamina.rewrite import Outcome, Rewriter, RuleSet, convert, replace
from lamina.spec import scalar_constant_of

_RULES = RuleSet()
#: A quarter turn. The first two parts have 33 bits, so that their products with counts are exact.
_QUARTER_TURN = 1.5707963267341256, 6.077100506303966e-11, 2.0222662487959506e-21
_TAYLOR_TERMS = 9


@_RULES.add(arith.AddUIExtended)
def _add_with_carry(op: Any, rw: Rewriter) -> Outcome:
    total = Term(rw, op.lhs) + Term(rw, op.rhs)
    return [total.value, total.compare("ult", Term(rw, op.lhs)).value]


@_RULES.add(arith.MulSIExtended, arith.MulUIExtended)
def _full_product(op: Any, rw: Rewriter) -> Outcome:
    """From the products of halves, so it needs no wider integers."""
    x, y, is_unsigned = Term(rw, op.lhs), Term(rw, op.rhs), isinstance(op, arith.MulUIExtended)
    type = ir.element_type(op.lhs.type)
    if x.bits not in (32, 64):
        wide = ir.IntegerType(2 * x.bits)
        product = x.to(wide, unsigned=is_unsigned) * y.to(wide, unsigned=is_unsigned)
        return [product.to(type).value, (product >> x.bits).to(type).value]
    half, low = x.bits // 2, (1 << x.bits // 2) - 1
    first = (x >> half) * (y & low) + ((x & low) * (y & low) >> half)
    second = (x & low) * (y >> half) + (first & low)
    high = (x >> half) * (y >> half) + (first >> half) + (second >> half)
    if not is_unsigned:
        high = high - (x < 0).choose(y, 0) - (y < 0).choose(x, 0)
    return [(x * y).value, high.value]


@_RULES.add(math.Sincos)
def _sine_and_cosine(op: ir.Op, rw: Rewriter) -> Outcome:
    return [rw(cls(*op.operands)) for cls in (math.Sin, math.Cos)]


def _by_squaring(x: Term, exponent: Term) -> Term:
    power, size = x.like(1), abs(exponent)
    for bit in range(exponent.bits):
        power, x = (size & 1 << bit).differs(0).choose(power * x, power), x * x
    return power


def _float_power(x: Term, exponent: Term) -> Term:
    if (power := constant_power(x, exponent)) is None:
        power = _by_squaring(x, exponent)
        power = (exponent < 0).choose(1 / power, power)
    return power


def _integer_power(x: Term, exponent: Term) -> Term:
    return ((exponent < 0) & abs(x).differs(1)).choose(0, _by_squaring(x, exponent))


def _exp2(x: Term) -> Term:
    """Exact for whole numbers."""
    type = ir.F32 if x.bits == 32 else ir.F64
    bias, shift = type.format.bias, type.format.fraction_bits
    x = (abs(x) > 2 * bias - 2).choose(x.like(2 * bias - 2).apply(math.CopySign, x), x)
    whole = x.apply(math.RoundEven)
    biased = whole.to(ir.IntegerType(x.bits)) + 2 * bias
    first, second = ((n << shift).cast(arith.Bitcast, type) for n in (biased >> 1, biased + 1 >> 1))
    return ((x - whole) * exact.log(2)).apply(math.Exp) * first * second


def _sinh(size: Term) -> Term:
    growth, root = size.apply(math.ExpM1), (size * 0.5).apply(math.Exp)
    return (size > 30).choose(root * 0.5 * root, (growth + growth / (growth + 1)) * 0.5)


def _cosh(x: Term) -> Term:
    root = (abs(x) * 0.5).apply(math.Exp)
    return root * 0.5 * root + 0.5 / root / root


def _area(x: Term, excess: Term) -> Term:
    """log(1 + excess), which for a large x is log(2x)."""
    return (x > 1e9).choose(x.apply(math.Log) + exact.log(2), excess.apply(math.Log1p))


def _asinh(size: Term) -> Term:
    return _area(size, size + size * size / ((size * size + 1).apply(math.Sqrt) + 1))


def _acosh(x: Term) -> Term:
    return (x < 1).choose(exact.nan, _area(x, x - 1 + ((x - 1) * (x + 1)).apply(math.Sqrt)))


def _is_normal(x: Term) -> Term:
    type = ir.F32 if x.bits == 32 else ir.F64
    return x.is_finite() & abs(x).compare("sge", 2.0 ** (1 - type.format.bias))


_FORMULAS: dict[type[ir.Op], Callable[..., Term | None]] = {
    math.Acosh: _acosh,
    math.Asinh: lambda x: odd(x, _asinh),
    math.Atanh: lambda x: odd(x, lambda size: (size * 2 / (1 - size)).apply(math.Log1p) * 0.5),
    math.Cosh: _cosh,
    math.Exp2: _exp2,
    math.FPowI: _float_power,
    math.IPowI: _integer_power,
    math.IsFinite: Term.is_finite,
    math.IsInf: Term.is_infinite,
    math.IsNaN: Term.is_nan,
    math.IsNormal: _is_normal,
    math.Log10: lambda x: x.apply(math.Log) * (1 / exact.log(10)),
    math.PowF: lambda x, y: constant_power(x, y) if _is_small_whole(y) else None,
    math.Sinh: lambda x: odd(x, _sinh),
}


def _is_small_whole(x: Term) -> bool:
    return getattr(scalar_constant_of(x.value), "value", None) in range(-4, 5)


def _wave(x: Term, quarter_turns: int) -> Term:
    """The sine of an angle that is so many quarter turns more."""
    count = (x * (2 / exact.pi)).apply(math.RoundEven)
    for part in _QUARTER_TURN:
        x -= count * part
    square, quadrant = x * x, count.to(ir.I64) + quarter_turns
    sine = cosine = x.like(1)
    for n in range(2 * _TAYLOR_TERMS, 0, -2):
        sine = 1 - sine * square * (1 / (n * (n + 1)))
        cosine = 1 - cosine * square * (1 / (n * (n - 1)))
    size = (quadrant & 1).equals(0).choose(sine * x, cosine)
    return (quadrant & 2).equals(0).choose(size, -size)


def _expm1(x: Term) -> Term:
    power = x.apply(math.Exp)
    near = power.equals(1).choose(x, (power - 1) * x / power.apply(math.Log))
    return (abs(x) < 1).choose(near, power - 1)


def _log1p(x: Term) -> Term:
    total = x + 1
    is_same = total.equals(1) | x.equals(exact.inf)
    return is_same.choose(x, total.apply(math.Log) * (x / (total - 1)))


def _cbrt(size: Term) -> Term:
    guess = (size.apply(math.Log) / 3).apply(math.Exp)
    better = guess + (size / (guess * guess) - guess) / 3
    return ((size > 0) & size.is_finite()).choose(better, size)


def _power(x: Term, y: Term) -> Term | None:
    if x.bits < 64:
        return None
    size = (abs(x).equals(1) | y.equals(0)).choose(1, (y * abs(x).apply(math.Log)).apply(math.Exp))
    is_whole, is_even = (n.apply(math.Floor).equals(n) for n in (y, y * 0.5))
    result = (is_whole & ~is_even).choose(size.apply(math.CopySign, x), size)
    return ((x < 0) & x.is_finite() & ~is_whole).choose(exact.nan, result)


#: For f64, once narrower floats have had their polynomials.
_IN_DOUBLES: dict[type[ir.Op], Callable[..., Term | None]] = {
    math.Cbrt: lambda x: odd(x, _cbrt),
    math.Cos: lambda x: _wave(x, 1),
    math.ExpM1: _expm1,
    math.Log1p: _log1p,
    math.Log2: lambda x: x.apply(math.Log) / exact.log(2),
    math.PowF: _power,
    math.Sin: lambda x: _wave(x, 0),
}


def _approximate_the_rest(root: ir.Op) -> None:
    """Some polynomials are offered only for vectors, which cost nothing here."""
    for op in root.walk():
        is_left = isinstance(op, math.Exp | math.Log | math.Tanh | math.PowF)
        if is_left and not isinstance(element := op.results[0].type, ir.VectorType):
            b, type = ir.Builder.before(op), ir.VectorType((1,), element)
            lanes = op.create([b(vector.Broadcast(x, type)) for x in op.operands], [type], op.attrs)
            replace(op, vector.Extract.build(b(lanes), [0]))
    approximate_vector_math(root)


def expand_functions(root: ir.Op) -> None:
    """Vulkan lets its own exp, log and sin be wrong in their last dozen bits, so none is used."""
    convert(root, _RULES)
    apply_formulas(root, _FORMULAS)
    expand_math(root, ops=("clampf", "round", "rsqrt", "tan"))
    approximate_math(root)
    apply_formulas(root, _IN_DOUBLES)
    _approximate_the_rest(root)
    expand_arith(root, include_bf16=True)
