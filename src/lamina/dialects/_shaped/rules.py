"""The canonical rules that tensors and memrefs share: sizes, slices and reshapes."""

import math
from collections.abc import Sequence
from itertools import accumulate, pairwise

from lamina import ir
from lamina.dialects import memref, tensor
from lamina.dialects._rewriting import REACH
from lamina.dialects._shaped.casting import cast_to, replacing, uncast, with_operands
from lamina.dialects._shaped.extents import (
    DimQuery,
    StatesSizes,
    product,
    ranked,
    size,
    stated_size,
    with_constant_sizes,
)
from lamina.dialects._shaped.reassociation import (
    Collapsing,
    Expanding,
    Groups,
    Reassociating,
    composed_groups,
    groups_between,
)
from lamina.dialects._shaped.slices import Box, Subset
from lamina.rewrite import Outcome, Rewriter
from lamina.spec import (
    DestinationStyle,
    Index,
    KnowsShape,
    OpDef,
    as_value,
    constant_int,
    static_if_known,
    unmixed,
)


def resolve_size(op: DimQuery, rw: Rewriter) -> Outcome:
    value, dim = op.operands[0], op.dim
    if dim is None or not isinstance(value.type, ir.ShapedType):
        return None
    for _ in range(REACH):
        producer = value.op
        if stated_size(value, dim) is not None or not isinstance(producer, DestinationStyle):
            break
        value = producer.operands[producer.tied_operand(value)]
    else:
        return None
    if stated_size(value, dim) is None and isinstance(producer, KnowsShape):
        return as_value(rw, producer.result_size(rw, value.index, dim))
    return None if value is op.operands[0] else as_value(rw, size(rw, value, dim))


def query_before_cast(op: DimQuery, rw: Rewriter) -> Outcome:
    cast = op.operands[0].op
    if not isinstance(cast, tensor.Cast | memref.Cast):
        return None
    return with_operands(rw, op, [cast.source, op.operands[1]])


def make_sizes_static(op: StatesSizes, rw: Rewriter) -> Outcome:
    """For an op with `dynamic_sizes` and one result."""
    type = op.results[0].type
    if not isinstance(type, ir.ShapedType) or type.is_static:
        return None
    return with_sizes(op, rw, with_constant_sizes(op.result_sizes))


def with_sizes(op: OpDef, rw: Rewriter, sizes: Sequence[Index]) -> Outcome:
    type, (shape, dynamic) = ranked(op.results[0]), unmixed(sizes)
    if shape == type.shape:
        return None
    result = {op.schema.results[0].name: type.with_shape(shape)}
    return replacing(rw, op, op.rebuilt(dynamic_sizes=dynamic, **result))


def constant_box(op: Subset) -> Box:
    strides = [s if constant_int(s) in (0, ir.DYNAMIC) else static_if_known(s) for s in op.strides]
    return Box(with_constant_sizes(op.offsets), with_constant_sizes(op.sizes), strides)


def sharpen_slice(op: tensor.ExtractSlice | memref.SubView, rw: Rewriter) -> Outcome:
    source, box = uncast(op.source), constant_box(op)
    if source is op.source and box == op.box:
        return None
    return replacing(rw, op, op.build(source, *box, dropped=op.dropped_dims))


def whole_slice_to_cast(op: tensor.ExtractSlice | memref.SubView, rw: Rewriter) -> Outcome:
    is_whole = ranked(op.source).rank == ranked(op.result).rank and op.covers_whole
    return cast_to(rw, op.source, op.result.type) if is_whole else None


def _collapse(source: ir.Value, groups: Groups) -> OpDef:
    kind = tensor.CollapseShape if ir.is_tensor(source.type) else memref.CollapseShape
    return kind.build(source, groups)


def _expand(source: ir.Value, groups: Groups, sizes: Sequence[Index]) -> OpDef:
    kind = tensor.ExpandShape if ir.is_tensor(source.type) else memref.ExpandShape
    return kind.build(source, groups, sizes)


def _expanded_sizes(op: Expanding) -> list[Index]:
    pairs = zip(ranked(op.expanded).shape, op.result_sizes, strict=True)
    return [given if extent == ir.DYNAMIC else extent for extent, given in pairs]


def sharpen_collapse(op: Collapsing, rw: Rewriter) -> Outcome:
    source = uncast(op.operands[0])
    return None if source is op.operands[0] else replacing(rw, op, _collapse(source, op.groups))


def sharpen_expansion(op: Expanding, rw: Rewriter) -> Outcome:
    """A group must be static exactly if its dimension of the source is."""
    source, given = uncast(op.operands[0]), _expanded_sizes(op)
    sizes = with_constant_sizes(given)
    for extent, group in zip(ranked(source).shape, op.groups, strict=True):
        unknown = [dim for dim in group if not isinstance(sizes[dim], int)]
        known = math.prod(n for dim in group if isinstance(n := sizes[dim], int))
        if extent == ir.DYNAMIC and not unknown:
            sizes[group[0] : group[-1] + 1] = given[group[0] : group[-1] + 1]
        elif extent != ir.DYNAMIC and len(unknown) == 1 and known:
            sizes[unknown[0]] = extent // known
    if source is op.operands[0] and sizes == given:
        return None
    return replacing(rw, op, _expand(source, op.groups, sizes))


def _regrouped(coarse: Groups, fine: Groups) -> Groups | None:
    """How `coarse` groups the groups of `fine`, of the same dimensions, if it cuts none."""
    ends = {group[-1]: at + 1 for at, group in enumerate(fine)}
    if not coarse or any(group[-1] not in ends for group in coarse):
        return None
    return [range(*span) for span in pairwise([0, *(ends[group[-1]] for group in coarse)])]


def _groups_by_run(small: Reassociating, large: Reassociating) -> Groups | None:
    """Groups from one expanded type to another, for two ops with the same collapsed type."""
    few, many = ranked(small.expanded).shape, ranked(large.expanded).shape
    sizes: list[int] = []
    for mine, theirs in zip(small.groups, large.groups, strict=True):
        groups = groups_between([few[dim] for dim in mine], [many[dim] for dim in theirs])
        if groups is None:
            return None
        sizes += map(len, groups)
    return [range(*span) for span in pairwise([0, *accumulate(sizes)])] or None


def join_reshapes(op: Reassociating, rw: Rewriter) -> Outcome:
    inner = op.operands[0].op
    if not isinstance(inner, Reassociating):
        return None
    source = inner.operands[0]
    old, new = ranked(source), ranked(op.results[0])
    if isinstance(op, Collapsing) and isinstance(inner, Collapsing):
        return replacing(rw, op, _collapse(source, composed_groups(op.groups, inner.groups)))
    if isinstance(op, Expanding) and isinstance(inner, Expanding):
        merged = composed_groups(inner.groups, op.groups)
        return replacing(rw, op, _expand(source, merged, _expanded_sizes(op)))
    if (isinstance(old, ir.MemRefType) and not old.is_contiguous) or 0 in old.shape:
        return None
    (small, few), (large, many) = [(op, new), (inner, old)][:: 1 if new.rank <= old.rank else -1]
    if isinstance(op, Collapsing):
        groups = _regrouped(small.groups, large.groups)
    else:
        groups = _groups_by_run(small, large)
    if (groups := groups or groups_between(few.shape, many.shape)) is None:
        return None
    if new.rank == old.rank:
        return cast_to(rw, source, new)
    if new.rank < old.rank:
        return replacing(rw, op, _collapse(source, groups))
    if isinstance(op, Expanding):
        return replacing(rw, op, _expand(source, groups, _expanded_sizes(op)))
    assert isinstance(inner, Expanding)
    factors = _expanded_sizes(inner)
    runs = [[factors[dim] for dim in group if factors[dim] != 1] for group in op.groups]
    sizes = [run[0] if len(run) == 1 else product(rw, run) for run in runs]
    return replacing(rw, op, _expand(source, groups, sizes))
