"""Rewrites a small structured op as transfers and arithmetic on whole vectors."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from lamina import ir
from lamina.analysis.effects import has_no_effects, is_pure
from lamina.dialects import affine, arith, func, linalg, memref, tensor, vector
from lamina.dialects.affine.expansion import expand_all, extreme
from lamina.ir.affine_linear import ONE, linear_form
from lamina.rewrite import define_pass, replace
from lamina.spec import Elementwise, Index, constant

COMBINING_KINDS: dict[type[ir.Op], str] = {
    arith.AddF: "add",
    arith.AddI: "add",
    arith.MulF: "mul",
    arith.MulI: "mul",
    arith.AndI: "and",
    arith.OrI: "or",
    arith.XOrI: "xor",
    arith.MaxSI: "maxsi",
    arith.MinSI: "minsi",
    arith.MaxUI: "maxui",
    arith.MinUI: "minui",
    arith.MaximumF: "maximumf",
    arith.MinimumF: "minimumf",
    arith.MaxNumF: "maxnumf",
    arith.MinNumF: "minnumf",
}
_PRODUCT_OF_SUM: dict[type[ir.Op], type[ir.Op]] = {arith.AddF: arith.MulF, arith.AddI: arith.MulI}


def accumulation(op: linalg.Structured, output: int) -> tuple[ir.Op, ir.Value] | None:
    """Return an output's combiner op and the term that it adds, or None if it is not a reduction.

    The accumulator and its updated value may have no other uses.
    """
    block = op.body.entry
    total, updated = block.arguments[len(op.inputs) + output], block.terminator.operands[output]
    combiner = updated.op
    if combiner is None or type(combiner) not in COMBINING_KINDS or total not in combiner.operands:
        return None
    if not total.has_one_use or not updated.has_one_use:
        return None
    return combiner, combiner.operands[1 - combiner.operands.index(total)]


def summed_factors(op: linalg.Structured, output: int = 0) -> Sequence[ir.Value] | None:
    """Return `(a, b)` if the body adds `a * b` to the output, or else None."""
    combiner, term = accumulation(op, output) or (None, None)
    if combiner is None or term is None or term.op is None or term.block is not op.body.entry:
        return None
    is_product = type(term.op) is _PRODUCT_OF_SUM.get(type(combiner)) and term.has_one_use
    return term.op.operands if is_product else None


def vectorize(op: linalg.Structured, lanes: Mapping[int, int]) -> None:
    """Vectorize an op, with one vector dimension for each loop in `lanes`, in that order.

    All other loops must run once. A parallel loop may be shorter than its dimension, or dynamic if
    the caller knows that it is not longer. Reductions may be reassociated, and may fuse their
    multiplications and additions.
    """
    lanes = {loop: count for loop, count in lanes.items() if count > 1}
    for loop, size in enumerate(op.static_loop_sizes):
        count = lanes.get(loop, 1)
        may_idle = loop in lanes and op.iterator_types[loop] == "parallel"
        if size > count or (size != count and not may_idle):
            raise ir.Refusal(f"loop {loop} does not fit a vector of {count}", op.loc)
        is_safe = has_no_effects if size == count else is_pure
        if not all(map(is_safe, op.body.entry.ops)):
            raise ir.Refusal("the body is not safe to run on all lanes at once", op.loc)
    replace(op, Vectorizer(op, lanes).run())


def _expand_affine_ops(block: ir.Block) -> None:
    """Rewrite affine ops as arith ops, since only those accept vectors of indices."""
    for op in block.ops:
        if isinstance(op, affine.Apply | affine.Min | affine.Max):
            values = expand_all(b := ir.Builder.before(op), op.application)
            replace(op, extreme(b, values, greatest=isinstance(op, affine.Max)))


class Lanes(NamedTuple):
    """A value of the body for all iterations, as a vector over the loops that it varies along."""

    value: ir.Value
    loops: tuple[int, ...] = ()


class Vectorizer:
    """Inserts the vector form of an op. `run` returns the replacements for its results."""

    def __init__(self, op: linalg.Structured, lanes: Mapping[int, int]) -> None:
        self.op = op
        self.lanes = lanes
        self.b = ir.Builder.before(op)
        self.reduced = [loop for loop in lanes if op.iterator_types[loop] == "reduction"]
        self.known: dict[ir.Value, Lanes] = {}

    def run(self) -> list[ir.Value]:
        op, block = self.op, self.op.body.entry
        _expand_affine_ops(block)
        for index, argument in enumerate(block.arguments):
            if argument.is_used:
                self.known[argument] = self._read(index)
        # `_output` emits reductions itself, so the combiners vectorized here become dead code.
        for inner in block.ops[:-1]:
            self._compute(inner)
        values = [self._output(index) for index in range(len(op.outputs))]
        writes = [self._write(len(op.inputs) + i, value) for i, value in enumerate(values)]
        return [result for write in writes for result in write.results]

    def _of(self, value: ir.Value) -> Lanes:
        return self.known.get(value) or Lanes(value)

    def _type(self, element: ir.Type, loops: Sequence[int]) -> ir.VectorType:
        if not isinstance(element, ir.IntegralType | ir.FloatType):
            raise ir.Refusal(f"there are no vectors of {element}", self.op.loc)
        return ir.VectorType(tuple(self.lanes[loop] for loop in loops), element)

    def _ordered(self, loops: set[int]) -> tuple[int, ...]:
        return tuple(loop for loop in self.lanes if loop in loops)

    def _subscripts(self, operand: int) -> list[tuple[int | None, int, int]]:
        """Return each dimension's loop (or None), that loop's stride, and the offset."""
        subscripts: list[tuple[int | None, int, int]] = []
        for expr in self.op.indexing_maps[operand].results:
            terms = linear_form(self._within_lanes(expr))
            offset = terms.pop(ONE, 0)
            match list(terms.items()):
                case []:
                    subscripts.append((None, 1, offset))
                case [(ir.AffineDim(position=loop), stride)] if stride > 0 and all(
                    loop != other for other, _, _ in subscripts
                ):
                    subscripts.append((loop, stride, offset))
                case _:
                    raise ir.Refusal(f"cannot vectorize the subscript {expr}", self.op.loc)
        return subscripts

    def _within_lanes(self, expr: ir.AffineExpr) -> ir.AffineExpr:
        dims = ir.affine_dims(len(self.op.iterator_types))
        expr = expr.substitute([dim if loop in self.lanes else 0 for loop, dim in enumerate(dims)])
        match expr:
            case ir.AffineBinary(
                operator="mod" | "floordiv",
                lhs=ir.AffineDim(position=loop),
                rhs=ir.AffineConstant(value=block),
            ) if self.lanes[loop] <= block:
                return expr.lhs if expr.operator == "mod" else ir.AffineConstant(0)
        return expr

    def _access(
        self, operand: int
    ) -> tuple[ir.Value, list[ir.Value], tuple[int, ...], ir.AffineMap, list[bool]]:
        """Return the base, indices, loops, permutation map and in-bounds flags of a transfer."""
        base, subscripts = self.op.operands[operand], self._subscripts(operand)
        offsets = [offset for _, _, offset in subscripts]
        if any(stride != 1 for _, stride, _ in subscripts):
            base, offsets = self._strided_part(operand, subscripts), [0] * len(offsets)
        assert isinstance(base.type, ir.ShapedType)
        dim_of = {loop: dim for dim, (loop, _, _) in enumerate(subscripts) if loop is not None}
        loops, shape = self._ordered(set(dim_of)), base.type.shape
        extents = self.op.static_loop_sizes
        in_bounds = [
            extents[loop] == self.lanes[loop]
            or offsets[dim_of[loop]] + self.lanes[loop] <= shape[dim_of[loop]]
            for loop in loops
        ]
        permutation = ir.AffineMap.selecting(len(shape), (dim_of[loop] for loop in loops))
        return base, [constant(self.b, at) for at in offsets], loops, permutation, in_bounds

    def _strided_part(
        self, operand: int, subscripts: list[tuple[int | None, int, int]]
    ) -> ir.Value:
        base, extents = self.op.operands[operand], self.op.loop_sizes(self.b)
        if operand >= len(self.op.inputs):
            raise ir.Refusal("cannot vectorize a strided write", self.op.loc)
        loops, strides, offsets = zip(*subscripts, strict=True)
        sizes: list[Index] = [1 if loop is None else extents[loop] for loop in loops]
        slicer = tensor.ExtractSlice if ir.is_tensor(base.type) else memref.SubView
        return self.b(slicer.build(base, offsets, sizes, strides))

    def _read(self, operand: int) -> Lanes:
        value = self.op.operands[operand]
        element = self.op.body.entry.arguments[operand].type
        if value.type is element:
            return Lanes(value)
        base, indices, loops, permutation, in_bounds = self._access(operand)
        if not loops:
            reader = tensor.Extract if ir.is_tensor(base.type) else memref.Load
            return Lanes(self.b(reader(base, indices)))
        type, padding = self._type(element, loops), constant(self.b, 0, element)
        layout = permutation, in_bounds, self._transfer_mask(loops, permutation)
        return Lanes(
            self.b(vector.TransferRead.build(base, indices, type, padding, *layout)), loops
        )

    def _transfer_mask(self, loops: Sequence[int], permutation: ir.AffineMap) -> ir.Value | None:
        """Return no mask, since in this class all unused lanes lie outside the operands."""
        return None

    def _reduce(self, op: vector.Contract | vector.MultiReduction) -> ir.Value:
        return self.b(op)

    def _write(self, operand: int, lanes: Lanes) -> ir.Op:
        base, indices, loops, permutation, in_bounds = self._access(operand)
        parallel = {loop for loop in self.lanes if loop not in self.reduced}
        if set(loops) != parallel or any(self._is_padded(operand, loop) for loop in loops):
            raise ir.Refusal("the lanes do not map one to one onto an output", self.op.loc)
        if not loops:
            writer = tensor.Insert if ir.is_tensor(base.type) else memref.Store
            return self.b.insert(writer(lanes.value, base, indices))
        value, mask = self._spread(lanes, loops), self._transfer_mask(loops, permutation)
        return self.b.insert(
            vector.TransferWrite.build(value, base, indices, permutation, in_bounds, mask)
        )

    def _is_padded(self, operand: int, loop: int) -> bool:
        """Whether unused lanes could fall inside the operand."""
        is_full = self.op.static_loop_sizes[loop] == self.lanes[loop]
        return not is_full and loop not in self.op.indexing_maps[operand].positions

    def _spread(self, lanes: Lanes, loops: tuple[int, ...]) -> ir.Value:
        """Broadcast and transpose a value to a vector over `loops`, which include its own."""
        if lanes.loops == loops:
            return lanes.value
        stacked = (*(loop for loop in loops if loop not in lanes.loops), *lanes.loops)
        type = self._type(ir.element_type(lanes.value.type), stacked)
        value = self.b(vector.Broadcast(lanes.value, type))
        if stacked == loops:
            return value
        return self.b(vector.Transpose(value, [stacked.index(loop) for loop in loops]))

    def _compute(self, op: ir.Op) -> None:
        if isinstance(op, linalg.Index):
            loops = self._ordered({op.dim})
            index = (
                self.b(vector.Step(self._type(ir.INDEX, loops))) if loops else constant(self.b, 0)
            )
            self.known[op.results[0]] = Lanes(index, loops)
            return
        operands = [self._of(operand) for operand in op.operands]
        loops = self._ordered({loop for operand in operands for loop in operand.loops})
        if op.regions or (loops and not isinstance(op, Elementwise)):
            raise ir.Refusal(f"cannot vectorize {op.name}", op.loc)
        values = [self._spread(operand, loops) for operand in operands]
        types = [self._type(type, loops) if loops else type for type in op.result_types]
        new = self.b.insert(type(op).create(values, types, op.attrs))
        self.known.update(
            (old, Lanes(v, loops)) for old, v in zip(op.results, new.results, strict=True)
        )

    def _output(self, output: int) -> Lanes:
        op, block = self.op, self.op.body.entry
        factors = summed_factors(op, output) if "reduction" in op.iterator_types else None
        if factors:
            total = self.known[block.arguments[len(op.inputs) + output]]
            if product := self._add_products(total, *map(self._of, factors)):
                return Lanes(product, total.loops)
        if not self.reduced:
            return self._of(block.terminator.operands[output])
        if (found := accumulation(op, output)) is None:
            raise ir.Refusal("the body is not a plain reduction", op.loc)
        total, loops = self.known[block.arguments[len(op.inputs) + output]], tuple(self.lanes)
        if set(total.loops) & set(self.reduced):
            raise ir.Refusal("an output varies along a reduction loop", op.loc)
        reduction = vector.MultiReduction(
            kind=COMBINING_KINDS[type(found[0])],
            source=self._spread(self._of(found[1]), loops),
            acc=total.value,
            reduction_dims=[loops.index(loop) for loop in self.reduced],
        )
        return Lanes(self._reduce(reduction), total.loops)

    def _add_products(self, total: Lanes, a: Lanes, b: Lanes) -> ir.Value | None:
        loops = list(self.lanes)
        if self.reduced and set(self.reduced) <= set(a.loops) & set(b.loops):
            if set(loops) != {*a.loops, *b.loops}:
                return None
            maps = [
                ir.AffineMap.selecting(len(loops), map(loops.index, x.loops)) for x in (a, b, total)
            ]
            iterators = [self.op.iterator_types[loop] for loop in loops]
            factors = a.value, b.value
            return self._reduce(vector.Contract.build(*factors, total.value, maps, iterators))
        for lhs, rhs in ((a, b), (b, a)):
            is_outer = len(lhs.loops) == 1 and len(rhs.loops) <= 1
            if is_outer and lhs.loops + rhs.loops == total.loops and not self.reduced:
                return self.b(vector.OuterProduct(lhs.value, rhs.value, total.value))
        return None


@define_pass("linalg-vectorize", on=func.Func)
def vectorize_all(function: func.Func, *, max_elements: int = 4096) -> None:
    """Vectorize each structured op whose loops are static and have few enough iterations."""
    for op in function.collect(linalg.Structured):
        if 0 < ir.multiply_sizes(*op.static_loop_sizes) <= max_elements:
            with ir.Attempt():
                vectorize(op, dict(enumerate(op.static_loop_sizes)))
