"""Branches between blocks, and assertions."""

from collections.abc import Iterable, Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple, Self

from lamina import ir
from lamina.spec import (
    ANY_INTEGER,
    WRITE,
    Branch,
    Effect,
    OpDef,
    Operand,
    Operands,
    OptionalProp,
    Prop,
    Pure,
    Successor,
    Successors,
    kinds,
)
from lamina.text import CustomSyntax, Parser, Printer

_INTEGERS = kinds.Kind[ir.DenseAttr](
    "dense integers",
    ir.DenseAttr,
    lambda dense: isinstance(dense.type.element_type, ir.IntegerType),
)


class Edge(NamedTuple):
    """A successor with the values that it is passed."""

    block: ir.Block
    values: Sequence[ir.Value] = ()


class Assert(OpDef, name="cf.assert"):
    """Ends the program with a message unless the condition holds."""

    condition = Operand(ir.I1)
    message = Prop(kinds.STRING, key="msg")
    syntax = "$condition `,` $message attr-dict"

    #: It keeps its place among writes, though it changes no buffer.
    STOP = Effect(WRITE)

    def effects(self) -> Iterable[Effect]:
        return (self.STOP,)


class Jump(Branch, Pure):
    """What `Br` shares with its like in other dialects, as do the next two classes."""

    dest = Successor()
    values = Operands()
    syntax = "$dest (`(` $values^ `:` type($values) `)`)? attr-dict"

    def successor_span(self, index: int) -> range:
        return range(len(self.operands))

    def set_successor_operands(self, index: int, values: Sequence[ir.Value]) -> None:
        ir.edit.set_operands(self, values)


class TwoWayJump(Branch, Pure):
    condition = Operand(ir.I1)
    true_dest, true_values = Successor(), Operands()
    false_dest, false_values = Successor(), Operands()
    branch_weights = OptionalProp(kinds.I32_ARRAY)
    syntax = """$condition (`weights` `(` $branch_weights^ `)`)? `,`
        $true_dest (`(` $true_values^ `:` type($true_values) `)`)? `,`
        $false_dest (`(` $false_values^ `:` type($false_values) `)`)? attr-dict"""

    def successor_span(self, index: int) -> range:
        return self.span("false_values" if index else "true_values")

    def set_successor_operands(self, index: int, values: Sequence[ir.Value]) -> None:
        self.update(**{"false_values" if index else "true_values": values})

    def verify(self) -> None:
        if weights := self.branch_weights:
            self.require(len(weights) == 2, "needs one weight for each of its two successors")
            self.require(any(weights), "cannot have only weights of zero")


class _Cases(OpDef):
    """Checks the segments before `Branch` reads the successors' operands through them."""

    flag = Operand(ANY_INTEGER)
    default_dest, default_values = Successor(), Operands()
    case_dests, case_operands = Successors(), Operands()
    case_values = OptionalProp(_INTEGERS)
    case_operand_segments = Prop(kinds.I32_ARRAY)

    def verify(self) -> None:
        sizes, count, numbers = self.case_operand_segments, len(self.case_dests), self.case_values
        self.require(
            len(sizes) == count
            and min(sizes, default=0) >= 0
            and sum(sizes) == len(self.case_operands),
            "has 'case_operand_segments' that do not fit its cases",
        )
        self.require(
            (numbers.type.element_count if numbers else 0) == count,
            "needs one case value for each case's successor",
        )
        self.require(
            numbers is None or numbers.type.element_type is self.flag.type,
            "needs case values of its flag's type",
        )


class ManyWayJump(CustomSyntax, Branch, Pure, _Cases):
    @classmethod
    def build(cls, flag: ir.Value, default: Edge, cases: Sequence[tuple[int, Edge]]) -> Self:
        numbers = [number for number, _ in cases]
        type = ir.VectorType((len(cases),), flag.type) if cases else None
        return cls(
            flag,
            *default,
            case_dests=[edge.block for _, edge in cases],
            case_operands=[value for _, edge in cases for value in edge.values],
            case_values=type and ir.DenseAttr.of_bits(type, numbers),
            case_operand_segments=[len(edge.values) for _, edge in cases],
        )

    @property
    def default(self) -> Edge:
        return Edge(self.default_dest, self.default_values)

    @property
    def cases(self) -> list[tuple[int, Edge]]:
        """Each case's number, wrapped as a constant of the flag's type is, and its edge."""
        numbers = self.case_values.values() if self.case_values else []
        spans, operands = pairwise([0, *accumulate(self.case_operand_segments)]), self.case_operands
        return [
            (number, Edge(block, operands[start:stop]))
            for number, block, (start, stop) in zip(numbers, self.case_dests, spans, strict=True)
        ]

    def successor_span(self, index: int) -> range:
        if index == 0:
            return self.span("default_values")
        sizes = self.case_operand_segments
        start = self.span("case_operands").start + sum(sizes[: index - 1])
        return range(start, start + sizes[index - 1])

    def set_successor_operands(self, index: int, values: Sequence[ir.Value]) -> None:
        if index == 0:
            self.update(default_values=values)
            return
        span, sizes = self.successor_span(index), list(self.case_operand_segments)
        sizes[index - 1] = len(values)
        earlier = self.operands[self.span("case_operands").start : span.start]
        self.update(
            case_operands=(*earlier, *values, *self.operands[span.stop :]),
            case_operand_segments=sizes,
        )

    @staticmethod
    def parse_flag(p: Parser) -> ir.Value:
        ref = p.operand()
        p.expect(":")
        return p.resolve(ref, p.type_of(ir.IntegerType))

    @staticmethod
    def parse_case(p: Parser) -> tuple[int, Edge]:
        sign, digits = -1 if p.accept("-") else 1, p.token
        if "." in digits:
            raise p.expected("an integer")
        number = sign * int(p.number_token(), 16 if digits[:2] == "0x" else 10)
        p.expect(":")
        return number, Edge(*p.successor_with_operands())


class Br(Jump, name="cf.br"):
    """Jumps to a block."""


class CondBr(TwoWayJump, name="cf.cond_br"):
    """Jumps to one of two blocks."""


class Switch(ManyWayJump, name="cf.switch"):
    """Jumps to the block of the first case that equals the flag, or else to the default."""

    @classmethod
    def parse(cls, p: Parser) -> Self:
        flag = cls.parse_flag(p)
        p.expect(",", "[", "default", ":")
        default, cases = Edge(*p.successor_with_operands()), []
        while p.accept(","):
            cases.append(cls.parse_case(p))
        p.expect("]")
        op = cls.build(flag, default, cases)
        ir.edit.set_attrs(op, {**p.attr_dict(), **op.attrs})
        return op

    def print(self, p: Printer) -> None:
        type = self.flag.type
        assert isinstance(type, ir.IntegerType)
        lines = [f"default: {p.successor(*self.default)}"]
        lines += (f"{type.unsigned(number)}: {p.successor(*edge)}" for number, edge in self.cases)
        body = ",".join(f"{p.newline}  {line}" for line in lines)
        p.write(f" {p.typed_values([self.flag])}, [{body}{p.newline if self.case_dests else ''}]")
        p.write(p.attr_dict(self, self.schema.inherent))
