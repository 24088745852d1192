"""Convolutions, pooling, matrix products and Fourier transforms."""

from collections.abc import Sequence
from typing import ClassVar

from lamina import ir
from lamina.dialects.quant import Quantized
from lamina.dialects.tosa.base import (
    UNKNOWN,
    ZERO_POINT,
    Operation,
    Shape,
    element_of,
    integers,
    is_float,
    known,
    nan_mode,
    of_rank,
    shape_of,
    sizes_of,
    stored_element,
)
from lamina.spec import FLOAT, Operand, Prop, Pure, Result, kinds
from lamina.spec.constraints import Constraint

I48 = ir.IntegerType(48)
_ACCUMULATOR = kinds.type_of(
    Constraint("i32, i48, f16 or f32", lambda type: type in (ir.I32, I48, ir.F16, ir.F32))
)
#: The types in which each type of input may be summed.
_SUMS: dict[str, list[ir.Type]] = {
    "i8": [ir.I32],
    "i16": [I48],
    "f8E5M2": [ir.F16],
    "f8E4M3": [ir.F16],
    "f16": [ir.F16, ir.F32],
    "bf16": [ir.F32],
    "f32": [ir.F32],
}


def _local_bound() -> Prop[bool]:
    return Prop(kinds.BOOL, False, stored=False)


class _Sliding(Operation, Pure):
    """A window slides over the dimensions between the batch and the channels."""

    pad: Prop[tuple[int, ...]]
    stride: Prop[tuple[int, ...]]

    def positions(self, kernel: Sequence[int], dilation: Sequence[int]) -> list[int]:
        sizes, found = sizes_of(self.operands[0], len(kernel) + 2)[1:-1], []
        for dim, (size, taps) in enumerate(zip(sizes, kernel, strict=True)):
            room = size + sum(self.pad[2 * dim : 2 * dim + 2]) - (taps - 1) * dilation[dim] - 1
            is_whole = not known(size, taps) or room % self.stride[dim] == 0
            self.require(
                is_whole or not shape_of(self.results[0]),
                f"needs a window that takes whole strides through dimension {dim + 1}",
            )
            found.append(room // self.stride[dim] + 1 if known(size, taps) else UNKNOWN)
        return found


class _Weighted(Operation, Pure):
    input, weight, bias = Operand(of_rank(4)), Operand(of_rank(4)), Operand(of_rank(1))
    input_zp, weight_zp, output = Operand(ZERO_POINT), Operand(ZERO_POINT), Result(of_rank(4))
    acc_type, local_bound = Prop(_ACCUMULATOR), _local_bound()
    #: Only the spatial sizes are held to the inferred ones.
    checks_shapes = False

    def verify(self) -> None:
        self.require(
            is_float(self.input) == is_float(self.weight),
            "needs an input and weights that are both floats, or both integers",
        )
        if is_float(self.bias) and is_float(self.output):
            self.require_same_element(self.bias, self.output)
        if any(str(element_of(x)).startswith("f8") for x in (self.input, self.weight)):
            self.require_same_element(self.input, self.weight)
        self.require_zero_point(self.input, self.input_zp)
        self.require_zero_point(self.weight, self.weight_zp)
        element = stored_element(self.input)
        sums = _SUMS.get(str(element), [self.acc_type])
        self.require(self.acc_type in sums, f"cannot sum {element} in {self.acc_type}")
        if (own := shape_of(self.output)) is not None:
            (shape,), (bias,) = self.infer_shapes(), sizes_of(self.bias, 1)
            fits = shape is None or ir.sizes_agree(shape[1:-1], own[1:-1])
            self.require(fits, "has a result whose spatial sizes do not fit its window")
            fits = bias == 1 or ir.sizes_agree([bias], own[-1:])
            self.require(fits, "needs a bias for each channel of the result, or one for all")

    def channels(self, count: int) -> int:
        bias = sizes_of(self.bias, 1)[0]
        return count if known(count) or bias == 1 else bias


class Convolution(_Sliding, _Weighted):
    pad, stride, dilation = Prop(integers(4, 0)), Prop(integers(2, 1)), Prop(integers(2, 1))
    rank: ClassVar[int] = 4

    def infer_shapes(self) -> Sequence[Shape]:
        features, *kernel, _ = sizes_of(self.weight, self.rank)
        batch = sizes_of(self.input, self.rank)[0]
        return [[batch, *self.positions(kernel, self.dilation), self.channels(features)]]


class Conv2D(Convolution, name="tosa.conv2d"):
    """Its input is NHWC, and its weights are OHWI."""


class Conv3D(Convolution, name="tosa.conv3d"):
    input, weight, output = Operand(of_rank(5)), Operand(of_rank(5)), Result(of_rank(5))
    pad, stride, dilation = Prop(integers(6, 0)), Prop(integers(3, 1)), Prop(integers(3, 1))
    rank = 5


class DepthwiseConv2D(Convolution, name="tosa.depthwise_conv2d"):
    """Its weights are HWCM, with M results for each channel."""

    def infer_shapes(self) -> Sequence[Shape]:
        (batch, *_, given), (*kernel, own, each) = (sizes_of(x, 4) for x in self.operands[:2])
        count = ir.multiply_sizes(given if known(given) else own, each)
        return [[batch, *self.positions(kernel, self.dilation), self.channels(count)]]


class TransposeConv2D(_Weighted, name="tosa.transpose_conv2d"):
    out_pad, stride = Prop(integers(4)), Prop(integers(2, 1))

    def infer_shapes(self) -> Sequence[Shape]:
        (batch, *sizes, _), (features, *kernel, _) = (sizes_of(x, 4) for x in self.operands[:2])
        found = []
        for dim, (size, taps) in enumerate(zip(sizes, kernel, strict=True)):
            ends = self.out_pad[2 * dim : 2 * dim + 2]
            self.require(not known(taps) or min(ends) > -taps, "cannot crop a whole window")
            whole = (size - 1) * self.stride[dim] + sum(ends) + taps
            found.append(whole if known(size, taps) else UNKNOWN)
        return [[batch, *found, self.channels(features)]]


class Pool(_Sliding):
    input, output = Operand(of_rank(4)), Result(of_rank(4))
    kernel, stride, pad = Prop(integers(2, 1)), Prop(integers(2, 1)), Prop(integers(4, 0))
    checks_shapes = False

    def verify(self) -> None:
        fits = all(amount < self.kernel[n // 2] for n, amount in enumerate(self.pad))
        self.require(fits, "needs less padding than the window is wide")
        self.require(
            stored_element(self.input) is stored_element(self.output), "must keep the type"
        )
        (shape,), own = self.infer_shapes(), sizes_of(self.output, 4)
        fits = shape is None or ir.sizes_agree(shape[1:-1], own[1:-1])
        self.require(fits, "has a result whose spatial sizes do not fit its window")

    def infer_shapes(self) -> Sequence[Shape]:
        batch, *_, channels = sizes_of(self.input, 4)
        return [[batch, *self.positions(self.kernel, (1, 1)), channels]]


class MaxPool2D(Pool, name="tosa.max_pool2d"):
    nan_mode = nan_mode()


class AvgPool2D(Pool, name="tosa.avg_pool2d"):
    input_zp, output_zp, acc_type = Operand(ZERO_POINT), Operand(ZERO_POINT), Prop(_ACCUMULATOR)

    def verify(self) -> None:
        element = stored_element(self.input)
        sums = _SUMS.get(str(element), [self.acc_type]) if is_float(self.input) else [ir.I32]
        self.require(self.acc_type in sums, f"cannot sum {element} in {self.acc_type}")
        self.require_zero_point(self.input, self.input_zp)
        self.require_zero_point(self.output, self.output_zp)


class MatMul(Operation, Pure, name="tosa.matmul"):
    a, b = Operand(of_rank(3)), Operand(of_rank(3))
    a_zp, b_zp, output = Operand(ZERO_POINT), Operand(ZERO_POINT), Result(of_rank(3))
    checks_shapes = False

    def verify(self) -> None:
        left, right = map(element_of, (self.a, self.b))
        if isinstance(left, Quantized) or isinstance(right, Quantized):
            are_alike = isinstance(left, Quantized) == isinstance(right, Quantized)
            are_alike &= stored_element(self.a) is stored_element(self.b)
            self.require(are_alike, "needs both factors to be quantized, to one width")
        self.require_zero_point(self.a, self.a_zp)
        self.require_zero_point(self.b, self.b_zp)

    def infer_shapes(self) -> Sequence[Shape]:
        (batch, rows, _), (other, _, columns) = sizes_of(self.a, 3), sizes_of(self.b, 3)
        return [[batch if known(batch) else other, rows, columns]]


class _Fourier(Operation, Pure):
    input_real = Operand(of_rank(3).of(FLOAT))
    output_real = Result(of_rank(3), hint="output_real")
    output_imag = Result(of_rank(3), hint="output_imag")
    local_bound = _local_bound()

    def verify(self) -> None:
        self.require_same_element(*self.operands, *self.results)
        self.common_shape(self.results)
        for size in (self.common_shape(self.operands) or ())[1:]:
            self.require(
                not known(size) or size.bit_count() == 1, "needs sizes that are powers of 2"
            )


class FFT2D(_Fourier, name="tosa.fft2d"):
    input_imag, inverse = Operand(of_rank(3)), Prop(kinds.BOOL)

    def infer_shapes(self) -> Sequence[Shape]:
        return [self.common_shape(self.operands)] * 2


class RFFT2D(_Fourier, name="tosa.rfft2d"):
    def infer_shapes(self) -> Sequence[Shape]:
        batch, height, width = sizes_of(self.input_real, 3)
        return [[batch, height, width // 2 + 1 if known(width) else UNKNOWN]] * 2
