"""Expands bf16 to integer and f32 ops for x86, where LLVM would call a function for each lane."""

from lamina import ir
from lamina.dialects import llvm
from lamina.lowering.llvm import values
from lamina.rewrite import replace

_QUIET_NAN = 0x7FC0
#: An f32 holds integers of this many bits exactly, so converting through it rounds only once.
_EXACT_BITS = 24
_READERS = llvm.FCmp, llvm.FPToSI, llvm.FPToUI, llvm.FPExt
_SIGN_OPS = llvm.FNeg, llvm.intrinsic("fabs"), llvm.intrinsic("copysign")
_MOVERS: tuple[type[ir.Op], ...] = (
    *(llvm.Load, llvm.Store, llvm.Select),
    *(llvm.ShuffleVector, llvm.InsertElement, llvm.ExtractElement),
    *(llvm.intrinsic(f"masked.{name}") for name in ("load", "store", "gather", "scatter")),
)


def expand(module: ir.Op) -> None:
    """Expand the ops on bf16. Results do not change, since each op still rounds to bf16."""
    for op in module.walk():
        if any(map(_is_bfloat, op.operands + op.results)):
            b = ir.Builder.before(op)
            if isinstance(op, _MOVERS):
                _move_bits(b, op)
            elif (result := _computed(b, op)) is not None:
                replace(op, result)


def _is_bfloat(value: ir.Value) -> bool:
    return ir.element_type(value.type) is ir.BF16


def _as(b: ir.Builder, value: ir.Value, element: ir.Type) -> ir.Value:
    return b(llvm.Bitcast(value, ir.with_element_type(value.type, element)))


def _move_bits(b: ir.Builder, op: ir.Op) -> None:
    operands = [_as(b, x, ir.I16) if _is_bfloat(x) else x for x in op.operands]
    types = [ir.with_element_type(result.type, ir.I16) for result in op.results]
    attrs = {**op.attrs, **(op.schema.defaults if isinstance(op, llvm.Select) else {})}
    replace(op, [_as(b, x, ir.BF16) for x in b.insert(op.create(operands, types, attrs)).results])


def _computed(b: ir.Builder, op: ir.Op) -> ir.Value | None:
    def in_f32(type: ir.Type) -> ir.Value:
        operands = [_widened(b, x) if _is_bfloat(x) else x for x in op.operands]
        is_done = isinstance(op, llvm.FPExt | llvm.FPTrunc) and operands[0].type is type
        return operands[0] if is_done else b(op.create(operands, [type], op.attrs))

    if isinstance(op, _READERS):
        return in_f32(op.results[0].type)
    if not _is_exact_in_f32(op) and not _is_lanewise(op):
        return None
    wide = in_f32(ir.with_element_type(op.results[0].type, ir.F32))
    bits = _as(b, wide, ir.I32) if isinstance(op, _SIGN_OPS) else _rounded(b, wide)
    high = b(llvm.LShr(bits, values.constant(b, 16, bits.type)))
    return _as(b, b(llvm.Trunc(high, ir.with_element_type(high.type, ir.I16))), ir.BF16)


def _is_exact_in_f32(op: ir.Op) -> bool:
    if isinstance(op, llvm.SIToFP | llvm.UIToFP):
        return ir.bit_width(ir.element_type(op.value.type)) <= _EXACT_BITS
    return isinstance(op, llvm.FPTrunc) and ir.element_type(op.value.type) is ir.F32


def _is_lanewise(op: ir.Op) -> bool:
    if not isinstance(op, llvm.Binary | llvm.FNeg | llvm.Intrinsic):
        return False
    return "fastmathFlags" in op.schema.props and set(op.operand_types) == set(op.result_types)


def _widened(b: ir.Builder, value: ir.Value) -> ir.Value:
    words = ir.with_element_type(value.type, ir.I32)
    bits = b(llvm.ZExt(_as(b, value, ir.I16), words))
    return _as(b, b(llvm.Shl(bits, values.constant(b, 16, words))), ir.F32)


def _rounded(b: ir.Builder, value: ir.Value) -> ir.Value:
    """Round an f32 to the nearest even bf16, and return an i32 with the result in its high half.

    This adds just under half a unit in the last place, plus the lowest bit that is kept.
    """
    bits = _as(b, value, ir.I32)

    def word(number: int) -> ir.Value:
        return values.constant(b, number, bits.type)

    is_odd = b(llvm.And(b(llvm.LShr(bits, word(16))), word(1)))
    nearest = b(llvm.Add(b(llvm.Add(bits, word(0x7FFF))), is_odd))
    nan = b(llvm.Or(bits, word(_QUIET_NAN << 16)))
    return b(llvm.Select(b(llvm.FCmp("uno", value, value)), nan, nearest))
