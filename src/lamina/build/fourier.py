"""Discrete Fourier transforms along one axis, in O(n log n) at any length.

They compute in complex<f64>, and do not normalise.
"""

import math
from collections.abc import Sequence

from lamina import ir
from lamina.build.control import while_loop
from lamina.build.dtypes import C128
from lamina.build.functions import (
    conj,
    cos,
    larger,
    leading_zeros,
    make_complex,
    minimum,
    real,
    sin,
    where,
)
from lamina.build.shapes import move_axis, narrow, pad, replaced
from lamina.build.tensors import Operand, Scalar, Size, Tensor, as_tensor, generate


def _root(steps: Scalar, turn: Size, sign: int) -> Scalar:
    """exp(sign * 2 pi i * steps / turn)."""
    angle = steps.to(ir.F64) * (sign * 2 * math.pi) / as_tensor(turn, ir.F64)
    return make_complex(cos(angle), sin(angle))


def _stockham(x: Tensor, sign: int) -> Tensor:
    """Along the last axis, whose size is a power of two. Each stage doubles the merged width."""
    size = x.shape[-1]
    if size == 1:
        return x
    half = size // 2
    roots = generate([half], lambda k: _root(k, size, sign))

    def stage(x: Tensor, width: Scalar) -> Sequence[Operand]:
        stride = half // width

        def butterfly(*position: Scalar) -> Scalar:
            *row, place = position
            within = place & (width - 1)
            first = ((place & -(2 * width)) >> 1) + within
            even, odd = x[[*row, first]], x[[*row, first + half]] * roots[within * stride]
            return where(place & width, even - odd, even + odd)

        return generate(x.shape, butterfly), 2 * width

    return while_loop(lambda _, width: width < size, stage, [x, as_tensor(1, ir.INDEX)])[0]


def _next_power_of_two(size: Size) -> Size:
    if isinstance(size, int):
        return 1 << (size - 1).bit_length()
    return (as_tensor(1, ir.I64) << (64 - leading_zeros((size - 1).to(ir.I64)))).to(ir.INDEX)


def _bluestein(x: Tensor, sign: int) -> Tensor:
    """A transform of any size is a convolution with a chirp, which a larger one computes."""
    size, last = x.shape[-1], x.rank - 1
    padded = _next_power_of_two(larger(2 * size - 1, 1))

    def chirp(k: Scalar) -> Scalar:
        return _root(k * k % (2 * size), 2 * size, sign)

    def tap(k: Scalar) -> Scalar:
        distance = minimum(k, padded - k)
        return where(distance < size, conj(chirp(distance)), 0)

    chirps = generate([size], chirp)
    signal = pad(x * chirps, [0] * x.rank, [*[0] * last, padded - size])
    spectrum = _stockham(signal, -1) * _stockham(generate([padded], tap), -1)
    return narrow(_stockham(spectrum, 1), last, 0, size) * (
        chirps * (1 / as_tensor(padded, ir.F64))
    )


def fft(x: Tensor, axis: int, is_inverse: bool = False) -> Tensor:
    x, size = x.to(C128), x.shape[axis]
    if 0 in x.shape:
        return x
    transform = _stockham if isinstance(size, int) and size.bit_count() == 1 else _bluestein
    return move_axis(transform(move_axis(x, axis, -1), 1 if is_inverse else -1), -1, axis)


def rfft(x: Tensor, axis: int) -> Tensor:
    """The half of a real signal's spectrum that determines the rest."""
    return narrow(fft(x, axis), axis, 0, x.shape[axis] // 2 + 1)


def irfft(x: Tensor, axis: int, size: Size) -> Tensor:
    """The real signal of `size` elements, from the first half of its spectrum."""

    def mirrored(*position: Scalar) -> Scalar:
        k = position[axis]
        element = x[replaced(position, axis, minimum(k, size - k))]
        return where(2 * k > size, conj(element), element)

    return real(fft(generate(replaced(x.shape, axis, size), mirrored), axis, is_inverse=True))
