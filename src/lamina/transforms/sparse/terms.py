"""Values of generated code that Python's operators work on."""

import operator
from collections.abc import Callable
from typing import TYPE_CHECKING

from lamina import ir
from lamina.dialects import arith
from lamina.spec import Index

if TYPE_CHECKING:
    from lamina.transforms.sparse.code import Code


class Term:
    """A value with Python's operators, which are for indices and booleans. Constants fold."""

    __slots__ = ("code", "raw")

    def __init__(self, code: "Code", raw: Index) -> None:
        self.code, self.raw = code, raw

    @property
    def ssa(self) -> ir.Value:
        if isinstance(self.raw, ir.Value):
            return self.raw
        return self.code.constant(self.raw, ir.I1 if isinstance(self.raw, bool) else ir.INDEX)

    @property
    def known(self) -> int | None:
        return self.raw if isinstance(self.raw, int) else None

    def _apply(
        self, other: "Number", fold: Callable[[int, int], int], make: Callable[..., ir.Op]
    ) -> "Term":
        other = self.code.term(other)
        if self.known is not None and other.known is not None:
            return Term(self.code, fold(self.known, other.known))
        return self.code(make(self.ssa, other.ssa))

    def _compare(self, other: "Number", fold: Callable[[int, int], int], predicate: str) -> "Term":
        return self._apply(other, fold, lambda x, y: arith.CmpI(predicate, x, y))

    def __add__(self, other: "Number") -> "Term":
        other = self.code.term(other)
        if 0 in (self.known, other.known):
            return other if self.known == 0 else self
        return self._apply(other, operator.add, arith.AddI)

    def __sub__(self, other: "Number") -> "Term":
        is_zero = self.code.term(other).known == 0
        return self if is_zero else self._apply(other, operator.sub, arith.SubI)

    def __mul__(self, other: "Number") -> "Term":
        other = self.code.term(other)
        if self.known == 0 or other.known == 1:
            return self
        is_other = self.known == 1 or other.known == 0
        return other if is_other else self._apply(other, operator.mul, arith.MulI)

    def __floordiv__(self, other: "Number") -> "Term":
        """Of numbers that are not negative, as is `%`."""
        is_one = self.code.term(other).known == 1
        return self if is_one else self._apply(other, operator.floordiv, arith.DivUI)

    def __mod__(self, other: "Number") -> "Term":
        is_one = self.code.term(other).known == 1
        return self.code.term(0) if is_one else self._apply(other, operator.mod, arith.RemUI)

    def __lt__(self, other: "Number") -> "Term":
        return self._compare(other, operator.lt, "slt")

    def __le__(self, other: "Number") -> "Term":
        return self._compare(other, operator.le, "sle")

    def __gt__(self, other: "Number") -> "Term":
        return self._compare(other, operator.gt, "sgt")

    def equals(self, other: "Number") -> "Term":
        return self._compare(other, operator.eq, "eq")

    def is_index_of(self, size: "Number") -> "Term":
        """Whether this is from 0 up to but not including the size."""
        return self._compare(size, lambda at, size: 0 <= at < size, "ult")

    def min(self, other: "Number") -> "Term":
        return self._apply(other, min, arith.MinSI)

    def max(self, other: "Number") -> "Term":
        return self._apply(other, max, arith.MaxSI)

    def __and__(self, other: "Term") -> "Term":
        if self.known is not None or other.known is not None:
            return self if self.known is False or other.known is True else other
        return self if self.raw is other.raw else self.code(arith.AndI(self.ssa, other.ssa))

    def __or__(self, other: "Term") -> "Term":
        if self.known is not None or other.known is not None:
            return self if self.known is True or other.known is False else other
        return self if self.raw is other.raw else self.code(arith.OrI(self.ssa, other.ssa))

    def __invert__(self) -> "Term":
        return self._apply(True, operator.xor, arith.XOrI)

    def select(self, chosen: "Number", otherwise: "Number") -> "Term":
        chosen, otherwise = self.code.term(chosen), self.code.term(otherwise)
        if self.known is not None:
            return chosen if self.known else otherwise
        return self.code(arith.Select(self.ssa, chosen.ssa, otherwise.ssa))

    def __bool__(self) -> bool:
        raise ir.MisuseError("a term has its value only at run time")


Number = Term | Index


class Variable:
    """Lives until the end of the loop or condition in which it was made."""

    def __init__(self, value: Term) -> None:
        self.value = value

    def set(self, value: Number) -> None:
        self.value = self.value.code.term(value)

    def add(self, amount: Number) -> None:
        self.value += amount
