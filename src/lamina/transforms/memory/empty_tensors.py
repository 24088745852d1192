"""Rewrites of `tensor.empty` that run before bufferization."""

from functools import reduce

from lamina import ir
from lamina.analysis.dominance import Dominance
from lamina.build.assertions import is_check
from lamina.dialects import bufferization, linalg, tensor
from lamina.dialects._shaped.extents import ranked
from lamina.rewrite import define_pass, replace
from lamina.spec import DestinationStyle, LoopLike

_Destination = tensor.Insertion | bufferization.MaterializeInDestination


def _empty_use(op: ir.Op) -> tuple[ir.Op, int] | None:
    """Follow in-place updates back from the op's source to a use of a `tensor.empty`.

    Return the user and the operand's index, or None if the source has another origin.
    """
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
    # `restrict` promises exclusive access, so it moves from the op to the new `to_tensor`.
    op.update(restrict=False)
    type = ir.TensorType(ranked(op.dest).shape, ir.element_type(op.dest.type))
    return b(bufferization.ToTensor(op.dest, True, True, type))


@define_pass("eliminate-empty-tensors")
def eliminate_empty_tensors(root: ir.Op) -> None:
    """Compute an inserted tensor directly in its destination, rather than in a tensor.empty."""
    dominance, chosen = Dominance(root), dict[tuple[ir.Op, int], _Destination]()
    # A write must not move ahead of the run-time check of the slice that it writes.
    ops, checks = root.walk(), dict[ir.Location, list[ir.Op]]()
    for check in filter(is_check, ops):
        checks.setdefault(check.loc, []).append(check)
    for op in reversed(ops):
        if not isinstance(op, _Destination) or not isinstance(op.dest.type, ir.ShapedType):
            continue
        if ir.is_memref(op.dest.type) and not getattr(op, "restrict", False):
            continue
        use = _empty_use(op)
        if (
            use
            and use[0] is not op
            and all(dominance.is_available(v, use[0]) for v in op.operands[1:])
            and all(
                dominance.precedes(check, use[0]) or not dominance.precedes(check, op)
                for check in checks.get(op.loc, ())
            )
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


def unshare_destinations(root: ir.Op) -> None:
    """Give each op that writes to a shared `tensor.empty` or `linalg.fill` its own clone of it.

    Exporters share one such tensor among many ops, which ties their buffers together. With clones,
    no fill is copied and each buffer's live range is as short as it can be.
    """
    for fill in root.collect(linalg.Fill):
        uses = (
            fill.results[0].uses
            if fill.results and isinstance(fill.outputs[0].op, tensor.Empty)
            else []
        )
        written = [use for use in uses if is_written(use)]
        blocks = {use.op.block for use in uses}
        if (
            written
            and len(blocks) == 1
            and any(isinstance(use.op, tensor.ExtractSlice) for use in uses)
        ):
            # The tiles of one op keep sharing their fill, which only moves to its first user.
            ir.move_before(
                fill, reduce(lambda a, b: a if a.is_before(b) else b, fill.results[0].users)
            )
        else:
            _clone_for(fill, written)
    for empty in root.collect(tensor.Empty):
        is_sliced = any(isinstance(user, tensor.ExtractSlice) for user in empty.result.users)
        if not empty.result.has_one_use and not is_sliced:
            _clone_for(empty, [use for use in empty.result.uses if is_written(use)])


def is_written(use: ir.Use) -> bool:
    """Return whether the use is a destination operand, or an operand of a loop."""
    if isinstance(use.op, DestinationStyle):
        return use.index in use.op.destination_span
    return isinstance(use.op, LoopLike)


def _clone_for(op: ir.Op, uses: list[ir.Use]) -> None:
    for user, index in [(use.op, use.index) for use in uses]:
        ir.edit.set_operand(user, index, ir.Builder.before(user).clone(op).results[0])
    if uses and not op.is_used:
        ir.edit.erase(op)
