"""Rules for casts, sizes, reshapes and single elements."""

from lamina import ir
from lamina.analysis.effects import has_no_effects
from lamina.dialects import arith, tensor
from lamina.dialects._rewriting import REACH
from lamina.dialects._shaped import rules as shaped
from lamina.dialects._shaped.casting import (
    absorb_casts,
    cast_to,
    join_casts,
    replacing,
    sharpened_type,
    uncast,
    with_operands,
)
from lamina.dialects._shaped.extents import ranked, says_as_much
from lamina.rewrite import Outcome, Rewriter, canonical_rules
from lamina.spec import OpDef, constant, constant_int, constant_of

rule = canonical_rules("tensor").add

rule(tensor.Cast)(join_casts)
rule(tensor.Dim)(shaped.resolve_size)
rule(tensor.Dim)(shaped.query_before_cast)
rule(tensor.Empty, tensor.Splat, tensor.Generate)(shaped.make_sizes_static)
rule(tensor.CollapseShape)(shaped.sharpen_collapse)
rule(tensor.ExpandShape)(shaped.sharpen_expansion)
rule(tensor.CollapseShape, tensor.ExpandShape)(shaped.join_reshapes)
rule(tensor.Insert)(absorb_casts)


@rule(tensor.Cast)
def make_empty_of_cast_type(op: tensor.Cast, rw: Rewriter) -> Outcome:
    empty, type = op.source.op, op.result.type
    if not isinstance(empty, tensor.Empty) or not op.only_forgets(type, empty.type):
        return None
    sizes = empty.result_sizes
    return tensor.Empty([sizes[dim] for dim in ranked(op.result).dynamic_dims], type)


@rule(tensor.Extract, tensor.Rank)
def read_before_cast(op: OpDef, rw: Rewriter) -> Outcome:
    cast = op.operands[0].op
    if not isinstance(cast, tensor.Cast) or not isinstance(cast.source.type, ir.TensorType):
        return None
    return with_operands(rw, op, [cast.source, *op.operands[1:]])


@rule(tensor.Bitcast, tensor.Reshape)
def skip_earlier_conversion(op: tensor.Bitcast | tensor.Reshape, rw: Rewriter) -> Outcome:
    inner = op.source.op
    if not isinstance(inner, type(op)):
        return None
    return with_operands(rw, op, [inner.operands[0], *op.operands[1:]])


@rule(tensor.Dim)
def read_size_from_shape(op: tensor.Dim, rw: Rewriter) -> Outcome:
    reshape = op.source.op
    if not isinstance(reshape, tensor.Reshape):
        return None
    if op.block is not reshape.block and any(user.dialect == "affine" for user in op.result.users):
        return None  # An element that is read here would not be a valid symbol.
    return arith.convert(rw, rw(tensor.Extract(reshape.shape, [op.index])), ir.INDEX)


@rule(tensor.Extract)
def compute_generated_element(op: tensor.Extract, rw: Rewriter) -> Outcome:
    generate = op.tensor.op
    if not isinstance(generate, tensor.Generate) or len(generate.walk()) > REACH // 2:
        return None
    return rw.clone_body(generate.body.entry, op.indices) if has_no_effects(generate) else None


@rule(tensor.Extract)
def skip_other_insertions(op: tensor.Extract, rw: Rewriter) -> Outcome:
    """Goes straight to the insertion, if any within reach, that made the element."""
    wanted, insert = list(map(constant_int, op.indices)), op.tensor.op
    for _ in range(0 if None in wanted else REACH):
        if not isinstance(insert, tensor.Insert):
            break
        written = list(map(constant_int, insert.indices))
        if None in written or written == wanted:
            return insert.scalar if written == wanted else None
        insert = insert.dest.op
    return None


@rule(tensor.CollapseShape, tensor.ExpandShape)
def make_in_new_shape(op: tensor.CollapseShape | tensor.ExpandShape, rw: Rewriter) -> Outcome:
    maker = op.source.op
    if not ranked(op.result).is_static:
        return None
    if isinstance(maker, tensor.Splat):
        return tensor.Splat(maker.input, [], op.result.type)
    if isinstance(maker, tensor.FromElements):
        return tensor.FromElements(maker.elements, op.result.type)
    return None


@rule(tensor.ExpandShape)
def expand_to_cast_type(op: tensor.ExpandShape, rw: Rewriter) -> Outcome:
    type = sharpened_type(op.result)
    if type is None:
        return None
    pairs = zip(type.shape, op.result_sizes, strict=True)
    sizes = [given if extent == ir.DYNAMIC else extent for extent, given in pairs]
    return replacing(rw, op, op.build(op.source, op.groups, sizes))


@rule(tensor.Concat)
def sharpen_concat(op: tensor.Concat, rw: Rewriter) -> Outcome:
    inputs = tuple(map(uncast, op.inputs))
    inputs = tuple(input for input in inputs if ranked(input).shape[op.dim]) or inputs[:1]
    if len(inputs) == 1:
        return cast_to(rw, inputs[0], op.result.type)
    if inputs == op.inputs:
        return None
    inferred = ranked(tensor.Concat(op.dim, inputs).result)
    is_sharper = says_as_much(inferred.shape, ranked(op.result).shape)
    is_sharper &= sharpened_type(op.result) is inferred
    return replacing(
        rw, op, tensor.Concat(op.dim, inputs, inferred if is_sharper else op.result.type)
    )


@rule(tensor.Extract)
def read_sparse_constant(op: tensor.Extract, rw: Rewriter) -> Outcome:
    elements, indices = constant_of(op.tensor), list(map(constant_int, op.indices))
    if not isinstance(elements, ir.SparseAttr) or not isinstance(elements.values, ir.DenseAttr):
        return None
    if not op.is_speculatable() or elements.values.type.element_count > REACH:
        return None
    listed, rank = elements.indices.values(), len(indices)
    for entry in range(elements.values.type.element_count):
        if listed[entry * rank :][:rank] == indices:
            return constant(rw, elements.values.element(entry), op.result.type)
    is_number = isinstance(op.result.type, ir.IntegralType | ir.FloatType)
    return constant(rw, 0, op.result.type) if is_number else None
