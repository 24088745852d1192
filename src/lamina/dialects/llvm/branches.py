"""The terminators that stay within a function."""

from typing import Self

from lamina import ir
from lamina.dialects.cf.ops import Edge, Jump, ManyWayJump, TwoWayJump
from lamina.spec import Terminator
from lamina.text import Parser, Printer


class Br(Jump, name="llvm.br"):
    """Jumps to a block."""


class CondBr(TwoWayJump, name="llvm.cond_br"):
    """Jumps to one of two blocks."""


class Switch(ManyWayJump, name="llvm.switch"):
    """Jumps to the block of the case that equals the flag, or else to the default."""

    @classmethod
    def parse(cls, p: Parser) -> Self:
        flag = cls.parse_flag(p)
        p.expect(",")
        default = Edge(*p.successor_with_operands())
        op = cls.build(flag, default, p.delimited("[", lambda: cls.parse_case(p)))
        ir.edit.set_attrs(op, {**p.attr_dict(), **op.attrs})
        return op

    def print(self, p: Printer) -> None:
        cases = ",".join(f"{p.newline}  {n}: {p.successor(*edge)}" for n, edge in self.cases)
        p.write(f" {p.typed_values([self.flag])}, {p.successor(*self.default)} ")
        p.write(f"[{cases}{p.newline}]{p.attr_dict(self, self.schema.inherent)}")


class Unreachable(Terminator, name="llvm.unreachable"):
    """A place that control never gets to."""

    syntax = "attr-dict"
