"""A stable merge sort along one axis, and top-k."""

from collections.abc import Callable, Sequence

from lamina import ir
from lamina.build.control import for_each, for_range, while_loop
from lamina.build.functions import is_nan, minimum, where
from lamina.build.indexing import take_along
from lamina.build.shapes import iota, narrow, replaced
from lamina.build.tensors import Operand, Scalar, Shape, Size, Tensor, as_tensor, empty

#: Whether the element at one position must come before that at another.
Precedes = Callable[[Shape, Shape], Scalar]


def argsort(shape: Shape, axis: int, precedes: Precedes, count: Size | None = None) -> Tensor:
    """The indices along the axis, in sorted order: all, or the first `count` in O(n log count)."""
    size = shape[axis]
    kept = size if count is None else count

    def merge(order: Tensor, merged: Tensor, row: Shape, start: Scalar, width: Scalar) -> Tensor:
        def at(index: Size) -> Shape:
            return replaced(row, axis, index)

        middle, end = minimum(start + width, size), minimum(start + 2 * width, size)

        def step(place: Scalar, merged: Tensor, left: Scalar, right: Scalar) -> Sequence[Operand]:
            # A run that is used up reads a valid index, whose comparison then does not count.
            first = order[at(minimum(left, middle - 1))]
            second = order[at(where(right < end, right, start))]
            is_right = (left >= middle) | ((right < end) & precedes(at(second), at(first)))
            merged = merged.with_element(at(place), where(is_right, second, first))
            return merged, left + (~is_right).to(ir.INDEX), right + is_right.to(ir.INDEX)

        return for_range(start, minimum(end, start + kept), step, [merged, start, middle])[0]

    def merge_runs(order: Tensor, width: Scalar) -> Sequence[Operand]:
        def merge_row(row: Shape, merged: Tensor) -> list[Tensor]:
            return for_range(
                0, size, lambda i, x: [merge(order, x, row, i, width)], [merged], 2 * width
            )

        (merged,) = for_each(replaced(shape, axis, 1), merge_row, [empty(shape, ir.I64)])
        return merged, 2 * width

    order = iota(shape, axis)
    if 0 not in shape and size != 1:
        state = [order, as_tensor(1, ir.INDEX)]
        order, _ = while_loop(lambda _, width: width < size, merge_runs, state)
    return narrow(order, axis, 0, kept)


def sort(
    x: Tensor, axis: int, is_descending: bool = False, count: Size | None = None
) -> tuple[Tensor, Tensor]:
    """The sorted elements, or the first `count`, and their indices. NaN is the largest."""

    def precedes(first: Shape, second: Shape) -> Scalar:
        low, high = x[first].widened(), x[second].widened()
        if is_descending:
            low, high = high, low
        return (low < high) | (is_nan(high) & ~is_nan(low)) if x.kind == "float" else low < high

    order = argsort(x.shape, axis, precedes, count)
    return take_along(x, order, axis), order
