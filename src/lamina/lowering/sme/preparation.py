"""Rewrites ops on matrices in terms of the few kinds of op that can be lowered to tiles."""

from collections.abc import Sequence

from lamina import ir
from lamina.analysis.effects import is_dead
from lamina.build.loops import Values, loop_nest
from lamina.dialects import arith, vector
from lamina.dialects.vector.base import dims_of
from lamina.lowering.sme.grids import matrix_types, scaled
from lamina.rewrite import Outcome, Rewriter, RuleSet, convert, replace
from lamina.spec import Index, as_value, constant, folded
from lamina.transforms.vector.accesses import BLOCK_ACCESSES, as_transfer
from lamina.transforms.vector.masks import unwrap_masked_transfers

_RULES = RuleSet()
_RULES.add(*BLOCK_ACCESSES)(as_transfer)


@_RULES.add(vector.Print)
def _print_rows(op: vector.Print, rw: Rewriter) -> Outcome:
    """Print each row of a matrix as a vector of its own, as MLIR does."""
    matrix = op.operands[0]

    def trip(b: ir.Builder, at: Sequence[Index], *_: Values) -> Values:
        b.insert(vector.Print(b(vector.Extract.build(matrix, at)), op.punctuation))
        return ()

    count, is_scalable = dims_of(matrix.type)[0]
    if is_scalable:
        return loop_nest(rw, [(0, scaled(rw, count), 1)], trip)
    for index in range(count):
        trip(rw, [index])
    return []


class _Contraction:
    """Lowers a vector.contract to one update of the whole result for each step of the reduction."""

    def __init__(self, op: vector.Contract, mask: ir.Value | None, b: ir.Builder) -> None:
        self.op, self.dims = op, op.loop_dims
        *self.loops, self.kept = op.operand_loops
        self.reduced = [loop for loop in sorted(self.dims) if loop not in self.kept]
        values = [op.lhs, op.rhs]
        if mask:
            values, self.loops = [*values, mask], [*self.loops, tuple(sorted(self.dims))]
        self.values = [
            vector.transposed(
                b, value, [own.index(n) for n in (*self.reduced, *self.kept) if n in own]
            )
            for value, own in zip(values, self.loops, strict=True)
        ]

    def reduce(self, b: ir.Builder, total: ir.Value, at: Sequence[Index] = ()) -> ir.Value:
        if len(at) == len(self.reduced):
            return self._update(b, total, dict(zip(self.reduced, at, strict=True)))
        count, is_scalable = self.dims[self.reduced[len(at)]]
        if is_scalable:
            return loop_nest(
                b,
                [(0, scaled(b, count), 1)],
                lambda b, index, totals: [self.reduce(b, totals[0], [*at, *index])],
                [total],
            )[0]
        for index in range(count):
            total = self.reduce(b, total, [*at, index])
        return total

    def _update(self, b: ir.Builder, total: ir.Value, at: dict[int, Index]) -> ir.Value:
        parts = [
            folded(b, vector.Extract.build(value, [at[n] for n in self.reduced if n in own]))
            for value, own in zip(self.values, self.loops, strict=True)
        ]
        parts[:2] = (arith.convert(b, factor, total.type) for factor in parts[:2])
        rests = [[loop for loop in self.kept if loop in own] for own in self.loops]
        is_outer = sorted(rests[:2]) == [[loop] for loop in sorted(self.kept)]
        if is_outer and all(self.dims[loop].is_scalable for loop in self.kept):
            lhs, rhs = parts[:2] if rests[0][0] == self.kept[0] else parts[1::-1]
            product = vector.OuterProduct(lhs, rhs, total, self.op.kind)
            return b(vector.Mask.build(parts[2], product) if parts[2:] else product)
        x, y, *active = (
            vector.spread(b, part, rest, self.kept, self.dims)
            for part, rest in zip(parts, rests, strict=True)
        )
        updated = vector.combine(b, self.op.kind, vector.combine(b, "mul", x, y), total)
        return b(arith.Select(active[0], updated, total)) if active else updated


@_RULES.add(vector.Contract, vector.Mask)
def _contract(op: vector.Contract | vector.Mask, rw: Rewriter) -> Outcome:
    inner, mask = (op.masked, op.mask) if isinstance(op, vector.Mask) else (op, None)
    assert isinstance(inner, vector.Contract)
    return _Contraction(inner, mask, rw).reduce(rw, inner.acc)


def _is_rewritten(op: ir.Op) -> bool:
    if isinstance(op, vector.Mask):
        return isinstance(op.masked, vector.Contract) and bool(matrix_types(op))
    return bool(_RULES.for_class(type(op)) and matrix_types(op))


def box_of(mask: ir.Value) -> Values | None:
    """Return the bounds of a mask that is a box, or else None.

    A box is true exactly in a rectangle at the origin. `prepare` turns such masks into
    vector.create_mask ops, so it must have run.
    """
    return mask.op.bounds if isinstance(mask.op, vector.CreateMask) else None


def _bounds(b: ir.Builder, op: ir.Op) -> Values | None:
    """Return the bounds of the mask that `op` produces, or None if it is not known to be a box."""
    type, boxes = vector.type_of(op.results[0]), [box_of(value) for value in op.operands]
    if isinstance(op, vector.ConstantMask | arith.Constant):
        uniform = [size * bool(vector.uniform_mask(op.result)) for size in type.shape]
        sizes = op.mask_dim_sizes if isinstance(op, vector.ConstantMask) else uniform
        pairs = zip(sizes, type.scalable, strict=True)
        return [
            scaled(b, size) if is_scalable else constant(b, size) for size, is_scalable in pairs
        ]
    if not boxes or (box := boxes[0]) is None:
        return None
    if isinstance(op, vector.Transpose):
        return [box[dim] for dim in op.permutation]
    if isinstance(op, arith.AndI) and boxes[1]:
        return [folded(b, arith.MinSI(*pair)) for pair in zip(box, boxes[1], strict=True)]
    if isinstance(op, vector.Extract) and not op.is_poisoned:
        first, *rest = box[len(op.position) :]
        for index, bound in zip(op.position, box, strict=False):
            is_inside = folded(b, arith.CmpI("slt", as_value(b, index), bound))
            first = folded(b, arith.Select(is_inside, first, constant(b, 0)))
        return [first, *rest]
    return None


def erase_dead(root: ir.Op) -> None:
    for op in reversed(root.walk()):
        if matrix_types(op) and is_dead(op):
            ir.edit.erase(op)


def prepare(root: ir.Op) -> None:
    """Simplify the ops on matrices, and turn each mask that is a box into vector.create_mask."""
    unwrap_masked_transfers(root)
    convert(root, _RULES, is_illegal=_is_rewritten)
    for op in root.walk():
        type = op.results[0].type if len(op.results) == 1 else None
        is_mask = isinstance(type, ir.VectorType) and type.element_type is ir.I1 and type.rank > 0
        if is_mask and matrix_types(op) and (bounds := _bounds(ir.Builder.before(op), op)):
            replace(op, vector.CreateMask(bounds, type))
    erase_dead(root)
