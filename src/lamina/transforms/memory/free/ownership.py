"""Decides which value owns each buffer of a function, and where ownership moves and ends.

A token is a value that may own its buffer, and a set of tokens is an int used as a bit set. `needs`
returns the tokens that may own a value's buffer, which the value keeps alive. When a control-flow
edge forwards a buffer, a token that stays live remains the owner. A token that dies transfers
ownership to the block argument or result that receives its buffer.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from lamina import ir
from lamina.analysis.aliasing import buffers, view_root
from lamina.analysis.flow_graph import Edge, FlowGraph, Segment
from lamina.analysis.liveness import Liveness, members, union
from lamina.dialects import memref
from lamina.spec import CallLike, FunctionLike
from lamina.transforms.memory.free.origins import (
    MANUAL,
    SHIFTED,
    SPECIAL,
    STORED,
    UNMANAGED,
    Origins,
    Returned,
)

OWNED, BORROWED = frozenset([True]), frozenset([False])


class Heir(NamedTuple):
    """A value forwarded along an edge that may have a dying token's buffer, and so inherit it."""

    position: int
    #: How to tell whether the value has the buffer. None means that it certainly does. Another
    #: token is the only other possible owner, so that token's flag decides.
    #: The dying token itself means that the pointers must be compared.
    rival: ir.Value | None


class Ownership:
    """The tokens of one function, with their liveness and their possible ownership states.

    `unmanaged` and `pooled` are the sets of sites whose buffers get no token.
    """

    def __init__(
        self,
        function: FunctionLike,
        graph: FlowGraph,
        origins: Origins,
        unmanaged: int,
        pooled: int,
    ) -> None:
        self.function, self.graph, self.origins = function, graph, origins
        self.unmanaged, self.pooled = unmanaged, pooled & ~unmanaged
        self._managed = origins.all_sites & ~unmanaged & ~pooled
        self.tokens: list[ir.Value] = []
        self._bits: dict[ir.Value, int] = {}
        self._needs: dict[ir.Value, int] = {}
        self._homes: list[Segment] = []
        #: Whether each token owns its buffer: {True}, {False} or both.
        self.states: dict[ir.Value, frozenset[bool]] = {}
        self._find_tokens()
        while True:
            while self._spread_needs(None):
                pass
            self.liveness = Liveness(graph, lambda value: self._bits.get(value, 0), self.needs)
            changed = False
            while self._spread_needs(self.liveness):
                changed = True
            if not changed:
                break
        self._settle_states()

    def needs(self, value: ir.Value) -> int:
        """Return the set of tokens that may own the value's buffer."""
        return self._needs.get(value, 0)

    def values(self, tokens: int) -> list[ir.Value]:
        return [self.tokens[position] for position in members(tokens)][::-1]

    def owners(self, tokens: int) -> list[ir.Value]:
        """Return the tokens of a bit set as values, omitting those that never own their buffer."""
        return [token for token in self.values(tokens) if True in self.states[token]]

    def _find_tokens(self) -> None:
        for segment in self.graph.segments:
            received = [value for value in segment.received if value not in self.origins.derived]
            made = [
                v for step in segment.steps if step.op in self.origins.sites for v in step.defined
            ]
            for value in buffers([*received, *made]):
                own = self.origins.sites.get(value.op) if value.op else None
                if (own or self.origins.of(value)) & self._managed:
                    self._bits[value] = self._needs[value] = 1 << len(self.tokens)
                    self.tokens.append(value)
                    self._homes.append(segment)
                    self.states[value] = self.states_at_birth(value) if own else frozenset()

    def states_at_birth(self, value: ir.Value) -> frozenset[bool]:
        """Return whether the result of a site owns its buffer: {True}, {False} or both."""
        call = value.op
        return (
            self.origins.summary_of(call).results[value.index].states
            if isinstance(call, CallLike)
            else OWNED
        )

    def _add_needs(self, value: ir.Value, tokens: int) -> bool:
        before = self.needs(value)
        if tokens & ~before:
            self._needs[value] = before | tokens
            return True
        return False

    def _spread_needs(self, liveness: Liveness | None) -> bool:
        changed, derived = False, self.origins.derived
        for segment in self.graph.segments:
            made = (value for step in segment.steps for value in step.defined)
            for value in (*segment.received, *made):
                if value in derived:
                    changed |= self._add_needs(value, union(map(self.needs, derived[value])))
                    changed |= self._add_needs(value, self._siblings(value))
            for edge in segment.edges:
                if liveness and edge.sources and all(edge.receivers):
                    changed |= self._spread_across(edge, liveness.kept(edge))
        return changed

    def _siblings(self, value: ir.Value) -> int:
        if not isinstance(call := value.op, CallLike):
            return 0
        siblings = self.origins.summary_of(call).results[value.index].siblings
        return union(self._bits.get(call.results[index], 0) for index in siblings)

    def _spread_across(self, edge: Edge, kept: int) -> bool:
        changed, positions = False, self.positions(edge)
        for token, heirs in self._candidates(edge, positions, kept).items():
            bit = self._bits[token]
            sure = [heir.position for heir in heirs if heir.rival is None]
            if (
                not sure
                and edge.targets
                and self.graph.encloses(self._homes[bit.bit_length() - 1], edge.targets[0])
            ):
                # The token can stay live beside the receiver, which saves a run-time test.
                kept |= bit
                continue
            for receivers in edge.receivers:
                owners = self._bits.get(receivers[sure[0]], 0) if sure else 0
                for heir in heirs:
                    changed |= self._add_needs(receivers[heir.position], owners)
                    if not sure:  # The first heir that has the buffer becomes its owner.
                        owners |= self._bits.get(receivers[heir.position], 0)
        for receivers in edge.receivers:
            for position in positions:
                changed |= self._add_needs(
                    receivers[position], self.needs(edge.sources[position]) & kept
                )
        return changed

    def positions(self, edge: Edge) -> list[int]:
        """Return the positions of the buffers that an edge returns or passes to a used value."""
        return [
            position
            for position, source in enumerate(edge.sources)
            if ir.is_memref(source.type)
            and (
                not edge.targets or any(each and each[position].is_used for each in edge.receivers)
            )
        ]

    def _is_owned(self, value: ir.Value) -> bool:
        """Return whether one of the tokens that the value needs is certain to own its buffer."""
        return not self.origins.of(value) & ~self._managed & ~SHIFTED

    def _candidates(
        self, edge: Edge, positions: Sequence[int], kept: int
    ) -> dict[ir.Value, list[Heir]]:
        found: dict[ir.Value, list[Heir]] = {}
        for position in positions:
            source = edge.sources[position]
            root, needed = view_root(source), self.needs(source)
            is_owned = self._is_owned(source)
            for token in self.values(needed & ~kept):
                others = needed & ~self._bits[token]
                rival: ir.Value | None = token
                if root is token or (is_owned and not others):
                    rival = None
                elif is_owned and others == self._bits.get(root):
                    rival = root
                found.setdefault(token, []).append(Heir(position, rival))
        return found

    def handovers(self, edge: Edge) -> Iterator[tuple[ir.Value, list[Heir]]]:
        """Yield each owner that dies on the edge, with the heirs that may take over its buffer."""
        for token, heirs in self._candidates(
            edge, self.positions(edge), self.liveness.kept(edge)
        ).items():
            if True in self.states[token]:
                sure = [heir for heir in heirs if heir.rival is None]
                yield token, sure[:1] or list(self._until_sure(heirs))

    def _until_sure(self, heirs: Sequence[Heir]) -> Iterator[Heir]:
        """Yield heirs up to the first whose rival never owns, which certainly has the buffer."""
        for heir in heirs:
            if heir.rival and self.states[heir.rival] == BORROWED:
                yield heir._replace(rival=None)
                return
            yield heir

    def edge_states(self, edge: Edge) -> dict[int, frozenset[bool]]:
        """Map each position of an edge to whether its receiver owns: {True}, {False} or both."""
        states = dict.fromkeys(range(len(edge.sources)), BORROWED)
        # For each position, the set of tokens that have it as their first heir.
        inherited = dict.fromkeys(states, 0)
        for token, heirs in self.handovers(edge):
            inherited[heirs[0].position] |= self._bits[token]
            for position, _ in heirs:
                if heirs[0].rival is None and self.states[token] == OWNED:
                    states[position] = OWNED
                elif states[position] != OWNED:
                    states[position] = OWNED | BORROWED
        for position, tokens in inherited.items():
            source = edge.sources[position]
            if tokens and self._is_owned(source) and not self.needs(source) & ~tokens:
                states[position] = OWNED
        return states

    def _settle_states(self) -> None:
        """Compute the states of all tokens, as an optimistic fixed point over the edges."""
        edges = [edge for segment in self.graph.segments for edge in segment.edges if edge.sources]
        changed = True
        while changed:
            changed = False
            for edge in edges:
                for position, states in self.edge_states(edge).items():
                    for receiver in (each[position] for each in edge.receivers if each):
                        if receiver in self.states and not states <= self.states[receiver]:
                            self.states[receiver] |= states
                            changed = True

    def consumed_by(self, op: ir.Op, dying: int) -> int:
        """Return the bit of the dying token that an explicit free releases, or 0 if unclear."""
        if not isinstance(op, memref.Dealloc) or MANUAL in op.attrs:
            return 0
        root = view_root(op.memref)
        is_sole = self.owners(self.needs(op.memref)) in ([], [root])
        return self._bits.get(root, 0) & dying if is_sole else 0

    def unclear_frees(self) -> int:
        """Return the sites whose buffers may reach a free that cannot be matched to one token."""
        freeing = {op for op, _ in self.origins.frees}
        segments = (s for s in self.graph.segments if any(step.op in freeing for step in s.steps))
        clear = {
            op
            for segment in segments
            for op, dying in self.liveness.deaths(segment)
            if op in freeing and op and self.consumed_by(op, dying)
        }
        unclear = self.origins.of_all(value for op, value in self.origins.frees if op not in clear)
        return unclear & self._managed

    def incomparable(self) -> int:
        """Return the sites whose transfer would need to compare a pointer that a view shifted."""
        of, found = self.origins.of, 0
        for edge in (edge for segment in self.graph.segments for edge in segment.edges):
            for token, heirs in self.handovers(edge):
                compared = [
                    view_root(edge.sources[heir.position]) for heir in heirs if heir.rival is token
                ]
                if compared and (of(token) | union(map(of, compared))) & SHIFTED:
                    found |= of(token)
        return found & self._managed

    def returned(self) -> tuple[Returned, ...]:
        results = [Returned()] * len(self.function.signature.results)
        for edge in self.graph.returns:
            states, siblings = self.edge_states(edge), dict[int, set[int]]()
            positions = self.positions(edge)
            for token, heirs in self._candidates(edge, positions, 0).items():
                owners = [heir.position for heir in heirs if heir.rival is None][:1]
                for heir in heirs if True in self.states[token] else ():
                    siblings.setdefault(heir.position, set()).update(
                        owners or (h.position for h in heirs)
                    )
            for position in positions:
                origins = self.origins.of(edge.sources[position])
                seen = origins & (SPECIAL | self.origins.arguments)
                seen |= UNMANAGED * bool(origins & self.unmanaged) | STORED * bool(
                    origins & self.pooled
                )
                others = frozenset(siblings.get(position, ())) - {position}
                results[position] = results[position].joined(
                    Returned(states[position], seen, others)
                )
        return tuple(results)
