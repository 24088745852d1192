"""Cloning and freeing buffers."""

from collections.abc import Sequence
from typing import Self

from lamina import ir
from lamina.spec import (
    ALLOCATE,
    MEMREF,
    READ,
    WRITE,
    Derived,
    OpDef,
    Operand,
    Operands,
    Result,
    Results,
)


class Clone(OpDef, name="bufferization.clone"):
    """A buffer with the contents of another. It may share their storage, so neither is written."""

    input = Operand(MEMREF, READ)
    output = Result(MEMREF, WRITE | ALLOCATE)
    syntax = "$input attr-dict `:` type($input) `to` type($output)"

    @classmethod
    def build(cls, input: ir.Value) -> Self:
        return cls(input, input.type)


class Dealloc(OpDef, name="bufferization.dealloc"):
    """Frees, once each, the buffers whose condition holds and that no retained buffer aliases.

    Each result says whether a retained buffer aliases one of those whose condition holds.
    """

    memrefs = Operands(MEMREF)
    conditions = Operands(ir.I1)
    retained = Operands(MEMREF)
    updated_conditions = Results(Derived(lambda types: [ir.I1] * len(types), "retained"))
    syntax = (
        "(` ` `(` $memrefs^ `:` type($memrefs) `)` `if` ` ` `(` $conditions `)`)? "
        "(`retain` ` ` `(` $retained^ `:` type($retained) `)`)? attr-dict"
    )

    @classmethod
    def build(
        cls,
        memrefs: Sequence[ir.Value],
        conditions: Sequence[ir.Value],
        retained: Sequence[ir.Value] = (),
    ) -> Self:
        return cls(memrefs, conditions, retained)

    def verify(self) -> None:
        self.require(
            len(self.memrefs) == len(self.conditions), "needs one condition for each memref"
        )
        self.require(
            len(self.retained) == len(self.results), "needs one result for each retained memref"
        )
