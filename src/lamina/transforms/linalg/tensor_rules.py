"""Rules on tensors that run only on request, since they are not always profitable."""

from itertools import pairwise

from lamina import ir
from lamina.dialects import affine, linalg, memref, tensor
from lamina.dialects._shaped.casting import cast_to
from lamina.dialects._shaped.extents import ranked
from lamina.dialects._shaped.slices import Subset
from lamina.rewrite import Outcome, Rewriter, RuleSet
from lamina.spec import Index, as_value, same_index
from lamina.transforms.linalg.generalization import drop_unit_loops
from lamina.transforms.linalg.masked_vectorization import vectorize_with
from lamina.transforms.linalg.padding import blank_result, decompose_pad, typed_sizes
from lamina.transforms.linalg.relayout import lower_pack, lower_unpack

RELAYOUTS, PADS, VECTOR_PADS, CONCATS = RuleSet(), RuleSet(), RuleSet(), RuleSet()
NESTED_SLICES, EMPTIES, EMPTY_RELAYOUTS, UNIT_LOOPS = RuleSet(), RuleSet(), RuleSet(), RuleSet()
UNIT_RESHAPES = RuleSet()
d0, d1 = ir.affine_dims(2)


@RELAYOUTS.add(linalg.Pack, linalg.Unpack)
def _relayout(op: linalg.Pack | linalg.Unpack, rw: Rewriter) -> Outcome:
    return bool(lower_pack(op) if isinstance(op, linalg.Pack) else lower_unpack(op))


@VECTOR_PADS.add(tensor.Pad)
def _vectorize_pad(op: tensor.Pad, rw: Rewriter) -> Outcome:
    vectorize_with(op)
    return True


@VECTOR_PADS.add(tensor.Pad)
def _fill_and_vectorize_copy(op: tensor.Pad, rw: Rewriter) -> Outcome:
    insertion = decompose_pad(op)
    with rw.attempt():
        vectorize_with(insertion)
    return True


@PADS.add(tensor.Pad)
def _pad(op: tensor.Pad, rw: Rewriter) -> Outcome:
    return bool(decompose_pad(op))


@CONCATS.add(tensor.Concat)
def _concat(op: tensor.Concat, rw: Rewriter) -> Outcome:
    whole = blank_result(rw, op)
    offsets: list[Index] = [0] * len(typed_sizes(rw, whole))
    for part in op.inputs:
        lengths = typed_sizes(rw, part)
        whole = rw(tensor.InsertSlice.build(part, whole, offsets, lengths))
        offsets[op.dim] = affine.apply(rw, d0 + d1, offsets[op.dim], lengths[op.dim])
    return whole


@NESTED_SLICES.add(tensor.ExtractSlice)
def _slice_of_slice(op: tensor.ExtractSlice, rw: Rewriter) -> Outcome:
    if not isinstance(outer := op.source.op, tensor.ExtractSlice):
        return None
    return op.rebuilt(source=outer.source, **op.slice_fields(*outer.whole_box(rw, op.box)))


@NESTED_SLICES.add(tensor.Extract)
def _element_of_slice(op: tensor.Extract, rw: Rewriter) -> Outcome:
    if not isinstance(outer := op.operands[0].op, tensor.ExtractSlice):
        return None
    return tensor.Extract(
        outer.source, [as_value(rw, x) for x in outer.whole_indices(rw, op.indices)]
    )


@NESTED_SLICES.add(tensor.InsertSlice, tensor.ParallelInsertSlice)
def _insertion_of_insertion(
    op: tensor.InsertSlice | tensor.ParallelInsertSlice, rw: Rewriter
) -> Outcome:
    """Merge two nested insertions, if the inner one overwrites all of its destination."""
    inner = op.source.op
    if not isinstance(inner, tensor.InsertSlice) or not inner.covers_whole:
        return None
    if not all(same_index(stride, 1) for stride in op.strides):
        return None
    b = ir.Builder.before(op.parent_op) if not op.results and op.parent_op else rw
    op.update(source=inner.source, **op.slice_fields(*op.whole_box(b, inner.box)))
    return True


@EMPTIES.add(tensor.ExtractSlice, tensor.ExpandShape, tensor.CollapseShape)
def _part_of_nothing(op: ir.Op, rw: Rewriter) -> Outcome:
    return blank_result(rw, op) if isinstance(op.operands[0].op, tensor.Empty) else None


@EMPTY_RELAYOUTS.add(linalg.Pack, linalg.Unpack)
def _relayout_of_nothing(op: linalg.Relayout, rw: Rewriter) -> Outcome:
    has_padding = isinstance(op, linalg.Pack) and op.padding_value
    return op.dest if isinstance(op.source.op, tensor.Empty) and not has_padding else None


@UNIT_RESHAPES.add(tensor.ExtractSlice, memref.SubView, tensor.InsertSlice)
def _reshape_for_slice(op: Subset, rw: Rewriter) -> Outcome:
    """Rewrite a slice that only drops or adds unit dimensions as a reshape."""
    whole, kept = ranked(op.whole), op.kept_dims
    if not op.dropped_dims or not op.covers_whole or not getattr(whole, "is_contiguous", True):
        return None
    groups = [[*range(*ends)] for ends in pairwise([0, *kept[1:], whole.rank])] if kept else []
    if isinstance(op, tensor.InsertSlice):
        new: ir.Op = tensor.ExpandShape.build(op.part, groups, typed_sizes(rw, op.whole))
    else:
        new = (tensor if ir.is_tensor(whole) else memref).CollapseShape.build(op.whole, groups)
    return cast_to(rw, rw(new), op.results[0].type)


@UNIT_RESHAPES.add(linalg.Generic)
@UNIT_LOOPS.add(linalg.Generic)
def _unit_loops(op: linalg.Generic, rw: Rewriter) -> Outcome:
    return drop_unit_loops(op)
