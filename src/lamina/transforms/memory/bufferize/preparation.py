"""Decomposes the tensor ops that have no bufferization model into a few ops that have one."""

from collections.abc import Sequence

from lamina import ir
from lamina.build.loops import Values, loop_nest
from lamina.dialects import affine, arith, builtin, linalg, tensor
from lamina.dialects._shaped.extents import ranked
from lamina.rewrite import Outcome, Rewriter, RuleSet, convert
from lamina.spec import Index, as_value, constant_of
from lamina.transforms.linalg.decomposition import (
    AGGREGATES,
    ELEMENTWISE,
    generate,
    is_elementwise_on_tensors,
)
from lamina.transforms.linalg.padding import blank_result
from lamina.transforms.vector.masks import unwrap_masked_transfers

_RULES = RuleSet(AGGREGATES)
d0, d1 = ir.affine_dims(2)


def _blank(rw: Rewriter, result: ir.Value, sizes: Sequence[Index]) -> ir.Value:
    dynamic = [as_value(rw, sizes[dim]) for dim in ranked(result).dynamic_dims]
    return rw(tensor.Empty(dynamic, result.type))


@_RULES.add(tensor.Splat)
def _splat(op: tensor.Splat, rw: Rewriter) -> Outcome:
    return linalg.Fill.build(op.input, _blank(rw, op.result, op.result_sizes))


@_RULES.add(tensor.Generate)
def _generated(op: tensor.Generate, rw: Rewriter) -> Outcome:
    blank = _blank(rw, op.result, op.result_sizes)
    return generate(blank, lambda b, at: b.clone_body(op.body.entry, at))


@_RULES.add(tensor.Pad)
def _pad(op: tensor.Pad, rw: Rewriter) -> Outcome:
    blank, padding = blank_result(rw, op), op.padding_value
    if padding is None:
        filled = rw(generate(blank, lambda b, at: b.clone_body(op.body.entry, at)))
    else:
        padding = (
            rw.clone(padding.op).results[0] if padding.op and constant_of(padding) else padding
        )
        filled = rw(linalg.Fill.build(padding, blank))
    return tensor.InsertSlice.build(op.source, filled, op.low, tensor.sizes(rw, op.source))


@_RULES.add(tensor.Concat)
def _concat(op: tensor.Concat, rw: Rewriter) -> Outcome:
    whole = blank_result(rw, op)
    offsets: list[Index] = [0] * ranked(whole).rank
    for part in op.inputs:
        sizes = tensor.sizes(rw, part)
        whole = rw(tensor.InsertSlice.build(part, whole, offsets, sizes))
        offsets[op.dim] = affine.apply(rw, d0 + d1, offsets[op.dim], sizes[op.dim])
    return whole


@_RULES.add(tensor.Bitcast)
def _bitcast(op: tensor.Bitcast, rw: Rewriter) -> Outcome:
    element = ir.element_type(op.result.type)
    blank = _blank(rw, op.result, tensor.sizes(rw, op.source))
    return linalg.Map.build([op.source], blank, lambda b, x: [_same_bits(b, x[0], element)])


def _same_bits(b: ir.Builder, value: ir.Value, type: ir.Type) -> ir.Value:
    """Bitcast a scalar.

    The arith dialect takes only signless integers, so signedness is removed and restored by
    unrealized casts, which lowering drops.
    """

    def signless(t: ir.Type) -> ir.Type:
        return ir.IntegerType(t.width) if isinstance(t, ir.IntegerType) else t

    def cast(v: ir.Value, t: ir.Type) -> ir.Value:
        return v if v.type is t else b.insert(builtin.UnrealizedConversionCast([v], [t])).results[0]

    return cast(b(arith.Bitcast(cast(value, signless(value.type)), signless(type))), type)


def _scattered_indices(
    b: ir.Builder, coordinates: ir.Value, dims: Sequence[int], rank: int, at: Values
) -> Values:
    """Return the indices in the full tensor of element `at` of the gathered or scattered slices."""
    count = ranked(coordinates).rank - 1
    row, inner = at[:count], list(at[count:])
    if len(inner) == rank:
        inner = [index for dim, index in enumerate(inner) if dim not in dims]
    for number, dim in enumerate(dims):
        coordinate = b(tensor.Extract(coordinates, [*row, as_value(b, number)]))
        inner.insert(dim, arith.convert(b, coordinate, ir.INDEX))
    return inner


@_RULES.add(tensor.Gather)
def _gather(op: tensor.Gather, rw: Rewriter) -> Outcome:
    rows, whole = tensor.sizes(rw, op.indices)[:-1], tensor.sizes(rw, op.source)
    dims = op.gather_dims
    keeps_units = ranked(op.result).rank == len(rows) + len(whole)
    piece = [
        1 if dim in dims else n for dim, n in enumerate(whole) if keeps_units or dim not in dims
    ]

    def element(b: ir.Builder, at: Values) -> Values:
        return [
            b(tensor.Extract(op.source, _scattered_indices(b, op.indices, dims, len(whole), at)))
        ]

    return generate(_blank(rw, op.result, rows + piece), element)


@_RULES.add(tensor.Scatter)
def _scatter(op: tensor.Scatter, rw: Rewriter) -> Outcome:
    def trip(b: ir.Builder, at: Values, whole: Values) -> Values:
        indices = _scattered_indices(b, op.indices, op.scatter_dims, ranked(op.dest).rank, at)
        return [b(tensor.Insert(b(tensor.Extract(op.source, at)), whole[0], indices))]

    return loop_nest(rw, [(0, size, 1) for size in tensor.sizes(rw, op.source)], trip, [op.dest])


def simplify_tensor_ops(root: ir.Op, dialects: Sequence[str]) -> None:
    def has_no_model(op: ir.Op) -> bool:
        types = (*op.operand_types, *op.result_types)
        if not any(map(ir.is_tensor, types)) or (dialects and op.dialect not in dialects):
            return False
        if any(isinstance(type, ir.UnrankedType) for type in types):
            return False
        return bool(_RULES.for_class(type(op))) or is_elementwise_on_tensors(op)

    unwrap_masked_transfers(root)
    convert(root, RuleSet(_RULES, ELEMENTWISE), is_illegal=has_no_model)
