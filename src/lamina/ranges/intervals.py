"""The least and the greatest value that each integer can have, in one pass over a function."""

import operator
from collections.abc import Callable, Iterable
from itertools import product
from typing import NamedTuple

from lamina import ir
from lamina.dialects import arith, scf
from lamina.spec import constant_of


class Interval(NamedTuple):
    """An inclusive interval of signed integers. For a vector, it covers all lanes."""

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


#: Ops whose results are least and greatest at the ends of their operands' intervals.
_MONOTONIC: dict[str, Callable[[int, int], int]] = {
    "addi": operator.add,
    "subi": operator.sub,
    "muli": operator.mul,
    "minsi": min,
    "maxsi": max,
}
#: Divisions, which have the same property if the divisor is positive.
_DIVISIONS: dict[str, Callable[[int, int], int]] = {
    "divsi": _quotient,
    "floordivsi": operator.floordiv,
    "ceildivsi": lambda x, y: -(-x // y),
}


def binary_interval(name: str, x: Interval, y: Interval, bits: int) -> Interval | None:
    """Return the interval of the named arith op's result before it wraps, or None if unknown."""

    def at_corners(function: Callable[[int, int], int], y: Interval = y) -> Interval:
        return Interval.of(function(*corner) for corner in product(x, y))

    is_natural = min(x.low, y.low) >= 0
    divisor = Interval(max(y.low, 1), max(y.high, 1))  # A division by zero has no result.
    match name:
        case _ if name in _MONOTONIC:
            return at_corners(_MONOTONIC[name])
        case _ if name in _DIVISIONS and y.low >= 0:
            return at_corners(_DIVISIONS[name], divisor)
        case _ if name in _DIVISIONS and y.high < 0:
            return at_corners(lambda x, y: _DIVISIONS[name](-x, -y))
        case "divui" | "ceildivui" if is_natural:
            return at_corners(_DIVISIONS[name.replace("ui", "si")], divisor)
        case "remui" | "remsi" if is_natural:
            if y.low == y.high and x.low // divisor.low == x.high // divisor.low:
                return at_corners(operator.mod, divisor)
            return Interval(0, min(x.high, divisor.high - 1))
        case "remui" if y.low >= 0:
            return Interval(0, divisor.high - 1)
        case "remsi":
            most = max(1, -y.low, y.high) - 1
            return Interval(max(-most, min(x.low, 0)), min(most, max(x.high, 0)))
        case "minui" | "maxui" if is_natural:
            return at_corners(min if name == "minui" else max)
        case "andi" | "ori" | "xori" if x.low == x.high and y.low == y.high:
            return at_corners({"andi": operator.and_, "ori": operator.or_}.get(name, operator.xor))
        case "andi" if max(x.low, y.low) >= 0:
            return Interval(0, min(each.high for each in (x, y) if each.low >= 0))
        case "ori" | "xori" if is_natural:
            least = max(x.low, y.low) if name == "ori" else 0
            return Interval(least, (1 << max(x.high, y.high).bit_length()) - 1)
        case "shli" | "shrsi" if y.within(Interval(0, bits - 1)):
            return at_corners(operator.lshift if name == "shli" else operator.rshift)
        case "shrui" if is_natural and y.high < bits:
            return at_corners(operator.rshift)
    return None


class Intervals:
    """Infers and caches the interval of each value that it is indexed with.

    Query an op's operands before its results, or the recursion may go deep. `known` may supply the
    interval of a value that no arith op defines.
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
                name = op.name.removeprefix("arith.")
                return binary_interval(
                    name, self[op.operands[0]], self[op.operands[1]], _bits(value)
                )
        return None
