"""The places whose contents are still wanted, at the point that planning has reached."""

from collections.abc import Callable

from lamina import ir
from lamina.ranges.windows import Window
from lamina.transforms.memory.bufferize.places import Place, Root

#: A write that has missed this many claims is taken to hit the next, which keeps planning linear.
_MAX_COMPARISONS = 256
_Area = tuple[Place, Window | None]


class Claim:
    """An op's interest in a tensor: in all of it, in one `part`, or in all but a `hole`."""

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
        """For where the op may run again, with other indices."""
        return Claim(self.value, self.op)


class Ledger:
    """Open claims, kept by group of roots so that a write meets only those that it might hit."""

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
        """Records that two roots may share storage."""
        small, large = sorted((a.group, b.group), key=lambda root: root.group_size)
        if small is not large:
            small.leader = large
            large.group_size += small.group_size
            self._groups.setdefault(large, {}).update(self._groups.pop(small, ()))

    def hit_by(
        self, place: Place, is_exempt: Callable[[Claim], bool] = lambda _: False
    ) -> Claim | None:
        """A claim that a write to the place could violate."""
        areas = self._groups.get(place.root.group, {})
        # The newest come first, as they are the likeliest to be hit.
        for count, ((claimed, hole), claims) in enumerate(reversed(areas.items())):
            if count >= _MAX_COMPARISONS or claimed.overlaps(place, hole):
                for claim in reversed(claims):
                    if not is_exempt(claim):
                        return claim
        return None
