"""A function's branches, regions and selects as one flat graph, for following its buffers."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

from lamina import ir
from lamina.analysis.aliasing import buffers, flows_of, own_access, viewed
from lamina.analysis.base import Analysis
from lamina.analysis.dominance import dominator_tree
from lamina.spec import (
    FREE,
    Branch,
    Isolated,
    NoTerminator,
    RegionBranch,
    RegionExit,
    UnregisteredOp,
)


class Step(NamedTuple):
    """A use or a definition of buffers, which is over when `op` is."""

    op: ir.Op
    used: Sequence[ir.Value]
    defined: Sequence[ir.Value] = ()


class Segment:
    """Ops that run one after the other, from a block's start or from after an op that forks."""

    def __init__(self, first: ir.Op, received: Sequence[ir.Value], parent: "Segment | None"):
        self.first = first
        #: The block's arguments, or the results of the op before.
        self.received = received
        #: The nearest segment whose values are all in scope here.
        self.parent = parent
        #: The ops that use or define a buffer, without the one that ends the segment.
        self.steps: list[Step] = []
        self.edges: list[Edge] = []
        self.incoming: list[Edge] = []
        #: Its subtree, as a stretch of the preorder of the tree of parents.
        self.subtree = range(0)


class Edge:
    """`op` ends a segment, and passes its operands `span` to one of the targets.

    There are several where the choice is the op's own, so that no code can be put on one way
    alone, and none where control leaves the function.
    """

    def __init__(self, op: ir.Op, span: range = range(0), choice: int | None = None) -> None:
        self.op = op
        self.span = span
        #: The block or the op that receives the sources.
        self.holder: ir.Op | ir.Block = (
            op if choice is None or not op.successors else op.successors[choice]
        )
        #: Which successor of a branch, or which side of a select, this is.
        self.choice = choice
        self.sources = op.operands[span.start : span.stop]
        self.uses = buffers(self.sources) if choice is not None else buffers(op.operands)
        self.targets: list[Segment] = []
        #: For each target, the values that receive the sources.
        self.receivers: list[Sequence[ir.Value]] = []

    def lead_to(self, target: Segment, receivers: Sequence[ir.Value] = ()) -> None:
        self.targets.append(target)
        self.receivers.append(receivers)
        target.incoming.append(self)


def is_transparent(op: ir.Op) -> bool:
    """Whether all that the op does with its regions is known, and it can pass more values."""
    return (
        isinstance(op, RegionBranch)
        and type(op).with_extra_values is not RegionBranch.with_extra_values
    )


class FlowGraph(Analysis):
    """Only ops in whose regions a buffer is made, passed or freed are opened up. Any other is one
    step that uses what it captures. An op that is not transparent is taken for a loop.

    `segments` has the reachable ones, each after those that dominate it.
    """

    def __init__(self, function: ir.Op) -> None:
        super().__init__(function)
        self.segments: list[Segment] = []
        self._opened = {function}
        for op in function.walk():
            changes_buffers = any(not viewed(value) for value in buffers(op.results)) or any(
                FREE in own_access(op, value) for value in buffers(op.operands)
            )
            if changes_buffers or (
                op.regions and isinstance(op, RegionBranch) and buffers(op.operands)
            ):
                holder = op if op.regions else op.parent_op
                while holder is not None and holder not in self._opened:
                    self._opened.add(holder)
                    holder = holder.parent_op
        _, exits = self._add_region(function.regions[0], None)
        #: The edges by which the function returns.
        self.returns = [edge for edge in exits if isinstance(edge.op, RegionExit)]
        self._number()

    def _number(self) -> None:
        sizes = dict.fromkeys(self.segments, 1)
        for segment in reversed(self.segments):
            if segment.parent:
                sizes[segment.parent] += sizes[segment]
        free: dict[Segment | None, int] = {None: 0}
        for segment, size in sizes.items():
            start = free[segment.parent]
            segment.subtree, free[segment] = range(start, start + size), start + 1
            free[segment.parent] += size

    def encloses(self, outer: Segment, inner: Segment) -> bool:
        """Whether the values of one segment are in scope where another starts."""
        self.check()
        return outer is not inner and inner.subtree.start in outer.subtree

    def _add_region(self, region: ir.Region, outer: Segment | None) -> tuple[Segment, list[Edge]]:
        """Gives the first segment, and the edges that leave the region."""
        tree = dominator_tree(region)
        starts = {block: Segment(block.ops[0], block.arguments, outer) for block in tree}
        exits = []
        for block, children in tree.items():
            last, op = self._add_block(block, starts[block]), block.terminator
            for child in children:
                starts[child].parent = last
            if isinstance(op, Branch):
                for index, flow in enumerate(flows_of(op)):
                    last.edges.append(Edge(op, flow.span, index))
                    last.edges[-1].lead_to(starts[op.successors[index]], flow.targets)
                continue
            edge = Edge(op, op.forwarded_span if isinstance(op, RegionExit) else range(0))
            edge.uses = _buffers_used(op)
            last.edges.append(edge)
            for successor in op.successors:
                edge.lead_to(starts[successor])
            if not op.successors:
                exits.append(edge)
        return starts[region.entry], exits

    def _add_block(self, block: ir.Block, segment: Segment) -> Segment:
        """Gives the last segment."""
        self.segments.append(segment)
        ops, exposed = block.ops, list[ir.Value]()
        for op, following in itertools.pairwise(ops):
            is_select = op.name == "arith.select" and bool(buffers(op.results))
            if is_select or (op in self._opened and _can_open(op)):
                before, segment = segment, Segment(following, op.results, segment)
                if is_select:
                    for index, flow in enumerate(flows_of(op)):
                        before.edges.append(Edge(op, flow.span, index))
                        before.edges[-1].lead_to(segment, op.results)
                else:
                    self._open(op, before, segment)
                self.segments.append(segment)
            elif (used := _buffers_used(op)) or buffers(op.results):
                segment.steps.append(Step(op, used, op.results))
            exposed += buffers(op.operands) if _exposes(op) else ()
        if exposed and ops[-1].prev:
            segment.steps.append(Step(ops[-1].prev, exposed))
        return segment

    def _open(self, op: ir.Op, before: Segment, after: Segment) -> None:
        added = {region: self._add_region(region, before) for region in op.regions if region.first}
        if not (isinstance(op, RegionBranch) and is_transparent(op)):
            before.edges.append(Edge(op))
            after.steps.append(Step(op, buffers(op.operands)))
            for edge in (*before.edges, *(edge for _, exits in added.values() for edge in exits)):
                for target in (*(first for first, _ in added.values()), after):
                    edge.lead_to(target)
            return
        before.edges.append(Edge(op, op.entry_span))
        leaving: dict[ir.Region | None, list[Edge]] = {None: before.edges}
        for region, (_, exits) in added.items():
            leaving[region] = [edge for edge in exits if isinstance(edge.op, RegionExit)]
        for source, edges in leaving.items():
            for region_or_outside in op.next_regions(source):
                target = added[region_or_outside][0] if region_or_outside else after
                for edge in edges:
                    edge.holder = op
                    edge.lead_to(target, op.inputs(region_or_outside))


def _exposes(op: ir.Op) -> bool:
    """Whether a result that is no buffer may lead into one. That lasts to the block's end."""
    if op.name == "memref.extract_aligned_pointer_as_index":
        return any(user.name != "arith.cmpi" for user in op.results[0].users)
    names = ("bufferization.to_tensor", "builtin.unrealized_conversion_cast")
    return op.name in names or (isinstance(op, UnregisteredOp) and bool(op.results))


def _can_open(op: ir.Op) -> bool:
    blocks = (block for region in op.regions for block in region.blocks)
    return not isinstance(op, (Isolated, NoTerminator)) and all(block.last for block in blocks)


def _buffers_used(op: ir.Op) -> list[ir.Value]:
    return buffers((*op.operands, *op.captured_values()) if op.regions else op.operands)
