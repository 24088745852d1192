"""Functions of integers."""

from lamina.dialects.arith.base import SAME_INTEGER, Arithmetic, IntegerBinary
from lamina.spec import Operand, Pure, Result, UndefinedResultError


class IntegerUnary(Arithmetic, Pure):
    operand, result = Operand(SAME_INTEGER), Result(SAME_INTEGER)
    syntax = "$operand attr-dict `:` type($result)"


class AbsI(IntegerUnary, name="math.absi"):
    """The magnitude of a signed integer. The least integer is its own."""

    def compute(self, a: int) -> int:
        return abs(a)


class Ctlz(IntegerUnary, name="math.ctlz"):
    """The number of zeros above the highest set bit."""

    reads_unsigned = True

    def compute(self, a: int) -> int:
        return int(self.element_type.bits - a.bit_length())


class Cttz(IntegerUnary, name="math.cttz"):
    """The number of zeros below the lowest set bit."""

    def compute(self, a: int) -> int:
        return (a & -a).bit_length() - 1 if a else int(self.element_type.bits)


class CtPop(IntegerUnary, name="math.ctpop"):
    """The number of set bits."""

    reads_unsigned = True

    def compute(self, a: int) -> int:
        return a.bit_count()


class IPowI(IntegerBinary, Pure, name="math.ipowi"):
    """A signed integer to the power of another, wrapped, and rounded towards zero."""

    def compute(self, a: int, b: int) -> int:
        if b >= 0:
            return int(pow(a, b, 1 << self.element_type.bits))
        if a == 0:
            raise UndefinedResultError("zero to a negative power")
        return pow(a, b % 2) if abs(a) == 1 else 0
