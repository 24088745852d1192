"""Pooling over the last one to three dimensions, and its gradients."""

import operator
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from lamina import ir
from lamina.build import dtypes
from lamina.build import functions as f
from lamina.build.control import for_each, for_range
from lamina.build.functions import larger, smaller, where
from lamina.build.indexing import scatter
from lamina.build.reductions import beats
from lamina.build.shapes import ravel, reshape
from lamina.build.tensors import (
    Operand,
    Scalar,
    Shape,
    Size,
    Tensor,
    as_tensor,
    element_count,
    full,
    generate,
    loop_index,
)
from lamina.build.windows import Window, reduce_windows
from lamina.frontends.torch.registry import Result, aten, lowers, repeated
from lamina.frontends.torch.rules.reductions import mean_over

#: Maps an output position to the half-open range of its window in each spatial dimension.
Bounds = Callable[[Shape], list[tuple[Size, Size]]]


def _window(
    sizes: Shape, counts: Shape, kernel: Any, stride: Any, padding: Any, step: Any
) -> Window:
    """Return a window with enough high padding for `counts` positions, as `ceil_mode` needs."""
    strides, steps, low = (repeated(each, len(sizes)) for each in (stride or kernel, step, padding))
    spans = Window(strides, steps, low, low).spans(repeated(kernel, len(sizes)))
    parts = zip(counts, strides, spans, sizes, low, strict=True)
    high = [larger((count - 1) * s + span - size - p, 0) for count, s, span, size, p in parts]
    return Window(strides, steps, low, high)


def _max_pool(
    rank: int, x: Tensor, kernel: Any, *options: Any, out: Sequence[Result]
) -> list[Tensor]:
    """Return the maxima and their indices, from separate ops since the indices are often unused."""
    sizes, first, dtype = x.shape[-rank:], x.rank - rank, dtypes.widened(x.dtype)
    window, taps = (
        _window(sizes, out[0].shape[-rank:], kernel, *options[:3]),
        repeated(kernel, rank),
    )

    def search(element: Scalar, best: Scalar, place: Scalar) -> list[Operand]:
        position = [
            loop_index(first + n) * stride + loop_index(x.rank + n) * step - low
            for n, (stride, step, low, _) in enumerate(zip(*window, strict=True))
        ]
        wins = (place < 0) | beats(element := element.to(dtype), best, True) | f.is_nan(element)
        for index, size in zip(position, sizes, strict=True):
            wins &= (index >= 0) & (index < size)
        return [where(wins, element, best), where(wins, ravel(position, sizes), place)]

    start = dtypes.lowest(dtype), dtype
    (values,) = reduce_windows(lambda v, top: f.maximum(top, v), x, taps, window, [start])
    return [values, reduce_windows(search, x, taps, window, [start, (-1, ir.I64)])[1]]


def _max_pool_values(rank: int, *arguments: Any, out: Result) -> Tensor:
    return _max_pool(rank, *arguments, out=[out])[0]


def _max_pool_backward(rank: int, gradient: Tensor, x: Tensor, *options: Any) -> Tensor:
    indices, first = options[-1], x.rank - rank
    planes = full([*x.shape[:first], element_count(x.shape[first:])], 0, dtypes.widened(x.dtype))

    def update(position: Shape) -> tuple[Shape, Operand]:
        return [*position[:first], indices[position]], gradient[position]

    return reshape(scatter(planes, gradient.shape, update, operator.add), x.shape)


def _volume(bounds: Sequence[tuple[Size, Size]]) -> Size:
    return element_count([end - start for start, end in bounds])


def _sliding(
    sizes: Shape, kernel: Any, stride: Any, padding: Any, counts_padding: bool = False
) -> Bounds:
    taps, strides, pads = (repeated(v, len(sizes)) for v in (kernel, stride or kernel, padding))

    def bounds(position: Shape) -> list[tuple[Size, Size]]:
        return [
            (larger(i * s - p, -p * counts_padding), smaller(i * s - p + k, n + p * counts_padding))
            for i, n, k, s, p in zip(position, sizes, taps, strides, pads, strict=True)
        ]

    return bounds


def _divisors(sizes: Shape, counts: Shape, options: Sequence[Any], dtype: ir.Type) -> Operand:
    kernel, stride, padding, rounds_up, counts_padding, *override = options
    if any(override):
        return int(override[0])
    if not rounds_up and (counts_padding or all(p == 0 for p in repeated(padding, 1))):
        return element_count(repeated(kernel, len(sizes)))
    bounds = _sliding(sizes, kernel, stride, padding, counts_padding)
    return generate(counts, lambda *position: as_tensor(_volume(bounds(position)), dtype))


def _avg_pool(rank: int, x: Tensor, *options: Any, out: Result) -> Tensor:
    sizes, counts, dtype = x.shape[-rank:], out.shape[-rank:], dtypes.widened(x.dtype)
    window, taps = _window(sizes, counts, *(*options[:3], 1)), repeated(options[0], rank)
    (sums,) = reduce_windows(lambda v, total: total + v, x, taps, window, [(0, dtype)])
    divisors = _divisors(sizes, counts, options, dtype)
    return sums / divisors if sums.kind == "float" else f.quotient(sums, divisors)


def _over_window(
    bounds: Sequence[tuple[Size, Size]],
    trip: Callable[..., Sequence[Operand]],
    state: Sequence[Tensor],
    position: Shape = (),
) -> Sequence[Any]:
    if not bounds:
        return trip(position, *state)
    return for_range(
        *bounds[0], lambda i, *state: _over_window(bounds[1:], trip, state, [*position, i]), state
    )


def _spread(shares: Tensor, shape: Shape, rank: int, bounds: Bounds) -> Tensor:
    """Add each share to all the elements of its window."""

    def add_share(place: Shape, total: Tensor) -> Sequence[Operand]:
        def add(within: Shape, total: Tensor) -> list[Tensor]:
            target = [*place[:-rank], *within]
            return [total.with_element(target, total[target] + shares[place])]

        return _over_window(bounds(place[-rank:]), add, [total])

    return for_each(shares.shape, add_share, [full(shape, 0, shares.dtype)])[0]


def _avg_pool_backward(rank: int, gradient: Tensor, x: Tensor, *options: Any) -> Tensor:
    sizes, gradient = x.shape[-rank:], gradient.widened()
    shares = gradient / _divisors(sizes, gradient.shape[-rank:], options, gradient.dtype)
    return _spread(shares, x.shape, rank, _sliding(sizes, *options[:3]))


def _adaptive(sizes: Shape, counts: Shape) -> Bounds:
    def bounds(position: Shape) -> list[tuple[Size, Size]]:
        parts = zip(position, sizes, counts, strict=True)
        return [(i * n // count, ((i + 1) * n + count - 1) // count) for i, n, count in parts]

    return bounds


def _adaptive_avg_pool(rank: int, x: Tensor, _: Shape, *, out: Result) -> Tensor:
    sizes, counts, dtype = x.shape[-rank:], out.shape[-rank:], dtypes.widened(x.dtype)
    if 0 in out.shape:
        return full(out.shape, 0, dtype)
    if all(count == 1 for count in counts):
        return mean_over(x, range(x.rank - rank, x.rank))
    pairs = list(zip(sizes, counts, strict=True))
    if all(isinstance(n, int) and isinstance(count, int) and n % count == 0 for n, count in pairs):
        return _avg_pool(rank, x, [n // count for n, count in pairs], [], 0, False, True, out=out)

    def average(*place: Scalar) -> Scalar:
        bounds = _adaptive(sizes, counts)(place[-rank:])
        (total,) = _over_window(
            bounds, lambda at, total: [total + x[[*place[:-rank], *at]]], [as_tensor(0, dtype)]
        )
        return as_tensor(total / _volume(bounds))

    return generate(out.shape, average)


def _adaptive_avg_pool_backward(rank: int, gradient: Tensor, x: Tensor) -> Tensor:
    bounds = _adaptive(x.shape[-rank:], counts := gradient.shape[-rank:])
    shares = gradient.widened() / generate(counts, lambda *position: _volume(bounds(position)))
    return _spread(shares, x.shape, rank, bounds)


def _adaptive_max_pool(rank: int, x: Tensor, _: Shape, *, out: Sequence[Result]) -> list[Tensor]:
    sizes, shape = x.shape[-rank:], out[0].shape

    def search(*place: Scalar) -> Sequence[Scalar]:
        def trip(within: Shape, best: Scalar, index: Scalar) -> list[Operand]:
            element = x[[*place[:-rank], *within]].widened()
            wins = (index < 0) | (element > best) | f.is_nan(element)
            return [where(wins, element, best), where(wins, ravel(within, sizes), index)]

        start = [as_tensor(0, dtypes.widened(x.dtype)), as_tensor(-1, ir.I64)]
        return _over_window(_adaptive(sizes, shape[-rank:])(place[-rank:]), trip, start)

    return [
        generate(shape, lambda *at: search(*at)[0]),
        generate(shape, lambda *at: search(*at)[1]),
    ]


_FAMILIES: dict[str, Callable[..., Any]] = {
    "max_pool{}d": _max_pool_values,
    "max_pool{}d_with_indices": _max_pool,
    "max_pool{}d_with_indices_backward": _max_pool_backward,
    "avg_pool{}d": _avg_pool,
    "avg_pool{}d_backward": _avg_pool_backward,
    "adaptive_avg_pool{}d": _adaptive_avg_pool,
    "_adaptive_avg_pool{}d": _adaptive_avg_pool,
    "_adaptive_avg_pool{}d_backward": _adaptive_avg_pool_backward,
    "adaptive_max_pool{}d": _adaptive_max_pool,
    "adaptive_max_pool{}d_backward": _max_pool_backward,
}
for _pattern, _rule in _FAMILIES.items():
    for _rank in 1, 2, 3:
        if hasattr(aten, _name := _pattern.format(_rank)):
            lowers(getattr(aten, _name))(partial(_rule, _rank))
