"""Comparisons, and choosing by their result."""

import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

from lamina import ir
from lamina.dialects.arith.attributes import FLOAT_PREDICATE, INTEGER_PREDICATE
from lamina.dialects.arith.base import (
    FASTMATH_SYNTAX,
    SAME_FLOAT,
    SAME_INTEGER,
    Arithmetic,
    WithFastMath,
    booleans_like,
    filled,
    holds,
)
from lamina.dialects.arith.casts import ExtSI, ExtUI
from lamina.dialects.arith.integer import signed_range
from lamina.dialects.ub import is_poison
from lamina.spec import (
    ANY,
    BOOL_LIKE,
    Folded,
    Operand,
    Prop,
    Pure,
    Result,
    Same,
    Scalar,
    constant_int,
    constant_of,
)
from lamina.text import Parser, Printer

_RELATIONS: dict[str, Callable[[Any, Any], bool]] = {
    name: getattr(operator, name) for name in ("eq", "ne", "lt", "le", "gt", "ge")
}
_MIRRORED = {"lt": "gt", "le": "ge", "gt": "lt", "ge": "le"}
_OPPOSITE = {"eq": "ne", "ne": "eq", "lt": "ge", "le": "gt", "gt": "le", "ge": "lt"}


def swapped_predicate(predicate: str) -> str:
    """The predicate that gives the same answer for the operands in the other order."""
    return predicate[:-2] + _MIRRORED.get(predicate[-2:], predicate[-2:])


def negated_predicate(predicate: str) -> str:
    """The integer predicate that gives the other answer."""
    return predicate[:-2] + _OPPOSITE[predicate[-2:]]


class CmpI(Arithmetic, Pure, name="arith.cmpi"):
    """Compares two integers, as signed or as unsigned numbers."""

    predicate = Prop(INTEGER_PREDICATE)
    lhs, rhs, result = Operand(SAME_INTEGER), Operand(SAME_INTEGER), Result(booleans_like("lhs"))
    syntax = "$predicate `,` $lhs `,` $rhs attr-dict `:` type($lhs)"

    def compute(self, a: int, b: int) -> bool:
        predicate = self.predicate
        if predicate[0] == "u":  # Read as unsigned, the negative numbers follow the others.
            return _RELATIONS[predicate[1:]]((a < 0, a), (b < 0, b))
        return _RELATIONS[predicate[-2:]](a, b)

    def simplify(self) -> Folded:
        if self.lhs is self.rhs:
            return filled(self.compute(0, 0), self.result.type)
        type = ir.element_type(self.lhs.type)
        assert isinstance(type, ir.IntegralType)
        if (number := constant_int(self.rhs)) is None:
            return None
        number, flag = type.signed(number), self.lhs
        if isinstance(flag.op, ExtSI | ExtUI) and flag.op.input.type is self.result.type:
            true, flag = -1 if isinstance(flag.op, ExtSI) else 1, flag.op.input
        elif type is ir.I1:
            true = -1
        else:
            # The answer is fixed if it is the same at both ends of either order, and at the number.
            ends = signed_range(type)
            answers = {self.compute(a, number) for a in (ends.start, ends.stop - 1, -1, 0, number)}
            return filled(answers.pop(), self.result.type) if len(answers) == 1 else None
        if (answer := self.compute(0, number)) == self.compute(true, number):
            return filled(answer, self.result.type)
        return None if answer else flag


class _FloatComparison(Arithmetic):
    predicate = Prop(FLOAT_PREDICATE)
    lhs, rhs, result = Operand(SAME_FLOAT), Operand(SAME_FLOAT), Result(booleans_like("lhs"))


class CmpF(WithFastMath, _FloatComparison, Pure, name="arith.cmpf"):
    """Compares two floats. With a NaN, the predicates that start with `u` hold."""

    syntax = f"$predicate `,` $lhs `,` $rhs {FASTMATH_SYNTAX} attr-dict `:` type($lhs)"

    def compute(self, a: float, b: float) -> bool:
        predicate = self.predicate
        if predicate in ("true", "false"):
            return predicate == "true"
        if math.isnan(a) or math.isnan(b):
            return predicate[0] == "u"
        if predicate in ("ord", "uno"):
            return predicate == "ord"
        return _RELATIONS[predicate[1:]](a, b)

    def simplify(self) -> Folded:
        if self.predicate in ("true", "false") or any(holds(v, math.nan) for v in self.operands):
            return filled(self.compute(math.nan, math.nan), self.result.type)
        return None


_CHOSEN = Same(ANY)


class Select(Scalar, Pure, name="arith.select"):
    """One of two values of any type, by one condition or by one for each element."""

    condition = Operand(BOOL_LIKE)
    true_value, false_value, result = Operand(_CHOSEN), Operand(_CHOSEN), Result(_CHOSEN)
    syntax = (
        "$condition `,` $true_value `,` $false_value attr-dict `:`"
        " custom<types>(type($condition), type($result))"
    )

    @classmethod
    def parse_types(cls, p: Parser) -> tuple[ir.Type, ir.Type]:
        first = p.type()
        return (first, p.type()) if p.accept(",") else (ir.I1, first)

    def print_types(self, p: Printer) -> None:
        p.write(p.types([self.condition] * (self.condition.type is not ir.I1) + [self.result]))

    def verify(self) -> None:
        type = self.result.type
        fits = self.condition.type in (ir.I1, ir.with_element_type(type, ir.I1))
        self.require(fits, f"needs a condition that is i1 or has the shape of {type}")

    def compute(self, condition: int, a: Any, b: Any) -> Any:
        return a if condition else b

    def evaluate(self, numbers: Sequence[Any]) -> list[Any]:
        return [self.compute(*numbers)]

    def fold(self) -> Folded:
        condition, if_true, if_false = self.operands
        if (known := constant_int(condition)) is not None:
            return if_true if known else if_false
        if if_true is if_false or is_poison(if_false):
            return if_true
        if is_poison(if_true):
            return if_false
        if if_true.type is condition.type:
            is_true, is_false = holds(if_true, 1), holds(if_false, 0)
            if (is_true or if_true is condition) and (is_false or if_false is condition):
                return condition
        test = condition.op
        if isinstance(test, CmpI) and {*test.operands} == {if_true, if_false}:
            return {"eq": if_false, "ne": if_true}.get(test.predicate)
        if (constant := constant_of(if_true)) and constant is constant_of(if_false):
            return if_true
        return super().fold()
