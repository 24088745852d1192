"""The instructions of SVE that streaming mode lacks, as loops over lanes in the llvm dialect."""

from collections.abc import Callable

from lamina import ir
from lamina.dialects import llvm
from lamina.dialects.llvm.attributes import may_stream
from lamina.lowering import llvm_values as values
from lamina.rewrite import replace
from lamina.spec import SymbolTable

#: Inserts the work of one lane, given its number and the value so far. Gives the next value.
_Step = Callable[[ir.Builder, ir.Value, ir.Value], ir.Value]


def _fold_lanes(
    op: ir.Op, lanes: ir.Value, first: ir.Value, mask: ir.Value | None, step: _Step
) -> ir.Value:
    """Loops, just before the op, over the lanes where the mask is true."""
    assert isinstance(lanes.type, ir.VectorType)
    b, types = ir.Builder.before(op), [ir.I64, first.type]
    count = values.scaled(b, lanes.type.shape[0])
    zero, one = values.constant(b, 0), values.constant(b, 1)
    before, after = op.block, ir.split_block(op)
    head, body, latch = blocks = ir.Block(types), ir.Block(), ir.Block([first.type])
    for block in blocks:
        ir.edit.place_block(block, after.region, after)
    ir.Builder.at_end(before, op.loc).insert(llvm.Br(head, [zero, first]))
    b, (lane, value) = ir.Builder.at_end(head, op.loc), head.arguments
    if mask:
        b.insert(llvm.CondBr(b(llvm.ExtractElement(mask, lane)), body, (), latch, [value]))
    else:
        b.insert(llvm.Br(body, ()))
    b = ir.Builder.at_end(body, op.loc)
    b.insert(llvm.Br(latch, [step(b, lane, value)]))
    b = ir.Builder.at_end(latch, op.loc)
    following = b(llvm.Add(lane, one))
    goes_on = b(llvm.ICmp("ult", following, count))
    b.insert(llvm.CondBr(goes_on, head, [following, *latch.arguments], after, ()))
    return latch.arguments[0]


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
    """An op that is still in a structured region is left for a later conversion."""
    members = root.regions[0].entry.ops if isinstance(root, SymbolTable) else [root]
    for op in (op for each in filter(may_stream, members) for op in reversed(each.walk())):
        is_scalable = any(isinstance(t, ir.VectorType) and t.is_scalable for t in op.operand_types)
        if op.name in _EXPANSIONS and is_scalable and may_stream(op.parent_op):
            _EXPANSIONS[op.name](op)
