"""Forming contractions from reductions, and taking them apart into outer products."""

from collections.abc import Sequence

from lamina import ir
from lamina.dialects import arith, vector
from lamina.dialects.vector.base import dims_of, shape_of
from lamina.rewrite import Outcome, Rewriter, RuleSet

REDUCTIONS_TO_CONTRACTIONS, FOLD_EXTENSIONS, TO_OUTER_PRODUCTS = RuleSet(), RuleSet(), RuleSet()
TO_DOT_PRODUCTS = RuleSet()


def _unwrapped(op: ir.Op) -> tuple[ir.Op | None, ir.Value | None]:
    """Return a `vector.mask`'s inner op and mask, or an unmasked op and None.

    An op inside a `vector.mask` gives two Nones, since it is matched through that parent.
    """
    if isinstance(op, vector.Mask):
        return op.masked, op.mask
    return None if isinstance(op.parent_op, vector.Mask) else op, None


def _masked(op: vector.Contract | vector.OuterProduct, mask: ir.Value | None) -> ir.Op:
    return vector.Mask.build(mask, op) if mask else op


def _contract(
    operands: Sequence[ir.Value],
    loops: Sequence[Sequence[int]],
    iterators: Sequence[str],
    kind: str,
) -> vector.Contract | None:
    lhs, rhs, _ = map(set, loops)
    reduced = {loop for loop, iterator in enumerate(iterators) if iterator == "reduction"}
    if not reduced or not reduced <= lhs & rhs or len(lhs | rhs) < len(iterators):
        return None
    maps = [ir.AffineMap.selecting(len(iterators), own) for own in loops]
    return vector.Contract.build(operands[0], operands[1], operands[2], maps, iterators, kind)


@REDUCTIONS_TO_CONTRACTIONS.add(vector.MultiReduction, vector.Mask)
def _sum_of_products(op: ir.Op, rw: Rewriter) -> Outcome:
    total, mask = _unwrapped(op)
    if not isinstance(total, vector.MultiReduction) or total.kind != "add":
        return None
    if not isinstance(product := total.source.op, arith.MulF | arith.MulI):
        return None
    loops = range(len(shape_of(total.source.type)))
    iterators = ["parallel" if loop in total.kept_dims else "reduction" for loop in loops]
    new = _contract(
        [*product.operands, total.acc], [loops, loops, total.kept_dims], iterators, "add"
    )
    return new and _masked(new, mask)


@REDUCTIONS_TO_CONTRACTIONS.add(vector.Contract, vector.Mask)
def _absorb_rearrangement(op: ir.Op, rw: Rewriter) -> Outcome:
    """Fold a transpose or a broadcast of a factor into the contraction's indexing maps."""
    old, mask = _unwrapped(op)
    if not isinstance(old, vector.Contract):
        return None
    for side in (0, 1):
        operands, loops = list(old.operands), old.operand_loops
        match maker := operands[side].op:
            case vector.Transpose():
                along = dict(zip(maker.permutation, loops[side], strict=True))
                loops[side] = tuple(along[dim] for dim in sorted(along))
            case vector.Broadcast() if kept := dims_of(maker.source.type):
                if kept != dims_of(maker.result.type)[-len(kept) :]:
                    continue
                loops[side] = loops[side][-len(kept) :]
            case _:
                continue
        operands[side] = maker.operands[0]
        if new := _contract(operands, loops, old.iterator_types, old.kind):
            return _masked(new, mask)
    return None


@FOLD_EXTENSIONS.add(vector.Contract)
def _absorb_extensions(op: vector.Contract, rw: Rewriter) -> Outcome:
    lhs, rhs = op.lhs.op, op.rhs.op
    if not isinstance(lhs, arith.ExtF | arith.ExtSI) or type(rhs) is not type(lhs):
        return None
    narrow = lhs.operands[0], rhs.operands[0]
    if len({ir.element_type(value.type) for value in narrow}) > 1:
        return None
    op.update(lhs=narrow[0], rhs=narrow[1])
    return True


@TO_OUTER_PRODUCTS.add(vector.Contract, vector.Mask)
def _outer_products(op: ir.Op, rw: Rewriter) -> Outcome:
    """Rewrite a matrix-matrix or matrix-vector product as one outer product per reduction step."""
    old, mask = _unwrapped(op)
    if not isinstance(old, vector.Contract):
        return None
    (*own, kept), dims = old.operand_loops, old.loop_dims
    reduced = [loop for loop in dims if loop not in kept]
    if len(reduced) != 1 or len(kept) not in (1, 2) or dims[reduced[0]].is_scalable:
        return None
    sides = [0, 1] if kept[0] in own[0] else [1, 0]
    wanted = [(*reduced, kept[0]), (*reduced, *kept[1:])]
    if any({*own[side]} != {*loops} for side, loops in zip(sides, wanted, strict=True)):
        return None
    if [dims[loop].is_scalable for loop in kept] == [True, False]:
        return None

    def reordered(value: ir.Value, has: Sequence[int], loops: Sequence[int]) -> ir.Value:
        order = [has.index(loop) for loop in loops]
        return value if order == sorted(order) else rw(vector.Transpose(value, order))

    factors = [
        reordered(arith.convert(rw, old.operands[side], old.acc.type), own[side], loops)
        for side, loops in zip(sides, wanted, strict=True)
    ]
    mask, total = mask and reordered(mask, sorted(dims), [*reduced, *kept]), old.acc
    for step in range(dims[reduced[0]].size):
        lhs, rhs = (rw(vector.Extract.build(factor, [step])) for factor in factors)
        active = mask and rw(vector.Extract.build(mask, [step]))
        total = rw(_masked(vector.OuterProduct(lhs, rhs, total, old.kind), active))
    return total


def form_contractions(ops: Sequence[ir.Op]) -> None:
    """Rewrite sums of products as contractions, and fold in transposed or broadcast factors."""
    for op in ops:
        while not op.is_erased and isinstance(
            op, vector.MultiReduction | vector.Contract | vector.Mask
        ):
            rw = Rewriter.before(op)
            new = _sum_of_products(op, rw) or _absorb_rearrangement(op, rw)
            if not isinstance(new, ir.Op):
                break
            rw.replace(op, new)
            op = new


@TO_DOT_PRODUCTS.add(vector.Contract)
def _dot_products(op: vector.Contract, rw: Rewriter) -> Outcome:
    """Multiply over all loops, with the summed ones last, and reduce each row."""
    dims, (*inputs, kept) = op.loop_dims, op.operand_loops
    if (
        isinstance(op.parent_op, vector.Mask)
        or op.kind != "add"
        or (not kept and op.acc.type is not ir.element_type(op.acc.type))
    ):
        return None
    loops = [*kept, *(loop for loop in sorted(dims) if loop not in kept)]
    x, y = (
        vector.spread(rw, arith.convert(rw, value, op.acc.type), own, loops, dims)
        for value, own in zip(op.operands, inputs, strict=False)
    )
    products = vector.multiply_into(rw, "add", x, y, None)
    return vector.MultiReduction("add", products, op.acc, range(len(kept), len(loops)))
