"""Rules for reductions and contractions."""

from lamina import ir
from lamina.dialects import arith, vector
from lamina.dialects.arith.base import holds
from lamina.dialects.vector.base import UNIT_DIM, dims_of
from lamina.dialects.vector.rules.shapes import reshape
from lamina.rewrite import Outcome, Rewriter, canonical_rules, replace

rule = canonical_rules("vector").add


def _only_element(b: ir.Builder, value: ir.Value) -> ir.Value:
    return b(vector.Extract.build(value, [0] * len(dims_of(value.type))))


@rule(vector.Reduction)
def reduce_one_element(op: vector.Reduction, rw: Rewriter) -> Outcome:
    if op.is_masked or not set(dims_of(op.source.type)) <= {UNIT_DIM}:
        return None
    element = _only_element(rw, op.source)
    return vector.combine(rw, op.kind, op.acc, element, op.fastmath) if op.acc else element


@rule(vector.MultiReduction)
def reduce_unit_dims(op: vector.MultiReduction, rw: Rewriter) -> Outcome:
    dims = dims_of(op.source.type)
    if op.is_masked or any(dims[dim] != UNIT_DIM for dim in op.reduction_dims):
        return None
    part = reshape(rw, op.source, op.acc.type) if op.kept_dims else _only_element(rw, op.source)
    return vector.combine(rw, op.kind, op.acc, part)


@rule(vector.Contract)
def accumulate_into_addend(op: vector.Contract, rw: Rewriter) -> Outcome:
    """For floats this changes the order of the sum, so the addition must allow that."""
    if op.kind != "add" or not op.result.has_one_use or not holds(op.acc, 0):
        return None
    (add,) = op.result.users
    may_reorder = isinstance(add, arith.AddF) and "reassoc" in add.fastmath
    if not (may_reorder or isinstance(add, arith.AddI)) or add.block is not op.block:
        return None
    replace(add, op.rebuilt(acc=add.operands[add.operands[0] is op.result]))
    return True
