"""Rules that gather constants and cancel terms."""

from lamina import ir
from lamina.dialects import arith
from lamina.dialects.arith.base import holds
from lamina.dialects.arith.integer import MulExtended, Wrapping
from lamina.rewrite import Outcome, Rewriter, canonical_rules
from lamina.spec import Commutative, ConstantLike, Var, constant, constant_int, constant_of, folded

rule = canonical_rules("arith").add
x, y = Var("x"), Var("y")


@rule(Commutative, arith.CmpI, fed_by=ConstantLike)
def put_constant_last(op: Commutative | arith.CmpI, rw: Rewriter) -> Outcome:
    left, right = op.operands
    if constant_of(left) is None or constant_of(right):
        return None
    ir.edit.set_operands(op, (right, left))
    if isinstance(op, arith.CmpI):
        op.update(predicate=arith.swapped_predicate(op.predicate))
    return True


def _as_offset(op: ir.Op | None) -> tuple[int, ir.Value, int] | None:
    """(sign, value, number), for an op that gives `sign * value + number`."""
    if not isinstance(op, (arith.AddI, arith.SubI)):
        return None
    sign = 1 if isinstance(op, arith.AddI) else -1
    if (number := constant_int(op.rhs)) is not None:
        return 1, op.lhs, sign * number
    return None if (number := constant_int(op.lhs)) is None else (sign, op.rhs, number)


@rule(arith.AddI, arith.SubI, fed_by=ConstantLike)
def gather_offsets(op: Wrapping, rw: Rewriter) -> Outcome:
    """Promises of no overflow are dropped, since the gathered number may wrap."""
    if not (outer := _as_offset(op)) or not (inner := _as_offset(outer[1].op)):
        return None
    number = constant(rw, outer[0] * inner[2] + outer[2], op.result.type)
    return arith.AddI(inner[1], number) if outer[0] == inner[0] else arith.SubI(number, inner[1])


@rule(arith.MulI, arith.AndI, arith.OrI, arith.XOrI, fed_by=ConstantLike)
@rule(arith.MinSI, arith.MinUI, arith.MaxSI, arith.MaxUI)
def gather_constants(op: arith.Binary, rw: Rewriter) -> Outcome:
    inner, kind = op.operands[0].op, type(op)
    if not isinstance(inner, kind):
        return None
    numbers = inner.operands[1], op.operands[1]
    if None in map(constant_int, numbers):
        return None
    return kind(inner.operands[0], folded(rw, kind(*numbers)))


@rule(arith.AddI.of(x, arith.MulI.of(y, -1)))
def subtract_negated_term(x: ir.Value, y: ir.Value) -> Outcome:
    return arith.SubI(x, y)


@rule(arith.SubI.of(arith.SubI.of(x, y), x))
def cancel_first_term(y: ir.Value, rw: Rewriter) -> Outcome:
    return arith.SubI(_number(rw, 0, y.type), y)


def _number(b: ir.Builder, number: int, type: ir.Type) -> ir.Value:
    if ir.is_tensor(type) and not (isinstance(type, ir.TensorType) and type.is_static):
        raise ir.Refusal(f"no constant has the type {type}")
    return constant(b, number, type)


@rule(arith.MulF, arith.DivF, fed_by=arith.NegF)
def cancel_negations(op: arith.MulF | arith.DivF, rw: Rewriter) -> Outcome:
    left, right = op.lhs.op, op.rhs.op
    if not isinstance(left, arith.NegF) or not isinstance(right, arith.NegF):
        return None
    op.update(lhs=left.operand, rhs=right.operand)
    return True


@rule(arith.AddUIExtended, MulExtended)
def drop_unused_half(op: arith.AddUIExtended | MulExtended, rw: Rewriter) -> Outcome:
    if op.results[1].is_used:
        return None
    kind = arith.MulI if isinstance(op, MulExtended) else arith.AddI
    ir.replace_uses(op.results[0], rw(kind(op.lhs, op.rhs)))
    rw.erase(op)
    return True


@rule(arith.MulSIExtended)
def extend_sign_of_factor(op: arith.MulSIExtended, rw: Rewriter) -> Outcome:
    type = ir.element_type(op.lhs.type)
    if not holds(op.rhs, 1) or not isinstance(type, ir.IntegerType) or type.bits < 2:
        return None
    return [op.lhs, rw(arith.ShRSI(op.lhs, constant(rw, type.bits - 1, op.lhs.type)))]
