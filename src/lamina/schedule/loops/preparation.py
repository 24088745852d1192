"""Brings a nest into the form that its schedule needs: affine, and with no checks inside."""

from functools import reduce

from lamina import ir
from lamina.analysis.effects import has_no_effects
from lamina.build.assertions import is_check
from lamina.dialects import affine, arith, cf, memref, scf
from lamina.dialects.affine.expansion import expand
from lamina.ranges.dependences import Dependences, MayAlias
from lamina.spec import constant, folded
from lamina.transforms.affine.nests import erase_unused
from lamina.transforms.checks.lanes import fault_in

#: The hoisted bounds checks cannot overflow while the symbols' magnitudes stay below this.
_MAX_SYMBOL = 2**40


def is_bounds_check(op: ir.Op) -> bool:
    return is_check(op) and isinstance(op, cf.Assert) and op.message.startswith(fault_in(0)[:-1])


def is_schedulable(loop: ir.Op) -> bool:
    """Whether it holds only affine control and accesses, arithmetic, and checks of indices."""
    plain = affine.For | affine.If | affine.Load | affine.Store
    return all(
        isinstance(op, plain) or is_bounds_check(op) or (not op.regions and has_no_effects(op))
        for op in loop.walk()
    )


def without_checks(loop: affine.For, may_alias: MayAlias) -> affine.For:
    """Version a nest on a hoisted bounds check, and return the copy that has no checks inside.

    The original nest runs instead if any index may be out of bounds.
    """
    if not any(map(is_bounds_check, loop.walk())):
        return loop
    found, b = Dependences([loop], may_alias), ir.Builder.before(loop)
    indices = found.indices
    cases = found.faults(lambda buffer: [*map(indices.expr, memref.sizes(b, buffer))])
    used = sorted({dim for case in cases or () for expr in case for dim in expr.dims})
    if cases is None or any(loop.defines(indices.values[dim]) for dim in used):
        raise ir.Refusal("its indices cannot be checked before it runs", loop.loc)

    def holds(gaps: list[ir.AffineExpr]) -> ir.Value:
        tests = (
            folded(b, arith.CmpI("sge", expand(b, x, indices.values), constant(b, 0))) for x in gaps
        )
        return reduce(lambda x, y: folded(b, arith.AndI(x, y)), tests, constant(b, 1, ir.I1))

    cases += [[ir.AffineDim(dim) * sign - _MAX_SYMBOL] for dim in used for sign in (1, -1)]
    may_fail = reduce(
        lambda x, y: folded(b, arith.OrI(x, y)), map(holds, cases), constant(b, 0, ir.I1)
    )
    branch = b.insert(scf.If.build(may_fail, loop.result_types, with_else=True))
    for old, new in zip(loop.results, branch.results, strict=True):
        ir.replace_uses(old, new)
    assert branch.else_block is not None
    fast = ir.Builder.at_end(branch.else_block, loop.loc).clone(loop)
    ir.edit.move(loop, branch.then_block)
    for copy in loop, fast:
        ir.Builder.after(copy).insert(scf.Yield(copy.results))
    for check in filter(is_bounds_check, fast.walk()):
        ir.edit.erase(check)
    erase_unused(fast)
    return fast


def accumulate_in_memory(loop: affine.For, may_alias: MayAlias) -> None:
    """If a loop's only result is stored right after it, accumulate in that element instead."""
    store = loop.next
    if (
        len(loop.results) != 1
        or not isinstance(store, affine.Store)
        or loop.results[0].users != [store]
    ):
        return
    found = Dependences([loop, store], may_alias)
    own = found.references[-1]
    if store.value is not loop.results[0] or any(
        found.may_conflict(x, own) for x in found.references[:-1]
    ):
        return
    b, body = ir.Builder.before(loop), loop.body.entry
    b.clone(store, {store.value: loop.inits[0]})
    lower, upper = loop.applications
    new = b.insert(affine.For.build(lower, upper, loop.step))
    total = ir.Builder.at_end(new.body.entry, store.loc)(
        affine.Load(store.memref, store.indices, store.map)
    )
    ir.inline_block(body, new.body.entry, None, [new.induction_var, total])
    end = new.body.entry.terminator
    ir.Builder.before(end).clone(store, {store.value: end.operands[0]})
    ir.edit.set_operands(end, [])
    ir.edit.erase(store)
    ir.edit.erase(loop)
