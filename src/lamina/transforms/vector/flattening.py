"""Flattening transfers whose scalable dimension is not the last, so they move whole registers."""

from math import prod

from lamina import ir
from lamina.dialects import arith, memref, vector
from lamina.dialects.vector.base import Dim, dims_of, vector_of
from lamina.rewrite import Outcome, Rewriter, RuleSet
from lamina.spec import constant, folded

FLATTENING = RuleSet()


def _flat_type(op: vector.Transfer) -> ir.VectorType | None:
    """Return the vector type with the scalable dimension and all later ones collapsed into one.

    Return None unless those dimensions are contiguous in memory.
    """
    type, base = op.vector_type, memref.type_of(op.base)
    if not any(type.scalable[:-1]) or not op.permutation_map.is_minor_identity:
        return None
    first = vector.lanes_last(type)[-1]
    inner = type.shape[first + 1 :]
    is_whole = base.shape[-len(inner) :] == inner and base.element_type is type.element_type
    strides = base.strided.strides[-len(inner) - 1 :] if base.strided else None
    if op.mask or not all(op.in_bounds) or not is_whole:
        return None
    if strides != ir.row_major_strides(type.shape[first:]) or prod(inner).bit_count() != 1:
        return None
    lanes = Dim(prod(type.shape[first:]), True)
    return vector_of([*dims_of(type)[:first], lanes], type.element_type)


@FLATTENING.add(vector.Transfer)
def _flatten(op: vector.Transfer, rw: Rewriter) -> Outcome:
    if not ir.is_memref(op.base.type) or op.is_masked or (flat := _flat_type(op)) is None:
        return None
    rank = op.base_type.rank
    kept = rank - (op.vector_type.rank - flat.rank) - 1
    groups = [*([dim] for dim in range(kept)), range(kept, rank)]
    base = rw(memref.CollapseShape.build(op.base, groups))
    # The inner dimensions are whole and in bounds, so their indices are 0.
    spacing = constant(rw, prod(op.base_type.shape[kept + 1 :]))
    indices = [*op.indices[:kept], folded(rw, arith.MulI(op.indices[kept], spacing))]
    layout = None, [True] * flat.rank
    if isinstance(op, vector.TransferWrite):
        value = folded(rw, vector.ShapeCast(op.value, flat))
        return vector.TransferWrite.build(value, base, indices, *layout)
    assert isinstance(op, vector.TransferRead)
    read = rw(vector.TransferRead.build(base, indices, flat, op.padding, *layout))
    return vector.ShapeCast(read, op.vector_type)
