"""Rules that join broadcasts, shape casts, transposes and slices."""

from collections.abc import Iterable

from lamina import ir
from lamina.dialects import vector
from lamina.dialects._rewriting import insert_valid
from lamina.dialects.ub import is_poison
from lamina.dialects.vector.base import UNIT_DIM, dims_of, shape_of, type_of
from lamina.dialects.vector.shapes import is_broadcastable
from lamina.rewrite import Outcome, Rewriter, canonical_rules
from lamina.spec import constant_of

rule = canonical_rules("vector").add

#: Stands in for `vscale` where sizes are compared. No fixed size is a multiple of it.
_VSCALE = 2**89 - 1
#: For each dimension of a result, its size and how far a step along it moves in the source.
_Walk = list[tuple[int, int]]


def broadcast(b: ir.Builder, value: ir.Value, type: ir.Type) -> ir.Value:
    return value if value.type is type else b(vector.Broadcast(value, type))


def reshape(b: ir.Builder, value: ir.Value, type: ir.Type) -> ir.Value:
    return value if value.type is type else insert_valid(b, vector.ShapeCast(value, type))


def _splat_scalar(value: ir.Value) -> ir.Value | None:
    scalar = value.op.source if isinstance(value.op, vector.Broadcast) else value
    return None if isinstance(scalar.type, ir.VectorType) else scalar


@rule(vector.Rearranging)
def rearrange_splat(op: vector.Rearranging, rw: Rewriter) -> Outcome:
    sources = op.sources
    scalar = _splat_scalar(sources[0])
    if scalar is None or (isinstance(op, vector.Broadcast) and scalar is op.source):
        return None
    is_uniform = all(_splat_scalar(source) is scalar for source in sources)
    return broadcast(rw, scalar, op.results[0].type) if is_uniform else None


def _sizes(type: ir.Type) -> list[int]:
    return [dim.size * (_VSCALE if dim.is_scalable else 1) for dim in dims_of(type)]


def reshaped_source(op: ir.Op | None) -> ir.Value | None:
    """The operand of an op that does no more than a shape cast would."""
    kinds = vector.ShapeCast, vector.Broadcast, vector.Extract, vector.Transpose
    if not isinstance(op, kinds) or (isinstance(op, vector.Transpose) and not op.keeps_order):
        return None
    types = op.source.type, op.result.type
    if not all(isinstance(type, ir.VectorType) for type in types):
        return None
    old, new = (ir.multiply_sizes(*_sizes(type)) for type in types)
    return op.source if old == new else None


@rule(vector.ShapeCast, vector.Broadcast, vector.Extract, vector.Transpose)
def join_shape_casts(op: vector.Rearranging, rw: Rewriter) -> Outcome:
    source = reshaped_source(op.operands[0].op)
    return reshape(rw, source, op.results[0].type) if source and reshaped_source(op) else None


def _broadcast_walk(source: ir.Type, target: ir.Type) -> _Walk:
    old, new = _sizes(source), _sizes(target)
    strides = [0 if n == 1 else s for n, s in zip(old, ir.row_major_strides(old), strict=True)]
    return list(zip(new, [0] * (len(new) - len(old)) + strides, strict=True))


def _merged(walk: Iterable[tuple[int, int]]) -> _Walk:
    """A form that is equal for walks that visit the same elements in the same order."""
    merged: _Walk = []
    for size, stride in walk:
        if merged and merged[-1][1] == size * stride:
            merged[-1] = merged[-1][0] * size, stride
        elif size != 1:
            merged.append((size, stride))
    return merged


@rule(vector.ShapeCast, vector.Broadcast, vector.Transpose)
def join_into_broadcast(op: vector.Rearranging, rw: Rewriter) -> Outcome:
    middle, type = op.operands[0], type_of(op.results[0])
    if isinstance(middle.op, vector.Broadcast):
        source = middle.op.source
        if isinstance(op, vector.Broadcast):
            return broadcast(rw, source, type)
        walk = _broadcast_walk(source.type, middle.type)
        if isinstance(op, vector.Transpose):
            walk = [walk[dim] for dim in op.permutation]
    elif isinstance(op, vector.Broadcast) and (reshaped := reshaped_source(middle.op)):
        source, walk = reshaped, _broadcast_walk(middle.type, type)
    else:
        return None
    if not is_broadcastable(source.type, type):
        return None
    is_same = _merged(walk) == _merged(_broadcast_walk(source.type, type))
    return broadcast(rw, source, type) if is_same else None


@rule(vector.Transpose)
def join_transposes(op: vector.Transpose, rw: Rewriter) -> Outcome:
    inner = op.source.op
    if not isinstance(inner, vector.Transpose):
        return None
    return vector.Transpose(inner.source, [inner.permutation[dim] for dim in op.permutation])


@rule(vector.BitCast)
def join_bitcasts(op: vector.BitCast, rw: Rewriter) -> Outcome:
    inner = op.source.op
    return op.rebuilt(source=inner.source) if isinstance(inner, vector.BitCast) else None


@rule(vector.Shuffle)
def pick_any_constant_for_poison(op: vector.Shuffle, rw: Rewriter) -> Outcome:
    if vector.POISON_INDEX not in op.mask or not all(map(constant_of, op.operands)):
        return None
    first = op.lengths[0] if is_poison(op.v1) else 0
    op.update(mask=[first if index == vector.POISON_INDEX else index for index in op.mask])
    return True


def all_offsets(op: vector.ExtractStridedSlice) -> list[int]:
    return [*op.offsets, *[0] * (type_of(op.source).rank - len(op.offsets))]


def _slice(b: ir.Builder, value: ir.Value, offsets: list[int], sizes: Iterable[int]) -> ir.Value:
    sizes = tuple(sizes)
    if sizes == shape_of(value.type):
        return value
    return insert_valid(b, vector.ExtractStridedSlice.build(value, offsets, sizes))


@rule(vector.ExtractStridedSlice)
def slice_earlier_value(op: vector.ExtractStridedSlice, rw: Rewriter) -> Outcome:
    maker, offsets, sizes = op.source.op, all_offsets(op), shape_of(op.result.type)
    if isinstance(maker, vector.ExtractStridedSlice):
        summed = [a + b for a, b in zip(offsets, all_offsets(maker), strict=True)]
        return _slice(rw, maker.source, summed, sizes)
    if isinstance(maker, vector.Broadcast):
        dims = dims_of(maker.source.type)
        added = len(sizes) - len(dims)
        rows = zip(dims, offsets[added:], sizes[added:], strict=True)
        spans = [(0, 1) if dim == UNIT_DIM else (offset, size) for dim, offset, size in rows]
        part = _slice(rw, maker.source, [at for at, _ in spans], (size for _, size in spans))
        return broadcast(rw, part, op.result.type)
    if not isinstance(maker, vector.InsertStridedSlice):
        return None
    inner = [mine - theirs for mine, theirs in zip(offsets, maker.offsets, strict=True)]
    spans_in_block = list(zip(inner, sizes, maker.sizes, strict=True))
    if any(at + size <= 0 or at >= extent for at, size, extent in spans_in_block):
        return _slice(rw, maker.dest, offsets, sizes)
    is_inside = all(at >= 0 and at + size <= extent for at, size, extent in spans_in_block)
    if not is_inside or type_of(maker.value).rank != len(sizes):
        return None
    return _slice(rw, maker.value, inner, sizes)


@rule(vector.ShapeCast)
def extract_contiguous_slice(op: vector.ShapeCast, rw: Rewriter) -> Outcome:
    slice = op.source.op
    if not isinstance(slice, vector.ExtractStridedSlice):
        return None
    whole, part, wanted = map(dims_of, (slice.source.type, slice.result.type, op.result.type))
    depth = len(whole) - len(wanted)
    if not wanted or depth <= 0 or whole[depth:] != wanted or part != [UNIT_DIM] * depth + wanted:
        return None
    return vector.Extract.build(slice.source, all_offsets(slice)[:depth])
