"""Gathers and scatters."""

import operator
from collections.abc import Sequence

from lamina import ir
from lamina.build import dtypes, indexing
from lamina.build import functions as f
from lamina.build.control import cond, for_each, for_range, while_loop
from lamina.build.functions import from_end, where
from lamina.build.indexing import element_at, gather, scatter, scatter_rows, take, take_along
from lamina.build.reductions import Combine, reduce, reduce_max, reduce_min, scan
from lamina.build.shapes import broadcast_to, flatten, replaced, reshape, squeeze
from lamina.build.tensors import (
    Operand,
    Scalar,
    Shape,
    Size,
    Tensor,
    as_tensor,
    broadcast_shapes,
    equal,
    full,
    generate,
    is_shaped,
    not_equal,
)
from lamina.frontends.torch.registry import Result, aten, axis_of, lowers
from lamina.frontends.torch.rules.views import select

Indices = Sequence[Tensor | None]
#: Rows at least this long are scattered as slices, rather than element by element.
_MIN_ROW = 16
_COMBINERS: dict[str | None, Combine | None] = {
    None: None,
    **dict.fromkeys(["add", "sum", "mean"], operator.add),
    **dict.fromkeys(["multiply", "prod"], operator.mul),
    "amax": f.maximum,
    "amin": f.minimum,
}


def _ranked(x: Tensor) -> Tensor:
    """Reshape a tensor of rank 0 to a vector of one element, as the indexing ops treat it."""
    return x if x.rank else reshape(x, [1])


@lowers(aten.embedding)
def embedding(table: Tensor, ids: Tensor, *_: object) -> Tensor:
    return take(table, ids)


@lowers(aten.index_select)
def index_select(x: Tensor, dim: int, indices: Tensor) -> Tensor:
    result = take(_ranked(x), _ranked(indices), axis_of(x, dim))
    return result if x.rank else reshape(result, [])


@lowers(aten.gather)
def gather_along(x: Tensor, dim: int, indices: Tensor, *, out: Result) -> Tensor:
    if 0 in indices.shape:
        return full(indices.shape, 0, x.dtype)
    return reshape(take_along(_ranked(x), _ranked(indices), axis_of(x, dim)), indices.shape)


@lowers(aten.nonzero)
def nonzero(x: Tensor) -> Tensor:
    return indexing.nonzero(x)


class _Selection:
    """The elements that NumPy's advanced indexing selects, and the shape that they form."""

    def __init__(self, x: Tensor, indices: Indices) -> None:
        expanded: list[Tensor | None] = []
        for index in indices:
            if index is not None and index.kind in ("bool", "unsigned"):
                rows = indexing.nonzero(index)
                expanded += (select(rows, 1, dim) for dim in range(index.rank))
            else:
                expanded.append(index)
        self._x = x
        self.indices = {dim: index for dim, index in enumerate(expanded) if index is not None}
        common = broadcast_shapes(*(index.shape for index in self.indices.values()))
        dims = [*self.indices]
        # The indices' dimensions replace the indexed ones if those are adjacent, and else come
        # first.
        self._start = dims[0] if dims and dims[-1] - dims[0] < len(dims) else 0
        self.end = self._start + len(common)
        rest = [size for dim, size in enumerate(x.shape) if dim not in dims]
        self.shape = [*rest[: self._start], *common, *rest[self._start :]]

    def source(self, position: Shape, read: Shape) -> Shape:
        rest = iter([*position[: self._start], *position[self.end :]])
        chosen = dict(zip(self.indices, read, strict=True))
        return [
            from_end(chosen[dim], size) if dim in chosen else next(rest)
            for dim, size in enumerate(self._x.shape)
        ]

    def source_at(self, position: Shape) -> Shape:
        read = [element_at(index, position[: self.end]) for index in self.indices.values()]
        return self.source(position, read)


@lowers(aten.index.Tensor, aten._unsafe_index)
def index(x: Tensor, indices: Indices) -> Tensor:
    chosen = _Selection(x, indices)
    return gather(
        x, chosen.shape, [(i, chosen.end) for i in chosen.indices.values()], chosen.source
    )


@lowers(aten.masked_select)
def masked_select(x: Tensor, mask: Tensor) -> Tensor:
    shape = broadcast_shapes(x.shape, mask.shape)
    return index(flatten(broadcast_to(x, shape)), [flatten(broadcast_to(mask, shape))])


@lowers(aten.index_put, aten._unsafe_index_put, aten._index_put_impl)
def index_put(x: Tensor, indices: Indices, values: Tensor, accumulates: bool, *_: object) -> Tensor:
    *before, mask = indices
    is_fill = all(each is None for each in before) and all(size == 1 for size in values.shape)
    if is_fill and mask is not None and mask.kind == "bool":
        mask = reshape(mask, [*mask.shape, *[1] * (x.rank - len(before) - mask.rank)])
        value = reshape(values, []).to(x.dtype)
        return where(mask, x + value if accumulates else value, x)
    chosen = _Selection(x, indices)
    values = squeeze(values, range(values.rank - len(chosen.shape)))
    row = x.shape[max(chosen.indices, default=x.rank) + 1 :]
    if any(not isinstance(size, int) or size >= _MIN_ROW for size in row) and is_shaped(values):
        rows = broadcast_to(values.to(x.dtype), chosen.shape)
        return scatter_rows(
            x, rows, len(row), chosen.source_at, operator.add if accumulates else None
        )
    return scatter(
        x,
        chosen.shape,
        lambda position: (chosen.source_at(position), element_at(values, position)),
        operator.add if accumulates else None,
    )


def _scatter_along(
    x: Tensor, dim: int, indices: Tensor, source: Operand, how: str | None
) -> Tensor:
    axis, indices = axis_of(x, dim), _ranked(indices)
    if isinstance(source, Tensor) and isinstance(source.value.type, ir.TensorType):
        source = _ranked(source)

    def update(position: Shape) -> tuple[Shape, Operand]:
        element = source[position] if isinstance(source, Tensor) else source
        return replaced(position, axis, indices[position]), element

    return reshape(scatter(_ranked(x), indices.shape, update, _COMBINERS[how]), x.shape)


@lowers(aten.scatter)
def scatter_along(
    x: Tensor, dim: int, indices: Tensor, source: Operand, *, reduce: str | None = None
) -> Tensor:
    return _scatter_along(x, dim, indices, source, reduce)


@lowers(aten.scatter_add)
def scatter_add(x: Tensor, dim: int, indices: Tensor, source: Tensor) -> Tensor:
    return _scatter_along(x.widened(), dim, indices, source, "add")


@lowers(aten.scatter_reduce)
def scatter_reduce(
    x: Tensor, dim: int, indices: Tensor, source: Tensor, how: str, *, include_self: bool
) -> Tensor:
    x = x.widened()
    if not include_self:
        ends = {"amax": dtypes.lowest, "amin": dtypes.highest}
        neutral = ends[how](x.dtype) if how in ends else int(how == "prod")
        x = _scatter_along(x, dim, indices, neutral, None)
    result = _scatter_along(x, dim, indices, source, how)
    if how != "mean":
        return result
    counts = _scatter_along(full(x.shape, int(include_self)), dim, indices, 1, "add")
    counts = f.maximum(counts, 1)
    return result // counts if dtypes.is_integral(x.dtype) else result / counts


@lowers(aten.index_copy.default)
def index_copy(x: Tensor, dim: int, indices: Tensor, source: Tensor) -> Tensor:
    axis, indices, source = axis_of(x, dim), _ranked(indices), _ranked(source)

    def update(position: Shape) -> tuple[Shape, Operand]:
        return replaced(position, axis, indices[position[axis]]), source[position]

    return reshape(scatter(_ranked(x), source.shape, update), x.shape)


@lowers(aten.masked_scatter)
def masked_scatter(x: Tensor, mask: Tensor, source: Tensor, *, out: Result) -> Tensor:
    source = flatten(source)

    def trip(position: Shape, result: Tensor, count: Scalar) -> list[Tensor]:
        return cond(
            element_at(mask, position).to(ir.I1),
            lambda: [result.with_element(position, source[count]), count + 1],
            lambda: [result, count],
        )

    state = [broadcast_to(x, out.shape), as_tensor(0, ir.INDEX)]
    return for_each(out.shape, trip, state)[0]


@lowers(aten.bincount)
def bincount(x: Tensor, weights: Tensor | None, least: Size, *, out: Result) -> Tensor:
    size = f.larger(reduce(x.to(ir.I64), [0], f.maximum, -1)[()].to(ir.INDEX) + 1, least)
    return _scatter_along(
        full([size], 0, out.dtype), 0, x, 1 if weights is None else weights, "add"
    )


@lowers(aten.histc)
def histc(x: Tensor, count: int, low: Operand, high: Operand) -> Tensor:
    """Compute a histogram. If the bounds are equal, use the minimum and maximum of the data."""
    x = flatten(x).widened()
    if low == high:
        low, high = reduce_min(x, [0])[()], reduce_max(x, [0])[()]
        margin = equal(low, high).to(x.dtype)
        low, high = low - margin, high + margin

    def update(at: Shape) -> tuple[Shape, Operand]:
        return [f.minimum(((x[at] - low) * count / (high - low)).to(ir.INDEX), count - 1)], 1

    bins = full([count], 0)
    return scatter(bins, x.shape, update, operator.add, lambda at: (x[at] >= low) & (x[at] <= high))


@lowers(aten.searchsorted)
def searchsorted(
    rows: Tensor, values: Operand, *, right: bool, side: str | None, sorter: Tensor | None
) -> Tensor:
    rows = rows if sorter is None else take_along(rows, sorter, rows.rank - 1)
    needles = as_tensor(values)

    def search(*position: Scalar) -> Scalar:
        value = needles[position]

        def halve(low: Scalar, high: Scalar) -> list[Operand]:
            element = rows[[*position[: rows.rank - 1], middle := (low + high) >> 1]]
            is_after = element > value if right or side == "right" else element >= value
            return [where(is_after, low, middle + 1), where(is_after, middle, high)]

        ends = [as_tensor(end, ir.INDEX) for end in (0, rows.shape[-1])]
        return while_loop(operator.lt, halve, ends)[0].to(ir.I64)

    return generate(needles.shape, search)


@lowers(aten.bucketize)
def bucketize(values: Operand, boundaries: Tensor, *, right: bool) -> Tensor:
    return searchsorted(boundaries, values, right=right, side=None, sorter=None)


@lowers(aten.repeat_interleave.Tensor)
def repeat_indices(counts: Tensor, *, output_size: Size | None) -> Tensor:
    ends = scan(operator.add, [counts], 0)[0]
    size = ends[counts.shape[0] - 1].to(ir.INDEX) if output_size is None else output_size
    places = generate([size], lambda place: place.to(ir.I64))
    return searchsorted(ends, places, right=True, side=None, sorter=None)


@lowers(aten._embedding_bag, aten._embedding_bag_forward_only)
def embedding_bag(
    table: Tensor,
    ids: Tensor,
    offsets: Tensor,
    _scales_gradient: bool,
    mode: int,
    _is_sparse: bool,
    weights: Tensor | None,
    _ends_with_offset: bool,
    padding: int,
    *,
    out: Sequence[Result],
) -> list[Tensor]:
    """Pool each bag by sum, mean or max (modes 0 to 2). The other results serve the gradient."""
    dtype, last = dtypes.widened(table.dtype), offsets.shape[0] - 1

    def visit(bag: Scalar, column: Size) -> list[Tensor]:
        """The bag's total, its size, and the row of its largest element."""

        def trip(n: Scalar, total: Scalar, count: Scalar, top: Scalar) -> list[Operand]:
            element = table[[row := ids[n], column]].to(dtype)
            counts = not_equal(row, padding)
            wins = counts & (equal(count, 0) | (element > total))
            added = total + (element if weights is None else element * weights[n])
            total = where(wins, element, total) if mode == 2 else where(counts, added, total)
            return [total, count + counts, where(wins, row, top)]

        end = where(bag < last, offsets[f.minimum(bag + 1, last)], ids.shape[0])
        start = [as_tensor(0, each) for each in (dtype, ir.I64, ir.I64)]
        return for_range(offsets[bag], end, trip, start)

    def pooled(bag: Scalar, column: Scalar) -> Scalar:
        total, count, _ = visit(bag, column)
        return total / f.maximum(count, 1) if mode == 1 else total

    bags = bucketize(generate(out[1].shape, lambda n: n.to(ir.I64)), offsets, right=True) - 1
    sizes = generate(out[2].shape, lambda bag: visit(bag, 0)[1])
    tops = generate(out[3].shape, lambda *at: visit(*at)[2] if mode == 2 else 0)
    return [generate(out[0].shape, pooled), bags, sizes, tops]
