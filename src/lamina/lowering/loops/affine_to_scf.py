"""Lowers the affine dialect to arith, scf, memref and vector ops."""

from lamina import ir
from lamina.build.loops import FINAL_LOOP
from lamina.build.neutral import neutral
from lamina.dialects import affine, arith, memref, scf, vector
from lamina.dialects.affine.expansion import expand, expand_all, extreme
from lamina.rewrite import Outcome, Rewriter, RuleSet, convert, define_pass, replace
from lamina.spec import as_value, constant, folded

_RULES = RuleSet()
rule = _RULES.add
d0, d1 = ir.affine_dims(2)


@rule(affine.Apply, affine.Min, affine.Max)
def _value(op: affine.Apply | affine.Min | affine.Max, rw: Rewriter) -> Outcome:
    return extreme(rw, expand_all(rw, op.application), greatest=isinstance(op, affine.Max))


@rule(affine.DelinearizeIndex)
def _delinearize(op: affine.DelinearizeIndex, rw: Rewriter) -> Outcome:
    rest, digits = op.linear_index, []
    for size in reversed(op.inner_basis):
        operands = [rest, as_value(rw, size)]
        digits.append(expand(rw, d0 % d1, operands))
        rest = expand(rw, d0 // d1, operands)
    return [rest, *reversed(digits)]


@rule(affine.LinearizeIndex)
def _linearize(op: affine.LinearizeIndex, rw: Rewriter) -> Outcome:
    total = op.multi_index[0] if op.multi_index else constant(rw, 0)
    for index, size in zip(op.multi_index[1:], op.inner_basis, strict=True):
        total = folded(rw, arith.AddI(folded(rw, arith.MulI(total, as_value(rw, size))), index))
    return total


@rule(affine.Load)
def _load(op: affine.Load, rw: Rewriter) -> Outcome:
    return memref.Load(op.memref, expand_all(rw, op.subscripts))


@rule(affine.Store)
def _store(op: affine.Store, rw: Rewriter) -> Outcome:
    return memref.Store(op.value, op.memref, expand_all(rw, op.subscripts))


@rule(affine.VectorLoad)
def _vector_load(op: affine.VectorLoad, rw: Rewriter) -> Outcome:
    return vector.Load(op.memref, expand_all(rw, op.subscripts), op.result.type)


@rule(affine.VectorStore)
def _vector_store(op: affine.VectorStore, rw: Rewriter) -> Outcome:
    return vector.Store(op.value, op.memref, expand_all(rw, op.subscripts))


@rule(affine.Prefetch)
def _prefetch(op: affine.Prefetch, rw: Rewriter) -> Outcome:
    indices = expand_all(rw, op.subscripts)
    return memref.Prefetch(op.memref, indices, op.is_write, op.locality, op.is_data)


@rule(affine.DmaStart)
def _dma_start(op: affine.DmaStart, rw: Rewriter) -> Outcome:
    source, target, tag = ([buffer, *expand_all(rw, at)] for buffer, at in op.places)
    return memref.DmaStart([*source, *target, op.counts[0], *tag, *op.counts[1:]])


@rule(affine.DmaWait)
def _dma_wait(op: affine.DmaWait, rw: Rewriter) -> Outcome:
    ((tag, at),) = op.places
    return memref.DmaWait(tag, expand_all(rw, at), op.counts[0])


def _bounds(op: affine.For | affine.Parallel, rw: Rewriter) -> list[list[ir.Value]]:
    return [
        [
            extreme(rw, expand_all(rw, lower), greatest=True),
            extreme(rw, expand_all(rw, upper), greatest=False),
            constant(rw, step),
        ]
        for lower, upper, step in op.ranges
    ]


def _take_body(region: ir.Region) -> ir.Region:
    for block in region.blocks:
        replace(block.terminator, scf.Yield(block.terminator.operands))
    return ir.take_region(region)


@rule(affine.For)
def _for(op: affine.For, rw: Rewriter) -> Outcome:
    marks = {FINAL_LOOP: ir.UNIT} if FINAL_LOOP in op.attrs else {}
    return scf.For(*_bounds(op, rw)[0], op.inits, op.result_types, _take_body(op.body), attrs=marks)


@rule(affine.If)
def _if(op: affine.If, rw: Rewriter) -> Outcome:
    holds, zero = constant(rw, 1, ir.I1), constant(rw, 0)
    sides = expand_all(rw, op.applications[0])
    for side, is_equality in zip(sides, op.condition.equalities, strict=True):
        test = folded(rw, arith.CmpI("eq" if is_equality else "sge", side, zero))
        holds = folded(rw, arith.AndI(holds, test))
    return scf.If(op.result_types, holds, *map(_take_body, op.regions))


@rule(affine.Parallel)
def _parallel(op: affine.Parallel, rw: Rewriter) -> Outcome:
    seeds, reductions = [], []
    for kind, type in zip(op.reductions, op.result_types, strict=True):
        combiner = arith.ATOMIC_OPS.get(kind)
        if combiner is None:
            raise ir.Refusal(f"a reduction by '{kind}' has no first value")
        seeds.append(neutral(rw, combiner, type))
        reductions.append(ir.new_body([type, type]))
        b = ir.Builder.at_end(reductions[-1].entry, op.loc)
        b.insert(scf.ReduceReturn(b(combiner(*b.block.arguments))))
    bounds, exit = _bounds(op, rw), op.body.entry.terminator
    if not bounds:
        return scf.ExecuteRegion(op.result_types, _take_body(op.body))
    replace(exit, scf.Reduce(exit.operands, reductions))
    return scf.Parallel(*zip(*bounds, strict=True), seeds, op.result_types, ir.take_region(op.body))


@define_pass("lower-affine")
def lower_affine(root: ir.Op) -> None:
    """Rewrite affine ops as arith, scf, memref and vector ops."""
    convert(root, _RULES)
