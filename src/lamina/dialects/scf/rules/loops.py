"""Rules for `scf.for` and `scf.while`."""

from lamina import ir
from lamina.dialects import _structured_rules as structured
from lamina.dialects import arith, scf, tensor
from lamina.dialects._rewriting import REACH, inline_body, keep_operands, keep_results, replace_used
from lamina.dialects._shaped.casting import cast_to, uncast
from lamina.rewrite import Outcome, Rewriter, canonical_rules, replace
from lamina.spec import DestinationStyle, constant, constant_int

rule = canonical_rules("scf").add


def _trip_count(op: scf.For) -> int | None:
    """Also where the upper bound is the lower one plus a number, and that cannot wrap."""
    count, upper, step = op.trip_count, op.upper.op, constant_int(op.step)
    if count is not None or not isinstance(upper, arith.AddI) or upper.lhs is not op.lower:
        return count
    length = constant_int(upper.rhs)
    promise = "nuw" if op.is_unsigned else "nsw"
    if length is None or promise not in upper.overflow:
        return None
    if length <= 0:
        return None if op.is_unsigned else 0
    return -(-length // step) if step and step > 0 else None


@rule(scf.For)
def unroll_trivial_loop(op: scf.For, rw: Rewriter) -> Outcome:
    count = _trip_count(op)
    if count == 0:
        return op.inits
    if count == 1:
        return inline_body(rw, op.body.entry, [op.lower, *op.inits])
    return structured.forward_invariant_results(op, count)


rule(scf.For)(structured.drop_needless_carried_values)


def _keeps_shape(argument: ir.Value, value: ir.Value) -> bool:
    """Whether the value is the argument after updates."""
    for _ in range(REACH):
        op = value.op
        if isinstance(op, tensor.Cast):
            value = op.source
        elif isinstance(op, DestinationStyle):
            value = op.operands[op.tied_operand(value)]
        elif isinstance(op, scf.For) and _keeps_shape(
            op.iter_args[value.index], op.yielded[value.index]
        ):
            value = op.inits[value.index]
        else:
            break
    return value is argument


def retype_argument(argument: ir.Value, type: ir.Type) -> None:
    """Gives a block argument a sharper type, and its users a cast."""
    cast = ir.Builder.at_start(argument.block).insert(tensor.Cast(argument, argument.type))
    ir.replace_uses(argument, cast.result, lambda use: use.op is not cast)
    ir.edit.set_type(argument, type)


def with_sharper_inits(op: scf.For | scf.Forall, rw: Rewriter, inits: list[ir.Value]) -> Outcome:
    new = rw.insert(op.rebuilt(inits=inits, outputs=[init.type for init in inits]))
    return [cast_to(rw, v, old.type) for v, old in zip(new.results, op.results, strict=True)]


@rule(scf.For)
def carry_sharper_tensors(op: scf.For, rw: Rewriter) -> Outcome:
    inits, exit = list(op.inits), op.body.entry.terminator
    for at, (init, argument) in enumerate(zip(op.inits, op.iter_args, strict=True)):
        source, yielded = uncast(init), exit.operands[at]
        if source is init or not ir.is_tensor(init.type):
            continue
        if uncast(yielded).type is source.type or _keeps_shape(argument, yielded):
            inits[at] = source
            retype_argument(argument, source.type)
            sharper = cast_to(ir.Builder.before(exit), exit.operands[at], source.type)
            ir.edit.set_operand(exit, at, sharper)
    return None if tuple(inits) == op.inits else with_sharper_inits(op, rw, inits)


@rule(scf.While)
def run_test_once(op: scf.While, rw: Rewriter) -> Outcome:
    is_false = constant_int(op.test.condition) == 0
    return inline_body(rw, op.before.entry, op.inits)[1:] if is_false else None


@rule(scf.While)
def propagate_test(op: scf.While, rw: Rewriter) -> Outcome:
    """The second region runs only where the condition holds."""
    condition, known = op.test.condition, {}
    test = condition.op
    for passed, argument in zip(op.test.values, op.after.entry.arguments, strict=True):
        if passed is condition and argument.is_used:
            known[argument] = constant(rw, 1, ir.I1)
        if not isinstance(test, arith.CmpI) or passed not in test.operands:
            continue
        repeated = tuple(argument if value is passed else value for value in test.operands)
        answers = {test.predicate: 1, arith.negated_predicate(test.predicate): 0}
        for user in argument.users:
            if (
                isinstance(user, arith.CmpI)
                and user.operands == repeated
                and user.predicate in answers
            ):
                known[user.result] = constant(rw, answers[user.predicate], ir.I1)
    return replace_used(known)


@rule(scf.While)
def drop_needless_arguments(op: scf.While, rw: Rewriter) -> Outcome:
    """Of the first region: those that never change, and those that nothing reads."""
    after, kept, dropped = op.after.entry, [], []
    for init, argument, yielded in zip(op.inits, op.iter_args, op.yielded, strict=True):
        origin = op.test.values[yielded.index] if yielded.owner is after else yielded
        if origin is init or origin is argument or not argument.is_used:
            ir.replace_uses(argument, init)
            dropped.append(argument)
        else:
            kept.append(argument.index)
    if not dropped:
        return None
    keep_operands(after.terminator, kept)
    keep_operands(op, kept)
    ir.edit.erase_arguments(op.before.entry, dropped)
    return True


@rule(scf.While)
def drop_needless_results(op: scf.While, rw: Rewriter) -> Outcome:
    """Those that come from outside, that repeat another, or that nothing reads."""
    first_with: dict[ir.Value, tuple[ir.Value, ir.Value]] = {}
    test, after, kept, dropped = op.test, op.after.entry, [], []
    for passed, argument, result in zip(test.values, after.arguments, op.results, strict=True):
        if not op.defines(passed):
            replace_used({argument: passed, result: passed})
        elif argument.is_used or result.is_used:
            twins = first_with.setdefault(passed, (argument, result))
            if twins[0] is argument:
                kept.append(result.index)
                continue
            replace_used({argument: twins[0], result: twins[1]})
        dropped.append(argument)
    if not dropped:
        return None
    test.set_forwarded([test.values[at] for at in kept])
    ir.edit.erase_arguments(after, dropped)
    keep_results(rw, op, kept)
    return True


@rule(scf.While)
def move_branch_into_body(op: scf.While, rw: Rewriter) -> Outcome:
    """A last `scf.if` on the loop's own condition does what the second region is for."""
    test, after = op.test, op.after.entry
    branch = test.prev
    if not isinstance(branch, scf.If) or branch.condition is not test.condition:
        return None
    otherwise = branch.else_block
    if otherwise and otherwise.first is not otherwise.last:
        return None
    captured = [v for v in branch.then_region.captured_values() if v.block is op.before.entry]
    passed = list(test.values)
    mapping = {value: ir.add_argument(after, value.type) for value in captured}
    for inner in branch.then_region.walk():
        ir.edit.set_operands(inner, [mapping.get(value, value) for value in inner.operands])
    computed = inline_body(Rewriter.at_start(after), branch.then_block)
    for value, argument in zip(passed, after.arguments, strict=False):
        if value.owner is branch:
            ir.replace_uses(argument, computed[value.index])
    replace(branch, otherwise.terminator.operands if otherwise else [])
    test.set_forwarded([*test.values, *captured])
    new = rw.insert(op.rebuilt(outputs=[value.type for value in test.values]))
    return new.results[: len(passed)]
