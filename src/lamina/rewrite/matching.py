"""Matching the patterns of `lamina.spec.patterns` against IR."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

from lamina import ir
from lamina.spec import Commutative, ConstantLike, scalar_constant_of
from lamina.spec.patterns import Const, OpPattern, Pattern, Var

Bindings = dict[str, Any]


def match_op(pattern: OpPattern, op: ir.Op, bound: Bindings) -> Iterator[Bindings]:
    """Each way in which the op matches, as `bound` with more names."""
    if not isinstance(op, pattern.op_class) or len(op.operands) != len(pattern.operands):
        return
    if pattern.props and any(getattr(op, name) != value for name, value in pattern.props.items()):
        return
    if pattern.name:
        bound = bound | {pattern.name: op}
    yield from _match_all(pattern.operands, op.operands, bound)
    if isinstance(op, Commutative):
        yield from _match_all(pattern.operands, op.operands[::-1], bound)


def could_match(pattern: OpPattern, cls: type[ir.Op], owners: Sequence[type]) -> bool:
    """For an op of a class, whose operands are defined by ops or blocks of the classes `owners`."""
    needed = [
        p.op_class if isinstance(p, OpPattern) else object if isinstance(p, Var) else ConstantLike
        for p in pattern.operands
    ]
    orders = (owners, owners[::-1]) if issubclass(cls, Commutative) else (owners,)
    return len(owners) == len(needed) and any(all(map(issubclass, o, needed)) for o in orders)


def _match_all(
    patterns: Sequence[Pattern], values: Sequence[ir.Value], bound: Bindings
) -> Iterator[Bindings]:
    if not patterns:
        yield bound
        return
    for extended in _match_value(patterns[0], values[0], bound):
        yield from _match_all(patterns[1:], values[1:], extended)


def _match_value(pattern: Pattern, value: ir.Value, bound: Bindings) -> Iterator[Bindings]:
    if isinstance(pattern, OpPattern):
        if isinstance(owner := value.owner, pattern.op_class) and value.index == 0:
            yield from match_op(pattern, owner, bound)
    elif isinstance(pattern, Var):
        if bound.get(pattern.name, value) is value:
            yield bound | {pattern.name: value}
    elif isinstance(constant := scalar_constant_of(value), (ir.IntegerAttr, ir.FloatAttr)):
        if isinstance(pattern, Const):
            if bound.get(pattern.name, constant.value) == constant.value:
                yield bound | {pattern.name: constant.value}
        elif _is_number(constant, pattern):
            yield bound


def _is_number(constant: ir.IntegerAttr | ir.FloatAttr, number: float) -> bool:
    if isinstance(constant, ir.IntegerAttr):
        return isinstance(number, int) and constant.value == constant.type.wrap(number)
    return constant.value == number and math.copysign(1, constant.value) == math.copysign(1, number)
