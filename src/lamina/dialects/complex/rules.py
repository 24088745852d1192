"""Canonical rules of the complex dialect."""

from lamina import ir
from lamina.dialects import arith
from lamina.dialects.complex.ops import Bitcast, Create, Im, Neg, Re
from lamina.rewrite import Outcome, Rewriter, canonical_rules
from lamina.spec import Var

rule = canonical_rules("complex").add
x, y = Var("x"), Var("y")


@rule(Re.of(Neg.of(Create.of(x, y))), Im.of(Neg.of(Create.of(y, x))))
def negate_one_part(x: ir.Value) -> Outcome:
    return arith.NegF(x)


def _bitcast(source: ir.Value, type: ir.Type) -> Outcome:
    complex_count = sum(isinstance(t, ir.ComplexType) for t in (source.type, type))
    if complex_count == 1:
        return Bitcast(source, type)
    is_signless = not any(getattr(t, "sign", "") for t in (source.type, type))
    return arith.Bitcast(source, type) if is_signless and not complex_count else None


@rule(Bitcast)
@canonical_rules("arith").add(arith.Bitcast)
def join_bitcasts(op: Bitcast | arith.Bitcast, rw: Rewriter) -> Outcome:
    inner = op.input.op
    is_cast = isinstance(inner, Bitcast | arith.Bitcast)
    return _bitcast(inner.operands[0], op.result.type) if inner and is_cast else None
