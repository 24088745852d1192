"""Lists the frees and ownership transfers of one function, before any IR is edited."""

from collections.abc import Iterator
from typing import NamedTuple

from lamina import ir
from lamina.analysis.aliasing import buffers
from lamina.analysis.flow_graph import Edge, Segment
from lamina.transforms.memory.free.origins import UNMANAGED
from lamina.transforms.memory.free.ownership import OWNED, Heir, Ownership


class Crossing(NamedTuple):
    """The ownership transfers, frees and copies on one control-flow edge."""

    edge: Edge
    handovers: list[tuple[ir.Value, list[Heir]]]
    #: The owners that die and have no heir.
    dying: list[ir.Value]
    #: For a return, the positions that must be copied unless they are owned.
    promised: list[int]


class Stage(NamedTuple):
    """The frees within one segment of the flow graph, and the crossings of its outgoing edges."""

    segment: Segment
    #: Each op with the owners that die there. None stands for the entry to the segment.
    deaths: list[tuple[ir.Op | None, list[ir.Value]]]
    crossings: list[Crossing]


class Schedule:
    def __init__(self, ownership: Ownership, must_own_results: bool) -> None:
        self.function, self.states = ownership.function, ownership.states
        self._ownership, self._must_own_results = ownership, must_own_results
        self.stages = [self._stage(segment) for segment in ownership.graph.segments]
        #: Maps each result of a site that goes to the pool to its possible ownership states.
        self.pooled = {
            value: states
            for op, site in ownership.origins.sites.items()
            if site & ownership.pooled
            for value in buffers(op.results)
            if True in (states := ownership.states_at_birth(value))
        }
        placed = {step.op for stage in self.stages for step in stage.segment.steps}
        for op in ownership.origins.sites:
            if op not in placed:
                raise op.error("makes a buffer in a region that cannot hold a free")
        self._incoming: dict[ir.Value, list[tuple[Crossing, int]]] = {}
        for crossing in self.crossings():
            for receivers in crossing.edge.receivers:
                for position, receiver in enumerate(receivers):
                    self._incoming.setdefault(receiver, []).append((crossing, position))

    def crossings(self) -> Iterator[Crossing]:
        return (crossing for stage in self.stages for crossing in stage.crossings)

    def _stage(self, segment: Segment) -> Stage:
        ownership, liveness = self._ownership, self._ownership.liveness
        deaths = [
            (op, owners)
            for op, dying in liveness.deaths(segment)
            if dying
            and (
                owners := ownership.owners(dying & ~(ownership.consumed_by(op, dying) if op else 0))
            )
        ]
        crossings, at_end = [], liveness.at_end(segment)
        for edge in segment.edges:
            handovers = dict(ownership.handovers(edge))
            dying = [
                t for t in ownership.owners(at_end & ~liveness.kept(edge)) if t not in handovers
            ]
            if edge.targets and not all(edge.receivers) and edge.op.next is None:
                self._refuse_if_used(edge, dying)
            crossings.append(Crossing(edge, list(handovers.items()), dying, self._promised(edge)))
        return Stage(segment, deaths, crossings)

    def _refuse_if_used(self, edge: Edge, dying: list[ir.Value]) -> None:
        if set(dying) & {
            t for v in edge.uses for t in self._ownership.values(self._ownership.needs(v))
        }:
            raise edge.op.error(
                "takes a buffer to where it cannot be followed, so it cannot be freed"
            )

    def _promised(self, edge: Edge) -> list[int]:
        ownership = self._ownership
        if edge.targets or not self._must_own_results:
            return []
        states, by_hand = ownership.edge_states(edge), UNMANAGED | ownership.unmanaged
        return [
            position
            for position in ownership.positions(edge)
            if states[position] != OWNED
            and not ownership.origins.of(edge.sources[position]) & by_hand
        ]

    def asked_flags(self) -> Iterator[ir.Value]:
        """Yield the tokens whose flags a free or a copy depends on directly."""
        yield from self.pooled
        for stage in self.stages:
            yield from (token for _, owners in stage.deaths for token in owners)
            for crossing in stage.crossings:
                yield from crossing.dying
                for token, heirs in crossing.handovers:
                    if heirs[-1].rival is not None:
                        yield from (token, *(heir.rival for heir in heirs if heir.rival))
                for position in crossing.promised:
                    yield from flags_passed(crossing, position)

    def flags_behind(self, receiver: ir.Value) -> Iterator[ir.Value]:
        for crossing, position in self._incoming.get(receiver, ()):
            yield from flags_passed(crossing, position)

    def flags_returned(self, position: int) -> Iterator[ir.Value]:
        for crossing in self.crossings():
            if not crossing.edge.targets:
                yield from flags_passed(crossing, position)


def flags_passed(crossing: Crossing, position: int) -> Iterator[ir.Value]:
    """Yield the tokens whose flags determine the flag of the receiver at `position`."""
    for token, heirs in crossing.handovers:
        if any(heir.position == position for heir in heirs):
            yield from (token, *(heir.rival for heir in heirs if heir.rival))
