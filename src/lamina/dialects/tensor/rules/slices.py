"""Rules for slices. Those of slices and of `tensor.empty` stay, since tiling matches them."""

from lamina import ir
from lamina.dialects import tensor
from lamina.dialects._rewriting import require_valid
from lamina.dialects._shaped import rules as shaped
from lamina.dialects._shaped.casting import cast_to, replacing, sharpened_type, uncast
from lamina.dialects._shaped.extents import ranked
from lamina.dialects._shaped.slices import Box, Subset, without
from lamina.rewrite import Outcome, Rewriter, canonical_rules
from lamina.spec import Index, unmixed

rule = canonical_rules("tensor").add

rule(tensor.ExtractSlice)(shaped.sharpen_slice)
rule(tensor.ExtractSlice)(shaped.whole_slice_to_cast)


def _box_for(op: Subset, part: ir.ShapedType) -> Box:
    """The op's box, with the constants and the static sizes of a sharper type for its part."""
    offsets, given, strides = shaped.constant_box(op)
    sizes = list(given)
    for dim, extent in zip(op.kept_dims, part.shape, strict=True):
        if extent != ir.DYNAMIC:
            sizes[dim] = extent
    return Box(offsets, sizes, strides)


@rule(tensor.ExtractSlice)
def extract_cast_type(op: tensor.ExtractSlice, rw: Rewriter) -> Outcome:
    type = sharpened_type(op.result)
    if type is None:
        return None
    return replacing(rw, op, op.build(op.source, *_box_for(op, type), dropped=op.dropped_dims))


@rule(tensor.Insertion)
def sharpen_insertion(op: tensor.Insertion, rw: Rewriter) -> Outcome:
    source, dest = uncast(op.source), uncast(op.dest)
    box = _box_for(op, ranked(source))
    if (source, dest, box) == (op.source, op.dest, op.box):
        return None
    type = ranked(source).with_shape(without(unmixed(box.sizes)[0], op.dropped_dims))
    if op.results:
        return replacing(rw, op, op.build(cast_to(rw, source, type), dest, *box))
    assert op.parent_op is not None
    source = cast_to(ir.Builder.before(op.parent_op), source, type)
    require_valid(rw.insert(op.build(source, dest, *box)))
    return []


@rule(tensor.InsertSlice)
def skip_overwritten_insertion(op: tensor.InsertSlice, rw: Rewriter) -> Outcome:
    earlier = op.dest.op
    if not isinstance(earlier, tensor.InsertSlice) or not op.has_box_of(earlier):
        return None
    op.update(dest=earlier.dest)
    return True


def is_disjoint(left: Subset, right: Subset) -> bool:
    """Whether the numbers of two boxes show that they have no position in common."""

    def span(offset: Index, size: Index, stride: Index) -> range | None:
        if isinstance(offset, int) and isinstance(size, int) and isinstance(stride, int):
            return range(offset, offset + (size - 1) * stride + 1) if stride > 0 else None
        return None

    pairs = zip(map(span, *left.box), map(span, *right.box), strict=True)
    return any(a and b and (a.stop <= b.start or b.stop <= a.start) for a, b in pairs)
