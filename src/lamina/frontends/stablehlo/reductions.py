"""Rules for reductions over axes and over windows, and for sorts."""

from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import Any, NamedTuple

from lamina import ir
from lamina.build import shapes
from lamina.build.control import cond
from lamina.build.functions import larger, where
from lamina.build.indexing import scatter, take_along
from lamina.build.reductions import reduce_many, scan
from lamina.build.sorting import argsort
from lamina.build.tensors import (
    Scalar,
    Shape,
    Size,
    Tensor,
    empty,
    equal,
    full,
    loop_index,
    pointwise,
    structured,
)
from lamina.build.windows import Window
from lamina.frontends.stablehlo.movement import pad
from lamina.frontends.stablehlo.pointwise import total_order_key
from lamina.frontends.stablehlo.translator import Translator, lowers, result_type, shaped

#: Takes the totals and then the next elements, and returns the new totals.
Combine = Callable[..., list[Tensor]]


def _starts(op: ir.Op, given: Sequence[Scalar]) -> list[Scalar]:
    return [x.to(result_type(op, number).element_type) for number, x in enumerate(given)]


def _step(combine: Combine, count: int, *scalars: Scalar) -> list[Tensor]:
    """Adapt `combine` to be the body of a linalg op, which takes the elements before the totals."""
    totals = scalars[-count:]
    return combine(*totals, *(x.to(total.dtype) for x, total in zip(scalars, totals, strict=False)))


@lowers("reduce")
def _reduce(t: Translator, op: Any, *operands: Tensor) -> list[Tensor]:
    count = len(op.results)
    starts = [(x, x.dtype) for x in _starts(op, operands[count:])]
    body = partial(_step, partial(t.run, op.body), count)
    return reduce_many(body, [*map(shaped, operands[:count])], op.dimensions, starts)


class Sliding(NamedTuple):
    sizes: Shape
    window: Window
    base_dilations: Shape

    def is_cumulative(self, shape: Shape, axis: int, is_reversed: bool) -> Tensor | bool:
        """Test whether the windows are the prefixes of one axis, or if reversed its suffixes.

        The reduction is then a scan. With dynamic sizes, the answer may be a run-time value.
        """
        strides, dilations, *pads = self.window
        none = [0] * len(shape)
        wanted = [shapes.replaced(none, axis, shape[axis] - 1), none][:: -1 if is_reversed else 1]
        ones, whole = [1] * len(shape), shapes.replaced([1] * len(shape), axis, shape[axis])
        rows: Any = zip(
            (self.sizes, strides, dilations, self.base_dilations, *pads),
            (whole, ones, ones, ones, *wanted),
            strict=True,
        )
        pairs = [pair for row in rows for pair in zip(*row, strict=True)]
        if any(x != y for x, y in pairs if isinstance(x, int) and isinstance(y, int)):
            return False
        tests = [equal(x, y) for x, y in pairs if isinstance(x, Tensor) or isinstance(y, Tensor)]
        return reduce(Tensor.__and__, tests) if tests else True


def reduce_window(
    combine: Combine,
    inputs: Sequence[Tensor],
    starts: Sequence[Scalar],
    sliding: Sliding,
    is_simple: bool,
) -> list[Tensor]:
    """Reduce each window, as a scan if the windows are cumulative.

    `is_simple` means that `combine` is a single op, so that it also works on widened floats.
    """
    (sizes, window, base_dilations), rank = sliding, inputs[0].rank

    def slide() -> list[Tensor]:
        padded = [
            pad(shaped(x), s.to(x.dtype), window.low, window.high, base_dilations)
            for x, s in zip(inputs, starts, strict=True)
        ]
        counts = window._replace(low=[0] * rank, high=[0] * rank).positions(padded[0].shape, sizes)
        shape, loops = [larger(count, 0) for count in counts], ir.affine_dims(2 * rank)
        moving = [dim for dim in range(rank) if sizes[dim] != 1]
        taps = [
            loops[rank + moving.index(d)] if d in moving else ir.as_expr(0) for d in range(rank)
        ]
        outputs = [(full(shape, start), loops[:rank]) for start in starts]
        if 0 in shape:
            return [output for output, _ in outputs]
        read = [(x, window.subscripts(loops[:rank], taps)) for x in padded]
        extents = (
            empty([sizes[dim] for dim in moving], inputs[0].dtype),
            [taps[dim] for dim in moving],
        )
        count = rank + len(moving)
        return structured(
            partial(_step, combine, len(starts)),
            [*read, extents],
            outputs,
            count,
            range(rank, count),
        )

    def accumulate(axis: int, is_reversed: bool) -> list[Tensor]:
        wide = [
            x.to(s.dtype).widened() if is_simple else x.to(s.dtype)
            for x, s in zip(inputs, starts, strict=True)
        ]
        totals, loops = scan(combine, wide, axis, is_reversed), ir.affine_dims(rank)

        def with_starts(*scalars: Scalar) -> list[Tensor]:
            return combine(*(s.to(x.dtype) for s, x in zip(starts, scalars, strict=True)), *scalars)

        totals = structured(with_starts, [], [(x, loops) for x in totals], rank)
        return [x.to(start.dtype) for x, start in zip(totals, starts, strict=True)]

    for axis in (axis for axis in range(rank) if sizes[axis] != 1):
        for is_reversed in False, True:
            holds = sliding.is_cumulative(inputs[0].shape, axis, is_reversed)
            if holds is True:
                return accumulate(axis, is_reversed)
            if isinstance(holds, Tensor):
                return cond(holds, partial(accumulate, axis, is_reversed), slide)
    return slide()


def _window(op: Any, rank: int) -> Window:
    padding, ones = op.padding or [0] * 2 * rank, [1] * rank
    dilations = getattr(op, "window_dilations", None) or ones
    return Window(op.window_strides or ones, dilations, padding[::2], padding[1::2])


@lowers("reduce_window")
def _reduce_window(t: Translator, op: Any, *operands: Tensor) -> list[Tensor]:
    count, ones = len(op.results), [1] * op.rank
    sliding = Sliding(op.window_dimensions or ones, _window(op, op.rank), op.base_dilations or ones)
    starts, is_simple = _starts(op, operands[count:]), len(op.body.entry.ops) == 2
    return reduce_window(partial(t.run, op.body), operands[:count], starts, sliding, is_simple)


@lowers("select_and_scatter")
def _select_and_scatter(t: Translator, op: Any, x: Tensor, source: Tensor, start: Scalar) -> Tensor:
    """Find the element that each window selects, which is never padding, and scatter to it."""
    rank, window, sizes = x.rank, _window(op, x.rank), op.window_dimensions or [1] * x.rank
    loops, (start,), source = ir.affine_dims(2 * rank), _starts(op, [start]), shaped(source)
    if 0 in x.shape or 0 in source.shape:
        return full(x.shape, start)

    def select(element: Scalar, _: Scalar, best: Scalar, place: Scalar) -> list[Tensor]:
        parts = enumerate(zip(window.strides, window.low, strict=True))
        at = [loop_index(d) * stride + loop_index(rank + d) - low for d, (stride, low) in parts]
        takes = (place < 0) | ~t.run(op.select, best, element)[0]
        for index, size, *pads in zip(at, x.shape, window.low, window.high, strict=True):
            takes = takes & (index >= 0) & (index < size) if any(pads) else takes
        return [where(takes, element, best), where(takes, shapes.ravel(at, x.shape), place)]

    inputs = [
        (window.padded(shaped(x)), window.subscripts(loops[:rank], loops[rank:])),
        (empty(sizes, x.dtype), loops[rank:]),
    ]
    outputs = [
        (full(source.shape, first, dtype), loops[:rank])
        for first, dtype in ((0, x.dtype), (-1, ir.INDEX))
    ]
    places = structured(select, inputs, outputs, 2 * rank, range(rank, 2 * rank))[1]
    flat = scatter(
        shapes.flatten(full(x.shape, start)),
        source.shape,
        lambda at: ([places[at]], source[at]),
        lambda old, new: t.run(op.scatter, old, new)[0],
        lambda at: places[at] >= 0,
    )
    return shapes.reshape(flat, x.shape)


@lowers("map")
def _map(t: Translator, op: Any, *operands: Tensor) -> Tensor:
    return pointwise(lambda *elements: t.run(op.body, *elements)[0], *operands)


@lowers("sort")
def _sort(t: Translator, op: Any, *operands: Tensor) -> list[Tensor]:
    def precedes(first: Shape, second: Shape) -> Any:
        return t.run(op.body, *(x[position] for x in operands for position in (first, second)))[0]

    order = argsort(operands[0].shape, axis := op.dimension % op.rank, precedes)
    return [take_along(x, order, axis) for x in operands]


def top_k(x: Tensor, count: Size) -> list[Tensor]:
    keys = pointwise(total_order_key, x) if x.kind == "float" else x
    order = argsort(x.shape, x.rank - 1, lambda first, second: keys[first] > keys[second], count)
    return [take_along(x, order, x.rank - 1), order.to(ir.I32)]


@lowers("chlo.top_k")
def _top_k(t: Translator, op: Any, x: Tensor) -> list[Tensor]:
    return top_k(x, op.k)
