"""Making complex numbers, taking them apart, and their arithmetic."""

from collections.abc import Sequence
from typing import ClassVar, Self

from lamina import ir
from lamina.dialects.arith.base import FASTMATH_SYNTAX, Arithmetic, WithFastMath
from lamina.dialects.complex import numbers
from lamina.spec import (
    ANY_INTEGER,
    COMPLEX,
    FLOAT,
    ConstantLike,
    Derived,
    Folded,
    Operand,
    Prop,
    Pure,
    Result,
    Same,
    constant_of,
    kinds,
)

OF_FLOATS = COMPLEX.where("a complex of floats", lambda type: FLOAT.accepts(type.element_type))
SAME_COMPLEX = Same(OF_FLOATS)
_HALVES = kinds.attribute(ir.ArrayAttr).where(
    "an array of two numbers",
    lambda array: (
        len(array.elements) == 2
        and all(isinstance(half, ir.FloatAttr | ir.IntegerAttr) for half in array.elements)
    ),
)


def half_of(field: str) -> Derived:
    """The type of one part of that field."""
    return Derived(lambda type: type.element_type, field)


def _is_constant(value: ir.Value, real: float, imaginary: float) -> bool:
    """The zeros of a float differ."""
    assert isinstance(value.type, ir.ComplexType)
    halves = tuple(ir.number_attr(half, value.type.element_type) for half in (real, imaginary))
    return constant_of(value) is ir.ArrayAttr(halves)


class Constant(ConstantLike, name="complex.constant"):
    """A complex number, from its real and imaginary parts."""

    value, result = Prop(_HALVES), Result(COMPLEX, hint="cst")
    syntax = "$value attr-dict `:` type($result)"

    @property
    def constant(self) -> ir.Attribute:
        return self.value

    @staticmethod
    def _has_type(halves: ir.ArrayAttr, type: ir.Type) -> bool:
        return isinstance(type, ir.ComplexType) and all(
            getattr(half, "type", None) is type.element_type for half in halves.elements
        )

    @classmethod
    def holding(cls, attribute: ir.Attribute, type: ir.Type) -> Self | None:
        fits = _HALVES.accepts(attribute) and cls._has_type(_HALVES.decode(attribute), type)
        return cls(attribute, type) if fits else None

    def verify(self) -> None:
        type = self.result.type
        self.require(self._has_type(self.value, type), f"needs parts that make a {type}")


class Create(Arithmetic, Pure, name="complex.create"):
    """The number with the given real and imaginary parts."""

    real, imaginary = Operand(half_of("result")), Operand(half_of("result"))
    result = Result(OF_FLOATS)
    syntax = "$real `,` $imaginary attr-dict `:` type($result)"

    def infer_result_types(self) -> Sequence[ir.Type]:
        return [ir.ComplexType(self.real.type)]

    def compute(self, a: float, b: float) -> complex:
        return complex(a, b)

    def simplify(self) -> Folded:
        real, imaginary = self.real.op, self.imaginary.op
        if isinstance(real, Re) and isinstance(imaginary, Im) and real.operand is imaginary.operand:
            return real.operand
        return None


class Bitcast(Pure, name="complex.bitcast"):
    """Reads the bits of a complex as an integer or a float, or the reverse. Real bits are low."""

    input, result = Operand(COMPLEX | ANY_INTEGER | FLOAT), Result(COMPLEX | ANY_INTEGER | FLOAT)
    syntax = "$input attr-dict `:` type($input) `to` type($result)"

    def verify(self) -> None:
        source, target = self.input.type, self.result.type
        self.require(
            source is target or COMPLEX.accepts(source) != COMPLEX.accepts(target),
            "needs exactly one of its two types to be complex",
        )
        self.require(ir.bit_width(source) == ir.bit_width(target), "cannot change the width")

    def fold(self) -> Folded:
        inner = self.input.op
        source = inner.input if isinstance(inner, Bitcast) else self.input
        return next((v for v in (source, self.input) if v.type is self.result.type), None)


class _OneComplex(Arithmetic):
    operand = Operand(SAME_COMPLEX)
    syntax = f"$operand {FASTMATH_SYNTAX} attr-dict `:` type($operand)"


class _ToComplex(_OneComplex):
    result = Result(SAME_COMPLEX)


class _ToFloat(_OneComplex):
    result = Result(half_of("operand"))


class Unary(WithFastMath, _ToComplex, Pure):
    """Maps a complex number to another."""

    def undone(self, inverse: type["Unary"]) -> ir.Value | None:
        return self.operand.op.operand if isinstance(self.operand.op, inverse) else None


class Measure(WithFastMath, _ToFloat, Pure):
    """Maps a complex number to a float."""


class _Part(Measure):
    position: ClassVar[int]

    def compute(self, a: complex) -> float:
        return (a.real, a.imag)[self.position]

    def simplify(self) -> Folded:
        if isinstance(halves := constant_of(self.operand), ir.ArrayAttr):
            return halves.elements[self.position]
        whole = self.operand.op
        return whole.operands[self.position] if isinstance(whole, Create) else None


class Re(_Part, name="complex.re"):
    """The real part."""

    position = 0


class Im(_Part, name="complex.im"):
    """The imaginary part."""

    position = 1


class Neg(Unary, name="complex.neg"):
    """The number with the signs of both parts flipped."""

    def compute(self, a: complex) -> complex:
        return -a

    def simplify(self) -> Folded:
        return self.undone(Neg)


class Conj(Unary, name="complex.conj"):
    """The number with the sign of its imaginary part flipped."""

    def compute(self, a: complex) -> complex:
        return a.conjugate()

    def simplify(self) -> Folded:
        return self.undone(Conj)


class _Pair(Arithmetic):
    lhs, rhs = Operand(SAME_COMPLEX), Operand(SAME_COMPLEX)


class _PairToComplex(_Pair):
    result = Result(SAME_COMPLEX)


class Binary(WithFastMath, _PairToComplex, Pure):
    syntax = f"$lhs `,` $rhs {FASTMATH_SYNTAX} attr-dict `:` type($result)"


class Add(Binary, name="complex.add"):
    """The sum of two complex numbers."""

    def compute(self, a: complex, b: complex) -> complex:
        return a + b

    def simplify(self) -> Folded:
        for left, right in (self.operands, self.operands[::-1]):
            if isinstance(left.op, Sub) and left.op.rhs is right:
                return left.op.lhs
        return self.lhs if _is_constant(self.rhs, 0, 0) else None


class Sub(Binary, name="complex.sub"):
    """The difference of two complex numbers."""

    def compute(self, a: complex, b: complex) -> complex:
        return a - b

    def simplify(self) -> Folded:
        if isinstance(self.lhs.op, Add) and self.lhs.op.rhs is self.rhs:
            return self.lhs.op.lhs
        return self.lhs if _is_constant(self.rhs, 0, 0) else None


class _Multiplicative(Binary):
    def simplify(self) -> Folded:
        return self.lhs if _is_constant(self.rhs, 1, 0) else None


class Mul(_Multiplicative, name="complex.mul"):
    """The product of two complex numbers."""

    def compute(self, a: complex, b: complex) -> complex:
        return a * b


class Div(_Multiplicative, name="complex.div"):
    """The quotient of two complex numbers."""

    def compute(self, a: complex, b: complex) -> complex:
        return numbers.divide(a, b)


class _Comparison(_Pair, Pure):
    result = Result(ir.I1)
    syntax = "$lhs `,` $rhs attr-dict `:` type($lhs)"


class Equal(_Comparison, name="complex.eq"):
    """Whether both parts are equal."""

    def compute(self, a: complex, b: complex) -> bool:
        return a == b


class NotEqual(_Comparison, name="complex.neq"):
    """Whether either part differs."""

    def compute(self, a: complex, b: complex) -> bool:
        return a != b
