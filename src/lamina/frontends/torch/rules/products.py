"""Matrix products, convolutions and attention."""

from collections.abc import Sequence
from typing import Any

from lamina.build import dtypes, windows
from lamina.build import functions as f
from lamina.build.attention import inverse_root, safe_softmax, times_transposed
from lamina.build.contractions import contract, matmul
from lamina.build.reductions import reduce_sum
from lamina.build.shapes import extract_slice, replaced, reshape, squeeze, unsqueeze
from lamina.build.tensors import (
    Operand,
    Scalar,
    Shape,
    Tensor,
    as_tensor,
    broadcast_shapes,
    broadcasting,
    compute,
    loop_index,
    pointwise,
)
from lamina.build.windows import Window
from lamina.frontends.torch.registry import Result, aten, lowers, repeated


@lowers(aten.matmul, aten.mm, aten.bmm, aten.mv, aten.dot, aten._int_mm)
def product(x: Tensor, y: Tensor, *_: object, out: Result) -> Tensor:
    return matmul(x, y, dtypes.widened(out.dtype))


def _with_bias(totals: Tensor, bias: Tensor, beta: Operand, alpha: Operand) -> Tensor:
    def element(total: Scalar, bias: Scalar) -> Scalar:
        total = total if alpha == 1 else total * as_tensor(alpha, total.dtype)
        if beta == 0:  # PyTorch then ignores the bias, even if it is NaN.
            return total
        return total + (bias if beta == 1 else bias * as_tensor(beta, total.dtype))

    return pointwise(element, totals, bias)


@lowers(aten.addmm, aten.baddbmm, aten.addmv)
def addmm(bias: Tensor, x: Tensor, y: Tensor, *_: object, beta: Operand, alpha: Operand) -> Tensor:
    return _with_bias(matmul(x, y), bias, beta, alpha)


@lowers(aten.addbmm)
def addbmm(bias: Tensor, x: Tensor, y: Tensor, *, beta: Operand, alpha: Operand) -> Tensor:
    return _with_bias(contract(x, "bik", y, "bkj", "ij"), bias, beta, alpha)


@lowers(aten.linear)
def linear(x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    rows, columns = range(x.rank - 1), ["column"] * (weight.rank - 1)
    result = contract(x, [*rows, "k"], weight, [*columns, "k"], [*rows, *columns])
    return result if bias is None else result + bias


def _window(rank: int, stride: Any, padding: Any, dilation: Any) -> Window:
    return Window(*(repeated(each, rank) for each in (stride, dilation, padding, padding)))


@lowers(aten.convolution, aten._convolution.default)
def convolution(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    stride: Shape,
    padding: Shape,
    dilation: Shape,
    is_transposed: bool,
    _output_padding: Shape,
    groups: int,
    *_: object,
    out: Result,
) -> Tensor:
    window = _window(rank := weight.rank - 2, stride, padding, dilation)
    batched = x if x.rank == weight.rank else unsqueeze(x, [0])
    if is_transposed:
        y = windows.transposed_convolution(batched, weight, window, out.shape[-rank:], groups)
    else:
        y = windows.convolution(batched, weight, window, groups)
    y = y if bias is None else y + reshape(bias, [*bias.shape, *[1] * rank])
    return y if batched is x else squeeze(y, [0])


@lowers(aten.conv1d.default, aten.conv2d.default, aten.conv3d.default)
def plain_convolution(*arguments: Any, out: Result) -> Tensor:
    x, weight, bias, stride, padding, dilation, groups = arguments
    return convolution(x, weight, bias, stride, padding, dilation, False, [0], groups, out=out)


@lowers(aten.convolution_backward)
def convolution_backward(
    gradient: Tensor,
    x: Tensor,
    weight: Tensor,
    _bias_shape: Shape | None,
    stride: Shape,
    padding: Shape,
    dilation: Shape,
    is_transposed: bool,
    _output_padding: Shape,
    groups: int,
    _wanted: Sequence[bool],
) -> list[Tensor]:
    """Return the gradients for the input, the weight and the bias.

    A transposed convolution is the gradient of a plain one, so for it the two swap roles.
    """
    window, kernel = _window(x.rank - 2, stride, padding, dilation), weight.shape[2:]
    if is_transposed:
        # Output padding that is less than the dilation may leave room for one more window.
        for_input = windows.convolution(gradient, weight, window, groups)
        for_input = extract_slice(for_input, [0] * x.rank, x.shape)
        for_weight = windows.filter_gradient(gradient, x, window, kernel, groups)
    else:
        for_input = windows.transposed_convolution(gradient, weight, window, x.shape[2:], groups)
        for_weight = windows.filter_gradient(x, gradient, window, kernel, groups)
    return [for_input, for_weight, reduce_sum(gradient, [0, *range(2, x.rank)])]


class _Attention:
    """Computes attention scores. For grouped-query attention, it splits the heads into groups."""

    def __init__(self, query: Tensor, key: Tensor, scale: Operand | None) -> None:
        heads = [x.shape[-3] if x.rank > 2 else 1 for x in (query, key)]
        is_grouped = heads[0] != heads[1] and all(isinstance(n, int) and n > 1 for n in heads)
        self._groups = heads[1] if is_grouped else None
        self.scale = inverse_root(query.shape[-1]) if scale is None else scale

    def split(self, x: Tensor) -> Tensor:
        if self._groups is None or x.rank < 3:
            return x
        parts = (1, 1) if x.shape[-3] == 1 else (self._groups, x.shape[-3] // self._groups)
        return reshape(x, replaced(x.shape, x.rank - 3, *parts))

    def scores(self, query: Tensor, key: Tensor, mask: Tensor | None, is_causal: bool) -> Tensor:
        products = times_transposed(self.split(query), self.split(key))
        inputs = [products, *([] if mask is None else [self.split(mask)])]
        shape = broadcast_shapes(*(x.shape for x in inputs))

        def element(score: Scalar, mask: Scalar | None = None) -> Scalar:
            score, hidden = score * as_tensor(self.scale, score.dtype), dtypes.lowest(score.dtype)
            if mask is not None:
                score = f.where(mask, score, hidden) if mask.kind == "bool" else score + mask
            if is_causal:
                is_past = loop_index(len(shape) - 1) <= loop_index(len(shape) - 2)
                score = f.where(is_past, score, hidden)
            return score

        return compute(shape, element, *((x, broadcasting(x.shape, shape)) for x in inputs))


@lowers(aten._scaled_dot_product_flash_attention_for_cpu)
def attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    _dropout: float,
    is_causal: bool,
    *,
    attn_mask: Tensor | None,
    scale: Operand | None,
    out: Sequence[Result],
) -> list[Tensor]:
    """Return the attention, and the log-sum-exp of each row of scores for the backward pass."""
    heads = _Attention(query, key, scale)
    scores = heads.scores(query, key, attn_mask, is_causal)
    weights, logs = safe_softmax(scores, scores.rank - 1)
    result = reshape(matmul(weights, heads.split(value)), out[0].shape)
    return [result, reshape(logs, out[1].shape) if out[1:] else logs]


@lowers(aten.scaled_dot_product_attention)
def scaled_dot_product_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    mask: Tensor | None,
    dropout: float,
    is_causal: bool,
    *,
    scale: Operand | None,
    out: Result,
) -> Any:
    if dropout or (key.rank > 2 and value.rank > 2 and 1 != key.shape[-3] != value.shape[-3] != 1):
        return NotImplemented
    return attention(query, key, value, 0, is_causal, attn_mask=mask, scale=scale, out=[out])[0]


@lowers(aten._scaled_dot_product_flash_attention_for_cpu_backward)
def attention_backward(
    gradient: Tensor,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    result: Tensor,
    logs: Tensor,
    _dropout: float,
    is_causal: bool,
    *,
    attn_mask: Tensor | None,
    scale: Operand | None,
) -> list[Tensor]:
    heads = _Attention(query, key, scale)
    logs, gradient = heads.split(unsqueeze(logs, [logs.rank])), heads.split(gradient.widened())
    weights = f.exp(heads.scores(query, key, attn_mask, is_causal) - logs)
    expected = reduce_sum(gradient * heads.split(result), [gradient.rank - 1], keepdims=True)
    for_scores = weights * (times_transposed(gradient, heads.split(value)) - expected)
    for_scores *= as_tensor(heads.scale, for_scores.dtype)

    def over_queries(x: Tensor, y: Tensor, like: Tensor) -> Tensor:
        kept = [dim for dim, size in enumerate(heads.split(like).shape[:-2]) if size != 1]
        batch = range(x.rank - 2)
        total = contract(x, [*batch, "q", "k"], y, [*batch, "q", "d"], [*kept, "k", "d"])
        return reshape(total, like.shape)

    return [
        reshape(matmul(for_scores, heads.split(key)), query.shape),
        over_queries(for_scores, heads.split(query), key),
        over_queries(weights, gradient, value),
    ]
