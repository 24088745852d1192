"""Convolutions and pooling. The spatial dimensions come last, after the batch and the channels."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

from lamina import ir
from lamina.build.contractions import sum_of_products
from lamina.build.shapes import dilate, pad, replaced, reshape, reverse, transpose
from lamina.build.tensors import Operand, Shape, Size, Tensor, empty, full, structured


class Window(NamedTuple):
    """How a window slides. Each field has an entry for each spatial dimension."""

    strides: Sequence[int]
    dilations: Sequence[int]
    #: The padding before and after.
    low: Shape
    high: Shape

    def spans(self, kernel: Shape) -> list[Size]:
        """Return the extent of the dilated kernel along each dimension."""
        return [(size - 1) * step + 1 for size, step in zip(kernel, self.dilations, strict=True)]

    def positions(self, sizes: Shape, kernel: Shape) -> list[Size]:
        """How many times the window fits along each dimension."""
        parts = zip(self.low, sizes, self.high, self.spans(kernel), self.strides, strict=True)
        return [(low + size + high - span) // step + 1 for low, size, high, span, step in parts]

    def subscripts(
        self, positions: Sequence[ir.AffineExpr], taps: Sequence[ir.AffineExpr]
    ) -> list[ir.AffineExpr]:
        parts = zip(positions, self.strides, taps, self.dilations, strict=True)
        return [position * stride + tap * step for position, stride, tap, step in parts]

    def padded(self, x: Tensor, element: Operand = 0) -> Tensor:
        none = [0] * (x.rank - len(self.low))
        return pad(x, [*none, *self.low], [*none, *self.high], element)


def _split(x: Tensor, axis: int, groups: int) -> tuple[Tensor, bool]:
    """Split a channel axis into (groups, channels per group).

    Also return whether the result has a dimension for the channels within a group. It has none if
    there are several groups of one channel each.
    """
    each = x.shape[axis] // groups
    if groups > 1 and each != 1:
        return reshape(x, replaced(x.shape, axis, groups, each)), True
    return x, groups == 1


def convolution(
    x: Tensor, filters: Tensor, window: Window, groups: int = 1, dtype: ir.Type | None = None
) -> Tensor:
    """Correlate `[batch, channels, ...]` with `[features, channels / groups, ...]`."""
    (batch, _, *sizes), (features, _, *kernel) = x.shape, filters.shape
    positions = window.positions(sizes, kernel)
    x, has_channels = _split(window.padded(x), 1, groups)
    filters, has_features = _split(filters, 0, groups)
    if not has_channels:
        filters = reshape(filters, replaced(filters.shape, 1 + has_features))
    head = filters.shape[: (groups > 1) + has_features]
    counts = 1, groups > 1, has_features, len(sizes), has_channels, len(sizes)
    loops = iter(ir.affine_dims(sum(counts)))
    n, g, f, places, c, taps = ([next(loops) for _ in range(count)] for count in counts)
    inputs = (x, [*n, *g, *c, *window.subscripts(places, taps)]), (filters, [*g, *f, *c, *taps])
    shape = [batch, *head, *positions]
    reductions = range(len(shape), sum(counts))
    result = sum_of_products(inputs, shape, [*n, *g, *f, *places], reductions, dtype)
    return reshape(result, [batch, features, *positions])


def _in_phases(x: Tensor, filters: Tensor, window: Window, sizes: Shape, groups: int) -> Tensor:
    """Compute a transposed convolution as one plain convolution for each phase of the stride.

    This avoids multiplying by the zeros that dilating the input would insert.
    """
    (features, channels, *kernel), rank = filters.shape, len(sizes)
    pairs = [
        ((size + stride - 1) // stride, stride)
        for size, stride in zip(kernel, window.strides, strict=True)
    ]
    extra = [count * stride - size for (count, stride), size in zip(pairs, kernel, strict=True)]
    filters = pad(filters, [0] * filters.rank, [0, 0, *extra])
    filters = reshape(filters, [features, channels, *(n for pair in pairs for n in pair)])
    filters = transpose(filters, [0, *range(3, filters.rank, 2), 1, *range(2, filters.rank, 2)])
    taps, ones = [count for count, _ in pairs], [1] * rank
    filters = reshape(filters, [features * math.prod(window.strides), channels, *taps])
    margins = [count - 1 for count in taps]
    flipped = reverse(filters, range(2, filters.rank))
    y = convolution(x, flipped, Window(ones, ones, margins, margins), groups)
    batch, _, *places = y.shape
    y = reshape(y, [batch, features, *window.strides, *places])
    y = transpose(y, [0, 1, *(dim for n in range(2, 2 + rank) for dim in (n + rank, n))])
    whole = [size * stride for size, stride in zip(places, window.strides, strict=True)]
    high = [size + low - given for size, low, given in zip(sizes, window.low, whole, strict=True)]
    y = reshape(y, [batch, features, *whole])
    return pad(y, [0, 0, *(-low for low in window.low)], [0, 0, *high])


def transposed_convolution(
    x: Tensor, filters: Tensor, window: Window, sizes: Shape, groups: int = 1
) -> Tensor:
    """Return the gradient of `convolution` for its input, whose spatial sizes are `sizes`."""
    features, channels, *kernel = filters.shape
    grouped = reshape(filters, [groups, features // groups, channels, *kernel])
    swapped = transpose(grouped, [0, 2, 1, *range(3, grouped.rank)])
    filters = reshape(swapped, [groups * channels, features // groups, *kernel])
    if {*window.dilations} == {1} != {*window.strides} and 0 not in (*x.shape, *filters.shape):
        return _in_phases(x, filters, window, sizes, groups)
    x, spans, ones = dilate(x, [1, 1, *window.strides]), window.spans(kernel), [1] * len(kernel)
    low = [span - 1 - before for span, before in zip(spans, window.low, strict=True)]
    parts = zip(sizes, window.low, x.shape[2:], strict=True)
    high = [size + before - given for size, before, given in parts]
    flipped = reverse(filters, range(2, filters.rank))
    return convolution(x, flipped, Window(ones, window.dilations, low, high), groups)


def filter_gradient(
    x: Tensor, gradient: Tensor, window: Window, kernel: Shape, groups: int = 1
) -> Tensor:
    """Return the gradient of `convolution` for its filters, given the gradient of its result."""
    features, channels, rank = gradient.shape[1], x.shape[1] // groups, len(kernel)
    x, gradient = (
        reshape(each, replaced(each.shape, 1, groups, each.shape[1] // groups))
        for each in (window.padded(x), gradient)
    )
    g, f, c, *rest = ir.affine_dims(4 + 2 * rank)
    taps, n, places = rest[:rank], rest[rank], rest[rank + 1 :]
    inputs = (x, [n, g, c, *window.subscripts(places, taps)]), (gradient, [n, g, f, *places])
    shape = [groups, features // groups, channels, *kernel]
    result = sum_of_products(inputs, shape, [g, f, c, *taps], range(3 + rank, 4 + 2 * rank))
    return reshape(result, [features, channels, *kernel])


def reduce_windows(
    body: Callable[..., Operand | Sequence[Operand]],
    x: Tensor,
    kernel: Shape,
    window: Window,
    starts: Sequence[tuple[Operand, ir.Type]],
) -> list[Tensor]:
    """Reduce each window over the last dimensions. The first start value is also the padding.

    `body` takes an element and the totals. The op's loops run over the result, and then over the
    window.
    """
    first, loops = x.rank - len(kernel), ir.affine_dims(x.rank + len(kernel))
    shape = [*x.shape[:first], *window.positions(x.shape[first:], kernel)]
    outputs = [(full(shape, start, dtype), loops[: x.rank]) for start, dtype in starts]
    if 0 in shape:
        return [output for output, _ in outputs]
    places, taps = loops[first : x.rank], loops[x.rank :]
    inputs = [
        (window.padded(x, starts[0][0]), [*loops[:first], *window.subscripts(places, taps)]),
        (empty(kernel, x.dtype), taps),  # This operand only sets the window loops' sizes.
    ]
    return structured(
        lambda element, _, *totals: body(element, *totals),
        inputs,
        outputs,
        len(loops),
        range(x.rank, len(loops)),
    )
