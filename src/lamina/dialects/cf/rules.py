"""Canonical rules of the cf dialect."""

from itertools import islice

from lamina import ir
from lamina.dialects import arith
from lamina.dialects._rewriting import REACH, assume_condition, each_use
from lamina.dialects.cf.ops import Assert, Br, CondBr, Edge, Switch
from lamina.dialects.ub import Unreachable
from lamina.rewrite import Outcome, Rewriter, canonical_rules
from lamina.spec import Branch, constant_int

rule = canonical_rules("cf").add


@rule(Assert)
def erase_true_assertion(op: Assert, rw: Rewriter) -> Outcome:
    return [] if constant_int(op.condition) else None


def _edge(op: Branch, index: int) -> Edge:
    return Edge(op.successors[index], op.flow(index).sources)


def _only_entrance(block: ir.Block) -> ir.Use | None:
    return block.first_use if block.has_one_use else None


def _known_edge(op: ir.Op) -> Edge | None:
    """Where a terminator is sure to go."""
    if isinstance(op, Br):
        return _edge(op, 0)
    if isinstance(op, CondBr) and (known := constant_int(op.condition)) is not None:
        return _edge(op, 0 if known else 1)
    if (
        isinstance(op, Switch)
        and (known := constant_int(op.flag) if op.case_dests else 0) is not None
    ):
        return next((edge for number, edge in op.cases if number == known), op.default)
    return None


@rule(CondBr, Switch)
def jump_to_known_block(op: CondBr | Switch, rw: Rewriter) -> Outcome:
    edge = _known_edge(op)
    return edge and Br(*edge)


def _feeds_itself(op: Br) -> bool:
    """In a loop that has just become unreachable, a block's arguments may come from itself."""
    pending = list(op.values)
    for _ in range(4 * REACH):
        if not pending:
            break
        value = pending.pop()
        if value.block is op.dest:
            return True
        if value.op and not value.block.is_entry:
            pending += value.op.operands
    return False


@rule(Br)
def merge_into_predecessor(op: Br, rw: Rewriter) -> Outcome:
    """A chain merges from its head, so that each op moves once."""
    block, dest, values = op.block, op.dest, op.values
    entrance = _only_entrance(block)
    if dest is block or not dest.has_one_use or (entrance and _known_edge(entrance.op)):
        return None
    if _feeds_itself(op):
        return None
    rw.erase(op)
    ir.inline_block(dest, block, None, values)
    return True


def _only_forwards(block: ir.Block) -> bool:
    jump = block.first
    return (
        isinstance(jump, Br)
        and not block.is_entry
        and jump.dest is not block
        and all(use.op is jump for argument in block.arguments for use in each_use(argument))
    )


@rule(Br)
def bypass_forwarding_block(op: Br, rw: Rewriter) -> Outcome:
    """A chain is bypassed from its end, so that each edge moves once."""
    block = op.block
    if not _only_forwards(block) or _only_forwards(op.dest):
        return None
    for branch, index in [(use.op, use.index) for use in block.uses]:
        if not isinstance(branch, Branch):
            return None
        passed = branch.flow(index).sources
        values = [passed[value.index] if value.owner is block else value for value in op.values]
        branch.set_successor(index, op.dest, values)
    ir.edit.erase_blocks([block])
    return True


@rule(CondBr)
def select_arguments(op: CondBr, rw: Rewriter) -> Outcome:
    """Only where that takes no select, or lets the block merge into this one."""
    if op.true_dest is not op.false_dest:
        return None
    if op.true_values != op.false_values and len(list(islice(each_use(op.true_dest), 3))) > 2:
        return None
    pairs = zip(op.true_values, op.false_values, strict=True)
    return Br(
        op.true_dest, [a if a is b else rw(arith.Select(op.condition, a, b)) for a, b in pairs]
    )


@rule(CondBr)
def avoid_unreachable_block(op: CondBr, rw: Rewriter) -> Outcome:
    for index, block in enumerate(op.successors):
        if isinstance(block.first, Unreachable):
            return Br(*_edge(op, 1 - index))
    return None


@rule(CondBr)
def propagate_condition(op: CondBr, rw: Rewriter) -> Outcome:
    arms = [
        block if block.has_one_use and block is not op.block else None for block in op.successors
    ]
    return assume_condition(rw, op.condition, arms)


@rule(Switch)
def drop_needless_cases(op: Switch, rw: Rewriter) -> Outcome:
    """Those that do as the default does, and those that an earlier switch has ruled out."""
    cases: dict[int, Edge] = {}
    for number, edge in op.cases:
        cases.setdefault(number, edge)
    entrance = _only_entrance(op.block)
    if entrance and isinstance(earlier := entrance.op, Switch) and earlier.flag is op.flag:
        numbers = [number for number, _ in earlier.cases]
        if entrance.index:
            return Br(*cases.get(numbers[entrance.index - 1], op.default))
        for number in numbers:
            cases.pop(number, None)
    kept = [(number, edge) for number, edge in cases.items() if edge != op.default]
    return None if len(kept) == len(op.case_dests) else Switch.build(op.flag, op.default, kept)
