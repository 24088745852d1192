"""Emits loops over part of a structured op's iteration space, and indexes its operands there."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from lamina import ir
from lamina.build.loops import Values, loop_nest, when
from lamina.dialects import affine, arith, linalg, memref
from lamina.ir.affine_linear import ONE, linear_form
from lamina.kernels.geometry import footprint
from lamina.spec import Index, as_value

d0, d1, d2 = ir.affine_dims(3)


class Chunk(NamedTuple):
    """A range of a loop's iterations. Each bound is a multiple of the step, or the loop's end."""

    lower: Index
    upper: Index


#: The part of each loop that is to run. A loop that is left out, or has None, runs in full.
Chunks = Mapping[int, Chunk | None]
#: The induction variable of each loop that has been entered, by loop number.
Point = Mapping[int, Index]
#: Emits one step, given its start, its length and the loop-carried values. It returns the values to
#: carry into the next step.
StepBody = Callable[[ir.Builder, Index, Index, Values], Values]


def _count(b: ir.Builder, chunk: Chunk, step: Index, body: StepBody, carried: Values) -> Values:
    lower, upper = chunk
    match lower, upper, step:
        case int(first), int(end), int(length) if end - first <= length:
            return body(b, first, step, carried) if first < end else carried
    return loop_nest(
        b, [(lower, upper, step)], lambda b, at, values: body(b, at[0], step, values), carried
    )


def in_steps(
    b: ir.Builder,
    extent: Index,
    chunk: Chunk | None,
    step: Index,
    body: StepBody,
    carried: Values = (),
    *,
    has_masks: bool = True,
) -> Values:
    """Emit a loop over the full steps of a chunk, followed by one partial step for the remainder.

    Without masks, a remainder of dynamic length runs one iteration at a time. A dynamic step has no
    separate remainder: the body gets the number of iterations left as its length, and must mask.
    """
    lower, upper = chunk or (0, extent)
    if isinstance(step, ir.Value):

        def masked(b: ir.Builder, start: Index, _: Index, carried: Values) -> Values:
            return body(b, start, affine.apply(b, d0 - d1, upper, start), carried)

        return _count(b, Chunk(lower, upper), step, masked, carried)
    end, rest = (affine.apply(b, expr, extent) for expr in (d0 // step * step, d0 % step))
    if rest == 0:
        return _count(b, Chunk(lower, upper), step, body, carried)
    carried = _count(
        b,
        Chunk(lower, affine.minimum(b, [d0, d1], upper, end) if chunk else end),
        step,
        body,
        carried,
    )
    if isinstance(rest, ir.Value) and not has_masks:
        return _count(b, Chunk(affine.maximum(b, [d0, d1], lower, end), upper), 1, body, carried)
    if chunk is None and (carried or isinstance(rest, int)):
        return body(b, end, rest, carried)
    is_there = b(
        arith.CmpI("sgt", as_value(b, upper), as_value(b, affine.maximum(b, [d0, d1], lower, end)))
    )
    when(b, is_there, lambda b: body(b, end, rest, ()))
    return ()


def in_blocks(
    b: ir.Builder,
    extent: Index,
    chunk: Chunk | None,
    size: Index | None,
    body: Callable[[ir.Builder, Chunk | None], object],
) -> None:
    """Tile a loop into blocks of `size`, emitting the body once. None leaves the loop untiled."""
    if size is None:
        body(b, chunk)
        return
    lower, upper = chunk or (0, extent)

    def block(b: ir.Builder, start: Index, *_: object) -> Values:
        body(b, Chunk(start, affine.minimum(b, [d0 + d2, d1], start, upper, size)))
        return ()

    _count(b, Chunk(lower, upper), size, block, ())


class Access(NamedTuple):
    """Describes how the loops of an op index the buffer of one operand."""

    buffer: ir.Value
    #: Emits the buffer's indices for a point of the iteration space.
    locate: Callable[[ir.Builder, Point], Sequence[Index]]
    #: For each loop that indexes the operand, how much one iteration adds to each index.
    steps: Mapping[int, tuple[int, ...]]
    #: Whether trailing dimensions of size 1 are left out, since no vector fits in them.
    drops_dims: bool = False

    @classmethod
    def of(cls, b: ir.Builder | None, buffer: ir.Value, map: ir.AffineMap) -> "Access":
        """Describe a buffer that is indexed by an affine map.

        Without a builder, no view is inserted to drop unit dimensions, so the result can be used
        only for planning.
        """
        shape, results = memref.type_of(buffer).shape, list(map.results)
        while len(results) > 1 and shape[len(results) - 1] == 1:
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

        moving = {loop: moves for loop, moves in steps.items() if any(moves)}
        return cls(buffer, locate, moving, len(results) < len(shape))

    def stride(self, loop: int | None) -> int:
        """Return the distance in elements between a loop's consecutive iterations, or DYNAMIC."""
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


def accesses_of(op: linalg.Structured, b: ir.Builder | None = None) -> list[Access | None]:
    """Return the `Access` of each operand, or None for a scalar or an input that is not read."""
    return [
        Access.of(b, value, map) if ir.is_memref(value.type) and footprint(op, index) else None
        for index, (value, map) in enumerate(zip(op.operands, op.indexing_maps, strict=True))
    ]
