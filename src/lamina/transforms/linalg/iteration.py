"""Walking a part of a structured op's iterations, and finding its operands' elements there."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from lamina import ir
from lamina.build.loops import Values, loop_nest, when
from lamina.dialects import affine, arith, memref
from lamina.ir.affine_linear import ONE, linear_form
from lamina.spec import Index, as_value

d0, d1, d2 = ir.affine_dims(3)


class Span(NamedTuple):
    """A stretch of a loop. It starts at a multiple of the step, and ends at one or at the end."""

    lower: Index
    upper: Index


#: The value of each loop that has been entered.
Point = Mapping[int, Index]
#: Inserts one step, given its start, its length and the carried values. Gives the next of those.
StepBody = Callable[[ir.Builder, Index, Index, Values], Values]


def _count(b: ir.Builder, span: Span, step: Index, body: StepBody, carried: Values) -> Values:
    lower, upper = span
    match lower, upper, step:
        case int(first), int(end), int(length) if end - first <= length:
            return body(b, first, step, carried) if first < end else carried
    return loop_nest(
        b, [(lower, upper, step)], lambda b, at, values: body(b, at[0], step, values), carried
    )


def in_steps(
    b: ir.Builder,
    extent: Index,
    span: Span | None,
    step: Index,
    body: StepBody,
    carried: Values = (),
    *,
    has_masks: bool = True,
) -> Values:
    """Whole steps, and then the rest. Without masks, a dynamic rest goes one at a time.

    A dynamic step has no rest: the body gets all that is left for its length, and must use masks.
    """
    lower, upper = span or (0, extent)
    if isinstance(step, ir.Value):

        def masked(b: ir.Builder, start: Index, _: Index, carried: Values) -> Values:
            return body(b, start, affine.apply(b, d0 - d1, upper, start), carried)

        return _count(b, Span(lower, upper), step, masked, carried)
    end, rest = (affine.apply(b, expr, extent) for expr in (d0 // step * step, d0 % step))
    if rest == 0:
        return _count(b, Span(lower, upper), step, body, carried)
    carried = _count(
        b,
        Span(lower, affine.minimum(b, [d0, d1], upper, end) if span else end),
        step,
        body,
        carried,
    )
    if isinstance(rest, ir.Value) and not has_masks:
        return _count(b, Span(affine.maximum(b, [d0, d1], lower, end), upper), 1, body, carried)
    if span is None and (carried or isinstance(rest, int)):
        return body(b, end, rest, carried)
    is_there = b(
        arith.CmpI("sgt", as_value(b, upper), as_value(b, affine.maximum(b, [d0, d1], lower, end)))
    )
    when(b, is_there, lambda b: body(b, end, rest, ()))
    return ()


def in_blocks(
    b: ir.Builder,
    extent: Index,
    span: Span | None,
    size: Index | None,
    body: Callable[[ir.Builder, Span | None], object],
) -> None:
    """Cuts a loop into spans, with one copy of the body. None for `size` leaves it whole."""
    if size is None:
        body(b, span)
        return
    lower, upper = span or (0, extent)

    def block(b: ir.Builder, start: Index, *_: object) -> Values:
        body(b, Span(start, affine.minimum(b, [d0 + d2, d1], start, upper, size)))
        return ()

    _count(b, Span(lower, upper), size, block, ())


class Access(NamedTuple):
    """Where an operand's elements lie."""

    buffer: ir.Value
    #: Gives the indices at a point.
    locate: Callable[[ir.Builder, Point], Sequence[Index]]
    #: For each loop that moves it, how far one iteration moves each index.
    steps: Mapping[int, tuple[int, ...]]

    @classmethod
    def of(cls, b: ir.Builder | None, buffer: ir.Value, map: ir.AffineMap) -> "Access":
        """With a builder, trailing dimensions of size 1 are dropped, as no vector fits in them."""
        shape, results = memref.type_of(buffer).shape, list(map.results)
        while b and len(results) > 1 and shape[len(results) - 1] == 1:
            results.pop()
        if b and len(results) < len(shape):
            dropped = frozenset(range(len(results), len(shape)))
            buffer = b(
                memref.SubView.build(
                    buffer, [0] * len(shape), memref.sizes(b, buffer), dropped=dropped
                )
            )
        forms = [linear_form(expr) for expr in results]
        if not all(
            term is ONE or isinstance(term, ir.AffineDim) for form in forms for term in form
        ):
            raise ir.Refusal(f"the subscripts {map.bare_text()} are not linear", buffer.loc)
        loops = ir.affine_dims(map.dim_count)
        steps = {n: tuple(form.get(loop, 0) for form in forms) for n, loop in enumerate(loops)}

        def locate(b: ir.Builder, at: Point) -> list[Index]:
            values = [at.get(loop, 0) for loop in range(map.dim_count)]
            return [
                values[e.position] if isinstance(e, ir.AffineDim) else affine.apply(b, e, *values)
                for e in results
            ]

        return cls(buffer, locate, {loop: moves for loop, moves in steps.items() if any(moves)})

    def stride(self, loop: int | None) -> int:
        """How many elements apart a loop's iterations are, or DYNAMIC."""
        layout = memref.layout_of(memref.type_of(self.buffer))
        moves = self.steps.get(loop, ()) if loop is not None else ()
        return ir.add_sizes(*map(ir.multiply_sizes, moves, layout.strides))

    def is_row(self, loop: int) -> bool:
        """Whether the loop walks the last dimension, through adjacent elements."""
        return (
            self.stride(loop) == 1
            and self.steps[loop][-1] == 1
            and sum(map(abs, self.steps[loop])) == 1
        )
