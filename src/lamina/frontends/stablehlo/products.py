"""Rules for products, convolutions, Fourier transforms, factorizations and batch normalization."""

import math
from typing import Any

from lamina import ir
from lamina.build import fourier, linear_algebra, shapes
from lamina.build.contractions import contract, matmul, sum_of_products
from lamina.build.dtypes import widened
from lamina.build.functions import conj, larger, rsqrt, where
from lamina.build.reductions import reduce_sum
from lamina.build.tensors import (
    Shape,
    Size,
    Subscripts,
    Tensor,
    as_tensor,
    element_count,
    equal,
    full,
)
from lamina.frontends.stablehlo.movement import pad
from lamina.frontends.stablehlo.translator import Translator, lowers, result_type, shaped


def _dtype(op: ir.Op) -> ir.Type:
    return result_type(op).element_type


@lowers("dot")
def _dot(t: Translator, op: ir.Op, x: Tensor, y: Tensor) -> Tensor:
    return matmul(x, y, widened(_dtype(op))).to(_dtype(op))


@lowers("dot_general")
def _dot_general(t: Translator, op: Any, x: Tensor, y: Tensor) -> Tensor:
    dims, labels, free = op.dot_dimension_numbers, [], []
    for side, operand in enumerate((x, y)):
        shared = [*dims[side], *dims[2 + side]]
        labels.append([shared.index(d) if d in shared else (side, d) for d in range(operand.rank)])
        free += [label for label in labels[-1] if isinstance(label, tuple)]
    result = [*range(len(dims[0])), *free]
    return contract(shaped(x), labels[0], shaped(y), labels[1], result, widened(_dtype(op))).to(
        _dtype(op)
    )


@lowers("einsum")
def _einsum(t: Translator, op: Any, x: Tensor, y: Tensor) -> Tensor:
    left, right, result = op.einsum_config.replace("->", ",").replace(" ", "").split(",")
    return contract(shaped(x), left, shaped(y), right, result, widened(_dtype(op))).to(_dtype(op))


def _grouped(x: Tensor, roles: list[str], role: str, groups: int) -> tuple[Tensor, list[str]]:
    """Split the dimension `role` into the groups, "g", and the elements within a group.

    If each group has one element, the dimension is only renamed to "g".
    """
    if groups == 1:
        return x, roles
    axis = roles.index(role)
    new = ["g", role] if (each := x.shape[axis] // groups) != 1 else ["g"]
    shape = shapes.replaced(x.shape, axis, *[groups, each][: len(new)])
    return shapes.reshape(x, shape), [*roles[:axis], *new, *roles[axis + 1 :]]


@lowers("convolution", "dynamic_conv")
def _convolution(t: Translator, op: Any, x: Tensor, kernel: Tensor, *amounts: Tensor) -> Tensor:
    """Lower a convolution without transposing its operands.

    Each loop is named by the role of its dimension, such as "b" for the batch. A prime marks a
    reduction loop.
    """
    x_roles, kernel_roles, roles = map(list, op.dimension_numbers.layouts)
    spatial, ones = [*map(str, range(x.rank - 2))], [1] * (x.rank - 2)
    padding = t.sizes(*amounts) if amounts else op.padding or [0] * 2 * len(spatial)
    strides, steps = (
        dict(zip(spatial, given or ones, strict=True))
        for given in (op.window_strides, op.rhs_dilation)
    )

    def by_dim(numbers: Shape, default: int) -> Shape:
        return [numbers[int(role)] if role in spatial else default for role in x_roles]

    x = pad(
        x,
        as_tensor(0, x.dtype),
        by_dim(padding[::2], 0),
        by_dim(padding[1::2], 0),
        by_dim(op.lhs_dilation or ones, 1),
    )
    reversed_dims = [
        kernel_roles.index(str(n)) for n, flag in enumerate(op.window_reversal or ()) if flag
    ]
    kernel, groups = (
        shapes.reverse(kernel, reversed_dims),
        op.feature_group_count * op.batch_group_count,
    )
    x_sizes, taps = (
        dict(zip(r, v.shape, strict=True)) for r, v in ((x_roles, x), (kernel_roles, kernel))
    )
    sizes: dict[str, Size] = {"b": x_sizes["b"] // op.batch_group_count, "f": taps["o"]}
    for role in spatial:
        sizes[role] = larger(
            (x_sizes[role] - (taps[role] - 1) * steps[role] - 1) // strides[role] + 1, 0
        )
    shape = [sizes[role] for role in roles]
    if 0 in (*shape, *x.shape, *kernel.shape):
        return full(shape, 0, _dtype(op))
    x, x_roles = _grouped(x, x_roles, "b" if op.batch_group_count > 1 else "f", groups)
    kernel, kernel_roles = _grouped(kernel, kernel_roles, "o", groups)
    features = [role for role in kernel_roles if role in "go"]
    kept = [*roles[: roles.index("f")], *features, *roles[roles.index("f") + 1 :]]
    sizes |= {"g": groups, "o": taps["o"] // groups}
    summed = [
        role + "'" for role in kernel_roles if role in spatial or (role == "i" and "f" in x_roles)
    ]
    loops = dict(zip([*kept, *summed], ir.affine_dims(len(kept) + len(summed)), strict=True))
    x_at: Subscripts = [
        loops[role] * strides[role] + loops[role + "'"] * steps[role]
        if role in spatial
        else loops["i'" if role == "f" else role]
        for role in x_roles
    ]
    kernel_at: Subscripts = [
        loops[role] if role in "go" else loops.get(role + "'", 0) for role in kernel_roles
    ]
    result = sum_of_products(
        [(x, x_at), (kernel, kernel_at)],
        [sizes[role] for role in kept],
        [loops[role] for role in kept],
        range(len(kept), len(loops)),
        widened(_dtype(op)),
    )
    return shapes.reshape(result.to(_dtype(op)), shape)


@lowers("fft")
def _fft(t: Translator, op: Any, x: Tensor) -> Tensor:
    kind, lengths, last = op.fft_type, op.fft_length, x.rank - 1
    if 0 in x.shape or 0 in lengths:
        return full([*x.shape[:-1], result_type(op).shape[-1]], 0, _dtype(op))
    if kind == "RFFT":
        x = fourier.rfft(x, last)
    for axis in range(x.rank - len(lengths), x.rank - ("R" in kind)):
        x = fourier.fft(x, axis, is_inverse=kind.startswith("I"))
    if kind == "IRFFT":
        x = fourier.irfft(x, last, lengths[-1])
    return (x * (1 / math.prod(lengths)) if kind.startswith("I") else x).to(_dtype(op))


def _transposed(x: Tensor) -> Tensor:
    return shapes.move_axis(x, -1, -2)


def cholesky(a: Tensor, is_lower: bool) -> list[Tensor]:
    """Return the Cholesky factor, and the status that LAPACK's `potrf` would report."""
    factor, status = linear_algebra.cholesky((_transposed(a) if is_lower else a).widened())
    return [(_transposed(factor) if is_lower else factor).to(a.dtype), status]


@lowers("cholesky")
def _cholesky(t: Translator, op: Any, a: Tensor) -> Tensor:
    factor, status = cholesky(a, op.lower)
    return where(equal(shapes.unsqueeze(status, [a.rank - 2, a.rank - 1]), 0), factor, math.nan)


def triangular_solve(
    a: Tensor, b: Tensor, is_left: bool, is_lower: bool, is_unit: bool, transposition: str
) -> Tensor:
    """Solve `a @ x = b`, or if not `is_left` then `x @ a = b`, by transposing both sides."""
    wide, is_turned = a.widened(), (transposition != "NO_TRANSPOSE") == is_left
    wide = conj(wide) if transposition == "ADJOINT" else wide
    sides = _transposed(wide) if is_turned else wide, (b if is_left else _transposed(b)).widened()
    x = linear_algebra.solve_triangular(*sides, is_lower != is_turned, is_unit)
    return (x if is_left else _transposed(x)).to(b.dtype)


@lowers("triangular_solve")
def _triangular_solve(t: Translator, op: Any, a: Tensor, b: Tensor) -> Tensor:
    return triangular_solve(a, b, op.left_side, op.lower, op.unit_diagonal, op.transpose_a)


class _Features:
    """The statistics of batch normalization, over all dimensions except the feature dimension."""

    def __init__(self, op: Any, x: Tensor) -> None:
        self._axes, self._dtype = [dim for dim in range(x.rank) if dim != op.feature_index], x.dtype
        self._count, self._epsilon = (
            element_count([x.shape[d] for d in self._axes]),
            op.epsilon.value,
        )

    def spread(self, values: Tensor) -> Tensor:
        return shapes.unsqueeze(values.widened(), self._axes)

    def sum(self, x: Tensor) -> Tensor:
        return reduce_sum(x, self._axes)

    def mean(self, x: Tensor) -> Tensor:
        return self.sum(x) / as_tensor(self._count, widened(self._dtype))

    def scale(self, variance: Tensor) -> Tensor:
        return self.spread(rsqrt(variance.widened() + self._epsilon))

    def normalized(self, x: Tensor, mean: Tensor, variance: Tensor) -> Tensor:
        return (x.widened() - self.spread(mean)) * self.scale(variance)


@lowers("batch_norm_inference", "batch_norm_training")
def _batch_norm(
    t: Translator, op: Any, x: Tensor, scale: Tensor, offset: Tensor, *moments: Tensor
) -> list[Tensor]:
    f = _Features(op, x)
    if not moments:
        centred = x.widened() - f.spread(mean := f.mean(x))
        moments = mean, f.mean(centred * centred)
    result = f.normalized(x, *moments) * f.spread(scale) + f.spread(offset)
    return [each.to(x.dtype) for each in (result, *moments)[: len(op.results)]]


@lowers("batch_norm_grad")
def _batch_norm_grad(
    t: Translator, op: Any, x: Tensor, scale: Tensor, mean: Tensor, variance: Tensor, given: Tensor
) -> list[Tensor]:
    f = _Features(op, x)
    unit, gradient = f.normalized(x, mean, variance), given.widened()
    centred = gradient - f.spread(f.mean(gradient)) - unit * f.spread(f.mean(gradient * unit))
    results = centred * f.spread(scale) * f.scale(variance), f.sum(gradient * unit), f.sum(gradient)
    return [each.to(x.dtype) for each in results]
