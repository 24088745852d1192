"""Arithmetic on the index type, which has 64 bits on all of Lamina's targets."""

from collections.abc import Sequence
from typing import Any, ClassVar, Self

from lamina import ir
from lamina.dialects import arith
from lamina.dialects.arith.attributes import INTEGER_PREDICATE
from lamina.dialects.arith.base import Arithmetic, Binary
from lamina.spec import (
    ANY_INTEGER,
    Commutative,
    ConstantLike,
    Folded,
    NoEffects,
    OpDef,
    Operand,
    Prop,
    Pure,
    Result,
    kinds,
)
from lamina.text import EnumAttr


class Predicate(EnumAttr, name="index.cmp_predicate"):
    cases, bracketed = tuple(INTEGER_PREDICATE.numbers), False


class _IndexOp(OpDef):
    constant_ops = ("index.constant", "index.bool.constant", *OpDef.constant_ops)


class _Constant(_IndexOp, ConstantLike):
    syntax = "attr-dict $value"

    @property
    def constant(self) -> ir.Attribute:
        return self.attrs["value"]

    @classmethod
    def holding(cls, attribute: ir.Attribute, type: ir.Type) -> Self | None:
        fits = cls.schema.props["value"].kind.accepts(attribute)
        return cls(attribute) if fits and cls.schema.results[0].constraint.accepts(type) else None


class Constant(_Constant, name="index.constant"):
    """An index."""

    value, result = Prop(kinds.INDEX), Result(ir.INDEX)

    def result_names(self) -> Sequence[str | None]:
        return [f"idx{self.value}"]


class BoolConstant(_Constant, name="index.bool.constant"):
    """True or false."""

    value, result = Prop(kinds.BOOL), Result(ir.I1)

    def result_names(self) -> Sequence[str | None]:
        return ["true" if self.value else "false"]


class SizeOf(_IndexOp, Pure, name="index.sizeof"):
    """The number of bits in an index."""

    result = Result(ir.INDEX)
    syntax = "attr-dict"

    def fold(self) -> Folded:
        return ir.IntegerAttr(ir.INDEX.bits, ir.INDEX)


class LikeArith(_IndexOp, Arithmetic, NoEffects):
    """Means what an op of arith does, and so computes and folds as that."""

    def as_arith(self) -> Arithmetic:
        """That op, new and not inserted."""
        raise NotImplementedError

    def compute(self, *numbers: int) -> Any:
        return self.as_arith().compute(*numbers)

    def simplify(self) -> Folded:
        return self.as_arith().simplify()

    def is_speculatable(self) -> bool:
        return self.as_arith().is_speculatable()


class IndexBinary(LikeArith):
    lhs, rhs, result = Operand(ir.INDEX), Operand(ir.INDEX), Result(ir.INDEX)
    syntax = "$lhs `,` $rhs attr-dict"
    counterpart: ClassVar[type[Binary]]

    def as_arith(self) -> Arithmetic:
        return self.counterpart(self.lhs, self.rhs)


class Add(IndexBinary, Commutative, name="index.add"):
    """The sum."""

    counterpart = arith.AddI


class Sub(IndexBinary, name="index.sub"):
    """The difference."""

    counterpart = arith.SubI


class Mul(IndexBinary, Commutative, name="index.mul"):
    """The low half of the product."""

    counterpart = arith.MulI


class DivS(IndexBinary, name="index.divs"):
    """The signed quotient, rounded towards zero."""

    counterpart = arith.DivSI


class DivU(IndexBinary, name="index.divu"):
    """The unsigned quotient, rounded down."""

    counterpart, reads_unsigned = arith.DivUI, True


class CeilDivS(IndexBinary, name="index.ceildivs"):
    """The signed quotient, rounded up."""

    counterpart = arith.CeilDivSI


class CeilDivU(IndexBinary, name="index.ceildivu"):
    """The unsigned quotient, rounded up."""

    counterpart, reads_unsigned = arith.CeilDivUI, True


class FloorDivS(IndexBinary, name="index.floordivs"):
    """The signed quotient, rounded down."""

    counterpart = arith.FloorDivSI


class RemS(IndexBinary, name="index.rems"):
    """The signed remainder."""

    counterpart = arith.RemSI


class RemU(IndexBinary, name="index.remu"):
    """The unsigned remainder."""

    counterpart, reads_unsigned = arith.RemUI, True


class MaxS(IndexBinary, Commutative, name="index.maxs"):
    """The greater, read as signed."""

    counterpart = arith.MaxSI


class MaxU(IndexBinary, Commutative, name="index.maxu"):
    """The greater, read as unsigned."""

    counterpart, reads_unsigned = arith.MaxUI, True


class MinS(IndexBinary, Commutative, name="index.mins"):
    """The lesser, read as signed."""

    counterpart = arith.MinSI


class MinU(IndexBinary, Commutative, name="index.minu"):
    """The lesser, read as unsigned."""

    counterpart, reads_unsigned = arith.MinUI, True


class Shl(IndexBinary, name="index.shl"):
    """Shifts left."""

    counterpart = arith.ShLI


class ShrS(IndexBinary, name="index.shrs"):
    """Shifts right, filling with the sign."""

    counterpart = arith.ShRSI


class ShrU(IndexBinary, name="index.shru"):
    """Shifts right, filling with zeros."""

    counterpart, reads_unsigned = arith.ShRUI, True


class And(IndexBinary, Commutative, name="index.and"):
    """The bits that are set in both."""

    counterpart = arith.AndI


class Or(IndexBinary, Commutative, name="index.or"):
    """The bits that are set in either."""

    counterpart = arith.OrI


class XOr(IndexBinary, Commutative, name="index.xor"):
    """The bits that differ."""

    counterpart = arith.XOrI


class Cmp(LikeArith, name="index.cmp"):
    """Compares two indices, as signed or as unsigned numbers."""

    predicate = Prop(Predicate.kind(), key="pred")
    lhs, rhs, result = Operand(ir.INDEX), Operand(ir.INDEX), Result(ir.I1)
    syntax = "$predicate `(` $lhs `,` $rhs `)` attr-dict"

    def as_arith(self) -> Arithmetic:
        return arith.CmpI(self.predicate, self.lhs, self.rhs)


class Cast(_IndexOp, Arithmetic, Pure):
    input, result = Operand(ANY_INTEGER | ir.INDEX), Result(ANY_INTEGER | ir.INDEX)
    syntax = "$input attr-dict `:` type($input) `to` type($result)"

    def verify(self) -> None:
        types = self.input.type, self.result.type
        self.require(types.count(ir.INDEX) == 1, "must convert between an index and an integer")

    def compute(self, a: int) -> int:
        return a


class CastS(Cast, name="index.casts"):
    """Converts to or from an integer, widening with copies of the sign."""


class CastU(Cast, name="index.castu"):
    """Converts to or from an integer, widening with zeros."""

    reads_unsigned = True
