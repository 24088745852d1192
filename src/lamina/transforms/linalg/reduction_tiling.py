"""Splitting a reduction into independent partial results, which are combined at the end."""

from collections.abc import Mapping
from typing import NamedTuple

from lamina import ir
from lamina.build.loops import Values, loop_nest
from lamina.build.neutral import neutral
from lamina.dialects import arith, bufferization, linalg, tensor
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
    #: The op in the loop that adds one tile to the partial results.
    inner: ir.Op
    combining: ir.Op
    loop: ir.Op | None


def tile_reduction(op: linalg.Structured, steps: Mapping[int, int]) -> PartialReduction:
    """Tile reduction loops into partial results, with a new dimension for each tiled loop.

    This reassociates floating-point reductions.
    """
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


def split_reduction(
    op: linalg.Structured, factor: int, place: int, is_inner: bool, allocates: bool
) -> tuple[ir.Op, ir.Op, ir.Op, ir.Op]:
    """Compute `factor` partial results in parallel, along dimension `place`, and combine them.

    Each reduces a contiguous chunk, or with `is_inner` every `factor`th element.
    """
    found = accumulation(op, 0) if len(op.results) == 1 else None
    reduced = [loop for loop, kind in enumerate(op.iterator_types) if kind == "reduction"]
    if not found or not isinstance(combiner := found[0], arith.Binary) or len(reduced) != 1:
        raise ir.Refusal("only a plain reduction along one loop can be split", op.loc)
    (loop,), (output,), maps = reduced, op.outputs, [*op.indexing_maps]
    size, count = op.static_loop_sizes[loop], len(op.iterator_types)
    if factor < 2 or size < 0 or size % factor or not 0 <= place <= ranked(output).rank:
        raise ir.Refusal("the factor must divide the loop's static size", op.loc)
    if any(op.collect(linalg.Index)) or not all(x.is_projected_permutation() for x in maps):
        raise ir.Refusal("each subscript must be one loop, and the body may use no index", op.loc)
    b, inputs, part = ir.Builder.before(op), [*op.inputs], ir.AffineDim(count)
    pair = [(part, factor), (ir.AffineDim(loop), size // factor)][:: -1 if is_inner else 1]
    for number, value in enumerate(op.inputs):
        exprs = [*maps[number].results]
        if loop in maps[number].dims:
            at, sizes = maps[number].positions.index(loop), typed_sizes(b, value)
            exprs[at : at + 1], sizes[at : at + 1] = [x for x, _ in pair], [n for _, n in pair]
            groups = [[n + (n > at), *[n + 1] * (n == at)] for n in range(len(sizes) - 1)]
            inputs[number] = b(tensor.ExpandShape.build(value, groups, sizes))
        maps[number] = ir.AffineMap.of(count + 1, exprs)
    sizes, exprs, element = typed_sizes(b, output), [*maps[-1].results], ranked(output).element_type
    sizes.insert(place, factor)
    maps[-1] = ir.AffineMap.of(count + 1, [*exprs[:place], part, *exprs[place:]])
    blank: ir.Op = tensor.Empty.build(sizes, element)
    if allocates:
        blank = bufferization.AllocTensor(blank.operands, result=blank.results[0].type)
    fill = b.insert(linalg.Fill.build(neutral(b, type(combiner), element), b(blank)))
    partial = b.insert(
        as_generic(op, [*inputs, *fill.results], maps, [*op.iterator_types, "parallel"])
    )
    combining = linalg.Reduce.build(
        partial.results,
        [output],
        [place],
        lambda b, terms: [b(combiner.create(terms, [element], combiner.attrs))],
    )
    replace(op, combining)
    return blank, fill, partial, combining
