"""Arith and math ops written as Python expressions, on numbers or on vectors of them."""

import operator
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeAlias

from lamina import ir
from lamina.dialects import arith, math
from lamina.spec import Index, constant

if TYPE_CHECKING:
    from lamina.build.code import Code

_ORDERED = {"eq": "oeq", "ne": "une", "slt": "olt", "sle": "ole", "sgt": "ogt", "sge": "oge"}
_RELATIONS: dict[str, Callable[[int, int], bool]] = {
    **{name: getattr(operator, name[-2:]) for name in _ORDERED},
    "ult": lambda x, y: x % 2**64 < y % 2**64,
}
_FOLDS: dict[type, Callable[[int, int], int]] = {
    arith.AddI: operator.add,
    arith.SubI: operator.sub,
    arith.MulI: operator.mul,
    arith.DivUI: operator.floordiv,
    arith.RemUI: operator.mod,
    arith.MinSI: min,
    arith.MaxSI: max,
}
Operand: TypeAlias = "Term | ir.Value | float"


class Term:
    """A value with an insertion point, at which Python's operators emit ops. Integers are signed.

    A Python number that is combined with a term becomes a constant of the term's type. In a `Code`,
    a term may also hold an index or a condition that is known at compile time. Ops on those fold.
    """

    __slots__ = ("raw", "site")

    def __init__(self, site: "ir.Builder | Code", raw: Index) -> None:
        self.site, self.raw = site, raw

    @property
    def b(self) -> ir.Builder:
        return self.site if isinstance(self.site, ir.Builder) else self.site.b

    @property
    def code(self) -> "Code":
        assert not isinstance(self.site, ir.Builder)
        return self.site

    @property
    def type(self) -> ir.Type:
        if isinstance(self.raw, ir.Value):
            return self.raw.type
        return ir.I1 if isinstance(self.raw, bool) else ir.INDEX

    @property
    def value(self) -> ir.Value:
        return (
            self.raw if isinstance(self.raw, ir.Value) else self.code.constant(self.raw, self.type)
        )

    @property
    def known(self) -> int | None:
        """Return the value if it is known at compile time, and otherwise None."""
        return self.raw if isinstance(self.raw, int) else None

    @property
    def is_float(self) -> bool:
        return isinstance(ir.element_type(self.type), ir.FloatType)

    @property
    def bits(self) -> int:
        return ir.bit_width(ir.element_type(self.type))

    def like(self, other: Operand) -> "Term":
        """Convert another operand to a term with the same insertion point."""
        if isinstance(other, Term):
            return other
        if not isinstance(self.site, ir.Builder) and not isinstance(other, float):
            return self.site.term(other)
        is_value = isinstance(other, ir.Value)
        return Term(self.site, other if is_value else constant(self.b, other, self.type))  # type: ignore[arg-type]

    def apply(self, cls: Any, *others: Operand) -> "Term":
        terms = [self, *map(self.like, others)]
        if cls in _FOLDS and all(term.known is not None for term in terms):
            return Term(self.site, _FOLDS[cls](*(term.known or 0 for term in terms)))
        return Term(self.site, self.b(cls(*[term.value for term in terms])))

    def cast(self, cls: Any, element: ir.Type) -> "Term":
        type = ir.with_element_type(self.type, element)
        return self if type is self.type else Term(self.site, self.b(cls(self.value, type)))

    def to(self, element: ir.Type, *, unsigned: bool = False) -> "Term":
        return Term(self.site, arith.convert(self.b, self.value, element, unsigned))

    def choose(self, yes: Operand, no: Operand) -> "Term":
        """Select by this condition. A Python number takes the type of the other choice."""
        model = next((each for each in (yes, no) if isinstance(each, Term)), self)
        yes, no = model.like(yes), model.like(no)
        if self.known is not None:
            return yes if self.known else no
        return self.apply(arith.Select, yes, no)

    def compare(self, predicate: str, other: Operand) -> "Term":
        """Compare by a predicate of `arith.cmpi`. For floats, use the signed predicates."""
        other = self.like(other)
        if self.known is not None and other.known is not None:
            return Term(self.site, _RELATIONS[predicate](self.known, other.known))
        if self.is_float:
            return Term(self.site, self.b(arith.CmpF(_ORDERED[predicate], self.value, other.value)))
        return Term(self.site, self.b(arith.CmpI(predicate, self.value, other.value)))

    def equals(self, other: Operand) -> "Term":
        return self.compare("eq", other)

    def differs(self, other: Operand) -> "Term":
        return self.compare("ne", other)

    def is_index_of(self, size: Operand) -> "Term":
        """Test whether `0 <= self < size`."""
        return self.compare("ult", size)

    def is_nan(self) -> "Term":
        return self.differs(self)

    def is_infinite(self) -> "Term":
        return abs(self).equals(float("inf"))

    def is_finite(self) -> "Term":
        return abs(self) < float("inf")

    def min(self, other: Operand) -> "Term":
        return self.apply(arith.MinimumF if self.is_float else arith.MinSI, other)

    def max(self, other: Operand) -> "Term":
        return self.apply(arith.MaximumF if self.is_float else arith.MaxSI, other)

    def __lt__(self, other: Operand) -> "Term":
        return self.compare("slt", other)

    def __le__(self, other: Operand) -> "Term":
        return self.compare("sle", other)

    def __gt__(self, other: Operand) -> "Term":
        return self.compare("sgt", other)

    def __ge__(self, other: Operand) -> "Term":
        return self.compare("sge", other)

    def __add__(self, other: Operand) -> "Term":
        other = self.like(other)
        if 0 in (self.known, other.known):
            return other if self.known == 0 else self
        return self.apply(arith.AddF if self.is_float else arith.AddI, other)

    def __sub__(self, other: Operand) -> "Term":
        if (other := self.like(other)).known == 0:
            return self
        return self.apply(arith.SubF if self.is_float else arith.SubI, other)

    def __rsub__(self, other: float) -> "Term":
        return self.like(other) - self

    def __mul__(self, other: Operand) -> "Term":
        other = self.like(other)
        if self.known == 0 or other.known == 1:
            return self
        if self.known == 1 or other.known == 0:
            return other
        return self.apply(arith.MulF if self.is_float else arith.MulI, other)

    def __truediv__(self, other: Operand) -> "Term":
        return self.apply(arith.DivF, other)

    def __rtruediv__(self, other: float) -> "Term":
        return self.like(other) / self

    def __floordiv__(self, other: Operand) -> "Term":
        """Divide as unsigned integers, as `%` does, so neither operand may be negative."""
        return self if (other := self.like(other)).known == 1 else self.apply(arith.DivUI, other)

    def __mod__(self, other: Operand) -> "Term":
        is_one = (other := self.like(other)).known == 1
        return self.like(0) if is_one else self.apply(arith.RemUI, other)

    def __neg__(self) -> "Term":
        return self.apply(arith.NegF) if self.is_float else self.like(0) - self

    def __abs__(self) -> "Term":
        return self.apply(math.AbsF if self.is_float else math.AbsI)

    def _logical(self, cls: Any, other: Operand, absorbing: bool) -> "Term":
        other = self.like(other)
        if self.known is absorbing or other.known is (not absorbing) or self.raw is other.raw:
            return self
        return (
            other
            if isinstance(self.known, bool) or other.known is absorbing
            else self.apply(cls, other)
        )

    def __and__(self, other: Operand) -> "Term":
        return self._logical(arith.AndI, other, absorbing=False)

    def __or__(self, other: Operand) -> "Term":
        return self._logical(arith.OrI, other, absorbing=True)

    def __xor__(self, other: Operand) -> "Term":
        return self.apply(arith.XOrI, other)

    def __invert__(self) -> "Term":
        if isinstance(self.known, bool):
            return Term(self.site, not self.known)
        return self ^ (True if self.type is ir.I1 else -1)

    def __lshift__(self, other: Operand) -> "Term":
        return self.apply(arith.ShLI, other)

    def __rshift__(self, other: Operand) -> "Term":
        """A logical shift, which fills with zeros."""
        return self.apply(arith.ShRUI, other)

    def __bool__(self) -> bool:
        """Return True, so that `if term:` can test an optional term.

        A condition in a `Code` raises instead, since it has no value until run time.
        """
        if self.type is ir.I1 and not isinstance(self.site, ir.Builder):
            raise ir.MisuseError("a term has its value only at run time")
        return True


Number = Term | Index
