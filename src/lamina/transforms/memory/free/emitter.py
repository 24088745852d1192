"""Emits the ownership flags, frees and copies of one function."""

from collections.abc import Collection, Mapping, Sequence

from lamina import ir
from lamina.analysis.aliasing import view_root
from lamina.analysis.flow_graph import Edge
from lamina.build.loops import Values, choose, when
from lamina.dialects import arith, bufferization
from lamina.spec import Branch, RegionBranch, RegionExit
from lamina.transforms.memory import buffers
from lamina.transforms.memory.free import flags
from lamina.transforms.memory.free.edges import Free, free_on_edges
from lamina.transforms.memory.free.flags import Flag
from lamina.transforms.memory.free.ownership import OWNED
from lamina.transforms.memory.free.pool import Pool
from lamina.transforms.memory.free.schedule import Crossing, Schedule, Stage
from lamina.transforms.memory.reasons import because


class Emitter:
    """Applies a `Schedule` to its function.

    The schedule refers to the original ops and values, some of which are replaced along the way.
    `now` maps an original value to its current one.
    """

    def __init__(
        self, schedule: Schedule, flagged: Collection[ir.Value], returned: Sequence[int]
    ) -> None:
        self._schedule, self._flagged, self._returned = schedule, flagged, returned
        self._ops: dict[ir.Op, ir.Op] = {}
        self._values: dict[ir.Value, ir.Value] = {}
        self.flags: dict[ir.Value, ir.Value] = {}
        #: For each edge, the positions of the values whose flags it passes as extra operands.
        self._extra: dict[Edge, Sequence[int]] = {}
        self._edge_frees: dict[ir.Block, list[tuple[Branch, int, list[Free]]]] = {}

    def now(self, value: ir.Value) -> ir.Value:
        return self._values.get(value, value)

    def _op(self, op: ir.Op) -> ir.Op:
        return self._ops.get(op, op)

    def note_replacement(
        self, old: ir.Op, results: Values, new: ir.Op, flagged: Mapping[int, ir.Value]
    ) -> None:
        self._ops[old] = new
        self._values.update(zip(results, new.results, strict=False))
        self.flags.update({results[position]: flag for position, flag in flagged.items()})

    def _flag(self, token: ir.Value) -> Flag:
        """Return a token's ownership flag.

        A flag that nothing needs does not exist, and is False.
        """
        states = self._schedule.states.get(token) or self._schedule.pooled.get(token)
        return True if states == OWNED else self.flags.get(token, False)

    def add_flag_values(self) -> None:
        """Add the block arguments and the results of region ops that carry ownership flags."""
        by_holder: dict[ir.Op | ir.Block, list[Edge]] = {}
        for crossing in self._schedule.crossings():
            by_holder.setdefault(crossing.edge.holder, []).append(crossing.edge)
        for holder, edges in by_holder.items():
            groups = {tuple(receivers): None for edge in edges for receivers in edge.receivers}
            positions = sorted(
                {i for group in groups for i, v in enumerate(group) if v in self._flagged}
            )
            if not positions:
                continue
            is_loop = isinstance(holder, RegionBranch) and any(
                map(holder.may_repeat, holder.regions)
            )
            self._extra.update(
                {edge: positions for edge in edges if is_loop or edge.op is not holder}
            )
            if isinstance(holder, ir.Block):
                self.flags.update(
                    {holder.arguments[i]: ir.add_argument(holder, ir.I1) for i in positions}
                )
            elif isinstance(holder, RegionBranch):
                self._extend(holder, positions, is_loop)

    def _extend(self, op: RegionBranch, positions: Sequence[int], is_loop: bool) -> None:
        results, count = op.results, len(positions)
        inputs = {region: op.inputs(region) for region in op.regions if region.first}
        blocks = {region.entry: values for region, values in inputs.items()}
        inits = [flags.as_value(ir.Builder.before(op), False)] * count if is_loop else []
        new = op.with_extra_values([ir.I1] * count, inits)
        pairs = [(results, new.results), *((old, block.arguments) for block, old in blocks.items())]
        for old, extended in pairs:
            for position, flag in zip(positions, extended[-count:], strict=False):
                if position < len(old) and old[position] in self._flagged:
                    self.flags[old[position]] = flag
        self.note_replacement(op, results, new, {})

    def emit(self, pool: Pool | None) -> None:
        if pool:
            for value in self._schedule.pooled:
                self._add_to_pool(pool, value)
        for stage in self._schedule.stages:
            for op, owners in stage.deaths:
                first = self._op(stage.segment.first)
                b = ir.Builder.after(self._op(op)) if op else ir.Builder.before(first)
                for token in owners:
                    flags.free(b, self.now(token), self._flag(token))
            self._leave(stage)
        for target, edges in self._edge_frees.items():
            free_on_edges(target, edges)

    def _add_to_pool(self, pool: Pool, value: ir.Value) -> None:
        buffer, flag = self.now(value), self._flag(value)
        b = ir.Builder.after_value(buffer)
        if isinstance(flag, ir.Value):
            when(b, flag, lambda b: pool.add(b, buffer))
        else:
            pool.add(b, buffer)

    def _leave(self, stage: Stage) -> None:
        op = self._op(stage.crossings[0].edge.op)
        b = ir.Builder.before(op)
        outcomes = [self._hand_over(b, crossing) for crossing in stage.crossings]
        if isinstance(op, arith.Select):
            self._select(b, op, outcomes)
            return
        for crossing, (owned, frees) in zip(stage.crossings, outcomes, strict=True):
            edge = crossing.edge
            positions = self._extra.get(edge, ()) if edge.targets else self._returned
            extra = [flags.as_value(b, owned.get(position, False)) for position in positions]
            for position in crossing.promised:
                _ensure_owned(b, op, edge.span[position], owned.get(position, False))
            if isinstance(op, Branch) and edge.choice is not None:
                if extra:
                    span = op.successor_span(edge.choice)
                    op.set_successor_operands(
                        edge.choice, [*op.operands[span.start : span.stop], *extra]
                    )
                if frees and len(op.successors) > 1:
                    self._edge_frees.setdefault(op.successors[edge.choice], []).append(
                        (op, edge.choice, frees)
                    )
                    continue
            elif extra and isinstance(op, RegionExit):
                op.set_forwarded([*op.forwarded, *extra])
            elif extra and isinstance(op, RegionBranch):
                ir.edit.set_operands(op, [*op.operands[: -len(extra)], *extra])
            for buffer, condition in frees:
                flags.free(b, buffer, condition)

    def _hand_over(self, b: ir.Builder, crossing: Crossing) -> tuple[dict[int, Flag], list[Free]]:
        """Transfer ownership across an edge.

        Return each receiver's flag by position, and the frees.
        """
        owned: dict[int, Flag] = {}
        frees = [(self.now(token), self._flag(token)) for token in crossing.dying]
        for token, heirs in crossing.handovers:
            unclaimed = self._flag(token)
            for position, rival in heirs:
                is_heir: Flag = True
                if rival is token:
                    source = view_root(self.now(crossing.edge.sources[position]))
                    is_heir = flags.same_allocation(b, source, self.now(token))
                elif rival:
                    is_heir = flags.negated(b, self._flag(rival))
                claim = flags.both(b, unclaimed, is_heir)
                owned[position] = flags.either(b, owned.get(position, False), claim)
                unclaimed = flags.both(b, unclaimed, flags.negated(b, is_heir))
            frees.append((self.now(token), unclaimed))
        return owned, [(buffer, condition) for buffer, condition in frees if condition is not False]

    def _select(
        self,
        b: ir.Builder,
        op: arith.Select,
        outcomes: Sequence[tuple[dict[int, Flag], list[Free]]],
    ) -> None:
        if op.result in self._flagged:
            sides = [flags.as_value(b, owned.get(0, False)) for owned, _ in outcomes]
            self.flags[op.result] = b(arith.Select(op.condition, *sides))
        for is_true_side, (_, frees) in zip((True, False), outcomes, strict=True):
            for buffer, condition in frees:
                is_taken = op.condition if is_true_side else flags.negated(b, op.condition)
                flags.free(b, buffer, flags.both(b, is_taken, condition))


def _ensure_owned(b: ir.Builder, exit: ir.Op, index: int, is_owned: Flag) -> None:
    """Make a return pass a copy of its operand whenever the function does not own the buffer."""
    value = exit.operands[index]

    def copy(b: ir.Builder) -> Values:
        reason = "a public function's result must be a buffer of its own"
        if not buffers.always_fits(buffers.row_major(value.type), value.type):
            return [buffers.duplicate(b, value, value.type, reason)]
        return [because(b, reason)(bufferization.Clone.build(value))]

    if isinstance(is_owned, ir.Value):
        ir.edit.set_operand(exit, index, choose(b, is_owned, lambda _: [value], copy)[0])
    elif not is_owned:
        ir.edit.set_operand(exit, index, copy(b)[0])
