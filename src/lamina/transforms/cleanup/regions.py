"""Simplifying multi-block regions: unreachable code, needless arguments and identical blocks."""

from collections.abc import Collection, Hashable, Iterable

from lamina import ir
from lamina.analysis.dominance import reverse_postorder
from lamina.analysis.effects import is_needed_only_for_results
from lamina.analysis.structure import structure
from lamina.spec import Branch

#: A control-flow edge: a branch, and the index of one of its successors.
_Edge = tuple[Branch, int]


def simplify_regions(root: ir.Op, *, merge_blocks: bool = False) -> None:
    for op in root.walk():
        for region in () if op.is_erased else op.regions:
            if region.first is region.last:
                continue
            erase_unreachable_blocks(region)
            erase_dead_values(region)
            if merge_blocks:
                merge_identical_blocks(region)
                for block in reverse_postorder(region)[1:]:
                    drop_redundant_arguments(block)


def erase_unreachable_blocks(region: ir.Region) -> None:
    reachable = set(reverse_postorder(region))
    ir.edit.erase_blocks([block for block in region.blocks if block not in reachable])


def erase_all_unreachable_blocks(root: ir.Op) -> None:
    for op in root.walk():
        for region in () if op.is_erased else op.regions:
            if not region.has_one_block:
                erase_unreachable_blocks(region)


def _incoming_edges(block: ir.Block) -> list[_Edge] | None:
    """Return the edges into a block, or None if some are unknown and its arguments must stay."""
    edges = [(use.op, use.index) for use in block.uses if isinstance(use.op, Branch)]
    return edges if not block.is_entry and len(edges) == len(block.uses) else None


def _stop_passing(edges: Iterable[_Edge], arguments: Collection[ir.Value]) -> None:
    for branch, index in edges:
        flow = branch.flow(index)
        pairs = zip(flow.sources, flow.targets, strict=True)
        branch.set_successor_operands(index, [v for v, target in pairs if target not in arguments])


def erase_dead_values(region: ir.Region) -> None:
    """Erase the dead ops and block arguments of a region, including dead cycles through loops."""
    edges = {block: known for block in region.blocks if (known := _incoming_edges(block))}
    ops = [op for block in region.blocks for op in block.ops]
    #: What becomes live with each op or block argument.
    needs: dict[ir.Op | ir.Value, list[ir.Value]] = {}
    for op in ops:
        passed_on: set[int] = set()
        for index, successor in enumerate(op.successors):
            if isinstance(op, Branch) and successor in edges:
                flow = op.flow(index)
                passed_on.update(flow.span)
                for source, target in zip(flow.sources, flow.targets, strict=True):
                    needs.setdefault(target, []).append(source)
        needs[op] = [value for index, value in enumerate(op.operands) if index not in passed_on]
        needs[op] += op.captured_values()
    pending: list[ir.Op | ir.Value] = [op for op in ops if not is_needed_only_for_results(op)]
    live = set(pending)
    while pending:
        for item in (value.op or value for value in needs.get(pending.pop(), ())):
            if item not in live:
                live.add(item)
                pending.append(item)
    dead = {block: {a for a in block.arguments if a not in live} for block in edges}
    for block, arguments in dead.items():
        _stop_passing(edges[block] if arguments else (), arguments)
    # Latest first, so that each op's users are gone before it.
    for op in reversed([op for block in reverse_postorder(region) for op in block.ops]):
        if op not in live:
            ir.edit.erase(op)
    for block, arguments in dead.items():
        if arguments:
            ir.edit.erase_arguments(block, arguments)


def drop_redundant_arguments(block: ir.Block) -> None:
    """Drop each block argument that always receives one value, or the same as another argument."""
    edges = _incoming_edges(block)
    if not edges:
        return
    first_with: dict[tuple[ir.Value, ...], ir.Value] = {}
    equals: dict[ir.Value, ir.Value] = {}
    columns = zip(*(branch.flow(index).sources for branch, index in edges), strict=True)
    for argument, incoming in zip(block.arguments, columns, strict=True):
        others = set(incoming) - {argument}
        equal = others.pop() if len(others) == 1 else first_with.setdefault(incoming, argument)
        if equal is not argument:
            equals[argument] = equal
    if equals:
        _stop_passing(edges, equals)
        for argument, equal in reversed(equals.items()):
            ir.replace_uses(argument, equal)
        ir.edit.erase_arguments(block, equals)


def merge_identical_blocks(region: ir.Region) -> None:
    """Merge blocks that differ only in the outside values that they use."""
    groups = [region.blocks]
    while groups:
        twins: dict[Hashable, list[ir.Block]] = {}
        for block in dict.fromkeys(groups.pop()):
            if not block.is_erased and _is_self_contained(block):
                twins.setdefault(structure([block])[0], []).append(block)
        for blocks in twins.values():
            # An earlier merge may have changed what these blocks pass on.
            if len(blocks) > 1 and len({structure([block])[0] for block in blocks}) == 1:
                _merge(blocks)
                groups.append(blocks[0].predecessors)


def _is_self_contained(block: ir.Block) -> bool:
    if not _incoming_edges(block) or block in block.successors:
        return False
    if any(op.regions for op in block.ops):
        return False
    values = [*block.arguments, *(result for op in block.ops for result in op.results)]
    return all(use.op.parent is block for value in values for use in value.uses)


def _merge(blocks: list[ir.Block]) -> None:
    """Merge blocks into the first, which gets new arguments for the operands that differ."""
    kept = blocks[0]
    columns = zip(*(structure([block])[1] for block in blocks), strict=True)
    outside_uses = [
        (op, index) for op in kept.ops for index, v in enumerate(op.operands) if v.block is not kept
    ]
    arguments: dict[tuple[ir.Value, ...], ir.Value] = {}
    for (op, index), column in zip(outside_uses, columns, strict=True):
        if len(set(column)) > 1:
            if column not in arguments:
                arguments[column] = ir.add_argument(kept, column[0].type)
            ir.edit.set_operand(op, index, arguments[column])
    for position, edges in enumerate([_incoming_edges(block) or [] for block in blocks]):
        for branch, index in edges:
            extra = [column[position] for column in arguments]
            branch.set_successor(index, kept, [*branch.flow(index).sources, *extra])
    ir.edit.erase_blocks(blocks[1:])
    drop_redundant_arguments(kept)
