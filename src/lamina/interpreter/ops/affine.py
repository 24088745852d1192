"""The affine dialect."""

from functools import reduce
from itertools import product
from typing import Any

from lamina import ir
from lamina.dialects import affine, arith, vector
from lamina.dialects.affine.arithmetic import MapValue
from lamina.interpreter.heap import element_of
from lamina.interpreter.machine import Machine, semantics
from lamina.interpreter.ops.control import run_if_present
from lamina.interpreter.ops.memref import no_effect, transfer
from lamina.interpreter.ops.scalars import atomic_function, first_poison
from lamina.interpreter.ops.vector_memory import load_block, store_block
from lamina.interpreter.values import advanced
from lamina.spec import Index, fit_number

semantics(affine.Prefetch, affine.DmaWait)(no_effect)


def _results(m: Machine, application: affine.Application) -> tuple[int, ...]:
    return application.map.evaluate(m.all(application.operands))


def _poison_for(op: ir.Op, m: Machine) -> list[Any]:
    """Return poison for each result if any operand is poison, and otherwise an empty list."""
    poisoned = first_poison(m.all_carried(op.operands))
    return [poisoned] * len(op.results) if poisoned else []


@semantics(MapValue)
def map_value(op: MapValue, m: Machine) -> Any:
    return _poison_for(op, m) or ir.INDEX.wrap(type(op).choose(_results(m, op.application)))


def _basis(op: ir.Op, m: Machine, sizes: list[Index]) -> list[int]:
    basis = m.all(sizes)
    if min(basis, default=1) < 1:
        raise ir.Error(f"'{op.name}' needs a positive basis, but has {basis}")
    return basis


@semantics(affine.DelinearizeIndex)
def delinearize(op: affine.DelinearizeIndex, m: Machine) -> list[Any]:
    if poisoned := _poison_for(op, m):
        return poisoned
    shape = [1, *_basis(op, m, op.inner_basis)]
    return advanced(shape, [0] * len(shape), m[op.linear_index])


@semantics(affine.LinearizeIndex)
def linearize(op: affine.LinearizeIndex, m: Machine) -> Any:
    if poisoned := _poison_for(op, m):
        return poisoned
    total, *inner = m.all(op.multi_index)
    for index, size in zip(inner, m.all(op.inner_basis), strict=True):
        total = total * size + index
    return ir.INDEX.wrap(total)


def _ranges(op: affine.For | affine.Parallel, m: Machine) -> list[range]:
    return [range(max(_results(m, lo)), min(_results(m, up)), step) for lo, up, step in op.ranges]


@semantics(affine.For)
def counted_loop(op: affine.For, m: Machine) -> list[Any]:
    values = m.all_carried(op.inits)
    for counter in _ranges(op, m)[0]:
        values = m.run(op.body, [counter, *values])
    return values


@semantics(affine.If)
def conditional(op: affine.If, m: Machine) -> list[Any]:
    holds = op.condition.contains(m.all(op.point))
    return run_if_present(m, op.then_region if holds else op.else_region)


def _total(kind: str, type: ir.Type, terms: list[Any]) -> Any:
    if terms:
        return reduce(atomic_function(kind, type), terms)
    identity = arith.ATOMIC_OPS[kind].identity(type) if kind in arith.ATOMIC_OPS else None
    if identity is None:
        raise ir.Error(f"a reduction by '{kind}' has no result for a loop without trips")
    return fit_number(0 if kind == "addf" else identity, type)


@semantics(affine.Parallel)
def parallel(op: affine.Parallel, m: Machine) -> list[Any]:
    trips = [m.run(op.body, point) for point in product(*_ranges(op, m))]
    return [
        _total(kind, result.type, [trip[result.index] for trip in trips])
        for kind, result in zip(op.reductions, op.results, strict=True)
    ]


@semantics(affine.Load)
def load(op: affine.Load, m: Machine) -> Any:
    return element_of(m[op.memref], _results(m, op.subscripts), op.loc)


@semantics(affine.Store)
def store(op: affine.Store, m: Machine) -> None:
    m[op.memref].store(_results(m, op.subscripts), m.carried(op.value))


@semantics(affine.VectorLoad)
def vector_load(op: affine.VectorLoad, m: Machine) -> Any:
    return load_block(m[op.memref], _results(m, op.subscripts), vector.type_of(op.result), op.loc)


@semantics(affine.VectorStore)
def vector_store(op: affine.VectorStore, m: Machine) -> None:
    store_block(m[op.memref], _results(m, op.subscripts), m[op.value])


@semantics(affine.DmaStart)
def dma_start(op: affine.DmaStart, m: Machine) -> None:
    source, target = ((buffer, _results(m, at)) for buffer, at in op.places[:2])
    transfer(m, source, target, op.counts)
