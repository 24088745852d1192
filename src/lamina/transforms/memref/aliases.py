"""Folds views into the ops that access them, so that those ops access the source buffer."""

from collections.abc import Sequence
from typing import Any

from lamina import ir
from lamina.dialects import affine, memref, vector
from lamina.dialects._shaped.slices import overrun_dim
from lamina.rewrite import Outcome, Rewriter, RuleSet, apply_greedily, define_pass
from lamina.spec import Index, as_value, same_index

RULES = RuleSet()
d0, d1, d2 = ir.affine_dims(3)


def _source_indices(b: ir.Builder, view: object, indices: Sequence[Index]) -> list[ir.Value]:
    """Translate indices into a view to indices into the view's source."""
    found: list[Index] = []
    if isinstance(view, memref.SubView):
        found = view.whole_indices(b, indices)
    elif isinstance(view, memref.ExpandShape):
        for first, *rest in view.groups:
            found.append(indices[first])
            for dim in rest:
                size = view.result_sizes[dim]
                found[-1] = affine.apply(b, d0 * d1 + d2, found[-1], size, indices[dim])
    elif isinstance(view, memref.CollapseShape):
        sizes = memref.sizes(b, view.source)
        for index, group in zip(indices, view.groups, strict=True):
            basis = [None, *(sizes[dim] for dim in group[1:])]
            found += b.insert(affine.DelinearizeIndex.build(as_value(b, index), basis)).results
        found = found or [0] * len(sizes)
    else:
        raise ir.Refusal("the buffer is not a view")
    return [as_value(b, index) for index in found]


@RULES.add(memref.Load, memref.Store, memref.AtomicRMW, memref.Prefetch)
def _element_access(op: Any, rw: Rewriter) -> Outcome:
    view = op.memref.owner
    indices = _source_indices(rw, view, op.indices)
    op.update(memref=view.source, indices=indices)
    return True


def _keeps_last_dims(view: object, count: int) -> bool:
    """Return whether a subview keeps the last `count` dimensions of its source, at stride 1."""
    if not isinstance(view, memref.SubView):
        return False
    dims = range(view.source_type.rank)[view.source_type.rank - count :]
    return all(dim in view.kept_dims and same_index(view.strides[dim], 1) for dim in dims)


@RULES.add(vector.Load, vector.Store, vector.MaskedLoad, vector.MaskedStore)
def _vector_access(op: Any, rw: Rewriter) -> Outcome:
    view = op.base.owner
    if not _keeps_last_dims(view, max(op.vector_type.rank, 1)):
        return None
    op.update(base=view.source, indices=_source_indices(rw, view, op.indices))
    return True


@RULES.add(vector.Transfer)
def _transfer(op: vector.Transfer, rw: Rewriter) -> Outcome:
    """Fold a subview into a vector transfer.

    The transfer must be in bounds, since the source may have elements beyond the view's end.
    """
    view = op.base.owner
    if not (isinstance(view, memref.SubView) and view.has_unit_strides and all(op.in_bounds)):
        return None
    rank = view.source_type.rank
    kept = ir.AffineMap.selecting(rank, view.kept_dims).results
    map = ir.AffineMap.of(rank, [each.substitute(kept, ()) for each in op.permutation_map.results])
    op.update(base=view.source, indices=_source_indices(rw, view, op.indices), permutation_map=map)
    return True


@RULES.add(memref.SubView)
def _subview_of_subview(op: memref.SubView, rw: Rewriter) -> Outcome:
    if not isinstance(outer := op.source.owner, memref.SubView):
        return None
    dropped = outer.dropped_dims | {outer.kept_dims[dim] for dim in op.dropped_dims}
    box = outer.whole_box(rw, op.box)
    if overrun_dim(outer.source_type.shape, box) is not None:
        return None  # The merged subview would be statically out of bounds, and not verify.
    view = rw(memref.SubView.build(outer.source, *box, dropped=dropped))
    return view if view.type is op.type else memref.Cast(view, op.type)


@define_pass("fold-memref-alias-ops")
def fold_aliases(root: ir.Op) -> None:
    """Make loads, stores and subviews of a view go straight to the buffer under it."""
    apply_greedily(root, RULES)
