"""Rules for masks that are blocks at the origin, and for `vector.mask`."""

from collections.abc import Sequence

from lamina import ir
from lamina.dialects import arith, vector
from lamina.dialects._rewriting import inline_body
from lamina.dialects.vector.base import UNIT_DIM, Dim, dims_of, type_of
from lamina.dialects.vector.rules.shapes import all_offsets
from lamina.rewrite import Outcome, Rewriter, canonical_rules
from lamina.spec import Index, as_value, constant, constant_int

rule = canonical_rules("vector").add

#: A bound that covers a dimension whatever its size.
_ALL = 2**31 - 1


def _bound(index: ir.Value, dim: Dim) -> Index:
    """A number if it is known how much of the dimension the index covers."""
    known, product = constant_int(index), index.op
    if known is not None:
        return _ALL if known >= (_ALL if dim.is_scalable else dim.size) else known
    scale, factor = index, 1
    if isinstance(product, arith.MulI):
        scale, factor = product.lhs, constant_int(product.rhs) or 0
    return _ALL if isinstance(scale.op, vector.VScale) and dim.size <= factor < _ALL else index


def _bounds(mask: ir.Value) -> list[Index] | None:
    op, dims = mask.op, dims_of(mask.type) or [UNIT_DIM]
    if isinstance(op, vector.CreateMask):
        return list(map(_bound, op.bounds, dims))
    if isinstance(op, vector.ConstantMask):
        return [
            _ALL if n == dim.size else n for n, dim in zip(op.mask_dim_sizes, dims, strict=True)
        ]
    return None


def _constant_mask(b: ir.Builder, bounds: Sequence[Index], type: ir.Type) -> ir.Value | None:
    numbers, dims = [n for n in bounds if isinstance(n, int)], dims_of(type)
    if min(numbers, default=1) <= 0:
        return constant(b, 0, type)
    if len(numbers) < len(bounds):
        return None
    if not dims:
        return constant(b, 1, type)
    pairs = list(zip(numbers, dims, strict=True))
    if any(dim.is_scalable and n != _ALL for n, dim in pairs):
        return None
    return b(vector.ConstantMask([min(n, dim.size) for n, dim in pairs], type))


def _mask(b: ir.Builder, bounds: Sequence[Index], type: ir.Type) -> ir.Value:
    if known := _constant_mask(b, bounds, type):
        return known
    pairs = zip(bounds, dims_of(type), strict=True)
    sizes = [dim.size if n == _ALL and not dim.is_scalable else n for n, dim in pairs]
    return b(vector.CreateMask([as_value(b, size) for size in sizes], type))


@rule(vector.CreateMask)
def make_mask_constant(op: vector.CreateMask, rw: Rewriter) -> Outcome:
    return _constant_mask(rw, _bounds(op.result) or [], op.result.type)


@rule(vector.Extract)
def extract_from_mask(op: vector.Extract, rw: Rewriter) -> Outcome:
    bounds, depth = _bounds(op.source), len(op.static_position)
    if bounds is None or op.is_poisoned or depth + len(dims_of(op.result.type)) != len(bounds):
        return None
    pairs = [(at, bound) for at, bound in zip(op.position, bounds, strict=False) if bound != _ALL]
    known = [at < bound for at, bound in pairs if isinstance(at, int) and isinstance(bound, int)]
    if not all(known):
        return constant(rw, 0, op.result.type)
    return _mask(rw, bounds[depth:], op.result.type) if len(known) == len(pairs) else None


@rule(vector.ExtractStridedSlice)
def slice_mask(op: vector.ExtractStridedSlice, rw: Rewriter) -> Outcome:
    if (bounds := _bounds(op.source)) is None:
        return None
    for dim, offset in enumerate(all_offsets(op)):
        bound = bounds[dim]
        if offset and bound != _ALL:
            if not isinstance(bound, int):
                return None
            bounds[dim] = bound - offset
    return _mask(rw, bounds, op.result.type)


@rule(vector.Transpose)
def transpose_mask(op: vector.Transpose, rw: Rewriter) -> Outcome:
    bounds = _bounds(op.source)
    return _mask(rw, [bounds[dim] for dim in op.permutation], op.result.type) if bounds else None


@rule(vector.ShapeCast)
def reshape_mask(op: vector.ShapeCast, rw: Rewriter) -> Outcome:
    """Where only dimensions of size 1 come or go, and those that go are set."""
    if (bounds := _bounds(op.source)) is None:
        return None
    pairs = zip(dims_of(op.source.type) or [UNIT_DIM], bounds, strict=True)
    kept = [pair for pair in pairs if pair != (UNIT_DIM, _ALL)]
    new: list[Index] = []
    for dim in dims_of(op.result.type):
        if kept and kept[0][0] == dim:
            new.append(kept.pop(0)[1])
        elif dim == UNIT_DIM:
            new.append(_ALL)
        else:
            return None
    return None if kept else _mask(rw, new, op.result.type)


@rule(vector.Mask)
def unmask(op: vector.Mask, rw: Rewriter) -> Outcome:
    if op.masked and not vector.uniform_mask(op.mask):
        return None
    if op.masked or op.passthru is None:
        return inline_body(rw, op.body.entry)
    type = op.passthru.type
    if op.result_types != (type,) or ir.with_element_type(type, ir.I1) is not type_of(op.mask):
        return None
    return arith.Select(op.mask, *op.body.entry.terminator.operands, op.passthru)
