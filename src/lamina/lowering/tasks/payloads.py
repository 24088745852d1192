"""Changing what handles hold, or the handles' own types, throughout a module."""

from collections.abc import Callable
from functools import cache
from typing import Any

from lamina import ir
from lamina.dialects import async_, bufferization, memref
from lamina.dialects._shaped.extents import size
from lamina.dialects.async_ import runtime
from lamina.rewrite import replace
from lamina.spec import as_value


def retype(root: ir.Op, change: Callable[[ir.Type], ir.Type]) -> None:
    """Applies a change to each type, and to the types that it is made of."""

    @cache
    def changed(part: Any) -> Any:
        if isinstance(part, tuple):
            return tuple(map(changed, part))
        if not isinstance(part, ir.Type | ir.TypeAttr):
            return part
        rebuilt = type(part)(*map(changed, part.parameters))
        return change(rebuilt) if isinstance(rebuilt, ir.Type) else rebuilt

    for op in root.walk():
        blocks = (block for region in op.regions for block in region.blocks)
        for value in (*op.results, *(value for block in blocks for value in block.arguments)):
            if changed(value.type) is not value.type:
                ir.edit.set_type(value, changed(value.type))
        for key, attribute in op.attrs.items():
            if isinstance(attribute, ir.TypeAttr) and changed(attribute) is not attribute:
                ir.set_attr(op, key, changed(attribute))


def _buffer_type(type: ir.Type, loc: ir.Location) -> ir.MemRefType:
    if not isinstance(type, ir.TensorType) or type.encoding:
        raise ir.Error(f"a task can share only ranked, dense tensors, not {type}", loc)
    return ir.MemRefType(type.shape, type.element_type)


def bufferize_values(root: ir.Op) -> None:
    """The copy keeps what a task reads apart from any later write in place."""
    for op in root.walk():
        if isinstance(op, runtime.Store) and ir.is_tensor(op.value.type):
            b, type = ir.Builder.before(op), _buffer_type(op.value.type, op.loc)
            sizes = [as_value(b, size(b, op.value, dim)) for dim in type.dynamic_dims]
            buffer = b(memref.Alloc(sizes, memref=type))
            b.insert(bufferization.MaterializeInDestination(op.value, buffer, writable=True))
            op.update(value=buffer)
        elif isinstance(op, runtime.Load) and ir.is_tensor(op.result.type):
            b = ir.Builder.before(op)
            load = runtime.Load(op.storage, _buffer_type(op.result.type, op.loc))
            replace(op, b(bufferization.ToTensor(b(load), restrict=True, result=op.result.type)))

    def with_buffer(type: ir.Type) -> ir.Type:
        payload = async_.payload_of(type)
        if payload is None or not ir.is_tensor(payload):
            return type
        return async_.ValueType(_buffer_type(payload, root.loc))

    retype(root, with_buffer)
