"""Finds where each buffer of a function may come from.

A set of origins is an int used as a bit set. It has the special bits below, then a bit for each
argument, and then a bit for each allocation site.
"""

from collections.abc import Callable, Iterable
from heapq import heappop, heappush
from typing import NamedTuple

from lamina import ir
from lamina.analysis.aliasing import buffers, flows_of, is_element, own_access, viewed
from lamina.analysis.liveness import union
from lamina.dialects import memref
from lamina.spec import ALLOCATE, Access, CallLike, FunctionLike, RegionBranch

MANUAL = "bufferization.manual_deallocation"
#: Memory that no value of the function owns: a global, the stack, or what an unknown op gave.
FOREIGN = 1
#: Memory that was loaded from a buffer of buffers, or that the pool holds.
STORED = 2
#: An allocation that is left for the program's own frees to release.
UNMANAGED = 4
#: Not an origin: it marks a view whose pointer may differ from its allocation's, so that comparing
#: pointers cannot identify the allocation.
SHIFTED = 8
SPECIAL = FOREIGN | STORED | UNMANAGED | SHIFTED


class Returned(NamedTuple):
    """One result of a function, as its callers see it."""

    #: Whether the caller comes to own it: {True}, {False} or both.
    states: frozenset[bool] = frozenset()
    #: The result's possible origins, limited to the special bits and the arguments' bits.
    origins: int = 0
    #: The positions of the other results that may own this result's buffer.
    siblings: frozenset[int] = frozenset()

    def joined(self, other: "Returned") -> "Returned":
        return Returned(
            self.states | other.states, self.origins | other.origins, self.siblings | other.siblings
        )


class Summary(NamedTuple):
    """A function as its callers see it. `frees` and `stores` are sets of its arguments' bits."""

    results: tuple[Returned, ...]
    frees: int = 0
    stores: int = 0


def argument_bit(index: int) -> int:
    return SHIFTED << 1 + index


def passed(call: CallLike, origins: int) -> list[ir.Value]:
    """Return the call's operands whose argument bits are in `origins`, a set of the callee's."""
    return [value for i, value in enumerate(call.call_arguments) if origins & argument_bit(i)]


def is_heap_allocation(value: ir.Value) -> bool:
    if value.op and value.op.name == "async.runtime.load":
        return True  # The load adds an owner to a shared buffer, as `tasks.py` explains.
    access = own_access(value.op, value) if value.op else Access.NONE
    return ALLOCATE in access and Access.STACK not in access


class Origins:
    """The possible origins of each buffer value in a function.

    A site is an op that gives the function a buffer to own: an allocation or a call.
    """

    def __init__(self, function: FunctionLike, summary_of: Callable[[CallLike], Summary]) -> None:
        self.summary_of = summary_of
        #: The buffers that each value is derived from, other than by control flow.
        self.derived: dict[ir.Value, list[ir.Value]] = {}
        self.sites: dict[ir.Op, int] = {}
        #: Each op that frees a buffer, paired with that buffer.
        self.frees: list[tuple[ir.Op, ir.Value]] = []
        self.arguments = argument_bit(len(function.arguments)) - argument_bit(0)
        self._first_site = argument_bit(len(function.arguments))
        self._of = {value: argument_bit(value.index) for value in buffers(function.arguments)}
        self._dependents: dict[ir.Value, list[ir.Value]] = {}
        self._stored_values: list[ir.Value] = []
        for op in function.body.walk():
            self._record(op)
        self._propagate(function.walk_inner_first()[:-1])
        #: The origins of the buffers that are stored in other buffers.
        self.stored = self.of_all(self._stored_values)

    def of(self, value: ir.Value) -> int:
        return self._of.get(value, 0)

    def of_all(self, values: Iterable[ir.Value]) -> int:
        return union(map(self.of, values))

    @property
    def all_sites(self) -> int:
        return (self._first_site << len(self.sites)) - self._first_site

    def _site(self, op: ir.Op) -> int:
        return self.sites.setdefault(op, self._first_site << len(self.sites))

    def _derive(self, value: ir.Value, own: int, sources: Iterable[ir.Value] = ()) -> None:
        self._of[value], self.derived[value] = own, list(sources)
        for source in self.derived[value]:
            self._dependents.setdefault(source, []).append(value)

    def _record(self, op: ir.Op) -> None:
        operands, results = buffers(op.operands), buffers(op.results)
        if not (operands or results or op.regions):
            return
        if isinstance(op, CallLike):
            self._record_call(op)
            return
        for flow in flows_of(op):
            for source, target in zip(flow.sources, flow.targets, strict=True):
                if ir.is_memref(target.type):
                    self._dependents.setdefault(source, []).append(target)
        if isinstance(op, RegionBranch) or op.name == "arith.select":
            return
        self.frees += ((op, value) for value in operands if Access.FREE in own_access(op, value))
        self._stored_values += (value for value in operands if is_element(value, op))
        for region in op.regions:
            for value in buffers(region.entry.arguments) if region.first else ():
                self._derive(value, FOREIGN | SHIFTED, operands)
        for value in results:
            if whole := viewed(value):
                self._derive(value, SHIFTED * isinstance(op, memref.View), [whole])
            elif isinstance(op, memref.DistinctObjects):
                self._derive(value, 0, [op.operands[value.index]])
            elif is_heap_allocation(value):
                self._derive(value, FOREIGN if MANUAL in op.attrs else self._site(op))
            elif is_element(value, op):
                self._derive(value, STORED)
            elif ALLOCATE in own_access(op, value) or not (operands or op.regions):
                self._derive(value, FOREIGN)
            else:
                captured = buffers(op.captured_values())
                self._derive(value, FOREIGN | SHIFTED, [*operands, *captured])

    def _record_call(self, op: CallLike) -> None:
        summary = self.summary_of(op)
        self.frees += ((op, value) for value in passed(op, summary.frees))
        self._stored_values += passed(op, summary.stores)
        for value in buffers(op.results):
            states, origins, siblings = summary.results[value.index]
            site = self._site(op) if True in states or siblings else 0
            self._derive(value, origins & SPECIAL | site, passed(op, origins))

    def _propagate(self, ops: list[ir.Op]) -> None:
        """Propagate origins to a fixed point.

        Values are visited in program order, so that each loop converges before its results are
        propagated.
        """
        position: dict[ir.Op | ir.Block, int] = {}
        for number, op in enumerate(ops):
            position[op] = number
            position.setdefault(op.block, number - 1)

        def entry(value: ir.Value) -> tuple[int, int, ir.Value]:
            return position.get(value.owner, 0), id(value), value

        waiting = {value for value in self._of if value in self._dependents}
        pending = sorted(map(entry, waiting))
        while pending:
            waiting.remove(value := heappop(pending)[2])
            for dependent in self._dependents.get(value, ()):
                if self._of[value] & ~self.of(dependent):
                    self._of[dependent] = self.of(dependent) | self._of[value]
                    if dependent not in waiting:
                        waiting.add(dependent)
                        heappush(pending, entry(dependent))
