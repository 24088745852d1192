"""Turns vectors far larger than any register file into buffers, and their ops into loops.

If such a vector is unrolled, LLVM's compile time is quadratic or worse in its size. Ops that are
connected by vector values are rewritten together, and only if each of them has a rule here.
"""

from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import Any

from lamina import ir
from lamina.build.loops import Values, choose, for_each_index, when
from lamina.build.neutral import neutral
from lamina.dialects import affine, arith, gpu, math, memref, vector
from lamina.dialects.vector.attributes import combine, combining_op
from lamina.dialects.vector.base import shape_of
from lamina.dialects.vector.building import multiply_into
from lamina.lowering.llvm.types import require_compilable_vectors
from lamina.rewrite import define_pass
from lamina.spec import Elementwise, Index, as_value, constant, scalar_constant_of
from lamina.transforms.vector.masks import unwrap_masked_transfers

MAX_LANES, MAX_ROWS, MAX_ELEMENTS = 256, 256, 4096
#: Elements are computed where they are used, but after a chain of this many ops they are stored.
_MAX_DEPTH = 16
#: Builds the element of a vector at some indices.
Element = Callable[[ir.Builder, Values], ir.Value]
_REDUCTIONS = vector.Reduction, vector.MultiReduction, vector.Contract
_VIEWS = vector.Broadcast, vector.Transpose, vector.ShapeCast, vector.Extract
_SOURCES = vector.CreateMask, vector.ConstantMask, vector.Step


def _is_vector(value: ir.Value) -> bool:
    return isinstance(value.type, ir.VectorType)


def _is_oversized(type: ir.Type) -> bool:
    if not isinstance(type, ir.VectorType) or not type.rank:
        return False
    count, lanes = type.element_count, type.shape[-1]
    return lanes > MAX_LANES or count > MAX_ELEMENTS or count > MAX_ROWS * lanes


def _unit(op: ir.Op) -> ir.Op:
    return op.parent_op if isinstance(op.parent_op, vector.Mask) else op


def _vectors(op: ir.Op) -> list[ir.Value]:
    inner = op.masked.operands if isinstance(op, vector.Mask) and op.masked else ()
    return [*filter(_is_vector, (*op.operands, *inner, *op.results))]


def _has_rule(op: ir.Op) -> bool:
    if any(vector.type_of(x).is_scalable for x in _vectors(op)) or len(op.results) > 1:
        return False
    users = (user for x in op.results if _is_vector(x) for user in x.users)
    if not all(map(op.block.ancestor_of, users)):  # The buffer is freed at the end of the block.
        return False
    if isinstance(op, vector.Mask):
        return isinstance(op.masked, _REDUCTIONS)
    if isinstance(op, vector.Transfer | vector.Load | vector.Store):
        return (
            ir.is_memref(op.base.type) and op.base_type.element_type is op.vector_type.element_type
        )
    if isinstance(op, arith.Constant):
        return scalar_constant_of(op.result) is not None
    if isinstance(op, vector.Extract):
        return not op.is_poisoned
    return isinstance(op, (Elementwise, *_REDUCTIONS, *_VIEWS, *_SOURCES))


def _components(ops: Sequence[ir.Op]) -> set[ir.Op]:
    """Return the ops to rewrite."""
    chosen, seen = set[ir.Op](), set[ir.Value]()
    for start in (x for op in ops for x in op.results if _is_oversized(x.type)):
        values, members = [start] * (start not in seen), set[ir.Op | None]()
        seen.add(start)
        for value in values:
            for op in {value.op and _unit(value.op), *map(_unit, value.users)} - members:
                members.add(op)
                new = {*_vectors(op)} - seen if op else set()
                values += new
                seen |= new
        if all(op and _has_rule(op) for op in members):
            chosen.update(filter(None, members))
    return chosen


def _all_of(b: ir.Builder, conditions: Values) -> ir.Value:
    return reduce(lambda x, y: b(arith.AndI(x, y)), conditions, constant(b, 1, ir.I1))


class _Rewriter:
    def __init__(self) -> None:
        self._elements: dict[ir.Value, Element] = {}
        self._depths: dict[ir.Value, int] = {}

    def _at(self, b: ir.Builder, value: ir.Value, at: Values) -> ir.Value:
        return self._elements[value](b, at) if _is_vector(value) else value

    def _buffer(self, op: ir.Op, shape: Sequence[int], element: Element) -> ir.Value:
        b, type = ir.Builder.before(op), ir.element_type(op.results[0].type)
        buffer = b(memref.Alloc.build(shape, type))
        ir.Builder(op.block, op.block.terminator, op.loc).insert(memref.Dealloc(buffer))
        for_each_index(b, shape, lambda b, at: b.insert(memref.Store(element(b, at), buffer, at)))
        return buffer

    def _stored(self, op: ir.Op, element: Element, dims: Sequence[int]) -> Element:
        """Compute the elements into a buffer now, and load them on use. Only `dims` vary."""
        shape = shape_of(op.results[0].type)

        def compute(b: ir.Builder, at: Values) -> ir.Value:
            given = dict(zip(dims, at, strict=True))
            return element(b, [given.get(dim) or constant(b, 0) for dim in range(len(shape))])

        buffer = self._buffer(op, [shape[dim] for dim in dims], compute)
        return lambda b, at: b(memref.Load(buffer, [at[dim] for dim in dims]))

    def _access(self, op: Any, b: ir.Builder, at: Values) -> tuple[ir.Value, Values]:
        """Return whether an element of a transfer, load or store is moved, and its indices."""
        indices, conditions, walked = [*op.indices], [], _walked(op)
        for dim, place in walked.items():
            indices[place] = b(arith.AddI(indices[place], at[dim]))
            if isinstance(op, vector.Transfer) and not op.in_bounds[dim]:
                size = b(memref.Dim(op.base, constant(b, place)))
                conditions.append(b(arith.CmpI("ult", indices[place], size)))
        if mask := getattr(op, "mask", None):
            own = [at[dim] for dim in sorted(walked, key=walked.__getitem__)]
            conditions.append(self._at(b, mask, own or [constant(b, 0)]))
        return _all_of(b, conditions), indices

    def _read(self, op: Any, b: ir.Builder, at: Values) -> ir.Value:
        is_moved, indices = self._access(op, b, at)
        if isinstance(op, vector.Load) or op.is_unconditional:
            return b(memref.Load(op.base, indices))
        return choose(
            b, is_moved, lambda b: [b(memref.Load(op.base, indices))], lambda _: [op.padding]
        )[0]

    def _write(self, op: Any, b: ir.Builder, at: Values) -> None:
        is_moved, indices = self._access(op, b, at)
        when(
            b,
            is_moved,
            lambda b: b.insert(memref.Store(self._at(b, op.value, at), op.base, indices)),
        )

    def _reduced(self, holder: ir.Op) -> Element:
        op: Any = holder.masked if isinstance(holder, vector.Mask) else holder
        type, sizes = ir.element_type(op.result.type), op.mask_type.shape
        loops = op.operand_loops if isinstance(op, vector.Contract) else ()
        kept = loops[2] if loops else op.kept_dims if isinstance(op, vector.MultiReduction) else ()

        def start(b: ir.Builder, at: Values) -> ir.Value:
            combiner = combining_op(op.kind, type)
            assert combiner is not None
            return self._at(b, op.acc, at) if op.acc else neutral(b, combiner, type)

        def step(b: ir.Builder, at: Values) -> None:
            total = b(memref.Load(totals, place := [at[loop] for loop in kept]))
            if loops:
                pairs = zip((op.lhs, op.rhs), loops, strict=False)
                x, y = (self._at(b, value, [at[n] for n in own]) for value, own in pairs)
                new = multiply_into(
                    b, op.kind, arith.convert(b, x, type), arith.convert(b, y, type), total
                )
            else:
                new = combine(b, op.kind, total, self._at(b, op.source, at))
            if isinstance(holder, vector.Mask):
                new = b(arith.Select(self._at(b, holder.mask, at), new, total))
            b.insert(memref.Store(new, totals, place))

        totals = self._buffer(holder, shape_of(op.result.type), start)
        for_each_index(ir.Builder.before(holder), sizes, step)
        return lambda b, at: b(memref.Load(totals, at))

    def _computed(self, op: ir.Op, b: ir.Builder, at: Values) -> ir.Value:
        type = ir.element_type(op.results[0].type)
        match op:
            case arith.Constant() if splat := scalar_constant_of(op.result):
                return constant(b, splat, type)
            case vector.Step():
                return at[0]
            case vector.CreateMask() | vector.ConstantMask():
                bounds: Sequence[Index] = (
                    op.bounds if isinstance(op, vector.CreateMask) else op.mask_dim_sizes
                )
                pairs = zip(at or [constant(b, 0)], bounds, strict=True)
                return _all_of(b, [b(arith.CmpI("slt", x, as_value(b, n))) for x, n in pairs])
            case vector.Broadcast():
                sizes = shape_of(op.source.type)
                kept = zip(at[len(at) - len(sizes) :], sizes, strict=True)
                return self._at(b, op.source, [x if n > 1 else constant(b, 0) for x, n in kept])
            case vector.Transpose():
                return self._at(b, op.source, [at[op.permutation.index(n)] for n in range(len(at))])
            case vector.Extract():
                return self._at(b, op.source, [*(as_value(b, x) for x in op.position), *at])
            case vector.ShapeCast():
                number, sizes = constant(b, 0), shape_of(op.source.type)
                for x, size in zip(at, shape_of(op.result.type), strict=True):
                    number = b(arith.AddI(b(arith.MulI(number, constant(b, size))), x))
                digits = (
                    b.insert(affine.DelinearizeIndex.build(number, sizes)).results if sizes else ()
                )
                return self._at(b, op.source, digits)
        operands = [self._at(b, x, at) for x in op.operands]
        return b(
            math.Fma(*operands)
            if isinstance(op, vector.FMA)
            else op.create(operands, [type], op.attrs)
        )

    def rewrite(self, op: ir.Op) -> None:
        b = ir.Builder.before(op)
        if isinstance(op, vector.TransferWrite | vector.Store):
            for_each_index(b, op.vector_type.shape, lambda b, at: self._write(op, b, at))
            return
        result = op.results[0]
        element: Element = partial(self._computed, op)
        if isinstance(op, vector.TransferRead | vector.Load):
            element = self._stored(op, lambda b, at: self._read(op, b, at), [*_walked(op)])
        elif isinstance(op, (vector.Mask, *_REDUCTIONS)):
            element = self._reduced(op)
        elif depths := [self._depths.get(x, 0) for x in _vectors(op) if x is not result]:
            is_shared = isinstance(op, Elementwise) and not result.has_one_use
            if is_shared or max(depths) >= _MAX_DEPTH:
                element = self._stored(op, element, range(len(shape_of(result.type))))
            else:
                self._depths[result] = max(depths) + 1
        if _is_vector(result):
            self._elements[result] = element
        else:
            ir.replace_uses(result, element(b, ()))


def _walked(op: Any) -> dict[int, int]:
    """Return the dimension of the buffer along which each dimension of the vector runs."""
    rank = op.vector_type.rank
    last = range(len(op.indices) - rank, len(op.indices))
    places = op.permutation_map.positions if isinstance(op, vector.Transfer) else last
    return {dim: place for dim, place in enumerate(places) if place is not None}


@define_pass("convert-oversized-vectors-to-loops")
def convert_oversized_vectors(root: ir.Op) -> None:
    """Rewrite the ops on vectors that far exceed the registers as loops over buffers."""
    if not any(_is_oversized(x.type) for op in root.walk() for x in op.results):
        return
    require_compilable_vectors(root)
    unwrap_masked_transfers(root)
    on_host = [
        op for op in root.walk() if not op.enclosing(gpu.Launch) and not op.enclosing(gpu.Module)
    ]
    chosen, rewriter = _components([op for op in on_host if op is _unit(op)]), _Rewriter()
    ops = [op for op in on_host if op in chosen]
    for op in ops:
        rewriter.rewrite(op)
    for op in reversed(ops):
        ir.edit.erase(op)
