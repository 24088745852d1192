"""Integer arithmetic."""

from lamina.dialects.arith.attributes import NO_FLAGS, Overflow
from lamina.spec import (
    INTEGER_LIKE,
    Commutative,
    Folded,
    Operand,
    Prop,
    Pure,
    Result,
    Same,
    Scalar,
    constant_int,
)

T = Same(INTEGER_LIKE)


class IntegerBinary(Scalar):
    lhs, rhs, result = Operand(T), Operand(T), Result(T)
    syntax = "$lhs `,` $rhs attr-dict `:` type($result)"


class Wrapping(IntegerBinary, Pure):
    """Wraps at the type's width, unless flags promise that it will not have to."""

    overflow = Prop(Overflow.kind(), NO_FLAGS, key="overflowFlags")
    syntax = "$lhs `,` $rhs (`overflow` `` $overflow^)? attr-dict `:` type($result)"


class AddI(Wrapping, Commutative, name="arith.addi"):
    """The sum of two integers."""

    def compute(self, a: int, b: int) -> int:
        return a + b

    def fold(self) -> Folded:
        return self.lhs if constant_int(self.rhs) == 0 else super().fold()


class SubI(Wrapping, name="arith.subi"):
    """The difference of two integers."""

    def compute(self, a: int, b: int) -> int:
        return a - b


class MulI(Wrapping, Commutative, name="arith.muli"):
    """The low half of the product of two integers."""

    def compute(self, a: int, b: int) -> int:
        return a * b
