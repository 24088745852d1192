"""Reductions, scans, sorting and Fourier transforms."""

import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

from lamina import ir
from lamina.build import dtypes, fourier, sorting
from lamina.build import functions as f
from lamina.build.functions import larger, where
from lamina.build.indexing import take
from lamina.build.reductions import (
    arg_extremum,
    beats,
    reduce,
    reduce_max,
    reduce_min,
    reduce_sum,
    scan,
)
from lamina.build.shapes import iota, narrow, reshape, squeeze, unsqueeze
from lamina.build.tensors import (
    Operand,
    Scalar,
    Size,
    Tensor,
    as_tensor,
    element_count,
    equal,
    full,
    generate,
    not_equal,
)
from lamina.frontends.torch.registry import Result, aten, axes_of, axis_of, lowers, prims

Dims = int | list[int] | None


def count_of(x: Tensor, axes: Sequence[int]) -> Size:
    return element_count([x.shape[axis] for axis in axes])


def mean_over(x: Tensor, axes: Sequence[int], keepdims: bool = True) -> Tensor:
    return reduce_sum(x, axes, keepdims) / count_of(x, axes)


@lowers(aten.sum, prims.sum)
def sum_over(x: Tensor, dims: Dims = None, keepdim: bool = False, *, out: Result) -> Tensor:
    return reduce_sum(x.to(out.dtype), axes_of(x, dims), keepdim)


@lowers(aten.mean)
def mean(x: Tensor, dims: Dims = None, keepdim: bool = False, *, out: Result) -> Tensor:
    return mean_over(x.to(out.dtype), axes_of(x, dims), keepdim)


@lowers(aten.prod, prims.prod)
def prod(x: Tensor, dims: Dims = None, keepdim: bool = False, *, out: Result) -> Tensor:
    return reduce(x.to(out.dtype), axes_of(x, dims), operator.mul, 1, keepdim)


@lowers(aten.amax, aten.max.default, prims.amax)
def amax(x: Tensor, dims: Dims = None, keepdim: bool = False) -> Tensor:
    return reduce_max(x, axes_of(x, dims), keepdim)


@lowers(aten.amin, aten.min.default, prims.amin)
def amin(x: Tensor, dims: Dims = None, keepdim: bool = False) -> Tensor:
    return reduce_min(x, axes_of(x, dims), keepdim)


@lowers(aten.any)
def any_of(x: Tensor, dims: Dims = None, keepdim: bool = False) -> Tensor:
    return reduce_max(x.to(ir.I1), [] if dims == [] else axes_of(x, dims), keepdim)


@lowers(aten.all)
def all_of(x: Tensor, dims: Dims = None, keepdim: bool = False) -> Tensor:
    return reduce_min(x.to(ir.I1), [] if dims == [] else axes_of(x, dims), keepdim)


@lowers(aten.argmax)
def argmax(x: Tensor, dim: Dims, keepdim: bool) -> Tensor:
    return arg_extremum(x, axes_of(x, dim), True, keepdim)[1]


@lowers(aten.argmin)
def argmin(x: Tensor, dim: Dims, keepdim: bool) -> Tensor:
    return arg_extremum(x, axes_of(x, dim), False, keepdim)[1]


# The values are reduced on their own, which is faster, since the indices are often not used.
lowers(aten.max.dim)(lambda *arguments: [amax(*arguments), argmax(*arguments)])
lowers(aten.min.dim)(lambda *arguments: [amin(*arguments), argmin(*arguments)])


def moments(x: Tensor, axes: Sequence[int], correction: Any = 0) -> tuple[Tensor, Tensor]:
    """Return the variance and the mean, computed in two passes. The axes are kept, with size 1."""
    centre = mean_over(x := x.widened(), axes)
    distance = f.absolute(x - centre) if x.kind == "complex" else x - centre
    freedom = larger(count_of(x, axes) - correction, 0)
    return reduce_sum(distance * distance, axes, keepdims=True) / freedom, centre


@lowers(aten.var_mean.correction)
def var_mean(x: Tensor, dims: Dims, *, correction: Any, keepdim: bool = False) -> list[Tensor]:
    axes = axes_of(x, dims)
    results = moments(x, axes, 1 if correction is None else correction)
    return [result if keepdim else squeeze(result, axes) for result in results]


@lowers(aten.var.correction)
def var(x: Tensor, dims: Dims, *, correction: Any, keepdim: bool = False) -> Tensor:
    return var_mean(x, dims, correction=correction, keepdim=keepdim)[0]


lowers(prims.var)(lambda x, dims, correction: var(x, dims, correction=correction))


def norm(x: Tensor, order: float, axes: Sequence[int], keepdims: bool = False) -> Tensor:
    sizes = f.absolute(x.widened())
    if math.isinf(order):
        return (
            reduce(sizes, axes, f.maximum, 0, keepdims)
            if order > 0
            else reduce_min(sizes, axes, keepdims)
        )
    if order == 0:
        return reduce_sum(not_equal(sizes, 0).to(sizes.dtype), axes, keepdims)
    return f.power(reduce_sum(f.power(sizes, order), axes, keepdims), 1 / order)


@lowers(aten.linalg_vector_norm)
def vector_norm(x: Tensor, order: float, dims: Dims, keepdim: bool, *, out: Result) -> Tensor:
    return norm(x.to(dtypes.promote(x.dtype, out.dtype)), order, axes_of(x, dims), keepdim)


@lowers(aten._cdist_forward)
def cdist(x: Tensor, y: Tensor, order: float, *_: object) -> Tensor:
    differences = unsqueeze(x, [x.rank - 1]).widened() - unsqueeze(y, [y.rank - 2])
    return norm(differences, order, [differences.rank - 1])


@lowers(aten._pdist_forward)
def pdist(x: Tensor, order: float, *, out: Result) -> Tensor:
    """Return the distances between rows, for the pairs above the diagonal in row-major order."""
    count = x.shape[0]

    def first(pair: Scalar) -> Scalar:
        middle = as_tensor(count, ir.F64) - 0.5
        return (middle - f.sqrt(middle * middle - (2 * pair + 1).to(ir.F64))).to(ir.INDEX)

    def second(pair: Scalar) -> Scalar:
        row = first(pair)
        return pair - row * count + row * (row + 1) // 2 + row + 1

    left, right = (take(x, generate(out.shape, row)) for row in (first, second))
    return norm(left.widened() - right, order, [1])


def _running(combine: Callable[[Scalar, Scalar], Operand]) -> Callable[..., Tensor]:
    def rule(x: Tensor, dim: int, *, out: Result) -> Tensor:
        # As in PyTorch, f32 is accumulated in f64.
        wide = {ir.F32: ir.F64, dtypes.C64: dtypes.C128}.get(out.dtype, dtypes.widened(out.dtype))
        return scan(combine, [x.to(out.dtype).to(wide)], axis_of(x, dim))[0]

    return rule


def _log_add_exp(x: Scalar, y: Scalar) -> Scalar:
    high = f.maximum(x, y)
    return where(equal(x, y), x + math.log(2), high + f.log1p(f.exp(f.minimum(x, y) - high)))


lowers(aten.cumsum)(_running(operator.add))
lowers(aten.cumprod)(_running(operator.mul))
lowers(aten.logcumsumexp)(_running(_log_add_exp))


def _running_extremum(x: Tensor, dim: int, is_largest: bool) -> list[Tensor]:
    """Return the cumulative maxima or minima and their indices. On a tie, the last index wins."""

    def combine(best: Scalar, place: Scalar, element: Scalar, index: Scalar) -> list[Operand]:
        stays = beats(best, element, is_largest)
        return [where(stays, best, element), where(stays, place, index)]

    if not x.rank:
        return [x, full([], 0)]
    return scan(combine, [x.widened(), iota(x.shape, axis_of(x, dim))], axis_of(x, dim))


lowers(aten.cummax)(lambda x, dim: _running_extremum(x, dim, True))
lowers(aten.cummin)(lambda x, dim: _running_extremum(x, dim, False))


@lowers(aten.topk)
def topk(x: Tensor, count: Size | None, dim: int, is_largest: bool, *_: object) -> Sequence[Tensor]:
    if not x.rank:
        return x, full([], 0)
    return sorting.sort(x, axis_of(x, dim), is_largest, count)


lowers(aten.sort.default)(lambda x, dim, descending: topk(x, None, dim, descending))


@lowers(aten.sort.stable)
def stable_sort(x: Tensor, *, dim: int, descending: bool) -> Sequence[Tensor]:
    return topk(x, None, dim, descending)


@lowers(aten.kthvalue)
def kthvalue(x: Tensor, k: Size, dim: int, _: bool, *, out: Sequence[Result]) -> list[Tensor]:
    ranked = topk(reshape(x, x.shape or [1]), k, dim, False)
    return [reshape(narrow(each, axis_of(x, dim), k - 1, 1), out[0].shape) for each in ranked]


@lowers(aten.median.dim)
def median(x: Tensor, dim: int, _: bool, *, out: Sequence[Result]) -> list[Tensor]:
    """Return the median and its index: the lower of two middle elements, or the first NaN."""
    x, axis = reshape(x, x.shape or [1]), axis_of(x, dim)
    middle = kthvalue(x, (x.shape[axis] + 1) // 2, dim, False, out=out)
    largest = [reshape(each, out[0].shape) for each in arg_extremum(x, [axis], True)]
    return [where(f.is_nan(largest[0]), *pair) for pair in zip(largest, middle, strict=True)]


def _normalised(x: Tensor, count: Size, mode: int) -> Tensor:
    """Scale a Fourier transform. Modes 0, 1 and 2 divide by 1, `sqrt(count)` and `count`."""
    if not mode:
        return x
    return x * f.power(as_tensor(count, ir.F64), -mode / 2).to(dtypes.real_of(x.dtype))


@lowers(aten._fft_c2c)
def fft(x: Tensor, dims: list[int], mode: int, is_forward: bool) -> Tensor:
    for dim in dims:
        x = fourier.fft(x, dim, is_inverse=not is_forward)
    return _normalised(x, count_of(x, dims), mode)


@lowers(aten._fft_r2c)
def rfft(x: Tensor, dims: list[int], mode: int, is_one_sided: bool) -> Tensor:
    spectrum = (fourier.rfft if is_one_sided else fourier.fft)(x, dims[-1])
    return _normalised(fft(spectrum, dims[:-1], 0, True), count_of(x, dims), mode)


@lowers(aten._fft_c2r)
def irfft(x: Tensor, dims: list[int], mode: int, size: Size) -> Tensor:
    signal = fourier.irfft(fft(x, dims[:-1], 0, False), dims[-1], size)
    return _normalised(signal, count_of(signal, dims), mode)
