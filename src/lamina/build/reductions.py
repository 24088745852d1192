"""Reductions over whole axes, and scans along one."""

import operator
from collections.abc import Callable, Collection, Sequence

from lamina import ir
from lamina.build import dtypes
from lamina.build.control import for_each, for_range
from lamina.build.functions import is_nan, maximum, minimum, where
from lamina.build.shapes import ravel, replaced, unsqueeze
from lamina.build.tensors import (
    Operand,
    Scalar,
    Shape,
    Size,
    Tensor,
    as_sequence,
    full,
    loop_index,
    structured,
)

Combine = Callable[[Scalar, Scalar], Scalar]


def reduce_many(
    body: Callable[..., Operand | Sequence[Operand]],
    inputs: Sequence[Tensor],
    axes: Collection[int],
    starts: Sequence[tuple[Operand, ir.Type]],
    keepdims: bool = False,
) -> list[Tensor]:
    """Reduce several inputs together, with a total for each (start value, dtype) in `starts`.

    `body` takes an element of each input and then the totals, and returns the next totals.
    """
    shape, loops = inputs[0].shape, ir.affine_dims(inputs[0].rank)
    kept = [dim for dim in range(len(shape)) if dim not in axes]
    outputs = [
        (full([shape[dim] for dim in kept], start, dtype), [loops[dim] for dim in kept])
        for start, dtype in starts
    ]
    totals = structured(body, [(x, loops) for x in inputs], outputs, len(shape), axes)
    return [unsqueeze(total, axes) for total in totals] if keepdims else totals


def reduce(
    x: Tensor, axes: Collection[int], combine: Combine, start: Operand, keepdims: bool = False
) -> Tensor:
    """Reduce over some axes. Narrow floats are combined in f32, and the result is f32 too."""
    dtype = dtypes.widened(x.dtype)
    return reduce_many(
        lambda element, total: combine(total, element.to(dtype)),
        [x],
        axes,
        [(start, dtype)],
        keepdims,
    )[0]


def reduce_sum(x: Tensor, axes: Collection[int], keepdims: bool = False) -> Tensor:
    return reduce(x, axes, operator.add, 0, keepdims)


def reduce_max(x: Tensor, axes: Collection[int], keepdims: bool = False) -> Tensor:
    return reduce(x, axes, maximum, dtypes.lowest(x.dtype), keepdims)


def reduce_min(x: Tensor, axes: Collection[int], keepdims: bool = False) -> Tensor:
    return reduce(x, axes, minimum, dtypes.highest(x.dtype), keepdims)


def beats(x: Scalar, best: Scalar, is_largest: bool) -> Scalar:
    """Test whether `x` is strictly larger than `best`, or smaller. NaN beats every number."""
    is_further = x > best if is_largest else x < best
    return is_further | (is_nan(x) & ~is_nan(best)) if x.kind == "float" else is_further


def arg_extremum(
    x: Tensor, axes: Sequence[int], is_largest: bool, keepdims: bool = False
) -> list[Tensor]:
    """Return the maximum or minimum, and the row-major offset of its first place in the axes."""
    dtype, sizes = dtypes.widened(x.dtype), [x.shape[axis] for axis in axes]

    def body(element: Scalar, best: Scalar, place: Scalar) -> Sequence[Operand]:
        wins = beats(element := element.to(dtype), best, is_largest)
        offset = ravel([loop_index(axis) for axis in axes], sizes)
        return where(wins, element, best), where(wins, offset, place)

    start = (dtypes.lowest if is_largest else dtypes.highest)(dtype)
    return reduce_many(body, [x], axes, [(start, dtype), (0, ir.I64)], keepdims)


def scan(
    combine: Callable[..., Operand | Sequence[Operand]],
    inputs: Sequence[Tensor],
    axis: int,
    is_reversed: bool = False,
) -> list[Tensor]:
    """Compute an inclusive scan in linear time. `combine` takes the totals, then the elements."""
    shape = inputs[0].shape
    if not shape or 0 in shape:
        return [*inputs]

    def step(position: Shape, before: Size, state: Sequence[Tensor]) -> list[Tensor]:
        totals = [x[replaced(position, axis, before)] for x in state]
        results = as_sequence(combine(*totals, *(x[position] for x in state)))
        return [x.with_element(position, new) for x, new in zip(state, results, strict=True)]

    def along(outer: Shape, *state: Tensor) -> list[Tensor]:
        def trip(count: Scalar, *state: Tensor) -> list[Tensor]:
            index = shape[axis] - 1 - count if is_reversed else count
            before = index + 1 if is_reversed else index - 1
            return for_each(
                shape[axis + 1 :],
                lambda inner, *state: step([*outer, index, *inner], before, state),
                state,
            )

        return for_range(1, shape[axis], trip, state)

    return for_each(shape[:axis], along, inputs)
