"""Lowers complex numbers to structs of two floats. Their arithmetic is in `complex_to_arith`."""

from lamina import ir
from lamina.dialects import complex, llvm
from lamina.lowering.llvm import values
from lamina.lowering.llvm.values import resize
from lamina.lowering.math import complex_to_arith
from lamina.rewrite import Converter, Outcome, RuleSet

RULES = RuleSet(complex_to_arith.RULES)
rule = RULES.add


@rule(complex.Constant)
def _constant(op: complex.Constant, rw: Converter) -> Outcome:
    return llvm.Constant(op.value, rw.types(op.result.type))


@rule(complex.Create)
def _create(op: complex.Create, rw: Converter) -> Outcome:
    return values.pack(rw, rw.all_converted(op.operands))


@rule(complex.Re, complex.Im)
def _part(op: complex.Re | complex.Im, rw: Converter) -> Outcome:
    return values.extract(rw, rw.converted(op.operand), [op.position])


def _as_type(b: ir.Builder, value: ir.Value, type: ir.Type) -> ir.Value:
    return value if value.type is type else b(llvm.Bitcast(value, type))


@rule(complex.Bitcast)
def _bitcast(op: complex.Bitcast, rw: Converter) -> Outcome:
    source, type = rw.converted(op.input), rw.types(op.result.type)
    if source.type is type:
        return source
    bits = ir.bit_width(op.result.type)
    whole, half = ir.IntegerType(bits), ir.IntegerType(bits // 2)
    shift = values.constant(rw, half.bits, whole)
    if isinstance(type, llvm.StructType):
        low = _as_type(rw, source, whole)
        parts = [rw(llvm.Trunc(part, half)) for part in (low, rw(llvm.LShr(low, shift)))]
        return values.pack(rw, [_as_type(rw, part, type.fields[0]) for part in parts])
    low, high = (
        resize(rw, _as_type(rw, part, half), bits, signed=False)
        for part in values.unpack(rw, source)
    )
    return _as_type(rw, rw(llvm.Or(low, rw(llvm.Shl(high, shift)))), type)
