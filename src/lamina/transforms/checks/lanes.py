"""Bounds checks for vector accesses. A lane that is masked off may be out of bounds."""

from collections.abc import Container, Mapping, Sequence

from lamina import ir
from lamina.build.assertions import insert_check
from lamina.dialects import affine, arith, vector
from lamina.dialects.vector.base import Dim, dims_of, vector_of
from lamina.ranges.bounds import Expr
from lamina.spec import Index, constant
from lamina.transforms.checks.checker import Checker, Claim
from lamina.transforms.checks.shapes import ONE, ZERO

#: Stands in for the size of a dimension in which a transfer itself masks out-of-bounds lanes.
_NO_END = ir.as_expr(2**63 - 1)


def fault_in(dim: int) -> str:
    return f"out-of-bounds index in dimension {dim}"


def _counts(b: ir.Builder, mask: ir.Value | None, widths: list[Index]) -> list[Index] | None:
    """Return the number of active lanes in each dimension, or None if they may not be a prefix."""
    if mask is None or vector.uniform_mask(mask):
        return widths
    if isinstance(op := mask.op, vector.CreateMask):
        pairs = zip(op.bounds, widths or [1], strict=True)
        return [affine.minimum(b, ir.affine_dims(2), *pair) for pair in pairs]
    if isinstance(op, vector.ConstantMask) and not vector.type_of(mask).is_scalable:
        return list(op.mask_dim_sizes)
    return None


def _along(b: ir.Builder, mask: ir.Value, dim: int) -> ir.Value:
    """Reduce a mask to one dimension, with a position active if any of its lanes is."""
    dims = dims_of(mask.type)
    if len(dims) < 2:
        return mask if dims else b(vector.Broadcast(mask, ir.VectorType((1,), ir.I1)))
    none, others = constant(b, 0, vector_of([dims[dim]], ir.I1)), {*range(len(dims))} - {dim}
    return b(vector.MultiReduction("or", mask, none, sorted(others), none.type))


def _check_active(
    c: Checker, mask: ir.Value, offsets: ir.Value, start: Expr, end: Expr, fault: str
) -> None:
    """Assert that `start + offset` is below `end` in each active lane of a 1-D vector."""
    b, type = c.b, offsets.type
    starts, ends = (b(vector.Broadcast(c.value_of(b, expr), type)) for expr in (start, end))
    is_outside = b(arith.CmpI("uge", b(arith.AddI(starts, offsets)), ends))
    fails = b(vector.Reduction("or", b(arith.AndI(mask, is_outside))))
    insert_check(b, b(arith.XOrI(fails, constant(b, 1, ir.I1))), f"{fault}, in a vector's lane")


def check_lanes(
    c: Checker,
    base: ir.Value,
    starts: Sequence[Expr],
    along: Mapping[int, Dim],
    mask: ir.Value | None = None,
    clipped: Container[int | None] = (),
) -> None:
    """Check that the active lanes of a vector access are in bounds.

    `along` maps dimensions of the base to the vector dimensions that run along them, in the mask's
    order. In the `clipped` dimensions, the access itself masks lanes that are past the end.
    """
    b, bounds = c.b, c.bounds
    ends = [_NO_END if dim in clipped else end for dim, end in enumerate(bounds.sizes(base))]
    widths = [vector.extent(b, lanes) for lanes in along.values()]
    if (counts := _counts(b, mask, widths)) is not None:
        active = bounds.exprs(counts)
        lasts, idle = dict(zip(along, active, strict=False)), [(n, ZERO) for n in active]
        for dim, (start, end) in enumerate(zip(starts, ends, strict=True)):
            if end is _NO_END:
                c.at_most(ZERO, start, f"negative index in dimension {dim}", idle)
                continue
            for index in dict.fromkeys([start, start + lasts.get(dim, ONE) - 1]):
                c.within(index, end, fault_in(dim), idle)
        return
    assert mask is not None
    if vector.type_of(mask).is_scalable and len(along) > 1:
        return  # The lowering cannot reduce a scalable mask of several dimensions.
    reaches = dict(zip(along, bounds.exprs(widths), strict=True))
    for dim, (start, end) in enumerate(zip(starts, ends, strict=True)):
        last = start if end is _NO_END else start + reaches.get(dim, ONE) - 1
        if all(c.proves(Claim(index, "ult", end)) for index in (start, last)):
            continue
        row = _along(b, mask, list(along).index(dim) if dim in along else 0)
        type = ir.with_element_type(row.type, ir.INDEX)
        offsets = b(vector.Step(type)) if dim in along else constant(b, 0, type)
        _check_active(c, row, offsets, start, end, fault_in(dim))


def check_gather(
    c: Checker, base: ir.Value, starts: Sequence[Expr], offsets: ir.Value, mask: ir.Value
) -> None:
    """Check a gather or scatter by linearized position, since offsets may cross into other rows."""
    b, type = c.b, vector.type_of(offsets)
    if type.rank != 1:
        if any(type.scalable):
            return  # A scalable vector of several dimensions cannot be flattened to one.
        offsets, mask = (
            b(
                vector.ShapeCast(
                    each, ir.VectorType((type.element_count,), ir.element_type(each.type))
                )
            )
            for each in (offsets, mask)
        )
    offsets = arith.convert(b, offsets, ir.with_element_type(offsets.type, ir.INDEX))
    start, end = ZERO, ONE
    for index, size in zip(starts, c.bounds.sizes(base), strict=True):
        start, end = start * size + index, end * size
    _check_active(c, mask, offsets, start, end, "out-of-bounds index")
