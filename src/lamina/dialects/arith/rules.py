"""Canonical rules of the arith dialect."""

from lamina import ir
from lamina.dialects.arith.integer import AddI, SubI
from lamina.rewrite import canonical_rules
from lamina.spec import Var

rule = canonical_rules("arith").add
x, y = Var("x"), Var("y")


@rule(SubI.of(AddI.of(x, y), y))
def cancel_added_term(x: ir.Value) -> ir.Value:
    return x
