"""`math-expand-ops`: math ops in terms of arith ops, exp, log, sqrt and a few more."""

import math as numbers
from collections.abc import Callable

from lamina import ir
from lamina.build.terms import Term
from lamina.dialects import arith, math
from lamina.ir.errors import suggestion
from lamina.rewrite import define_pass, replace
from lamina.spec import scalar_constant_of

Formula = Callable[..., Term | None]
#: A larger constant exponent is not worth its multiplications.
_MAX_FACTORS = 64


def odd(x: Term, of_magnitude: Formula) -> Term:
    """Evaluate an odd function, given a formula for arguments that are not negative."""
    magnitude = of_magnitude(abs(x))
    assert magnitude is not None
    return magnitude.apply(math.CopySign, x)


def _rounded(x: Term, adjust: Callable[[Term, Term], Term]) -> Term:
    """Round `x` to a whole number with `adjust(x, nearest)`, where `nearest` has ties to even."""
    element = ir.element_type(x.value.type)
    assert isinstance(element, ir.FloatType)
    # Floats of at least this magnitude are whole numbers, so adding it rounds the fraction away.
    whole = 2.0**element.format.fraction_bits
    result = adjust(x, odd(x, lambda size: size + whole - whole)).apply(math.CopySign, x)
    return (abs(x) < whole).choose(result, x)


def _ties_away(x: Term, nearest: Term) -> Term:
    size, rounded = abs(x), abs(nearest)
    return (size - rounded).equals(0.5).choose(rounded + 1, rounded)


def _tanh(size: Term) -> Term:
    decay = (size * -2).apply(math.Exp)
    return (1 - decay) / (decay + 1)


def _leading_zeros(x: Term) -> Term | None:
    if ir.element_type(x.value.type) is ir.INDEX:
        return None
    count, rest = x.like(0), x
    for step in (1 << power for power in reversed(range((x.bits - 1).bit_length()))):
        is_clear = (rest >> x.bits - step).equals(0)
        count, rest = is_clear.choose(count + step, count), is_clear.choose(rest << step, rest)
    return x.equals(0).choose(x.bits, count)


def constant_power(x: Term, exponent: Term) -> Term | None:
    """Expand a power whose exponent is a small constant integer or +-0.5, or else return None."""
    power = getattr(scalar_constant_of(exponent.value), "value", numbers.inf)
    if abs(power) == 0.5:
        # Unlike sqrt, pow gives +0 for -0 and +inf for -inf.
        result = x.is_infinite().choose(numbers.inf, abs(x.apply(math.Sqrt)))
    elif abs(power) <= _MAX_FACTORS and power == int(power):
        result = x if power else x.like(1)
        for bit in f"{abs(int(power)):b}"[1:]:
            result = result * result * x if bit == "1" else result * result
    else:
        return None
    return 1 / result if power < 0 else result


def _of_magnitude(x: Term, exponent: Term) -> Term:
    size = (exponent * abs(x).apply(math.Log)).apply(math.Exp)
    return (exponent.equals(0) | abs(x).equals(1)).choose(1, size)


def _power(x: Term, exponent: Term) -> Term:
    if (result := constant_power(x, exponent)) is not None:
        return result
    size = _of_magnitude(x, exponent)
    is_whole = exponent.apply(math.Floor).equals(exponent)
    is_odd = is_whole & (exponent * 0.5).apply(math.Floor).differs(exponent * 0.5)
    signed = is_odd.choose(size.apply(math.CopySign, x), size)
    return ((x < 0) & x.is_finite() & ~is_whole).choose(numbers.nan, signed)


def _whole_power(x: Term, exponent: Term) -> Term:
    if (result := constant_power(x, exponent)) is not None:
        return result
    size = _of_magnitude(x, exponent.to(x.value.type))
    return (exponent & 1).differs(0).choose(size.apply(math.CopySign, x), size)


_FORMULAS: dict[type[ir.Op], Formula] = {
    math.Acosh: lambda x: (x + (x * x - 1).apply(math.Sqrt)).apply(math.Log),
    math.Asinh: lambda x: odd(x, lambda s: (s + (s * s + 1).apply(math.Sqrt)).apply(math.Log)),
    math.Atanh: lambda x: ((x + 1) / (1 - x)).apply(math.Log) * 0.5,
    math.Ceil: lambda x: _rounded(x, lambda x, near: (near < x).choose(near + 1, near)),
    math.ClampF: lambda x, low, high: x.apply(arith.MinimumF, high).apply(arith.MaximumF, low),
    math.Cosh: lambda x: (x.apply(math.Exp) + (-x).apply(math.Exp)) * 0.5,
    math.Ctlz: _leading_zeros,
    math.Exp2: lambda x: (x * numbers.log(2)).apply(math.Exp),
    math.Fma: lambda x, y, z: x * y + z,
    math.FPowI: _whole_power,
    math.PowF: _power,
    math.Round: lambda x: _rounded(x, _ties_away),
    math.RoundEven: lambda x: _rounded(x, lambda _, near: near),
    math.Rsqrt: lambda x: 1 / x.apply(math.Sqrt),
    math.Sinh: lambda x: (x.apply(math.Exp) - (-x).apply(math.Exp)) * 0.5,
    math.Tan: lambda x: x.apply(math.Sin) / x.apply(math.Cos),
    math.Tanh: lambda x: odd(x, _tanh),
}


def apply_formulas(root: ir.Op, formulas: dict[type[ir.Op], Formula]) -> None:
    """Replace each op that has a formula with the formula's result for its operands.

    A formula may return None to keep the op, but only before it has inserted anything.
    """
    for op in root.walk():
        formula = formulas.get(type(op))
        # Formulas need constants, and a constant cannot have a dynamic shape.
        if formula and all(getattr(type, "is_static", True) for type in op.result_types):
            b = ir.Builder.before(op)
            if result := formula(*(Term(b, operand) for operand in op.operands)):
                replace(op, result.value)


@define_pass("math-expand-ops")
def expand_math(root: ir.Op, *, ops: tuple[str, ...] = ()) -> None:
    """Rewrite roundings, powers, hyperbolic functions and the like as simpler ops.

    `ops` names the only ones to rewrite, as in `ops=tanh,ceil`.
    """
    known = {cls.name.removeprefix("math."): cls for cls in _FORMULAS}
    for name in set(ops) - known.keys():
        raise ir.Error(f"math-expand-ops cannot expand '{name}'{suggestion(name, known)}")
    apply_formulas(root, {known[name]: _FORMULAS[known[name]] for name in ops or known})
