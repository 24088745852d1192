"""Contractions whose elements are words of several small integers, for dot-product instructions.

The op's body spells out what the instruction computes, so other passes need no special case. Its
last addition is marked, and a register tile then emits the instruction instead of the body.
"""

from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple

from lamina import ir
from lamina.build.terms import Term
from lamina.dialects import arith, linalg, llvm, vector
from lamina.spec import kinds
from lamina.targets.instructions import DOT_INSTRUCTIONS, DotInstruction

_MARK = "lamina.dot"


class Dot(NamedTuple):
    """A use of a dot-product instruction on two inputs of packed integers."""

    instruction: DotInstruction
    #: For each input, whether the integers in its words are signed.
    are_signed: Sequence[bool]

    def _integers(self, word: Term, is_signed: bool) -> list[Term]:
        bits = word.bits // self.instruction.group
        fields = (
            (word >> n * bits).to(ir.IntegerType(bits)) for n in range(self.instruction.group)
        )
        return [field.to(ir.I32, unsigned=not is_signed) for field in fields]

    def body(self, b: ir.Builder, elements: Sequence[ir.Value]) -> list[ir.Value]:
        words = (Term(b, element) for element in elements)
        products = map(Term.__mul__, *map(self._integers, words, self.are_signed))
        total = b.insert(arith.AddI(elements[2], reduce(Term.__add__, products).value))
        row = DOT_INSTRUCTIONS.index(self.instruction)
        ir.set_attr(total, _MARK, kinds.I32_ARRAY.encode([row, *map(int, self.are_signed)]))
        return [total.result]

    def factors(self, b: ir.Builder, words: ir.Value, operand: int) -> ir.Value:
        """Unpack a vector of words into the vector of factors that the instruction takes."""
        row, type = self.instruction, vector.type_of(words)
        bits, count = ir.bit_width(type.element_type) // row.group, type.element_count * row.group
        fields = Term(b, b(vector.BitCast(words, ir.VectorType((count,), ir.IntegerType(bits)))))
        wide = ir.IntegerType(row.factor_bits)
        return fields.to(wide, unsigned=not self.are_signed[operand]).value

    def add(self, b: ir.Builder, total: ir.Value, factors: Sequence[ir.Value]) -> ir.Value:
        row = self.instruction
        result = b(
            llvm.CallIntrinsic(row.intrinsic, [*[total] * row.accumulates, *factors], total.type)
        )
        return result if row.accumulates else b(arith.AddI(total, result))


def dot_of(op: linalg.Structured) -> Dot | None:
    """Return the dot product that an op's body is marked with, if any."""
    last = op.body.entry.terminator.prev
    if last is None or _MARK not in last.attrs or len(op.inputs) != 2:
        return None
    row, *signs = kinds.I32_ARRAY.decode(last.attrs[_MARK])
    return Dot(DOT_INSTRUCTIONS[row], [*map(bool, signs)])
