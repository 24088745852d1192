"""Vectorizing a loop by running several of its iterations as lanes.

The operations on each element keep their order.
"""

from collections.abc import Sequence

from lamina import ir
from lamina.analysis.effects import has_no_effects
from lamina.build.loops import stop_carrying
from lamina.build.neutral import neutral
from lamina.dialects import affine, arith, vector
from lamina.ranges.accesses import Subscripts
from lamina.ranges.dependences import MayAlias
from lamina.spec import Elementwise, constant
from lamina.transforms.affine.jamming import lockstep_dependence
from lamina.transforms.affine.nests import erase_unused, refuse_if, split_whole_steps, value_of
from lamina.transforms.linalg.vectorization import COMBINING_KINDS


def reductions_of(loop: affine.For) -> list[arith.Binary]:
    """Return the combiner op of each loop-carried value. Refuse if one is not a reduction."""
    found = []
    for total, updated in zip(loop.iter_args, loop.yielded, strict=True):
        op = updated.op
        is_plain = total.has_one_use and updated.has_one_use and type(op) in COMBINING_KINDS
        if not is_plain or not isinstance(op, arith.Binary) or total not in op.operands:
            raise ir.Refusal("the loop carries a value that is no plain reduction", loop.loc)
        found.append(op)
    return found


class _Lanes:
    """Adds a leading dimension to each value, scalar or vector, that varies with the loop."""

    def __init__(self, loop: affine.For, count: int) -> None:
        self.loop, self._count, self._indices = loop, count, Subscripts()
        self.vectors: dict[ir.Value, ir.Value] = {}
        self._replaced: list[ir.Op] = []

    def type(self, old: ir.Type) -> ir.VectorType:
        element, shape = ir.element_type(old), old.shape if isinstance(old, ir.VectorType) else ()
        is_number = isinstance(element, ir.IntegralType | ir.FloatType) and element.bits
        if not is_number or not (
            old is element or (isinstance(old, ir.VectorType) and not old.is_scalable)
        ):
            raise ir.Refusal(f"there are no vectors of {old}", self.loop.loc)
        return ir.VectorType((self._count, *shape), element)

    def _step(self, value: ir.Value) -> int | None:
        """Return how far an index moves from lane to lane, if that is a constant."""
        if value.type is not ir.INDEX:
            return None if value in self.vectors else 0
        return self._step_of(self._indices.expr(value))

    def _step_of(self, expr: ir.AffineExpr) -> int | None:
        if any(self._indices.values[dim] in self.vectors for dim in expr.dims):
            return None
        return self._indices.step_of(expr, self.loop.induction_var)

    def _varies(self, value: ir.Value) -> bool:
        return value in self.vectors or self._step(value) != 0

    def of(self, b: ir.Builder, value: ir.Value) -> ir.Value:
        if value in self.vectors:
            return self.vectors[value]
        if (step := self._step(value)) is None:
            raise ir.Refusal("an index is not linear in the loop's variable", b.loc)
        spread = b(vector.Broadcast(value, type := self.type(value.type)))
        if not step:
            return spread
        steps = ir.DenseAttr.of(type, range(0, step * self._count, step))
        return b(arith.AddI(spread, constant(b, steps, type)))

    def _place(
        self, op: ir.Op
    ) -> tuple[ir.Value, list[ir.AffineExpr], list[int | None], int | None]:
        """Return an access's buffer, its subscripts, and the buffer dimensions that it runs along.

        Those are the dimensions of its existing lanes, and then that of the new lanes, which is
        None if the access does not move with the loop.
        """
        if isinstance(op, affine.Load | affine.Store):
            buffer, exprs, dims = (
                op.memref,
                self._indices.results(op.subscripts),
                list[int | None](),
            )
        else:
            assert isinstance(op, vector.TransferRead | vector.TransferWrite)
            buffer, exprs = op.base, [*map(self._indices.expr, op.indices)]
            dims = [*op.permutation_map.positions]
            if op.mask or not all(op.in_bounds) or not ir.is_memref(buffer.type):
                raise ir.Refusal("a transfer may be partial", op.loc)
        moving = {dim: step for dim, step in enumerate(map(self._step_of, exprs)) if step != 0}
        if [*moving.values()] not in ([], [1], [-1]) or not moving.keys().isdisjoint(dims):
            raise ir.Refusal(
                "an access does not move along one dimension, element by element", op.loc
            )
        if isinstance(ir.element_type(buffer.type), ir.VectorType):
            raise ir.Refusal("a buffer holds vectors", op.loc)
        return buffer, exprs, dims, next(iter(moving), None)

    def _access(self, b: ir.Builder, op: ir.Op) -> None:
        buffer, exprs, dims, dim = self._place(op)
        if dim is None:
            # All lanes write the same element, so only the last lane's value remains.
            if not op.results and self._varies(op.operands[0]):
                last = vector.Extract.build(self.of(b, op.operands[0]), [self._count - 1])
                ir.edit.set_operand(op, 0, b(last))
            return
        if is_reversed := self._step_of(exprs[dim]) == -1:
            exprs[dim] -= self._count - 1

        def in_order(lanes: ir.Value) -> ir.Value:
            order = range(self._count)[::-1]
            return b(vector.Shuffle(lanes, lanes, order)) if is_reversed else lanes

        at = [value_of(b, self._indices, expr) for expr in exprs]
        results = [0 if each is None else ir.AffineDim(each) for each in (dim, *dims)]
        layout = ir.AffineMap.of(len(at), results), [True] * len(results)
        if op.results:
            type = self.type(op.results[0].type)
            padding = constant(b, 0, type.element_type)
            read = vector.TransferRead.build(buffer, at, type, padding, *layout)
            self.vectors[op.results[0]] = in_order(b(read))
        else:
            written = in_order(self.of(b, op.operands[0]))
            b.insert(vector.TransferWrite.build(written, buffer, at, *layout))
        self._replaced.append(op)

    def carry(self, loop: affine.For, inits: Sequence[ir.Value]) -> affine.For:
        """Add a carried vector, starting at `inits`, for each value that a loop carries."""
        count = len(inits)
        if count:
            loop = loop.with_extra_values([value.type for value in inits], inits)
            for values in loop.iter_args, loop.results:
                self.vectors.update(zip(values[:count], values[count:], strict=True))
        return loop

    def finish(self, loop: affine.For) -> None:
        """Yield the vectors that `carry` added, and the original carried values unchanged."""
        end, count = loop.body.entry.terminator, len(loop.inits) // 2
        yielded = [self.of(ir.Builder.before(end), value) for value in end.operands]
        ir.edit.set_operands(end, [*loop.iter_args[:count], *yielded])

    def block(self, block: ir.Block) -> None:
        for op in block.ops[:-1]:
            b = ir.Builder.before(op)
            if isinstance(
                op, affine.Load | affine.Store | vector.TransferRead | vector.TransferWrite
            ):
                self._access(b, op)
            elif isinstance(op, affine.For):
                if any(self._varies(x) for bound in op.applications for x in bound.operands):
                    raise ir.Refusal("an inner loop's bounds vary with the lanes", op.loc)
                inner = self.carry(op, [self.of(b, value) for value in op.inits])
                self.block(inner.body.entry)
                self.finish(inner)
                self._replaced.append(inner)
            elif (
                isinstance(op, affine.If)
                and not op.results
                and not any(map(self._varies, op.operands))
            ):
                for inner_block in filter(None, (op.then_block, op.else_block)):
                    self.block(inner_block)
            else:
                self._compute(b, op)

    def _compute(self, b: ir.Builder, op: ir.Op) -> None:
        varies = any(map(self._varies, op.operands))
        if isinstance(op, affine.Apply) and not any(x in self.vectors for x in op.operands):
            return
        if not varies and not op.regions and has_no_effects(op):
            return
        is_lanewise = (
            isinstance(op, Elementwise)
            and len({getattr(t, "shape", ()) for t in op.operand_types}) == 1
        )
        if not is_lanewise or not has_no_effects(op):
            raise ir.Refusal(f"'{op.name}' has no form on vectors", op.loc)
        if op.results[0].type is ir.INDEX and self._step(op.results[0]):
            return  # This is a linear index, which `of` turns into a vector on demand.
        operands, types = [self.of(b, x) for x in op.operands], [*map(self.type, op.result_types)]
        self.vectors.update(
            zip(op.results, b.insert(op.create(operands, types, op.attrs)).results, strict=True)
        )
        self._replaced.append(op)

    def erase_scalars(self) -> None:
        loops = [op for op in self._replaced if isinstance(op, affine.For)]
        for op in reversed(self._replaced):
            if not isinstance(op, affine.For) and not op.results:
                ir.edit.erase(op)
        for loop in loops:
            if loop.results:
                stop_carrying(loop, range(len(loop.inits) // 2))


def vectorize(
    loop: affine.For, count: int, may_alias: MayAlias
) -> tuple[affine.For, affine.For | None]:
    """Vectorize a loop by `count` lanes. Return the vector loop and the remainder loop, if any.

    The loop's own carried values are reduced lane by lane, which reassociates their terms.
    """
    combiners = reductions_of(loop)
    if loop.step != 1:
        raise ir.Refusal("the loop has a step", loop.loc)
    refuse_if(lockstep_dependence(loop, count, may_alias, is_op_by_op=True))
    block, rest = split_whole_steps(loop, count)
    b, lanes, kinds = ir.Builder.before(loop), _Lanes(loop, count), [*map(type, combiners)]
    if kinds:
        starts = [
            neutral(b, kind, lanes.type(x.type)) for kind, x in zip(kinds, loop.inits, strict=True)
        ]
        loop = lanes.loop = lanes.carry(loop, starts)
    lanes.block(block)
    if kinds:
        lanes.finish(loop)
        b = ir.Builder.after(loop)
        for kind, start, old in zip(kinds, loop.inits, loop.results, strict=False):
            ir.replace_uses(
                old, b(vector.Reduction(COMBINING_KINDS[kind], lanes.vectors[old], start))
            )
    lanes.erase_scalars()
    if kinds:
        loop = stop_carrying(loop, range(len(kinds)))  # type: ignore[assignment]
    erase_unused(loop)
    return loop, rest
