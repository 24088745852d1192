"""Derives where a kernel's value may be nonzero from where its inputs store entries."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple, TypeVar

from lamina import ir
from lamina.dialects import arith, complex, sparse_tensor
from lamina.spec import Scalar, constant_of
from lamina.spec.scalar import UndefinedResultError, constant_numbers

T = TypeVar("T")
SEMIRING = sparse_tensor.Unary | sparse_tensor.Binary | sparse_tensor.Select | sparse_tensor.Reduce
#: These ops give zero if any operand is zero. As in every sparse library, an unstored zero times
#: infinity is therefore not NaN.
_PRODUCTS = arith.MulF | arith.MulI | arith.AndI | complex.Mul
_SHIFTS = arith.ShLI | arith.ShRSI | arith.ShRUI


class Rule(NamedTuple):
    """A value is present where all its `sources` are if `needs_all`, and otherwise where any is."""

    needs_all: bool
    sources: Sequence[ir.Value]


_ALWAYS = Rule(True, ())


def _is_zero(number: object) -> bool:
    return number == 0


class Presence:
    """The condition under which `value` is present, in terms of which operands store an entry.

    `ops` compute `value`, in order. `stored` maps each block argument that comes from a sparse
    tensor to the index of that input.
    """

    def __init__(
        self,
        ops: Iterable[ir.Op],
        value: ir.Value,
        stored: Mapping[ir.Value, int],
        given: Mapping[ir.Value, ir.Value],
    ) -> None:
        """`given` maps block arguments to the op's operands, to find those that are constants."""
        self._value, self._stored = value, stored
        self._numbers = {a: n[0] for a, v in given.items() if (n := _numbers(v)) is not None}
        self.rules: dict[ir.Value, Rule] = {}
        for op in ops:
            self.rules.update(dict.fromkeys(op.results, self._rule(op)))
        self._is_nothing = _is_zero(self._number(value))

    def fold(
        self,
        operand: Callable[[int], T],
        all_of: Callable[[list[T]], T],
        any_of: Callable[[list[T]], T],
    ) -> T:
        """Evaluate the condition with a value for each sparse operand, and the given AND and OR."""
        if self._is_nothing:
            return any_of([])
        known, always = {value: operand(index) for value, index in self._stored.items()}, all_of([])
        for value, (needs_all, sources) in self.rules.items():
            known[value] = (all_of if needs_all else any_of)(
                [known.get(s, always) for s in sources]
            )
        return known.get(self._value, always)

    def is_possible(self, is_stored: Callable[[int], bool]) -> bool:
        return self.fold(is_stored, all, any)

    @property
    def is_everywhere(self) -> bool:
        return self.is_possible(lambda _: False)

    def needs(self, *operands: int) -> bool:
        """Return whether the value is absent wherever all of these operands are absent."""
        return not self.is_possible(lambda other: other not in operands)

    def most(self, count: Callable[[int], float]) -> float:
        """Bound the number of points where the value is present, given a bound for each operand."""

        def least(counts: list[float]) -> float:
            return min(counts, default=math.inf)

        def total(counts: list[float]) -> float:
            return sum(counts)

        return self.fold(count, least, total)

    def _number(self, value: ir.Value) -> object | None:
        return self._numbers.get(value, (_numbers(value) or [None])[0])

    def _rule(self, op: ir.Op) -> Rule:
        if isinstance(op, SEMIRING):
            return _semiring_rule(op)
        numbers = [self._number(operand) for operand in op.operands]
        varying = [v for v, number in zip(op.operands, numbers, strict=True) if number is None]
        if isinstance(op, _PRODUCTS):
            return Rule(True, varying)
        if isinstance(op, _SHIFTS) and op.operands[0] in varying:
            return Rule(True, op.operands[:1])
        if isinstance(op, arith.Select):
            choices = zip(op.operands[1:], numbers[1:], strict=True)
            sources = [value for value, number in choices if not _is_zero(number)]
            # If the false value is zero, the result is present only where the condition is too.
            is_masked = _is_zero(numbers[2])
            return Rule(is_masked, [*op.operands[:is_masked], *sources])
        results = _evaluated(op, numbers)
        if results is not None and not varying and len(results) == 1:
            self._numbers[op.results[0]] = results[0]
        if results is None or not varying or not all(map(_is_zero, results)):
            return _ALWAYS
        return Rule(False, varying)


def _numbers(value: ir.Value) -> list[object] | None:
    is_scalar = constant_of(value) and not isinstance(value.type, ir.ShapedType)
    return constant_numbers(value) if is_scalar else None


def _evaluated(op: ir.Op, numbers: Sequence[object | None]) -> list[object] | None:
    """Evaluate an op with zero for each non-constant operand, or return None if that fails."""
    if not isinstance(op, Scalar):
        return None
    zeros = {ir.FloatType: 0.0, ir.ComplexType: 0j}
    filled = [
        zeros.get(type(ir.element_type(value.type)), 0) if number is None else number
        for value, number in zip(op.operands, numbers, strict=True)
    ]
    try:
        return op.evaluate(filled)
    except UndefinedResultError:
        return None


def _semiring_rule(op: ir.Op) -> Rule:
    if isinstance(op, sparse_tensor.Unary):
        if not op.absent_region.is_empty:
            return _ALWAYS
        return Rule(False, () if op.present_region.is_empty else [op.x])
    if isinstance(op, sparse_tensor.Binary):
        alone = [op.x] * (op.left_identity or not op.left_region.is_empty)
        alone += [op.y] * (op.right_identity or not op.right_region.is_empty)
        is_either = alone or op.overlap_region.is_empty
        return Rule(False, alone) if is_either else Rule(True, op.operands)
    return Rule(True, op.operands[:2])
