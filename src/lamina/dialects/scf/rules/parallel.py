"""Rules for `scf.parallel` and `scf.forall`."""

from collections.abc import Sequence

from lamina import ir
from lamina.dialects import scf, tensor
from lamina.dialects._rewriting import inline_body, keep_results, replace_used, require_valid
from lamina.dialects._shaped.casting import uncast
from lamina.dialects.scf.rules.loops import retype_argument, with_sharper_inits
from lamina.rewrite import Outcome, Rewriter, canonical_rules
from lamina.spec import Index, OpDef, as_value, constant_int, same_index, static_if_known
from lamina.spec.control_flow import constant_trips

rule = canonical_rules("scf").add


def _trip_count(lower: Index, upper: Index, step: Index) -> int | None:
    return 0 if same_index(lower, upper) else constant_trips(lower, upper, step)


def _fix_single_trips(op: scf.Parallel | scf.Forall, rw: Rewriter) -> list[ir.Value]:
    """Replaces the induction variables that take one value, and gives them."""
    pairs = zip(op.induction_vars, op.bounds, strict=True)
    fixed = {variable: bounds[0] for variable, bounds in pairs if _trip_count(*bounds) == 1}
    replace_used({v: as_value(rw, lower) for v, lower in fixed.items() if v.is_used})
    return list(fixed)


@rule(scf.Parallel, scf.Forall)
def erase_loop_without_trips(op: scf.Parallel | scf.Forall, rw: Rewriter) -> Outcome:
    if all(_trip_count(*bounds) != 0 for bounds in op.bounds):
        return None
    return op.seeds if isinstance(op, scf.Parallel) else op.inits


def _with_bounds(op: scf.Parallel, bounds: Sequence[Sequence[ir.Value]]) -> None:
    lower, upper, step = zip(*bounds, strict=True)
    op.update(lower=lower, upper=upper, step=step)


@rule(scf.Parallel)
def drop_single_trip_dims(op: scf.Parallel, rw: Rewriter) -> Outcome:
    fixed, body = _fix_single_trips(op, rw), op.body.entry
    if len(fixed) < len(body.arguments):
        if fixed:
            _with_bounds(op, [op.bounds[v.index] for v in body.arguments if v not in fixed])
            ir.edit.erase_arguments(body, fixed)
        return bool(fixed)
    reductions = [ir.take_region(region).entry for region in op.reduce.reductions]
    rows = zip(reductions, op.seeds, inline_body(rw, body, op.lower), strict=True)
    return [inline_body(rw, block, operands)[0] for block, *operands in rows]


@rule(scf.Parallel)
def join_with_nested(op: scf.Parallel, rw: Rewriter) -> Outcome:
    body = op.body.entry
    inner = body.first
    if not isinstance(inner, scf.Parallel) or inner.next is not body.last:
        return None
    if op.results or inner.results or any(value.owner is body for value in inner.operands):
        return None
    _with_bounds(op, [*op.bounds, *inner.bounds])
    variables = [ir.add_argument(body, ir.INDEX) for _ in inner.step]
    inline_body(Rewriter.before(inner), inner.body.entry, variables)
    rw.erase(inner)
    return True


@rule(scf.Forall)
def make_bounds_static(op: scf.Forall, rw: Rewriter) -> Outcome:
    def known(index: Index) -> Index:
        return index if constant_int(index) == ir.DYNAMIC else static_if_known(index)

    bounds = [(known(lower), known(upper), known(step)) for lower, upper, step in op.bounds]
    if bounds == op.bounds:
        return None
    op.update(**op.bound_fields(bounds))
    return True


@rule(scf.Forall)
def drop_single_trip_threads(op: scf.Forall, rw: Rewriter) -> Outcome:
    """A dimension that is mapped to hardware stays, though its variable is known."""
    had_uses = [variable for variable in op.induction_vars if variable.is_used]
    fixed, body = _fix_single_trips(op, rw), op.body.entry
    if op.mapping:
        return any(variable in fixed for variable in had_uses)
    if len(fixed) < len(op.induction_vars):
        if fixed:
            kept = [op.bounds[v.index] for v in op.induction_vars if v not in fixed]
            op.update(**op.bound_fields(kept))
            ir.edit.erase_arguments(body, fixed)
        return bool(fixed)
    latest = dict(zip(op.iter_args, op.inits, strict=True))
    b = ir.Builder.before(op.in_parallel)
    for update in op.in_parallel.updates:
        if not isinstance(update, tensor.ParallelInsertSlice):
            return None
        dest = update.dest
        latest[dest] = b(tensor.InsertSlice.build(update.source, latest[dest], *update.box))
    ir.edit.erase_arguments(body, fixed)
    inline_body(rw, body, op.inits)
    return list(latest.values())


@rule(scf.Forall)
def drop_needless_outputs(op: scf.Forall, rw: Rewriter) -> Outcome:
    """Those that no thread writes, and those that are unused."""
    updates: dict[ir.Value, list[ir.Op]] = {argument: [] for argument in op.iter_args}
    for update in op.in_parallel.updates:
        updates[update.operands[1]].append(update)
    kept, dropped, inits = [], [], op.inits
    for init, argument, result in zip(inits, op.iter_args, op.results, strict=True):
        if updates[argument] and result.is_used:
            kept.append(result.index)
            continue
        for update in updates[argument]:
            rw.erase(update)
        replace_used({argument: init, result: init})
        dropped.append(argument)
    if not dropped:
        return None
    ir.edit.erase_arguments(op.body.entry, dropped)
    keep_results(rw, op, kept, inits=[inits[at] for at in kept])
    return True


@rule(scf.Forall)
def share_sharper_tensors(op: scf.Forall, rw: Rewriter) -> Outcome:
    inits = list(map(uncast, op.inits))
    if tuple(inits) == op.inits:
        return None
    updates = [(update, update.operands[1]) for update in op.in_parallel.updates]
    for init, argument in zip(inits, op.iter_args, strict=True):
        if init.type is not argument.type:
            retype_argument(argument, init.type)
    for update, dest in updates:
        assert isinstance(update, OpDef)
        ir.edit.set_operand(update, 1, dest)
        require_valid(update)
    return with_sharper_inits(op, rw, inits)
