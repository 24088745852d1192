"""Tiling a reduction so that the tile's iterations are independent, and combined at the end."""

from collections.abc import Mapping
from typing import NamedTuple

from lamina import ir
from lamina.build.loops import Values, loop_nest
from lamina.build.neutral import neutral
from lamina.dialects import arith, linalg, tensor
from lamina.dialects._shaped.extents import ranked
from lamina.rewrite import replace
from lamina.spec import Index
from lamina.transforms.linalg.generalization import as_generic
from lamina.transforms.linalg.padding import typed_sizes
from lamina.transforms.linalg.tiling import step_span
from lamina.transforms.linalg.tiling_interface import compute_tile, slice_of
from lamina.transforms.linalg.vectorization import accumulation


class PartialReduction(NamedTuple):
    fill: ir.Op
    #: What one trip adds to the partial results.
    inner: ir.Op
    combining: ir.Op
    loop: ir.Op | None


def tile_reduction(op: linalg.Structured, steps: Mapping[int, int]) -> PartialReduction:
    """The output gets a dimension for each tiled loop. Floats are summed in another order."""
    found = accumulation(op, 0) if len(op.results) == 1 else None
    if not found or not isinstance(combiner := found[0], arith.Binary):
        raise ir.Refusal("only a plain reduction into one tensor can be split", op.loc)
    reduced = {loop for loop, kind in enumerate(op.iterator_types) if kind == "reduction"}
    if not steps or not steps.keys() <= reduced:
        raise ir.Refusal("the tiled loops must be reductions", op.loc)
    b, (output,), map = ir.Builder.before(op), op.outputs, op.indexing_maps[-1]
    extents, kept, element = op.loop_sizes(b), typed_sizes(b, output), ranked(output).element_type
    blank = b(tensor.Empty.build([*kept, *steps.values()], element))
    fill = b.insert(linalg.Fill.build(neutral(b, type(combiner), element), blank))
    maps = [
        *op.indexing_maps[:-1],
        map.with_results([*map.results, *(ir.AffineDim(k) for k in steps)]),
    ]
    iterators = ["parallel" if k in steps else kind for k, kind in enumerate(op.iterator_types)]
    inner: list[ir.Op] = []

    def trip(b: ir.Builder, starts: Values, carried: Values) -> Values:
        pairs = zip(steps.items(), starts, strict=True)
        spans = {k: step_span(b, start, step, extents[k]) for (k, step), start in pairs}
        tile = compute_tile(b, op, spans, op.outputs).op
        assert isinstance(tile, linalg.Structured)
        lengths = [*kept, *(span.length for span in spans.values())]
        box = list[Index]([0] * len(lengths)), lengths
        partial = slice_of(b, carried[0], box)
        inner.append(b.insert(as_generic(tile, [*tile.inputs, partial], maps, iterators)))
        ir.edit.erase(tile)
        return [b(tensor.InsertSlice.build(inner[0].results[0], carried[0], *box))]

    (total,) = loop_nest(
        b, [(0, extents[k], step) for k, step in steps.items()], trip, fill.results
    )
    combining = linalg.Reduce.build(
        [total],
        [output],
        range(len(kept), len(kept) + len(steps)),
        lambda b, terms: [b(combiner.create(terms, [element], combiner.attrs))],
    )
    replace(op, combining)
    return PartialReduction(fill, inner[0], combining, total.op)
