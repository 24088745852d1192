"""Masked loads for x86 without AVX-512, one register at a time.

LLVM splits a wider load itself. If it then finds one part's mask to be constant, it tests whole
lanes where only their sign bits count, and may read lanes that are off. So each part's mask
passes through empty assembly, which costs no instruction and hides its value.
"""

from lamina import ir
from lamina.dialects import llvm
from lamina.lowering.llvm import values
from lamina.rewrite import replace

_REGISTER_BITS = 256
_LOAD = llvm.intrinsic("masked.load")


def _lanes(b: ir.Builder, whole: ir.Value, first: int, count: int) -> ir.Value:
    """Extract `count` lanes from lane `first` on, padding with zeros past the end."""
    assert isinstance(whole.type, ir.VectorType)
    picked = [min(lane, whole.type.element_count) for lane in range(first, first + count)]
    return b(llvm.ShuffleVector(whole, b(llvm.Zero(whole.type)), picked))


def _hidden(b: ir.Builder, mask: ir.Value, bits: int) -> ir.Value:
    wide = b(llvm.SExt(mask, ir.with_element_type(mask.type, ir.IntegerType(bits))))
    same = b(llvm.InlineAsm(arguments=[wide], result=wide.type, asm_string="", constraints="=x,0"))
    return b(llvm.ICmp("slt", same, values.constant(b, 0, same.type)))


def _split(op: ir.Op, type: ir.VectorType, bits: int) -> None:
    (address, mask, *idle), b = op.operands, ir.Builder.before(op)
    lanes, count = _REGISTER_BITS // bits, type.element_count
    result = idle[0] if idle else b(llvm.Zero(type))
    for first in range(0, count, lanes):
        start = values.offset_by(b, address, first, type.element_type)
        on, off = _hidden(b, _lanes(b, mask, first, lanes), bits), _lanes(b, result, first, lanes)
        part = _lanes(b, b(_LOAD(start, on, off, alignment=1)), 0, count)
        picked = [n + count - first if first <= n < first + lanes else n for n in range(count)]
        result = b(llvm.ShuffleVector(result, part, picked))
    replace(op, result)


def split(module: ir.Op) -> None:
    for op in module.collect(_LOAD):
        type = op.results[0].type
        if not isinstance(type, ir.VectorType) or isinstance(op.operands[1].op, llvm.Constant):
            continue
        is_number = isinstance(type.element_type, ir.IntegerType | ir.FloatType)
        bits = ir.bit_width(type.element_type) if is_number else 64
        if bits in (32, 64) and bits * type.element_count > _REGISTER_BITS:
            _split(op, type, bits)
