"""Places, which describe the storage planned for tensors, and the test for their overlap."""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from typing import NamedTuple

from lamina import ir
from lamina.ranges.windows import Window

#: A view nested deeper than this loses its exact position, which keeps places small.
_MAX_DEPTH = 16
#: The family of the roots that are allocations or exclusive arguments.
DISTINCT = "distinct"


class Rearranged:
    """A step to a view that cannot be compared with others, such as a reshape.

    The view may become a copy if the source's layout requires one.
    """

    def __init__(self, keeps_order: bool = True) -> None:
        #: Whether the view has all the elements of its source, in the same row-major order.
        self.keeps_order = keeps_order


Step = Window | Rearranged


class Root:
    """A buffer that is not known to be a view of another.

    It is either new storage or, at run time, one of its `sources`. Roots that may share storage are
    joined in an alias group. Within a group, only roots of the same `family` are known to be
    disjoint.
    """

    def __init__(
        self,
        birth: int,
        read_only: str | None = None,
        *,
        family: Hashable = DISTINCT,
        is_dense: bool = True,
    ) -> None:
        #: The planner's clock at the creation of the oldest storage that this root may refer to.
        self.birth = birth
        #: If the root must not be written, a phrase that describes it, such as "a constant".
        self.read_only = read_only
        self.family = family
        #: Whether it is certain to have the row-major layout, provided that its sources do.
        self.is_dense = is_dense
        self.sources: list[Place] = []
        #: For a loop's argument that proved to be the same place in every iteration, that place.
        self.binding: Place | None = None
        self.is_written = self.escapes = False
        self.last_user: ir.Op | None = None
        self.leader = self
        self.group_size = 1

    @property
    def group(self) -> "Root":
        """The root that represents this root's alias group, by union-find."""
        root = self
        while root.leader is not root:
            root.leader = root.leader.leader
            root = root.leader
        return root


class Place(NamedTuple):
    """A root buffer and a path of views into it. Equal places are the same view of one storage."""

    root: Root
    path: tuple[Step, ...] = ()

    def view(self, step: Step | None) -> "Place":
        path = self.path
        if step is None or (isinstance(step, Window) and step.is_whole and step.units is None):
            return self
        if len(path) >= _MAX_DEPTH:
            return Place(self.root, (*path[:_MAX_DEPTH], Rearranged(keeps_order=False)))
        if isinstance(step, Rearranged) and path and isinstance(path[-1], Rearranged):
            return Place(self.root, (*path[:-1], Rearranged(path[-1].keeps_order)))
        return Place(self.root, (*path, step))

    def resolved(self) -> "Place":
        """Return this place with each loop-invariant argument replaced by its `binding`."""
        place = self
        while (bound := place.root.binding) is not None:
            for step in place.path:
                bound = bound.view(step)
            place = bound
        return place

    def unreshaped(self) -> "Place":
        last = self.path[-1] if self.path else None
        is_reshape = isinstance(last, Rearranged) and last.keeps_order
        return Place(self.root, self.path[:-1]) if is_reshape else self

    @property
    def is_whole(self) -> bool:
        return not self.unreshaped().path

    def overlaps(self, other: "Place", hole: Window | None = None) -> bool:
        """Return whether this place, excluding `hole`, may share an element with `other`."""
        mine, theirs = self.root, other.root
        if mine is not theirs:
            apart = mine.family is not None and mine.family is theirs.family
            return not apart and mine.group is theirs.group
        for a, b in zip(self.path, other.path, strict=False):
            if a != b:
                return not (isinstance(a, Window) and isinstance(b, Window) and a.misses(b))
        if hole is None:
            return True
        step = other.path[len(self.path)] if len(other.path) > len(self.path) else None
        return not (hole.is_whole or (isinstance(step, Window) and hole.covers(step)))


def with_sources(root: Root, flag: str) -> Iterator[Root]:
    """Set a flag on a root and its transitive sources, and yield those that did not have it."""
    pending = [root]
    while pending:
        root = pending.pop()
        if not getattr(root, flag):
            setattr(root, flag, True)
            pending += (source.root for source in root.sources)
            yield root


def settle_density(roots: Iterable[Root]) -> None:
    """Clear `is_dense` on each root that may, through its sources, be a slice or not row-major."""
    dependents: dict[Root, list[Root]] = {}
    pending = []
    for root in roots:
        for source in root.sources:
            dependents.setdefault(source.root, []).append(root)
            if not (source.is_whole and source.root.is_dense):
                pending.append(root)
    while pending:
        root = pending.pop()
        root.is_dense = False
        pending += dependents.pop(root, ())


def first_read_only(places: Sequence[Place]) -> str | None:
    return next(filter(None, (place.root.read_only for place in places)), None)
