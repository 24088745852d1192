"""Orders of a region's blocks, and dominance."""

from collections.abc import Sequence

from lamina import ir
from lamina.analysis.base import Analysis
from lamina.spec import GraphRegions, UnregisteredOp


def reverse_postorder(region: ir.Region) -> list[ir.Block]:
    """The reachable blocks, each before its successors except along back edges."""
    if region.first is None:
        return []
    order, seen = [], {region.first}
    path = [(region.first, reversed(region.first.successors))]
    while path:
        block, successors = path[-1]
        successor = next((s for s in successors if s not in seen), None)
        if successor is None:
            order.append(block)
            path.pop()
        else:
            seen.add(successor)
            path.append((successor, reversed(successor.successors)))
    return order[::-1]


def acyclic_blocks(region: ir.Region) -> set[ir.Block]:
    """The reachable blocks that control cannot come back to."""
    order = reverse_postorder(region)
    unplaced, found = set(order), set()
    for head in order:
        if head not in unplaced:
            continue
        # In this order, the unplaced blocks that reach a block are those of its cycles.
        unplaced.remove(head)
        component = [head]
        for block in component:  # Grows as it goes.
            sources = unplaced.intersection(block.predecessors)
            unplaced -= sources
            component += sources
        if len(component) == 1 and head not in head.successors:
            found.add(head)
    return found


def dominator_tree(region: ir.Region) -> dict[ir.Block, list[ir.Block]]:
    """For each reachable block, in reverse postorder, the blocks that it immediately dominates."""
    order = reverse_postorder(region)
    number = {block: index for index, block in enumerate(order)}
    # Latest first: meeting them in that order walks each stretch of the tree only once.
    sources = [
        sorted((number[p] for p in b.predecessors if p in number), reverse=True) for b in order
    ]
    parent = [0] + [-1] * (len(order) - 1)

    def meet(a: int, b: int) -> int:
        while a != b:
            a, b = (parent[a], b) if a > b else (a, parent[b])
        return a

    changed = True
    while changed:
        changed = False
        for index in range(1, len(order)):
            common = -1
            for source in sources[index]:
                if parent[source] >= 0:
                    common = source if common < 0 else meet(common, source)
            changed |= parent[index] != common
            parent[index] = common
    children: dict[ir.Block, list[ir.Block]] = {block: [] for block in order}
    for index in range(1, len(order)):
        children[order[parent[index]]].append(order[index])
    return children


def is_graph_region(region: ir.Region) -> bool:
    """Whether a value may be used before its definition."""
    return region.has_one_block and isinstance(region.parent, (GraphRegions, UnregisteredOp))


class Dominance(Analysis):
    """Each region's tree is built when it is first asked about. Queries take constant time."""

    def __init__(self, root: ir.Op) -> None:
        super().__init__(root)
        self._spans: dict[ir.Region, dict[ir.Block, range]] = {}

    def _subtrees(self, region: ir.Region) -> dict[ir.Block, range]:
        """Each reachable block's subtree, as a stretch of the tree's preorder."""
        if region not in self._spans:
            tree, sizes = dominator_tree(region), dict[ir.Block, int]()
            for block in reversed(tree):
                sizes[block] = 1 + sum(sizes[child] for child in tree[block])
            spans = self._spans[region] = {region.entry: range(len(tree))}
            for block, children in tree.items():
                start = spans[block].start + 1
                for child in children:
                    spans[child] = range(start, start + sizes[child])
                    start += sizes[child]
        return self._spans[region]

    def is_reachable(self, block: ir.Block) -> bool:
        self.check()
        return block in self._subtrees(block.region)

    def block_dominates(self, a: ir.Block, b: ir.Block) -> bool:
        """For blocks of one region. Every block dominates itself and the unreachable ones."""
        self.check()
        if a is b:
            return True
        spans = self._subtrees(a.region)
        return b not in spans or (a in spans and spans[b].start in spans[a])

    def precedes(self, a: ir.Op, b: ir.Op) -> bool:
        """Whether `a` has finished on every path to `b`."""
        return self._reaches(a.block, a, b)

    def is_available(self, value: ir.Value, user: ir.Op) -> bool:
        """Whether the op could have the value as an operand."""
        return self._reaches(value.block, value.op, user)

    def _reaches(self, block: ir.Block, after: ir.Op | None, user: ir.Op) -> bool:
        self.check()
        peer: ir.Op | None = user
        while peer is not None and (peer.parent is None or peer.parent.parent is not block.parent):
            peer = peer.parent_op
        if peer is None:
            return False
        if peer.parent is not block:
            return self.block_dominates(block, peer.block)
        return after is None or is_graph_region(block.region) or after.is_before(peer)


def is_always_reached(block: ir.Block) -> bool:
    """Whether the block is on no cycle, and on every path through its region."""

    def reached(starts: Sequence[ir.Block]) -> set[ir.Block]:
        found, pending = set[ir.Block](), list(starts)
        while pending:
            if (other := pending.pop()) not in found:
                found.add(other)
                pending += other.successors if other is not block else ()
        return found

    others = reached([block.region.entry]) - {block}
    return all(other.successors for other in others) and block not in reached(block.successors)
