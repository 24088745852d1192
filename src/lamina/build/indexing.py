"""Reading and writing at computed positions. An index that is out of range ends the call."""

from collections.abc import Callable, Sequence

from lamina import ir
from lamina.build.control import cond, for_each
from lamina.build.reductions import Combine, reduce_sum
from lamina.build.shapes import extract_slice, insert_slice, replaced
from lamina.build.tensors import (
    Operand,
    Scalar,
    Shape,
    Size,
    Tensor,
    as_tensor,
    compute,
    empty,
    loop_index,
    structured,
)


def element_at(x: Operand, position: Shape) -> Scalar:
    """Return the element of `x` at a position of the shape that `x` is broadcast to."""
    x = as_tensor(x)
    own = position[len(position) - x.rank :]
    return x[[0 if size == 1 else index for size, index in zip(x.shape, own, strict=True)]]


def gather(
    x: Tensor,
    shape: Shape,
    indices: Sequence[tuple[Tensor, int]],
    source: Callable[[Shape, Shape], Shape],
) -> Tensor:
    """Build a tensor of `shape` whose elements are read from `x` at computed positions.

    Each index tensor is paired with `end`, and spans the result's dimensions `end - rank` to `end -
    1`. `source` maps a position of the result, and the indices read there, to a position of `x`.
    """
    if 0 in shape:
        return empty(shape, x.dtype)
    inputs = [
        (index, [0 if n == 1 != shape[dim] else ir.AffineDim(dim) for dim, n in dims])
        for index, end in indices
        for dims in [enumerate(index.shape, end - index.rank)]
    ]

    def element(*read: Scalar) -> Scalar:
        position = [loop_index(dim) for dim in range(len(shape))]
        return x[source(position, [index.to(ir.INDEX) for index in read])]

    return compute(shape, element, *inputs)


def take(x: Tensor, indices: Tensor, axis: int = 0) -> Tensor:
    """Gather along an axis, as NumPy's `take`. The dimensions of the indices replace the axis."""
    end, shape = axis + indices.rank, replaced(x.shape, axis, *indices.shape)
    return gather(x, shape, [(indices, end)], lambda at, read: [*at[:axis], *read, *at[end:]])


def take_along(x: Tensor, indices: Tensor, axis: int) -> Tensor:
    """Gather along an axis, as NumPy's `take_along_axis`. The result has the indices' shape."""
    return gather(x, indices.shape, [(indices, x.rank)], lambda at, i: replaced(at, axis, *i))


def scatter(
    x: Tensor,
    shape: Shape,
    update: Callable[[Shape], tuple[Shape, Operand]],
    combine: Combine | None = None,
    is_active: Callable[[Shape], Scalar] | None = None,
) -> Tensor:
    """Update `x` in place, once for each position of a shape, in row-major order.

    `update` returns the position in `x` and the new element. `combine` merges the old element with
    the new one. Positions where `is_active` is false are skipped.
    """

    def write(position: Shape, x: Tensor) -> list[Tensor]:
        target, element = update(position)
        if combine is not None:
            element = combine(x[target], as_tensor(element, x.dtype))
        return [x.with_element(target, element)]

    def trip(position: Shape, x: Tensor) -> list[Tensor]:
        if is_active is None:
            return write(position, x)
        return cond(is_active(position), lambda: write(position, x), lambda: [x])

    return x if 0 in shape else for_each(shape, trip, [x])[0]


def scatter_rows(
    x: Tensor, rows: Tensor, rank: int, target: Callable[[Shape], Shape], combine: Combine | None
) -> Tensor:
    """Scatter whole slices, which span the last `rank` dimensions of both `rows` and `x`."""
    outer, inner, loops = rows.shape[:-rank], rows.shape[-rank:], ir.affine_dims(rank)

    def trip(position: Shape, x: Tensor) -> list[Tensor]:
        origin = target(corner := [*position, *[0] * rank])
        old = extract_slice(x, origin, [*[1] * (x.rank - rank), *inner])
        new = extract_slice(rows, corner, [*[1] * len(outer), *inner])
        (joined,) = structured(
            lambda new, old: combine(old, new) if combine else new,
            [(new, [*[0] * len(outer), *loops])],
            [(old, [*[0] * (x.rank - rank), *loops])],
            rank,
        )
        return [insert_slice(x, joined, origin)]

    return x if 0 in rows.shape else for_each(outer, trip, [x])[0]


def nonzero(x: Tensor) -> Tensor:
    """Return a row of indices for each nonzero element, in row-major order."""
    mask = x.to(ir.I1)
    count: Size = reduce_sum(mask.to(ir.I64), range(x.rank))[()].to(ir.INDEX)

    def trip(position: Shape, rows: Tensor, row: Scalar) -> list[Tensor]:
        def record() -> list[Tensor]:
            written = rows
            for dim, index in enumerate(position):
                written = written.with_element([row, dim], index)
            return [written, row + 1]

        return cond(mask[position], record, lambda: [rows, row])

    return for_each(x.shape, trip, [empty([count, x.rank], ir.I64), as_tensor(0, ir.INDEX)])[0]
