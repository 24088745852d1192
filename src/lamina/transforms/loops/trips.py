"""Proving that a counted loop runs at least once, and guarding one that may not."""

from collections.abc import Sequence

from lamina import ir
from lamina.dialects import affine, arith, scf
from lamina.dialects._structured import CountedLoop
from lamina.dialects.affine.algebra import Indices
from lamina.spec import Index, as_value, same_index

_Limits = tuple[Sequence[ir.AffineExpr], Sequence[ir.AffineExpr]]


def _limits(indices: Indices, loop: CountedLoop) -> _Limits | None:
    """Return the lower and upper bounds. The loop runs if each lower is below each upper."""
    if isinstance(loop, affine.For):
        lower, upper = map(indices.results, loop.applications)
        return lower, upper
    if not loop.bounds:
        return None
    start, stop, _ = loop.bounds[0]
    return [indices.expr(start)], [indices.expr(stop)]


def makes_a_trip(loop: CountedLoop) -> bool:
    """Whether the loop provably runs at least once, by its bounds or an enclosing loop or guard."""
    if loop.trip_count is not None:
        return loop.trip_count > 0
    indices = Indices()
    if (limits := _limits(indices, loop)) is None:
        return False
    if all(indices.is_at_most(low + 1, high) for low in limits[0] for high in limits[1]):
        return True
    for outer in loop.ancestors():
        if outer is not loop and isinstance(outer, CountedLoop):
            is_alike = outer.induction_var.type is loop.induction_var.type
            if is_alike and _limits(indices, outer) == limits:
                return True
    guard = loop.parent_op
    if not (isinstance(guard, scf.If) and loop.block is guard.then_block and loop.bounds):
        return False
    test = guard.condition.op
    is_less = isinstance(test, arith.CmpI) and test.predicate == "slt"
    return bool(test and is_less and all(map(same_index, test.operands, loop.bounds[0])))


def _first_test(b: ir.Builder, loop: CountedLoop) -> ir.Value:
    start: Index
    stop: Index
    if isinstance(loop, affine.For):
        lower, upper = (affine.apply_map(b, *bound) for bound in loop.applications)
        start = affine.maximum(b, ir.affine_dims(len(lower)), *lower)
        stop = affine.minimum(b, ir.affine_dims(len(upper)), *upper)
    else:
        start, stop = loop.operands[:2]
    predicate = "ult" if isinstance(loop, scf.For) and loop.is_unsigned else "slt"
    return b(arith.CmpI(predicate, as_value(b, start), as_value(b, stop)))


def guard(loop: CountedLoop) -> None:
    """Wrap the loop in an `scf.if`, so that ops hoisted next to it run only if the loop does."""
    b = ir.Builder.before(loop)
    branch = b.insert(scf.If.build(_first_test(b, loop), loop.result_types))
    for old, new in zip(loop.results, branch.results, strict=True):
        ir.replace_uses(old, new)
    ir.edit.move(loop, branch.then_block)
    ir.Builder.after(loop).insert(scf.Yield(loop.results))
    if branch.else_block:
        ir.Builder.at_end(branch.else_block).insert(scf.Yield(loop.inits))
