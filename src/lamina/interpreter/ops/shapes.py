"""What the ops on tensors and on memrefs share: sizes, slices and reshapes."""

import math
from collections.abc import Sequence
from typing import Any

from lamina import ir
from lamina.dialects._shaped.extents import DimQuery, RankQuery
from lamina.dialects._shaped.reassociation import Expanding, Reassociating
from lamina.dialects._shaped.slices import Subset
from lamina.interpreter.heap import MemoryFault, elements_of
from lamina.interpreter.machine import Machine, semantics
from lamina.interpreter.values import defined, require_no_negative


@semantics(DimQuery)
def dim(op: DimQuery, m: Machine) -> Any:
    container, index = m.all(op.operands)
    if not 0 <= index < len(container.shape):
        raise op.error(f"asks for dimension {index}, but the rank is {len(container.shape)}")
    return container.shape[index]


@semantics(RankQuery)
def rank(op: RankQuery, m: Machine) -> int:
    return len(m[op.operands[0]].shape)


def require_shape(shape: Sequence[int], type: ir.Type) -> None:
    if isinstance(type, ir.ShapedType) and (
        len(shape) != type.rank or not ir.sizes_agree(shape, type.shape)
    ):
        raise ir.Error(f"a value with the shape {list(shape)} is not a {type}")


def box_of(op: Subset, m: Machine, shape: Sequence[int]) -> list[tuple[int, int, int]]:
    """Return a slice's (offset, size, stride) in each dimension, checked against the shape."""
    box = list(zip(m.all(op.offsets), m.all(op.sizes), m.all(op.strides), strict=True))
    sizes = [size for _, size, _ in box]
    require_no_negative(sizes)
    for dim, (first, size, stride) in enumerate([] if 0 in sizes else box):
        last = first + (size - 1) * stride
        if not (0 <= first < shape[dim] and 0 <= last < shape[dim]):
            where = f"{first} to {last} of dimension {dim}, whose size is {shape[dim]}"
            raise MemoryFault(f"out-of-bounds slice: from {where}")
    return box


def reassociated_shape(op: Reassociating, m: Machine, shape: Sequence[int]) -> tuple[int, ...]:
    expanded = m.all(op.result_sizes) if isinstance(op, Expanding) else shape
    collapsed = tuple(math.prod(expanded[dim] for dim in group) for group in op.groups)
    if not isinstance(op, Expanding):
        return collapsed
    if collapsed != tuple(shape) or min(expanded, default=0) < 0:
        raise op.error(f"cannot split the shape {list(shape)} into {expanded}")
    return tuple(expanded)


def stated_shape(op: ir.Op, m: Machine) -> tuple[int, ...]:
    """Return the checked result shape of a reshape, whose second operand holds the new sizes."""
    source, sizes = m.all(op.operands)
    shape = tuple(map(defined, elements_of(sizes, op.loc).flat))
    if min(shape, default=0) < 0 or math.prod(shape) != math.prod(source.shape):
        raise ir.Error(f"the shape {list(source.shape)} cannot be changed to {list(shape)}")
    require_shape(shape, op.results[0].type)
    return shape
