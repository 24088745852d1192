"""Canonical rules of the index dialect."""

from lamina import ir
from lamina.dialects import index
from lamina.rewrite import Outcome, Rewriter, canonical_rules
from lamina.spec import constant_int, fold_to_values

rule = canonical_rules("index").add


@rule(index.Add, index.Mul, index.And, index.Or, index.XOr)
@rule(index.MinS, index.MinU, index.MaxS, index.MaxU)
def gather_constants(op: index.IndexBinary, rw: Rewriter) -> Outcome:
    """Also puts a constant last."""
    inner, kind = op.lhs.op, type(op)
    if constant_int(op.rhs) is None:
        return None if constant_int(op.lhs) is None else kind(op.rhs, op.lhs)
    if not isinstance(inner, kind) or constant_int(inner.rhs) is None:
        return None
    gathered = fold_to_values(rw, kind(inner.rhs, op.rhs))
    return kind(inner.lhs, gathered[0]) if gathered else None


@rule(index.Cmp)
def compare_terms_of_difference(op: index.Cmp, rw: Rewriter) -> Outcome:
    """Only for equality, since the difference may wrap."""
    for difference, zero in (op.operands, op.operands[::-1]):
        is_difference = isinstance(difference.op, index.Sub) and constant_int(zero) == 0
        if difference.op and is_difference and op.predicate in ("eq", "ne"):
            ir.edit.set_operands(op, difference.op.operands)
            return True
    return None
