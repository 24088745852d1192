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
    #: It writes every element, and reads none.
    replaces: bool = False


class Transfer(NamedTuple):
    before: ir.Op
    to: Side


def group_by_op(block: ir.Block, events: Sequence[Event]) -> list[tuple[ir.Op, list[Event]]]:
    """The block's ops that are or hold some of the events, which come in the program's order."""
    groups: dict[ir.Op, list[Event]] = {}
    for event in events:
        if op := block.ancestor_of(event.op):
            groups.setdefault(op, []).append(event)
    return list(groups.items())


def _sides(events: Sequence[Event]) -> Side:
    return Side(sum({event.side.value for event in events}))


class Plan:
    """Follows which sides hold the data. A copy waits until the other side needs it."""

    def __init__(self) -> None:
        self.transfers: list[Transfer] = []

    def _provide(self, op: ir.Op, current: Side, needed: Side) -> Side:
        self.transfers += (Transfer(op, side) for side in needed & ~current)
        return current | needed

    def follow(self, block: ir.Block, events: Sequence[Event], current: Side, last: Side) -> None:
        """`current` holds the data at the start, and `last` must at the end."""
        for op, own in group_by_op(block, events):
            used, writers = _sides(own), _sides([event for event in own if event.writes])
            is_whole = all(event.op is op for event in own)
            if is_whole or used != Side.BOTH or not writers:
                needed = _sides([e for e in own if not (e.replaces and e.op is op)])
                current = self._provide(op, current, needed)
                current = writers or current
                continue
            # Both sides work in the op's regions. One side holds the data wherever those meet.
            current, before = (Side.HOST if writers & Side.HOST else Side.DEVICE), current
            self._provide(op, before, current | _sides([e for e in own if e.op is op]))
            for region in op.regions:
                for inner in region.blocks:
                    self.follow(inner, own, current, current)
        self._provide(block.terminator, current, last)
