"""The bufferization dialect. A tensor and a buffer that is made from it share no storage."""

from typing import Any

from lamina.dialects import bufferization
from lamina.dialects._shaped.extents import ranked
from lamina.interpreter.heap import Buffer, require_copyable
from lamina.interpreter.machine import Machine, semantics
from lamina.interpreter.ops.shapes import require_shape
from lamina.interpreter.values import uninitialised
from lamina.spec import mixed


@semantics(bufferization.Clone)
def clone(op: bufferization.Clone, m: Machine) -> Buffer:
    contents = m[op.input].contents()
    return m.heap.allocate_as(op.output.type, contents.shape, "heap", op.loc).fill_from(contents)


@semantics(bufferization.Dealloc)
def dealloc(op: bufferization.Dealloc, m: Machine) -> list[int]:
    pairs = zip(op.memrefs, op.conditions, strict=True)
    owned = dict.fromkeys(m[buffer].allocation for buffer, condition in pairs if m[condition])
    retained = [b.allocation if isinstance(b, Buffer) else None for b in m.all_carried(op.retained)]
    for allocation in owned:
        if allocation not in retained:
            m.heap.free(allocation, op.loc)
    return [int(allocation in owned) for allocation in retained]


@semantics(bufferization.AllocTensor)
def alloc_tensor(op: bufferization.AllocTensor, m: Machine) -> Any:
    if op.copy is not None:
        return m[op.copy]
    return uninitialised(m.all(mixed(ranked(op.result).shape, op.dynamic_sizes)))


@semantics(bufferization.DeallocTensor)
def dealloc_tensor(op: bufferization.DeallocTensor, m: Machine) -> None:
    """Do nothing, since the interpreter's tensors have no storage to free."""


@semantics(bufferization.MaterializeInDestination)
def materialize(op: bufferization.MaterializeInDestination, m: Machine) -> list[Any]:
    source, dest = m[op.source], m[op.dest]
    if isinstance(dest, Buffer):
        dest.fill_from(source)
        return []
    require_copyable(source.shape, dest.shape)
    # The op promises that the elements end up in the buffer that the destination stands for.
    if isinstance(origin := op.dest.op, bufferization.ToTensor) and origin.writable:
        m[origin.buffer].fill_from(source)
    return [source]


@semantics(bufferization.ToTensor)
def to_tensor(op: bufferization.ToTensor, m: Machine) -> Any:
    return m[op.buffer].contents()


@semantics(bufferization.ToBuffer)
def to_buffer(op: bufferization.ToBuffer, m: Machine) -> Buffer:
    contents = m[op.tensor]
    require_shape(contents.shape, op.buffer.type)
    buffer = m.heap.allocate_as(op.buffer.type, contents.shape, "tensor", op.loc)
    return buffer.fill_from(contents)
