"""Integer arithmetic."""

from collections.abc import Sequence
from typing import ClassVar

from lamina import ir
from lamina.dialects.arith.attributes import NO_FLAGS, Overflow
from lamina.dialects.arith.base import (
    SAME_INTEGER,
    Arithmetic,
    IntegerBinary,
    booleans_like,
    filled,
    holds,
)
from lamina.spec import (
    Commutative,
    Flag,
    Folded,
    NoEffects,
    Operand,
    Prop,
    Pure,
    Result,
    UndefinedResultError,
    constant_int,
)


def signed_range(type: ir.IntegralType) -> range:
    half = (1 << type.bits) >> 1
    return range(-half, max(half, 1))


def _other_operand(op: ir.Op | None, cls: type[ir.Op], known: ir.Value) -> ir.Value | None:
    """For a commutative op of that class that has `known` as one operand, the other."""
    if isinstance(op, cls) and known in op.operands:
        return op.operands[op.operands[0] is known]
    return None


class Wrapping(IntegerBinary, Pure):
    """Wraps at the type's width, unless flags promise that it will not have to."""

    overflow = Prop(Overflow.kind(), NO_FLAGS, key="overflowFlags")
    syntax = "$lhs `,` $rhs (`overflow` `` $overflow^)? attr-dict `:` type($result)"


class MaybeExact(IntegerBinary):
    """Drops a remainder, unless a flag promises that there is none."""

    is_exact = Flag(key="isExact")
    syntax = "$lhs `,` $rhs (`exact` $is_exact^)? attr-dict `:` type($result)"


class _ZeroIsIdentity(IntegerBinary):
    @classmethod
    def identity(cls, type: ir.IntegralType) -> int:
        return 0


class AddI(Wrapping, _ZeroIsIdentity, Commutative, name="arith.addi"):
    """The sum of two integers."""

    def compute(self, a: int, b: int) -> int:
        return a + b

    def simplify_pair(self, left: ir.Value, right: ir.Value) -> Folded:
        inner = left.owner
        return inner.lhs if isinstance(inner, SubI) and inner.rhs is right else None


class SubI(Wrapping, _ZeroIsIdentity, name="arith.subi"):
    """The difference of two integers."""

    def compute(self, a: int, b: int) -> int:
        return a - b

    def simplify_pair(self, left: ir.Value, right: ir.Value) -> Folded:
        if left is right:
            return filled(0, left.type)
        if isinstance(right.op, SubI) and right.op.lhs is left:
            return right.op.rhs
        return _other_operand(left.op, AddI, right)


class MulI(Wrapping, Commutative, name="arith.muli"):
    """The low half of the product of two integers."""

    def compute(self, a: int, b: int) -> int:
        return a * b

    @classmethod
    def identity(cls, type: ir.IntegralType) -> int:
        return 1

    @classmethod
    def absorber(cls, type: ir.IntegralType) -> int:
        return 0

    def result_names(self) -> Sequence[str | None]:
        for left, right in self.orders():
            is_vscale = left.op is not None and left.op.name == "vector.vscale"
            if is_vscale and (factor := constant_int(right)) is not None:
                return [f"c{factor}_vscale"]
        return ()


class Division(IntegerBinary, NoEffects):
    """Undefined for a divisor of zero, and for the least signed number over -1."""

    def quotient(self, a: int, b: int) -> int:
        """Rounded towards zero, unless the op says otherwise."""
        return a // b if (a < 0) == (b < 0) else -(-a // b)

    def compute(self, a: int, b: int) -> int:
        if b == 0:
            raise UndefinedResultError("division by zero")
        if b == -1 and a == signed_range(self.element_type).start:
            raise UndefinedResultError("signed division overflows")
        return self.quotient(a, b)

    def is_speculatable(self) -> bool:
        divisor = constant_int(self.rhs)
        return bool(divisor) and (self.reads_unsigned or not holds(self.rhs, -1))


class _Quotient(Division):
    @classmethod
    def identity(cls, type: ir.IntegralType) -> int:
        return 1

    def simplify_pair(self, left: ir.Value, right: ir.Value) -> Folded:
        no_wrap = "nuw" if self.reads_unsigned else "nsw"
        if isinstance(left.op, MulI) and no_wrap in left.op.overflow:
            return _other_operand(left.op, MulI, right)
        return None


class DivSI(MaybeExact, _Quotient, name="arith.divsi"):
    """The signed quotient, rounded towards zero."""


class DivUI(MaybeExact, _Quotient, name="arith.divui"):
    """The unsigned quotient, rounded down."""

    reads_unsigned = True


class _RoundedUp(_Quotient):
    def quotient(self, a: int, b: int) -> int:
        return -(-a // b)


class CeilDivSI(_RoundedUp, name="arith.ceildivsi"):
    """The signed quotient, rounded up."""


class CeilDivUI(_RoundedUp, name="arith.ceildivui"):
    """The unsigned quotient, rounded up."""

    reads_unsigned = True


class FloorDivSI(_Quotient, name="arith.floordivsi"):
    """The signed quotient, rounded down."""

    def quotient(self, a: int, b: int) -> int:
        return a // b


class _Remainder(Division):
    def compute(self, a: int, b: int) -> int:
        return a - b * super().compute(a, b)

    def simplify_pair(self, left: ir.Value, right: ir.Value) -> Folded:
        return filled(0, left.type) if holds(right, 1) else None


class RemSI(_Remainder, name="arith.remsi"):
    """The remainder of a signed division, which has the dividend's sign."""


class RemUI(_Remainder, name="arith.remui"):
    """The remainder of an unsigned division."""

    reads_unsigned = True


class _Lattice(IntegerBinary, Pure, Commutative):
    """Picks the lesser or the greater, of the numbers or of each pair of bits."""

    is_idempotent = True
    picks_greater: ClassVar[bool]

    @classmethod
    def _ends(cls, type: ir.IntegralType) -> tuple[int, int]:
        signed = signed_range(type)
        return (0, -1) if cls.reads_unsigned else (signed.start, signed.stop - 1)

    @classmethod
    def identity(cls, type: ir.IntegralType) -> int:
        return cls._ends(type)[not cls.picks_greater]

    @classmethod
    def absorber(cls, type: ir.IntegralType) -> int:
        return cls._ends(type)[cls.picks_greater]

    def compute(self, a: int, b: int) -> int:
        return max(a, b) if self.picks_greater else min(a, b)

    def simplify_pair(self, left: ir.Value, right: ir.Value) -> Folded:
        return left if _other_operand(left.op, type(self), right) else None


class MaxSI(_Lattice, name="arith.maxsi"):
    """The greater of two signed integers."""

    picks_greater = True


class MaxUI(_Lattice, name="arith.maxui"):
    """The greater of two unsigned integers."""

    picks_greater, reads_unsigned = True, True


class MinSI(_Lattice, name="arith.minsi"):
    """The lesser of two signed integers."""

    picks_greater = False


class MinUI(_Lattice, name="arith.minui"):
    """The lesser of two unsigned integers."""

    picks_greater, reads_unsigned = False, True


class _Bitwise(_Lattice):
    reads_unsigned = True

    def compute(self, a: int, b: int) -> int:
        return a | b if self.picks_greater else a & b

    def simplify_pair(self, left: ir.Value, right: ir.Value) -> Folded:
        if (mask := _other_operand(left.op, XOrI, right)) and holds(mask, -1):
            return filled(self.absorber(self.element_type), left.type)
        if _other_operand(left.op, AndI if self.picks_greater else OrI, right):
            return right
        return super().simplify_pair(left, right)


class AndI(_Bitwise, name="arith.andi"):
    """The bits that are set in both integers."""

    picks_greater = False


class OrI(_Bitwise, name="arith.ori"):
    """The bits that are set in either integer."""

    picks_greater = True


class XOrI(_ZeroIsIdentity, Pure, Commutative, name="arith.xori"):
    """The bits in which two integers differ."""

    def compute(self, a: int, b: int) -> int:
        return a ^ b

    def simplify_pair(self, left: ir.Value, right: ir.Value) -> Folded:
        return filled(0, left.type) if left is right else _other_operand(left.op, XOrI, right)


class Shift(_ZeroIsIdentity, Pure):
    """Gives poison for a distance of the type's width or more."""

    def compute(self, a: int, b: int) -> int:
        if not 0 <= (distance := self.element_type.unsigned(b)) < self.element_type.bits:
            raise UndefinedResultError(f"a shift by {distance} bits")
        return int(a << distance if isinstance(self, ShLI) else a >> distance)

    def simplify_pair(self, left: ir.Value, right: ir.Value) -> Folded:
        return left if holds(left, 0) else None


class ShLI(Wrapping, Shift, name="arith.shli"):
    """Shifts left."""


class ShRSI(MaybeExact, Shift, name="arith.shrsi"):
    """Shifts right, filling with the sign."""


class ShRUI(MaybeExact, Shift, name="arith.shrui"):
    """Shifts right, filling with zeros."""

    reads_unsigned = True


class _Extended(Arithmetic, Pure, Commutative):
    lhs, rhs = Operand(SAME_INTEGER), Operand(SAME_INTEGER)

    def _with_zero(self, first: ir.Value) -> Folded:
        zero = filled(0, self.results[1].type)
        return zero and (first, zero)


class AddUIExtended(_Extended, name="arith.addui_extended"):
    """The sum of two unsigned integers, and whether it wrapped."""

    sum = Result(SAME_INTEGER, hint="sum")
    overflow = Result(booleans_like("lhs"), hint="overflow")
    syntax = "$lhs `,` $rhs attr-dict `:` type($sum) `,` type($overflow)"
    reads_unsigned = True

    def compute(self, a: int, b: int) -> tuple[int, int]:
        return a + b, (a + b) >> self.element_type.bits

    def simplify(self) -> Folded:
        return self._with_zero(self.lhs) if holds(self.rhs, 0) else None


class MulExtended(_Extended):
    low, high = Result(SAME_INTEGER, hint="low"), Result(SAME_INTEGER, hint="high")
    syntax = "$lhs `,` $rhs attr-dict `:` type($lhs)"

    def compute(self, a: int, b: int) -> tuple[int, int]:
        return a * b, a * b >> self.element_type.bits

    def simplify(self) -> Folded:
        if holds(self.rhs, 0):
            return self.rhs, self.rhs
        return self._with_zero(self.lhs) if self.reads_unsigned and holds(self.rhs, 1) else None


class MulSIExtended(MulExtended, name="arith.mulsi_extended"):
    """Both halves of the product of two signed integers."""


class MulUIExtended(MulExtended, name="arith.mului_extended"):
    """Both halves of the product of two unsigned integers."""

    reads_unsigned = True
