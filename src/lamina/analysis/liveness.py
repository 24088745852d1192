"""Where buffers are live. A set of them is an int, with a bit for each."""

from collections.abc import Callable, Iterable, Iterator

from lamina import ir
from lamina.analysis.base import Analysis
from lamina.analysis.flow_graph import Edge, FlowGraph, Segment


def members(bits: int) -> Iterator[int]:
    """The positions of the bits that are set, highest first."""
    while bits:
        yield (position := bits.bit_length() - 1)
        bits ^= 1 << position


class Liveness(Analysis):
    """Liveness on a flow graph, in which every edge into a segment keeps the same buffers alive.

    `bit` gives the bit that a value defines, if any, and `needs` the set that a use of a value
    keeps alive.
    """

    def __init__(
        self,
        graph: FlowGraph,
        bit: Callable[[ir.Value], int],
        needs: Callable[[ir.Value], int],
    ) -> None:
        graph.check()
        super().__init__(graph.root)
        self._bit, self._needs = bit, needs
        self._arriving = dict.fromkeys(graph.segments, 0)
        effects = [(segment, *self._summarize(segment)) for segment in reversed(graph.segments)]
        changed = True
        while changed:
            changed = False
            for segment, used, defined in effects:
                arriving = self._arriving[segment]
                for edge in segment.edges:
                    used |= self._kept(edge)
                arriving |= used & ~defined
                for edge in segment.incoming:
                    if len(edge.targets) > 1:
                        arriving |= self._kept(edge)
                changed |= arriving != self._arriving[segment]
                self._arriving[segment] = arriving

    def _summarize(self, segment: Segment) -> tuple[int, int]:
        used = [value for step in segment.steps for value in step.used]
        used += (value for edge in segment.edges for value in edge.uses)
        defined = (*segment.received, *(value for step in segment.steps for value in step.defined))
        return union(map(self._needs, used)), union(map(self._bit, defined))

    def _kept(self, edge: Edge) -> int:
        return union([self._arriving[target] for target in edge.targets])

    def kept(self, edge: Edge) -> int:
        """What stays alive across an edge, apart from the values that receive its sources."""
        self.check()
        return self._kept(edge)

    def at_end(self, segment: Segment) -> int:
        """What is alive just before the op that ends a segment."""
        self.check()
        return union(self._kept(e) | union(map(self._needs, e.uses)) for e in segment.edges)

    def deaths(self, segment: Segment) -> Iterator[tuple[ir.Op | None, int]]:
        """What dies at each step, from the last, and under None what is dead on arrival."""
        live = self.at_end(segment)
        for op, used, results in reversed(segment.steps):
            needed, defined = union(map(self._needs, used)), union(map(self._bit, results))
            yield op, (needed | defined) & ~live
            live = (live | needed) & ~defined
        yield None, (self._arriving[segment] | union(map(self._bit, segment.received))) & ~live


def union(sets: Iterable[int]) -> int:
    total = 0
    for bits in sets:
        total |= bits
    return total
