"""Interpolation and padding from the edges, one axis at a time."""

import operator
from collections.abc import Callable, Sequence
from functools import partial, reduce
from itertools import product
from typing import Any

from lamina import ir
from lamina.build import dtypes
from lamina.build import functions as f
from lamina.build.assertions import IN_BOUNDS
from lamina.build.shapes import broadcast_to, extract_slice, insert_slice, replaced, reverse
from lamina.build.tensors import (
    Scalar,
    Shape,
    Size,
    Tensor,
    as_tensor,
    compute,
    empty,
    generate,
    loop_index,
    pointwise,
)
from lamina.frontends.torch.registry import Result, aten, lowers

#: The slope of PyTorch's cubic kernel at 1.
_A = -0.75
#: The offset of each tap, and its weight as a function of the distance past the tap at 0.
Taps = dict[int, Callable[[Scalar], Scalar]]


def _near(x: Scalar) -> Scalar:
    return (x * (_A + 2) - (_A + 3)) * x * x + 1


def _far(x: Scalar) -> Scalar:
    return ((x * _A - 5 * _A) * x + 8 * _A) * x - 4 * _A


_LINEAR: Taps = {0: lambda t: 1 - t, 1: lambda t: t}
_CUBIC: Taps = {
    -1: lambda t: _far(t + 1),
    0: _near,
    1: lambda t: _near(1 - t),
    2: lambda t: _far(2 - t),
}


def _along(x: Tensor, axis: int, count: Size, taps: Taps, aligns: bool, factor: Any) -> Tensor:
    size, dtype = x.shape[axis], dtypes.widened(x.dtype)
    if aligns:
        step = as_tensor(size - 1, dtype) / as_tensor(f.larger(count - 1, 1), dtype)
    else:
        step = (
            as_tensor(1 / factor, dtype)
            if factor
            else as_tensor(size, dtype) / as_tensor(count, dtype)
        )

    def source(i: Scalar) -> Scalar:
        place = step * i.to(dtype) if aligns else step * (i.to(dtype) + 0.5) - 0.5
        return f.maximum(place, 0) if taps is _LINEAR else place

    def base(place: Scalar) -> Scalar:
        return f.minimum(f.floor(place).to(ir.INDEX), size - 1)

    places, tables = generate([count], source), list[Tensor]()
    for offset, weight in taps.items():
        tables += (
            pointwise(lambda p, n: f.clamp(base(p) + n, 0, size - 1), places, offset),
            pointwise(lambda p, of: of(f.clamp(p - base(p).to(dtype), 0, 1)), places, weight),
        )

    def element(*read: Scalar) -> Scalar:
        at, pairs = [*map(loop_index, range(x.rank))], zip(read[::2], read[1::2], strict=True)
        return reduce(operator.add, (x[replaced(at, axis, i)].to(dtype) * w for i, w in pairs))

    inputs = ((table, [ir.AffineDim(axis)]) for table in tables)
    result = compute(replaced(x.shape, axis, count), element, *inputs)
    assert result.value.op is not None
    ir.set_attr(result.value.op, IN_BOUNDS, ir.UNIT)
    return result


def _interpolate(taps: Taps, x: Tensor, _: Any, aligns: bool, *scales: Any, out: Result) -> Any:
    """Interpolate one spatial axis at a time.

    Only the last axis needs gathers, so it goes first, while the tensor is usually still small.
    """
    if x.kind != "float" or 0 in (*x.shape, *out.shape):
        return NotImplemented
    listed: Sequence[Any] = scales[0] if isinstance(scales[0], Sequence) else scales
    factors = [*listed, *[None] * x.rank]
    if any(isinstance(factor, Tensor) for factor in factors):
        return NotImplemented
    for axis in reversed(range(2, x.rank)):
        if taps is _CUBIC or x.shape[axis] != out.shape[axis]:
            x = _along(x, axis, out.shape[axis], taps, aligns, factors[axis - 2])
    return x


for _name in "linear1d", "bilinear2d", "trilinear3d", "bicubic2d":
    _op = getattr(aten, f"upsample_{_name}")
    lowers(_op.default, _op.vec)(partial(_interpolate, _CUBIC if "cubic" in _name else _LINEAR))


def _pad_from_edges(reflects: bool, x: Tensor, amounts: Shape, *, out: Result) -> Any:
    """Pad by reflection or replication, with block copies rather than a gather of each element."""
    if not all(isinstance(n, int) and n >= 0 for n in amounts) or 0 in x.shape:
        return NotImplemented
    sides = [*zip(amounts[::2], amounts[1::2], strict=True), *[(0, 0)] * x.rank][: x.rank][::-1]
    # The low, middle and high part of each axis, as (offset in the result, length, start in `x`).
    parts = [
        [
            (0, low, 1 if reflects else 0),
            (low, size, None),
            (low + size, high, size - 1 - (high if reflects else 0)),
        ]
        for size, (low, high) in zip(x.shape, sides, strict=True)
    ]
    result = empty(out.shape, x.dtype)
    for box in product(*([part for part in axis if part[1] != 0] for axis in parts)):
        places, lengths, starts = zip(*box, strict=True)
        edges = [dim for dim, start in enumerate(starts) if start is not None]
        sizes = [1 if dim in edges and not reflects else n for dim, n in enumerate(lengths)]
        block = extract_slice(x, [0 if n is None else n for n in starts], sizes)
        block = reverse(block, edges) if reflects else broadcast_to(block, lengths)
        result = insert_slice(result, block, places)
    return result


for _name, _rank in product(("reflection", "replication"), (1, 2, 3)):
    _op = getattr(aten, f"{_name}_pad{_rank}d").default
    lowers(_op)(partial(_pad_from_edges, _name == "reflection"))


@lowers(aten.pad.default)
def pad(x: Tensor, amounts: Shape, mode: str, *_: object, out: Result) -> Any:
    is_copy = mode in ("reflect", "replicate")
    return _pad_from_edges(mode == "reflect", x, amounts, out=out) if is_copy else NotImplemented
