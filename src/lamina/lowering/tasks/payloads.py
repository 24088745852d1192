"""Bufferizes async values that hold tensors."""

from lamina import ir
from lamina.dialects import async_, bufferization, memref
from lamina.dialects._shaped.extents import size
from lamina.dialects.async_ import runtime
from lamina.lowering.math.retyping import retype
from lamina.rewrite import replace
from lamina.spec import as_value


def _buffer_type(type: ir.Type, loc: ir.Location) -> ir.MemRefType:
    if not isinstance(type, ir.TensorType) or type.encoding:
        raise ir.Error(f"a task can share only ranked, dense tensors, not {type}", loc)
    return ir.MemRefType(type.shape, type.element_type)


def bufferize_values(root: ir.Op) -> None:
    """Give each async value that holds a tensor a buffer with a copy of that tensor.

    The copy protects what a task reads from any later write in place.
    """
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
