"""The matrices of Winograd's convolution F(m, r), by Toom and Cook's interpolation."""

from collections.abc import Sequence
from math import prod

Matrix = list[list[float]]
#: With infinity, the first m + r - 2 of these are where the polynomials are evaluated.
_POINTS = (0, -1, 1, -2, 2)


def _powers(points: Sequence[int], count: int) -> Matrix:
    finite = [[float(point**power) for power in range(count)] for point in points]
    return [*finite, [0.0] * (count - 1) + [1.0]]


def _with_roots(roots: Sequence[int], count: int) -> list[float]:
    """The coefficients of that polynomial, the lowest first."""
    terms = [1.0] + [0.0] * (count - 1)
    for root in roots:
        terms = [lower - root * own for lower, own in zip([0.0, *terms], terms, strict=False)]
    return terms


def filter_matrix(m: int, r: int) -> Matrix:
    points = _POINTS[: m + r - 2]
    divisors = [prod(point - other for other in points if other != point) for point in points]
    rows = zip(_powers(points, r), [*divisors, 1], strict=True)
    return [[term / divisor for term in row] for row, divisor in rows]


def input_matrix(m: int, r: int) -> Matrix:
    points = _POINTS[: m + r - 2]
    return [_with_roots([p for p in points if p != own], m + r - 1) for own in (*points, None)]


def output_matrix(m: int, r: int) -> Matrix:
    return [list(column) for column in zip(*_powers(_POINTS[: m + r - 2], m), strict=True)]
