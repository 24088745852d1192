"""Factorizations and triangular solves of the matrices in the last two dimensions.

Each works in place, and its innermost loop runs along a row.
"""

from collections.abc import Callable

from lamina import ir
from lamina.build.control import for_each, for_range
from lamina.build.functions import absolute, conj, imag, is_nan, real, smaller, sqrt, where
from lamina.build.tensors import (
    Operand,
    Scalar,
    Shape,
    Size,
    Tensor,
    as_tensor,
    empty,
    equal,
    full,
    generate,
)


def _update_row(
    x: Tensor, row: Shape, start: Size, stop: Size, new: Callable[[Tensor, Scalar], Operand]
) -> Tensor:
    """Set the columns `start` to `stop - 1` of a row, in order, to `new(matrix, column)`."""
    return for_range(start, stop, lambda j, x: [x.with_element([*row, j], new(x, j))], [x])[0]


def solve_triangular(a: Tensor, b: Tensor, is_lower: bool, has_unit_diagonal: bool) -> Tensor:
    """Return x such that `a @ x = b`. Only one triangle of `a` is read."""
    size, columns = b.shape[-2:]

    def solve(batch: Shape, x: Tensor) -> list[Tensor]:
        def solve_row(count: Scalar, x: Tensor) -> list[Tensor]:
            i = count if is_lower else size - 1 - count

            def subtract(k: Scalar, x: Tensor) -> list[Tensor]:
                factor = a[[*batch, i, k]]
                return [
                    _update_row(
                        x,
                        [*batch, i],
                        0,
                        columns,
                        lambda x, j: x[[*batch, i, j]] - factor * x[[*batch, k, j]],
                    )
                ]

            (x,) = for_range(0 if is_lower else i + 1, i if is_lower else size, subtract, [x])
            if has_unit_diagonal:
                return [x]
            pivot = a[[*batch, i, i]]
            return [_update_row(x, [*batch, i], 0, columns, lambda x, j: x[[*batch, i, j]] / pivot)]

        return for_range(0, size, solve_row, [x])

    return b if 0 in b.shape else for_each(b.shape[:-2], solve, [b])[0]


def cholesky(a: Tensor) -> tuple[Tensor, Tensor]:
    """Return the upper triangle u with `adjoint(u) @ u = a`, from the upper triangle of `a`.

    Also return, for each matrix, 0 or the order of the first minor that is not positive definite.
    """
    size = a.shape[-1]

    def factor(batch: Shape, u: Tensor, status: Tensor) -> list[Tensor]:
        def step(k: Scalar, u: Tensor, failed: Scalar) -> list[Tensor]:
            pivot = sqrt(real(u[[*batch, k, k]]))
            u = _update_row(u, [*batch, k], k + 1, size, lambda u, j: u[[*batch, k, j]] / pivot)

            def eliminate(i: Scalar, u: Tensor) -> list[Tensor]:
                scale = conj(u[[*batch, k, i]])
                return [
                    _update_row(
                        u,
                        [*batch, i],
                        i,
                        size,
                        lambda u, j: u[[*batch, i, j]] - scale * u[[*batch, k, j]],
                    )
                ]

            (u,) = for_range(k + 1, size, eliminate, [u.with_element([*batch, k, k], pivot)])
            return [
                u,
                where(
                    equal(failed, 0) & (is_nan(pivot) | equal(pivot, 0)), (k + 1).to(ir.I32), failed
                ),
            ]

        u, failed = for_range(0, size, step, [u, as_tensor(0, ir.I32)])
        return [u, status.with_element(batch, failed)]

    status = full(a.shape[:-2], 0, ir.I32)
    if 0 not in a.shape:
        a, status = for_each(a.shape[:-2], factor, [a, status])
    return generate(a.shape, lambda *at: where(at[-2] <= at[-1], a[at], 0)), status


def _magnitude(x: Scalar) -> Scalar:
    return absolute(real(x)) + absolute(imag(x)) if x.kind == "complex" else absolute(x)


def lu(a: Tensor) -> list[Tensor]:
    """Return what LAPACK's `getrf` does: both factors in one matrix, the pivots and a status."""
    *batches, rows, columns = a.shape
    steps = smaller(rows, columns)

    def factor(batch: Shape, a: Tensor, pivots: Tensor, status: Tensor) -> list[Tensor]:
        def step(k: Scalar, a: Tensor, pivots: Tensor, singular: Scalar) -> list[Tensor]:
            def compare(i: Scalar, best: Scalar) -> list[Tensor]:
                return [
                    where(_magnitude(a[[*batch, i, k]]) > _magnitude(a[[*batch, best, k]]), i, best)
                ]

            (best,) = for_range(k + 1, rows, compare, [k])

            def swap(j: Scalar, x: Tensor) -> list[Tensor]:
                upper, lower = x[[*batch, k, j]], x[[*batch, best, j]]
                return [
                    x.with_element([*batch, k, j], lower).with_element([*batch, best, j], upper)
                ]

            (swapped,) = for_range(0, columns, swap, [a])
            is_zero = equal(pivot := swapped[[*batch, k, k]], 0)

            def eliminate(i: Scalar, x: Tensor) -> list[Tensor]:
                scale = x[[*batch, i, k]] / where(is_zero, 1, pivot)
                x = x.with_element([*batch, i, k], scale)
                return [
                    _update_row(
                        x,
                        [*batch, i],
                        k + 1,
                        columns,
                        lambda x, j: x[[*batch, i, j]] - scale * x[[*batch, k, j]],
                    )
                ]

            return [
                *for_range(k + 1, rows, eliminate, [swapped]),
                pivots.with_element([*batch, k], best + 1),
                where(equal(singular, 0) & is_zero, (k + 1).to(ir.I32), singular),
            ]

        a, pivots, singular = for_range(0, steps, step, [a, pivots, as_tensor(0, ir.I32)])
        return [a, pivots, status.with_element(batch, singular)]

    state = [a, empty([*batches, steps], ir.I32), full(batches, 0, ir.I32)]
    return state if 0 in a.shape else for_each(batches, factor, state)
