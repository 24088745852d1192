"""Which math ops on vectors become polynomials. docs/reference/math.md has the error bounds."""

from collections.abc import Callable
from functools import partial

from lamina import ir
from lamina.build.loops import choose
from lamina.build.terms import Term
from lamina.dialects import arith, math, vector
from lamina.lowering.math.approximation import ANY_WIDTH, FORMULAS, LARGEST_ANGLE, in_f32, power
from lamina.lowering.math.expansion import apply_formulas, constant_power
from lamina.rewrite import define_pass
from lamina.spec import scalar_constant_of


def _unless_hard(cls: type[ir.Op], result: Term, is_hard: Term, x: Term, *others: Term) -> Term:
    """Return `result`, but recompute the `is_hard` lanes with the op `cls`, which calls libm.

    That slow path runs only if some lane needs it.
    """
    lanes = is_hard.value
    assert isinstance(lanes.type, ir.VectorType)
    if lanes.type.rank != 1:
        flat = ir.VectorType((lanes.type.element_count,), ir.I1, (lanes.type.is_scalable,))
        lanes = x.b(vector.ShapeCast(lanes, flat))

    def mended(b: ir.Builder) -> list[ir.Value]:
        return [Term(b, is_hard.value).choose(Term(b, x.value).apply(cls, *others), result).value]

    has_any = x.b(vector.Reduction("or", lanes))
    return Term(x.b, choose(x.b, has_any, mended, lambda _: [result.value])[0])


def _remainder(x: Term, y: Term) -> Term:
    """Compute remf of f32 in f64, where the product of a small quotient and an f32 is exact."""
    wide, divisor = x.to(ir.F64), y.to(ir.F64)
    rest = wide - (wide / divisor).apply(math.Trunc) * divisor
    is_easy = (abs(x) < abs(y) * 2.0**24) & y.is_finite()
    return _unless_hard(arith.RemF, rest.to(ir.F32).apply(math.CopySign, x), ~is_easy, x, y)


def _of_any_angle(cls: type[ir.Op], formula: Callable[[Term], Term], x: Term) -> Term:
    return _unless_hard(cls, formula(x), abs(x) > LARGEST_ANGLE, x)


_WAVES: dict[type[ir.Op], Callable[[Term], Term]] = {
    math.Cos: FORMULAS[math.Cos],
    math.Sin: FORMULAS[math.Sin],
    math.Tan: lambda x: FORMULAS[math.Sin](x) / FORMULAS[math.Cos](x),
}
_NARROW: dict[type[ir.Op], Callable[..., Term]] = {
    **{cls: FORMULAS[cls] for cls in (math.Acos, math.Asin, math.Atan, math.Atan2)},
    **{cls: FORMULAS[cls] for cls in (math.Erf, math.Erfc)},
    **{cls: partial(_of_any_angle, cls, formula) for cls, formula in _WAVES.items()},
    **ANY_WIDTH,
    math.PowF: power,
    arith.RemF: _remainder,
}


def _on_vectors(cls: type[ir.Op], x: Term, *others: Term) -> Term | None:
    if not isinstance(x.value.type, ir.VectorType):
        return None
    if cls is math.PowF and getattr(scalar_constant_of(others[0].value), "value", None) in (
        -1,
        2,
        3,
    ):
        return constant_power(x, *others)
    if x.bits == 64 and cls in ANY_WIDTH:
        return ANY_WIDTH[cls](x)
    return in_f32(_NARROW[cls], x, *others)


@define_pass("approximate-vector-math")
def approximate_vector_math(root: ir.Op) -> None:
    """Rewrite exp, log, tanh, erf, sin, powf and their kin on vectors as polynomials."""
    apply_formulas(root, {cls: partial(_on_vectors, cls) for cls in _NARROW})
