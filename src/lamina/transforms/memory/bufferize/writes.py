"""Decides, op by op, whether a write can happen in place or needs a copy of its operand."""

import re
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from lamina import ir
from lamina.analysis.aliasing import viewed
from lamina.dialects import bufferization, memref
from lamina.ir.location import file_position
from lamina.ranges.windows import Window
from lamina.transforms.memory.bufferize.claims import Claim, Ledger
from lamina.transforms.memory.bufferize.demand import Demand, Slot
from lamina.transforms.memory.bufferize.places import Place, Root, first_read_only, with_sources
from lamina.transforms.memory.bufferize.plan import Copy, Plan
from lamina.transforms.memory.bufferize.roles import (
    Escape,
    New,
    Old,
    Publish,
    Release,
    Share,
    Update,
    View,
)

_OP_NAME = re.compile(r'"?([A-Za-z_][\w.]*)')


def named(op: ir.Op) -> str:
    """Describe an op for a message, such as "the 'linalg.matmul' on line 3".

    The name comes from the source text, since a schedule may have turned the op into others.
    """
    loc, at = op.loc, file_position(op.loc)
    written = _OP_NAME.match(loc.source.text, loc.offset) if isinstance(loc, ir.SourceLoc) else None
    return f"the '{written[1] if written else op.name}'" + (f" on line {at.line}" if at else "")


def _storage_of(buffer: ir.Value) -> object:
    while source := viewed(buffer):
        buffer = source
    return buffer.op.symbol if isinstance(buffer.op, memref.GetGlobal) else buffer


class Parallel(NamedTuple):
    """An enclosing op whose regions may run in parallel, and the planner's clock on entering it."""

    op: ir.Op
    start: int


class WritePlanner:
    """Plans one op at a time. The ops must be visited in an order in which they could run."""

    def __init__(self, demand: Demand, copy_before_write: bool) -> None:
        self.demand = demand
        self.plan = Plan(demand)
        self.places = self.plan.places
        self.ledger = Ledger()
        self._always_copies = copy_before_write
        self.clock = 0
        #: The value of `clock` on entry to each loop that is being planned.
        self.loop_starts: dict[ir.Op, int] = {}
        self.parallel: Parallel | None = None
        #: The roots that have sources, and so may alias other roots.
        self.merged: list[Root] = []
        self.undefined: set[ir.Value] = set()
        self._fills: dict[ir.Value, ir.Op] = {}
        self._new_places: dict[Slot, Place] = {}
        self._allocated_in: dict[Root, ir.Block] = {}
        self._releases: list[tuple[ir.Op, Place]] = []
        #: The `to_tensor` ops that use a buffer without copying it, keyed by the underlying
        #: storage.
        self._loans: dict[object, list[bufferization.ToTensor]] = {}

    def place_of(self, op: ir.Op, index: int) -> Place:
        """Return the place of an operand, or that of its copy if one is planned."""
        place = self._new_places.get((op, index)) or self.places.get(op.operands[index])
        if place is None:
            raise op.error("uses a tensor before its definition, so it cannot be bufferized")
        return place

    def open(self, claim: Claim) -> None:
        if claim.value not in self.undefined:
            self.ledger.open(claim, self.places[claim.value])

    def close(self, claims: Iterable[Claim]) -> None:
        for claim in claims:
            self.ledger.close(claim)

    def pin(self, op: ir.Op, index: int, action: str, part: Window | None = None) -> Claim:
        """Open a claim that keeps other writes off an operand's buffer until it is closed."""
        claim = Claim(op.operands[index], op, part=part, action=action)
        return self.ledger.open(claim, self.place_of(op, index))

    def copy(self, op: ir.Op, index: int, reason: str) -> None:
        value = op.operands[index]
        own = [c for c in self.demand.claims[op] if c.op is op and c.operand == index]
        needs_contents = bool(own) and value not in self.undefined
        self.plan.copies[op, index] = Copy(reason, needs_contents, self._fills.get(value))
        self.close(own)
        root = Root(self.clock)
        self._new_places[op, index] = Place(root)
        self._allocated_in[root] = op.block

    def obstacle(
        self, op: ir.Op, place: Place, is_exempt: Callable[[Claim], bool], result: ir.Value | None
    ) -> str | None:
        """Return the reason why the op cannot write to `place`, or None if it can."""
        root = place.root
        if self._always_copies:
            return f"{named(op)} writes to it, and every write was asked to have a copy"
        if root.read_only:
            return f"{named(op)} would write to {root.read_only}"
        if self.parallel and root.birth < self.parallel.start:
            return f"{named(op)} would write to what all trips of {named(self.parallel.op)} share"
        if claim := self.ledger.hit_by(place, is_exempt):
            return f"{named(op)} would overwrite what {named(claim.op)} {claim.action}"
        for loop in map(self.demand.carried.get, [result] if result else op.results):
            if loop and root.birth < self.loop_starts.get(loop, 0):
                return f"{named(op)} would overwrite what the last trip of {named(loop)} passed on"
        return None

    def take(self, op: ir.Op, update: Update) -> Claim:
        """Make an operand safe to write, copying if needed. Return a claim that reserves it."""
        index = update.operand
        place = self.place_of(op, index)
        target = place.view(update.window)

        def is_exempt(claim: Claim) -> bool:
            if claim.op is not op or claim.operand is None:
                return False
            in_step = claim.operand in update.lockstep and self.places[claim.value] == place
            return in_step or claim.operand in (index, update.source)

        reason = self.obstacle(op, target, is_exempt, update.result)
        is_bound = update.is_bound and not self._always_copies
        if reason and is_bound and op.operands[index] not in self.undefined:
            raise op.error(f"cannot keep its destination's buffer: {reason}")
        if reason:
            self.copy(op, index, reason)
        else:
            self.mark_written(place.root)
        return self.pin(op, index, "also writes", update.window)

    def mark_written(self, root: Root) -> None:
        for _ in with_sources(root, "is_written"):
            pass

    def mark_escaped(self, root: Root, claim: Claim) -> None:
        for source in with_sources(root, "escapes"):
            self.ledger.open(Claim(claim.value, claim.op, action=claim.action), Place(source))

    def merge(
        self, places: Sequence[Place], read_only: str | None = None, is_dense: bool = True
    ) -> Place:
        """Return a place with a new root, which at run time may be any of `places`."""
        birth = min([place.root.birth for place in places], default=self.clock)
        root = Root(birth, read_only or first_read_only(places), family=None, is_dense=is_dense)
        self.add_sources(root, places)
        return Place(root)

    def add_sources(self, root: Root, places: Sequence[Place]) -> None:
        root.sources += places
        self.merged.append(root)
        for place in places:
            self.ledger.join(root, place.root)

    def choice(self, places: Iterable[Place]) -> Place:
        distinct = list(dict.fromkeys(places))
        return distinct[0] if len(distinct) == 1 else self.merge(distinct)

    def begin(self, op: ir.Op) -> list[Claim]:
        """Plan the op's writes, and return the claims that stay open while it runs."""
        self.clock += 1
        for index, value in enumerate(op.operands):
            if ir.is_tensor(value.type):
                self.place_of(op, index).root.last_user = op
        if isinstance(op, bufferization.MaterializeInDestination) and not op.results:
            self._write_buffer(op)
        held = []
        for role in self.demand.roles[op]:
            if isinstance(role, Publish):
                self._publish(op, role)
            elif isinstance(role, Update) and not self._is_already_there(op, role):
                held.append(self.take(op, role))
                if role.source is not None:
                    target = self.place_of(op, role.operand).view(role.window)
                    self._separate_source(op, role.source, target, [target])
        return held

    def _write_buffer(self, op: bufferization.MaterializeInDestination) -> None:
        for loan in self._loans.get(_storage_of(op.dest), ()):
            place = self.places[loan.result]
            is_there = op.dest is loan.buffer and self.place_of(op, 0).unreshaped() == place
            if not is_there and self.ledger.hit_by(place):
                self.plan.overwritten.add(loan)

    def _is_already_there(self, op: ir.Op, update: Update) -> bool:
        target = self.place_of(op, update.operand).view(update.window)
        if update.source is None or self.place_of(op, update.source) != target:
            return False
        self.plan.redundant.add(op)
        return True

    def _publish(self, op: ir.Op, role: Publish) -> None:
        target = self.place_of(op, role.dest).view(role.window)
        if self.place_of(op, role.source) == target:
            self.plan.redundant.add(op)
        else:
            self._separate_source(op, role.source, target, [self.places[v] for v in role.shared])

    def _separate_source(
        self, op: ir.Op, index: int, target: Place, written: Iterable[Place]
    ) -> None:
        source = self.place_of(op, index)
        if source.unreshaped() != target and any(map(source.overlaps, written)):
            self.copy(op, index, f"{named(op)} would overwrite its own source")

    def finish(self, op: ir.Op) -> None:
        """Assign places to the results that the op's roles describe."""
        for role in self.demand.roles[op]:
            if isinstance(role, Update) and role.result:
                self.places[role.result] = self.place_of(op, role.operand)
                if role.is_fill:
                    self._fills[role.result] = op
            elif isinstance(role, View):
                source = op.operands[role.operand]
                self.places[role.result] = self.place_of(op, role.operand).view(role.step)
                if source in self.undefined:
                    self.undefined.add(role.result)
                if source in self._fills:
                    self._fills[role.result] = self._fills[source]
            elif isinstance(role, New):
                self._new(op, role)
            elif isinstance(role, Share):
                sources = [self.place_of(op, index) for index in role.operands]
                self._share(role, sources)
            elif isinstance(role, Escape):
                claim = Claim(op.operands[role.operand], op, action="has given away")
                self.mark_escaped(self.place_of(op, role.operand).root, claim)
            elif isinstance(role, Release):
                self._releases.append((op, self.place_of(op, role.operand)))

    def _new(self, op: ir.Op, role: New) -> None:
        root = Root(self.clock if role.is_allocated else 0, role.read_only, is_dense=role.is_dense)
        self.places[role.result] = Place(root)
        if role.is_allocated:
            self._allocated_in[root] = op.block
        elif isinstance(op, bufferization.ToTensor):
            self._loans.setdefault(_storage_of(op.buffer), []).append(op)
        if not role.is_defined:
            self.undefined.add(role.result)

    def _share(self, role: Share, sources: Sequence[Place]) -> None:
        if role.is_exact:
            self.places.update(dict.fromkeys(role.results, self.choice(sources)))
        elif role.results:
            # Each result gets its own root, since the results need not be the same view.
            common = self.merge(sources, role.read_only, role.is_dense)
            self.places.update({result: self.merge([common]) for result in role.results})

    def settle_releases(self) -> None:
        """Find the `dealloc_tensor` ops that can free their buffer, since nothing else uses it."""
        for op, (root, path) in self._releases:
            is_alone = root.group.group_size == 1 and not root.escapes
            is_local = self._allocated_in.get(root) is op.block
            if is_alone and is_local and not path and root.last_user is op:
                self.plan.final_releases.add(op)


def overwrite(operand: int, result: ir.Value | None = None) -> Update:
    """Return an `Update` that models passing an operand's buffer to code that will write it."""
    return Update(operand, result, Old.KEPT)
