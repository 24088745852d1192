"""The canonical rules that the loops and conditionals of scf and affine share."""

from lamina import ir
from lamina.dialects._rewriting import inline_body, keep_operands, keep_results, replace_used
from lamina.dialects._structured import Conditional, CountedLoop, Yielding
from lamina.rewrite import Outcome, Rewriter
from lamina.spec import region_exits


def take_branch(op: Conditional, rw: Rewriter, holds: bool) -> Outcome:
    block = op.then_block if holds else op.else_block
    return inline_body(rw, block) if block else []


def drop_empty_else(op: Conditional, rw: Rewriter) -> Outcome:
    block = op.else_block
    if op.results or block is None or block.first is not block.last:
        return None
    ir.edit.erase_blocks([block])
    return True


def drop_needless_results(op: Yielding, rw: Rewriter) -> Outcome:
    """For an op that runs one region once: those that are unused, repeated, or from outside."""
    exits = [exit for region in op.regions for exit in region_exits(region)]
    if not op.results or not exits:
        return None
    first_with: dict[tuple[ir.Value, ...], ir.Value] = {}
    for result in op.results:
        column = tuple(exit.operands[result.index] for exit in exits)
        if len(set(column)) == 1 and not op.defines(column[0]):
            ir.replace_uses(result, column[0])
        elif result.is_used:
            ir.replace_uses(result, first_with.setdefault(column, result))
    kept = [result.index for result in op.results if result.is_used]
    if len(kept) == len(op.results):
        return None
    for exit in exits:
        keep_operands(exit, kept)
    keep_results(rw, op, kept)
    return True


def drop_needless_carried_values(op: CountedLoop, rw: Rewriter) -> Outcome:
    """Those that never change, that repeat another, or that nothing reads."""
    first_with: dict[tuple[ir.Value, ir.Value], tuple[ir.Value, ir.Value]] = {}
    kept, dropped = [], []
    rows = zip(op.inits, op.iter_args, op.yielded, op.results, strict=True)
    for init, argument, yielded, result in rows:
        if yielded is argument or yielded is init:
            replace_used({argument: init, result: init})
        elif argument.is_used or result.is_used:
            twins = first_with.setdefault((init, yielded), (argument, result))
            if twins[0] is argument:
                kept.append(result.index)
                continue
            replace_used({argument: twins[0], result: twins[1]})
        dropped.append(argument)
    if not dropped:
        return None
    body, inits = op.regions[0].entry, op.inits
    keep_operands(body.terminator, kept)
    ir.edit.erase_arguments(body, dropped)
    keep_results(rw, op, kept, inits=[inits[at] for at in kept])
    return True


def forward_invariant_results(op: CountedLoop, trip_count: int | None) -> bool:
    """A loop that is known to run ends with whatever it yields from outside."""
    pairs = zip(op.results, op.yielded, strict=True)
    return bool(trip_count) and replace_used({r: v for r, v in pairs if not op.defines(v)})
