"""Keeping part of a loop-carried tensor in a vector, to save a read and a write per iteration."""

from lamina import ir
from lamina.build.loops import stop_carrying
from lamina.dialects import vector
from lamina.dialects._structured import CountedLoop
from lamina.rewrite import define_pass, replace
from lamina.spec import Elementwise, LoopLike, RegionExit, constant_int
from lamina.transforms.loops.invariant_code import hoist_out_of


@define_pass("loop-invariant-subset-hoisting")
def hoist_subsets(root: ir.Op) -> None:
    """Move a transfer_read and transfer_write of one part of a carried tensor out of the loop."""
    for loop in root.walk_inner_first():
        if isinstance(loop, LoopLike):
            hoist_transfers(loop)


def hoist_transfers(loop: LoopLike) -> None:
    """Hoist matching transfer reads and writes of loop-carried tensors out of a loop.

    Invariant code is hoisted first, since the transfers' indices must be defined outside the loop.
    """
    hoist_out_of(loop)
    for index in reversed(range(len(loop.yielded))):
        if isinstance(loop, CountedLoop) and (pair := _transfer_pair(loop, index)):
            loop = _carry_vector(loop, index, *pair)


def _transfer_pair(
    loop: LoopLike, index: int
) -> tuple[vector.TransferRead, vector.TransferWrite] | None:
    """Return a carried tensor's read and write, if they are its only users and can be hoisted."""
    carried, write = loop.iter_args[index], loop.yielded[index].op
    if not isinstance(write, vector.TransferWrite) or write.base is not carried:
        return None
    others = [user for user in carried.users if user is not write]
    if len(others) != 1 or not isinstance(read := others[0], vector.TransferRead):
        return None
    if not write.results[0].has_one_use or not read.parent is write.parent is carried.block:
        return None
    if _footprint(read) != _footprint(write) or any(map(loop.defines, read.operands[1:])):
        return None
    # Masked-off and out-of-bounds lanes are read as padding in each iteration. In a carried vector
    # they would keep their last values, which matters only if they can affect other lanes.
    has_idle_lanes = read.mask is not None or not all(read.in_bounds)
    if has_idle_lanes and not accumulates_into(read.results[0], write.operands[0]):
        return None
    return (read, write) if loop.trip_count or _cannot_fault(read) else None


def _footprint(op: vector.Transfer) -> object:
    return op.indices, op.permutation_map, op.mask, op.in_bounds, op.vector_type


def accumulates_into(value: ir.Value, end: ir.Value) -> bool:
    """Whether each lane of `value` flows only into the same lane of `end`."""
    while value is not end and value.has_one_use:
        (user,) = value.users
        if isinstance(user, LoopLike) and user.yielded and value in user.inits:
            position = user.inits.index(value)
            if not accumulates_into(user.iter_args[position], user.yielded[position]):
                return False
            value = user.results[position]
        elif (isinstance(user, (vector.Contract, vector.OuterProduct)) and user.acc is value) or (
            isinstance(user, Elementwise) and len(user.results) == 1 and user.is_speculatable()
        ):
            value = user.results[0]
        else:
            return False
    return value is end and end.has_one_use


def _cannot_fault(read: vector.TransferRead) -> bool:
    """Whether the read is safe to hoist even out of a loop that never runs."""
    type = read.base.type
    assert isinstance(type, ir.ShapedType)
    lanes = zip(read.vector_type.shape, read.in_bounds, strict=True)
    spans = dict(zip(read.permutation_map.positions, lanes, strict=True))
    for dim, (index, size) in enumerate(zip(read.indices, type.shape, strict=True)):
        start, (length, is_unchecked) = constant_int(index), spans.get(dim, (1, True))
        if start is None or start < 0 or (is_unchecked and start + length > size):
            return False
    return not read.vector_type.is_scalable


def _carry_vector(
    loop: CountedLoop, index: int, read: vector.TransferRead, write: vector.TransferWrite
) -> LoopLike:
    first = ir.Builder.before(loop).clone(read, {read.base: loop.inits[index]})
    extended = loop.with_extra_values(first.result_types, first.results)
    exit, tensor_result = write.block.terminator, extended.results[index]
    assert isinstance(exit, RegionExit)
    exit.set_forwarded([*exit.forwarded, write.operands[0]])
    mapping = {write.operands[0]: extended.results[-1], write.base: extended.inits[index]}
    ir.replace_uses(tensor_result, ir.Builder.after(extended).clone(write, mapping).results[0])
    replace(read, extended.iter_args[-1])
    replace(write, write.base)
    return stop_carrying(extended, [index])
