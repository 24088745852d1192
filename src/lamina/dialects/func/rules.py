"""Canonical rules of the func dialect."""

from lamina.dialects.func.ops import Call, CallIndirect, Constant
from lamina.rewrite import Outcome, Rewriter, canonical_rules

rule = canonical_rules("func").add


@rule(CallIndirect)
def call_known_function_directly(op: CallIndirect, rw: Rewriter) -> Outcome:
    callee = op.callee.op
    return (
        Call(callee.value, op.arguments, op.result_types) if isinstance(callee, Constant) else None
    )
