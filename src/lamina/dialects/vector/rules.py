"""Canonical rules of the vector dialect."""

from lamina.dialects._shaped.casting import absorb_casts
from lamina.dialects.vector.memory import Access
from lamina.rewrite import Outcome, Rewriter, canonical_rules

rule = canonical_rules("vector").add


@rule(Access)
def access_before_cast(op: Access, rw: Rewriter) -> Outcome:
    is_masked = op.parent_op is not None and op.parent_op.name == "vector.mask"
    return (
        None if is_masked and op.results and op.operands[0] is not op.base else absorb_casts(op, rw)
    )
