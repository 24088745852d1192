"""Expands the SVE instructions that streaming mode lacks into llvm-dialect loops over lanes."""

from collections.abc import Callable, Sequence

from lamina import ir
from lamina.dialects import llvm, vector
from lamina.dialects.llvm.attributes import may_stream
from lamina.lowering.llvm import values
from lamina.rewrite import replace
from lamina.spec import SymbolTable

#: Emits the work of one lane, given its number and the accumulator, and returns the new one.
_Step = Callable[[ir.Builder, ir.Value, ir.Value], ir.Value]


def _fold_lanes(
    op: ir.Op, lanes: ir.Value, first: ir.Value, mask: ir.Value | None, step: _Step
) -> ir.Value:
    """Emit a loop before `op` that folds `step` over the active lanes, starting from `first`."""
    b = ir.Builder.before(op)

    def trip(lane: ir.Value, so_far: Sequence[ir.Value]) -> Sequence[ir.Value]:
        if mask is None:
            return [step(b, lane, so_far[0])]
        active, joined = ir.Block(), ir.Block([first.type])
        for block in active, joined:
            ir.edit.place_block(block, op.block.region, op.block)
        b.insert(llvm.CondBr(b(llvm.ExtractElement(mask, lane)), active, (), joined, so_far))
        b.block = active
        b.insert(llvm.Br(joined, [step(b, lane, so_far[0])]))
        b.block = joined
        return joined.arguments

    return values.loop(b, values.as_value(b, values.lane_count(b, lanes.type)), trip, [first])[0]


def _gather(op: ir.Op) -> None:
    (addresses, mask, *idle), type = op.operands, op.results[0].type

    def load(b: ir.Builder, lane: ir.Value, line: ir.Value) -> ir.Value:
        element = b(llvm.Load(b(llvm.ExtractElement(addresses, lane)), ir.element_type(type)))
        return b(llvm.InsertElement(vector=line, value=element, position=lane))

    first = idle[0] if idle else ir.Builder.before(op)(llvm.Poison(type))
    replace(op, _fold_lanes(op, mask, first, mask, load))


def _scatter(op: ir.Op) -> None:
    line, addresses, mask = op.operands

    def store(b: ir.Builder, lane: ir.Value, same: ir.Value) -> ir.Value:
        b.insert(llvm.Store(*(b(llvm.ExtractElement(each, lane)) for each in (line, addresses))))
        return same

    _fold_lanes(op, mask, line, mask, store)
    ir.edit.erase(op)


def _sum_in_order(op: ir.Op) -> None:
    start, line = op.operands

    def add(b: ir.Builder, lane: ir.Value, total: ir.Value) -> ir.Value:
        return b(llvm.FAdd(total, b(llvm.ExtractElement(line, lane))))

    if "reassoc" not in getattr(op, "fastmath", ()):
        replace(op, _fold_lanes(op, line, start, None, add))


_EXPANSIONS = {
    "llvm.intr.masked.gather": _gather,
    "llvm.intr.masked.scatter": _scatter,
    "llvm.intr.vector.reduce.fadd": _sum_in_order,
}


def expand_for_streaming(root: ir.Op) -> None:
    """Expand scalable gathers, scatters and ordered sums in functions that may be streaming.

    An op that is still in a structured region is left for a later conversion.
    """
    members = root.regions[0].entry.ops if isinstance(root, SymbolTable) else [root]
    for op in (op for each in filter(may_stream, members) for op in reversed(each.walk())):
        is_scalable = any(map(vector.is_scalable, op.operand_types))
        if op.name in _EXPANSIONS and is_scalable and may_stream(op.parent_op):
            _EXPANSIONS[op.name](op)
