"""Turns a GPU thread's function into a coroutine, which returns wherever it waits for others.

Such a place is a stop, and has a number. The function takes the stop to resume from, 0 at first,
and returns the next one. Values that are live across a stop are saved in the thread's frame.
"""

from collections.abc import Collection, Iterable, Mapping

from lamina import ir
from lamina.dialects import cf, func, llvm
from lamina.lowering.llvm import values
from lamina.lowering.llvm.types import LLVMTypes, layout_of
from lamina.rewrite.casts import cast
from lamina.spec import OpDef, constant
from lamina.transforms.cleanup.regions import erase_unreachable_blocks

_TYPES = LLVMTypes()


def _hoist_arithmetic(body: ir.Region, head: ir.Block) -> None:
    """Hoist arithmetic on the arguments into `head`, as it is cheaper to recompute than to save."""
    for op in body.walk():
        is_cheap = isinstance(op, OpDef) and op.dialect == "arith" and op.is_speculatable()
        if is_cheap and op.block is not head and all(v.block is head for v in op.operands):
            ir.move_before(op, head.terminator)


def _live_at(value: ir.Value, resumed: Collection[ir.Block]) -> list[ir.Block]:
    seen = {value.block}
    pending = [user.block for user in value.users]
    found = []
    while pending:
        if (block := pending.pop()) not in seen:
            seen.add(block)
            pending += block.predecessors
            found += [block] * (block in resumed)
    return found


def _demote(value: ir.Value, head: ir.Builder) -> ir.Value:
    """Passes a value to its uses through a stack slot, which LLVM turns back into registers."""
    if isinstance(value.op, llvm.Alloca) or isinstance(value.type, ir.UnrankedMemRefType):
        message = "this value points into a thread's stack, which the host back end cannot keep"
        raise ir.Error(f"{message} while the thread waits for others", value.loc)
    uses, type = value.uses, _TYPES(value.type)
    slot, b = values.stack_slot(head, type), ir.Builder.after_value(value)
    b.insert(llvm.Store(cast(b, [value], [type])[0], slot))
    for op, index in [(use.op, use.index) for use in uses if use.op.block is not value.block]:
        b = ir.Builder.before(op)
        ir.edit.set_operand(op, index, cast(b, [b(llvm.Load(slot, type))], [value.type])[0])
    return slot


def _defined_in(blocks: Iterable[ir.Block]) -> Iterable[ir.Value]:
    for block in blocks:
        yield from block.arguments
        yield from (result for op in block.ops for result in op.results)


def make_resumable(
    function: func.Func, stops: Mapping[ir.Op, int], start: ir.Value, frame: ir.Value
) -> int:
    """Make a function return at each of `stops` and resume at `start`. Return the frame's size.

    The body must have no structured control flow. `stops` maps ops to their numbers, and those ops
    are erased.
    """
    body, head = function.body, function.body.entry
    assert head.first is not None
    first = ir.split_block(head.first)
    ir.Builder.at_end(head).insert(cf.Br(first))
    erase_unreachable_blocks(body)
    _hoist_arithmetic(body, head)
    resumed: dict[ir.Block, int] = {}
    for op in reversed(body.walk()):
        if op in stops:
            before, block = op.block, ir.split_block(op)
            ir.Builder.at_end(before, op.loc).insert(cf.Br(block))
            resumed[block] = stops[op]
            ir.edit.erase(op)
    kept: dict[ir.Block, list[tuple[ir.Value, ir.Type]]] = {block: [] for block in resumed}
    live = {value: _live_at(value, resumed) for value in _defined_in(body.blocks[1:])}
    for value, blocks in live.items():
        if blocks:
            slot = _demote(value, ir.Builder.before(head.terminator))
            for block in blocks:
                kept[block].append((slot, _TYPES(value.type)))
    size = 0
    for block, number in resumed.items():
        (jump,) = block.users
        leave, enter, offset = ir.Builder.before(jump), ir.Builder.at_start(block), 0
        for slot, type in kept[block]:
            place = values.offset_by(leave, frame, offset)
            leave.insert(llvm.Store(leave(llvm.Load(slot, type)), place, 1))
            place = values.offset_by(enter, frame, offset)
            enter.insert(llvm.Store(enter(llvm.Load(place, type, 1)), slot))
            offset += layout_of(type).size
        leave.insert(func.Return([constant(leave, number, ir.I32)]))
        ir.edit.erase(jump)
        size = max(size, offset)
    cases = [(number, cf.Edge(block)) for block, number in resumed.items()]
    ir.edit.erase(head.terminator)
    ir.Builder.at_end(head).insert(cf.Switch.build(start, cf.Edge(first), cases))
    return size
