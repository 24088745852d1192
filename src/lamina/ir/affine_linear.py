"""Affine expressions as sums of terms, which lets terms cancel and divisions come out even."""

import math
from functools import lru_cache

from lamina.ir.affine_expr import (
    AffineBinary,
    AffineConstant,
    AffineDim,
    AffineExpr,
    AffineOperator,
    AffineSymbol,
    combine,
)

#: The coefficient of each term. The constant part is the coefficient of `ONE`.
LinearForm = dict[AffineExpr, int]
ONE = AffineConstant(1)


def linear_form(expr: AffineExpr) -> LinearForm:
    """The terms are dimensions, symbols, and whatever is not linear in them. None is zero."""
    return _shared_form(expr).copy()


@lru_cache(4096)
def _shared_form(expr: AffineExpr) -> LinearForm:
    if isinstance(expr, AffineConstant):
        return {ONE: expr.value} if expr.value else {}
    if not isinstance(expr, AffineBinary):
        return {expr: 1}
    lhs, rhs = linear_form(expr.lhs), linear_form(expr.rhs)
    if expr.operator == "+":
        return _add(lhs, rhs)
    if expr.operator == "*":
        for form, factor in ((lhs, rhs), (rhs, lhs)):
            if factor.keys() <= {ONE}:
                return _add({}, form, factor.get(ONE, 0))
    elif rhs.keys() == {ONE} and rhs[ONE] > 0:
        return _divide(expr.operator, lhs, rhs[ONE])
    term = combine(expr.operator, from_linear_form(lhs), from_linear_form(rhs))
    return linear_form(term) if isinstance(term, AffineConstant) else {term: 1}


def _add(total: LinearForm, form: LinearForm, factor: int = 1) -> LinearForm:
    for term, coefficient in form.items():
        total[term] = total.get(term, 0) + coefficient * factor
        if not total[term]:
            del total[term]
    return total


def _divide(operator: AffineOperator, form: LinearForm, divisor: int) -> LinearForm:
    if operator == "mod":
        # Through the quotient, so that `(x floordiv c) * c + x mod c` cancels to x.
        return _add(dict(form), _divide("floordiv", form, divisor), -divisor)
    whole = {term: c // divisor for term, c in form.items() if c % divisor == 0}
    rest = {term: c for term, c in form.items() if c % divisor}
    common = math.gcd(divisor, *rest.values())
    numerator = from_linear_form({term: c // common for term, c in rest.items()})
    quotient = combine(operator, numerator, divisor // common)
    return _add(
        whole, {ONE: quotient.value} if isinstance(quotient, AffineConstant) else {quotient: 1}
    )


def from_linear_form(form: LinearForm) -> AffineExpr:
    def rank(term: AffineExpr) -> tuple[int, int]:
        if isinstance(term, AffineDim | AffineSymbol):
            return isinstance(term, AffineSymbol), term.position
        return (3 if term is ONE else 2), 0

    form = _restore_remainders(form)
    total: AffineExpr = AffineConstant(0)
    for term in sorted(form, key=rank):
        total += term * form[term]
    return total


def _restore_remainders(form: LinearForm) -> LinearForm:
    """Spells `x - (x floordiv c) * c` as `x mod c` wherever that leaves fewer terms."""
    for term in reversed(list(form)):
        if (
            isinstance(term, AffineBinary)
            and term.operator == "floordiv"
            and isinstance(term.rhs, AffineConstant)
            and term.rhs.value > 0
            and term in form
            and form[term] % term.rhs.value == 0
        ):
            factor = -form[term] // term.rhs.value
            folded = _add(dict(form), linear_form(term.lhs), -factor)
            del folded[term]
            if len(folded.keys() - {ONE}) + 1 < len(form.keys() - {ONE}):
                form = _add(folded, {AffineBinary("mod", term.lhs, term.rhs): factor})
    return form


def simplify(expr: AffineExpr) -> AffineExpr:
    """An equal expression, with like terms gathered in a fixed order."""
    return from_linear_form(linear_form(expr))
