"""`convert-tm-tensor-to-linalg`."""

from collections.abc import Sequence
from functools import singledispatch

from lamina import ir
from lamina.build import shapes
from lamina.build.attention import inverse_root, safe_softmax, times_transposed
from lamina.build.contractions import matmul
from lamina.build.control import cond
from lamina.build.dtypes import lowest
from lamina.build.functions import where
from lamina.build.indexing import scatter, take_along
from lamina.build.reductions import scan
from lamina.build.scope import at, here
from lamina.build.sorting import argsort
from lamina.build.tensors import Operand, Scalar, Shape, Size, Tensor, as_tensor
from lamina.dialects import tensor, tm_tensor
from lamina.rewrite import define_pass, replace


def _region(op: ir.Op, *elements: Scalar) -> Scalar:
    return Tensor(here().clone_body(op.regions[0].entry, [each.value for each in elements])[0])


@singledispatch
def _lower(op: tm_tensor.Operation, *operands: Tensor) -> Sequence[Tensor]:
    raise NotImplementedError(op.name)


@_lower.register
def _scan(op: tm_tensor.Scan, x: Tensor, _: Tensor, start: Tensor) -> Sequence[Tensor]:
    axis, size = op.dimension, x.shape[op.dimension]
    if not op.inclusive:
        x = shapes.narrow(
            shapes.concatenate([shapes.unsqueeze(start, [axis]), x], axis), axis, 0, size
        )
    (totals,) = scan(lambda *pair: _region(op, *pair), [x], axis)

    def last() -> list[Tensor]:
        return [shapes.squeeze(shapes.narrow(totals, axis, size - 1, 1), [axis])]

    if isinstance(size, int):
        return totals, last()[0] if size else start
    return totals, cond(size > 0, last, lambda: [start])[0]


def _order(op: ir.Op, keys: Sequence[Tensor], axis: int, count: Size | None = None) -> Tensor:
    """Return the indices that sort the keys by the op's comparator.

    The comparator may be strict or not, so it is evaluated both ways to make it strict.
    """

    def holds(first: Shape, second: Shape) -> Scalar:
        return _region(op, *(key[position] for key in keys for position in (first, second)))

    return argsort(keys[0].shape, axis, lambda x, y: holds(x, y) & ~holds(y, x), count)


@_lower.register
def _sort(op: tm_tensor.Sort, *operands: Tensor) -> Sequence[Tensor]:
    order = _order(op, operands, op.dimension)
    return [take_along(x, order, op.dimension) for x in operands]


@_lower.register
def _topk(op: tm_tensor.Topk, x: Tensor, *others: Tensor) -> Sequence[Tensor]:
    (*given, best, places), axis = others, op.dimension
    indices = given[0].to(places.dtype) if given else shapes.iota(x.shape, axis, places.dtype)
    joined = shapes.concatenate([x, best], axis), shapes.concatenate([indices, places], axis)
    order = _order(op, joined[:1], axis, best.shape[axis])
    return [take_along(each, order, axis) for each in joined]


@_lower.register
def _scatter(op: tm_tensor.Scatter, updates: Tensor, rows: Tensor, x: Tensor) -> Sequence[Tensor]:
    def update(position: Shape) -> tuple[Shape, Operand]:
        target = [*[0] * (x.rank + 1 - updates.rank), *position[1:]]
        for column, dim in enumerate(op.dimension_map):
            target[dim] += rows[[position[0], column]].to(ir.INDEX)
        return target, updates[position]

    return [scatter(x, updates.shape, update, lambda old, new: _region(op, new, old))]


@_lower.register
def _attention(op: tm_tensor.Attention, *operands: Tensor) -> Sequence[Tensor]:
    query, key, value, *masks, _ = operands
    scores = times_transposed(query, key)
    scores *= as_tensor(inverse_root(query.shape[-1]), scores.dtype)
    for mask in masks:
        scores = where(mask, scores, lowest(scores.dtype)) if mask.kind == "bool" else scores + mask
    return [matmul(safe_softmax(scores, scores.rank - 1)[0], value)]


@define_pass("convert-tm-tensor-to-linalg")
def convert_tm_tensor(root: ir.Op) -> None:
    """Rewrite torch-mlir's scans, scatters, sorts and attention as linalg, tensor and scf ops."""
    for op in root.collect(tm_tensor.Operation):
        with at(b := ir.Builder.before(op)):
            results = zip(_lower(op, *map(Tensor, op.operands)), op.result_types, strict=True)
            typed = [(x.to(ir.element_type(type)).value, type) for x, type in results]
        replace(op, [v if v.type is type else b(tensor.Cast(v, type)) for v, type in typed])
