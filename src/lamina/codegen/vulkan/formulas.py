"""The arith and math ops that WGSL lacks, or computes too roughly, in terms of simpler ones."""

from collections.abc import Callable
from typing import Any

from lamina import ir
from lamina.build.terms import Term
from lamina.dialects import arith, math
from lamina.lowering.gpu import device_math
from lamina.lowering.math.approximation import approximate_math
from lamina.lowering.math.arith_expansion import expand_arith
from lamina.lowering.math.expansion import apply_formulas, expand_math
from lamina.rewrite import Outcome, Rewriter, RuleSet, convert

_RULES = RuleSet()


@_RULES.add(arith.AddUIExtended)
def _add_with_carry(op: Any, rw: Rewriter) -> Outcome:
    total = Term(rw, op.lhs) + Term(rw, op.rhs)
    return [total.value, total.compare("ult", Term(rw, op.lhs)).value]


@_RULES.add(arith.MulSIExtended, arith.MulUIExtended)
def _full_product(op: Any, rw: Rewriter) -> Outcome:
    """Expand an extended multiplication. For 32 and 64 bits, multiply halves to avoid widening."""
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


def _integer_power(x: Term, exponent: Term) -> Term:
    power, square = x.like(1), x
    for bit in range(exponent.bits):
        power, square = (
            (exponent & 1 << bit).differs(0).choose(power * square, power),
            square * square,
        )
    return ((exponent < 0) & abs(x).differs(1)).choose(0, power)


def _is_normal(x: Term) -> Term:
    type = ir.F32 if x.bits == 32 else ir.F64
    return x.is_finite() & abs(x).compare("sge", 2.0 ** (1 - type.format.bias))


_FORMULAS: dict[type[ir.Op], Callable[..., Term | None]] = {
    math.IPowI: _integer_power,
    math.IsFinite: Term.is_finite,
    math.IsInf: Term.is_infinite,
    math.IsNaN: Term.is_nan,
    math.IsNormal: _is_normal,
}


def expand_functions(root: ir.Op) -> None:
    """Expand the math ops. Vulkan's own exp, log and sin may lose a dozen bits, so none is used."""
    convert(root, _RULES)
    apply_formulas(root, _FORMULAS)
    expand_math(root, ops=("clampf", "round", "rsqrt"))
    approximate_math(root)  # These sines need no f64, which many devices lack.
    device_math.expand_math(root)
    expand_arith(root, include_bf16=True)
