"""The least and the greatest value that each integer can have, in one pass over a function."""

import operator
from collections.abc import Callable, Iterable
from itertools import product
from typing import NamedTuple

from lamina import ir
from lamina.dialects import arith, scf
from lamina.spec import constant_of


class Interval(NamedTuple):
    """Both ends are included, and are signed numbers. For a vector, it covers all lanes."""

    low: int
    high: int

    @staticmethod
    def of(numbers: Iterable[int]) -> "Interval":
        numbers = list(numbers)
        return Interval(min(numbers, default=0), max(numbers, default=0))

    @staticmethod
    def signed(bits: int) -> "Interval":
        return Interval(-(1 << bits >> 1), max(0, (1 << bits >> 1) - 1))

    @staticmethod
    def of_type(type: ir.Type) -> "Interval":
        return Interval.signed(ir.bit_width(ir.element_type(type)))

    def within(self, other: "Interval") -> bool:
        return other.low <= self.low and self.high <= other.high


def _bits(value: ir.Value) -> int:
    return ir.bit_width(ir.element_type(value.type))


def _quotient(dividend: int, divisor: int) -> int:
    return -(-dividend // divisor) if dividend < 0 else dividend // divisor


#: Each of these takes its extremes where its operands take theirs.
_MONOTONIC: dict[type, Callable[[int, int], int]] = {
    arith.AddI: operator.add,
    arith.SubI: operator.sub,
    arith.MulI: operator.mul,
    arith.MinSI: min,
    arith.MaxSI: max,
}
#: So does each of these, if its second operand is positive.
_DIVISIONS: dict[type, Callable[[int, int], int]] = {
    arith.DivSI: _quotient,
    arith.FloorDivSI: operator.floordiv,
    arith.CeilDivSI: lambda x, y: -(-x // y),
}


def _binary(op: ir.Op, x: Interval, y: Interval) -> Interval | None:
    def at_corners(function: Callable[[int, int], int], y: Interval = y) -> Interval:
        return Interval.of(function(*corner) for corner in product(x, y))

    is_natural = min(x.low, y.low) >= 0
    divisor = Interval(max(y.low, 1), max(y.high, 1))  # A division by zero gives no value.
    match op:
        case _ if type(op) in _MONOTONIC:
            return at_corners(_MONOTONIC[type(op)])
        case _ if type(op) in _DIVISIONS and y.low >= 0:
            return at_corners(_DIVISIONS[type(op)], divisor)
        case arith.DivUI() if is_natural:
            return at_corners(operator.floordiv, divisor)
        case arith.RemUI() | arith.RemSI() if is_natural:
            return Interval(0, min(x.high, divisor.high - 1))
        case arith.RemUI() if y.low >= 0:
            return Interval(0, divisor.high - 1)
        case arith.RemSI() if y.low >= 0:
            return Interval(1 - divisor.high, divisor.high - 1)
        case arith.MinUI() | arith.MaxUI() if is_natural:
            return at_corners(min if isinstance(op, arith.MinUI) else max)
        case arith.AndI() if max(x.low, y.low) >= 0:
            return Interval(0, min(each.high for each in (x, y) if each.low >= 0))
        case arith.OrI() | arith.XOrI() if is_natural:
            return Interval(0, (1 << max(x.high, y.high).bit_length()) - 1)
        case arith.ShLI() | arith.ShRSI() if y.within(Interval(0, _bits(op.results[0]) - 1)):
            return at_corners(operator.lshift if isinstance(op, arith.ShLI) else operator.rshift)
        case arith.ShRUI() if is_natural and y.high < _bits(op.results[0]):
            return at_corners(operator.rshift)
    return None


class Intervals:
    """Ask for an op's operands before its results, or the search may go deep.

    `known` gives the interval of a value that arith does not define, if it can.
    """

    def __init__(self, known: Callable[[ir.Value], Interval | None] = lambda _: None) -> None:
        self._known, self._found = known, dict[ir.Value, Interval]()

    def __getitem__(self, value: ir.Value) -> Interval:
        if value not in self._found:
            whole, found = Interval.of_type(value.type), self._known(value) or self._infer(value)
            self._found[value] = found if found and found.within(whole) else whole
        return self._found[value]

    def _infer(self, value: ir.Value) -> Interval | None:
        op, holder, number = value.op, value.block.parent_op, constant_of(value)
        if isinstance(number, ir.IntegerAttr):
            return Interval(number.value, number.value)
        if isinstance(number, ir.DenseAttr):
            return Interval.of(map(int, number.values()))
        if isinstance(holder, scf.For) and value is holder.induction_var:
            low, high = self[holder.lower].low, self[holder.upper].high
            is_signed = not holder.is_unsigned or min(low, self[holder.upper].low) >= 0
            return Interval(low, max(low, high - 1)) if is_signed else None
        match op:
            case arith.IndexCast() | arith.ExtSI() | arith.TruncI():
                return self[op.operands[0]]
            case arith.IndexCastUI() | arith.ExtUI():
                source = self[op.operands[0]]
                return source if source.low >= 0 else Interval(0, (1 << _bits(op.operands[0])) - 1)
            case arith.Select():
                return Interval.of([*self[op.operands[1]], *self[op.operands[2]]])
            case ir.Op() if op.dialect == "arith" and op.operand_types == (value.type,) * 2:
                return _binary(op, self[op.operands[0]], self[op.operands[1]])
        return None
