"""Products, reductions and masks of n-D vectors, as elementwise ops and 1-D reductions."""

from collections.abc import Sequence

from lamina import ir
from lamina.dialects import arith, ub, vector
from lamina.dialects.vector.base import Position, positions, shape_of
from lamina.rewrite import Outcome, Rewriter, RuleSet
from lamina.spec import constant, folded
from lamina.transforms.vector.neutral import neutral

RULES = RuleSet()
rule = RULES.add


def _part(b: ir.Builder, value: ir.Value, position: Sequence[int]) -> ir.Value:
    return folded(b, vector.Extract.build(value, position))


def _assemble(b: ir.Builder, type: ir.Type, parts: dict[Position, ir.Value]) -> ir.Value:
    if () in parts:
        return parts[()] if parts[()].type is type else b(vector.Broadcast(parts[()], type))
    whole = b(ub.Poison(type))
    for position, part in parts.items():
        whole = b(vector.Insert.build(part, whole, position))
    return whole


def _reordered(b: ir.Builder, value: ir.Value, order: Sequence[int]) -> ir.Value:
    return value if list(order) == sorted(order) else b(vector.Transpose(value, order))


def _neutral(b: ir.Builder, kind: str, type: ir.Type) -> ir.Value:
    combiner = vector.combining_op(kind, type)
    if combiner is None:
        raise ir.Refusal(f"'{kind}' cannot combine values of type {type}")
    return neutral(b, combiner, type)


def _multiply_into(
    b: ir.Builder, kind: str, x: ir.Value, y: ir.Value, total: ir.Value | None
) -> ir.Value:
    is_float = isinstance(ir.element_type(x.type), ir.FloatType)
    if total and is_float and kind == "add" and isinstance(x.type, ir.VectorType):
        return b(vector.FMA(x, y, total))
    product = vector.combine(b, "mul", x, y)
    return vector.combine(b, kind, product, total) if total else product


@rule(vector.OuterProduct)
def _outer_product(op: vector.OuterProduct, rw: Rewriter) -> Outcome:
    type = vector.type_of(op.result)
    if type.rank == 1:
        return _multiply_into(rw, op.kind, op.lhs, rw(vector.Broadcast(op.rhs, type)), op.acc)
    rows = {}
    for at in positions(type.shape[:1]):
        factor = rw(vector.Broadcast(_part(rw, op.lhs, at), op.rhs.type))
        rows[at] = _multiply_into(rw, op.kind, factor, op.rhs, op.acc and _part(rw, op.acc, at))
    return _assemble(rw, type, rows)


def _spread(
    b: ir.Builder, value: ir.Value, own: Sequence[int], loops: Sequence[int], sizes: dict[int, int]
) -> ir.Value:
    """A value over the loops `own`, as a vector over `loops`."""
    stacked = [*(loop for loop in loops if loop not in own), *own]
    if len(stacked) > len(own):
        type = ir.VectorType(tuple(sizes[loop] for loop in stacked), ir.element_type(value.type))
        value = b(vector.Broadcast(value, type))
    return _reordered(b, value, [stacked.index(loop) for loop in loops])


def _contract(b: ir.Builder, op: vector.Contract, mask: ir.Value | None) -> ir.Value:
    """One multiplication of vectors shaped like the result for each step of the reduction."""
    sizes = {loop: dim.size for loop, dim in op.loop_dims.items()}
    *inputs, kept = op.operand_loops
    reduced = [loop for loop in sorted(sizes) if loop not in kept]
    operands = [arith.convert(b, value, op.acc.type) for value in (op.lhs, op.rhs)]
    if mask:
        operands, inputs = [*operands, mask], [*inputs, tuple(sorted(sizes))]
    sources = []
    for value, own in zip(operands, inputs, strict=True):
        leading = [loop for loop in reduced if loop in own]
        rest = [loop for loop in kept if loop in own]
        sources.append((_spread(b, value, own, leading + rest, sizes), leading, rest))
    is_0d = not kept and isinstance(op.acc.type, ir.VectorType)
    total = _part(b, op.acc, ()) if is_0d else op.acc
    for step in positions(sizes[loop] for loop in reduced):
        at = dict(zip(reduced, step, strict=True))
        x, y, *active = (
            _spread(b, _part(b, value, [at[loop] for loop in leading]), rest, kept, sizes)
            for value, leading, rest in sources
        )
        updated = _multiply_into(b, op.kind, x, y, total)
        total = b(arith.Select(active[0], updated, total)) if active else updated
    return _assemble(b, op.result.type, {(): total})


@rule(vector.Contract)
def _unmasked_contract(op: vector.Contract, rw: Rewriter) -> Outcome:
    return _contract(rw, op, None)


@rule(vector.MultiReduction)
def _multi_reduction(op: vector.MultiReduction, rw: Rewriter) -> Outcome:
    shape, kept = shape_of(op.source.type), op.kept_dims
    reduced = sorted(set(op.reduction_dims))
    reduces_rows = len(shape) - 1 in reduced
    outer = reduced[:-1] if reduces_rows else reduced
    source = _reordered(rw, op.source, [*outer, *kept, *reduced[len(outer) :]])
    total = None if reduces_rows else op.acc
    for step in positions(shape[dim] for dim in outer):
        part = _part(rw, source, step)
        total = vector.combine(rw, op.kind, total, part) if total else part
    assert total is not None
    if not reduces_rows:
        return total
    elements = {
        at: rw(
            vector.Reduction(op.kind, _part(rw, total, at), _part(rw, op.acc, at) if at else op.acc)
        )
        for at in positions(shape[dim] for dim in kept)
    }
    return _assemble(rw, op.result.type, elements)


@rule(vector.Scan)
def _scan(op: vector.Scan, rw: Rewriter) -> Outcome:
    type = vector.type_of(op.source)
    order = [op.reduction_dim, *(dim for dim in range(type.rank) if dim != op.reduction_dim)]
    source = _reordered(rw, op.source, order)
    terms = [_part(rw, source, at) for at in positions(shape_of(source.type)[:1])]
    if not op.inclusive:
        terms = [_part(rw, op.initial_value, ()), *terms[:-1]]
    totals = terms[:1]
    for term in terms[1:]:
        totals.append(vector.combine(rw, op.kind, totals[-1], term))
    scanned = _assemble(rw, source.type, {(at,): total for at, total in enumerate(totals)})
    return [
        _reordered(rw, scanned, [order.index(dim) for dim in range(type.rank)]),
        _assemble(rw, op.initial_value.type, {(): totals[-1]}),
    ]


@rule(vector.Mask)
def _mask(op: vector.Mask, rw: Rewriter) -> Outcome:
    inner, mask = op.masked, op.mask
    if inner is None:
        values = op.body.entry.terminator.operands
        return arith.Select(mask, values[0], op.passthru) if op.passthru else values
    if isinstance(inner, vector.Contract):
        return _contract(rw, inner, mask)
    if isinstance(inner, vector.Reduction | vector.MultiReduction):
        idle = _neutral(rw, inner.kind, inner.source.type)
        return inner.rebuilt(source=rw(arith.Select(mask, inner.source, idle)))
    if isinstance(inner, vector.Gather):
        inner, idle = inner.rebuilt(mask=rw(arith.AndI(mask, inner.mask))), inner.pass_thru
        return arith.Select(mask, rw(inner), op.passthru or idle)
    if isinstance(inner, vector.OuterProduct):
        (product,) = rw.clone(inner).results
        return arith.Select(mask, product, inner.acc) if inner.acc else product
    raise ir.Refusal("-convert-vector-to-scf must lower its transfer first")


@rule(vector.ConstantMask)
def _constant_mask(op: vector.ConstantMask, rw: Rewriter) -> Outcome:
    return vector.CreateMask([constant(rw, size) for size in op.mask_dim_sizes], op.result.type)


@rule(vector.CreateMask)
def _create_mask(op: vector.CreateMask, rw: Rewriter) -> Outcome:
    type, zero = vector.type_of(op.result), constant(rw, 0)
    if type.rank == 0:
        return vector.Broadcast(rw(arith.CmpI("sgt", op.bounds[0], zero)), type)
    if type.is_scalable:
        raise ir.Refusal("scalable masks have no lowering")
    # With the bound clamped, 32-bit lanes do, and take half as many registers.
    lanes = ir.VectorType(type.shape[-1:], ir.I32)
    bound = folded(rw, arith.MinSI(op.bounds[-1], constant(rw, type.shape[-1])))
    bound = folded(rw, arith.IndexCast(folded(rw, arith.MaxSI(bound, zero)), ir.I32))
    steps = constant(rw, ir.DenseAttr.of(lanes, range(type.shape[-1])), lanes)
    mask = folded(rw, arith.CmpI("slt", steps, folded(rw, vector.Broadcast(bound, lanes))))
    for dim in reversed(range(type.rank - 1)):
        empty, rows = constant(rw, 0, mask.type), {}
        for at in positions(type.shape[dim : dim + 1]):
            is_set = folded(rw, arith.CmpI("slt", constant(rw, at[0]), op.bounds[dim]))
            rows[at] = folded(rw, arith.Select(is_set, mask, empty))
        mask = _assemble(rw, ir.VectorType(type.shape[dim:], ir.I1), rows)
    return mask


@rule(vector.ToElements)
def _to_elements(op: vector.ToElements, rw: Rewriter) -> Outcome:
    return [_part(rw, op.source, at) for at in positions(shape_of(op.source.type))]
