"""Lowers the index dialect to arith and llvm ops."""

from lamina import ir
from lamina.dialects.index import ops as index
from lamina.lowering.llvm import values
from lamina.lowering.llvm.values import resize
from lamina.rewrite import Converter, Outcome, RuleSet

RULES = RuleSet()
rule = RULES.add


@rule(index.LikeArith)
def _arithmetic(op: index.LikeArith, rw: Converter) -> Outcome:
    return op.as_arith()


@rule(index.Constant, index.BoolConstant)
def _constant(op: index.Constant | index.BoolConstant, rw: Converter) -> Outcome:
    return values.constant(rw, op.constant, rw.types(op.result.type))


@rule(index.SizeOf)
def _width(op: index.SizeOf, rw: Converter) -> Outcome:
    return values.constant(rw, ir.INDEX.bits)


@rule(index.Cast)
def _cast(op: index.Cast, rw: Converter) -> Outcome:
    bits = ir.bit_width(op.result.type)
    return resize(rw, rw.converted(op.input), bits, signed=not op.reads_unsigned)
