"""Larger edits, composed of the primitives in `edit`."""

from collections.abc import Callable, Iterable, Sequence

from lamina.ir import edit
from lamina.ir.base import Attribute, Type
from lamina.ir.graph import Block, Op, OpT, Region, Use, Value

#: What each value of the original stands for in a clone. Cloning adds to it.
ValueMap = dict[Value, Value]


def replace_uses(old: Value, new: Value, where: Callable[[Use], bool] | None = None) -> None:
    if old is new or (only := old.first_use) is None:
        return
    if only.next is None and where is None:
        edit.set_operand(only.op, only.index, new)
        return
    positions: dict[Op, list[int]] = {}
    for use in reversed(old.uses):
        if where is None or where(use):
            positions.setdefault(use.op, []).append(use.index)
    for op, indices in positions.items():
        if len(indices) == 1:
            edit.set_operand(op, indices[0], new)
        else:
            chosen = set(indices)
            edit.set_operands(op, (new if i in chosen else v for i, v in enumerate(op.operands)))


def replace_block_uses(old: Block, new: Block) -> None:
    for op in old.users:
        edit.set_successors(op, (new if block is old else block for block in op.successors))


def set_attr(op: Op, name: str, value: Attribute | None) -> None:
    """Sets one attribute, or with None removes it."""
    attrs = {key: attr for key, attr in op.attrs.items() if key != name}
    edit.set_attrs(op, attrs if value is None else attrs | {name: value})


def add_argument(block: Block, type: Type) -> Value:
    return edit.insert_argument(block, len(block.arguments), type)


def move_before(op: Op, anchor: Op) -> None:
    edit.move(op, anchor.block, anchor)


def move_after(op: Op, anchor: Op) -> None:
    edit.move(op, anchor.block, anchor.next)


def region_of(*blocks: Block) -> Region:
    """A new region that holds the blocks, new ones or another region's."""
    region = Region()
    for block in blocks:
        edit.place_block(block, region)
    return region


def take_region(source: Region) -> Region:
    """A new region with the blocks of `source`, which is left empty."""
    return region_of(*source.blocks)


def inline_region(source: Region, target: Region, before: Block | None = None) -> None:
    for block in source.blocks:
        edit.place_block(block, target, before)


def inline_block(
    source: Block, target: Block, before: Op | None = None, arguments: Sequence[Value] = ()
) -> None:
    """Moves all ops of `source` into `target`, with values for its arguments, and erases it."""
    for argument, value in zip(source.arguments, arguments, strict=True):
        replace_uses(argument, value)
    for op in source.ops:
        edit.move(op, target, before)
    edit.erase_blocks([source])


def split_block(op: Op, argument_types: Sequence[Type] = ()) -> Block:
    """Moves `op` and all after it to a new block, which follows the old one.

    The cost is that of the ops moved, so split a block at many points from its end backwards.
    """
    head, tail = op.block, Block(argument_types)
    edit.place_block(tail, head.region, head.next)
    current: Op | None = op
    while current is not None:
        following = current.next
        edit.move(current, tail)
        current = following
    return tail


def clone(op: OpT, mapping: ValueMap | None = None) -> OpT:
    """A deep copy that is not yet inserted."""
    mapping = {} if mapping is None else mapping
    copy = _clone_shell(op, mapping, {})
    _fill(zip(op.regions, copy.regions, strict=True), mapping)
    return copy


def clone_region(source: Region, mapping: ValueMap | None = None) -> Region:
    copy = Region()
    _fill([(source, copy)], {} if mapping is None else mapping)
    return copy


def _clone_shell(op: OpT, mapping: ValueMap, blocks: dict[Block, Block]) -> OpT:
    copy = type(op).create(
        [mapping.get(operand, operand) for operand in op.operands],
        op.result_types,
        op.attrs,
        [Region() for _ in op.regions],
        [blocks.get(block, block) for block in op.successors],
    )
    copy.loc = op.loc
    mapping.update(zip(op.results, copy.results, strict=True))
    return copy


def _fill(regions: Iterable[tuple[Region, Region]], mapping: ValueMap) -> None:
    pending = list(regions)
    blocks: dict[Block, Block] = {}
    copies: list[tuple[Op, Op, Block]] = []
    for source, target in pending:  # Grows as it goes.
        for block in source.blocks:
            copy = blocks[block] = Block(block.argument_types)
            edit.place_block(copy, target)
            mapping.update(zip(block.arguments, copy.arguments, strict=True))
            copy.argument_locs = {
                mapping[v]: loc for v, loc in block.argument_locs.items() if not v.is_erased
            }
        for block in source.blocks:
            for op in block.ops:
                shell = _clone_shell(op, mapping, blocks)
                copies.append((op, shell, blocks[block]))
                pending += zip(op.regions, shell.regions, strict=True)
    # Operands are settled last, because a use may come before its definition in the text.
    for op, shell, block in copies:
        shell.operands = tuple([mapping.get(operand, operand) for operand in op.operands])
        edit.insert(shell, block)
