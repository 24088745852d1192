"""Rules for comparisons and selects."""

import math

from lamina import ir
from lamina.dialects import arith
from lamina.dialects.arith.base import holds
from lamina.dialects.arith.integer import signed_range
from lamina.rewrite import Outcome, Rewriter, canonical_rules
from lamina.spec import constant, scalar_constant_of

rule = canonical_rules("arith").add


def negated(condition: ir.Value) -> ir.Value | None:
    """What a condition is the opposite of."""
    op = condition.op
    return op.lhs if isinstance(op, arith.XOrI) and holds(op.rhs, -1) else None


@rule(arith.XOrI)
def negate_comparison(op: arith.XOrI, rw: Rewriter) -> Outcome:
    test = op.lhs.op
    if not isinstance(test, arith.CmpI) or negated(op.result) is None:
        return None
    return arith.CmpI(arith.negated_predicate(test.predicate), test.lhs, test.rhs)


@rule(arith.CmpF)
def compare_as_integers(op: arith.CmpF, rw: Rewriter) -> Outcome:
    """For an integer that was converted exactly, and a constant."""
    cast, known = op.lhs.op, scalar_constant_of(op.rhs)
    if not isinstance(cast, arith.SIToFP | arith.UIToFP) or not isinstance(known, ir.FloatAttr):
        return None
    type, format, is_signed = cast.input_element_type, known.type.format, not cast.reads_unsigned
    if known.type.bits > 64 or type.bits > min(format.fraction_bits, 53):
        return None
    values = signed_range(type) if is_signed else range(1 << type.bits)
    if any(format.round(end) != end for end in (values[0], values[-1])):
        return None
    number, relation = known.value, op.predicate[1:]
    nearest = math.floor(min(max(number, values[0]), values[-1]))
    answers = {op.compute(value, number) for value in (values[0], nearest, values[-1])}
    if len(answers) == 1:
        return constant(rw, answers.pop(), op.result.type)
    bound = math.ceil(number) if relation in ("lt", "ge") else math.floor(number)
    sign = "" if relation in ("eq", "ne") else "s" if is_signed else "u"
    return arith.CmpI(sign + relation, cast.input, constant(rw, bound, cast.input.type))


@rule(arith.Select)
def swap_negated_choices(op: arith.Select, rw: Rewriter) -> Outcome:
    opposite = negated(op.condition)
    return opposite and arith.Select(opposite, op.false_value, op.true_value)


@rule(arith.Select)
def skip_repeated_choice(op: arith.Select, rw: Rewriter) -> Outcome:
    for at in (1, 2):
        inner = op.operands[at].op
        if isinstance(inner, arith.Select) and inner.condition is op.condition:
            ir.edit.set_operand(op, at, inner.operands[at])
            return True
    return None


@rule(arith.Select)
def convert_condition(op: arith.Select, rw: Rewriter) -> Outcome:
    """A choice between 1 and 0 is the condition, or its opposite, as a number."""
    condition, type = op.condition, op.result.type
    is_integer = isinstance(ir.element_type(type), ir.IntegerType)
    if not is_integer or ir.with_element_type(type, ir.I1) is not condition.type:
        return None
    if holds(op.true_value, 0) and holds(op.false_value, 1):
        condition = rw(arith.XOrI(condition, constant(rw, 1, condition.type)))
    elif not (holds(op.true_value, 1) and holds(op.false_value, 0)):
        return None
    return arith.convert(rw, condition, type, unsigned=True)
