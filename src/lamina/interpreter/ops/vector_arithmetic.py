"""The ops of the vector dialect that combine lanes. Each works in row-major order."""

from collections.abc import Callable, Iterator, Sequence
from functools import reduce
from itertools import accumulate
from typing import Any

import numpy as np

from lamina import ir
from lamina.dialects import math, vector
from lamina.interpreter.machine import Machine, semantics
from lamina.interpreter.ops.scalars import first_poison, function_of
from lamina.interpreter.ops.vector_shapes import enclosing_mask
from lamina.interpreter.values import Array, Undefined, defined, filled, positions, tabulate
from lamina.spec import fit_number


def _combiner(kind: str, value: ir.Value) -> Callable[..., Any]:
    type = ir.element_type(value.type)
    # The ops of arith take only signless integers.
    plain = ir.IntegerType(type.width) if isinstance(type, ir.IntegerType) else type
    combine = function_of(vector.combining_op(kind, plain), plain)
    return combine if plain is type else lambda a, b: _converted(combine(a, b), plain, type)


def _converted(number: Any, old: ir.Type, new: ir.Type) -> Any:
    if old is new or first_poison([number]):
        return number
    return fit_number(old.signed(number) if isinstance(old, ir.IntegralType) else number, new)


def _active(op: ir.Op, m: Machine, shape: Sequence[int]) -> Iterator[tuple[int, ...]]:
    mask = enclosing_mask(op, m)
    return (lane for lane in positions(shape) if mask is None or defined(mask[lane]))


def _totals(m: Machine, acc: ir.Value) -> Array:
    """Copy an accumulator so that it can be updated. A scalar becomes an array of rank 0."""
    value = m.carried(acc)
    return value.copy() if isinstance(value, np.ndarray) else filled((), value)


def _as_result(totals: Array, result: ir.Value) -> Any:
    return totals if isinstance(result.type, ir.VectorType) else totals.item()


@semantics(vector.FMA)
def fused_multiply_add(op: vector.FMA, m: Machine) -> Array:
    lhs, rhs, acc = m.all(op.operands)
    fma = function_of(math.Fma, ir.element_type(op.result.type), 3)
    return tabulate(acc.shape, lambda lane: fma(lhs[lane], rhs[lane], acc[lane]))


@semantics(vector.Reduction)
def reduction(op: vector.Reduction, m: Machine) -> Any:
    source, type = m[op.source], op.result.type
    terms = [source[lane] for lane in _active(op, m, source.shape)]
    terms = [m.carried(op.acc), *terms] if op.acc else terms
    if terms:
        return reduce(_combiner(op.kind, op.result), terms)
    cls = vector.combining_op(op.kind, type)
    identity = cls.identity(type) if cls else None
    if identity is None:
        return Undefined(op.loc)
    return fit_number(0 if op.kind == "add" else identity, type)


@semantics(vector.MultiReduction)
def multi_reduction(op: vector.MultiReduction, m: Machine) -> Any:
    source, totals, kept = m[op.source], _totals(m, op.acc), op.kept_dims
    combine = _combiner(op.kind, op.result)
    for lane in _active(op, m, source.shape):
        at = tuple(lane[dim] for dim in kept)
        totals[at] = combine(totals[at], source[lane])
    return _as_result(totals, op.result)


@semantics(vector.Contract)
def contract(op: vector.Contract, m: Machine) -> Any:
    lhs, rhs, totals, loops = m[op.lhs], m[op.rhs], _totals(m, op.acc), op.operand_loops
    narrow, wide = ir.element_type(op.lhs.type), ir.element_type(op.result.type)
    multiply, combine = _combiner("mul", op.result), _combiner(op.kind, op.result)
    for point in _active(op, m, op.mask_type.shape):
        left, right, at = (tuple(point[loop] for loop in each) for each in loops)
        factors = (_converted(factor, narrow, wide) for factor in (lhs[left], rhs[right]))
        totals[at] = combine(totals[at], multiply(*factors))
    return _as_result(totals, op.result)


@semantics(vector.OuterProduct)
def outer_product(op: vector.OuterProduct, m: Machine) -> Array:
    lhs, rhs, type = m[op.lhs], _totals(m, op.rhs), vector.type_of(op.result)
    result = _totals(m, op.acc) if op.acc else filled(type.shape, Undefined(op.loc))
    multiply, combine = _combiner("mul", op.result), _combiner(op.kind, op.result)
    for lane in _active(op, m, type.shape):
        factors = lhs[lane[0]], rhs[lane[1:]]
        if op.acc is None:
            result[lane] = multiply(*factors)
        elif op.kind == "add" and isinstance(type.element_type, ir.FloatType):
            result[lane] = function_of(math.Fma, type.element_type, 3)(*factors, result[lane])
        else:
            result[lane] = combine(multiply(*factors), result[lane])
    return result


@semantics(vector.Scan)
def scan(op: vector.Scan, m: Machine) -> list[Array]:
    source, initial, dim = m[op.source], m[op.initial_value], op.reduction_dim
    result, last, combine = source.copy(), initial.copy(), _combiner(op.kind, op.source)
    for rest in positions(initial.shape):
        line = [(*rest[:dim], index, *rest[dim:]) for index in range(source.shape[dim])]
        terms = [source[at] for at in line]
        terms = terms if op.inclusive else [initial[rest], *terms[:-1]]
        for at, total in zip(line, accumulate(terms, combine), strict=True):
            result[at] = last[rest] = total
    return [result, last]
