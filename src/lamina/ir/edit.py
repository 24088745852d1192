"""The primitives that change IR. Nothing else does.

Each checks its arguments, logs its inverse, and only then makes the change, so an exception at any
point leaves a journal that matches the IR. Unlinked list nodes keep their own pointers: undoing in
reverse order relinks each exactly where it was, which restores the order of uses too.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import Any

from lamina.ir.base import Attribute, Type
from lamina.ir.errors import MisuseError
from lamina.ir.graph import (
    Block,
    ErasedBlock,
    ErasedOp,
    ErasedValue,
    Op,
    Region,
    Use,
    Used,
    Value,
)
from lamina.ir.journal import OPEN_JOURNAL, EditKind


def insert(op: Op, block: Block, before: Op | None = None) -> None:
    """Puts a new op before another, or at the end, and makes it a user of its operands."""
    if op.parent is not None:
        raise MisuseError(f"{op!r} is already inserted")
    _check_anchor(block, before)
    _check_alive(op.operands + op.successors)
    _log(block.parent, "inserted", op, (), partial(_undo_insert, op, block))
    append_unlogged(op, block, before)


def _undo_insert(op: Op, block: Block) -> None:
    _unlink(block, op)
    _drop_uses(op.operands, op.operand_uses)
    _drop_uses(op.successors, op.successor_uses)
    op.parent = op.prev = op.next = None


def append_unlogged(op: Op, block: Block, before: Op | None = None) -> None:
    """`insert` for the parser, whose IR is all new and refers to nothing outside itself."""
    op.operand_uses = _add_uses(op, op.operands) if op.operands else ()
    if op.successors:
        op.successor_uses = _add_uses(op, op.successors)
    (_link_op if block.is_numbered else _link)(block, op, before)


def move(op: Op, block: Block, before: Op | None = None) -> None:
    if op is before:
        return
    _check_anchor(block, before)
    home, follower = op.block, op.next

    def undo() -> None:
        _unlink(block, op)
        _link_op(home, op, follower)
        _touch(home.parent)

    _log(block.parent, "modified", op, (), undo)
    _touch(home.parent)
    _unlink(home, op)
    _link_op(block, op, before)


def erase(op: Op) -> None:
    """Removes an op with all that is in it. Any later use of them raises."""
    block, follower = op.block, op.next
    if not (op.regions or op.successors or op.is_used):
        _erase_leaf(op, block)
        return
    _bury(block.parent, [op], [], lambda: _unlink(block, op), lambda: _link_op(block, op, follower))


def _erase_leaf(op: Op, block: Block) -> None:
    """What `_bury` does, for the commonest case."""
    operands = op.operands
    _log(block.parent, "erased", None, operands, partial(_revive_leaf, op, type(op), op.next))
    _unlink(block, op)
    _drop_uses(operands, op.operand_uses)
    for result in op.results:
        result.__class__ = ErasedValue
    op.__class__ = ErasedOp


def _revive_leaf(op: Op, cls: type[Op], follower: Op | None) -> None:
    op.__class__ = cls
    _set_class(op.results, Value)
    _restore_uses(op.operands, op.operand_uses)
    _link_op(op.block, op, follower)


def erase_blocks(blocks: Sequence[Block]) -> None:
    """Removes blocks of one region together, so they may refer to each other."""
    if not blocks:
        return
    region = blocks[0].region

    def detach() -> None:
        for block in blocks:
            _unlink(region, block)

    def reattach() -> None:
        for block in reversed(blocks):
            _link(region, block, block.next)

    _bury(region, [op for block in blocks for op in block.ops], list(blocks), detach, reattach)


def _bury(
    region: Region | None,
    ops: list[Op],
    blocks: list[Block],
    detach: Callable[[], None],
    reattach: Callable[[], None],
) -> None:
    for op in ops:  # Grows as it goes.
        for nested in op.regions:
            for block in nested.blocks:
                blocks.append(block)
                ops += block.ops
    values = [result for op in ops for result in op.results]
    values += [argument for block in blocks for argument in block.arguments]
    doomed = set(ops)
    for used in (*values, *blocks):
        use = used.first_use
        while use is not None:
            if use.op not in doomed:
                raise MisuseError(f"cannot erase {used!r}, which {use.op!r} still uses")
            use = use.next
    classes = [type(op) for op in ops]

    def undo() -> None:
        _set_class(values, Value)
        _set_class(blocks, Block)
        for op, cls in zip(reversed(ops), reversed(classes), strict=True):
            op.__class__ = cls
            _restore_uses(op.successors, op.successor_uses)
            _restore_uses(op.operands, op.operand_uses)
        reattach()

    _log(region, "erased", None, tuple([v for op in ops for v in op.operands]), undo)
    detach()
    for op in ops:
        _drop_uses(op.operands, op.operand_uses)
        _drop_uses(op.successors, op.successor_uses)
    _set_class(ops, ErasedOp)
    _set_class(values, ErasedValue)
    _set_class(blocks, ErasedBlock)


def set_operand(op: Op, index: int, value: Value) -> None:
    if op.parent is None:
        set_operands(op, (*op.operands[:index], value, *op.operands[index + 1 :]))
        return
    _check_alive((value,))
    released, use = (op.operands[index],), op.operand_uses[index]
    _log(op.parent.parent, "modified", op, released, partial(_reset_operand, op, *released, use))
    _drop_uses(released, (use,))
    _put_operand(op, value, *_add_uses(op, (value,), index))


def _reset_operand(op: Op, value: Value, use: Use) -> None:
    _drop_uses((op.operands[use.index],), (op.operand_uses[use.index],))
    _restore_uses((value,), (use,))
    _put_operand(op, value, use)


def _put_operand(op: Op, value: Value, use: Use) -> None:
    """The journal keeps no copy of the other operands, of which there may be thousands."""
    operands, uses = list(op.operands), list(op.operand_uses)
    operands[use.index], uses[use.index] = value, use
    op.operands, op.operand_uses = tuple(operands), uses


def set_operands(op: Op, values: Iterable[Value]) -> None:
    _set_references(op, "operands", "operand_uses", tuple(values), op.operands)


def set_successors(op: Op, blocks: Iterable[Block]) -> None:
    _set_references(op, "successors", "successor_uses", tuple(blocks), ())


def _set_references(
    op: Op, field: str, uses_field: str, new: tuple[Used, ...], released: tuple[Value, ...]
) -> None:
    _check_alive(new)
    old, old_uses, is_inserted = getattr(op, field), getattr(op, uses_field), op.parent is not None

    def undo() -> None:
        if is_inserted:
            _drop_uses(new, getattr(op, uses_field))
            _restore_uses(old, old_uses)
        setattr(op, field, old)
        setattr(op, uses_field, old_uses)

    _log_change(op, released, undo)
    setattr(op, field, new)
    if is_inserted:
        _drop_uses(old, old_uses)
        setattr(op, uses_field, _add_uses(op, new))


def set_attrs(op: Op, attrs: Mapping[str, Attribute]) -> None:
    """Replaces all of an op's attributes. The mapping must not change afterwards."""
    old = op.attrs
    _log_change(op, (), lambda: setattr(op, "attrs", old))
    op.attrs = attrs


def set_type(value: Value, type: Type) -> None:
    old, owner = value.type, value.owner
    region = owner.parent_region if isinstance(owner, Op) else owner.parent
    _log(region, "modified", value.op, (), lambda: setattr(value, "type", old))
    value.type = type


def insert_argument(block: Block, index: int, type: Type) -> Value:
    old, argument = block.arguments, Value(type, block, index)
    _log(block.parent, "modified", block.parent_op, (), lambda: _renumber(block, old))
    _renumber(block, (*old[:index], argument, *old[index:]), index)
    return argument


def erase_arguments(block: Block, arguments: Iterable[Value]) -> None:
    old, doomed = block.arguments, set(arguments)
    if any(argument.is_used or argument.owner is not block for argument in doomed):
        raise MisuseError("only a block's own unused arguments can be erased")

    def undo() -> None:
        _set_class(doomed, Value)
        _renumber(block, old)

    _log(block.parent, "modified", block.parent_op, (), undo)
    _renumber(block, tuple(argument for argument in old if argument not in doomed))
    _set_class(doomed, ErasedValue)


def place_block(block: Block, region: Region, before: Block | None = None) -> None:
    """Inserts a new block, or moves one, before another block or to the end."""
    if block is before:
        return
    _check_anchor(region, before)
    home, follower = block.parent, block.next

    def undo() -> None:
        _unlink(region, block)
        block.parent = block.prev = block.next = None
        if home is not None:
            _link(home, block, follower)
            _touch(home)

    _log(region, "other", None, (), undo)
    if home is not None:
        _touch(home)
        _unlink(home, block)
    _link(region, block, before)


def _log(
    region: Region | None,
    kind: EditKind,
    op: Op | None,
    released: tuple[Value, ...],
    undo: Callable[[], None],
) -> None:
    if (journal := OPEN_JOURNAL.get()) is not None:
        journal.append((kind, op, released, undo, region))
    if region is not None:
        region.touch()


def _log_change(op: Op, released: tuple[Value, ...], undo: Callable[[], None]) -> None:
    # An op's own regions count as edited too, since an analysis of the op watches those.
    region = op.regions[0] if op.regions else op.parent_region
    _log(region, "modified", op, released, undo)


def _touch(region: Region | None) -> None:
    if region is not None:
        region.touch()


def _check_anchor(parent: Block | Region, before: Op | Block | None) -> None:
    _ = parent.first  # Raises if the parent is erased.
    if before is not None and before.parent is not parent:
        raise MisuseError("the insertion point has moved to another block or region")


def _check_alive(references: Iterable[Used]) -> None:
    for used in references:
        if used.is_erased:
            raise MisuseError(f"{used!r} was used after it was erased")


def _set_class(objects: Iterable[Any], cls: type) -> None:
    for item in objects:
        item.__class__ = cls


def _renumber(block: Block, arguments: tuple[Value, ...], start: int = 0) -> None:
    block.arguments = arguments
    for index, argument in enumerate(arguments[start:], start):
        argument.index = index


def _link(parent: Any, node: Any, before: Any) -> None:
    """Ops in a block and blocks in a region form the same kind of list."""
    prev = parent.last if before is None else before.prev
    node.parent, node.prev, node.next = parent, prev, before
    if prev is None:
        parent.first = node
    else:
        prev.next = node
    if before is None:
        parent.last = node
    else:
        before.prev = node


def _unlink(parent: Any, node: Any) -> None:
    if node.prev is None:
        parent.first = node.next
    else:
        node.prev.next = node.next
    if node.next is None:
        parent.last = node.prev
    else:
        node.next.prev = node.prev


def _link_op(block: Block, op: Op, before: Op | None) -> None:
    _link(block, op, before)
    if block.is_numbered:
        low = op.prev.order if op.prev else before.order - 2 if before else 0
        high = before.order if before else low + 2
        op.order = (low + high) / 2
        block.is_numbered = low < op.order < high


def _add_uses(op: Op, references: Iterable[Used], index: int = 0) -> list[Use]:
    uses = []
    for used in references:
        use = Use()
        use.op, use.index, use.prev = op, index, None
        use.next = head = used.first_use
        if head is not None:
            head.prev = use
        used.first_use = use
        uses.append(use)
        index += 1
    return uses


def _drop_uses(references: Sequence[Used], uses: Sequence[Use]) -> None:
    for position, use in enumerate(uses):
        if use.prev is None:
            references[position].first_use = use.next
        else:
            use.prev.next = use.next
        if use.next is not None:
            use.next.prev = use.prev


def _restore_uses(references: Sequence[Used], uses: Sequence[Use]) -> None:
    for used, use in zip(reversed(references), reversed(uses), strict=True):
        if use.prev is None:
            used.first_use = use
        else:
            use.prev.next = use
        if use.next is not None:
            use.next.prev = use
