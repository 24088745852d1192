"""Inserting new ops."""

from collections.abc import Sequence
from typing import Self

from lamina.ir import edit, surgery
from lamina.ir.base import Type
from lamina.ir.graph import Block, Op, OpT, Region, Value
from lamina.ir.location import UNKNOWN, Location


class Builder:
    """An insertion point, and the location that new ops get. `b(op)` gives the op's value."""

    def __init__(self, block: Block, anchor: Op | None = None, loc: Location = UNKNOWN) -> None:
        self.block = block
        #: New ops go before this one, or at the end of the block.
        self.anchor = anchor
        self.loc = loc

    @classmethod
    def before(cls, op: Op) -> Self:
        return cls(op.block, op, op.loc)

    @classmethod
    def after(cls, op: Op) -> Self:
        return cls(op.block, op.next, op.loc)

    @classmethod
    def after_value(cls, value: Value) -> Self:
        """The first point at which the value exists."""
        return cls.after(value.op) if value.op else cls.at_start(value.block)

    @classmethod
    def at_start(cls, block: Block, loc: Location | None = None) -> Self:
        return cls(block, block.first, loc or block.loc)

    @classmethod
    def at_end(cls, block: Block, loc: Location | None = None) -> Self:
        return cls(block, None, loc or block.loc)

    def insert(self, op: OpT) -> OpT:
        if op.loc is UNKNOWN and self.loc is not UNKNOWN:
            for new in op.walk() if op.regions else (op,):
                if new.loc is UNKNOWN:
                    new.loc = self.loc
        edit.insert(op, self.block, self.anchor)
        return op

    def __call__(self, op: Op) -> Value:
        (result,) = self.insert(op).results
        return result

    def clone(self, op: OpT, mapping: surgery.ValueMap | None = None) -> OpT:
        return self.insert(surgery.clone(op, mapping))

    def clone_body(self, block: Block, arguments: Sequence[Value]) -> list[Value]:
        """Clones a block's ops with values for its arguments, and gives what it would yield."""
        mapping = dict(zip(block.arguments, arguments, strict=True))
        for op in block.ops[:-1]:
            self.clone(op, mapping)
        return [mapping.get(value, value) for value in block.terminator.operands]


def new_body(argument_types: Sequence[Type] = ()) -> Region:
    """A new region with one empty block."""
    return surgery.region_of(Block(argument_types))
