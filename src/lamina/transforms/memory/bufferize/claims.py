"""Tracks which places hold live data at the current point of planning, to detect conflicts."""

from collections.abc import Callable

from lamina import ir
from lamina.ranges.windows import Window
from lamina.transforms.memory.bufferize.places import Place, Root

#: After this many comparisons, a write is assumed to conflict with the remaining claims. This keeps
#: planning linear.
_MAX_COMPARISONS = 256
_Area = tuple[Place, Window | None]


class Claim:
    """A record that an op needs a tensor's contents, so that they must not be overwritten.

    It covers the whole tensor, only the window `part`, or everything but the window `hole`.
    `action` is the verb that describes the op's use in the reason for a copy.
    """

    __slots__ = ("action", "hole", "op", "operand", "part", "value")

    def __init__(
        self,
        value: ir.Value,
        op: ir.Op,
        operand: int | None = None,
        *,
        part: Window | None = None,
        hole: Window | None = None,
        action: str = "reads",
    ) -> None:
        self.value = value
        self.op = op
        self.operand = operand
        self.part = part
        self.hole = hole
        self.action = action

    def widened(self) -> "Claim":
        """Return a claim on the whole tensor, for an op that may run again with other indices."""
        return Claim(self.value, self.op)


class Ledger:
    """The open claims, indexed by alias group so that a write is tested only within its group."""

    def __init__(self) -> None:
        self._areas: dict[Claim, _Area] = {}
        self._groups: dict[Root, dict[_Area, dict[Claim, None]]] = {}

    def __contains__(self, claim: Claim) -> bool:
        return claim in self._areas

    def open(self, claim: Claim, place: Place) -> Claim:
        area = self._areas[claim] = place.view(claim.part), claim.hole
        self._groups.setdefault(place.root.group, {}).setdefault(area, {})[claim] = None
        return claim

    def close(self, claim: Claim) -> None:
        if area := self._areas.pop(claim, None):
            areas = self._groups[area[0].root.group]
            del areas[area][claim]
            if not areas[area]:
                del areas[area]

    def join(self, a: Root, b: Root) -> None:
        """Record that two roots may share storage, by merging their alias groups."""
        small, large = sorted((a.group, b.group), key=lambda root: root.group_size)
        if small is not large:
            small.leader = large
            large.group_size += small.group_size
            self._groups.setdefault(large, {}).update(self._groups.pop(small, ()))

    def hit_by(
        self, place: Place, is_exempt: Callable[[Claim], bool] = lambda _: False
    ) -> Claim | None:
        """Return an open claim that a write to `place` could violate, or None."""
        areas = self._groups.get(place.root.group, {})
        # The newest come first, as they are the likeliest to be hit.
        for count, ((claimed, hole), claims) in enumerate(reversed(areas.items())):
            if count >= _MAX_COMPARISONS or claimed.overlaps(place, hole):
                for claim in reversed(claims):
                    if not is_exempt(claim):
                        return claim
        return None
