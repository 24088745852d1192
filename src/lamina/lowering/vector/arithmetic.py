"""Lowers products, reductions and masks of n-D vectors to elementwise ops and 1-D reductions."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Literal

from lamina import ir
from lamina.build.neutral import neutral
from lamina.dialects import arith, ub, vector
from lamina.dialects.vector.base import Dim, Position, dims_of, positions, vector_of
from lamina.rewrite import Outcome, Rewriter, RuleSet, apply_greedily, define_pass
from lamina.spec import as_value, constant, folded

RULES = RuleSet()
rule = RULES.add


def _steps(dims: Iterable[Dim]) -> Iterator[Position]:
    dims = list(dims)
    if any(dim.is_scalable for dim in dims):
        raise ir.Refusal("a scalable dimension cannot be unrolled")
    return positions(dim.size for dim in dims)


def _part(b: ir.Builder, value: ir.Value, position: Sequence[int]) -> ir.Value:
    return folded(b, vector.Extract.build(value, position))


def _assemble(b: ir.Builder, type: ir.Type, parts: dict[Position, ir.Value]) -> ir.Value:
    if () in parts:
        return parts[()] if parts[()].type is type else b(vector.Broadcast(parts[()], type))
    whole = b(ub.Poison(type))
    for position, part in parts.items():
        whole = b(vector.Insert.build(part, whole, position))
    return whole


def _neutral(b: ir.Builder, kind: str, type: ir.Type) -> ir.Value:
    combiner = vector.combining_op(kind, type)
    if combiner is None:
        raise ir.Refusal(f"'{kind}' cannot combine values of type {type}")
    return neutral(b, combiner, type)


@rule(vector.OuterProduct)
def _outer_product(op: vector.OuterProduct, rw: Rewriter) -> Outcome:
    type = vector.type_of(op.result)
    if type.rank == 1:
        return vector.multiply_into(rw, op.kind, op.lhs, rw(vector.Broadcast(op.rhs, type)), op.acc)
    rows = {}
    for at in _steps(dims_of(type)[:1]):
        factor = rw(vector.Broadcast(_part(rw, op.lhs, at), op.rhs.type))
        rows[at] = vector.multiply_into(
            rw, op.kind, factor, op.rhs, op.acc and _part(rw, op.acc, at)
        )
    return _assemble(rw, type, rows)


def _contract(b: ir.Builder, op: vector.Contract, mask: ir.Value | None) -> ir.Value:
    """Unroll a contraction into one result-shaped multiply-add for each step of the reduction."""
    dims, (*inputs, kept) = op.loop_dims, op.operand_loops
    reduced = [loop for loop in sorted(dims) if loop not in kept and not dims[loop].is_scalable]
    # A scalable loop cannot be unrolled, so its lanes are combined last.
    lanes = [loop for loop in sorted(dims) if loop not in (*kept, *reduced)]
    kept = (*kept, *lanes)
    operands = [arith.convert(b, value, op.acc.type) for value in (op.lhs, op.rhs)]
    if mask:
        operands, inputs = [*operands, mask], [*inputs, tuple(sorted(dims))]
    sources = []
    for value, own in zip(operands, inputs, strict=True):
        leading = [loop for loop in reduced if loop in own]
        rest = [loop for loop in kept if loop in own]
        sources.append((vector.spread(b, value, own, leading + rest, dims), leading, rest))
    is_0d = isinstance(op.acc.type, ir.VectorType) and not op.acc.type.rank
    total = start = _part(b, op.acc, ()) if is_0d else op.acc
    if lanes:
        partial = vector_of((dims[loop] for loop in kept), ir.element_type(start.type))
        total = _neutral(b, op.kind, partial)
    for step in _steps(dims[loop] for loop in reduced):
        at = dict(zip(reduced, step, strict=True))
        x, y, *active = (
            vector.spread(b, _part(b, value, [at[loop] for loop in leading]), rest, kept, dims)
            for value, leading, rest in sources
        )
        updated = vector.multiply_into(b, op.kind, x, y, total)
        total = b(arith.Select(active[0], updated, total)) if active else updated
    if lanes:
        last = range(len(kept) - len(lanes), len(kept))
        total = b(vector.MultiReduction(op.kind, total, start, last))
    return _assemble(b, op.result.type, {(): total})


@rule(vector.Contract)
def _unmasked_contract(op: vector.Contract, rw: Rewriter) -> Outcome:
    return _contract(rw, op, None)


@rule(vector.MultiReduction)
def _multi_reduction(op: vector.MultiReduction, rw: Rewriter) -> Outcome:
    return _reduced(op, rw, vector.lanes_last(op.source.type)[-1] not in op.kept_dims)


def multi_reductions(reduces_rows: bool) -> RuleSet:
    """Return the rules that lower vector.multi_reduction.

    With `reduces_rows` they end in a vector.reduction of each row, and otherwise in elementwise
    ops.
    """
    rules = RuleSet()

    @rules.add(vector.MultiReduction)
    def lower(op: vector.MultiReduction, rw: Rewriter) -> Outcome:
        is_free = op.reduction_dims and op.kept_dims and not vector.is_scalable(op.source.type)
        if isinstance(op.parent_op, vector.Mask):
            return None
        return _reduced(op, rw, reduces_rows) if is_free else _multi_reduction(op, rw)

    @rules.add(vector.Mask)
    def unmask(op: vector.Mask, rw: Rewriter) -> Outcome:
        return _mask(op, rw) if isinstance(op.masked, vector.MultiReduction) else None

    return rules


@define_pass("lower-vector-multi-reduction")
def lower_multi_reductions(
    root: ir.Op,
    *,
    lowering_strategy: Literal["inner-parallel", "inner-reduction"] = "inner-parallel",
) -> None:
    """Rewrite each vector.multi_reduction as elementwise ops, or as reductions of its rows."""
    apply_greedily(root, multi_reductions(lowering_strategy == "inner-reduction"))


def _reduced(op: vector.MultiReduction, rw: Rewriter, reduces_rows: bool) -> ir.Value:
    dims, kept, order = dims_of(op.source.type), op.kept_dims, vector.lanes_last(op.source.type)
    reduced = [dim for dim in order if dim not in kept]
    outer = reduced[:-1] if reduces_rows else reduced
    source = vector.transposed(rw, op.source, [*outer, *kept, *reduced[len(outer) :]])
    total = None if reduces_rows else op.acc
    for step in _steps(dims[dim] for dim in outer):
        part = _part(rw, source, step)
        total = vector.combine(rw, op.kind, total, part) if total else part
    assert total is not None
    if not reduces_rows:
        return total
    elements = {
        at: rw(
            vector.Reduction(op.kind, _part(rw, total, at), _part(rw, op.acc, at) if at else op.acc)
        )
        for at in _steps(dims[dim] for dim in kept)
    }
    return _assemble(rw, op.result.type, elements)


@rule(vector.Scan)
def _scan(op: vector.Scan, rw: Rewriter) -> Outcome:
    type = vector.type_of(op.source)
    order = [op.reduction_dim, *(dim for dim in range(type.rank) if dim != op.reduction_dim)]
    source = vector.transposed(rw, op.source, order)
    terms = [_part(rw, source, at) for at in _steps(dims_of(source.type)[:1])]
    if not op.inclusive:
        terms = [_part(rw, op.initial_value, ()), *terms[:-1]]
    totals = terms[:1]
    for term in terms[1:]:
        totals.append(vector.combine(rw, op.kind, totals[-1], term))
    scanned = _assemble(rw, source.type, {(at,): total for at, total in enumerate(totals)})
    return [
        vector.untransposed(rw, scanned, order),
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
    pairs = zip(op.mask_dim_sizes, vector.type_of(op.result).scalable or (False,), strict=True)
    bounds = [as_value(rw, vector.extent(rw, Dim(*pair))) for pair in pairs]
    return vector.CreateMask(bounds, op.result.type)


def _row_mask(b: ir.Builder, bound: ir.Value, dim: Dim) -> ir.Value:
    if dim.is_scalable:
        return b(vector.CreateMask([bound], vector_of([dim], ir.I1)))
    # Clamping the bound makes 32-bit lanes enough, and they take half as many registers.
    lanes = vector_of([dim], ir.I32)
    bound = folded(b, arith.MinSI(bound, constant(b, dim.size)))
    bound = folded(b, arith.IndexCast(folded(b, arith.MaxSI(bound, constant(b, 0))), ir.I32))
    steps = constant(b, ir.DenseAttr.of(lanes, range(dim.size)), lanes)
    return folded(b, arith.CmpI("slt", steps, folded(b, vector.Broadcast(bound, lanes))))


@rule(vector.CreateMask)
def _create_mask(op: vector.CreateMask, rw: Rewriter) -> Outcome:
    type = vector.type_of(op.result)
    if type.rank == 0:
        return vector.Broadcast(rw(arith.CmpI("sgt", op.bounds[0], constant(rw, 0))), type)
    if type.scalable == (True,):
        return None  # LLVM has an intrinsic for it.
    dims, order = dims_of(type), vector.lanes_last(type)
    mask = _row_mask(rw, op.bounds[order[-1]], dims[order[-1]])
    for dim in reversed(order[:-1]):
        empty, rows = constant(rw, 0, mask.type), {}
        for at in _steps([dims[dim]]):
            is_set = folded(rw, arith.CmpI("slt", constant(rw, at[0]), op.bounds[dim]))
            rows[at] = folded(rw, arith.Select(is_set, mask, empty))
        mask = _assemble(rw, vector_of([dims[dim], *dims_of(mask.type)], ir.I1), rows)
    return vector.untransposed(rw, mask, order)


@rule(vector.ToElements)
def _to_elements(op: vector.ToElements, rw: Rewriter) -> Outcome:
    return [_part(rw, op.source, at) for at in _steps(dims_of(op.source.type))]
