"""Ops that make tensors from numbers, random ones included."""

import math
from typing import Any

from lamina import ir
from lamina.build import dtypes
from lamina.build import functions as f
from lamina.build.shapes import ravel
from lamina.build.sorting import sort
from lamina.build.tensors import (
    Operand,
    Scalar,
    Shape,
    Size,
    Tensor,
    as_tensor,
    full,
    generate,
    pointwise,
)
from lamina.frontends.torch.registry import Result, aten, lowers, prims

_U64 = ir.IntegerType(64, "u")


@lowers(
    *(aten.empty, aten.empty_like, aten.empty_permuted, aten.empty_strided, aten.new_empty),
    *(aten.new_empty_strided, aten.new_zeros, aten.zero, aten.zeros, aten.zeros_like),
    *(aten._efficientzerotensor, prims.empty_permuted, prims.empty_strided),
)
def zeros(*_: object, out: Result) -> Tensor:
    """Fill with zeros, even for `empty`, so that no result exposes stale memory."""
    return full(out.shape, 0, out.dtype)


@lowers(aten.ones, aten.ones_like, aten.new_ones)
def ones(*_: object, out: Result) -> Tensor:
    return full(out.shape, 1, out.dtype)


@lowers(aten.fill, aten.full, aten.full_like, aten.new_full, aten.scalar_tensor, prims.fill)
def filled(*arguments: Any, out: Result) -> Tensor:
    return full(out.shape, arguments[-1], out.dtype)


@lowers(aten.arange)
def arange(*bounds: Operand, out: Result) -> Tensor:
    start, step = bounds[0] if len(bounds) > 1 else 0, bounds[2] if len(bounds) > 2 else 1
    return iota(None, start=start, step=step, out=out)


@lowers(prims.iota)
def iota(_: object, *, start: Operand, step: Operand, out: Result) -> Tensor:
    exact = ir.I64 if dtypes.is_integral(out.dtype) else ir.F64

    def element(index: Scalar) -> Scalar:
        return (as_tensor(start, exact) + index.to(exact) * as_tensor(step, exact)).to(out.dtype)

    return generate(out.shape, element)


def mix(state: Scalar, count: Size) -> Scalar:
    """The output of SplitMix64 after `count + 1` steps from a state."""
    bits = state.to(_U64) + (as_tensor(count, ir.I64).to(_U64) + 1) * 0x9E3779B97F4A7C15
    bits = (bits ^ (bits >> 30)) * 0xBF58476D1CE4E5B9
    bits = (bits ^ (bits >> 27)) * 0x94D049BB133111EB
    return bits ^ (bits >> 31)


def _bits(shape: Shape, seed: Scalar) -> Tensor:
    return generate(shape, lambda *position: mix(seed, ravel(position, shape)))


def _uniform(shape: Shape, seed: Scalar, dtype: ir.Type = ir.F64) -> Tensor:
    """Draw from [0, 1), with no more digits than the dtype holds, so that none rounds up to 1."""
    digits = {"f64": 53, "f32": 24, "f16": 11}.get(str(dtype), 8)
    return pointwise(lambda x: (x >> 64 - digits).to(ir.F64) * 0.5**digits, _bits(shape, seed))


@lowers(aten.rand, aten.rand_like)
def rand(*_: object, out: Result, seed: Scalar) -> Tensor:
    if isinstance(out.dtype, ir.ComplexType):
        part = out.dtype.element_type
        return f.make_complex(*(_uniform(out.shape, mix(seed, -n), part) for n in (2, 3)))
    return _uniform(out.shape, seed, out.dtype)


@lowers(aten.uniform)
def uniform(_: Tensor, low: float, high: float, *, out: Result, seed: Scalar) -> Tensor:
    return low + _uniform(out.shape, seed, out.dtype) * (high - low)


@lowers(aten.randn, aten.randn_like)
def randn(*_: object, out: Result, seed: Scalar) -> Tensor:
    """Draw from the standard normal distribution by the Box-Muller transform."""
    first, second = (_uniform(out.shape, mix(seed, -n)) for n in (2, 3))
    radius, angle = f.sqrt(-2 * f.log1p(-first)), second * (2 * math.pi)
    if isinstance(out.dtype, ir.ComplexType):
        return f.make_complex(f.cos(angle), f.sin(angle)) * (radius * math.sqrt(0.5))
    return radius * f.cos(angle)


@lowers(aten.normal_functional)
def normal_like(
    _: Tensor, mean: Operand, deviation: Operand, *, out: Result, seed: Scalar
) -> Tensor:
    return randn(out=out, seed=seed) * deviation + mean


@lowers(aten.normal)
def normal(mean: Operand, deviation: Operand, *_: object, out: Result, seed: Scalar) -> Tensor:
    return randn(out=out, seed=seed) * deviation + mean


@lowers(aten.randint, aten.randint_like)
def randint(*arguments: Any, out: Result, seed: Scalar) -> Tensor:
    *low, high = arguments[:-1] if isinstance(arguments[-1], list) else arguments[1:]
    count = as_tensor(high - sum(low), _U64)
    return f.remainder(_bits(out.shape, seed), count).to(ir.I64) + sum(low)


@lowers(aten.randperm)
def randperm(_: Size, *, out: Result, seed: Scalar) -> Tensor:
    return sort(_bits(out.shape, seed), 0)[1]


@lowers(aten.bernoulli)
def bernoulli(x: Tensor, chance: Operand | None = None, *, seed: Scalar) -> Tensor:
    return _uniform(x.shape, seed) < (x if chance is None else chance)


@lowers(aten.native_dropout)
def native_dropout(x: Tensor, p: float, is_training: bool | None, *, seed: Scalar) -> list[Tensor]:
    mask = bernoulli(x, 1.0 if is_training is False else 1 - p, seed=seed)
    scale = 1 if is_training is False else 0 if p == 1 else 1 / (1 - p)
    return [x.widened() * mask * scale, mask]
