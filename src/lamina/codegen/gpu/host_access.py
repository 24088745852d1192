"""Finds where the host might read or write a buffer that is on a device."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from lamina import ir
from lamina.analysis.aliasing import Aliasing, buffers, views_of
from lamina.dialects import func, gpu, memref
from lamina.runtime.gpu.interface import HOST_ACCESS
from lamina.spec import RegionBranch, SymbolResolver

#: A node that stands for all buffers that are stored in memory or passed through an indirect call.
_UNTRACKED = object()
_ELEMENT_ACCESSES = memref.Load, memref.Store, memref.AtomicRMW, memref.GenericAtomicRMW


def is_host_access(op: ir.Op, buffer: ir.Value, symbols: SymbolResolver) -> bool:
    if isinstance(op, _ELEMENT_ACCESSES):
        return op.memref is buffer
    if isinstance(op, func.Call):
        return getattr(symbols.lookup(op, op.callee), "is_declaration", False)
    is_passed_on = isinstance(op, RegionBranch) or op.name.endswith(".yield")
    return op.dialect in ("vector", "linalg", "affine") and not is_passed_on


def refuse_direct_access(allocation: gpu.Alloc, symbols: SymbolResolver) -> None:
    for view in views_of(allocation.memref):
        for user in view.users:
            if is_host_access(user, view, symbols):
                raise user.error(HOST_ACCESS).note("the buffer is allocated here", allocation.loc)


def _flows(op: ir.Op, aliasing: Aliasing, symbols: SymbolResolver) -> Iterator[tuple[object, ...]]:
    """Yield the op's data-flow edges as (source, target) pairs.

    The node `(function, n)` stands for result `n` of a function.
    """
    arguments = (v for region in op.regions for block in region.blocks for v in block.arguments)
    for value in buffers([*op.results, *arguments]):
        yield from ((source, value) for source in aliasing.sources(value))
    match op:
        case func.Call() if isinstance(callee := symbols.lookup(op, op.callee), func.Func):
            yield from (
                () if callee.is_declaration else zip(op.operands, callee.arguments, strict=True)
            )
            yield from (((callee, result.index), result) for result in op.results)
        case func.Return():
            yield from ((value, (op.parent_op, n)) for n, value in enumerate(op.operands))
        case func.Constant() if isinstance(callee := symbols.lookup(op, op.value), func.Func):
            yield from (
                (_UNTRACKED, x) for x in (() if callee.is_declaration else callee.arguments)
            )
            yield from (((callee, n), _UNTRACKED) for n in range(len(callee.signature.results)))
        case func.CallIndirect() | memref.Load():
            yield from ((x, _UNTRACKED) for x in op.operands if isinstance(op, func.CallIndirect))
            yield from ((_UNTRACKED, result) for result in op.results)
        case memref.Store():
            yield op.value, _UNTRACKED


def reached_by(allocations: Sequence[ir.Value], ops: Sequence[ir.Op], root: ir.Op) -> set[ir.Value]:
    """Return the buffers that the allocations may flow to, through branches, calls and memory."""
    aliasing, symbols = Aliasing(root), SymbolResolver()
    targets = defaultdict[object, list[object]](list)
    for op in ops:
        for source, target in _flows(op, aliasing, symbols):
            targets[source].append(target)
    found, pending = set[object](allocations), list[object](allocations)
    for node in pending:  # The loop appends to this worklist.
        pending += (new := [each for each in targets[node] if each not in found])
        found.update(new)
    return {node for node in found if isinstance(node, ir.Value) and ir.is_memref(node.type)}
