"""Plans bufferization across control flow.

At an acyclic join, a value may have the place of any incoming value. In a cycle, each loop-carried
tensor gets its own root, under a contract: a carried tensor that is written shares its buffer with
no other, and the buffer of one that is not written is written by nothing else. An edge into the
cycle that would break the contract gets a copy.
"""

from collections.abc import Iterable, Mapping, Sequence

from lamina import ir
from lamina.analysis.dominance import reverse_postorder
from lamina.spec import Branch, Isolated
from lamina.transforms.memory.bufferize.claims import Claim, Ledger
from lamina.transforms.memory.bufferize.demand import Demand
from lamina.transforms.memory.bufferize.places import (
    Place,
    Root,
    first_read_only,
    settle_density,
)
from lamina.transforms.memory.bufferize.plan import Plan
from lamina.transforms.memory.bufferize.roles import Branches, Forward, Publish, Update, tensors
from lamina.transforms.memory.bufferize.writes import Parallel, WritePlanner, named, overwrite

_Live = Mapping[ir.Value, ir.Op]


def plan_unit(
    unit: ir.Op, demand: Demand, arguments: Mapping[ir.Value, Root], copy_before_write: bool
) -> Plan:
    """Plan the regions of one isolated op, given the root buffer of each tensor argument."""
    planner = _Planner(demand, copy_before_write)
    planner.places.update({argument: Place(root) for argument, root in arguments.items()})
    for region in unit.regions:
        planner.region(region)
    planner.settle_releases()
    settle_density(planner.merged)
    return planner.plan


def carried_arguments(op: ir.Op, branches: Branches) -> list[ir.Value]:
    """Return the tensor block arguments of a loop that its operands initialize."""
    flows = [flow for flow in branches.flows if flow.op is op and branches.repeats]
    return [target for flow in flows for target in tensors(flow.targets) if target.op is None]


def cycle_heads(blocks: Sequence[ir.Block]) -> list[ir.Block]:
    """Return the targets of back edges, given blocks in reverse postorder."""
    rank = {block: number for number, block in enumerate(blocks)}
    return [b for b in blocks if any(rank[source] >= rank[b] for source in b.predecessors)]


class _Planner(WritePlanner):
    def region(self, region: ir.Region) -> None:
        blocks = reverse_postorder(region)
        if len(blocks) == 1:
            self._block(blocks[0], {})
        elif blocks:
            self._graph(blocks)

    def _block(self, block: ir.Block, live_out: _Live) -> None:
        for argument in tensors(block.arguments):
            if argument not in self.places:
                self.places[argument] = self._arriving(argument)
        ops = [op for op in block.ops if op in self.demand.roles]
        beyond = [Claim(value, reader) for value, reader in live_out.items()]
        waiting: dict[ir.Value, list[Claim]] = {}
        for claim in [*beyond, *(c for op in reversed(ops) for c in self.demand.claims[op])]:
            if claim.value in self.places:
                self.open(claim)
            else:
                waiting.setdefault(claim.value, []).append(claim)
        for op in ops:
            self._op(op)
            for result in op.results:
                for claim in waiting.pop(result, ()):
                    self.open(claim)
        self.close(beyond)

    def _arriving(self, value: ir.Value) -> Place:
        if value not in self.demand.incoming:
            return Place(Root(0, "an argument of a block that keeps tensors", is_dense=False))
        if all(op.operands[index] in self.undefined for op, index in self.demand.incoming[value]):
            self.undefined.add(value)
        return self.choice(self._incoming(value))

    def _incoming(self, value: ir.Value) -> list[Place]:
        return [self.place_of(*slot).resolved() for slot in self.demand.incoming[value]]

    def _op(self, op: ir.Op) -> None:
        held = self.begin(op)
        if (branches := self.demand.branches(op)) is None:
            if op.regions and not isinstance(op, Isolated):
                self._parallel_regions(op)
        elif branches.repeats:
            self._loop(op, branches)
        else:
            self.close(self.demand.claims[op])
            for region in op.regions:
                self.region(region)
        self.close([*held, *self.demand.claims[op]])
        self.finish(op)
        for result in tensors(op.results):
            if result not in self.places:
                self.places[result] = self._arriving(result)

    def _parallel_regions(self, op: ir.Op) -> None:
        outer, self.parallel = self.parallel, Parallel(op, self.clock)
        for update in self.demand.roles_of(op, Update):
            if shared := update.inside:
                # Only a parallel insertion shows which part of the tensor an iteration owns.
                has_part = any(self.demand.roles_of(user, Publish) for user in shared.users)
                read_only = None if has_part else f"what all trips of {named(op)} share"
                self.places[shared] = Place(Root(self.clock, read_only, is_dense=False))
        for region in op.regions:
            self.region(region)
        self.parallel = outer

    def _loop(self, op: ir.Op, branches: Branches) -> None:
        carried = carried_arguments(op, branches)
        entries = [f for f in self.demand.roles_of(op, Forward) if f.target.op is None]
        held = [
            self.take(op, overwrite(entry.operand, entry.target))
            for entry in entries
            if entry.target in self.demand.written
        ]
        held += [
            self.pin(op, entry.operand, "carries")
            for entry in entries
            if entry.target not in self.demand.written and entry.target in self.demand.read
        ]
        self.clock += 1
        self.loop_starts[op] = self.clock
        self._open_cycle(carried)
        for region in op.regions:
            self.region(region)
        del self.loop_starts[op]
        exits = {source for v in carried for source, _ in self.demand.incoming[v]} - {op}
        for exit in exits:
            self._honour_contract(exit, carried, self.demand.captured[op])
        self.close(held)
        self._close_cycle(carried)
        same_edges = {frozenset(self.demand.incoming[v]): v for v in carried}
        for result in tensors(op.results):
            if twin := same_edges.get(frozenset(self.demand.incoming[result])):
                self.places[result] = self.places[twin].resolved()

    def _graph(self, blocks: Sequence[ir.Block]) -> None:
        read, used = self.demand.live_in(blocks)
        heads = {
            head: [argument for argument in head.arguments if argument in self.demand.incoming]
            for head in cycle_heads(blocks)
        }
        self.clock += 1
        for carried in heads.values():
            self._open_cycle(carried)
        for block in blocks:
            successors = dict.fromkeys(block.successors)
            self._block(block, {v: op for target in successors for v, op in read[target].items()})
            branch = block.last
            if isinstance(branch, Branch) and branch in self.demand.roles:
                for number, target in enumerate(branch.successors):
                    if heads.get(target):
                        span = branch.successor_span(number)
                        self._honour_contract(branch, heads[target], used[target], span)
        for carried in reversed(heads.values()):
            self._close_cycle(carried)

    def _open_cycle(self, carried: Iterable[ir.Value]) -> None:
        for argument in carried:
            is_own = argument in self.demand.written
            read_only = None if is_own else "a tensor that a loop only borrows"
            self.places[argument] = Place(Root(self.clock, read_only))

    def _honour_contract(
        self, op: ir.Op, carried: Sequence[ir.Value], used: _Live, span: range | None = None
    ) -> None:
        """Add the copies that one edge into a cycle needs to keep the module's contract.

        `used` holds the other tensors that the cycle uses, which may alias the carried ones.
        """
        targets, written = set(carried), self.demand.written
        edge = [
            forward
            for forward in self.demand.roles_of(op, Forward)
            if forward.target in targets and (span is None or forward.operand in span)
        ]
        rivals, writers = Ledger(), Ledger()
        for value, user in used.items():
            rivals.open(Claim(value, user, action="uses"), self.places[value])
            if value in written:
                writers.open(Claim(value, user, action="uses"), self.places[value])
        held = []
        # Of two operands that share a buffer, the one passed back to its own argument avoids the
        # copy.
        edge.sort(key=lambda f: self.place_of(op, f.operand) != self.places[f.target])
        for index, target in edge:
            place = self.place_of(op, index)
            is_own = target in written
            if claim := (rivals if is_own else writers).hit_by(place):
                passing = f"{named(op)} passes on a buffer that {named(claim.op)} {claim.action}"
                self.copy(op, index, f"{passing}, and one of the two is written")
            elif is_own:
                held.append(self.take(op, overwrite(index)))
            for ledger in (rivals, writers) if is_own else (rivals,):
                ledger.open(Claim(target, op, action="also passes"), self.place_of(op, index))
        self.close(held)

    def _close_cycle(self, carried: Sequence[ir.Value]) -> None:
        """Link the root of each carried tensor to the places that flow into it."""
        roots = [self.places[argument].root for argument in carried]
        sources = [
            [place for place in dict.fromkeys(self._incoming(argument)) if place != Place(root)]
            for argument, root in zip(carried, roots, strict=True)
        ]
        read_only = list(map(first_read_only, sources))
        family = object()
        for root, places, restriction in zip(roots, sources, read_only, strict=True):
            root.family = None if root.read_only else family
            root.read_only = restriction
            if len(places) > 1:
                self.add_sources(root, places)
        for argument, root, places in zip(carried, roots, sources, strict=True):
            root.birth = min(place.root.birth for place in places)
            if len(places) == 1:
                root.binding, root.sources = places[0], places
                self.merged.append(root)
                if root.group.group_size > 1:
                    self.ledger.join(root, places[0].root)
            if root.escapes:
                claim = Claim(argument, self.demand.incoming[argument][0][0], action="gives away")
                for place in places:
                    self.mark_escaped(place.root, claim)
