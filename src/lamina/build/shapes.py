"""Ops that only move elements: reshapes, transposes, slices, pads and concatenation."""

from collections.abc import Collection, Iterator, Sequence
from itertools import accumulate

from lamina import ir
from lamina.build.functions import larger
from lamina.build.scope import emit
from lamina.build.tensors import (
    Operand,
    Shape,
    Size,
    Tensor,
    as_tensor,
    broadcasting,
    compute,
    element_count,
    empty,
    full,
    generate,
    is_shaped,
    mixed_indices,
    static_shape,
    with_shape,
)
from lamina.dialects import linalg, tensor


def replaced(items: Shape, axis: int, *new: Size) -> list[Size]:
    """Return a shape or a position with the entry at `axis` replaced by any number of entries."""
    return [*items[:axis], *new, *items[axis + 1 :]]


def _runs(old: Shape, new: Shape) -> Iterator[tuple[range, range]]:
    """Yield the reassociation groups of a reshape, as pairs of ranges of dimensions.

    Each pair is the shortest runs of `old` and `new` that are known to hold equally many elements.
    """

    def factors(sizes: Shape) -> tuple[Size, list[int]]:
        static = element_count([size for size in sizes if isinstance(size, int)])
        return static, sorted(id(size.value) for size in sizes if isinstance(size, Tensor))

    ends = {repr(factors(new[:end])): end for end in range(1, len(new))}
    first = start = 0
    for last in range(1, len(old)):
        end = ends.get(repr(factors(old[:last])), 0)
        if end > start and old[last] != 1 and any(size != 1 for size in old[first:last]):
            yield range(first, last), range(start, end)
            first, start = last, end
    yield range(first, len(old)), range(start, len(new))


def reshape(x: Tensor, shape: Shape) -> Tensor:
    if not is_shaped(x):
        return full(shape, x)
    if 0 in shape or 0 in x.shape:
        return empty(shape, x.dtype)
    if x.shape == tuple(shape):
        return x
    if not x.rank or not shape:
        ones, value = [1] * len(shape), with_shape(x, [1] * x.rank).value
        op = (
            tensor.ExpandShape.build(value, [], ones)
            if shape
            else tensor.CollapseShape.build(value, [])
        )
        return with_shape(Tensor(emit(op), x.dtype), shape)
    sources, targets = zip(*_runs(x.shape, shape), strict=True)
    value = x.value
    if len(sources) < x.rank:
        value = emit(tensor.CollapseShape.build(value, sources))
    if len(targets) < len(shape):
        assert isinstance(value.type, ir.TensorType)
        sizes = static_shape(shape)
        merged = tuple(ir.multiply_sizes(*(sizes[dim] for dim in run)) for run in targets)
        if merged != value.type.shape:
            value = emit(tensor.Cast(value, value.type.with_shape(merged)))
        value = emit(tensor.ExpandShape.build(value, targets, mixed_indices(shape)))
    return with_shape(Tensor(value, x.dtype), shape)


def flatten(x: Tensor) -> Tensor:
    return reshape(x, [element_count(x.shape)])


def unsqueeze(x: Tensor, axes: Collection[int]) -> Tensor:
    """Insert dimensions of size 1. `axes` are their positions in the result."""
    sizes = iter(x.shape)
    return reshape(x, [1 if dim in axes else next(sizes) for dim in range(x.rank + len(axes))])


def squeeze(x: Tensor, axes: Collection[int]) -> Tensor:
    return reshape(x, [size for dim, size in enumerate(x.shape) if dim not in axes])


def broadcast_to(x: Tensor, shape: Shape) -> Tensor:
    if not is_shaped(x):
        return full(shape, x)
    if [size == 1 for size in x.shape] == [size == 1 for size in shape]:
        return with_shape(x, shape)
    return compute(shape, lambda element: element, (x, broadcasting(x.shape, shape)))


def transpose(x: Tensor, order: Sequence[int]) -> Tensor:
    """Permute the dimensions, so that dimension `n` of the result is `order[n]` of `x`."""
    shape, moved = [x.shape[dim] for dim in order], [dim for dim in order if x.shape[dim] != 1]
    if moved == sorted(moved):
        return reshape(x, shape)
    blank = empty(shape, x.dtype)
    return blank.like(emit(linalg.Transpose.build(x.value, blank.value, order)))


def move_axis(x: Tensor, source: int, target: int) -> Tensor:
    order = [dim for dim in range(x.rank) if dim != source % x.rank]
    order.insert(target % x.rank, source % x.rank)
    return transpose(x, order)


def extract_slice(x: Tensor, offsets: Shape, shape: Shape, strides: Shape | None = None) -> Tensor:
    if 0 in shape:
        return empty(shape, x.dtype)
    starts, sizes, steps = map(mixed_indices, (offsets, shape, strides or [1] * x.rank))
    return Tensor(emit(tensor.ExtractSlice.build(x.value, starts, sizes, steps)), x.dtype, shape)


def insert_slice(x: Tensor, part: Tensor, offsets: Shape, strides: Shape | None = None) -> Tensor:
    if 0 in part.shape:
        return x
    value = with_shape(part.to(x.dtype), part.shape).value
    box = map(mixed_indices, (offsets, part.shape, strides or [1] * x.rank))
    return x.like(emit(tensor.InsertSlice.build(value, x.value, *box)))


def narrow(x: Tensor, axis: int, start: Size, size: Size, step: Size = 1) -> Tensor:
    """Slice one axis, taking `size` elements from `start` on."""
    if start == 0 and step == 1 and size == x.shape[axis]:
        return x
    offsets, strides = replaced([0] * x.rank, axis, start), replaced([1] * x.rank, axis, step)
    return extract_slice(x, offsets, replaced(x.shape, axis, size), strides)


def concatenate(parts: Sequence[Tensor], axis: int) -> Tensor:
    """Concatenate with `tensor.insert_slice`, so that each part can be computed in place."""
    if len(parts) == 1:
        return parts[0]
    *starts, size = accumulate((part.shape[axis] for part in parts), initial=0)
    whole = empty(replaced(parts[0].shape, axis, size), parts[0].dtype)
    for part, start in zip(parts, starts, strict=True):
        whole = insert_slice(whole, part, replaced([0] * whole.rank, axis, start))
    return whole


def pad(x: Tensor, low: Shape, high: Shape, element: Operand = 0) -> Tensor:
    """Pad each dimension with `element`. A negative amount removes elements."""
    if all(amount == 0 for amount in (*low, *high)):
        return x
    shape = [before + size + after for before, size, after in zip(low, x.shape, high, strict=True)]
    if 0 in x.shape or 0 in shape:
        return full(shape, element, x.dtype)
    amounts = [mixed_indices([larger(amount, 0) for amount in side]) for side in (low, high)]
    if any(amount != 0 for side in amounts for amount in side):
        padding = as_tensor(element, x.dtype)[()].value
        x = Tensor(emit(tensor.Pad.build(x.value, amounts[0], amounts[1], padding)), x.dtype)
    if all(isinstance(amount, int) and amount >= 0 for amount in (*low, *high)):
        return with_shape(x, shape)
    return extract_slice(x, [larger(-amount, 0) for amount in low], shape)


def dilate(x: Tensor, factors: Sequence[int], element: Operand = 0) -> Tensor:
    """Put `factor - 1` copies of an element between each two neighbours."""
    if all(factor == 1 for factor in factors):
        return x
    shape = [larger((size - 1) * k + 1, 0) for size, k in zip(x.shape, factors, strict=True)]
    return insert_slice(full(shape, element, x.dtype), x, [0] * x.rank, factors)


def reverse(x: Tensor, axes: Collection[int]) -> Tensor:
    axes, shape = [axis for axis in axes if x.shape[axis] != 1], x.shape
    if not axes or 0 in shape:
        return x
    if all(isinstance(shape[axis], int) for axis in axes):
        sizes = enumerate(zip(static_shape(shape), ir.affine_dims(x.rank), strict=True))
        subscripts = [size - 1 - d if dim in axes else d for dim, (size, d) in sizes]
        return compute(shape, lambda element: element, (x, subscripts))
    return generate(
        shape, lambda *at: x[[shape[d] - 1 - i if d in axes else i for d, i in enumerate(at)]]
    )


def iota(shape: Shape, axis: int, dtype: ir.Type = ir.I64) -> Tensor:
    return generate(shape, lambda *position: position[axis].to(dtype))


def ravel(position: Shape, shape: Shape) -> Size:
    """The row-major offset of a position."""
    offset: Size = 0
    for index, size in zip(position, shape, strict=True):
        offset = offset * size + index
    return offset


def unravel(offset: Size, shape: Shape) -> list[Size]:
    position: list[Size] = []
    for size in reversed(shape[1:]):
        rest = offset // larger(size, 1)
        position.insert(0, offset - rest * size)
        offset = rest
    return [offset, *position][: len(shape)]
