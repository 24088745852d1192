"""Rules for slices, gathers and scatters at computed positions. A start is clamped, as XLA does."""

from collections.abc import Sequence
from functools import reduce
from typing import Any

from lamina import ir
from lamina.build import shapes
from lamina.build.assertions import IN_BOUNDS
from lamina.build.control import check, cond, for_each
from lamina.build.functions import clamp, minimum
from lamina.build.indexing import gather
from lamina.build.tensors import (
    Scalar,
    Shape,
    Size,
    Tensor,
    as_tensor,
    compute,
    full,
    loop_index,
    structured,
)
from lamina.frontends.stablehlo.translator import Translator, lowers, result_type, shaped


def _index(start: Scalar) -> Scalar:
    """Convert a start to an index, saturating so that a large unsigned one is not negative."""
    is_wide = start.kind == "unsigned" and ir.bit_width(start.dtype) == 64
    return (minimum(start, 2**63 - 1) if is_wide else start).to(ir.INDEX)


def _clamped(starts: Sequence[Scalar], whole: Shape, part: Shape) -> list[Size]:
    rooms = (size - length for size, length in zip(whole, part, strict=True))
    return [
        0 if room == 0 else clamp(_index(x), 0, room) for x, room in zip(starts, rooms, strict=True)
    ]


@lowers("dynamic_slice")
def _dynamic_slice(t: Translator, op: Any, x: Tensor, *starts: Scalar) -> Tensor:
    offsets = _clamped(starts, x.shape, op.slice_sizes)
    if all(size == 1 for size in op.slice_sizes) and x.rank:
        return t.splat(op.slice_sizes, x[offsets])
    return shapes.extract_slice(x, offsets, op.slice_sizes) if x.rank else x


@lowers("dynamic_update_slice")
def _update_slice(t: Translator, op: ir.Op, x: Tensor, part: Tensor, *starts: Scalar) -> Tensor:
    offsets = _clamped(starts, x.shape, part.shape)
    if part in t.splats and all(size == 1 for size in part.shape):
        return x.with_element(offsets, t.splats[part])
    return shapes.insert_slice(x, part, offsets) if x.rank else part


class _Indexing:
    """The dimension numbers that gather and scatter share."""

    def __init__(self, numbers: Sequence[Any], x: Tensor, indices: Tensor) -> None:
        (
            self.windows,
            dropped,
            self._batches,
            self._index_batches,
            self.index_map,
            self._vector_dim,
        ) = numbers
        self.indices, self._rank = shaped(indices), x.rank
        #: The dimensions of the operand that the window keeps.
        self.kept = [dim for dim in range(x.rank) if dim not in (*dropped, *self._batches)]
        self.outer_shape = [n for dim, n in enumerate(indices.shape) if dim != self._vector_dim]

    def component(self, outer: Sequence[Any], number: int) -> list[Any]:
        """Return the position in the indices of component `number` of the start at `outer`."""
        has_dim = self._vector_dim < self.indices.rank
        return [*outer[: self._vector_dim], *[number] * has_dim, *outer[self._vector_dim :]]

    def origin(self, outer: Shape, starts: Shape) -> list[Size]:
        origin: dict[int, Size] = dict(zip(self.index_map, starts, strict=True))
        for dim, own in zip(self._batches, self._index_batches, strict=True):
            origin[dim] = outer[own - (own > self._vector_dim)]
        return [origin.get(dim, 0) for dim in range(self._rank)]

    def merged(self, outer: Sequence[Any], inner: Sequence[Any]) -> list[Any]:
        """Interleave batch and window entries in the order of the result's or updates' axes."""
        rest, window = iter(outer), iter(inner)
        return [
            next(window if dim in self.windows else rest) for dim in range(len(outer) + len(inner))
        ]


@lowers("gather", "dynamic_gather")
def _gather(t: Translator, op: Any, x: Tensor, indices: Tensor, *given: Tensor) -> Tensor:
    dims, sizes = (
        _Indexing(op.dimension_numbers, x, indices),
        t.sizes(*given) if given else [*op.slice_sizes],
    )
    for dim, place in zip(dims.kept, dims.windows, strict=True):
        sizes[dim] = (
            sizes[dim] if result_type(op).shape[place] < 0 else result_type(op).shape[place]
        )
    sizes = [size if dim in dims.kept else 1 for dim, size in enumerate(sizes)]
    shape = dims.merged(dims.outer_shape, [sizes[dim] for dim in dims.kept])
    if 0 in shape or 0 in x.shape:
        return full(shape, 0, x.dtype)
    for size, whole in zip(sizes, x.shape, strict=True):
        check(size <= whole, "a gather's slice is larger than its operand", "sizes")
    outer = [dim for dim in range(len(shape)) if dim not in dims.windows]

    def element(*starts: Scalar) -> Scalar:
        clamped = _clamped(
            starts, *([each[dim] for dim in dims.index_map] for each in (x.shape, sizes))
        )
        position = dims.origin([*map(loop_index, outer)], clamped)
        for dim, place in zip(dims.kept, dims.windows, strict=True):
            position[dim] = loop_index(place) + position[dim]
        return x[position]

    loops = [ir.AffineDim(dim) for dim in outer]
    components = ((dims.indices, dims.component(loops, n)) for n in range(len(dims.index_map)))
    result = compute(shape, element, *components)
    if result.value.op and ir.DYNAMIC not in (*op.shapes[0], *op.shapes[1]):
        ir.set_attr(result.value.op, IN_BOUNDS, ir.UNIT)
    return result


@lowers("torch_index_select")
def _index_select(t: Translator, op: Any, x: Tensor, indices: Tensor) -> Tensor:
    axis, batches = op.dim % x.rank, op.batch_dims % (indices.rank + 1)
    end, shape = (
        axis + indices.rank - batches,
        shapes.replaced(x.shape, axis, *indices.shape[batches:]),
    )

    def source(at: Shape, _: Shape) -> Shape:
        index = _clamped([indices[[*at[:batches], *at[axis:end]]]], [x.shape[axis]], [1])
        return [*at[:axis], *index, *at[end:]]

    return gather(x, shape, [], source)


@lowers("scatter")
def _scatter(t: Translator, op: Any, *operands: Tensor) -> list[Tensor]:
    """Lower a scatter to loops. A window that is not wholly within the operand is skipped."""
    count = len(op.results)
    inputs, indices, updates = operands[:count], operands[count], operands[count + 1 :]
    dims, whole = _Indexing(op.scatter_dimension_numbers, inputs[0], indices), inputs[0].shape
    window = [updates[0].shape[dim] for dim in dims.windows]
    sizes = [dict(zip(dims.kept, window, strict=True)).get(dim, 1) for dim in range(len(whole))]
    dtypes = [result_type(op, n).element_type for n in range(count)]
    state = [shaped(x).to(dtype) for x, dtype in zip(inputs, dtypes, strict=True)]
    if 0 in whole or 0 in updates[0].shape:
        return state

    def combine(old: Sequence[Scalar], new: Sequence[Scalar]) -> list[Tensor]:
        return t.run(op.body, *old, *map(Tensor.to, new, dtypes))

    def update(outer: Shape, origin: Shape, state: Sequence[Tensor]) -> list[Tensor]:
        corner = dims.merged(outer, [0] * len(window))
        if all(size == 1 for size in window):
            new = combine([x[origin] for x in state], [t.splats.get(u, u)[corner] for u in updates])
            return [x.with_element(origin, element) for x, element in zip(state, new, strict=True)]
        loops, part = ir.affine_dims(len(whole)), dims.merged([1] * len(outer), window)
        subscripts = dims.merged([0] * len(outer), [loops[dim] for dim in dims.kept])
        parts = structured(
            lambda *elements: combine(elements[count:], elements[:count]),
            [(shapes.extract_slice(u, corner, part), subscripts) for u in updates],
            [(shapes.extract_slice(x, origin, sizes), loops) for x in state],
            len(loops),
        )
        return [shapes.insert_slice(x, new, origin) for x, new in zip(state, parts, strict=True)]

    def trip(outer: Shape, *state: Tensor) -> list[Tensor]:
        starts = [
            _index(dims.indices[dims.component(outer, n)]) for n in range(len(dims.index_map))
        ]
        pairs = zip(starts, dims.index_map, strict=True)
        tests = ((start >= 0) & (start <= whole[dim] - sizes[dim]) for start, dim in pairs)
        fits = reduce(Tensor.__and__, tests, as_tensor(True))
        return cond(fits, lambda: update(outer, dims.origin(outer, starts), state), lambda: state)

    return for_each(dims.outer_shape, trip, state)
