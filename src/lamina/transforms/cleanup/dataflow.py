"""Sparse conditional propagation of facts about values, through branches, regions and calls.

It is optimistic: a block is dead, and a value has no fact, until something shows otherwise.
"""

from collections.abc import Sequence
from typing import Generic, TypeVar

from lamina import ir
from lamina.analysis.calls import CallGraph
from lamina.dialects import func, scf
from lamina.dialects._structured import Yielding
from lamina.dialects.cf.ops import ManyWayJump, TwoWayJump
from lamina.spec import Branch, RegionExit

Fact = TypeVar("Fact")
#: A value whose fact changes more often than this becomes unknown, so that the analysis terminates.
_MAX_CHANGES = 12


class Propagation(Generic[Fact]):
    """A forward dataflow analysis. A subclass defines the lattice of facts.

    `run` fills `facts` for each reachable value.
    """

    def unknown(self, value: ir.Value) -> Fact:
        raise NotImplementedError

    def join(self, value: ir.Value, first: Fact, second: Fact) -> Fact:
        raise NotImplementedError

    def transfer(self, op: ir.Op, operands: Sequence[Fact]) -> Sequence[Fact]:
        raise NotImplementedError

    def number(self, fact: Fact) -> int | None:
        """Return the only integer that a fact allows, as an `IntegerAttr` would hold it, if any."""
        raise NotImplementedError

    def argument(self, value: ir.Value) -> Fact:
        """Return the fact for a block argument that no operand feeds, such as a loop counter.

        The operands of the enclosing op already have their facts.
        """
        return self.unknown(value)

    def run(self, root: ir.Op) -> None:
        self.facts: dict[ir.Value, Fact] = {}
        self._changes, self._live = dict[ir.Value, int](), set[ir.Block]()
        self._pending, self._graph = dict[ir.Op, None](), CallGraph(root)
        for value in root.captured_values():
            self.facts[value] = self.unknown(value)
        self._enter_opaque(root)
        while self._pending:
            ops, self._pending = self._pending, {}
            for op in ops:
                if op.parent in self._live and all(x in self.facts for x in op.operands):
                    self._visit(op)

    def _set(self, values: Sequence[ir.Value], facts: Sequence[Fact]) -> None:
        for value, fact in zip(values, facts, strict=True):
            if value in self.facts:
                if (fact := self.join(value, self.facts[value], fact)) == self.facts[value]:
                    continue
                self._changes[value] = self._changes.get(value, 0) + 1
            is_given_up = self._changes.get(value, 0) > _MAX_CHANGES
            self.facts[value] = self.unknown(value) if is_given_up else fact
            self._pending.update(dict.fromkeys(value.users))

    def _reach(self, block: ir.Block) -> None:
        if block not in self._live:
            self._live.add(block)
            self._pending.update(dict.fromkeys(block.ops))

    def _enter_blind(self, block: ir.Block) -> None:
        self._set(block.arguments, [*map(self.argument, block.arguments)])
        self._reach(block)

    def _enter_opaque(self, op: ir.Op) -> None:
        for region in op.regions:
            if region.first:
                self._enter_blind(region.first)

    def _pass(self, op: ir.Op, span: range, targets: Sequence[ir.Value]) -> None:
        self._set(targets, [self.facts[op.operands[index]] for index in span])

    def _go(self, holder: Yielding, op: ir.Op, span: range, target: ir.Region | None) -> None:
        inputs = holder.inputs(target)
        self._pass(op, span, inputs)
        if target is not None:
            others = [value for value in target.entry.arguments if value not in inputs]
            self._set(others, [*map(self.argument, others)])
            self._reach(target.entry)

    def _chosen(self, op: ir.Op, count: int) -> Sequence[int]:
        """Return the positions, among an op's successors or next regions, that control may take."""
        number = self.number(self.facts[op.operands[0]]) if op.operands else None
        if number is not None and isinstance(op, TwoWayJump | scf.If | scf.Condition):
            return [0 if number else 1]
        if number is not None and isinstance(op, ManyWayJump | scf.IndexSwitch):
            cases = [case for case, _ in op.cases] if isinstance(op, ManyWayJump) else [*op.cases]
            return [cases.index(number) + 1 if number in cases else 0]
        return range(count)

    def _callee(self, op: ir.Op) -> func.Func | None:
        found = self._graph.callees.get(op) if isinstance(op, func.Call) else None
        return found if isinstance(found, func.Func) and not found.is_declaration else None

    def _has_known_callers(self, function: func.Func) -> bool:
        calls = self._graph.calls_of.get(function, ())
        return self._graph.has_known_callers(function) and all(map(self._callee, calls))

    def _visit(self, op: ir.Op) -> None:
        holder, everything = op.parent_op, range(len(op.operands))
        if isinstance(op, Branch):
            for number in self._chosen(op, len(op.successors)):
                self._pass(*op.flow(number))
                self._reach(op.successors[number])
        elif isinstance(op, Yielding):
            targets = op.next_regions(None)
            for number in self._chosen(op, len(targets)):
                self._go(op, op, op.entry_span, targets[number])
        elif isinstance(op, RegionExit) and isinstance(holder, Yielding):
            targets = holder.next_regions(op.parent_region)
            if isinstance(op, scf.Condition):
                targets = [holder.regions[1], None]
            for number in self._chosen(op, len(targets)):
                self._go(holder, op, op.forwarded_span, targets[number])
        elif isinstance(op, func.Return) and isinstance(holder, func.Func):
            for call in self._graph.calls_of.get(holder, ()):
                if self._callee(call):
                    self._pass(op, everything, call.results)
        elif (callee := self._callee(op)) and op in self._graph.calls_of.get(callee, ()):
            self._pass(op, everything, callee.arguments)
            self._reach(callee.body.entry)
        elif not isinstance(op, func.Func) or not self._has_known_callers(op):
            self._enter_opaque(op)
            for block in op.successors:
                self._enter_blind(block)
            self._set(op.results, self.transfer(op, [self.facts[x] for x in op.operands]))
