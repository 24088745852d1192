"""Common subexpression elimination."""

from collections.abc import Hashable

from lamina import ir
from lamina.analysis.dominance import dominator_tree
from lamina.analysis.effects import effects_of, has_no_effects, is_dead, only_reads
from lamina.analysis.structure import op_key
from lamina.rewrite import define_pass, replace
from lamina.spec import Access, Isolated, Symbol, Terminator, UnregisteredOp

#: The ops that dominate the current one. They are in visiting order, so leaving a scope pops them.
_Available = dict[Hashable, ir.Op]


@define_pass("cse")
def cse(root: ir.Op) -> None:
    """Replace each op by an equal one that dominates it, and erase dead ops."""
    _visit_regions(root, {})


def _visit_regions(op: ir.Op, available: _Available) -> None:
    if isinstance(op, (Isolated, UnregisteredOp)):
        available = {}
    for region in op.regions:
        tree = {region.entry: []} if region.has_one_block else dominator_tree(region)
        pending: list[ir.Block | int] = [region.entry] if tree else []
        while pending:
            item = pending.pop()
            if isinstance(item, int):
                while len(available) > item:
                    available.popitem()
            else:
                pending += len(available), *reversed(tree[item])
                _visit_block(item, available)


def _visit_block(block: ir.Block, available: _Available) -> None:
    # A read equals an earlier one only within a block, and only while nothing is written.
    reads: _Available = {}
    for op in block.ops:
        if op.regions:
            _visit_regions(op, available)
        if is_dead(op):
            ir.edit.erase(op)
            continue
        if has_no_effects(op):
            earlier = available
        elif only_reads(op):
            earlier = reads
        else:
            if any(effect.access & (Access.WRITE | Access.FREE) for effect in effects_of(op)):
                reads.clear()
            continue
        if op.results and not isinstance(op, (Terminator, Symbol)):
            first = earlier.setdefault(op_key(op), op)
            if first is not op:
                replace(op, first)
