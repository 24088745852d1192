"""Tiling and splitting an op along its loops, on tensors or on buffers."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from lamina import ir
from lamina.build.loops import Values, loop_nest
from lamina.dialects import affine, func, linalg, scf, tensor
from lamina.dialects._shaped.extents import sizes
from lamina.rewrite import define_pass, replace
from lamina.spec import Index, LoopLike, static_if_known
from lamina.transforms.linalg.tiling_interface import (
    IterationRange,
    Tileable,
    compute_tile,
    is_parallel,
    loop_extents,
)

d0, d1, d2 = ir.affine_dims(3)


class Nest(NamedTuple):
    #: Outermost first.
    loops: Sequence[LoopLike]
    inner: Tileable


def tile_with_for(op: Tileable, steps: Mapping[int, Index]) -> Nest:
    """Tile an op with one `scf.for` for each loop in `steps`, nested in that order."""
    if not steps:
        return Nest([], op)
    b, nests = ir.Builder.before(op), list[Nest]()
    extents = _extents(b, op, steps)

    def trip(b: ir.Builder, starts: Values, carried: Values) -> Values:
        spans = {
            loop: step_span(b, start, step, extents[loop])
            for (loop, step), start in zip(steps.items(), starts, strict=True)
        }
        part = compute_tile(b, op, spans, carried or op.destinations)
        loops = [start.block.parent_op for start in starts]
        nests.append(Nest([loop for loop in loops if isinstance(loop, LoopLike)], part.op))
        return part.inserted(b, carried)

    bounds = [(0, extents[loop], step) for loop, step in steps.items()]
    replace(op, loop_nest(b, bounds, trip, _tensors(op)))
    return nests[0]


def tile_with_forall(op: Tileable, amounts: Mapping[int, Index], *, as_counts: bool) -> Nest:
    """Tile an op with one `scf.forall`. `amounts` has tile sizes, or with `as_counts` counts."""
    if not amounts:
        return Nest([], op)
    b = ir.Builder.before(op)
    extents = _extents(b, op, amounts)
    for loop in amounts:
        if not is_parallel(op, loop):
            raise ir.Refusal(f"the iterations of loop {loop} cannot run in parallel", op.loc)
    quotients = {k: affine.apply(b, d0.ceildiv(d1), extents[k], n) for k, n in amounts.items()}
    counts, steps = (amounts, quotients) if as_counts else (quotients, amounts)
    forall = b.insert(scf.Forall.build([(0, n, 1) for n in counts.values()], _tensors(op)))
    b, spans = ir.Builder.at_end(forall.body.entry), {}
    for (loop, step), number in zip(steps.items(), forall.induction_vars, strict=True):
        start, extent, count = affine.apply(b, d0 * d1, number, step), extents[loop], counts[loop]
        known = [n for n in (count, step, extent) if isinstance(n, int)]
        if as_counts and not (len(known) == 3 and (known[0] - 1) * known[1] < known[2]):
            # The last threads may have nothing to do.
            start = affine.minimum(b, [d0, d1], start, extent)
            length = affine.minimum(b, [d0, d1 - d2], step, extent, start)
            spans[loop] = IterationRange(start, length, may_be_empty=True)
        else:
            spans[loop] = step_span(b, start, step, extent)
    part = compute_tile(b, op, spans, forall.iter_args or op.destinations)
    updates = ir.Builder.at_end(b.insert(scf.InParallel.implicit()).body.entry)
    b.anchor = forall.body.entry.terminator
    for (value, box), shared in zip(part.parts, forall.iter_args, strict=True):
        lengths = sizes(b, value)
        box = box or ([0] * len(lengths), lengths)
        updates.insert(tensor.ParallelInsertSlice.build(value, shared, *box))
    replace(op, forall.results)
    return Nest([forall], part.op)


def _tensors(op: Tileable) -> list[ir.Value]:
    return [output for output in op.destinations if ir.is_tensor(output.type)]


def _extents(b: ir.Builder, op: Tileable, amounts: Mapping[int, Index]) -> list[Index]:
    extents = loop_extents(b, op)
    if max(amounts) >= len(extents):
        raise ir.Refusal(f"'{op.name}' has only {len(extents)} loops to tile", op.loc)
    return extents


def step_span(b: ir.Builder, start: Index, step: Index, extent: Index) -> IterationRange:
    """Return the iterations of the tile that begins at `start`, clamped to the loop's extent."""
    if isinstance(step, int) and _known_divisor(extent) % step == 0:
        return IterationRange(start, step, step, is_one_step=True)
    length = affine.minimum(b, [d0, d1 - d2], step, extent, start)
    return (
        IterationRange(start, length, step, True)
        if isinstance(step, int)
        else IterationRange(start, length)
    )


def split(
    op: linalg.Structured, loop: int, spans: Sequence[IterationRange]
) -> list[linalg.Structured]:
    """Replace the op by one op for each span. Together the spans must cover the loop, in order."""
    b, results, parts = ir.Builder.before(op), _tensors(op), []
    for span in spans:
        part = compute_tile(b, op, {loop: span}, results or op.outputs)
        assert isinstance(part.op, linalg.Structured)
        parts.append(part.op)
        results = part.inserted(b, results)
    replace(op, results)
    return parts


def split_after(
    op: linalg.Structured, loop: int, sizes: Sequence[Index]
) -> list[linalg.Structured]:
    """Cut chunks of some sizes from the start of a loop. The last part has what is left."""
    b, spans = ir.Builder.before(op), []
    start: Index = 0
    extent = loop_extents(b, op)[loop]
    for size in (*sizes, extent):
        length = affine.minimum(b, [d0, d1 - d2], size, extent, start)
        if length != 0:
            spans.append(IterationRange(start, length, may_be_empty=not isinstance(length, int)))
        start = affine.apply(b, d0 + d1, start, length)
    return split(op, loop, spans) if spans else [op]


def _known_divisor(extent: Index) -> int:
    extent = static_if_known(extent)
    if isinstance(extent, int):
        return extent
    return extent.op.map.results[0].known_divisor if isinstance(extent.op, affine.Apply) else 1


@define_pass("linalg-tile", on=func.Func)
def tile_all(function: func.Func, *, tile_sizes: tuple[int, ...] = ()) -> None:
    """Tile each structured op with scf.for loops. A size of 0 leaves its loop whole."""
    if any(size < 0 for size in tile_sizes):
        raise ir.Error("tile sizes cannot be negative")
    for op in function.collect(linalg.Structured):
        given = enumerate(tile_sizes[: len(op.iterator_types)])
        tile_with_for(op, {loop: size for loop, size in given if size})
