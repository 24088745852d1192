"""A stable merge sort along one axis, and top-k."""

from collections.abc import Callable, Sequence

from lamina import ir
from lamina.build.control import cond, for_each, for_range, while_loop
from lamina.build.functions import is_nan, maximum, minimum, where
from lamina.build.indexing import take_along
from lamina.build.shapes import iota, narrow, replaced
from lamina.build.tensors import Operand, Scalar, Shape, Size, Tensor, as_tensor, empty, full

#: Whether the element at one position must come before that at another.
Precedes = Callable[[Shape, Shape], Scalar]
#: Top-k uses insertion if k is at most the first number, and the axis is at least the second number
#: times as long as k.
_MAX_INSERTED, _MIN_EXCESS = 64, 8


def _first_few(shape: Shape, axis: int, precedes: Precedes, count: int) -> Tensor:
    """Return the indices of the first `count` elements in sorted order, by insertion.

    Most elements need only be compared with the last entry of the sorted list.
    """

    def select(row: Shape, order: Tensor) -> list[Tensor]:
        def at(index: Size) -> Shape:
            return replaced(row, axis, index)

        def insert(index: Scalar, last: Size, order: Tensor) -> list[Tensor]:
            def moves_on(order: Tensor, place: Scalar) -> Scalar:
                return (place > 0) & precedes(at(index), at(order[at(maximum(place - 1, 0))]))

            def shift(order: Tensor, place: Scalar) -> Sequence[Operand]:
                return order.with_element(at(place), order[at(place - 1)]), place - 1

            order, place = while_loop(moves_on, shift, [order, as_tensor(last, ir.INDEX)])
            return [order.with_element(at(place), index)]

        def offer(index: Scalar, order: Tensor) -> list[Tensor]:
            enters = precedes(at(index), at(order[at(count - 1)]))
            return cond(enters, lambda: insert(index, count - 1, order), lambda: [order])

        filled = for_range(1, count, lambda index, order: insert(index, index, order), [order])
        return for_range(count, shape[axis], offer, filled)

    start = full(replaced(shape, axis, count), 0, ir.I64)
    return for_each(replaced(shape, axis, 1), select, [start])[0]


def argsort(shape: Shape, axis: int, precedes: Precedes, count: Size | None = None) -> Tensor:
    """Return the indices that sort an axis: all, or the first `count` in O(n log count)."""
    size = shape[axis]
    kept = size if count is None else count
    if isinstance(kept, int) and 0 < kept <= _MAX_INSERTED and 0 not in shape:
        is_long = not isinstance(size, int) or size >= _MIN_EXCESS * kept
        if is_long:
            return _first_few(shape, axis, precedes, kept)

    def merge(
        order: Tensor, merged: Tensor, row: Shape, starts: list[Scalar], width: Scalar
    ) -> Tensor:
        """Merge the two runs at each start. All the pairs of runs must be equally long."""

        def at(index: Size) -> Shape:
            return replaced(row, axis, index)

        middles, ends = ([minimum(x + n * width, size) for x in starts] for n in (1, 2))

        def step(done: Scalar, merged: Tensor, *cursors: Scalar) -> Sequence[Operand]:
            lefts, rights = [*cursors[: len(starts)]], [*cursors[len(starts) :]]
            for n, (start, middle, end) in enumerate(zip(starts, middles, ends, strict=True)):
                left, right = lefts[n], rights[n]
                # An exhausted run still reads a valid index, and its comparison is ignored.
                first = order[at(minimum(left, middle - 1))]
                second = order[at(where(right < end, right, start))]
                is_right = (left >= middle) | ((right < end) & precedes(at(second), at(first)))
                merged = merged.with_element(at(start + done), where(is_right, second, first))
                lefts[n], rights[n] = left + (~is_right).to(ir.INDEX), right + is_right.to(ir.INDEX)
            return merged, *lefts, *rights

        return for_range(0, minimum(ends[0] - starts[0], kept), step, [merged, *starts, *middles])[
            0
        ]

    def merge_runs(order: Tensor, width: Scalar) -> Sequence[Operand]:
        # A merge is bound by latency, so two interleaved merges take no longer than one.
        paired = as_tensor(size, ir.INDEX) & -(4 * width)

        def merge_row(row: Shape, merged: Tensor) -> list[Tensor]:
            def two(i: Scalar, x: Tensor) -> list[Tensor]:
                return [merge(order, x, row, [i, i + 2 * width], width)]

            def one(i: Scalar, x: Tensor) -> list[Tensor]:
                return [merge(order, x, row, [i], width)]

            most = for_range(0, paired, two, [merged], 4 * width)
            return for_range(paired, size, one, most, 2 * width)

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
    """Return the sorted elements, or the first `count`, and their indices. NaN is the largest."""

    def precedes(first: Shape, second: Shape) -> Scalar:
        low, high = x[first].widened(), x[second].widened()
        if is_descending:
            low, high = high, low
        return (low < high) | (is_nan(high) & ~is_nan(low)) if x.kind == "float" else low < high

    order = argsort(x.shape, axis, precedes, count)
    return take_along(x, order, axis), order
