"""What to do with `tensor.empty` before bufferization."""

from lamina import ir
from lamina.analysis.dominance import Dominance
from lamina.dialects import bufferization, tensor
from lamina.dialects._shaped.extents import ranked
from lamina.rewrite import define_pass, replace
from lamina.spec import DestinationStyle, LoopLike

_Destination = tensor.Insertion | bufferization.MaterializeInDestination


def _empty_use(op: ir.Op) -> tuple[ir.Op, int] | None:
    """The use of a `tensor.empty` from which updates in place lead to the op's source."""
    index = 0
    while True:
        value = op.operands[index]
        maker = value.op
        if isinstance(maker, tensor.Empty):
            return op, index
        if isinstance(maker, DestinationStyle):
            index = maker.tied_operand(value)
        elif isinstance(maker, LoopLike) and maker.yielded and len(maker.regions) == 1:
            index = len(maker.operands) - len(maker.inits) + value.index
        elif isinstance(maker, tensor.Cast) and isinstance(maker.source.type, ir.TensorType):
            index = 0
        else:
            return None
        op = maker


def _destination_part(b: ir.Builder, op: _Destination) -> ir.Value:
    if isinstance(op, tensor.Insertion):
        return b(tensor.ExtractSlice.build(op.dest, *op.box, shape=ranked(op.source).shape))
    if ir.is_tensor(op.dest.type):
        return op.dest
    # The promise that nothing else reaches the buffer moves to the tensor.
    op.update(restrict=False)
    type = ir.TensorType(ranked(op.dest).shape, ir.element_type(op.dest.type))
    return b(bufferization.ToTensor(op.dest, True, True, type))


@define_pass("eliminate-empty-tensors")
def eliminate_empty_tensors(root: ir.Op) -> None:
    """Compute a tensor that is inserted into another right there, not in a tensor.empty."""
    dominance, chosen = Dominance(root), dict[tuple[ir.Op, int], _Destination]()
    for op in reversed(root.walk()):
        if not isinstance(op, _Destination) or not isinstance(op.dest.type, ir.ShapedType):
            continue
        if ir.is_memref(op.dest.type) and not getattr(op, "restrict", False):
            continue
        use = _empty_use(op)
        if (
            use
            and use[0] is not op
            and all(dominance.is_available(v, use[0]) for v in op.operands[1:])
        ):
            chosen.setdefault(use, op)
    for (user, index), op in chosen.items():
        b, empty = ir.Builder.before(user), user.operands[index]
        part = _destination_part(b, op)
        ir.edit.set_operand(
            user, index, part if part.type is empty.type else b(tensor.Cast(part, empty.type))
        )
        if empty.op and not empty.is_used:
            ir.edit.erase(empty.op)


@define_pass("empty-tensor-to-alloc-tensor")
def empty_to_alloc(root: ir.Op) -> None:
    """Rewrite each tensor.empty as a bufferization.alloc_tensor."""
    for op in root.collect(tensor.Empty):
        replace(op, bufferization.AllocTensor(op.dynamic_sizes, result=op.result.type))
