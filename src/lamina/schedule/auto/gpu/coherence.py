"""Where to synchronize a buffer with its device copy, so each side sees the other's writes."""

from collections.abc import Sequence
from enum import Flag, auto
from typing import NamedTuple

from lamina import ir


class Side(Flag):
    NEITHER = 0
    HOST = auto()
    DEVICE = auto()
    BOTH = HOST | DEVICE


class Event(NamedTuple):
    """An op's access to the buffer."""

    op: ir.Op
    side: Side
    writes: bool
    #: Whether the op ignores the old contents, because it overwrites or frees them all.
    replaces: bool = False


class Transfer(NamedTuple):
    before: ir.Op
    to: Side


def group_by_op(block: ir.Block, events: Sequence[Event]) -> list[tuple[ir.Op, list[Event]]]:
    """Group events, given in program order, by the op of the block that is or contains each."""
    groups: dict[ir.Op, list[Event]] = {}
    for event in events:
        if op := block.ancestor_of(event.op):
            groups.setdefault(op, []).append(event)
    return list(groups.items())


def _sides(events: Sequence[Event]) -> Side:
    return Side(sum({event.side.value for event in events}))


class Plan:
    """Tracks which sides hold valid data, and plans a transfer only when a side needs the data."""

    def __init__(self) -> None:
        self.transfers: list[Transfer] = []

    def _provide(self, op: ir.Op, current: Side, needed: Side) -> Side:
        self.transfers += (Transfer(op, side) for side in needed & ~current)
        return current | needed

    def follow(self, block: ir.Block, events: Sequence[Event], current: Side, last: Side) -> None:
        """Plan the transfers for the events in a block.

        The sides in `current` hold valid data on entry, and those in `last` must hold it on exit.
        """
        for op, own in group_by_op(block, events):
            used, writers = _sides(own), _sides([event for event in own if event.writes])
            is_whole = all(event.op is op for event in own)
            if is_whole or used != Side.BOTH or not writers:
                needed = _sides([e for e in own if not (e.replaces and e.op is op)])
                current = self._provide(op, current, needed)
                current = writers or current
                continue
            # Both sides use the buffer within the op's regions. Choose one side to hold valid data
            # at every entry to and exit from their blocks.
            current, before = (Side.HOST if writers & Side.HOST else Side.DEVICE), current
            self._provide(op, before, current | _sides([e for e in own if e.op is op]))
            for region in op.regions:
                for inner in region.blocks:
                    self.follow(inner, own, current, current)
        self._provide(block.terminator, current, last)
