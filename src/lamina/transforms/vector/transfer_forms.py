"""Simplifying transfers, by removing their permutations and folding slices and pads into them."""

from lamina import ir
from lamina.dialects import tensor, vector
from lamina.dialects._shaped.slices import Subset
from lamina.dialects.vector.base import shape_of
from lamina.rewrite import Outcome, Rewriter, RuleSet
from lamina.spec import as_value, constant_int
from lamina.transforms.linalg.padding import uniform_padding

PERMUTATIONS, SLICES, PADDED_READS = RuleSet(), RuleSet(), RuleSet()


def is_plain(op: vector.Transfer) -> bool:
    return not op.is_masked and not shape_of(op.base_type.element_type)


@PERMUTATIONS.add(vector.Transfer)
def _move_in_order(op: vector.Transfer, rw: Rewriter) -> Outcome:
    """Put a transfer in its base's dimension order, and transpose or broadcast separately."""
    along, type = op.permutation_map.positions, op.vector_type
    spanned = sorted(dim for dim in along if dim is not None)
    if not is_plain(op) or list(along) == spanned or (op.mask and not spanned):
        return None
    order = [along.index(dim) for dim in spanned]
    fields = {
        "permutation_map": ir.AffineMap.selecting(op.base_type.rank, spanned),
        "in_bounds": [op.in_bounds[dim] for dim in order],
    }
    if isinstance(op, vector.TransferWrite):
        return op.rebuilt(value=vector.transposed(rw, op.value, order), **fields)
    value = rw(op.rebuilt(result=type.select_dims(order), **fields))
    stacked = [dim for dim in range(type.rank) if dim not in order] + order
    if stacked != order:
        value = rw(vector.Broadcast(value, type.select_dims(stacked)))
    return vector.untransposed(rw, value, stacked)


def _in_whole(b: ir.Builder, op: vector.Transfer, slice: Subset) -> dict[str, object]:
    dims = [ir.AffineDim(dim) for dim in slice.kept_dims]
    results = [expr.substitute(dims) for expr in op.permutation_map.results]
    return {
        "base": slice.whole,
        "indices": [as_value(b, index) for index in slice.whole_indices(b, op.indices)],
        "permutation_map": ir.AffineMap.of(len(slice.offsets), results),
    }


@SLICES.add(vector.TransferRead)
def _read_whole(op: vector.TransferRead, rw: Rewriter) -> Outcome:
    slice = op.base.op
    if not isinstance(slice, tensor.ExtractSlice) or not slice.has_unit_strides:
        return None
    return op.rebuilt(**_in_whole(rw, op, slice)) if is_plain(op) and all(op.in_bounds) else None


@SLICES.add(tensor.InsertSlice)
def _write_whole(op: tensor.InsertSlice, rw: Rewriter) -> Outcome:
    write = op.source.op
    if not isinstance(write, vector.TransferWrite) or not op.has_unit_strides:
        return None
    if not is_plain(write) or not write.overwrites_all:
        return None
    return write.rebuilt(result=op.result.type, **_in_whole(rw, write, op))


@PADDED_READS.add(vector.TransferRead)
def _read_before_padding(op: vector.TransferRead, rw: Rewriter) -> Outcome:
    pad = op.base.op
    if not isinstance(pad, tensor.Pad) or not op.is_unconditional or not is_plain(op):
        return None
    spans_all = op.permutation_map.is_permutation
    if not spans_all or pad.nofold or any(constant_int(low) != 0 for low in pad.low):
        return None
    value, checked = uniform_padding(rw, pad), [False] * len(op.in_bounds)
    return value and op.rebuilt(base=pad.source, padding=value, in_bounds=checked)
