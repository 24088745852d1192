"""Dependence analysis: which loop iterations touch the same memory, decided exactly by isl.

A `Question` is a condition on two dynamic instances of accesses. In it, an induction variable is
named `x<n>` for the first access and `y<n>` for the second. A loop-invariant value is a parameter,
`p<n>`. Anything that is not affine is left unconstrained, so the analysis errs towards a
dependence.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import cache
from itertools import pairwise
from typing import Any, NamedTuple

from lamina import ir
from lamina.analysis.aliasing import Aliasing
from lamina.analysis.effects import is_pure
from lamina.dialects import affine, memref
from lamina.ir.affine_linear import ONE, linear_form
from lamina.ir.location import file_position
from lamina.ranges.accesses import Reference, Subscripts, ranges_of, references
from lamina.spec import FunctionLike

MayAlias = Callable[[ir.Value, ir.Value | None], bool]
#: Maps two accesses to a condition in isl's syntax, or to None if the pair does not matter.
Question = Callable[[Reference, Reference], str | None]
#: The budget: how many sets one analysis may test, and how many operations isl may spend on each.
_MAX_TESTS, _MAX_OPERATIONS = 4000, 200_000


class Dependence(NamedTuple):
    first: Reference
    second: Reference

    def __str__(self) -> str:
        def name(access: Reference) -> str:
            kind = "op" if access.buffer is None else "write" if access.is_write else "read"
            return f"the {kind} on line {getattr(file_position(access.op.loc), 'line', 0)}"

        return f"{name(self.second)} depends on {name(self.first)}"


def aliasing_in(op: ir.Op) -> MayAlias:
    """Return an alias query for the op's function that stays valid while loops are restructured."""
    function = op if isinstance(op, FunctionLike) else op.enclosing(FunctionLike)
    return Aliasing(function or op.outermost()).snapshot()


@cache
def _context() -> Any:
    import islpy  # Imported late, since it takes a tenth of a second to load.

    context = islpy.Context()
    context.set_max_operations(_MAX_OPERATIONS)
    return context


def _with_set(text: str, use: Callable[[Any], Any]) -> Any:
    """Parse an isl set and return what `use` makes of it, or None if isl gives up."""
    import islpy

    _context().reset_operations()
    try:
        return use(islpy.Set.read_from_str(_context(), text))
    except islpy.Error:
        return None


def _has_distinct_elements(type: ir.Type) -> bool:
    if not isinstance(type, ir.MemRefType) or type.layout is None:
        return isinstance(type, ir.MemRefType)
    if type.strided is None or not type.is_static or ir.DYNAMIC in type.strided.strides:
        return False
    reach = 0
    for stride, size in sorted(zip(map(abs, type.strided.strides), type.shape, strict=True)):
        if size > 1 and stride <= reach:
            return False
        reach += stride * (size - 1)
    return True


def _is_injective(buffer: ir.Value) -> bool:
    while isinstance(op := buffer.op, memref.SubView | memref.Cast):
        if isinstance(op, memref.SubView) and not all(isinstance(n, int) and n for n in op.strides):
            break
        buffer = op.operands[0]
    return _has_distinct_elements(buffer.type)


def all_of(conditions: Sequence[str]) -> str:
    return " and ".join(f"({each})" for each in conditions) or "true"


def is_before(first: Sequence[str], second: Sequence[str]) -> str:
    """Return the condition that one vector is lexicographically less than another."""
    pairs = [*zip(first, second, strict=True)]
    cases = (
        all_of([*(f"{x} = {y}" for x, y in pairs[:n]), f"{left} < {right}"])
        for n, (left, right) in enumerate(pairs)
    )
    return " or ".join(f"({case})" for case in cases) or "false"


class Dependences:
    """Dependences among the accesses nested in some ops of a block, within one run of the block."""

    def __init__(self, roots: Sequence[ir.Op], may_alias: MayAlias) -> None:
        self._roots, self._may_alias, self.indices = roots, may_alias, Subscripts()
        self.references = [each for root in roots for each in references(root, self.indices)]
        self._places = {each.op: number for number, each in enumerate(self.references)}
        self._holders: dict[ir.Op, list[ir.Op]] = {}
        self._invariant: dict[ir.Value, bool] = {}
        self._answers: dict[str, bool] = {}

    def holders(self, op: ir.Op) -> list[ir.Op]:
        """Return the chain of enclosing ops from a root down to `op`, both included."""
        if op not in self._holders:
            outer = [] if op in self._roots or op.parent_op is None else self.holders(op.parent_op)
            self._holders[op] = [*outer, op]
        return self._holders[op]

    def variables(self, op: ir.Op) -> list[ir.Value]:
        """Return the induction variables of the loops around an op, outermost first."""
        return [x for loop in self.holders(op)[:-1] for x in getattr(loop, "induction_vars", ())]

    def common(self, first: Reference, second: Reference) -> list[ir.Value]:
        """Return the induction variables of the loops that enclose both accesses."""
        others = self.variables(second.op)
        return [variable for variable in self.variables(first.op) if variable in others]

    def names(self, side: str, variables: Sequence[ir.Value]) -> list[str]:
        """Return the isl names of variables. `side` is `x` for the first access, or `y`."""
        return [f"{side}{min(self.indices.expr(variable).dims)}" for variable in variables]

    def precedes(self, first: Reference, second: Reference) -> str:
        """Return the condition under which the first access runs before the second."""
        x, y = (self.names(side, self.common(first, second)) for side in "xy")
        is_earlier = self._places[first.op] < self._places[second.op]
        return f"not ({is_before(y, x)})" if is_earlier else is_before(x, y)

    def is_invariant(self, value: ir.Value) -> bool:
        if value not in self._invariant:
            op, is_inside = value.op, any(root.defines(value) for root in self._roots)
            self._invariant[value] = not is_inside  # Provisional, since dead code may have a cycle.
            if is_inside and op and not op.regions and is_pure(op):
                self._invariant[value] = all(map(self.is_invariant, op.operands))
        return self._invariant[value]

    def text(self, expr: ir.AffineExpr, side: str, variables: Sequence[ir.Value]) -> str | None:
        """Return an expression in isl's syntax, or None if it is not affine in the variables."""
        if isinstance(expr, ir.AffineConstant):
            return str(expr.value)
        if isinstance(expr, ir.AffineDim):
            value = self.indices.values[expr.position]
            is_known = value in variables or self.is_invariant(value)
            return f"{side if value in variables else 'p'}{expr.position}" if is_known else None
        assert isinstance(expr, ir.AffineBinary)
        left, right = (self.text(each, side, variables) for each in (expr.lhs, expr.rhs))
        if left is None or right is None:
            return None
        if expr.operator == "+":
            return f"({left} + {right})"
        if not isinstance(expr.rhs, ir.AffineConstant):
            return None
        if expr.operator == "*":
            return f"({right} * ({left}))"
        forms = {"floordiv": "floor(({})/{})", "ceildiv": "ceil(({})/{})", "mod": "(({}) mod {})"}
        return forms[expr.operator].format(left, right) if expr.rhs.value > 0 else None

    def domain(self, op: ir.Op, side: str) -> list[str]:
        """Return constraints on an op's iteration domain, which hold whenever it runs."""
        variables, holders, found = self.variables(op), self.holders(op), list[str]()

        def add(expr: ir.AffineExpr, relation: str) -> None:
            if text := self.text(expr, side, variables):
                found.append(f"{text} {relation} 0")

        for holder, inner in pairwise(holders):
            for variable, starts, stops, step in ranges_of(holder, self.indices):
                own = self.indices.expr(variable)
                for gap in (
                    *(own - start for start in starts),
                    *(stop - own - 1 for stop in stops),
                ):
                    add(gap, ">=")
                if len(starts) == 1 and step and step > 1:
                    add((own - starts[0]) % step, "=")
            if isinstance(holder, affine.If) and inner.parent is holder.then_block:
                sides = self.indices.results(holder.applications[0])
                for expr, is_equality in zip(sides, holder.condition.equalities, strict=True):
                    add(expr, "=" if is_equality else ">=")
        return found

    def _overlap(self, first: Reference, second: Reference) -> list[str] | None:
        """Return conditions for two accesses to touch the same element, or None if they cannot."""
        buffer = first.buffer
        if buffer is None or second.buffer is None:
            return []
        if buffer is not second.buffer:
            return [] if self._may_alias(buffer, second.buffer) else None
        found = list[str]()
        if not self.is_invariant(buffer):
            if not isinstance(buffer.op, memref.AllocLike):
                return []
            x, y = (self.names(side, self.variables(buffer.op)) for side in "xy")
            found += map("{} = {}".format, x, y)  # Each iteration has a buffer of its own.
        if first.box is None or second.box is None or not _is_injective(buffer):
            return found
        for (x_start, x_count), (y_start, y_count) in zip(first.box, second.box, strict=True):
            left = self.text(x_start, "x", self.variables(first.op))
            right = self.text(y_start, "y", self.variables(second.op))
            if left is None or right is None:
                continue
            if "x" not in left and "y" not in right:
                form = linear_form(x_start - y_start)
                if form.keys() <= {ONE} and not -x_count < form.get(ONE, 0) < y_count:
                    return None
            found.append(f"{-x_count} < {left} - {right} < {y_count}")
        return found

    def set_text(self, names: Sequence[str], conditions: Sequence[str]) -> str:
        """Return, in isl's syntax, the set of named points that satisfy all conditions."""
        parameters = (f"p{n}" for n, x in enumerate(self.indices.values) if self.is_invariant(x))
        return f"[{', '.join(parameters)}] -> {{ [{', '.join(names)}] : {all_of(conditions)} }}"

    def may_conflict(self, first: Reference, second: Reference, condition: str = "true") -> bool:
        """Whether two accesses may touch the same element while a condition holds."""
        if (overlap := self._overlap(first, second)) is None:
            return False
        if not overlap and condition == "true":
            return True
        sides = ("x", first.op), ("y", second.op)
        names = [name for side, op in sides for name in self.names(side, self.variables(op))]
        domains = [text for side, op in sides for text in self.domain(op, side)]
        text = self.set_text(names, [*overlap, *domains, condition])
        if text not in self._answers:
            if len(self._answers) >= _MAX_TESTS:
                return True
            self._answers[text] = not _with_set(text, lambda points: points.is_empty())
        return self._answers[text]

    def pairs(self) -> Iterator[tuple[Reference, Reference]]:
        """Yield each ordered pair of accesses of which at least one is a write."""
        writes = [each for each in self.references if each.is_write]
        for first in self.references:
            yield from (
                (first, second) for second in (self.references if first.is_write else writes)
            )

    def find(self, question: Question) -> Dependence | None:
        """Find two accesses, one a write, that may conflict under the question's condition."""
        for first, second in self.pairs():
            if self._overlap(first, second) is not None:
                condition = question(first, second)
                if condition and self.may_conflict(first, second, condition):
                    return Dependence(first, second)
        return None

    def carried_by(self, variable: ir.Value) -> Dependence | None:
        """Find a dependence that the only root loop carries along this induction variable."""
        x, y = (self.names(side, [variable]) for side in "xy")
        return self.find(lambda *_: is_before(x, y))

    def faults(
        self, sizes: Callable[[ir.Value], Sequence[ir.AffineExpr]]
    ) -> list[list[ir.AffineExpr]] | None:
        """Return the cases in which an access may be out of bounds, or None if that is unknown.

        A case is a list of expressions in the parameters, and applies if none of them is negative.
        """
        cases: dict[tuple[ir.AffineExpr, ...], None] = {}
        for op, buffer, _, box in self.references:
            if buffer is None:
                continue
            variables, outside = self.variables(op), []
            for (start, count), size in zip(box, sizes(buffer), strict=True) if box else ():
                ends = [self.text(x, "x", variables) for x in (start, size - start - count)]
                outside += [f"{end} < 0" for end in ends]
                if None in ends:
                    return None
            conditions = [*self.domain(op, "x"), " or ".join(outside) or "false"]
            found = _with_set(self.set_text(self.names("x", variables), conditions), _cases)
            if box is None or found is None:
                return None
            cases |= dict.fromkeys(found)
        return [*map(list, cases)]


def _cases(points: Any) -> list[tuple[ir.AffineExpr, ...]]:
    cases = []
    for part in points.params().remove_divs().coalesce().get_basic_sets():
        exprs = list[ir.AffineExpr]()
        for constraint in part.get_constraints():
            expr = ir.as_expr(0)
            for name, factor in constraint.get_coefficients_by_name().items():
                expr += (ONE if name == 1 else ir.AffineDim(int(name[1:]))) * factor.to_python()
            exprs += [expr, -expr][: 1 + constraint.is_equality()]
        cases.append(tuple(exprs))
    return cases
