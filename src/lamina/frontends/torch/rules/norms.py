"""Softmax and normalisation, as chains of ops that each work row by row."""

from collections.abc import Sequence
from typing import Any

import torch

from lamina.build import functions as f
from lamina.build.attention import safe_softmax, shifted_powers
from lamina.build.reductions import reduce_max, reduce_sum
from lamina.build.shapes import reshape, squeeze
from lamina.build.tensors import Scalar, Shape, Size, Tensor, full, pointwise
from lamina.frontends.torch.dtypes import TORCH_DTYPES
from lamina.frontends.torch.registry import Result, aten, axes_of, lowers
from lamina.frontends.torch.rules.reductions import count_of, mean_over, moments


@lowers(aten._softmax, aten.softmax.int)
def softmax(x: Tensor, dim: int, *_: object, out: Result) -> Tensor:
    x, axes = x.to(out.dtype), axes_of(x, dim)
    powers = shifted_powers(x, reduce_max(x, axes, keepdims=True))
    return powers / reduce_sum(powers, axes, keepdims=True)


@lowers(aten._safe_softmax)
def masked_softmax(x: Tensor, dim: int, *_: object, out: Result) -> Tensor:
    return safe_softmax(reshape(x.to(out.dtype), x.shape or [1]), dim % max(1, x.rank))[0]


@lowers(aten._log_softmax, aten.log_softmax.int)
def log_softmax(x: Tensor, dim: int, *_: object, out: Result) -> Tensor:
    x, axes = x.to(out.dtype), axes_of(x, dim)
    shift = reduce_max(x, axes, keepdims=True)
    total = f.log(reduce_sum(shifted_powers(x, shift), axes, keepdims=True))
    return pointwise(lambda x, shift, total: x.widened() - shift - total, x, shift, total)


def _normalised(
    x: Tensor, mean: Tensor | None, scale: Tensor, weight: Tensor | None, bias: Tensor | None
) -> Tensor:
    def element(
        x: Scalar, mean: Scalar | None, scale: Scalar, weight: Scalar | None, bias: Scalar | None
    ) -> Scalar:
        y = (x.widened() if mean is None else x.widened() - mean) * scale
        y = y if weight is None else y * weight
        return (y if bias is None else y + bias).to(x.dtype)

    return pointwise(element, x, mean, scale, weight, bias)


def _inverse_deviation(variance: Tensor, epsilon: float) -> Tensor:
    return pointwise(lambda variance: f.rsqrt(variance.widened() + epsilon), variance)


@lowers(aten.native_layer_norm)
def native_layer_norm(
    x: Tensor, shape: Shape, weight: Tensor | None, bias: Tensor | None, epsilon: float, *_: object
) -> list[Tensor]:
    variance, mean = moments(x, range(x.rank - len(shape), x.rank))
    scale = _inverse_deviation(variance, epsilon)
    return [_normalised(x, mean, scale, weight, bias), mean, scale]


lowers(aten.layer_norm)(lambda *arguments: native_layer_norm(*arguments)[0])


@lowers(aten.rms_norm)
def rms_norm(x: Tensor, shape: Shape, weight: Tensor | None, epsilon: float | None) -> Tensor:
    wide = x.widened()
    if epsilon is None:
        epsilon = torch.finfo(TORCH_DTYPES[wide.dtype]).eps
    squares = mean_over(wide * wide, range(x.rank - len(shape), x.rank))
    return _normalised(x, None, _inverse_deviation(squares, epsilon), weight, None)


def _along_channels(x: Tensor | None, rank: int) -> Tensor | None:
    return None if x is None else reshape(x, [*x.shape, *[1] * (rank - 2)])


@lowers(aten.native_group_norm)
def group_norm(
    x: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    batch: Size,
    channels: Size,
    area: Size,
    groups: int,
    epsilon: float,
) -> list[Tensor]:
    rows = reshape(x, [batch, groups, channels // groups, area])
    variance, mean = moments(rows, [2, 3])
    scale = _inverse_deviation(variance, epsilon)
    weight, bias = (
        None if v is None else reshape(v, [*rows.shape[1:3], 1]) for v in (weight, bias)
    )
    result = reshape(_normalised(rows, mean, scale, weight, bias), x.shape)
    return [result, squeeze(mean, [2, 3]), squeeze(scale, [2, 3])]


@lowers(aten._native_batch_norm_legit_functional)
def batch_norm(
    x: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    running_mean: Tensor | None,
    running_variance: Tensor | None,
    is_training: bool,
    momentum: float,
    epsilon: float,
) -> Sequence[Tensor | None]:
    """Return the result, the batch's mean and inverse deviation, and the new running statistics."""
    axes = [0, *range(2, x.rank)]
    if is_training:
        variance, mean = (squeeze(each, axes) for each in moments(x, axes))
        if running_mean is not None and running_variance is not None:
            count = count_of(x, axes)
            running_mean = running_mean.widened() * (1 - momentum) + mean * momentum
            unbiased = variance * count / (count - 1)
            running_variance = running_variance.widened() * (1 - momentum) + unbiased * momentum
    else:
        assert running_mean is not None and running_variance is not None
        variance, mean = running_variance, running_mean
    inverse = _inverse_deviation(variance, epsilon)
    scale = inverse if weight is None else inverse * weight
    centre, factor, shift = (_along_channels(each, x.rank) for each in (mean, scale, bias))
    assert factor is not None
    saved = [mean, inverse] if is_training else [full([0], 0.0)] * 2
    return [_normalised(x, centre, factor, None, shift), *saved, running_mean, running_variance]


@lowers(aten._native_batch_norm_legit_no_training)
def inference_batch_norm(*arguments: Any) -> Sequence[Tensor | None]:
    x, weight, bias, mean, variance, momentum, epsilon = arguments
    return batch_norm(x, weight, bias, mean, variance, False, momentum, epsilon)[:3]


@lowers(aten._native_batch_norm_legit.no_stats)
def batch_norm_without_statistics(*arguments: Any) -> Sequence[Tensor | None]:
    x, weight, bias, *options = arguments
    return batch_norm(x, weight, bias, None, None, *options)[:3]


# A graph in which these update the running statistics is made functional before it is lowered.
lowers(aten.native_batch_norm, aten._native_batch_norm_legit.default)(
    lambda *arguments: batch_norm(*arguments)[:3]
)
lowers(aten.batch_norm)(lambda *arguments: batch_norm(*arguments[:-1])[0])
