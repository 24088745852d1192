"""Inserts reference counting for async handles: tokens, values and groups.

A function borrows its arguments. Every other value owns one reference, which it drops after its
last use. So a reference is added wherever a handle is forwarded to another SSA value.
"""

from collections.abc import Iterable

from lamina import ir
from lamina.analysis.aliasing import buffers
from lamina.dialects import async_, cf
from lamina.dialects.async_ import runtime
from lamina.lowering.tasks.outlining import LAUNCH
from lamina.spec import Branch, CallLike, FunctionLike, RegionBranch, Terminator

_UNLOWERED = (
    *(async_.Execute, async_.Func, async_.Await),
    *(async_.AwaitAll, async_.CreateGroup, async_.AddToGroup),
)
_GIVES_OWNED = (CallLike, RegionBranch, runtime.Create, runtime.CreateGroup)


def require_lowered(root: ir.Op) -> None:
    for op in root.walk():
        if isinstance(op, _UNLOWERED) and LAUNCH not in op.attrs:
            passes = "async-func-to-async-runtime and async-to-async-runtime"
            raise op.error(f"must be lowered first, by {passes}")


def _handles(values: Iterable[ir.Value]) -> list[ir.Value]:
    return [value for value in values if async_.HANDLE.accepts(value.type)]


def _passed_on(op: ir.Op) -> list[ir.Value]:
    if isinstance(op, RegionBranch):
        return _handles(op.operands[index] for index in op.entry_span)
    # What is put in a buffer may be read back at any time, so it is never freed.
    stores = any(async_.HANDLE.accepts(ir.element_type(v.type)) for v in buffers(op.operands))
    return _handles(op.operands) if stores or isinstance(op, Terminator) else []


def _split_edges(op: Branch) -> None:
    """Split each outgoing edge, so that each successor has one predecessor and no arguments."""
    for index, target in enumerate(op.successors):
        ir.edit.place_block(edge := ir.Block(), target.region, target)
        ir.Builder.at_end(edge, op.loc).insert(cf.Br(target, op.flow(index).sources))
        op.set_successor(index, edge, [])


def _ends_of(value: ir.Value) -> list[ir.Op | ir.Block]:
    """Return the ops after which a value is dead, and the blocks at whose start it is dead."""
    home, last = value.block, dict[ir.Block, ir.Op]()
    for user in value.users:
        op = next(op for op in (user, *user.ancestors()) if op.parent_region is home.region)
        if op.block not in last or last[op.block].is_before(op):
            last[op.block] = op
    live_in = {block: None for block in last if block is not home}
    pending = [*live_in]
    while pending:
        for block in pending.pop().predecessors:
            if block is not home and block not in live_in:
                live_in[block] = None
                pending.append(block)
    ends: list[ir.Op | ir.Block] = []
    for block in (home, *live_in):
        if any(successor in live_in for successor in block.successors):
            ends += (successor for successor in block.successors if successor not in live_in)
        else:
            ends.append(last.get(block) or value.op or block)
    return ends


def _after(end: ir.Op | ir.Block) -> ir.Builder:
    if isinstance(end, ir.Block):
        return ir.Builder.at_start(end)
    return ir.Builder.before(end) if isinstance(end, Terminator) else ir.Builder.after(end)


def _count_in(function: FunctionLike) -> None:
    blocks = [block for op in function.walk() for region in op.regions for block in region.blocks]
    arguments = _handles(value for block in blocks for value in block.arguments)
    results = _handles(v for op in function.walk() if LAUNCH not in op.attrs for v in op.results)
    owners = [*(value for value in arguments if value.block is not function.body.entry), *results]
    if not arguments and not results:
        return
    for block in blocks:
        if isinstance(block.last, Branch) and len(block.successors) > 1:
            _split_edges(block.last)
    # References are added first, so that they come before any drop at the same place.
    for op in function.body.walk():
        for value in _passed_on(op):
            ir.Builder.before(op).insert(runtime.AddRef(value, 1))
        if not isinstance(op, _GIVES_OWNED) and LAUNCH not in op.attrs:
            for value in _handles(op.results):
                ir.Builder.after(op).insert(runtime.AddRef(value, 1))
    for value in owners:
        for end in _ends_of(value):
            b = _after(end)
            while isinstance(b.anchor, runtime.AddRef):
                b.anchor = b.anchor.next
            b.insert(runtime.DropRef(value, 1))


def count_references(root: ir.Op) -> None:
    require_lowered(root)
    if not any(root.collect(runtime.Counting)):
        for function in root.collect(FunctionLike):
            if not function.is_declaration:
                _count_in(function)


def cancel_references(root: ir.Op) -> None:
    """Erase each add_ref together with a matching drop_ref that follows it."""
    for added in list(root.collect(runtime.AddRef)):
        op = added.next
        # Skip only add_refs: any other drop_ref might release the same handle through an alias.
        while isinstance(op, runtime.AddRef):
            op = op.next
        is_drop = isinstance(op, runtime.DropRef) and op.count == added.count
        if op and is_drop and op.operands == added.operands:
            ir.edit.erase(op)
            ir.edit.erase(added)
