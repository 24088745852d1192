"""Arithmetic on bf16 for x86, where LLVM would call a function to round each lane."""

from lamina import ir
from lamina.dialects import llvm
from lamina.lowering import llvm_values as values
from lamina.rewrite import replace

_QUIET_NAN = 0x7FC0


def compute_in_f32(module: ir.Op) -> None:
    """The results stay the same, since each op's is still rounded to bf16."""
    for op in module.walk():
        if isinstance(op, llvm.FPExt) and ir.element_type(op.value.type) is ir.BF16:
            b = ir.Builder.before(op)
            single, type = _widened(b, op.value), op.result.type
            replace(op, single if single.type is type else b(llvm.FPExt(single, type)))
        elif len(op.results) == 1 and ir.element_type(op.results[0].type) is ir.BF16:
            b, wide = ir.Builder.before(op), ir.with_element_type(op.results[0].type, ir.F32)
            if isinstance(op, llvm.FPTrunc) and op.value.type is wide:
                replace(op, _rounded(b, op.value))
            elif _is_lanewise(op):
                operands = [_widened(b, operand) for operand in op.operands]
                replace(op, _rounded(b, b(op.create(operands, [wide], op.attrs))))


def _is_lanewise(op: ir.Op) -> bool:
    computes = isinstance(op, llvm.Binary | llvm.Intrinsic) and "fastmathFlags" in op.schema.props
    return computes and set(op.operand_types) == set(op.result_types)


def _widened(b: ir.Builder, value: ir.Value) -> ir.Value:
    """With integer ops too, so that LLVM keeps no bf16 vector, which it would take apart."""
    halves, words, result = (ir.with_element_type(value.type, t) for t in (ir.I16, ir.I32, ir.F32))
    bits = b(llvm.ZExt(b(llvm.Bitcast(value, halves)), words))
    return b(llvm.Bitcast(b(llvm.Shl(bits, values.constant(b, 16, words))), result))


def _rounded(b: ir.Builder, value: ir.Value) -> ir.Value:
    """Adding just under half, and the last bit kept, rounds ties to even."""
    words, halves, result = (ir.with_element_type(value.type, t) for t in (ir.I32, ir.I16, ir.BF16))

    def word(number: int) -> ir.Value:
        return values.constant(b, number, words)

    bits = b(llvm.Bitcast(value, words))
    is_odd = b(llvm.And(b(llvm.LShr(bits, word(16))), word(1)))
    nearest = b(llvm.Add(b(llvm.Add(bits, word(0x7FFF))), is_odd))
    nan = b(llvm.Or(bits, word(_QUIET_NAN << 16)))
    chosen = b(llvm.Select(b(llvm.FCmp("uno", value, value)), nan, nearest))
    return b(llvm.Bitcast(b(llvm.Trunc(b(llvm.LShr(chosen, word(16))), halves)), result))
