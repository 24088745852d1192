"""Rules for convolutions, pooling, matrix products and Fourier transforms."""

import operator
from collections.abc import Sequence
from contextvars import ContextVar
from typing import Any

from lamina import ir
from lamina.build import dtypes, fourier, functions, shapes
from lamina.build.contractions import contract, matmul, sum_of_products
from lamina.build.functions import leading_zeros, maximum, minimum
from lamina.build.reductions import Combine, reduce_max
from lamina.build.tensors import (
    Operand,
    Scalar,
    Size,
    Tensor,
    as_tensor,
    compute,
    empty,
    full,
    loop_index,
    pointwise,
    structured,
)
from lamina.build.windows import Window, transposed_convolution
from lamina.dialects.tosa.scaling import BLOCK
from lamina.frontends.tosa.lowering import is_zero, lowers, only_element, result_dtype
from lamina.frontends.tosa.pointwise import extremum, saturated, scale

#: Whether a convolution's weights are transposed so that the features come last.
FEATURES_LAST = ContextVar("features_last", default=False)


def _centered(op: Any, pairs: Sequence[tuple[Tensor, Tensor, str]]) -> list[Tensor]:
    """Subtract the zero points. This widens i8 only to i16, in which products are still fast."""
    if pairs[0][0].kind == "float" or all(is_zero(getattr(op, field)) for *_, field in pairs):
        return [x for x, *_ in pairs]
    wide = ir.IntegerType(min(64, 2 * max(8, *(ir.bit_width(x.dtype) for x, *_ in pairs))))
    return [
        pointwise(lambda x, zero: x.to(wide) - zero, x, only_element(op, zero, field).to(wide))
        for x, zero, field in pairs
    ]


def _sum_type(op: ir.Op) -> ir.Type:
    dtype = result_dtype(op)
    if isinstance(dtype, ir.FloatType):
        return dtypes.widened(dtype)
    return ir.I64 if ir.bit_width(dtype) > 32 else ir.I32


def _window(op: Any) -> Window:
    return Window(op.stride, getattr(op, "dilation", (1, 1)), op.pad[::2], op.pad[1::2])


def _padded(x: Tensor, window: Window, element: Operand = 0) -> Tensor:
    return shapes.pad(x, [0, *window.low, 0], [0, *window.high, 0], element)


def _factors(op: ir.Op, x: Tensor, weights: Tensor, zeros: Sequence[Tensor]) -> list[Tensor]:
    return _centered(op, [(x, zeros[0], "input_zp"), (weights, zeros[1], "weight_zp")])


def _with_bias(op: ir.Op, sums: Tensor, bias: Tensor) -> Tensor:
    return pointwise(lambda x, y: (x + y.to(x.dtype)).to(result_dtype(op)), sums, bias)


@lowers("named", "conv2d", "conv3d")
def _convolution(op: Any, x: Tensor, weights: Tensor, bias: Tensor, *zeros: Tensor) -> Tensor:
    (x, weights), window, rank = _factors(op, x, weights, zeros), _window(op), x.rank
    features, *kernel, _ = weights.shape
    shape = [x.shape[0], *window.positions(x.shape[1:-1], kernel), features]
    loops = ir.affine_dims(2 * rank - 1)
    (n, *places, f), (*taps, c) = loops[:rank], loops[rank:]
    read = weights, [f, *taps, c]
    if FEATURES_LAST.get() or rank == 5:
        read = shapes.move_axis(weights, 0, -1), [*taps, c, f]
    inputs = (_padded(x, window), [n, *window.subscripts(places, taps), c]), read
    sums = sum_of_products(inputs, shape, loops[:rank], range(rank, len(loops)), _sum_type(op))
    return _with_bias(op, sums, bias)


@lowers("named", "depthwise_conv2d")
def _depthwise(op: Any, x: Tensor, weights: Tensor, bias: Tensor, *zeros: Tensor) -> Tensor:
    (x, weights), window = _factors(op, x, weights, zeros), _window(op)
    *kernel, channels, each = weights.shape
    weights = shapes.squeeze(weights, [3]) if each == 1 else weights
    outer = [x.shape[0], *window.positions(x.shape[1:-1], kernel)]
    *kept, h, w = ir.affine_dims(weights.rank + 3)
    inputs = [
        (_padded(x, window), [kept[0], *window.subscripts(kept[1:3], [h, w]), kept[3]]),
        (weights, [h, w, *kept[3:]]),
    ]
    summed = len(kept), len(kept) + 1
    sums = sum_of_products(inputs, [*outer, *weights.shape[2:]], kept, summed, _sum_type(op))
    return _with_bias(op, shapes.reshape(sums, [*outer, channels * each]), bias)


@lowers("named", "transpose_conv2d")
def _transposed(op: Any, x: Tensor, weights: Tensor, bias: Tensor, *zeros: Tensor) -> Tensor:
    x, weights = _factors(op, x, weights, zeros)
    if x.kind != "float":
        x, weights = x.to(_sum_type(op)), weights.to(_sum_type(op))
    low, high = op.out_pad[::2], op.out_pad[1::2]
    parts = zip(x.shape[1:3], op.stride, weights.shape[1:3], strict=True)
    sizes = [(size - 1) * stride + taps for size, stride, taps in parts]
    x, weights = shapes.move_axis(x, -1, 1), shapes.move_axis(weights, -1, 0)
    sums = transposed_convolution(x, weights, Window(op.stride, (1, 1), (0, 0), (0, 0)), sizes)
    sums = shapes.pad(shapes.move_axis(sums, 1, -1), [0, *low, 0], [0, *high, 0])
    return _with_bias(op, sums, bias)


@lowers("named", "matmul")
def _matmul(op: ir.Op, x: Tensor, y: Tensor, *zeros: Tensor) -> Tensor:
    x, y = _centered(op, [(x, zeros[0], "a_zp"), (y, zeros[1], "b_zp")])
    return matmul(x, y, _sum_type(op))


def _pooled(op: Any, x: Tensor, combine: Combine, start: Operand, dtype: ir.Type) -> Tensor:
    window, (n, h, w, c, *taps) = _window(op), ir.affine_dims(6)
    shape = [x.shape[0], *window.positions(x.shape[1:3], op.kernel), x.shape[3]]
    inputs = [
        (_padded(x, window, start), [n, *window.subscripts([h, w], taps), c]),
        (empty(op.kernel, dtype), taps),  # This operand only sets the window loops' sizes.
    ]
    output = full(shape, start, dtype), [n, h, w, c]
    return structured(lambda x, _, total: combine(total, x.to(dtype)), inputs, [output], 6, (4, 5))[
        0
    ]


@lowers("named", "max_pool2d")
def _max_pool(op: ir.Op, x: Tensor) -> Tensor:
    return _pooled(op, x, *extremum(op, x.dtype, True), x.dtype)


@lowers("named", "avg_pool2d")
def _average_pool(op: Any, x: Tensor, input_zp: Tensor, output_zp: Tensor) -> Tensor:
    """Average each window, excluding padding. Integers are divided as TOSA's specification says."""
    sums = _pooled(op, x, operator.add, 0, _sum_type(op))

    def covered(dim: int) -> Size:
        if not any(op.pad[2 * dim : 2 * dim + 2]):
            return int(op.kernel[dim])
        start = loop_index(dim + 1) * op.stride[dim] - op.pad[2 * dim]
        return minimum(start + op.kernel[dim], x.shape[dim + 1]) - maximum(start, 0)

    def mean(total: Scalar) -> Scalar:
        count = as_tensor(covered(0) * covered(1), ir.I32)
        if x.kind == "float":
            return (total / count.to(total.dtype)).to(x.dtype)
        bits = (32 - leading_zeros(count - 1)).to(ir.I64)
        multiplier = functions.quotient(as_tensor(2**30 + 1) << bits, count.to(ir.I64))
        total -= only_element(op, input_zp, "input_zp").to(total.dtype) * count
        after = only_element(op, output_zp, "output_zp").to(ir.I64)
        return saturated(scale(total, multiplier, bits + 30) + after, x.dtype)

    return compute(sums.shape, mean, (sums, ir.affine_dims(4)))


@lowers("linalg", "fft2d")
def _fft(op: Any, real: Tensor, imag: Tensor) -> list[Tensor]:
    z = functions.make_complex(real.widened(), imag.widened())
    z = fourier.fft(fourier.fft(z, 2, op.inverse), 1, op.inverse)
    return [functions.real(z), functions.imag(z)]


@lowers("linalg", "rfft2d")
def _rfft(op: ir.Op, x: Tensor) -> list[Tensor]:
    z = fourier.fft(fourier.rfft(x.widened(), 2), 1)
    return [functions.real(z), functions.imag(z)]


def _in_blocks(x: Tensor) -> Tensor:
    return shapes.reshape(x, [*x.shape[:-1], x.shape[-1] // BLOCK, BLOCK])


@lowers("linalg", "cast_from_block_scaled")
def _from_blocks(op: ir.Op, data: Tensor, scales: Tensor) -> Tensor:
    factors = _in_blocks(data), shapes.unsqueeze(scales, [scales.rank])
    return shapes.reshape(pointwise(lambda x, y: x.to(ir.F32) * y.to(ir.F32), *factors), data.shape)


@lowers("linalg", "cast_to_block_scaled")
def _to_blocks(op: ir.Op, x: Tensor) -> list[Tensor]:
    """Quantize in blocks, and return the data and the scales.

    Each scale gives its block's largest magnitude the format's largest exponent. Values beyond the
    format's range saturate.
    """
    dtype, blocks = result_dtype(op), _in_blocks(x.to(ir.F32))
    if not isinstance(dtype, ir.FloatType):
        raise ir.Refusal(f"Lamina cannot compute with {dtype}")
    largest = max(n for n in map(dtype.format.decode, range(1 << dtype.bits)) if n < 2**127)

    def power(peak: Scalar) -> Scalar:
        exponent = (functions.bitcast(peak, ir.I32) >> 23) - (int(largest).bit_length() - 1)
        bits = functions.where(functions.is_nan(peak), 255, functions.clamp(exponent, 0, 254))
        return functions.bitcast(bits.to(ir.I8), result_dtype(op, 1))

    scales = pointwise(power, reduce_max(functions.absolute(blocks), [x.rank], keepdims=True))
    data = pointwise(
        lambda x, y: functions.clamp(x / y.to(ir.F32), -largest, largest).to(dtype), blocks, scales
    )
    return [shapes.reshape(data, x.shape), shapes.squeeze(scales, [x.rank])]


@lowers("named", "matmul_t_block_scaled")
def _block_product(op: ir.Op, *operands: Tensor) -> Tensor:
    x, y = _from_blocks(op, *operands[:2]), _from_blocks(op, *operands[2:])
    return contract(x, "nhc", y, "nwc", "nhw")
