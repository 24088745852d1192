"""Rules for `scf.if`, `scf.index_switch` and `scf.execute_region`."""

from lamina import ir
from lamina.dialects import _structured_rules as structured
from lamina.dialects import arith, cf, scf
from lamina.dialects._rewriting import REACH, assume_condition, following, inline_body, replace_used
from lamina.dialects.arith.rules.choices import negated
from lamina.rewrite import Outcome, Rewriter, canonical_rules, replace
from lamina.spec import FunctionLike, constant_int, region_exits

rule = canonical_rules("scf").add


@rule(scf.If)
def take_known_branch(op: scf.If, rw: Rewriter) -> Outcome:
    known = constant_int(op.condition)
    return None if known is None else structured.take_branch(op, rw, bool(known))


@rule(scf.IndexSwitch)
def take_known_case(op: scf.IndexSwitch, rw: Rewriter) -> Outcome:
    index = constant_int(op.index) if op.cases else 0
    return None if index is None else inline_body(rw, op.region_for(index).entry)


rule(scf.If, scf.IndexSwitch, scf.ExecuteRegion)(structured.drop_needless_results)
rule(scf.If)(structured.drop_empty_else)


def _is_empty(block: ir.Block | None) -> bool:
    return block is None or block.first is block.last


def _is_long(region: ir.Region) -> bool:
    first = None if region.is_empty else region.entry.first
    return first is not None and len(list(following(first))) == REACH


@rule(scf.If)
def propagate_condition(op: scf.If, rw: Rewriter) -> Outcome:
    return assume_condition(rw, op.condition, (op.then_block, op.else_block))


@rule(scf.If)
def select_outside_values(op: scf.If, rw: Rewriter) -> Outcome:
    """A tensor or a buffer is selected only if that does away with the branches."""
    if op.else_block is None:
        return None
    is_empty = _is_empty(op.then_block) and _is_empty(op.else_block)
    rows = op.results, op.then_block.terminator.operands, op.else_block.terminator.operands
    return replace_used(
        {
            result: rw(arith.Select(op.condition, *choices))
            for result, *choices in zip(*rows, strict=True)
            if result.is_used
            and not any(map(op.defines, choices))
            and (is_empty or not (ir.is_tensor(result.type) or ir.is_memref(result.type)))
        }
    )


@rule(scf.If)
def swap_negated_branches(op: scf.If, rw: Rewriter) -> Outcome:
    opposite = negated(op.condition)
    if opposite is None or op.else_block is None:
        return None
    then, otherwise = ir.take_region(op.else_region), ir.take_region(op.then_region)
    return op.rebuilt(condition=opposite, then_region=then, else_region=otherwise)


@rule(scf.If)
def join_with_previous(op: scf.If, rw: Rewriter) -> Outcome:
    first = op.prev
    if not isinstance(first, scf.If):
        return None
    blocks = [op.then_block, op.else_block]
    if negated(op.condition) is first.condition or negated(first.condition) is op.condition:
        blocks.reverse()
    elif op.condition is not first.condition:
        return None
    count = len(first.results)
    if count > REACH or any(map(_is_long, first.regions)):
        return None
    joined = first.with_extra_values(op.result_types) if op.results else first
    for region, block in zip(joined.regions, blocks, strict=True):
        if block is None:
            continue
        if region.is_empty:
            ir.edit.place_block(block, region)
            continue
        exit = region.entry.terminator
        for user in (inner for outer in block.ops for inner in outer.walk()):
            if any(value.owner is joined for value in user.operands):
                passed = (exit.operands[v.index] if v.owner is joined else v for v in user.operands)
                ir.edit.set_operands(user, passed)
        ir.edit.set_operands(exit, [*exit.operands, *inline_body(Rewriter.before(exit), block)])
    return joined.results[count:]


@rule(scf.If)
def join_with_nested(op: scf.If, rw: Rewriter) -> Outcome:
    """Two conditions become one where failing either gives the same results."""
    inner, exit = op.then_block.first, op.then_block.terminator
    if not isinstance(inner, scf.If) or inner.next is not exit:
        return None
    if not _is_empty(op.else_block) or not _is_empty(inner.else_block):
        return None
    if op.else_block and inner.else_block:
        fallback = dict(zip(inner.results, inner.else_block.terminator.operands, strict=True))
        if tuple(map(fallback.get, exit.operands)) != op.else_block.terminator.operands:
            return None
    elif op.results:
        return None
    op.update(condition=rw(arith.AndI(op.condition, inner.condition)))
    replace(inner, inline_body(Rewriter.before(inner), inner.then_block))
    return True


@rule(scf.ExecuteRegion)
def inline_region(op: scf.ExecuteRegion, rw: Rewriter) -> Outcome:
    if op.no_inline:
        return None
    if op.body.has_one_block and isinstance(op.body.entry.last, scf.Yield):
        return inline_body(rw, op.body.entry)
    if not isinstance(op.parent_op, FunctionLike | scf.ExecuteRegion):
        return None
    # All those of the block, from its end, so that each op moves once.
    for each in reversed(op.block.ops):
        if isinstance(each, scf.ExecuteRegion) and not each.no_inline:
            _splice(each)
    return True


def _splice(op: scf.ExecuteRegion) -> None:
    assert op.next is not None
    head, tail = op.block, ir.split_block(op.next, op.result_types)
    for exit in region_exits(op.body):
        replace(exit, cf.Br(tail, exit.operands))
    ir.Builder.after(op).insert(cf.Br(op.body.entry))
    ir.inline_region(op.body, head.region, tail)
    replace(op, tail.arguments)
