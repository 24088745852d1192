"""A backward analysis that finds which tensors are later read or written."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TypeVar

from lamina import ir
from lamina.ranges.windows import Window
from lamina.spec import Branch, Flow, Isolated
from lamina.transforms.memory.bufferize.claims import Claim
from lamina.transforms.memory.bufferize.roles import (
    Branches,
    Escape,
    Forward,
    Old,
    Publish,
    Read,
    Role,
    Share,
    Update,
    View,
    tensor_operands,
    tensors,
)

RoleT = TypeVar("RoleT", bound=Role)
#: A use, given as the op and the index of its operand.
Slot = tuple[ir.Op, int]
_Edges = dict[ir.Value, list[ir.Value]]


class Demand:
    """The roles, claims and later uses of the tensors in the regions of one isolated op.

    `describe` returns the roles of an op, or None if the op is unknown to bufferization.
    """

    def __init__(self, unit: ir.Op, describe: Callable[[ir.Op], Iterable[Role] | None]) -> None:
        self._describe = describe
        #: The roles of each op that has a tensor as an operand, as a result or in a region.
        self.roles: dict[ir.Op, list[Role]] = {}
        #: The ops that are not bufferized, and so keep their tensor operands and results.
        self.unknown: set[ir.Op] = set()
        #: The operands that control flow forwards to each block argument or result.
        self.incoming: dict[ir.Value, list[Slot]] = {}
        #: The claims of each op, including those of nested ops on tensors defined outside it.
        self.claims: dict[ir.Op, list[Claim]] = {}
        #: The tensors that each op's regions capture, each mapped to one of its users.
        self.captured: dict[ir.Op, dict[ir.Value, ir.Op]] = {}
        self._forwards: dict[ir.Op, list[Role]] = {}
        self._find_roles_in(unit)
        #: Maps each value to the operands whose buffer it may share.
        self._aliased: _Edges = {}
        self.read, self.written = self._propagate()
        #: Maps each tensor whose buffer is passed to the next iteration of a loop to that loop.
        self.carried: dict[ir.Value, ir.Op] = {}
        for op in self.roles:  # Inner ops come first.
            self._find_claims(op)
            self._find_carried(op)

    def roles_of(self, op: ir.Op, kind: type[RoleT]) -> list[RoleT]:
        return [role for role in self.roles.get(op, ()) if isinstance(role, kind)]

    def branches(self, op: ir.Op) -> Branches | None:
        return next(iter(self.roles_of(op, Branches)), None)

    def _find_roles_in(self, holder: ir.Op) -> bool:
        """Record the roles of the ops in `holder`, and return whether it contains tensors."""
        found = False
        for region in holder.regions:
            for block in region.blocks:
                found |= bool(tensors(block.arguments))
                for op in block.ops:
                    found |= self._find_roles(op)
        return found

    def _find_roles(self, op: ir.Op) -> bool:
        has_tensors = bool(tensors(op.operands) or tensors(op.results))
        if not has_tensors and (not op.regions or isinstance(op, Isolated)):
            return False
        roles = self._forwards.pop(op, None) or self._describe(op)
        if roles is None:
            self.unknown.add(op)
            roles = _unknown_roles(op)
        elif isinstance(op, Branch):
            self._add_flows(map(op.flow, range(len(op.successors))))
        roles = [*roles, *self._forwards.pop(op, ())]
        for role in roles:
            if isinstance(role, Branches):
                self._add_flows(role.flows)
        roles += self._forwards.pop(op, ())
        if (not isinstance(op, Isolated) and self._find_roles_in(op)) or has_tensors:
            self.roles[op] = roles
        return op in self.roles

    def _add_flows(self, flows: Iterable[Flow]) -> None:
        for flow in flows:
            for index, target in zip(flow.span, flow.targets, strict=True):
                if ir.is_tensor(target.type):
                    self._forwards.setdefault(flow.op, []).append(Forward(index, target))
                    self.incoming.setdefault(target, []).append((flow.op, index))

    def _propagate(self) -> tuple[set[ir.Value], set[ir.Value]]:
        read: list[ir.Value] = []
        written: list[ir.Value] = []
        contents: _Edges = {}
        for op, roles in self.roles.items():
            for role in roles:
                for result, index in _passed_on(role):
                    self._aliased.setdefault(result, []).append(op.operands[index])
                    if not isinstance(role, Update) or role.old is Old.KEPT:
                        contents.setdefault(result, []).append(op.operands[index])
                if isinstance(role, Publish):
                    read += op.operands[role.source], op.operands[role.dest]
                elif isinstance(role, Update):
                    written.append(op.operands[role.operand])
                    read += [op.operands[role.operand]] * (role.old is Old.READ)
                elif isinstance(role, Read | Escape):
                    read.append(op.operands[role.operand])
        return _reachable(read, contents), _reachable(written, self._aliased)

    def _own_claims(self, op: ir.Op) -> Iterator[Claim]:
        def claim(index: int, part: Window | None = None, hole: Window | None = None) -> Claim:
            return Claim(op.operands[index], op, index, part=part, hole=hole)

        for role in self.roles[op]:
            if isinstance(role, Publish):
                yield from (claim(role.source), claim(role.dest, hole=role.window))
            elif isinstance(role, Read | Escape) or (
                isinstance(role, Update) and role.old is Old.READ
            ):
                yield claim(role.operand)
            elif isinstance(role, Update):
                if role.old is Old.KEPT and role.result in self.read:
                    yield claim(role.operand, hole=role.window)
            else:
                step = role.step if isinstance(role, View) else None
                for result, index in _passed_on(role):
                    if result in self.read:
                        yield claim(index, part=step if isinstance(step, Window) else None)

    def _find_claims(self, op: ir.Op) -> None:
        claims = self.claims[op] = list(self._own_claims(op))
        if not op.regions:
            return
        branches = self.branches(op)
        hoisted: dict[object, Claim] = {}
        captured = self.captured[op] = {}
        for region in op.regions:
            runs_once = branches is not None and not branches.repeats and region.has_one_block
            for inner in (inner for block in region.blocks for inner in block.ops):
                for claim in self.claims.get(inner, ()):
                    if claim.value.block.parent is not region:
                        kept = claim if runs_once else claim.widened()
                        hoisted.setdefault((kept.value, kept.part, kept.hole), kept)
                for value, user in self._uses(inner):
                    if value.block.parent is not region:
                        captured[value] = user
        claims += hoisted.values()

    def _uses(self, op: ir.Op) -> Iterator[tuple[ir.Value, ir.Op]]:
        if op in self.roles:
            yield from ((value, op) for value in tensors(op.operands))
            yield from self.captured.get(op, {}).items()

    def _find_carried(self, loop: ir.Op) -> None:
        branches = self.branches(loop)
        if branches is None or not branches.repeats:
            return
        pending = [v for flow in branches.flows if flow.op is not loop for v in flow.sources]
        seen, outside = set(), set(loop.ancestors())
        while pending:
            value = pending.pop()
            if (
                value not in seen
                and value in self._aliased
                and value.block.parent_op not in outside
            ):
                seen.add(value)
                self.carried.setdefault(value, loop)
                pending += self._aliased[value]

    def live_in(
        self, blocks: Sequence[ir.Block]
    ) -> tuple[dict[ir.Block, dict[ir.Value, ir.Op]], dict[ir.Block, dict[ir.Value, ir.Op]]]:
        """Return two maps of each block's live-in tensors: those read, and those used in any way.

        Each tensor is mapped to one op that reads or uses it.
        """
        ops = [op for block in blocks for op in block.ops if op in self.roles]
        reads = ((op.block, claim.value, claim.op) for op in ops for claim in self.claims[op])
        uses = ((op.block, value, user) for op in ops for value, user in self._uses(op))
        return _spread_backwards(blocks, reads), _spread_backwards(blocks, uses)


def _unknown_roles(op: ir.Op) -> list[Role]:
    operands = tensor_operands(op)
    origin = f"a result of '{op.name}', which keeps tensors"
    return [*map(Read, operands), Share(tensors(op.results), operands, False, origin, False)]


def _passed_on(role: Role) -> list[tuple[ir.Value, int]]:
    """Return each value that may get an operand's buffer, paired with that operand's index."""
    if isinstance(role, Update | View):
        return [(role.result, role.operand)] if role.result else []
    if isinstance(role, Share):
        return [(result, index) for result in role.results for index in role.operands]
    return [(role.target, role.operand)] if isinstance(role, Forward) else []


def _reachable(pending: list[ir.Value], edges: _Edges) -> set[ir.Value]:
    found = set()
    while pending:
        if (value := pending.pop()) not in found:
            found.add(value)
            pending += edges.get(value, ())
    return found


def _spread_backwards(
    blocks: Sequence[ir.Block], uses: Iterable[tuple[ir.Block, ir.Value, ir.Op]]
) -> dict[ir.Block, dict[ir.Value, ir.Op]]:
    live: dict[ir.Block, dict[ir.Value, ir.Op]] = {block: {} for block in blocks}
    predecessors = {block: block.predecessors for block in blocks}
    for start, value, user in uses:
        pending, home = [start], value.block
        while pending:
            block = pending.pop()
            if block is not home and value not in live[block]:
                live[block][value] = user
                pending += predecessors[block]
    return live
