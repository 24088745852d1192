"""The tensor dialect."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from lamina import ir
from lamina.dialects import tensor
from lamina.dialects._shaped.slices import Subset
from lamina.interpreter.heap import element_of, require_copyable, set_element
from lamina.interpreter.machine import Machine, semantics
from lamina.interpreter.ops.shapes import box_of, reassociated_shape, require_shape, stated_shape
from lamina.interpreter.values import (
    Array,
    array_of,
    defined,
    filled,
    positions,
    reinterpreted,
    tabulate,
    uninitialised,
)


@semantics(tensor.Empty)
def empty(op: tensor.Empty, m: Machine) -> Array:
    return uninitialised(m.all(op.result_sizes))


@semantics(tensor.Splat)
def splat(op: tensor.Splat, m: Machine) -> Array:
    return filled(m.all(op.result_sizes), m.carried(op.input))


@semantics(tensor.FromElements)
def from_elements(op: tensor.FromElements, m: Machine) -> Array:
    assert isinstance(op.result.type, ir.TensorType)
    return array_of(op.result.type.shape, m.all_carried(op.elements))


@semantics(tensor.Generate)
def generate(op: tensor.Generate, m: Machine) -> Array:
    return tabulate(m.all(op.result_sizes), lambda at: m.run(op.body, at)[0])


@semantics(tensor.Pad)
def pad(op: tensor.Pad, m: Machine) -> Array:
    source, low, high = m[op.source], m.all(op.low), m.all(op.high)

    def element_at(at: Sequence[int]) -> Any:
        inner = tuple(index - before for index, before in zip(at, low, strict=True))
        is_inside = all(0 <= i < size for i, size in zip(inner, source.shape, strict=True))
        return source[inner] if is_inside else m.run(op.body, at)[0]

    shape = [sum(sizes) for sizes in zip(low, source.shape, high, strict=True)]
    require_shape(shape, op.result.type)
    return tabulate(shape, element_at)


@semantics(tensor.Concat)
def concat(op: tensor.Concat, m: Machine) -> Array:
    inputs = m.all(op.inputs)
    if len({(*each.shape[: op.dim], *each.shape[op.dim + 1 :]) for each in inputs}) > 1:
        raise op.error(f"cannot join the shapes {[list(each.shape) for each in inputs]}")
    result: Array = np.concatenate(inputs, op.dim)
    require_shape(result.shape, op.result.type)
    return result


@semantics(tensor.Extract)
def extract(op: tensor.Extract, m: Machine) -> Any:
    return element_of(m[op.tensor], m.all(op.indices), op.loc)


@semantics(tensor.Insert)
def insert(op: tensor.Insert, m: Machine) -> Any:
    result = m[op.dest].copy()
    set_element(result, m.all(op.indices), m.carried(op.scalar))
    return result


@semantics(tensor.Cast)
def cast(op: tensor.Cast, m: Machine) -> Any:
    require_shape(m[op.source].shape, op.result.type)
    return m[op.source]


@semantics(tensor.Bitcast)
def bitcast(op: tensor.Bitcast, m: Machine) -> Any:
    return reinterpreted(m[op.source], *map(ir.element_type, (op.source.type, op.result.type)))


@semantics(tensor.Reshape)
def reshape(op: tensor.Reshape, m: Machine) -> Any:
    return m[op.source].reshape(stated_shape(op, m))


@semantics(tensor.ExpandShape, tensor.CollapseShape)
def reassociate(op: tensor.ExpandShape | tensor.CollapseShape, m: Machine) -> Any:
    source = m[op.source]
    return source.reshape(reassociated_shape(op, m, source.shape))


def _selection(op: Subset, m: Machine, whole: Array) -> tuple[Any, list[int], tuple[int, ...]]:
    """Return a slice's NumPy index, its full-rank shape, and its rank-reduced shape."""
    box = box_of(op, m, whole.shape)
    sizes = [size for _, size, _ in box]
    counts = [0] * len(box) if 0 in sizes else sizes
    steps = (
        first + stride * np.arange(n) for (first, _, stride), n in zip(box, counts, strict=True)
    )
    return (*np.ix_(*steps), ...), counts, tuple(sizes[dim] for dim in op.kept_dims)


@semantics(tensor.ExtractSlice)
def extract_slice(op: tensor.ExtractSlice, m: Machine) -> Any:
    source = m[op.source]
    index, _, shape = _selection(op, m, source)
    return source[index].reshape(shape)


def put_slice(op: tensor.Insertion, m: Machine, whole: Array) -> Array:
    source = m[op.source]
    index, counts, shape = _selection(op, m, whole)
    require_copyable(source.shape, shape)
    whole[index] = source.reshape(counts)
    return whole


@semantics(tensor.InsertSlice)
def insert_slice(op: tensor.InsertSlice, m: Machine) -> Array:
    return put_slice(op, m, m[op.dest].copy())


def _gathered(
    shape: Sequence[int], coordinates: Array, dims: Sequence[int], loc: ir.Location
) -> Iterator[list[int]]:
    """Yield the position in the whole tensor of each gathered or scattered element, in order."""
    for piece in positions(coordinates.shape[:-1]):
        fixed = {d: defined(element_of(coordinates, (*piece, i), loc)) for i, d in enumerate(dims)}
        for at in positions(1 if dim in fixed else size for dim, size in enumerate(shape)):
            yield [fixed.get(dim, index) for dim, index in enumerate(at)]


@semantics(tensor.Gather)
def gather(op: tensor.Gather, m: Machine) -> Array:
    source, coordinates, dims = m[op.source], m[op.indices], op.gather_dims
    assert isinstance(op.result.type, ir.TensorType)
    keeps_rank = op.result.type.rank == coordinates.ndim - 1 + source.ndim
    piece = [
        1 if d in dims else n for d, n in enumerate(source.shape) if keeps_rank or d not in dims
    ]
    places = _gathered(source.shape, coordinates, dims, op.loc)
    elements = (element_of(source, at, op.loc) for at in places)
    return array_of([*coordinates.shape[:-1], *piece], elements)


@semantics(tensor.Scatter)
def scatter(op: tensor.Scatter, m: Machine) -> Any:
    source, result = m[op.source], m[op.dest].copy()
    places = list(_gathered(result.shape, m[op.indices], op.scatter_dims, op.loc))
    if len(places) != source.size:
        raise op.error(f"has {source.size} elements for {len(places)} places")
    for at, element in zip(places, source.flat, strict=True):
        set_element(result, at, element)
    return result
