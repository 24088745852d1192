"""`arith-expand`: the arith ops that few machines have, in terms of those that all do."""

from itertools import pairwise
from typing import Any

from lamina import ir
from lamina.build.terms import Term
from lamina.dialects import arith
from lamina.dialects.arith.casts import SCALE_TYPE
from lamina.rewrite import Outcome, Rewriter, RuleSet, convert, define_pass

_RULES = RuleSet()
rule = _RULES.add
_F4 = ir.FloatType("f4E2M1FN")
_F4_SIZES = [_F4.format.decode(bits) for bits in range(8)]
_F32_FRACTION_BITS, _F32_INFINITY, _F32_NAN = 23, 0x7F800000, 0x7FC00000


@rule(arith.CeilDivSI, arith.CeilDivUI, arith.FloorDivSI)
def _rounded_quotient(op: Any, rw: Rewriter) -> Outcome:
    x, y, is_floor = Term(rw, op.lhs), Term(rw, op.rhs), isinstance(op, arith.FloorDivSI)
    quotient = x.apply(arith.DivUI if op.reads_unsigned else arith.DivSI, y)
    is_off = (quotient * y).differs(x)
    if not op.reads_unsigned:
        is_off &= (x ^ y).compare("slt" if is_floor else "sge", 0)
    return is_off.choose(quotient + (-1 if is_floor else 1), quotient).value


@rule(arith.MaxSI, arith.MaxUI, arith.MinSI, arith.MinUI)
def _integer_extreme(op: Any, rw: Rewriter) -> Outcome:
    x, y = Term(rw, op.lhs), Term(rw, op.rhs)
    predicate = "su"[op.reads_unsigned] + ("gt" if op.picks_greater else "lt")
    return x.compare(predicate, y).choose(x, y).value


@rule(arith.MaximumF, arith.MinimumF, arith.MaxNumF, arith.MinNumF)
def _float_extreme(op: Any, rw: Rewriter) -> Outcome:
    x, y = Term(rw, op.lhs), Term(rw, op.rhs)
    wins = x > y if op.picks_greater else x < y
    if isinstance(op, arith.MaxNumF | arith.MinNumF):
        return (wins | y.is_nan()).choose(x, y).value
    # -0 counts as less than +0.
    is_negative = x.cast(arith.Bitcast, ir.IntegerType(x.bits)) < 0
    breaks_tie = x.equals(y) & (~is_negative if op.picks_greater else is_negative)
    return (wins | breaks_tie | x.is_nan()).choose(x, y).value


@rule(arith.ScalingExtF, arith.ScalingTruncF)
def _scale(op: Any, rw: Rewriter) -> Outcome:
    x, scale = Term(rw, op.input), Term(rw, op.scale).to(SCALE_TYPE)
    if isinstance(op, arith.ScalingExtF):
        return (x.to(op.result.type) * scale.to(op.result.type)).value
    return arith.TruncF((x / scale.to(x.value.type)).value, op.result.type, op.rounding_mode)


@rule(arith.ExtF)
def _extend(op: arith.ExtF, rw: Rewriter) -> Outcome:
    x, source = Term(rw, op.input), ir.element_type(op.input.type)
    bits = x.cast(arith.Bitcast, ir.IntegerType(x.bits)).to(ir.I32, unsigned=True)
    if source is ir.BF16:
        wide = bits << 16
    elif source is SCALE_TYPE:
        # The least scale is subnormal as an f32.
        wide = bits.equals(0).choose(1 << _F32_FRACTION_BITS - 1, bits << _F32_FRACTION_BITS)
        wide = bits.equals(255).choose(_F32_NAN, wide)
    else:
        wide, magnitude = bits.like(0), bits & 7
        for pattern, size in enumerate(_F4_SIZES[1:], 1):
            wide = magnitude.equals(pattern).choose(ir.F32.format.encode(size), wide)
        wide |= bits >> 3 << 31
    return wide.cast(arith.Bitcast, ir.F32).to(op.result.type).value


@rule(arith.TruncF)
def _truncate(op: arith.TruncF, rw: Rewriter) -> Outcome:
    x, target = Term(rw, op.input), ir.element_type(op.result.type)
    if target is _F4:
        narrow = _nearest_f4(x)
    else:
        bits = x.to(ir.F32).cast(arith.Bitcast, ir.I32)
        if target is SCALE_TYPE:
            narrow = bits >> _F32_FRACTION_BITS
        else:
            # Adding just under half an ulp, plus the lowest bit that is kept, rounds ties to even.
            rounded = bits + 0x7FFF + (bits >> 16 & 1)
            narrow = ((bits & 0x7FFFFFFF) > _F32_INFINITY).choose(_F32_NAN, rounded) >> 16
    return narrow.to(ir.IntegerType(ir.bit_width(target))).cast(arith.Bitcast, target).value


def _nearest_f4(x: Term) -> Term:
    """Return the bits of the nearest f4E2M1FN, found by comparing `x` with each midpoint."""
    x = x.to(ir.F32) if x.bits < 16 else x
    is_negative = x.cast(arith.Bitcast, ir.IntegerType(x.bits)) < 0
    size = is_negative.choose(-x, x)
    bits = sign = is_negative.to(ir.I32, unsigned=True) << 3
    for pattern, (below, above) in enumerate(pairwise(_F4_SIZES), 1):
        reaches = size.compare("sgt" if pattern % 2 else "sge", (below + above) / 2)
        bits = reaches.choose(sign | pattern, bits)
    return bits


@define_pass("arith-expand")
def expand_arith(
    root: ir.Op,
    *,
    include_bf16: bool = False,
    include_f4e2m1: bool = False,
    include_f8e8m0: bool = False,
) -> None:
    """Rewrite rounded divisions, minima, maxima and scalings as simpler arith ops.

    Each `include` option also rewrites extensions from that type, and truncations to it, as integer
    ops. For bf16 the other type must be f32, and a truncation must have no rounding mode.
    """
    included = [ir.BF16] * include_bf16 + [_F4] * include_f4e2m1 + [SCALE_TYPE] * include_f8e8m0

    def is_illegal(op: ir.Op) -> bool:
        if not _RULES.for_class(type(op)) or not getattr(op.results[0].type, "is_static", True):
            return False
        if not isinstance(op, arith.ExtF | arith.TruncF):
            return True
        types = map(ir.element_type, (op.input.type, op.result.type))
        narrow, wide = sorted(types, key=ir.bit_width)
        is_plain = getattr(op, "rounding_mode", None) is None
        return narrow in included and is_plain and (narrow is not ir.BF16 or wide is ir.F32)

    convert(root, _RULES, is_illegal=is_illegal)
