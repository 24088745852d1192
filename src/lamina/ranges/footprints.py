"""Which elements of a buffer an access may touch, and whether two accesses are disjoint."""

from typing import NamedTuple

from lamina import ir
from lamina.dialects import memref, vector
from lamina.dialects._shaped.extents import ranked, stated_size
from lamina.dialects.vector.base import UNIT_DIM, dims_of
from lamina.ranges.bounds import Bounds
from lamina.spec import constant_int

#: The first and the last index along a dimension. None means that this end is unbounded.
_Range = tuple[ir.AffineExpr | None, ir.AffineExpr | None]


class _Footprint(NamedTuple):
    buffer: ir.Value
    ranges: list[_Range]


def _accessed(indices: Bounds, op: ir.Op, buffer: ir.Value) -> list[_Range]:
    if isinstance(op, vector.Transfer) and op.base is buffer:
        along = dict(zip(op.permutation_map.positions, dims_of(op.vector_type), strict=False))
        starts = [indices.expr(index) for index in op.indices]
        lanes = [along.get(dim, UNIT_DIM) for dim in range(len(starts))]
        return [
            (start, None if dim.is_scalable else start + (dim.size - 1))
            for start, dim in zip(starts, lanes, strict=True)
        ]
    if isinstance(op, memref.Load | memref.Store) and op.memref is buffer:
        return [(indices.expr(index),) * 2 for index in op.indices]
    return [(None, None)] * ranked(buffer).rank


def _footprint(indices: Bounds, op: ir.Op, buffer: ir.Value) -> _Footprint:
    """Return the elements that an op may access, in the buffer behind all subviews and casts."""
    ranges = _accessed(indices, op, buffer)
    while isinstance(view := buffer.op, memref.SubView | memref.Cast | memref.AssumeAlignment):
        if not isinstance(view.operands[0].type, ir.MemRefType):
            break
        buffer = view.operands[0]
        if isinstance(view, memref.SubView):
            inner, ranges = dict(zip(view.kept_dims, ranges, strict=True)), []
            for dim, (offset, size, step) in enumerate(zip(*view.box, strict=True)):
                first, last = inner.get(dim, (None, None))
                start, stride = indices.expr(offset), constant_int(step) or 0
                last = last or indices.expr(size) - 1
                ends = start + (first or 0) * stride, start + last * stride
                ranges.append(ends if stride > 0 else (None, None))
    return _Footprint(buffer, ranges)


def _has_distinct_elements(type: ir.Type) -> bool:
    """Whether the type is strided, and its static strides map no two indices to one element."""
    assert isinstance(type, ir.MemRefType)
    if type.strided is None:
        return False
    dims = zip(type.strided.strides, type.shape, strict=True)
    reach = 1
    for stride, size in sorted((abs(s), n) for s, n in dims if s != ir.DYNAMIC and n != 1):
        if stride < reach:
            return False
        reach += stride * (size - 1 if size > 0 else 1)
    return True


def are_disjoint(op: ir.Op, buffer: ir.Value, other: ir.Op, other_buffer: ir.Value) -> bool:
    """Whether two accesses to views of one buffer are disjoint for all loop iterations."""
    if not all(isinstance(value.type, ir.MemRefType) for value in (buffer, other_buffer)):
        return False
    indices = Bounds()
    mine, theirs = _footprint(indices, op, buffer), _footprint(indices, other, other_buffer)
    if mine.buffer is not theirs.buffer or not _has_distinct_elements(mine.buffer.type):
        return False
    return any(
        last and first and indices.is_at_most(last + 1, first)
        for a, b in zip(mine.ranges, theirs.ranges, strict=True)
        for last, first in ((a[1], b[0]), (b[1], a[0]))
    )


def stays_inside(op: vector.Transfer, dim: int) -> bool:
    """Whether the transfer is known not to pass the end of a dimension of its buffer."""
    indices, size = Bounds(), stated_size(op.base, dim)
    last = _accessed(indices, op, op.base)[dim][1]
    return bool(last and size is not None and indices.is_at_most(last + 1, indices.expr(size)))
