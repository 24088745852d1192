"""The ops of the memref dialect that make views and take them apart."""

from itertools import pairwise
from typing import Any

from lamina import ir
from lamina.dialects import memref, vector
from lamina.interpreter.heap import Buffer, MemoryFault
from lamina.interpreter.machine import Machine, semantics
from lamina.interpreter.ops.shapes import box_of, reassociated_shape, require_shape, stated_shape
from lamina.interpreter.values import Undefined, size_in_bytes


def _require_layout(buffer: Buffer, type: ir.Type) -> None:
    if not isinstance(type, ir.MemRefType) or type.strided is None or 0 in buffer.shape:
        return
    dims = zip(buffer.shape, buffer.strides, type.strided.strides, strict=True)
    fits = all(size == 1 or claim in (stride, ir.DYNAMIC) for size, stride, claim in dims)
    fits &= type.strided.offset in (buffer.offset, ir.DYNAMIC)
    if not fits or (type.layout is None and not buffer.is_dense):
        layout = f"the strides {list(buffer.strides)} and the offset {buffer.offset}"
        raise ir.Error(f"a buffer with {layout} is not a {type}")


@semantics(memref.Cast, memref.MemorySpaceCast)
def cast(op: memref.Cast | memref.MemorySpaceCast, m: Machine) -> Any:
    buffer = m.carried(op.source)
    if isinstance(buffer, Buffer):
        require_shape(buffer.shape, op.result.type)
        _require_layout(buffer, op.result.type)
    return buffer


@semantics(memref.AssumeAlignment, memref.DistinctObjects)
def promise(op: ir.Op, m: Machine) -> list[Any]:
    return m.all_carried(op.operands)


@semantics(memref.ReinterpretCast)
def reinterpret_cast(op: memref.ReinterpretCast, m: Machine) -> Any:
    shape, strides = tuple(m.all(op.sizes)), tuple(m.all(op.strides))
    return m[op.source]._replace(shape=shape, strides=strides, offset=m[op.offset])


@semantics(memref.SubView)
def subview(op: memref.SubView, m: Machine) -> Any:
    source, kept = m[op.source], op.kept_dims
    try:
        box = box_of(op, m, source.shape)
    except MemoryFault as fault:
        raise source.allocation.fault(fault.message) from None
    return source._replace(
        shape=tuple(box[dim][1] for dim in kept),
        strides=tuple(box[dim][2] * source.strides[dim] for dim in kept),
        offset=source.offset + sum(box[dim][0] * step for dim, step in enumerate(source.strides)),
    )


@semantics(memref.ExpandShape)
def expand_shape(op: memref.ExpandShape, m: Machine) -> Any:
    source = m[op.source]
    shape = reassociated_shape(op, m, source.shape)
    strides = [
        stride * factor
        for group, stride in zip(op.groups, source.strides, strict=True)
        for factor in ir.row_major_strides([shape[dim] for dim in group])
    ]
    return source._replace(shape=shape, strides=tuple(strides or [1] * len(shape)))


@semantics(memref.CollapseShape)
def collapse_shape(op: memref.CollapseShape, m: Machine) -> Any:
    source, strides = m[op.source], []
    for group, stated in zip(op.groups, memref.layout_of(op.type).strides, strict=True):
        dims = [dim for dim in group if source.shape[dim] != 1] or group[:1]
        for outer, inner in pairwise(dims):
            has_gap = source.strides[outer] != source.strides[inner] * source.shape[inner]
            if has_gap and 0 not in source.shape:
                raise op.error(f"cannot merge dimensions with the strides {list(source.strides)}")
        is_free = source.shape[dims[-1]] == 1 and stated != ir.DYNAMIC
        strides.append(stated if is_free else source.strides[dims[-1]])
    return source._replace(shape=reassociated_shape(op, m, source.shape), strides=tuple(strides))


@semantics(memref.Transpose)
def transpose(op: memref.Transpose, m: Machine) -> Any:
    source = m[op.source]
    return source._replace(
        shape=tuple(source.shape[dim] for dim in op.source_dims),
        strides=tuple(source.strides[dim] for dim in op.source_dims),
    )


@semantics(memref.Reshape)
def reshape(op: memref.Reshape, m: Machine) -> Any:
    shape = stated_shape(op, m)
    return m[op.source]._replace(shape=shape, strides=ir.row_major_strides(shape))


def _dense_view(source: Buffer, shift: int, type: ir.Type, shape: tuple[int, ...]) -> Buffer:
    start = source.start + source.offset * size_in_bytes(source.element) + shift
    strides = ir.row_major_strides(shape)
    return Buffer(source.allocation, ir.element_type(type), shape, strides, 0, start)


@semantics(memref.View)
def view(op: memref.View, m: Machine) -> Buffer:
    shape = tuple(m.all(op.result_sizes))
    return _dense_view(m[op.source], m[op.byte_shift], op.result.type, shape)


@semantics(vector.TypeCast)
def type_cast(op: vector.TypeCast, m: Machine) -> Buffer:
    return _dense_view(m[op.source], 0, op.result.type, memref.type_of(op.result).shape)


@semantics(memref.ExtractAlignedPointerAsIndex)
def aligned_pointer(op: memref.ExtractAlignedPointerAsIndex, m: Machine) -> Any:
    source = m.carried(op.source)
    return source if isinstance(source, Undefined) else source.address


@semantics(memref.ExtractStridedMetadata)
def strided_metadata(op: memref.ExtractStridedMetadata, m: Machine) -> list[Any]:
    source = m.carried(op.source)
    if isinstance(source, Undefined):
        return [source] * len(op.results)
    base = source._replace(shape=(), strides=(), offset=0)
    return [base, source.offset, *source.shape, *source.strides]
