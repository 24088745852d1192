"""Arith and math ops written as Python expressions, on numbers or on vectors of them."""

from typing import Any

from lamina import ir
from lamina.dialects import arith, math
from lamina.spec import constant

_ORDERED = {"eq": "oeq", "ne": "une", "slt": "olt", "sle": "ole", "sgt": "ogt", "sge": "oge"}


class Term:
    """A value and the place for ops on it. Integers are signed. A Python number is a constant."""

    def __init__(self, b: ir.Builder, value: ir.Value) -> None:
        self.b, self.value = b, value

    @property
    def is_float(self) -> bool:
        return isinstance(ir.element_type(self.value.type), ir.FloatType)

    @property
    def bits(self) -> int:
        return ir.bit_width(ir.element_type(self.value.type))

    def like(self, other: "Term | float") -> "Term":
        if isinstance(other, Term):
            return other
        return Term(self.b, constant(self.b, other, self.value.type))

    def apply(self, cls: Any, *others: "Term | float") -> "Term":
        return Term(self.b, self.b(cls(self.value, *[self.like(x).value for x in others])))

    def cast(self, cls: Any, element: ir.Type) -> "Term":
        type = ir.with_element_type(self.value.type, element)
        return self if type is self.value.type else Term(self.b, self.b(cls(self.value, type)))

    def to(self, element: ir.Type, *, unsigned: bool = False) -> "Term":
        return Term(self.b, arith.convert(self.b, self.value, element, unsigned))

    def choose(self, yes: "Term | float", no: "Term | float") -> "Term":
        """For a condition. One of the choices must be a term."""
        model = yes if isinstance(yes, Term) else no
        assert isinstance(model, Term)
        return self.apply(arith.Select, model.like(yes), model.like(no))

    def compare(self, predicate: str, other: "Term | float") -> "Term":
        operands = self.value, self.like(other).value
        if self.is_float:
            return Term(self.b, self.b(arith.CmpF(_ORDERED[predicate], *operands)))
        return Term(self.b, self.b(arith.CmpI(predicate, *operands)))

    def equals(self, other: "Term | float") -> "Term":
        return self.compare("eq", other)

    def differs(self, other: "Term | float") -> "Term":
        return self.compare("ne", other)

    def is_nan(self) -> "Term":
        return self.differs(self)

    def is_infinite(self) -> "Term":
        return abs(self).equals(float("inf"))

    def is_finite(self) -> "Term":
        return abs(self) < float("inf")

    def __lt__(self, other: "Term | float") -> "Term":
        return self.compare("slt", other)

    def __gt__(self, other: "Term | float") -> "Term":
        return self.compare("sgt", other)

    def __add__(self, other: "Term | float") -> "Term":
        return self.apply(arith.AddF if self.is_float else arith.AddI, other)

    def __sub__(self, other: "Term | float") -> "Term":
        return self.apply(arith.SubF if self.is_float else arith.SubI, other)

    def __rsub__(self, other: float) -> "Term":
        return self.like(other) - self

    def __rtruediv__(self, other: float) -> "Term":
        return self.like(other) / self

    def __mul__(self, other: "Term | float") -> "Term":
        return self.apply(arith.MulF if self.is_float else arith.MulI, other)

    def __truediv__(self, other: "Term | float") -> "Term":
        return self.apply(arith.DivF, other)

    def __neg__(self) -> "Term":
        return self.apply(arith.NegF) if self.is_float else self.like(0) - self

    def __abs__(self) -> "Term":
        return self.apply(math.AbsF if self.is_float else math.AbsI)

    def __and__(self, other: "Term | int") -> "Term":
        return self.apply(arith.AndI, other)

    def __or__(self, other: "Term | int") -> "Term":
        return self.apply(arith.OrI, other)

    def __xor__(self, other: "Term | int") -> "Term":
        return self.apply(arith.XOrI, other)

    def __invert__(self) -> "Term":
        return self ^ -1

    def __lshift__(self, other: "Term | int") -> "Term":
        return self.apply(arith.ShLI, other)

    def __rshift__(self, other: "Term | int") -> "Term":
        """Fills with zeros."""
        return self.apply(arith.ShRUI, other)
