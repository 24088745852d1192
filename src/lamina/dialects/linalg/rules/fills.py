"""Rules for what is made from a filled tensor. Some start from ops of the tensor dialect."""

from lamina import ir
from lamina.dialects import affine, linalg, tensor
from lamina.dialects._rewriting import REACH
from lamina.dialects._shaped.casting import cast_to, replacing
from lamina.dialects._shaped.extents import ranked
from lamina.dialects.linalg.structured import Structured
from lamina.dialects.tensor.rules.slices import is_disjoint
from lamina.rewrite import Outcome, Rewriter, canonical_rules
from lamina.spec import unmixed

rule, tensor_rule = canonical_rules("linalg").add, canonical_rules("tensor").add


def _filling(value: ir.Value) -> ir.Value | None:
    return value.op.value if isinstance(value.op, linalg.Fill) else None


@tensor_rule(tensor.Extract)
def extract_filling(op: tensor.Extract, rw: Rewriter) -> Outcome:
    return _filling(op.tensor)


@rule(linalg.Copy, linalg.Transpose, linalg.Broadcast, linalg.Pack, linalg.Unpack)
def fill_instead_of_moving(op: ir.Op, rw: Rewriter) -> Outcome:
    value, dest = _filling(op.operands[0]), op.operands[1]
    if value is None or value.type is not ir.element_type(dest.type):
        return None
    if isinstance(op, linalg.Pack) and op.padding_value not in (None, value):
        return None
    return linalg.Fill.build(value, dest)


@rule(Structured, fed_by=linalg.Fill)
def skip_overwritten_fill(op: Structured, rw: Rewriter) -> Outcome:
    for at in op.destination_span:
        fill = op.operands[at].op
        if isinstance(fill, linalg.Fill) and op.operands[at].has_one_use and op.overwrites(at):
            ir.edit.set_operand(op, at, fill.outputs[0])
            return True
    return None


@tensor_rule(tensor.Pad)
def fill_padded_shape(op: tensor.Pad, rw: Rewriter) -> Outcome:
    value, type = _filling(op.source), ranked(op.result)
    if value is None or value is not op.padding_value or op.nofold:
        return None
    sizes = [op.result_size(rw, 0, d) if n == ir.DYNAMIC else n for d, n in enumerate(type.shape)]
    empty = rw(tensor.Empty.build(sizes, type.element_type))
    return cast_to(rw, rw(linalg.Fill.build(value, empty)), type)


@tensor_rule(tensor.Concat)
def fill_joined_tensor(op: tensor.Concat, rw: Rewriter) -> Outcome:
    value = _filling(op.inputs[0])
    if value is None or any(_filling(input) is not value for input in op.inputs):
        return None
    inits = [input.op.operands[1] for input in op.inputs if input.op]
    return linalg.Fill.build(value, rw(op.rebuilt(inputs=inits)))


@tensor_rule(tensor.InsertSlice)
def leave_padding_to_fill(op: tensor.InsertSlice, rw: Rewriter) -> Outcome:
    pad, dest = op.source.op, op.dest
    if not isinstance(pad, tensor.Pad) or pad.nofold or op.dropped_dims or not op.has_unit_strides:
        return None
    for _ in range(REACH):
        if isinstance(dest.op, tensor.InsertSlice) and is_disjoint(op, dest.op):
            dest = dest.op.dest
    if pad.padding_value is None or pad.padding_value is not _filling(dest):
        return None
    d0, d1 = ir.affine_dims(2)
    offsets = [affine.apply(rw, d0 + d1, *pair) for pair in zip(op.offsets, pad.low, strict=True)]
    sizes = [tensor.size(rw, pad.source, dim) for dim in range(len(offsets))]
    source = cast_to(rw, pad.source, ranked(pad.source).with_shape(unmixed(sizes)[0]))
    return replacing(rw, op, op.build(source, op.dest, offsets, sizes))
