"""`auto-winograd`: 3 x 3 convolutions with constant weights, in fewer multiplications.

Lavin and Gray, "Fast Algorithms for Convolutional Neural Networks" (2016). Each square tile of
the output is `A @ ((G @ g @ G.T) * (B @ d @ B.T)) @ A.T`, summed over the channels. Every step is
a contraction, which the rest of the schedule treats as it would any other.
"""

import math
from fractions import Fraction
from functools import cache
from typing import NamedTuple

from lamina import ir
from lamina.build import shapes
from lamina.build.contractions import contract, sum_of_products
from lamina.build.control import cond
from lamina.build.functions import is_nan
from lamina.build.reductions import reduce
from lamina.build.scope import at, here
from lamina.build.tensors import Tensor, with_shape
from lamina.dialects import func, linalg
from lamina.dialects._shaped.extents import ranked
from lamina.kernels.geometry import is_plain_contraction, reductions_of
from lamina.rewrite import define_pass, replace
from lamina.schedule.auto.grouping import FROM_TENSORS
from lamina.spec import constant, scalar_constant_of
from lamina.transforms.weights.constants import MAY_GROW, is_weight

#: Where the polynomials are evaluated, besides infinity. These points keep the error least.
_POINTS = {2: ("0", "1", "-1"), 4: ("0", "2/3", "-2/3", "3/2", "-3/2")}
#: Costs in units of one multiplication of the main product: of a multiplication in a transform, and
#: of reading a weight from memory.
_TRANSFORM_COST, _WEIGHT_COST = 3, 9
#: The method must cost less than this share of the direct one to be worth its memory and error.
_MAX_COST = 0.75
Matrix = list[list[Fraction]]


def _polynomial(roots: list[Fraction]) -> list[Fraction]:
    """Return the coefficients, from the lowest power up."""
    terms = [Fraction(1)]
    for root in roots:
        pairs = zip([Fraction(0), *terms], [*terms, Fraction(0)], strict=True)
        terms = [x - root * y for x, y in pairs]
    return terms


@cache
def _matrices(tile: int) -> tuple[Matrix, Matrix, Matrix]:
    """Return A, G and B by the Toom-Cook construction."""
    points = [*map(Fraction, _POINTS[tile])]
    a = [[*(p**n for p in points), Fraction(n == tile - 1)] for n in range(tile)]
    g, b = [], []
    for point in points:
        others = [p for p in points if p != point]
        g.append([point**n / math.prod(point - p for p in others) for n in range(3)])
        b.append([*_polynomial(others), Fraction(0)])
    return a, [*g, [*map(Fraction, (0, 0, 1))]], [*b, _polynomial(points)]


def _constant(matrix: Matrix) -> Tensor:
    type = ir.TensorType((len(matrix), len(matrix[0])), ir.F32)
    elements = ir.DenseAttr.of(type, [float(x) for row in matrix for x in row])
    return Tensor(constant(here(), elements, type))


class _Convolution(NamedTuple):
    """For each operand, its dimensions in the order that the comments give."""

    #: The batch, the rows, the columns and the channels.
    image: list[int]
    #: The two window dimensions, the input channels and the output channels (features).
    filters: list[int]
    result: list[int]


def _recognised(op: linalg.Structured) -> _Convolution | None:
    start = op.outputs[0].op
    zero = scalar_constant_of(start.value) if isinstance(start, linalg.Fill) else None
    is_plain = {*op.body.entry.argument_types} == {ir.F32} and len(op.body.entry.ops) == 3
    if getattr(zero, "value", 1) != 0 or not is_plain or not is_weight(op.inputs[1]):
        return None
    (image, filters, result), sizes = op.indexing_maps, op.static_loop_sizes
    windows = [n for n, expr in enumerate(image.results) if len(expr.dims) == 2]
    if len(windows) != 2 or {len(map.results) for map in op.indexing_maps} != {4}:
        return None
    taps, places, summed = [], [], {*reductions_of(op)}
    for expr in (image.results[dim] for dim in windows):
        place, tap = sorted(expr.dims, key=summed.__contains__)
        forms = ir.AffineDim(place) + ir.AffineDim(tap), ir.AffineDim(tap) + ir.AffineDim(place)
        if expr not in forms or sizes[tap] != 3 or tap not in summed or sizes[place] < 0:
            return None
        taps.append(tap)
        places.append(place)
    others = [n for n in range(4) if n not in windows]
    batch, channel = sorted(others, key=lambda n: image.positions[n] in summed)
    inner = [*taps, image.positions[channel]]
    features = [loop for loop in filters.positions if loop not in inner]
    if len(features) != 1 or {*inner} != summed or not {*places, *features} <= {*result.positions}:
        return None
    tail = [*map(result.positions.index, (*places, *features))]
    return _Convolution(
        [batch, *windows, channel],
        [*map(filters.positions.index, (*inner, *features))],
        [*({*range(4)} - {*tail}), *tail],
    )


def choose_tile(batch: int, rows: int, columns: int, channels: int, features: int) -> int | None:
    """Return the side of the output tile that costs least, or None for the direct way."""

    def cost(points: int, tiles: int, transforms: int) -> float:
        products = channels * features * points * max(tiles + 2, _WEIGHT_COST)
        return products + _TRANSFORM_COST * tiles * transforms

    costs = {}
    for tile in _POINTS:
        side, tiles = tile + 2, batch * -(-rows // tile) * -(-columns // tile)
        steps = side * (side + tile) * (side * channels + tile * features)
        costs[tile] = cost(side * side, tiles, steps)
    best = min(costs, key=costs.__getitem__)
    return best if costs[best] < _MAX_COST * cost(9, batch * rows * columns, 0) else None


def _transformed(x: Tensor, filters: Tensor, tile: int) -> Tensor:
    a, g, b = map(_constant, _matrices(tile))
    batch, height, width, channels = x.shape
    rows, columns, side = (height - 2) // tile, (width - 2) // tile, tile + 2
    for labels in ("iu", "uvcf", "ivcf"), ("jv", "ivcf", "ijcf"):
        filters = contract(g, labels[0], filters, labels[1], labels[2])
        assert filters.value.op is not None
        ir.set_attr(filters.value.op, MAY_GROW, ir.UNIT)
    n, y, i, w, j, c, k = ir.affine_dims(7)
    x = sum_of_products(
        [(b, [i, c]), (x, [n, y * tile + c, w, j])],
        [batch, rows, side, width, channels],
        [n, y, i, w, j],
        [5],
    )
    shape = [batch, rows, side, columns, side, channels]
    x = sum_of_products(
        [(b, [j, k]), (x, [n, y, i, w * tile + k, c])], shape, [n, y, i, w, j, c], [6]
    )
    x = contract(x, "nyixjc", filters, "ijcf", "nyixjf")
    x = contract(a, "ui", contract(a, "vj", x, "nyixjf", "nyixvf"), "nyixvf", "nyuxvf")
    return shapes.reshape(x, [batch, rows * tile, columns * tile, x.shape[-1]])


def _direct(x: Tensor, filters: Tensor, result: Tensor) -> Tensor:
    n, y, w, f, u, v, c = ir.affine_dims(7)
    inputs = (x, [n, y + u, w + v, c]), (filters, [u, v, c, f])
    return with_shape(
        sum_of_products(inputs, result.shape, [n, y, w, f], range(4, 7)), result.shape
    )


def _rewrite(op: linalg.Structured, dims: _Convolution, tile: int) -> None:
    first = op.prev
    shape = [Tensor(op.outputs[0]).shape[dim] for dim in dims.result]
    x, filters = (
        shapes.transpose(Tensor(x), order) for x, order in zip(op.inputs, dims, strict=False)
    )
    extra = [shape[n] + -shape[n] % tile + 2 - x.shape[n] for n in (1, 2)]
    x = shapes.pad(x, [0] * 4, [0, *extra, 0])
    fast = _transformed(x, filters, tile)
    # The method spreads a NaN or an infinity over a whole tile, so if any result is not finite,
    # recompute the convolution directly.
    is_spoilt = is_nan(reduce(shapes.flatten(fast), [0], lambda total, x: total + (x - x), 0)[()])
    (result,) = cond(is_spoilt, lambda: [_direct(x, filters, fast)], lambda: [fast])
    result = shapes.extract_slice(result, [0] * 4, shape)
    result = shapes.transpose(result, [dims.result.index(dim) for dim in range(4)])
    new = op.prev
    while new is not first and new is not None:
        for inner in new.collect(linalg.Structured):
            ir.set_attr(inner, FROM_TENSORS, ir.UNIT)
        new = new.prev
    replace(op, result.value)


@define_pass("auto-winograd", on=func.Func)
def use_winograd(function: func.Func) -> None:
    """Rewrite the 3 x 3 convolutions of f32 with constant weights by Winograd, where that pays."""
    for op in function.collect(linalg.Structured):
        if op.results and is_plain_contraction(op) and (dims := _recognised(op)):
            batch, *sizes, features = (ranked(op.results[0]).shape[dim] for dim in dims.result)
            channels = ranked(op.inputs[1]).shape[dims.filters[2]]
            if tile := choose_tile(max(batch, 1), sizes[0], sizes[1], channels, features):
                with at(ir.Builder.before(op)):
                    _rewrite(op, dims, tile)
