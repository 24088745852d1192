"""Padding a structured op's operands, and decomposing `tensor.pad`."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from lamina import ir
from lamina.dialects import affine, linalg, tensor
from lamina.dialects._shaped.extents import ranked, sizes
from lamina.dialects.affine.algebra import Indices
from lamina.rewrite import replace
from lamina.spec import Index, KnowsShape, as_value, constant, constant_of, unmixed
from lamina.transforms.linalg.decomposition import generate

d0, d1 = ir.affine_dims(2)


class Padded(NamedTuple):
    op: linalg.Structured
    pads: list[tensor.Pad]
    #: Each result with its padding sliced off. The caller replaces the old op by these.
    results: list[ir.Value]


def pad_to(
    b: ir.Builder, source: ir.Value, extents: Sequence[Index], value: ir.Value, nofold: bool = False
) -> tensor.Pad:
    pairs = zip(extents, sizes(b, source), strict=True)
    high, shape = [affine.apply(b, d0 - d1, *pair) for pair in pairs], unmixed(extents)[0]
    return b.insert(tensor.Pad.build(source, [0] * len(high), high, value, shape, nofold=nofold))


def typed_sizes(b: ir.Builder, value: ir.Value) -> list[Index]:
    """Return a value's sizes, as integers exactly where its type is static.

    A slice of these sizes therefore has the same shape in its type.
    """
    pairs = zip(ranked(value).shape, sizes(b, value), strict=True)
    return [as_value(b, size) if static == ir.DYNAMIC else static for static, size in pairs]


def leading_part(b: ir.Builder, whole: ir.Value, model: ir.Value) -> tensor.ExtractSlice:
    """Extract the slice at the origin of `whole` that has the sizes and type of `model`."""
    lengths = typed_sizes(b, model)
    return b.insert(tensor.ExtractSlice.build(whole, [0] * len(lengths), lengths))


def _terms(expr: ir.AffineExpr, factor: int) -> list[tuple[ir.AffineExpr, int]]:
    """Split a sum into terms and coefficients. Unlike `linear_form`, keep a `mod` as one term."""
    match expr:
        case ir.AffineBinary(operator="+"):
            return _terms(expr.lhs, factor) + _terms(expr.rhs, factor)
        case ir.AffineBinary(operator="*", rhs=ir.AffineConstant(value=scale)):
            return _terms(expr.lhs, factor * scale)
    return [(expr, factor)]


def _highest(expr: ir.AffineExpr, op: ir.Op) -> ir.AffineExpr:
    """Return an upper bound on a subscript over all points up to the one where it is evaluated."""
    total = ir.as_expr(0)
    for term, factor in _terms(expr, 1):
        if factor < 0 and term.dims:
            raise ir.Refusal(f"padding would take the subscript {expr} below zero", op.loc)
        match term:
            case ir.AffineBinary(operator="mod"):
                term = term.rhs - 1
            case ir.AffineBinary(operator="floordiv"):
                term = _highest(term.lhs, op) // term.rhs
            case ir.AffineBinary(operator="ceildiv"):
                term = _highest(term.lhs, op).ceildiv(term.rhs)
        total += term * factor
    return total


def pad(
    op: linalg.Structured,
    multiples: Mapping[int, Index],
    values: Sequence[ir.Attribute | None],
    nofold: Sequence[bool],
) -> Padded:
    """Pad each given loop to a multiple, and to a static size if its extent has a bound.

    `values` has each operand's padding value, or None for zero. The caller must choose values that
    do not change the results.
    """
    if not op.is_on_tensors:
        raise ir.Refusal("only an op on tensors can be padded", op.loc)
    b, indices = ir.Builder.before(op), Indices()
    extents = op.loop_sizes(b)
    for loop, multiple in multiples.items():
        if not 0 <= loop < len(extents):
            raise ir.Refusal(f"'{op.name}' has no loop {loop}", op.loc)
        bound = indices.greatest(indices.expr(extents[loop]))
        if bound is None and multiple == 1:
            raise ir.Refusal(f"the extent of loop {loop} has no static bound", op.loc)
        most = extents[loop] if bound is None else bound
        extents[loop] = affine.apply(b, d0.ceildiv(d1) * d1, most, multiple)
    operands, pads = list(op.operands), []
    last = [each - 1 for each in ir.affine_dims(len(extents))]
    for index, (operand, map) in enumerate(zip(op.operands, op.indexing_maps, strict=True)):
        if not ir.is_tensor(operand.type):
            continue
        old = sizes(b, operand)
        new = list(old)
        for dim, expr in enumerate(map.results):
            if expr.dims & multiples.keys():
                new[dim] = affine.apply(b, _highest(expr, op).substitute(last) + 1, *extents)
                # The operand may be longer than the part that is read.
                if not isinstance(expr, ir.AffineDim):
                    new[dim] = affine.maximum(b, [d0, d1], new[dim], old[dim])
        if new != old or nofold[index]:
            element, value = ranked(operand).element_type, values[index]
            if value and getattr(value, "type", element) is not element:
                raise ir.Refusal(f"operand {index} needs padding of type {element}", op.loc)
            pads.append(pad_to(b, operand, new, constant(b, value or 0, element), nofold[index]))
            operands[index] = pads[-1].result
    padded = b.insert(op.with_operands(operands))
    results = zip(padded.results, op.outputs, strict=True)
    return Padded(padded, pads, [leading_part(b, *pair).result for pair in results])


def uniform_padding(b: ir.Builder, op: tensor.Pad) -> ir.Value | None:
    """Return the pad's value in a form usable outside the op, or None if it varies."""
    value = op.padding_value
    if value and op.defines(value) and (known := constant_of(value)):
        return constant(b, known, value.type)
    return value


def blank_result(b: ir.Builder, op: ir.Op) -> ir.Value:
    """Emit an empty tensor with the sizes and type of the op's result."""
    assert isinstance(op, KnowsShape)
    found = [op.result_size(b, 0, dim) for dim in ranked(op.results[0]).dynamic_dims]
    dynamic = [as_value(b, size) for size in found]
    return b(tensor.Empty(dynamic, op.results[0].type))


def decompose_pad(op: tensor.Pad) -> ir.Op:
    """Rewrite a pad as a fill of a new tensor and an insertion of the source into it."""
    b = ir.Builder.before(op)
    blank, value = blank_result(b, op), uniform_padding(b, op)
    filled = b(
        linalg.Fill.build(value, blank)
        if value
        else generate(blank, lambda b, at: b.clone_body(op.body.entry, at))
    )
    new = b.insert(tensor.InsertSlice.build(op.source, filled, op.low, typed_sizes(b, op.source)))
    replace(op, new)
    return new
