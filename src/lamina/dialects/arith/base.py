"""What the ops on numbers share, in arith and in the dialects that build on it."""

from collections.abc import Sequence
from typing import Any, ClassVar

from lamina import ir
from lamina.dialects.arith.attributes import NO_FLAGS, FastMath
from lamina.dialects.ub import POISON, is_poison
from lamina.spec import (
    FLOAT_LIKE,
    INTEGER_LIKE,
    Commutative,
    ConstantLike,
    Derived,
    Folded,
    OpDef,
    Operand,
    Prop,
    Pure,
    Result,
    Same,
    Scalar,
    scalar_constant_of,
)
from lamina.spec.scalar import UndefinedResultError

SAME_INTEGER, SAME_FLOAT = Same(INTEGER_LIKE), Same(FLOAT_LIKE)
FASTMATH_SYNTAX = "(`fastmath` `` $fastmath^)?"


def booleans_like(field: str) -> Derived:
    """The type of a comparison of that field."""
    return Derived(lambda type: ir.with_element_type(type, ir.I1), field)


def filled(number: float, type: ir.Type) -> ir.Attribute | None:
    """The number as a constant of a scalar type, or splat over a static shape."""
    if isinstance(type, ir.ShapedType):
        return ir.DenseAttr.splat(type, number) if type.is_static else None
    return None if isinstance(type, ir.UnrankedType) else ir.number_attr(number, type)


def holds(value: ir.Value, number: float | None) -> bool:
    """Whether the value is that constant, or a splat of it. The zeros of a float differ."""
    if number is None or (constant := scalar_constant_of(value)) is None:
        return False
    if isinstance(constant, ir.IntegerAttr):
        return constant.value == constant.type.wrap(int(number))
    return isinstance(constant, ir.FloatAttr) and constant.value.hex() == float(number).hex()


class Arithmetic(Scalar):
    """Folds by the identities in `simplify`, else by `compute`. Poison in gives poison out."""

    @property
    def element_type(self) -> Any:
        """That of the first result."""
        return ir.element_type(self.results[0].type)

    def simplify(self) -> Folded:
        return None

    def fold(self) -> Folded:
        has_constant, integers = False, []
        for operand in self.operands:
            if isinstance(operand.owner, ConstantLike):
                if type(constant := operand.owner.constant) is ir.IntegerAttr:
                    integers.append(constant.value)
                elif is_poison(operand):
                    return [POISON] * len(self.results)
                has_constant = True
        if len(integers) == 2 == len(self.operands) and (known := self._of_integers(integers)):
            return known
        return self.simplify() or (super().fold() if has_constant else None)

    def _of_integers(self, integers: list[int]) -> ir.Attribute | None:
        """The commonest fold by far, without the general one's work for shapes and results."""
        if len(self.results) > 1 or not isinstance(type := self.results[0].type, ir.IntegralType):
            return None
        try:
            return ir.IntegerAttr(self.evaluate(integers)[0], type)
        except UndefinedResultError:
            return None


class WithFastMath(OpDef):
    """Has flags that relax IEEE 754's rules."""

    fastmath = Prop(FastMath.kind(), NO_FLAGS)


class Binary(Arithmetic):
    """Combines two values of one type into a third. Its algebra is declared, and folds follow."""

    #: Whether `x op x` is `x`.
    is_idempotent: ClassVar[bool] = False

    @classmethod
    def identity(cls, type: Any) -> float | None:
        """The number for which `x op number` is `x`, in a scalar type."""
        return None

    @classmethod
    def absorber(cls, type: Any) -> float | None:
        """The number for which `x op number` is that number, in a scalar type."""
        return None

    def orders(self) -> Sequence[tuple[ir.Value, ...]]:
        """The operands, and if the op commutes, the same swapped."""
        operands = self.operands
        return (operands, operands[::-1]) if isinstance(self, Commutative) else (operands,)

    def simplify_pair(self, left: ir.Value, right: ir.Value) -> Folded:
        """Further identities. This is tried with each of `orders`."""
        return None

    def simplify(self) -> Folded:
        for left, right in self.orders():
            if left is right and self.is_idempotent:
                return left
            if isinstance(right.owner, ConstantLike):
                if holds(right, self.identity(type := self.element_type)):
                    return left
                if holds(right, self.absorber(type)):
                    return right
            if simpler := self.simplify_pair(left, right):
                return simpler
        return None


class IntegerBinary(Binary):
    lhs, rhs, result = Operand(SAME_INTEGER), Operand(SAME_INTEGER), Result(SAME_INTEGER)
    syntax = "$lhs `,` $rhs attr-dict `:` type($result)"


class _FloatPair(Binary):
    lhs, rhs, result = Operand(SAME_FLOAT), Operand(SAME_FLOAT), Result(SAME_FLOAT)


class FloatBinary(WithFastMath, _FloatPair, Pure):
    syntax = f"$lhs `,` $rhs {FASTMATH_SYNTAX} attr-dict `:` type($result)"


class _OneFloat(Arithmetic):
    operand, result = Operand(SAME_FLOAT), Result(SAME_FLOAT)


class FloatUnary(WithFastMath, _OneFloat, Pure):
    syntax = f"$operand {FASTMATH_SYNTAX} attr-dict `:` type($result)"
