"""Rules that join conversions, and that compute before widening."""

from lamina import ir
from lamina.dialects import arith
from lamina.rewrite import Outcome, Rewriter, canonical_rules
from lamina.spec import Var, constant_int

rule = canonical_rules("arith").add
_Extension = arith.ExtSI | arith.ExtUI

#: For each cast, the casts of its input that it can do without.
_ABSORBS: dict[type[arith.Cast], tuple[type[arith.Cast], ...]] = {
    arith.Bitcast: (arith.Bitcast,),
    arith.ExtSI: (arith.ExtSI,),
    arith.ExtUI: (arith.ExtUI,),
    arith.IndexCast: (arith.ExtSI,),
    arith.IndexCastUI: (arith.ExtUI,),
    arith.SIToFP: (arith.ExtSI,),
    arith.TruncI: (arith.TruncI,),
    arith.UIToFP: (arith.ExtUI,),
}


@rule(*_ABSORBS)
def absorb_cast(op: arith.Cast, rw: Rewriter) -> Outcome:
    inner, kind = op.operands[0].op, type(op)
    if not isinstance(inner, _ABSORBS[kind]):
        return None
    return kind(inner.operands[0], op.results[0].type)


@rule(arith.ExtSI.of(arith.ExtUI.of(Var("x"))))
def extend_with_zeros(op: arith.ExtSI, x: ir.Value) -> Outcome:
    return arith.ExtUI(x, op.result.type)


@rule(arith.TruncI)
def resize_directly(op: arith.TruncI, rw: Rewriter) -> Outcome:
    inner = op.input.op
    if not isinstance(inner, _Extension):
        return None
    return arith.convert(rw, inner.input, op.result.type, isinstance(inner, arith.ExtUI))


@rule(arith.ExtF, arith.TruncF)
def skip_exact_widening(op: arith.ExtF | arith.TruncF, rw: Rewriter) -> Outcome:
    inner = op.input.op
    if not isinstance(inner, arith.ExtF) or not inner.is_exact:
        return None
    growth = op.element_type.bits - inner.input_element_type.bits
    if growth < 0:
        return op.rebuilt(input=inner.input)
    direct = arith.ExtF(inner.input, op.result.type)
    return direct if growth and direct.is_exact else None


def _narrow_operands(op: ir.Op) -> tuple[type[_Extension], ir.Value, ir.Value] | None:
    """How both operands were widened from one type, and from what."""
    left, right = (value.op for value in op.operands)
    if not isinstance(left, _Extension) or not isinstance(right, type(left)):
        return None
    return (type(left), left.input, right.input) if left.input.type is right.input.type else None


@rule(arith.AndI, arith.OrI, arith.XOrI)
def combine_before_widening(op: arith.Binary, rw: Rewriter) -> Outcome:
    if not (found := _narrow_operands(op)):
        return None
    return found[0](rw(type(op)(*found[1:])), op.results[0].type)


@rule(arith.CmpI)
def compare_before_widening(op: arith.CmpI, rw: Rewriter) -> Outcome:
    if not (found := _narrow_operands(op)):
        return None
    is_unsigned = found[0] is arith.ExtUI
    return arith.CmpI(op.predicate.replace("s", "u") if is_unsigned else op.predicate, *found[1:])


@rule(arith.TruncI)
def take_high_half_of_product(op: arith.TruncI, rw: Rewriter) -> Outcome:
    shift, bits = op.input.op, op.element_type.bits
    if not isinstance(shift, arith.ShRUI | arith.ShRSI) or constant_int(shift.rhs) != bits:
        return None
    product = shift.lhs.op
    found = _narrow_operands(product) if isinstance(product, arith.MulI) else None
    if not found or found[1].type is not op.result.type or shift.element_type.bits < 2 * bits:
        return None
    kind = arith.MulSIExtended if found[0] is arith.ExtSI else arith.MulUIExtended
    return rw.insert(kind(*found[1:])).results[1]
