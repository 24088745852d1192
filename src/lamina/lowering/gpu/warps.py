"""Works out which lanes of a warp reach an op together.

`activemask` tells only which lanes happen to be running now, and they need not have reconverged
after a branch. So the lanes vote before each `scf` op at which they may diverge.
"""

from functools import reduce

from lamina import ir
from lamina.analysis.dominance import is_always_reached
from lamina.build.terms import Term
from lamina.dialects import gpu, llvm, memref, scf
from lamina.lowering.gpu.subgroups import LANES, existing_lanes
from lamina.spec import constant


def nvvm_intrinsic(b: ir.Builder, name: str, *arguments: ir.Value) -> ir.Value:
    return b(llvm.CallIntrinsic(f"llvm.nvvm.{name}", arguments, ir.I32))


def _vote(members: ir.Value, condition: Term) -> ir.Value:
    return nvvm_intrinsic(condition.b, "vote.ballot.sync", members, condition.value)


class Warp:
    """The `Lanes` primitives for NVIDIA's GPUs. A set of lanes is an i32 bit mask."""

    def __init__(self, kernel: gpu.Func) -> None:
        self._kernel, self._members = kernel, dict[ir.Block, ir.Value]()

    def active(self, b: ir.Builder) -> ir.Value:
        return self._in(b.block)

    def read(self, b: ir.Builder, members: ir.Value, word: ir.Value, lane: ir.Value) -> ir.Value:
        last = constant(b, LANES - 1, ir.I32)
        return nvvm_intrinsic(b, "shfl.sync.idx.i32", members, word, lane, last)

    def _in(self, block: ir.Block) -> ir.Value:
        if block not in self._members:
            self._members[block] = self._find(block)
        return self._members[block]

    def _find(self, block: ir.Block) -> ir.Value:
        op, start = block.parent_op, ir.Builder.at_start(block)
        assert op is not None
        if not block.is_entry:
            is_common = is_always_reached(block)
            return (
                self._in(block.region.entry) if is_common else nvvm_intrinsic(start, "activemask")
            )
        match op:
            case gpu.Func():
                return existing_lanes(start).value
            case scf.ExecuteRegion() | memref.AllocaScope():
                return self._in(op.block)
            case scf.If():
                holds = Term(ir.Builder.before(op), op.condition)
                return _vote(self._in(op.block), holds if block is op.then_block else ~holds)
            case scf.IndexSwitch():
                index = Term(b := ir.Builder.before(op), op.index)
                tests = [index.equals(case) for case in op.cases]
                default = ~reduce(Term.__or__, tests, Term(b, constant(b, 0, ir.I1)))
                return _vote(self._in(op.block), [default, *tests][op.regions.index(block.region)])
            case scf.For():
                return self._in_loop(op)
            case scf.While():
                self._enter_repetition(op)
                return self._members[block]
        return nvvm_intrinsic(start, "activemask")

    def _variable(self, loop: ir.Op, first: ir.Value) -> ir.Value:
        entry = ir.Builder.at_start(self._kernel.body.entry)
        variable = entry(memref.Alloca([], memref=ir.MemRefType((), ir.I32)))
        ir.Builder.before(loop).insert(memref.Store(first, variable, []))
        return variable

    def _in_loop(self, op: scf.For) -> ir.Value:
        lower, end = (
            Term(ir.Builder.before(op), op.lower),
            ir.Builder.before(op.body.entry.terminator),
        )
        enters = lower.compare("ult" if op.is_unsigned else "slt", Term(lower.b, op.upper))
        variable = self._variable(op, _vote(self._in(op.block), enters))
        members = ir.Builder.at_start(op.body.entry)(memref.Load(variable, []))
        left = Term(end, op.upper) - Term(end, op.induction_var)
        end.insert(
            memref.Store(_vote(members, left.compare("ugt", Term(end, op.step))), variable, [])
        )
        return members

    def _enter_repetition(self, op: scf.While) -> None:
        variable, end = self._variable(op, self._in(op.block)), ir.Builder.before(op.test)
        for block in op.before.entry, op.after.entry:
            self._members[block] = ir.Builder.at_start(block)(memref.Load(variable, []))
        staying = _vote(self._members[op.before.entry], Term(end, op.test.condition))
        end.insert(memref.Store(staying, variable, []))
