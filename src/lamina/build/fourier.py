"""Discrete Fourier transforms along one axis, in O(n log n) at any length.

The transforms are not normalised. A static length with small factors becomes a few products with
small matrices, in the precision of the input. These products go in a marked function, so that
`auto-fourier` can replace it with a faster CPU kernel. Any other length is computed in
complex<f64>.
"""

import math
from collections.abc import Sequence
from functools import cache, partial
from typing import Any

from lamina import ir
from lamina.build.contractions import contract
from lamina.build.control import while_loop
from lamina.build.dtypes import C128
from lamina.build.functions import (
    conj,
    cos,
    imag,
    larger,
    leading_zeros,
    make_complex,
    minimum,
    real,
    sin,
    where,
)
from lamina.build.scope import at, emit, here, symbol_table
from lamina.build.shapes import concatenate, move_axis, narrow, pad, replaced, reshape
from lamina.build.tensors import Operand, Scalar, Size, Tensor, as_tensor, element_count, generate
from lamina.dialects import arith, func
from lamina.spec import SymbolResolver

#: Marks a function that transforms rows. It maps their real and any imaginary parts to those of
#: their first frequencies. The attribute's value is the sign of the exponent.
TRANSFORM = "lamina.fourier_transform"
#: Limits on the radix and the size, since the last stage's matrices grow with their product.
_MAX_RADIX, _MAX_TABULATED = 32, 2**14
#: One more pass over the data costs about as much as raising a radix by this amount.
_STAGE_COST = 5


def _root(steps: Scalar, turn: Size, sign: int) -> Scalar:
    """exp(sign * 2 pi i * steps / turn)."""
    angle = steps.to(ir.F64) * (sign * 2 * math.pi) / as_tensor(turn, ir.F64)
    return make_complex(cos(angle), sin(angle))


def _stockham(x: Tensor, sign: int) -> Tensor:
    """Transform the last axis, whose size is a power of two, by Stockham's radix-2 algorithm."""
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
    """Transform the last axis, of any size, by Bluestein's algorithm.

    The transform is a convolution with a chirp, which larger power-of-two transforms compute.
    """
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


def _radices(size: Size) -> list[int] | None:
    """Return the cheapest factorization of a size into small radices, or None if it has none."""
    if not isinstance(size, int) or not 1 < size <= _MAX_TABULATED:
        return None
    choices = [[size]] if size <= _MAX_RADIX else []
    for radix in (radix for radix in range(2, _MAX_RADIX + 1) if size % radix == 0):
        choices += [[radix, *rest]] if (rest := _cached_radices(size // radix)) else []
    return min(choices, key=lambda radices: sum(radices) + _STAGE_COST * len(radices), default=None)


_cached_radices = cache(_radices)


def _roots(steps: Any, turn: int, sign: int) -> Any:
    """exp(sign * 2 pi i * steps / turn) for an array of steps, exact at each quarter turn."""
    import numpy as np  # Slow to load, and `lamina-opt` seldom needs it.

    roots = np.exp(sign * 2j * np.pi / turn * (steps % turn))
    return np.where(4 * steps % turn, roots, roots.round())


def _table(numbers: Any, dtype: ir.Type) -> Tensor:
    type, data = ir.TensorType(numbers.shape, dtype), numbers.astype(f"f{ir.bit_width(dtype) // 8}")
    return Tensor(emit(arith.Constant(ir.DenseAttr(type, data.tobytes()), type)))


def roots_of_unity(size: int, sign: int, dtype: ir.Type) -> Tensor:
    """Return a constant table of the `size` roots of unity, with a row (real, imaginary) each."""
    import numpy as np

    roots = _roots(np.arange(size), size, sign)
    return _table(np.stack([roots.real, roots.imag], 1), dtype)


def _stage_matrix(
    done: int, radix: int, sign: int, parts: int, kept: int, dtype: ir.Type
) -> Tensor:
    """Return the matrices of one stage, one for each of the `done` frequencies computed so far.

    Each maps the real and any imaginary parts of `radix` inputs to those of `kept` frequencies.
    """
    import numpy as np

    k, p, q = np.ogrid[:done, :kept, :radix]
    roots = _roots((k + done * p) * q, done * radix, sign)
    table = np.array([[roots.real, -roots.imag], [roots.imag, roots.real]])[:, :parts]
    return _table(table.transpose(2, 0, 3, 1, 4), dtype)


def _stages(x: Tensor, radices: Sequence[int], sign: int, is_halved: bool) -> Tensor:
    """Run Stockham's algorithm on a tensor [parts, size, batch] of real and imaginary parts.

    The batch is innermost, so that it lies along the vector lanes.
    """
    size, batch, done = math.prod(radices), x.shape[2], 1
    for radix in radices:
        parts, columns = x.shape[0], size // (done * radix) * batch
        kept = radix // 2 + 1 if is_halved and done * radix == size else radix
        assert isinstance(parts, int)
        matrix = _stage_matrix(done, radix, sign, parts, kept, x.dtype)
        x = contract(matrix, "kdpcq", reshape(x, [parts, done, radix, columns]), "ckqm", "dpkm")
        done *= kept
    return reshape(x, [2, done, batch])


def _of_real_pairs(x: Tensor, radices: Sequence[int], sign: int) -> list[Tensor]:
    """Transform real signals [size, batch] with half the work.

    The even and the odd samples become the real and imaginary parts of one complex signal.
    """
    import numpy as np

    half, batch = math.prod(radices), x.shape[1]
    z = _stages(move_axis(reshape(x, [half, 2, batch]), 1, 0), radices, sign, False)
    roots = _roots(np.arange(half + 1), 2 * half, sign) / 2
    cosines, sines = _table(roots.real, x.dtype), _table(roots.imag, x.dtype)

    def part(is_real: bool, k: Scalar, m: Scalar) -> Scalar:
        (a, b), (c, d) = ((z[[0, n % half, m]], z[[1, n % half, m]]) for n in (k, half - k))
        if is_real:
            return (a + c) * 0.5 + cosines[k] * (b + d) - sines[k] * (c - a)
        return (b - d) * 0.5 + cosines[k] * (c - a) + sines[k] * (b + d)

    return [generate([half + 1, batch], partial(part, is_real)) for is_real in (True, False)]


def _by_products(planes: Sequence[Tensor], sign: int, is_halved: bool) -> list[Tensor]:
    """Transform rows by matrix products. Real and imaginary parts are separate tensors."""
    (batch, size), columns = planes[0].shape, [move_axis(plane, 1, 0) for plane in planes]
    assert isinstance(size, int)
    count = size // 2 + 1 if is_halved else size
    if is_halved and len(planes) == 1 and size % 2 == 0 and size > _MAX_RADIX:
        parts = _of_real_pairs(columns[0], _radices(size // 2) or (), sign)
    else:
        x = concatenate([reshape(plane, [1, size, batch]) for plane in columns], 0)
        x = _stages(x, _radices(size) or (), sign, is_halved)
        parts = [narrow(narrow(x, 0, part, 1), 1, 0, count) for part in (0, 1)]
    return [move_axis(reshape(part, [count, batch]), 0, 1) for part in parts]


def _of_rows(x: Tensor, sign: int, is_halved: bool) -> Tensor:
    """Transform the last axis by calling a new function that is marked with `TRANSFORM`."""
    *rest, size = (x := x.widened()).shape
    x = reshape(x, [element_count(rest), size])
    planes = [real(x), imag(x)] if x.kind == "complex" else [x]
    values, symbols, module = [plane.value for plane in planes], SymbolResolver(), symbol_table()
    name, types = symbols.fresh_name(module, "fourier_transform"), tuple(x.type for x in values)
    function = symbols.define(module, func.Func.build(name, types, [], "private"))
    function.loc = here().loc
    with at(ir.Builder.at_end(function.body.entry, here().loc)):
        parts = _by_products(list(map(Tensor, function.arguments)), sign, is_halved)
        results = tuple(here().insert(func.Return([part.value for part in parts])).operand_types)
    function.update(function_type=ir.FunctionType(types, results))
    ir.set_attr(function, TRANSFORM, ir.IntegerAttr(sign, ir.I64))
    spectrum = make_complex(*map(Tensor, here().insert(func.Call(name, values, results)).results))
    return reshape(spectrum, [*rest, parts[0].shape[1]])


def fft(x: Tensor, axis: int, is_inverse: bool = False, is_halved: bool = False) -> Tensor:
    """Transform one axis. With `is_halved`, frequencies above half the size may be left out."""
    radices = _radices(x.shape[axis]) if x.kind in ("float", "complex") else None
    if radices and 0 not in x.shape:
        y = _of_rows(move_axis(x, axis, -1), 1 if is_inverse else -1, is_halved)
        return move_axis(y, -1, axis)
    x, size = x.to(C128), x.shape[axis]
    if 0 in x.shape:
        return x
    transform = _stockham if isinstance(size, int) and size.bit_count() == 1 else _bluestein
    return move_axis(transform(move_axis(x, axis, -1), 1 if is_inverse else -1), -1, axis)


def rfft(x: Tensor, axis: int) -> Tensor:
    """The half of a real signal's spectrum that determines the rest."""
    return narrow(fft(x, axis, is_halved=True), axis, 0, x.shape[axis] // 2 + 1)


def irfft(x: Tensor, axis: int, size: Size) -> Tensor:
    """The real signal of `size` elements, from the first half of its spectrum."""

    def mirrored(*position: Scalar) -> Scalar:
        k = position[axis]
        element = x[replaced(position, axis, minimum(k, size - k))]
        return where(2 * k > size, conj(element), element)

    return real(fft(generate(replaced(x.shape, axis, size), mirrored), axis, is_inverse=True))
