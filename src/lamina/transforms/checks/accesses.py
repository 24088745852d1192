"""`check-accesses`: assertions that indices and slices are in bounds."""

from collections.abc import Sequence
from typing import Any

from lamina import ir
from lamina.build.assertions import IN_BOUNDS, insert_check
from lamina.build.loops import Values, for_each_index
from lamina.dialects import affine, arith, memref, scf, tensor, ub, vector
from lamina.dialects._shaped.extents import DimQuery, rank, ranked
from lamina.dialects._shaped.slices import Subset
from lamina.dialects.vector.base import Dim, dims_of
from lamina.ranges.bounds import Expr
from lamina.rewrite import define_pass
from lamina.spec import FunctionLike, LoopLike, as_value, constant, symbol_references
from lamina.transforms.checks.checker import Checker, standing_for
from lamina.transforms.checks.lanes import check_gather, check_lanes, fault_in
from lamina.transforms.checks.lifetimes import misuses
from lamina.transforms.checks.rules import Rules, checked
from lamina.transforms.checks.shapes import ONE, ZERO, same_shapes

_RULES, _ACROSS_ROWS = Rules("values"), Rules("values")
rule = _RULES.add


@rule(memref.Load, memref.Store, memref.AtomicRMW, memref.GenericAtomicRMW)
def _buffer_element(op: memref.Load, c: Checker) -> None:
    _check_element(c, op.memref, c.bounds.exprs(op.indices))


@rule(tensor.Extract, tensor.Insert)
def _tensor_element(op: tensor.Extract | tensor.Insert, c: Checker) -> None:
    whole = op.tensor if isinstance(op, tensor.Extract) else op.dest
    _check_element(c, whole, c.bounds.exprs(op.indices))


def _check_element(c: Checker, whole: ir.Value, indices: Sequence[Expr]) -> None:
    for dim, index in enumerate(indices):
        c.within(index, c.bounds.size(whole, dim), fault_in(dim))


@rule(affine.Load, affine.Store, affine.VectorLoad, affine.VectorStore)
def _affine(op: Any, c: Checker) -> None:
    is_vector = isinstance(op, affine.VectorLoad | affine.VectorStore)
    lanes = dims_of((op.results or op.operands)[0].type) if is_vector else []
    check_lanes(c, op.memref, c.bounds.results(op.subscripts), _trailing(op.memref, lanes))


def _trailing(base: ir.Value, lanes: Sequence[Dim]) -> dict[int, Dim]:
    """Map the base's trailing dimensions to the vector's, unless its elements are vectors."""
    type = ranked(base)
    if isinstance(type.element_type, ir.VectorType):
        return {}
    return dict(reversed(list(zip(reversed(range(type.rank)), reversed(lanes), strict=False))))


@rule(vector.Access)
def _vector(op: Any, c: Checker) -> None:
    holder, starts = op.parent_op, c.bounds.exprs(op.indices)
    masks = [getattr(op, "mask", None), holder.mask if isinstance(holder, vector.Mask) else None]
    mask = c.b(arith.AndI(*masks)) if all(masks) else masks[0] or masks[1]
    lanes = dims_of(op.vector_type)
    if isinstance(op, vector.Gather | vector.Scatter):
        assert mask is not None
        check_gather(c, op.base, starts, op.offsets, mask)
    elif isinstance(op, vector.TransferRead | vector.TransferWrite):
        dims = op.permutation_map.positions
        along = {dim: lanes[at] for at, dim in enumerate(dims) if dim is not None}
        clipped = {dim for dim, fits in zip(dims, op.in_bounds, strict=True) if not fits}
        check_lanes(c, op.base, starts, dict(sorted(along.items())), mask, clipped)
    elif mask is None or len(lanes) <= max(1, len(starts)):  # The lowering rejects any other case.
        if isinstance(op, vector.ExpandLoad | vector.CompressStore) and mask and len(lanes) == 1:
            ones = arith.convert(c.b, mask, ir.with_element_type(mask.type, ir.I64), unsigned=True)
            count = arith.convert(c.b, c.b(vector.Reduction("add", ones)), ir.INDEX)
            mask = c.b(vector.CreateMask([count], mask.type))
        check_lanes(c, op.base, starts, _trailing(op.base, lanes), mask)


@rule(Subset)
def _slice(op: Subset, c: Checker) -> None:
    offsets, sizes, strides = map(c.bounds.exprs, op.box)
    empty = [(size, ZERO) for size in sizes]
    for dim, (offset, size, stride) in enumerate(zip(offsets, sizes, strides, strict=True)):
        end, fault = c.bounds.size(op.whole, dim), f"out-of-bounds slice in dimension {dim}"
        c.within(offset, end, fault, empty)
        # Bound the stride, so that the product below cannot overflow.
        if not isinstance(stride, ir.AffineConstant):
            c.within(offset + stride, end, fault, [*empty, (size, ONE)])
        if size != ONE:
            c.within(offset + (size - 1) * stride, end, fault, empty)


@rule(memref.View)
def _view(op: memref.View, c: Checker) -> None:
    element = ranked(op.result).element_type
    if not isinstance(element, ir.IntegralType | ir.FloatType):
        return
    length = ir.as_expr(-(-ir.bit_width(element) // 8))
    for size in c.bounds.exprs(op.result_sizes):
        length *= size
    shift, end = c.bounds.expr(op.byte_shift), c.bounds.size(op.source, 0)
    for byte in (shift, shift + length - 1):
        c.within(byte, end, "out-of-bounds view", [(length, ZERO)])


def _is_called(function: Any) -> bool:
    """Whether the module refers to the function, in which case an argument may be a view."""
    references = (each for op in function.parent_op.walk() for each in symbol_references(op))
    return any(reference.root == function.sym_name for reference in references)


@rule(memref.ReinterpretCast)
def _reinterpretation(op: memref.ReinterpretCast, c: Checker) -> None:
    """Check that the view lies within its source, if the source is a whole allocation.

    Any other source sets no limit, since a `reinterpret_cast` may reach past the end of a view.
    """
    source, holder = op.source, op.source.block.parent_op
    is_argument = not source.op and isinstance(holder, FunctionLike) and holder.is_public
    is_whole = isinstance(source.op, memref.AllocLike | memref.GetGlobal) or (
        is_argument and source.block.is_entry and (len(op.operands) > 1 or not _is_called(holder))
    )
    if not is_whole or not isinstance(source.type, ir.MemRefType) or source.type.layout:
        return
    (offset,), sizes, strides = map(c.bounds.exprs, op.box)
    total, empty = ONE, [(size, ZERO) for size in sizes]
    for size in c.bounds.sizes(source):
        total *= size
    reaches = [(size - 1) * stride for size, stride in zip(sizes, strides, strict=True)]
    for corner in (ZERO, *reaches, sum(reaches, ZERO)):
        c.within(offset + corner, total, "out-of-bounds view", empty)


@rule(memref.Load, memref.Store, vector.Access)
def _alignment(op: Any, c: Checker) -> None:
    """Drop the access's alignment, since a caller's array is only as aligned as its elements.

    Assuming no more than that costs nothing.
    """
    if getattr(op, "alignment", None):
        op.update(alignment=None)


@rule(ub.Unreachable)
def _unreachable(op: ub.Unreachable, c: Checker) -> None:
    insert_check(c.b, constant(c.b, 0, ir.I1), "this op must not be reached")


@rule(memref.Copy)
def _copy(op: memref.Copy, c: Checker) -> None:
    c.subject = "sizes"
    same_shapes(c, op.source, op.target, "the copy")


@rule(DimQuery)
def _dimension(op: DimQuery, c: Checker) -> None:
    source, dim = op.operands
    c.within(c.bounds.expr(dim), c.bounds.expr(rank(c.b, source)), "there is no such dimension")


@rule(scf.For, scf.Parallel, scf.Forall)
def _steps(op: LoopLike, c: Checker) -> None:
    if getattr(op, "is_unsigned", False) or any(
        ir.bit_width(v.type) > 64 for v in op.induction_vars
    ):
        return
    for first, end, step in map(c.bounds.exprs, op.bounds or ()):
        c.at_most(ONE, step, "a loop's step must be positive", [(end, first)])


@rule(tensor.Gather, tensor.Scatter)
def _coordinates(op: tensor.Gather | tensor.Scatter, c: Checker) -> None:
    is_gather = isinstance(op, tensor.Gather)
    dims = op.gather_dims if isinstance(op, tensor.Gather) else op.scatter_dims
    ends = tensor.sizes(c.b, op.operands[0 if is_gather else 1])

    def check(b: ir.Builder, at: Values) -> None:
        for number, dim in enumerate(dims):
            given = b(tensor.Extract(op.indices, [*at, constant(b, number)]))
            index = arith.convert(b, given, ir.INDEX)
            insert_check(b, b(arith.CmpI("ult", index, as_value(b, ends[dim]))), fault_in(dim))

    for_each_index(c.b, tensor.sizes(c.b, op.indices)[:-1], check)


@_ACROSS_ROWS.add(vector.Transfer)
def _linear_transfer(op: vector.Transfer, c: Checker) -> None:
    type, steps = op.base.type, op.permutation_map.positions
    if op.mask or isinstance(op.parent_op, vector.Mask) or not all(op.in_bounds):
        return
    if not isinstance(type, ir.MemRefType) or type.layout or op.vector_type.is_scalable:
        return
    lanes, first, last, end = dict(zip(steps, op.vector_type.shape, strict=False)), ZERO, ZERO, ONE
    for dim, (index, size) in enumerate(
        zip(c.bounds.exprs(op.indices), c.bounds.sizes(op.base), strict=True)
    ):
        first, last = first * size + index, last * size + index + (lanes.get(dim, 1) - 1)
        end *= size
    for place in first, last:
        c.within(place, end, "out-of-bounds index")
    ir.set_attr(op, IN_BOUNDS, ir.UNIT)


@define_pass("check-accesses")
def check_accesses(root: ir.Op, *, kernels: bool = False, across_rows: bool = False) -> None:
    """Insert assertions that indices and slices are in bounds, where that is not proved.

    An op with the attribute `lamina.in_bounds` is exempt, with all that is nested in it. So is GPU
    code, unless `kernels` is set. An evident misuse of a freed or constant buffer fails too. With
    `across-rows`, a transfer may run on into later rows of its buffer, as MLIR's tests do.
    """
    for op, fault in misuses(root, list(checked(root.walk(), kernels))):
        b = ir.Builder(standing_for(op).block, standing_for(op), op.loc)
        insert_check(b, constant(b, 0, ir.I1), fault)
    if across_rows:
        _ACROSS_ROWS.apply(root, kernels)
    _RULES.apply(root, kernels)
