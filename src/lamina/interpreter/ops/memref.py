"""The ops of the memref dialect that allocate, free, read and write."""

from collections.abc import Sequence
from typing import Any

from lamina import ir
from lamina.dialects import llvm, memref
from lamina.interpreter.heap import Buffer, element_of
from lamina.interpreter.machine import Machine, semantics
from lamina.interpreter.ops.scalars import atomic_function
from lamina.interpreter.values import advanced, constant_value


@semantics(memref.Alloc)
def alloc(op: memref.Alloc, m: Machine) -> Buffer:
    return m.heap.allocate_as(op.type, m.all(op.result_sizes), "heap", op.loc)


@semantics(memref.Alloca)
def alloca(op: memref.Alloca, m: Machine) -> Buffer:
    buffer = m.heap.allocate_as(op.type, m.all(op.result_sizes), "stack", op.loc)
    m.stack.append(buffer.allocation)
    return buffer


@semantics(memref.AllocaScope)
def alloca_scope(op: memref.AllocaScope, m: Machine) -> list[Any]:
    with m.allocation_scope(op):
        return m.run(op.body)


# `memref.alloca_scope` becomes these two intrinsics when its region is lowered to blocks.
@semantics(llvm.intrinsic("stacksave"))
def stack_save(op: ir.Op, m: Machine) -> int:
    return len(m.stack)


@semantics(llvm.intrinsic("stackrestore"))
def stack_restore(op: ir.Op, m: Machine) -> None:
    while len(m.stack) > m[op.operands[0]]:
        m.stack.pop().release(op.loc)


@semantics(memref.Realloc)
def realloc(op: memref.Realloc, m: Machine) -> Buffer:
    old = m[op.source]
    new = m.heap.allocate_as(op.result.type, m.all(op.result_sizes), "heap", op.loc)
    kept = old.contents()[: new.shape[0]]
    new._replace(shape=kept.shape).fill_from(kept)
    m.heap.free(old.allocation, op.loc)
    return new


@semantics(memref.Dealloc)
def dealloc(op: memref.Dealloc, m: Machine) -> None:
    m.heap.free(m[op.memref].allocation, op.loc)


@semantics(memref.GetGlobal)
def get_global(op: memref.GetGlobal, m: Machine) -> Buffer:
    symbol = m.symbols.lookup(op, op.symbol)
    assert isinstance(symbol, memref.Global)
    if symbol not in m.globals:
        if symbol.initial_value is None:
            raise op.error(f"needs the external global '@{symbol.sym_name}'")
        type = memref.type_of(op.result)
        buffer = m.globals[symbol] = m.heap.allocate_as(type, type.shape, "global", symbol.loc)
        if isinstance(symbol.initial_value, ir.ElementsAttr):
            buffer.fill_from(constant_value(symbol.initial_value))
        if symbol.constant:
            buffer.allocation.storage = "constant"
    return m.globals[symbol]


@semantics(memref.Load)
def load(op: memref.Load, m: Machine) -> Any:
    return element_of(m[op.memref], m.all(op.indices), op.loc)


@semantics(memref.Store)
def store(op: memref.Store, m: Machine) -> None:
    m[op.memref].store(m.all(op.indices), m.carried(op.value))


@semantics(memref.Copy)
def copy(op: memref.Copy, m: Machine) -> None:
    m[op.target].fill_from(m[op.source].contents())


@semantics(memref.AtomicRMW, memref.GenericAtomicRMW)
def atomic(op: memref.AtomicRMW | memref.GenericAtomicRMW, m: Machine) -> Any:
    buffer, indices = m[op.memref], m.all(op.indices)
    old = element_of(buffer, indices, op.loc)
    if isinstance(op, memref.AtomicRMW):
        buffer.store(indices, atomic_function(op.kind, buffer.element)(old, m.carried(op.value)))
    else:
        buffer.store(indices, m.run(op.body, [old])[0])
    return old


@semantics(memref.Prefetch, memref.DmaWait)
def no_effect(op: ir.Op, m: Machine) -> None:
    """Do nothing: a prefetch is only a hint, and a DMA completes as soon as it starts."""


def _space(buffer: ir.Value) -> int:
    space = memref.type_of(buffer).memory_space
    return space.value if isinstance(space, ir.IntegerAttr) else 0


def transfer(
    m: Machine,
    source: tuple[ir.Value, Sequence[int]],
    target: tuple[ir.Value, Sequence[int]],
    counts: Sequence[ir.Value],
) -> None:
    """Run a DMA. Any stride applies to the slower memory, which has the lower memory space."""
    count, *striding = m.all(counts)
    stride, run = striding or (1, 1)
    if run <= 0:
        raise ir.Error(f"a transfer cannot move {run} elements for each stride")
    is_gather = _space(source[0]) <= _space(target[0])
    origin, destination = m[source[0]], m[target[0]]
    for dense in range(count):
        apart = dense // run * stride + dense % run
        read, written = (apart, dense) if is_gather else (dense, apart)
        element = origin.peek(advanced(origin.shape, source[1], read))
        destination.store(advanced(destination.shape, target[1], written), element)


@semantics(memref.DmaStart)
def dma_start(op: memref.DmaStart, m: Machine) -> None:
    roles = op.transfer
    source, target = ((at.memref, m.all(at.indices)) for at in (roles.source, roles.target))
    transfer(m, source, target, [roles.element_count, *roles.striding])
