"""Turning an op's preconditions into assertions, which are omitted if proved and else hoisted."""

from collections.abc import Mapping, Sequence
from itertools import islice
from typing import NamedTuple

from lamina import ir
from lamina.build.assertions import (
    Subject,
    insert_check,
    is_check,
    with_numbers,
)
from lamina.dialects import arith, linalg, scf, vector
from lamina.dialects._shaped.slices import Subset
from lamina.dialects.affine.expansion import expand
from lamina.ir.affine_expr import combine
from lamina.ir.affine_linear import linear_form, simplify
from lamina.ranges.bounds import Bounds, Expr, LoopRange
from lamina.ranges.sizes import Sizes
from lamina.spec import WRITE, FunctionLike, OpDef, constant, constant_int, folded
from lamina.transforms.checks.hoisting import hoist_check

#: A condition that waives a check: it applies if the first expression is at most the second.
Excuse = tuple[Expr, Expr]
#: How many loops a check may be hoisted out of, and how many comparisons it may become. Each loop
#: can double them, since the check is made for both its first and its last iteration.
_MAX_LOOPS, _MAX_COMPARISONS = 12, 16


class Claim(NamedTuple):
    """A comparison that must hold: `eq`, `sle`, or `ult` with a size on the right."""

    left: Expr
    predicate: str
    right: Expr


def _is_affine_in(expr: Expr, dim: int) -> bool:
    if dim not in expr.dims or not isinstance(expr, ir.AffineBinary):
        return True
    if expr.operator != "+" and (expr.operator != "*" or dim in expr.lhs.dims & expr.rhs.dims):
        return False
    return _is_affine_in(expr.lhs, dim) and _is_affine_in(expr.rhs, dim)


def _speaks(op: ir.Op) -> bool:
    """Whether an op may print or stop the program. A check must not be hoisted above such an op."""
    for inner in op.walk():
        effects = () if is_check(inner) else inner.effects() if isinstance(inner, OpDef) else None
        if effects is None or any(e.value is None and WRITE in e.access for e in effects):
            return True
    return False


class Places:
    """Finds insertion points for checks among the original ops, which predate all checks."""

    def __init__(self, ops: Sequence[ir.Op]) -> None:
        self._numbers = {op: number for number, op in enumerate(ops)}
        self._speaking: dict[ir.Op, bool] = {}
        #: For each op, the last earlier op in its block that may print or stop the program.
        self._floors: dict[ir.Op, ir.Op | None] = {}
        self._followers: dict[tuple[ir.Op | None, ir.Block], ir.Op] = {}
        #: A key for each check inserted so far, which includes its block, to avoid duplicates.
        self.made: set[object] = set()

    def speaks(self, op: ir.Op) -> bool:
        if op not in self._speaking:
            self._speaking[op] = _speaks(op)
        return self._speaking[op]

    def earliest(self, op: ir.Op, needed: Sequence[ir.Value]) -> ir.Op:
        """Return the earliest op in `op`'s block before which a check of `needed` may go."""
        if op not in self._floors:
            floor = None
            for each in (each for each in op.block.ops if each in self._numbers):
                self._floors[each] = floor
                floor = each if self.speaks(each) else floor
        earlier = [self._floors[op], *(v.op for v in needed if v.block is op.block)]
        places = (self._old_after(each, op.block) for each in earlier)
        return max(places, key=self._numbers.__getitem__)

    def _old_after(self, op: ir.Op | None, block: ir.Block) -> ir.Op:
        """Return the first original op after `op`, or the block's first if `op` is None."""
        if (op, block) not in self._followers:
            follower = op.next if op else block.first
            while follower is not None and follower not in self._numbers:
                follower = follower.next
            assert follower is not None
            self._followers[op, block] = follower
        return self._followers[op, block]


def standing_for(op: ir.Op) -> ir.Op:
    """Return the op before which an op's checks go: itself, or a parent that cannot hold them."""
    return holder if isinstance(holder := op.parent_op, vector.Mask | scf.InParallel) else op


def _saturated_product(b: ir.Builder, left: ir.Value, right: ir.Value) -> ir.Value:
    """Emit a product that is the greatest index on overflow, as wrapping could pass any check."""
    if {constant_int(left), constant_int(right)} & {-1, 0, 1}:
        return folded(b, arith.MulI(left, right))
    low, high = b.insert(arith.MulSIExtended(left, right)).results
    fits = b(arith.CmpI("eq", high, b(arith.ShRSI(low, constant(b, 63)))))
    return b(arith.Select(fits, low, constant(b, 2**63 - 1)))


class Checker:
    """Proves or asserts the preconditions of one op. The builder `b` inserts just before the op."""

    def __init__(self, op: ir.Op, sizes: Sizes, places: Places, subject: Subject) -> None:
        self.bounds, self._places, self.subject = Bounds(sizes), places, subject
        self._op = standing_for(op)
        self.b = ir.Builder(self._op.block, self._op, op.loc)

    def within(self, index: Expr, size: Expr, fault: str, unless: Sequence[Excuse] = ()) -> None:
        self.require(Claim(index, "ult", size), fault, unless)

    def equal(self, left: Expr, right: Expr, fault: str, unless: Sequence[Excuse] = ()) -> None:
        self.require(Claim(left, "eq", right), fault, unless)

    def at_most(self, left: Expr, right: Expr, fault: str, unless: Sequence[Excuse] = ()) -> None:
        self.require(Claim(left, "sle", right), fault, unless)

    def proves(self, claim: Claim, unless: Sequence[Excuse] = ()) -> bool:
        """Whether the claim is known to hold wherever no excuse applies."""
        left, predicate, right = claim
        if predicate == "eq":
            return not linear_form(left - right)
        slacks = [ir.as_expr(0), *(more - less - 1 for more, less in unless)]
        gaps = [right - left] if predicate == "sle" else [left, right - left - 1]
        return all(any(self.bounds.is_at_most(slack, gap) for slack in slacks) for gap in gaps)

    def require(self, claim: Claim, fault: str, unless: Sequence[Excuse] = ()) -> None:
        """Assert a claim unless it is proved, outside as many enclosing loops as possible."""
        if self.proves(claim, unless) or any(self.bounds.is_at_most(*each) for each in unless):
            return
        op, claims, excuses = self._op, [claim], self._possible(unless)
        for loop in islice(op.ancestors(), _MAX_LOOPS):
            if not (outside := self._leaving(loop, claims, excuses)):
                break
            op, (claims, excuses) = loop, outside
        for each in claims:
            self._insert(op, each, excuses, fault)

    def _possible(self, excuses: Sequence[Excuse]) -> list[Excuse]:
        return [(x, y) for x, y in dict.fromkeys(excuses) if not self.bounds.is_at_most(y + 1, x)]

    def _needs(self, claims: Sequence[Claim], excuses: Sequence[Excuse]) -> list[ir.Value]:
        sides = [(claim.left, claim.right) for claim in claims]
        dims = {dim for pair in (*sides, *excuses) for expr in pair for dim in expr.dims}
        return [self.bounds.values[dim] for dim in sorted(dims)]

    def _leaving(
        self, loop: ir.Op, claims: list[Claim], excuses: list[Excuse]
    ) -> tuple[list[Claim], list[Excuse]] | None:
        """Return the claims and excuses to check before a loop, in place of those inside it.

        Return None if the check cannot be hoisted out of the loop.
        """
        if (spans := self.bounds.spans(loop)) is None or self._places.speaks(loop):
            return None
        excuses = [*excuses, *self._possible([(span.end, span.first) for span in spans])]
        for span in spans:  # Each loop may double the claims, so drop the proved ones as we go.
            ends = dict.fromkeys(end for claim in claims for end in self._at_ends(claim, span))
            claims = [claim for claim in ends if not self.proves(claim, excuses)]
            if len(claims) > _MAX_COMPARISONS:
                return None
        return None if any(map(loop.defines, self._needs(claims, excuses))) else (claims, excuses)

    def _at_ends(self, claim: Claim, span: LoopRange) -> list[Claim]:
        """Return the claim at a loop's first and last iterations, which imply all others.

        That needs a known step and a claim that is affine in the induction variable. Otherwise,
        return the claim unchanged.
        """
        if not isinstance(span.variable, ir.AffineDim) or not span.step:
            return [claim]
        dim, left, right = span.variable.position, simplify(claim.left), simplify(claim.right)
        if not (_is_affine_in(left, dim) and _is_affine_in(right, dim)):
            return [claim]
        ends, inputs = [], list[Expr](ir.affine_dims(len(self.bounds.values)))
        for inputs[dim] in (span.first, span.last):
            sides = simplify(left.substitute(inputs)), simplify(right.substitute(inputs))
            ends.append(Claim(sides[0], claim.predicate, sides[1]))
        return ends

    def _insert(self, op: ir.Op, claim: Claim, excuses: Sequence[Excuse], fault: str) -> None:
        needed = self._needs([claim], excuses)
        # In a loop, ops do not share a check, since an op's own check keeps it from being hoisted.
        place = op.block, None if isinstance(op.parent_op, FunctionLike) else self.b.loc
        if (key := (place, claim, tuple(excuses), tuple(needed))) in self._places.made:
            return
        self._places.made.add(key)
        left, predicate, right = claim
        if isinstance(left, ir.AffineConstant) and isinstance(right, ir.AffineConstant):
            fault = with_numbers(fault, predicate, left.value, right.value)

        # An index that is checked where it is used may wrap, but a bound on many indices must not.
        is_extreme = op is not self._op or self.subject == "sizes" or isinstance(op, Subset)
        saturates = is_extreme and not op.enclosing(linalg.Structured)

        def check(b: ir.Builder, mapping: Mapping[ir.Value, ir.Value]) -> None:
            def compare(predicate: str, *sides: Expr) -> ir.Value:
                left, right = (self.value_of(b, side, mapping, saturates) for side in sides)
                return folded(b, arith.CmpI(predicate, left, right))

            idle = constant(b, 0, ir.I1)
            for excuse in excuses:
                idle = folded(b, arith.OrI(idle, compare("sle", *excuse)))
            holds = folded(b, arith.OrI(idle, compare(predicate, left, right)))
            insert_check(b, holds, fault, self.subject)

        holder, loc = op.parent_op, self.b.loc
        if not (
            isinstance(holder, linalg.Structured)
            and not self._places.speaks(holder)
            and hoist_check(holder, needed, loc, check)
        ):
            check(ir.Builder(op.block, self._places.earliest(op, needed), loc), {})

    def value_of(
        self,
        b: ir.Builder,
        expr: Expr,
        mapping: Mapping[ir.Value, ir.Value] | None = None,
        saturates: bool = False,
    ) -> ir.Value:
        """Emit an expression as an index. Unlike `expand`, do not assume that nothing overflows."""
        if isinstance(expr, ir.AffineConstant):
            return constant(b, expr.value)
        if isinstance(expr, ir.AffineDim):
            value = self.bounds.values[expr.position]
            return arith.convert(b, (mapping or {}).get(value, value), ir.INDEX)
        assert isinstance(expr, ir.AffineBinary)
        sides = [self.value_of(b, side, mapping, saturates) for side in (expr.lhs, expr.rhs)]
        if expr.operator == "*" and saturates:
            return _saturated_product(b, *sides)
        if expr.operator in ("+", "*"):
            return folded(b, (arith.AddI if expr.operator == "+" else arith.MulI)(*sides))
        divisor = expr.rhs if isinstance(expr.rhs, ir.AffineConstant) else ir.AffineDim(1)
        return expand(b, combine(expr.operator, ir.AffineDim(0), divisor), sides)
