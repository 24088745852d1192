"""Rules for `tensor.pad`."""

from collections.abc import Sequence

from lamina import ir
from lamina.dialects import affine, tensor
from lamina.dialects._shaped.casting import cast_to, replacing, sharpened_type, uncast
from lamina.dialects._shaped.extents import ranked, with_constant_sizes
from lamina.rewrite import Outcome, Rewriter, canonical_rules
from lamina.spec import Index, same_index, unmixed

rule = canonical_rules("tensor").add


def _repad(
    op: tensor.Pad, rw: Rewriter, source: ir.Value, low: Sequence[Index], high: Sequence[Index]
) -> Outcome:
    """The same result from another source or other amounts, with all that is known of its type."""
    inferred = map(ir.add_sizes, ranked(source).shape, unmixed(low)[0], unmixed(high)[0])
    stated = (sharpened_type(op.result) or ranked(op.result)).shape
    shape = [a if b == ir.DYNAMIC else b for a, b in zip(inferred, stated, strict=True)]
    if min(set(shape) - {ir.DYNAMIC}, default=0) < 0:
        return None
    new = op.build(source, low, high, ir.take_region(op.body), shape, nofold=op.nofold)
    ir.edit.set_attrs(new, {**op.extra_attrs, **new.attrs})
    return replacing(rw, op, new)


@rule(tensor.Pad)
def drop_empty_padding(op: tensor.Pad, rw: Rewriter) -> Outcome:
    rows = zip(op.low, op.high, ranked(op.source).shape, ranked(op.result).shape, strict=True)
    adds_nothing = all(
        same_index(low, 0) + same_index(high, 0) + (old == new != ir.DYNAMIC) >= 2
        for low, high, old, new in rows
    )
    return cast_to(rw, op.source, op.result.type) if adds_nothing and not op.nofold else None


@rule(tensor.Pad)
def sharpen_padding(op: tensor.Pad, rw: Rewriter) -> Outcome:
    source, low, high = uncast(op.source), with_constant_sizes(op.low), with_constant_sizes(op.high)
    if (source, low, high) == (op.source, op.low, op.high) and not sharpened_type(op.result):
        return None
    return _repad(op, rw, source, low, high)


def _pads_alike(op: tensor.Pad, inner: tensor.Pad) -> bool:
    value = op.padding_value
    return value is not None and value is inner.padding_value and not inner.nofold


@rule(tensor.Pad)
def join_paddings(op: tensor.Pad, rw: Rewriter) -> Outcome:
    inner = op.source.op
    if not isinstance(inner, tensor.Pad) or not _pads_alike(op, inner) or op.nofold:
        return None
    d0, d1 = ir.affine_dims(2)
    low, high = (
        [affine.apply(rw, d0 + d1, *pair) for pair in zip(*amounts, strict=True)]
        for amounts in ((op.low, inner.low), (op.high, inner.high))
    )
    return _repad(op, rw, inner.source, low, high)


@rule(tensor.Pad)
def join_paddings_of_other_dims(op: tensor.Pad, rw: Rewriter) -> Outcome:
    """Slicing and padding some dimensions and then others takes one slice and one pad."""
    second = op.source.op
    inner = second.source.op if isinstance(second, tensor.ExtractSlice) else None
    if not isinstance(inner, tensor.Pad) or not _pads_alike(op, inner):
        return None
    first = inner.source.op
    if not isinstance(first, tensor.ExtractSlice) or not isinstance(second, tensor.ExtractSlice):
        return None
    if any(slice.dropped_dims or not slice.has_unit_strides for slice in (first, second)):
        return None
    if not all(same_index(amount, 0) for amount in op.low + inner.low):
        return None
    d0, d1 = ir.affine_dims(2)
    offsets, sizes, high = first.offsets, first.sizes, op.high
    for dim, extent in enumerate(ranked(inner.result).shape):
        offset, size = second.offsets[dim], second.sizes[dim]
        if same_index(inner.high[dim], 0):
            offsets[dim], sizes[dim] = affine.apply(rw, d0 + d1, offsets[dim], offset), size
        elif same_index(offset, 0) and same_index(size, extent) and same_index(high[dim], 0):
            high[dim] = inner.high[dim]
        else:
            return None
    return _repad(op, rw, rw(first.build(first.source, offsets, sizes)), op.low, high)
