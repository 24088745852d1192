"""Constants, and the elementwise ops of arith and math."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from lamina import ir
from lamina.dialects import arith, ub
from lamina.interpreter.heap import Buffer, elements_of
from lamina.interpreter.machine import Machine, semantics
from lamina.interpreter.values import Undefined, array_of, constant_value, defined, poison
from lamina.spec import ConstantLike, Pure, Scalar, UndefinedResultError

_detached: dict[tuple[Any, ir.Type], Scalar] = {}


def first_poison(numbers: Sequence[Any]) -> Undefined | None:
    """Return the first poison input, or None. Raise if an input was read uninitialised."""
    found = None
    for number in numbers:
        if type(number) is Undefined:
            found = defined(number) if number.fault else found or number
    return found


def evaluate(op: Scalar, numbers: Sequence[Any]) -> list[Any]:
    if isinstance(op, arith.Select):
        return [first_poison(numbers[:1]) or op.compute(*numbers)]
    if poisoned := first_poison(numbers):
        return [poisoned] * len(op.results)
    try:
        return op.evaluate(numbers)
    except UndefinedResultError as error:
        # An op that may be speculated cannot trap, so its result is poison.
        if isinstance(op, Pure):
            return [Undefined(op.loc)] * len(op.results)
        raise ir.Error(f"'{op.name}' has no defined result: {error}") from None


def function_of(cls: Any, type: ir.Type, arity: int = 2) -> Callable[..., Any]:
    """Return a Python function for an op whose operands and result all have one scalar type."""
    if (cls, type) not in _detached:
        _detached[cls, type] = cls(*ir.Block([type] * arity).arguments)
    op = _detached[cls, type]
    return lambda *numbers: evaluate(op, numbers)[0]


def atomic_function(kind: str, type: ir.Type) -> Callable[..., Any]:
    """Return the function that an atomic kind applies to the old value and the operand."""
    return (lambda _, new: new) if kind == "assign" else function_of(arith.ATOMIC_OPS[kind], type)


@semantics(ConstantLike)
def constant(op: ConstantLike, m: Machine) -> Any:
    return constant_value(op.constant)


@semantics(ub.Poison)
def poison_value(op: ub.Poison, m: Machine) -> Any:
    return poison(op.result.type, op.loc)


@semantics(Scalar)
def elementwise(op: Scalar, m: Machine) -> Any:
    operands = m.all_carried(op.operands)
    if not isinstance(operands[0], np.ndarray | Buffer):
        if type(operands[0]) is Undefined and first_poison(operands[:1]):
            return [poison(result.type, operands[0].loc) for result in op.results]
        return evaluate(op, operands)
    if isinstance(operands[0], Buffer):
        raise op.error("cannot be interpreted on memrefs")
    shape = operands[0].shape
    columns = []
    for operand in operands:
        if not isinstance(operand, np.ndarray):
            columns.append([operand] * operands[0].size)
        elif operand.shape != shape:
            raise op.error(f"has operands of the shapes {list(shape)} and {list(operand.shape)}")
        else:
            is_tensor = ir.is_tensor(op.results[0].type)
            columns.append(list((elements_of(operand, op.loc) if is_tensor else operand).flat))
    rows = [evaluate(op, numbers) for numbers in zip(*columns, strict=True)]
    return [array_of(shape, (row[result.index] for row in rows)) for result in op.results]
