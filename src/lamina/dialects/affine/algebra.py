"""Reasoning about indices as affine expressions: composing, bounding and simplifying them."""

import math
from collections.abc import Iterable, Sequence

from lamina import ir
from lamina.dialects.affine.arithmetic import Apply, Max, Min
from lamina.dialects.affine.base import AffineLoop, Application, is_only_a_dim, is_size
from lamina.ir.affine_expr import combine
from lamina.ir.affine_linear import ONE, LinearForm, from_linear_form, linear_form, simplify
from lamina.spec import Index, LoopLike, constant_int

#: Composing can double an expression at each step, so it stops at this many nodes.
_MAX_COMPOSED_NODES = 96
#: How many producers an expression may take in at once, and how many steps a bound may take.
_MAX_PRODUCERS, _MAX_STEPS = 32, 64
_Range = tuple[list[ir.AffineExpr], list[ir.AffineExpr], int | None]


def node_count(exprs: Iterable[ir.AffineExpr]) -> int:
    return sum(expr.node_count for expr in exprs)


def _fits_index(expr: ir.AffineExpr) -> bool:
    constants = (part.value for part in expr.walk() if isinstance(part, ir.AffineConstant))
    return all(ir.INDEX.wrap(number) == number for number in constants)


def _is_multiple(expr: ir.AffineExpr, modulus: ir.AffineExpr) -> bool:
    """For a modulus that is not a number, as in `x - x mod n`."""
    rest = ir.as_expr(0)
    for term, factor in linear_form(expr).items():
        if not isinstance(term, ir.AffineBinary):
            rest += term * factor
        elif not (term.operator == "*" and modulus in (term.lhs, term.rhs)):
            rest += (term.lhs if (term.operator, term.rhs) == ("mod", modulus) else term) * factor
    return bool(modulus.dims) and not linear_form(rest)


class Indices:
    """Stands a dimension in for each value, so that the maps of several ops can be combined."""

    def __init__(self, *, depth: int = _MAX_PRODUCERS) -> None:
        """`depth` is how far to follow a chain of `affine.apply`."""
        self.values: list[ir.Value] = []
        self._exprs: dict[ir.Value, ir.AffineExpr] = {}
        self._were_symbols: set[ir.Value] = set()
        self._producers_left = _MAX_PRODUCERS
        self._depth_left = depth
        self._steps_left = 0

    def expr(self, index: Index) -> ir.AffineExpr:
        """The index, looking through constants and `affine.apply`."""
        if isinstance(index, int):
            return ir.AffineConstant(index)
        if index not in self._exprs:
            self._exprs[index] = self._defining_expr(index) or self._variable(index)
        return self._exprs[index]

    def _variable(self, value: ir.Value) -> ir.AffineExpr:
        self.values.append(value)
        return ir.AffineDim(len(self.values) - 1)

    def _defining_expr(self, value: ir.Value) -> ir.AffineExpr | None:
        if (number := constant_int(value)) is not None:
            return ir.AffineConstant(number)
        op = value.op
        if not isinstance(op, Apply) or not self._producers_left or value in op.operands:
            return None
        if not self._depth_left:
            return None
        self._producers_left -= 1
        self._depth_left -= 1
        (expr,) = self.results(op.application)
        self._depth_left += 1
        return expr if node_count([expr]) <= _MAX_COMPOSED_NODES else None

    def results(self, application: Application) -> list[ir.AffineExpr]:
        map, inputs = application.map, [self.expr(value) for value in application.operands]
        self._were_symbols.update(application.symbols)
        return [result.substitute(inputs, inputs[map.dim_count :]) for result in map.results]

    def application(self, exprs: Sequence[ir.AffineExpr]) -> Application | None:
        """A map over the values that the expressions use, unless they are not affine in them."""
        used = sorted(frozenset[int]().union(*(expr.dims for expr in exprs)))
        varying = {at for at in used if is_only_a_dim(self.values[at])}
        symbols = {at for at in used if self.values[at] in self._were_symbols} - varying
        for part in (part for expr in exprs for part in expr.walk()):
            if isinstance(part, ir.AffineBinary) and part.operator != "+":
                sides = [part.rhs.dims, *[part.lhs.dims] * (part.operator == "*")]
                if not (fixed := [side for side in sides if not side & varying]):
                    return None
                symbols |= min(fixed, key=lambda side: len(side - symbols))
        dims = [at for at in used if at not in symbols]
        order = [*dims, *sorted(symbols)]
        variables = (*ir.affine_dims(len(dims)), *ir.affine_symbols(len(symbols)))
        renamed = dict(zip(order, variables, strict=True))
        inputs = [renamed.get(at, 0) for at in range(len(self.values))]
        map = ir.AffineMap.of(len(dims), (expr.substitute(inputs) for expr in exprs), len(symbols))
        return Application(map, tuple(self.values[at] for at in order))

    def simplified(self, expr: ir.AffineExpr) -> ir.AffineExpr:
        """The shortest form found, given the ranges and steps of loops."""
        expr = self._with_divisions_decided(expr)
        gathered = simplify(expr)
        is_better = (len(gathered.dims), node_count([gathered])) <= (
            len(expr.dims),
            node_count([expr]),
        )
        return gathered if is_better and _fits_index(gathered) else expr

    def _with_divisions_decided(self, expr: ir.AffineExpr) -> ir.AffineExpr:
        if not isinstance(expr, ir.AffineBinary):
            return expr
        lhs, rhs = map(self._with_divisions_decided, (expr.lhs, expr.rhs))
        if expr.operator == "mod" and _is_multiple(lhs, rhs):
            return ir.AffineConstant(0)
        if expr.operator in ("+", "*") or not isinstance(rhs, ir.AffineConstant) or rhs.value < 1:
            return combine(expr.operator, lhs, rhs)
        divisor, form = rhs.value, linear_form(lhs)
        whole = {t: c for t, c in form.items() if c * self._known_divisor(t) % divisor == 0}
        rest = from_linear_form({t: c for t, c in form.items() if t not in whole})
        low = self.least(rest)
        high = None if low is None else self.greatest(rest)
        rounding = divisor - 1 if expr.operator == "ceildiv" else 0
        if (
            low is None
            or high is None
            or (low + rounding) // divisor != (high + rounding) // divisor
        ):
            return combine(expr.operator, lhs, rhs)
        quotient = (low + rounding) // divisor
        if expr.operator == "mod":
            return rest - quotient * divisor
        return from_linear_form(whole) // divisor + quotient

    def _known_divisor(self, term: ir.AffineExpr) -> int:
        if isinstance(term, ir.AffineDim) and (found := self._range(self.values[term.position])):
            lower, _, step = found
            return math.gcd(step or 1, *(bound.known_divisor for bound in lower))
        return 1

    def _range(self, value: ir.Value) -> _Range | None:
        """For an induction variable: its lower bounds, its upper bounds and any constant step."""
        loop = None if value.op else value.block.parent_op
        if not isinstance(loop, LoopLike) or value not in loop.induction_vars:
            return None
        if isinstance(loop, AffineLoop):
            lower, upper, step = loop.ranges[value.index]
            return self.results(lower), self.results(upper), step
        if loop.bounds is None:
            return None
        start, stop, stride = loop.bounds[value.index]
        return [self.expr(start)], [self.expr(stop)], constant_int(stride)

    def _limits(self, value: ir.Value, from_above: bool) -> list[ir.AffineExpr]:
        """Expressions that the value cannot pass in one direction."""
        if isinstance(value.op, Min if from_above else Max):
            return self.results(value.op.application)
        if is_size(value.op) and not from_above:
            return [ir.AffineConstant(0)]
        lower, upper, step = self._range(value) or ([], [], None)
        if not from_above:
            return lower
        if len(lower) == 1 and step and step > 0:
            return [lower[0] + (bound - lower[0] - 1) // step * step for bound in upper]
        return [bound - 1 for bound in upper]

    def least(self, expr: ir.AffineExpr) -> int | None:
        """A number that the expression is never below."""
        self._steps_left = _MAX_STEPS
        return self._least(linear_form(expr))

    def greatest(self, expr: ir.AffineExpr) -> int | None:
        negated = self.least(-expr)
        return None if negated is None else -negated

    def is_at_most(self, left: ir.AffineExpr, right: ir.AffineExpr) -> bool:
        gap = self.least(right - left)
        return gap is not None and gap >= 0

    def _lateness(self, term: ir.AffineExpr) -> tuple[tuple[int, bool, int], int]:
        """Orders terms so that each comes after those that its limits are in terms of."""

        def depth(at: int) -> tuple[int, bool, int]:
            value = self.values[at]
            holder = value.block.parent_op
            nesting = sum(1 for _ in holder.ancestors()) if holder else -1
            return nesting, isinstance(value.op, Min | Max), -at

        return max(map(depth, term.dims), default=(-1, False, 0)), node_count([term])

    def _least(self, form: LinearForm) -> int | None:
        """Replaces one term at a time by its limit, until a number is left."""
        terms = [term for term in form if term is not ONE]
        if not terms:
            return form.get(ONE, 0)
        if not self._steps_left:
            return None
        self._steps_left -= 1
        term = max(terms, key=self._lateness)
        factor, scale = form[term], 1
        if isinstance(term, ir.AffineDim):
            limits = self._limits(self.values[term.position], factor < 0)
        elif (
            isinstance(term, ir.AffineBinary)
            and term.operator in ("floordiv", "ceildiv")
            and isinstance(term.rhs, ir.AffineConstant)
            and (scale := term.rhs.value) > 0
        ):
            # The quotient times the divisor is within one divisor of the dividend.
            lowest = term.lhs if term.operator == "ceildiv" else term.lhs - (scale - 1)
            limits = [lowest if factor > 0 else lowest + (scale - 1)]
        else:
            return None
        found = []
        for limit in limits:
            total = {t: c * scale for t, c in form.items() if t is not term}
            for part, coefficient in linear_form(limit).items():
                total[part] = total.get(part, 0) + coefficient * factor
            if (least := self._least({t: c for t, c in total.items() if c})) is not None:
                found.append(-(-least // scale))
        return max(found, default=None)

    def contenders(
        self, exprs: Iterable[ir.AffineExpr], kind: type[Min | Max]
    ) -> list[ir.AffineExpr]:
        """The expressions that might be the extreme one, with nested ops of that kind opened."""
        sign, kept = 1 if kind is Min else -1, list[ir.AffineExpr]()
        for expr in exprs:
            op = self.values[expr.position].op if isinstance(expr, ir.AffineDim) else None
            opens = isinstance(op, kind) and op.result not in op.operands
            nested = self.results(op.application) if opens and isinstance(op, kind) else [expr]
            for new in map(
                self.simplified, nested if node_count(nested) <= _MAX_COMPOSED_NODES else [expr]
            ):
                if not any(self.is_at_most(old * sign, new * sign) for old in kept):
                    kept = [old for old in kept if not self.is_at_most(new * sign, old * sign)]
                    kept.append(new)
        return kept
