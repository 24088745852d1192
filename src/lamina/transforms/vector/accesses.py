"""Rewriting loads and stores as transfers, which lower for any layout and scalable dimension."""

from lamina import ir
from lamina.dialects import arith, memref, vector
from lamina.spec import constant

BLOCK_ACCESSES = vector.Load, vector.MaskedLoad, vector.Store, vector.MaskedStore


def as_transfer(op: vector.Access, b: ir.Builder) -> ir.Op | ir.Value:
    type, mask = op.vector_type, getattr(op, "mask", None)
    if op.base_type.element_type is not type.element_type or type.rank > op.base_type.rank:
        raise ir.Refusal(f"{type} cannot be moved to or from {op.base.type}")
    inside = [True] * type.rank
    if isinstance(op, vector.Storing):
        return vector.TransferWrite.build(op.value, op.base, op.indices, None, inside, mask)
    zero = constant(b, 0, type.element_type)
    value = b(vector.TransferRead.build(op.base, op.indices, type, zero, None, inside, mask))
    return arith.Select(mask, value, op.pass_thru) if isinstance(op, vector.MaskedLoad) else value


def has_adjacent_lanes(op: vector.Access) -> bool:
    """Whether each row of the vector, as it is held in registers, is contiguous in the buffer."""
    type, layout = op.vector_type, memref.type_of(op.base).strided
    if any(type.scalable[:-1]):
        return False
    is_one_lane = type.shape[-1:] in ((), (1,)) and not type.is_scalable
    return is_one_lane or layout is None or layout.strides[-1:] in ((), (1,))
