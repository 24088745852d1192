"""Arithmetic, comparisons and casts."""

from typing import ClassVar

from lamina import ir
from lamina.dialects.arith.attributes import INTEGER_PREDICATE
from lamina.dialects.llvm import types
from lamina.dialects.llvm.attributes import (
    FLOAT_PREDICATE,
    NO_FLAGS,
    OVERFLOW,
    fastmath_flags,
)
from lamina.spec import (
    Commutative,
    Derived,
    Flag,
    NoEffects,
    OpDef,
    Operand,
    Prop,
    Pure,
    Result,
    Same,
    kinds,
)
from lamina.text import Parser, Printer

_INTEGERS, _FLOATS, _VALUE = Same(types.INTEGERS), Same(types.FLOATS), Same(types.VALUE)
_COMPARABLE = Same(types.INTEGERS | types.POINTERS)
_BINARY = "$lhs `,` $rhs attr-dict `:` type($result)"
_CAST = "attr-dict `:` type($value) `to` type($result)"
_TRUTHS = Derived(lambda type: ir.with_element_type(type, ir.I1), "lhs")


class _MayWrap(OpDef):
    overflow = Prop(OVERFLOW, NO_FLAGS, key="overflowFlags")

    @classmethod
    def parse_overflow(cls, p: Parser) -> set[str]:
        if not p.accept("overflow"):
            return set()
        return set(p.delimited("<", lambda: p.one_of(("none", "nsw", "nuw")))) - {"none"}

    def print_overflow(self, p: Printer) -> None:
        p.write(f" overflow<{', '.join(sorted(self.overflow))}>" if self.overflow else "")


class Binary(NoEffects):
    """An instruction on two values of its result's type."""


class _IntegerBinary(Binary):
    lhs, rhs, result = Operand(_INTEGERS), Operand(_INTEGERS), Result(_INTEGERS)
    syntax = _BINARY


class _Wrapping(_MayWrap, Pure, _IntegerBinary):
    syntax = "$lhs `,` $rhs `` custom<overflow>($overflow) attr-dict `:` type($result)"


class _Exact(_IntegerBinary):
    exact = Flag(key="isExact")
    syntax = f"(`exact` $exact^)? {_BINARY}"


class _FloatBinary(Pure, Binary):
    lhs, rhs, result = Operand(_FLOATS), Operand(_FLOATS), Result(_FLOATS)
    fastmath = fastmath_flags()
    syntax = _BINARY


class Add(_Wrapping, Commutative, name="llvm.add"):
    """Sum of integers."""


class Sub(_Wrapping, name="llvm.sub"):
    """Difference of integers."""


class Mul(_Wrapping, Commutative, name="llvm.mul"):
    """Product of integers."""


class Shl(_Wrapping, name="llvm.shl"):
    """Shift to the left."""


class UDiv(_Exact, name="llvm.udiv"):
    """Unsigned quotient."""


class SDiv(_Exact, name="llvm.sdiv"):
    """Signed quotient, rounded towards zero."""


class URem(_IntegerBinary, name="llvm.urem"):
    """Unsigned remainder."""


class SRem(_IntegerBinary, name="llvm.srem"):
    """Signed remainder, with the dividend's sign."""


class LShr(_Exact, Pure, name="llvm.lshr"):
    """Shift to the right, filling with zeros."""


class AShr(_Exact, Pure, name="llvm.ashr"):
    """Shift to the right, filling with the sign."""


class And(_IntegerBinary, Pure, name="llvm.and"):
    """Bitwise and."""


class Or(_IntegerBinary, Pure, name="llvm.or"):
    """Bitwise or."""

    disjoint = Flag(key="isDisjoint")
    syntax = f"(`disjoint` $disjoint^)? {_BINARY}"


class XOr(_IntegerBinary, Pure, name="llvm.xor"):
    """Bitwise exclusive or."""


class FAdd(_FloatBinary, name="llvm.fadd"):
    """Sum of floats."""


class FSub(_FloatBinary, name="llvm.fsub"):
    """Difference of floats."""


class FMul(_FloatBinary, name="llvm.fmul"):
    """Product of floats."""


class FDiv(_FloatBinary, name="llvm.fdiv"):
    """Quotient of floats."""


class FRem(_FloatBinary, name="llvm.frem"):
    """Remainder of floats, with the dividend's sign."""


class FNeg(Pure, name="llvm.fneg"):
    """A float with its sign flipped."""

    value, result = Operand(_FLOATS), Result(_FLOATS)
    fastmath = fastmath_flags()
    syntax = "$value attr-dict `:` type($result)"


class Comparison(Pure):
    predicates: ClassVar[kinds.Keywords]
    syntax = "custom<quoted>($predicate) $lhs `,` $rhs attr-dict `:` type($lhs)"

    @classmethod
    def parse_quoted(cls, p: Parser) -> str:
        return p.one_of(cls.predicates.numbers)

    def print_quoted(self, p: Printer) -> None:
        p.write(ir.quote(self.predicates.decode(self.attrs["predicate"])))


class ICmp(Comparison, name="llvm.icmp"):
    """Compares integers or pointers."""

    predicates = INTEGER_PREDICATE
    predicate = Prop(INTEGER_PREDICATE)
    lhs, rhs, result = Operand(_COMPARABLE), Operand(_COMPARABLE), Result(_TRUTHS)


class FCmp(Comparison, name="llvm.fcmp"):
    """Compares floats. The constant predicates are spelt `_false` and `_true`."""

    predicates = FLOAT_PREDICATE
    predicate = Prop(FLOAT_PREDICATE)
    lhs, rhs, result = Operand(_FLOATS), Operand(_FLOATS), Result(_TRUTHS)
    fastmath = fastmath_flags()


def _lanes(type: ir.Type) -> ir.Type:
    """Equal for types that have the same number of lanes."""
    return ir.with_element_type(type, ir.I1)


class Select(Pure, name="llvm.select"):
    """One of two values, as a whole or lane by lane."""

    condition = Operand(types.BOOLS)
    true_value, false_value, result = Operand(_VALUE), Operand(_VALUE), Result(_VALUE)
    fastmath = fastmath_flags()
    syntax = """$condition `,` $true_value `,` $false_value attr-dict
        `:` type($condition) `,` type($result)"""

    def verify(self) -> None:
        fits = self.condition.type in (ir.I1, _lanes(self.result.type))
        self.require(fits, "needs one condition, or one for each lane")


class Freeze(Pure, name="llvm.freeze"):
    """The operand, with poison or undef made some fixed value."""

    value, result = Operand(_VALUE), Result(_VALUE)
    syntax = "$value attr-dict `:` type($value)"


class Cast(Pure):
    """Takes `(value, result type)`."""

    value, result = Operand(types.SCALARS), Result(types.SCALARS)
    syntax = f"$value {_CAST}"


class _LanewiseCast(Cast):
    #: 1 if the result must be wider than the operand, -1 if narrower.
    growth: ClassVar[int] = 0

    def verify(self) -> None:
        source, target = self.value.type, self.result.type
        self.require(_lanes(source) is _lanes(target), "cannot change the number of lanes")
        if self.growth:
            before, after = (ir.bit_width(ir.element_type(type)) for type in (source, target))
            wanted = "wider" if self.growth > 0 else "narrower"
            self.require((after - before) * self.growth > 0, f"needs a {wanted} result")


class Trunc(_MayWrap, _LanewiseCast, name="llvm.trunc"):
    """The low bits of an integer."""

    value, result = Operand(types.INTEGERS), Result(types.INTEGERS)
    growth = -1
    syntax = f"$value `` custom<overflow>($overflow) {_CAST}"


class ZExt(_LanewiseCast, name="llvm.zext"):
    """An integer widened with zeros."""

    value, result = Operand(types.INTEGERS), Result(types.INTEGERS)
    non_negative = Flag(key="nonNeg")
    growth = 1
    syntax = f"(`nneg` $non_negative^)? $value {_CAST}"


class SExt(_LanewiseCast, name="llvm.sext"):
    """An integer widened with its sign."""

    value, result = Operand(types.INTEGERS), Result(types.INTEGERS)
    growth = 1


class FPExt(_LanewiseCast, name="llvm.fpext"):
    """A float as a wider one."""

    value, result = Operand(types.FLOATS), Result(types.FLOATS)
    growth = 1


class FPTrunc(_LanewiseCast, name="llvm.fptrunc"):
    """A float rounded to a narrower one."""

    value, result = Operand(types.FLOATS), Result(types.FLOATS)
    growth = -1


class SIToFP(_LanewiseCast, name="llvm.sitofp"):
    """The float nearest to a signed integer."""

    value, result = Operand(types.INTEGERS), Result(types.FLOATS)


class UIToFP(_LanewiseCast, name="llvm.uitofp"):
    """The float nearest to an unsigned integer."""

    value, result = Operand(types.INTEGERS), Result(types.FLOATS)
    non_negative = Flag(key="nonNeg")
    syntax = ZExt.syntax


class FPToSI(_LanewiseCast, name="llvm.fptosi"):
    """A float rounded towards zero, as a signed integer."""

    value, result = Operand(types.FLOATS), Result(types.INTEGERS)


class FPToUI(_LanewiseCast, name="llvm.fptoui"):
    """A float rounded towards zero, as an unsigned integer."""

    value, result = Operand(types.FLOATS), Result(types.INTEGERS)


class PtrToInt(_LanewiseCast, name="llvm.ptrtoint"):
    """The address in a pointer."""

    value, result = Operand(types.POINTERS), Result(types.INTEGERS)


class IntToPtr(_LanewiseCast, name="llvm.inttoptr"):
    """The pointer to an address."""

    value, result = Operand(types.INTEGERS), Result(types.POINTERS)


class AddrSpaceCast(_LanewiseCast, name="llvm.addrspacecast"):
    """A pointer in another address space."""

    value, result = Operand(types.POINTERS), Result(types.POINTERS)


class Bitcast(Cast, name="llvm.bitcast"):
    """The same bits as another type."""

    def verify(self) -> None:
        def size(type: ir.Type) -> tuple[object, ...]:
            lanes = type.element_count if isinstance(type, ir.VectorType) else 1
            scalable = isinstance(type, ir.VectorType) and type.is_scalable
            if isinstance(element := ir.element_type(type), types.PointerType):
                return lanes, scalable, element
            return lanes * ir.bit_width(element), scalable

        same = size(self.value.type) == size(self.result.type)
        self.require(same, "needs types of one size, and cannot make or change a pointer")
