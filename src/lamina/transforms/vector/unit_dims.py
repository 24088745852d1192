"""Dropping the dimensions of size one from transfers and from elementwise ops."""

from collections.abc import Callable, Sequence

from lamina import ir
from lamina.dialects import memref, vector
from lamina.dialects.vector.base import UNIT_DIM, Dim, dims_of, type_of
from lamina.dialects.vector.rules.shapes import reshape
from lamina.rewrite import Outcome, Rewriter, RuleSet
from lamina.spec import Elementwise, constant_int
from lamina.transforms.linalg.padding import typed_sizes
from lamina.transforms.vector.transfer_forms import is_plain

LEADING, ANYWHERE, SUBVIEWS, INNERMOST = RuleSet(), RuleSet(), RuleSet(), RuleSet()
#: Chooses which of a vector's dimensions to keep.
Choice = Callable[[Sequence[Dim]], list[int]]


def _without_leading(dims: Sequence[Dim]) -> list[int]:
    first = next((at for at, dim in enumerate(dims) if dim != UNIT_DIM), len(dims) - 1)
    return list(range(max(first, 0), len(dims)))


def _without_any(dims: Sequence[Dim]) -> list[int]:
    return [at for at, dim in enumerate(dims) if dim != UNIT_DIM] or _without_leading(dims)


def _narrowed(b: ir.Builder, value: ir.Value, kept: Sequence[int]) -> ir.Value:
    is_vector = isinstance(value.type, ir.VectorType)
    return reshape(b, value, type_of(value).select_dims(kept)) if is_vector else value


def _elementwise(choose: Choice, op: ir.Op, rw: Rewriter) -> Outcome:
    if len(op.results) != 1 or not isinstance(type := op.results[0].type, ir.VectorType):
        return None
    if len(kept := choose(dims_of(type))) == type.rank:
        return None
    operands = [_narrowed(rw, operand, kept) for operand in op.operands]
    return reshape(rw, rw(op.create(operands, [type.select_dims(kept)], op.attrs)), type)


@LEADING.add(Elementwise)
def _elementwise_without_leading(op: ir.Op, rw: Rewriter) -> Outcome:
    return _elementwise(_without_leading, op, rw)


@ANYWHERE.add(Elementwise)
def _elementwise_without_any(op: ir.Op, rw: Rewriter) -> Outcome:
    return _elementwise(_without_any, op, rw)


def _with_dims(
    b: ir.Builder, op: vector.Transfer, kept: Sequence[int], map: ir.AffineMap, **fields: object
) -> Outcome:
    """Rebuild a transfer with only the `kept` dimensions. The others must be in-bounds units."""
    type = op.vector_type
    if not all(op.in_bounds[at] for at in range(type.rank) if at not in kept):
        return None
    fields |= {"permutation_map": map, "in_bounds": [op.in_bounds[at] for at in kept]}
    if isinstance(op, vector.TransferWrite):
        return op.rebuilt(value=_narrowed(b, op.value, kept), **fields)
    return reshape(b, b(op.rebuilt(result=type.select_dims(kept), **fields)), type)


@LEADING.add(vector.Transfer)
def _transfer(op: vector.Transfer, rw: Rewriter) -> Outcome:
    kept, map = _without_leading(dims_of(op.vector_type)), op.permutation_map
    # A mask may be all that keeps a unit dimension in bounds.
    if len(kept) == op.vector_type.rank or op.mask or not is_plain(op):
        return None
    return _with_dims(rw, op, kept, map.with_results(map.results[at] for at in kept))


@LEADING.add(vector.Contract)
def _contraction(op: vector.Contract, rw: Rewriter) -> Outcome:
    """Drop the result's leading dimension from a contraction, if its size is 1."""
    loops, dims = op.operand_loops, op.loop_dims
    if op.is_masked or len(loops[2]) < 2 or dims[unit := loops[2][0]] != UNIT_DIM:
        return None
    operands, maps, iterators = [], [], list(op.iterator_types)
    del iterators[unit]
    for value, own in zip(op.operands, loops, strict=True):
        operands.append(_narrowed(rw, value, [at for at, k in enumerate(own) if k != unit]))
        renumbered = (loop - (loop > unit) for loop in own if loop != unit)
        maps.append(ir.AffineMap.selecting(len(iterators), renumbered))
    return reshape(rw, rw(vector.Contract(*operands, maps, iterators, op.kind)), op.result.type)


def _through_subview(op: vector.Transfer, rw: Rewriter, *, only_innermost: bool) -> Outcome:
    """Rewrite a transfer to use a subview that drops the buffer's unit dimensions."""
    shape, along = op.base_type.shape, op.permutation_map.positions
    if not ir.is_memref(op.base.type) or not is_plain(op) or op.mask:
        return None
    lanes = dict(zip(along, dims_of(op.vector_type), strict=True))
    dropped: set[int] = set()
    for dim in reversed(range(len(shape))):
        is_unit = shape[dim] == 1 and lanes.get(dim, UNIT_DIM) == UNIT_DIM
        if is_unit and constant_int(op.indices[dim]) == 0:
            dropped.add(dim)
        elif only_innermost:
            break
    if not dropped:
        return None
    staying = [dim for dim in range(len(shape)) if dim not in dropped]
    kept = [at for at, dim in enumerate(along) if dim not in dropped]
    results = [0 if (d := along[at]) is None else ir.AffineDim(staying.index(d)) for at in kept]
    box = [0] * len(shape), typed_sizes(rw, op.base)
    view = rw(memref.SubView.build(op.base, *box, dropped=frozenset(dropped)))
    op.update(in_bounds=[flag or at not in kept for at, flag in enumerate(op.in_bounds)])
    map, indices = ir.AffineMap.of(len(staying), results), [op.indices[dim] for dim in staying]
    return _with_dims(rw, op, kept, map, base=view, indices=indices)


@SUBVIEWS.add(vector.Transfer)
def _drop_all(op: vector.Transfer, rw: Rewriter) -> Outcome:
    return _through_subview(op, rw, only_innermost=False)


@INNERMOST.add(vector.Transfer)
def _drop_innermost(op: vector.Transfer, rw: Rewriter) -> Outcome:
    return _through_subview(op, rw, only_innermost=True)
