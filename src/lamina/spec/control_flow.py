"""Interfaces that say where control and values go: branches, regions and loops."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple, Self

from lamina import ir
from lamina.spec.constants import Index, constant_int
from lamina.spec.op import OpDef
from lamina.spec.traits import Terminator


class Flow(NamedTuple):
    """One edge of control: operands `span` of `op` become the values `targets`."""

    op: ir.Op
    span: range
    targets: Sequence[ir.Value]

    @property
    def sources(self) -> tuple[ir.Value, ...]:
        return self.op.operands[self.span.start : self.span.stop]


def _check_flow(flow: Flow, reporter: ir.Op, destination: str) -> None:
    sent, expected = (tuple(v.type for v in values) for values in (flow.sources, flow.targets))
    if sent != expected:
        show = ir.Show().list
        raise reporter.error(
            f"passes ({show(sent)}) to {destination}, which takes ({show(expected)})"
        )


class Branch(Terminator):
    """Jumps to one of its successors, passing some operands as that block's arguments."""

    def successor_span(self, index: int) -> range:
        """The positions of the operands that go to successor `index`."""
        raise NotImplementedError

    def set_successor_operands(self, index: int, values: Sequence[ir.Value]) -> None:
        raise NotImplementedError

    def flow(self, index: int) -> Flow:
        return Flow(self, self.successor_span(index), self.successors[index].arguments)

    def set_successor(self, index: int, block: ir.Block, values: Sequence[ir.Value]) -> None:
        ir.edit.set_successors(
            self, (*self.successors[:index], block, *self.successors[index + 1 :])
        )
        self.set_successor_operands(index, values)

    def verify(self) -> None:
        for index in range(len(self.successors)):
            _check_flow(self.flow(index), self, f"successor {index}")


class RegionExit(Terminator):
    """Leaves its region, passing values on to wherever the enclosing op sends control."""

    @property
    def forwarded_span(self) -> range:
        """The positions of the operands that are passed on. They are the last ones."""
        return range(len(self.operands))

    @property
    def forwarded(self) -> tuple[ir.Value, ...]:
        return self.operands[self.forwarded_span.start :]

    def set_forwarded(self, values: Sequence[ir.Value]) -> None:
        ir.edit.set_operands(self, (*self.operands[: self.forwarded_span.start], *values))


def region_exits(region: ir.Region) -> list[RegionExit]:
    return [block.last for block in region.blocks if isinstance(block.last, RegionExit)]


class RegionBranch(OpDef):
    """Runs its regions one at a time. In the methods, None stands for the op's outside."""

    def next_regions(self, source: ir.Region | None) -> Sequence[ir.Region | None]:
        """Where control may go on entering the op, or on leaving one of its regions."""
        raise NotImplementedError

    @property
    def entry_span(self) -> range:
        """The positions of the operands that are passed to wherever control goes first."""
        return range(0)

    def inputs(self, target: ir.Region | None) -> Sequence[ir.Value]:
        """The values that receive what is passed to a region, or out of the op."""
        return self.results if target is None else target.entry.arguments

    def flows(self) -> Iterator[Flow]:
        for target in self.next_regions(None):
            yield Flow(self, self.entry_span, self.inputs(target))
        for region in self.regions:
            for exit in region_exits(region):
                for target in self.next_regions(region):
                    yield Flow(exit, exit.forwarded_span, self.inputs(target))

    def may_repeat(self, region: ir.Region) -> bool:
        """Whether control can come back to a region within one run of the op."""
        reached = [target for target in self.next_regions(region) if target]
        for source in reached:  # Grows as it goes.
            reached += [t for t in self.next_regions(source) if t and t not in reached]
        return region in reached

    def with_extra_values(self, types: Sequence[ir.Type], inits: Sequence[ir.Value] = ()) -> Self:
        """Replaces the op by one that passes more values along every edge, after the others.

        The new op has more results, and regions that receive values have more arguments. `inits`
        are for an op that passes operands in. The caller then extends the region exits.
        """
        raise NotImplementedError

    def verify_regions(self) -> None:
        for flow in self.flows():
            _check_flow(flow, self, "a region or to its results")


def constant_trips(lower: Index, upper: Index, step: Index) -> int | None:
    start, stop, stride = map(constant_int, (lower, upper, step))
    if start is None or stop is None or stride is None or stride <= 0:
        return None
    return max(0, -((start - stop) // stride))


class LoopLike(OpDef):
    """Runs `loop_regions` repeatedly. A loop that counts says so through `bounds`."""

    @property
    def loop_regions(self) -> Sequence[ir.Region]:
        return self.regions[:1]

    @property
    def induction_vars(self) -> Sequence[ir.Value]:
        return ()

    @property
    def bounds(self) -> Sequence[tuple[Index, Index, Index]] | None:
        """(lower, upper, step) for each induction variable, where they are that plain."""
        return None

    @property
    def inits(self) -> Sequence[ir.Value]:
        """The first values of the `iter_args`."""
        return ()

    @property
    def iter_args(self) -> Sequence[ir.Value]:
        """The block arguments that are carried from one trip to the next."""
        return ()

    @property
    def yielded(self) -> Sequence[ir.Value]:
        """The next values of the `iter_args`, where the terminator's operands are those."""
        return ()

    @property
    def trip_count(self) -> int | None:
        if self.bounds is None:
            return None
        counts = [constant_trips(*bounds) for bounds in self.bounds]
        return None if None in counts else math.prod(count or 0 for count in counts)
