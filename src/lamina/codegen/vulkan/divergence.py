"""Moves shuffles and subgroup reductions out of divergent control flow, by predication.

These ops become barriers, which all threads of a block must reach. So every thread executes such a
branch or loop, and the ops between the shuffles are guarded by whether the thread is active.
"""

from collections.abc import Sequence
from itertools import groupby

from lamina import ir
from lamina.analysis.dominance import is_always_reached
from lamina.build.loops import Values, loop_nest
from lamina.build.terms import Term
from lamina.codegen.vulkan.writer import unsupported
from lamina.dialects import arith, gpu, memref, scf, ub
from lamina.rewrite import replace
from lamina.spec import Branch, constant

_AMONG_LANES = gpu.Shuffle, gpu.Rotate, gpu.SubgroupBroadcast, gpu.SubgroupReduce
_PER_THREAD = (
    *(gpu.ThreadId, gpu.GlobalId, gpu.LaneId, gpu.SubgroupId, *_AMONG_LANES),
    *(memref.Alloca, memref.AtomicRMW, memref.GenericAtomicRMW),
)


def _controls(op: ir.Op) -> list[ir.Value]:
    """Return the values that decide whether and how often the op's blocks run."""
    if isinstance(op, scf.While):
        return [op.test.condition]
    branches = (block.terminator for region in op.regions for block in region.blocks)
    found = [b.operands[0] for b in branches if isinstance(b, Branch) and len(b.successors) > 1]
    return found + list(op.operands[:3] if isinstance(op, scf.For) else op.operands)


def _may_differ(values: Values) -> bool:
    """Return whether any of the values may differ between the threads of a block."""
    pending, seen = list(values), set[ir.Value]()
    while pending:
        if (value := pending.pop()) in seen or isinstance(value.op, gpu.AllReduce):
            continue
        seen.add(value)
        maker = value.op or value.block.parent_op
        if isinstance(maker, _PER_THREAD):
            return True
        if not value.op and not value.block.is_entry:
            pending += (operand for user in value.block.users for operand in user.operands)
        elif isinstance(maker, gpu.Func):
            if value in maker.private_buffers:
                return True
        elif isinstance(maker, scf.For):
            number = value.index - (not value.op)
            pending += _controls(maker)
            pending += (maker.inits[number], maker.yielded[number]) if number >= 0 else ()
        elif maker:
            exits = (block.terminator for region in maker.regions for block in region.blocks)
            pending += (operand for op in (maker, *exits) for operand in op.operands)
    return False


def _holds_lane_ops(op: ir.Op) -> bool:
    return any(isinstance(inner, _AMONG_LANES) for inner in op.walk())


class _Predicator:
    def __init__(self) -> None:
        self.active: dict[ir.Op, ir.Value] = {}

    def _guard(self, b: ir.Builder, ops: Sequence[ir.Op], active: ir.Value) -> None:
        inside = {inner for op in ops for inner in op.walk()}
        kept = [v for op in ops for v in op.results if not inside.issuperset(v.users)]
        guard = b.insert(scf.If.build(active, [value.type for value in kept], with_else=True))
        for op in ops:
            ir.edit.move(op, guard.then_block)
        for value, result in zip(kept, guard.results, strict=True):
            ir.replace_uses(value, result, lambda use: use.op not in inside)
        ir.Builder.at_end(guard.then_block).insert(scf.Yield(kept))
        otherwise = ir.Builder.at_end(guard.else_region.entry, b.loc)
        otherwise.insert(scf.Yield([otherwise(ub.Poison(value.type)) for value in kept]))

    def _run(self, b: ir.Builder, block: ir.Block, active: Term) -> Values:
        """Move a block's ops to the builder, predicated on `active`, and return what it yields."""
        for holds, group in groupby(block.ops[:-1], _holds_lane_ops):
            if not holds:
                self._guard(b, list(group), active.value)
                continue
            for op in list(group):
                ir.edit.move(op, b.block, b.anchor)
                self.open(op, active.value)
        return block.terminator.operands

    def open(self, op: ir.Op, is_active: ir.Value) -> None:
        """Rewrite an op so that all threads execute it, with `is_active` as the predicate."""
        b = ir.Builder.before(op)
        active = Term(b, is_active)
        if isinstance(op, _AMONG_LANES):
            self.active[op] = is_active
        elif isinstance(op, scf.If):
            holds = Term(b, op.condition)
            yes = self._run(b, op.then_block, active & holds)
            no = self._run(b, op.else_block, active & ~holds) if op.else_block else ()
            replace(op, [b(arith.Select(holds.value, *pair)) for pair in zip(yes, no, strict=True)])
        elif isinstance(op, scf.For):
            replace(op, self._loop(b, op, active))
        elif isinstance(op, scf.While):
            replace(op, self._repetition(b, op, is_active))
        else:
            raise _refusal(op)

    def _repetition(self, b: ir.Builder, op: scf.While, is_active: ir.Value) -> Values:
        """Rewrite an `scf.while` so that all threads iterate until none is active.

        Each thread carries its own predicate and its results through the loop.
        """
        types, blanks = op.result_types, [b(ub.Poison(type)) for type in op.result_types]
        loop = b.insert(scf.While.build([is_active, *blanks, *op.inits], [ir.I1, *types]))

        def run(old: ir.Block, new: ir.Block, given: Values) -> tuple[ir.Builder, Values]:
            for argument, value in zip(old.arguments, given, strict=True):
                ir.replace_uses(argument, value)
            inside = ir.Builder.at_end(new, b.loc)
            found = list(self._run(inside, old, Term(inside, new.arguments[0])))
            ir.edit.erase(old.terminator)
            return inside, found

        runs, *carried = loop.before.entry.arguments
        at, (holds, *passed) = run(op.before.entry, loop.before.entry, carried[len(types) :])
        kept = [at(arith.Select(runs, *pair)) for pair in zip(passed, carried, strict=False)]
        goes_on = at(arith.Select(runs, holds, runs))
        some_do = at(gpu.AllReduce(value=goes_on, kind="or", body=ir.Region()))
        at.insert(scf.Condition(some_do, [goes_on, *kept]))
        at, yielded = run(op.after.entry, loop.after.entry, loop.after.entry.arguments[1:])
        at.insert(scf.Yield([*loop.after.entry.arguments, *yielded]))
        return loop.results[1:]

    def _loop(self, b: ir.Builder, op: scf.For, active: Term) -> Values:
        """Rewrite an `scf.for` so that all threads run for the largest trip count of any thread."""
        lower, upper, step = (Term(b, bound) for bound in (op.lower, op.upper, op.step))
        has_trips = active & lower.compare("ult" if op.is_unsigned else "slt", upper)
        count = (upper - lower - 1).apply(arith.DivUI, has_trips.choose(step, 1)) + 1
        own = has_trips.choose(count.to(ir.I32, unsigned=True), 0)
        most = Term(b, b(gpu.AllReduce(value=own.value, kind="maxui", body=ir.Region())))

        def trip(b: ir.Builder, counters: Values, carried: Values) -> Values:
            number = Term(b, counters[0])
            at = number.to(op.lower.type) * step + lower
            for old, new in zip(op.body.entry.arguments, [at.value, *carried], strict=True):
                ir.replace_uses(old, new)
            goes_on = number.to(ir.I32) < own
            pairs = zip(self._run(b, op.body.entry, goes_on), carried, strict=True)
            found = [b(arith.Select(goes_on.value, *pair)) for pair in pairs]
            ir.edit.erase(op.body.entry.terminator)
            return found

        return loop_nest(b, [(0, most.to(ir.INDEX).value, 1)], trip, op.inits)


def _refusal(op: ir.Op) -> ir.Error:
    first = next(inner for inner in op.walk() if isinstance(inner, _AMONG_LANES))
    return unsupported(first, "where threads may differ, it may lie only in scf.if, for and while")


def make_uniform(kernel: gpu.Func) -> dict[ir.Op, ir.Value]:
    """Make control flow around subgroup ops uniform, and return each moved op's predicate."""
    predicator, pending = _Predicator(), list[ir.Op]([kernel])
    while pending:
        op = pending.pop()
        inner = [e for r in op.regions for b in r.blocks for e in b.ops if _holds_lane_ops(e)]
        if inner and _may_differ(_controls(op)):
            if isinstance(op, scf.If | scf.For | scf.While):
                predicator.open(op, constant(ir.Builder.before(op), 1, ir.I1))
                continue
            for each in inner:
                if not isinstance(op, gpu.Func | scf.ExecuteRegion) or not is_always_reached(
                    each.block
                ):
                    raise _refusal(each)
        pending += inner
    return predicator.active
