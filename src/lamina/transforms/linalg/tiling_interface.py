"""Computing one tile of an op: the step that tiling, peeling and fusion into loops share."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from lamina import ir
from lamina.dialects import affine, linalg, memref, tensor
from lamina.dialects._shaped.extents import ranked, sizes
from lamina.ir.affine_linear import ONE, linear_form
from lamina.spec import Index, as_value, static_if_known

d0, d1, d2 = ir.affine_dims(3)
#: The loops of a pack are its outer packed dimensions. Those of an unpack are its result's
#: dimensions.
Tileable = linalg.Structured | linalg.Pack | linalg.Unpack
#: Offsets and sizes. None stands for a whole operand.
Box = tuple[list[Index], list[Index]] | None
_BLOCKING = ("floordiv", "mod")


class IterationRange(NamedTuple):
    """A contiguous range of iterations of one loop."""

    start: Index
    length: Index
    #: A number that divides the start.
    alignment: int = 1
    #: Whether the length is at most the alignment.
    is_one_step: bool = False
    #: Whether the range may be empty, in which case it lies at the loop's end.
    may_be_empty: bool = False


Spans = Mapping[int, IterationRange]


class Tile(NamedTuple):
    op: Tileable
    #: For each result of the whole op, the part that is computed and where it belongs.
    parts: Sequence[tuple[ir.Value, Box]]

    def inserted(self, b: ir.Builder, wholes: Sequence[ir.Value]) -> list[ir.Value]:
        return [
            b(tensor.InsertSlice.build(part, whole, *box)) if box else part
            for (part, box), whole in zip(self.parts, wholes, strict=False)
        ]


def loop_extents(b: ir.Builder, op: Tileable) -> list[Index]:
    if isinstance(op, linalg.Structured):
        return op.loop_sizes(b)
    return sizes(b, op.dest)[: len(op.outer_order)]


def is_parallel(op: Tileable, loop: int) -> bool:
    """Whether the loop's iterations write different elements."""
    if not isinstance(op, linalg.Structured):
        return True
    maps = op.indexing_maps[len(op.inputs) :]
    return op.iterator_types[loop] == "parallel" and all(loop in map.positions for map in maps)


def compute_tile(b: ir.Builder, op: Tileable, spans: Spans, outputs: Sequence[ir.Value]) -> Tile:
    """Insert an op that runs the given iterations on slices. Other loops run in full."""
    if isinstance(op, linalg.Structured):
        return _structured_tile(b, op, spans, outputs)
    tile = _pack_tile if isinstance(op, linalg.Pack) else _unpack_tile
    return tile(b, op, spans, outputs[0])


def slice_of(b: ir.Builder, whole: ir.Value, box: Box) -> ir.Value:
    slicer = tensor.ExtractSlice if ir.is_tensor(whole.type) else memref.SubView
    return b(slicer.build(whole, *box)) if box else whole


def _structured_tile(
    b: ir.Builder, op: linalg.Structured, spans: Spans, outputs: Sequence[ir.Value]
) -> Tile:
    extents = op.loop_sizes(b)
    lengths = [spans[loop].length if loop in spans else n for loop, n in enumerate(extents)]
    wholes, boxes = [*op.inputs, *outputs], list[Box]()
    for whole, map in zip(wholes, op.indexing_maps, strict=True):
        if not spans.keys() & map.dims:
            boxes.append(None)
            continue
        offsets, touched = list[Index]([0] * len(map.results)), sizes(b, whole)
        for dim, expr in enumerate(map.results):
            if spans.keys() & expr.dims and (found := _touched(b, expr, spans, lengths)):
                offsets[dim], touched[dim] = found
        boxes.append((offsets, touched))
    inner = b.insert(
        op.with_operands([slice_of(b, *pair) for pair in zip(wholes, boxes, strict=True)])
    )
    for index in inner.collect(linalg.Index):
        if index.dim in spans and index.enclosing(linalg.Structured) is inner:
            after, uses = ir.Builder.after(index), set(index.result.uses)
            shifted = affine.apply(after, d0 + d1, index.result, spans[index.dim].start)
            ir.replace_uses(index.result, as_value(after, shifted), uses.__contains__)
    return Tile(inner, list(zip(inner.results, boxes[len(op.inputs) :], strict=False)))


def _touched(
    b: ir.Builder, expr: ir.AffineExpr, spans: Spans, lengths: Sequence[Index]
) -> tuple[Index, Index] | None:
    """Return the offset and size that a tile touches along a subscript, or None for all of it.

    The tiled op keeps the subscript, so tiling must shift it by the same offset in all iterations.
    """
    match expr:
        case ir.AffineBinary(
            lhs=ir.AffineDim(position=loop), rhs=ir.AffineConstant(value=block)
        ) if expr.operator in _BLOCKING and block > 0 and spans[loop].alignment % block == 0:
            if expr.operator == "mod":
                return None
            count = affine.apply(b, d0.ceildiv(block), spans[loop].length)
            return affine.apply(b, d0 // block, spans[loop].start), count
    terms = linear_form(expr)
    if not all(c > 0 and (t is ONE or isinstance(t, ir.AffineDim)) for t, c in terms.items()):
        raise ir.Refusal(f"cannot tile along the subscript {expr}", b.loc)
    starts = [spans[loop].start if loop in spans else 0 for loop in range(len(lengths))]
    last = expr.substitute([each - 1 for each in ir.affine_dims(len(lengths))])
    offset = affine.apply(b, expr - terms.get(ONE, 0), *starts)
    size = affine.apply(b, last + 1, *lengths)
    if max(terms.values()) > 1 and any(span.may_be_empty for span in spans.values()):
        # With a stride, the slice of an empty span could start beyond the operand.
        return affine.minimum(b, [d0, d0 + d1], offset, size), affine.maximum(b, [d0, 0], size)
    return offset, size


def _tile_sizes(op: linalg.Relayout) -> dict[int, Index]:
    return dict(zip(op.inner_dims_pos, map(static_if_known, op.inner_tiles), strict=True))


def _packed_box(b: ir.Builder, op: linalg.Relayout, outer: Sequence[tuple[Index, Index]]) -> Box:
    """Return a box of whole tiles, given an offset and a size for each outer dimension."""
    offsets = [*(offset for offset, _ in outer), *[0] * len(op.inner_tiles)]
    return offsets, [*(size for _, size in outer), *op.inner_tiles]


def _pack_tile(b: ir.Builder, op: linalg.Relayout, spans: Spans, dest: ir.Value) -> Tile:
    assert isinstance(op, linalg.Pack)
    counts, tiles = loop_extents(b, op), _tile_sizes(op)
    offsets, lengths = list[Index]([0] * len(counts)), sizes(b, op.source)
    for loop, span in spans.items():
        dim = op.outer_order[loop]
        tile = tiles.get(dim, 1)
        offsets[dim] = affine.apply(b, d0 * d1, span.start, tile)
        length = affine.apply(b, d0 * d1, span.length, tile)
        if op.padding_value and tile != 1:
            if span.may_be_empty:
                offsets[dim] = affine.minimum(b, [d0, d1], offsets[dim], lengths[dim])
            length = affine.minimum(b, [d0, d1 - d2], length, lengths[dim], offsets[dim])
        lengths[dim] = length
    box = _packed_box(
        b, op, [spans.get(loop, IterationRange(0, n))[:2] for loop, n in enumerate(counts)]
    )
    source, part = slice_of(b, op.source, (offsets, lengths)), slice_of(b, dest, box)
    inner = b.insert(op.rebuilt(source=source, dest=part, result=part.type))
    return Tile(inner, [(inner.result, box)])


def _unpack_tile(b: ir.Builder, op: linalg.Relayout, spans: Spans, dest: ir.Value) -> Tile:
    """Unpack part of a tensor. If it starts inside a tile, unpack that tile too and slice."""
    assert isinstance(op, linalg.Unpack)
    tiles = _tile_sizes(op)
    counts = dict(zip(op.outer_order, sizes(b, op.source), strict=False))
    parts = [spans.get(dim, IterationRange(0, n)) for dim, n in enumerate(loop_extents(b, op))]
    outer: dict[int, tuple[Index, Index]] = {dim: (0, count) for dim, count in counts.items()}
    skipped, unpacked = list[Index]([0] * len(parts)), [part.length for part in parts]
    for dim, (start, length, alignment, is_one_step, _) in spans.items():
        tile = tiles.get(dim, 1)
        if not (isinstance(tile, int) and alignment % tile == 0):
            skipped[dim] = affine.apply(b, d0 % d1, start, tile)
            unpacked[dim] = affine.apply(b, d0 + d1, skipped[dim], length)
        count: Index = 1
        if length != 1 and not (is_one_step and _divides(alignment, tile)):
            count = affine.apply(b, d0.ceildiv(d1), unpacked[dim], tile)
        outer[dim] = affine.apply(b, d0 // d1, start, tile), count
    source = slice_of(b, op.source, _packed_box(b, op, [outer[dim] for dim in op.outer_order]))
    lengths = [part.length for part in parts]
    box, is_cut = ([part.start for part in parts], lengths), any(skip != 0 for skip in skipped)
    element = ranked(dest).element_type
    part = b(tensor.Empty.build(unpacked, element)) if is_cut else slice_of(b, dest, box)
    inner = b.insert(op.rebuilt(source=source, dest=part, result=part.type))
    return Tile(inner, [(slice_of(b, inner.result, (skipped, lengths) if is_cut else None), box)])


def _divides(divisor: int, tile: Index) -> bool:
    return isinstance(tile, int) and tile % divisor == 0
