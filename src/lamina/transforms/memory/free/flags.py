"""Boolean flags that fold to Python constants where possible, and frees conditional on them."""

from lamina import ir
from lamina.build.loops import when
from lamina.dialects import arith, memref
from lamina.spec import constant
from lamina.transforms.memory.free.origins import MANUAL

Flag = bool | ir.Value


def as_value(b: ir.Builder, flag: Flag) -> ir.Value:
    return constant(b, flag, ir.I1) if isinstance(flag, bool) else flag


def negated(b: ir.Builder, flag: Flag) -> Flag:
    return not flag if isinstance(flag, bool) else b(arith.XOrI(flag, as_value(b, True)))


def both(b: ir.Builder, left: Flag, right: Flag) -> Flag:
    if isinstance(left, bool) or isinstance(right, bool):
        return right if left is True else left if right is True else False
    return b(arith.AndI(left, right))


def either(b: ir.Builder, left: Flag, right: Flag) -> Flag:
    if isinstance(left, bool) or isinstance(right, bool):
        return right if left is False else left if right is False else True
    return b(arith.OrI(left, right))


def same_allocation(b: ir.Builder, left: ir.Value, right: ir.Value) -> Flag:
    if left is right:
        return True
    return b(arith.CmpI("eq", *(b(memref.ExtractAlignedPointerAsIndex(v)) for v in (left, right))))


def free(b: ir.Builder, buffer: ir.Value, condition: Flag = True, *, manual: bool = False) -> None:
    """Free a buffer if `condition` holds.

    A conditional free is marked as manual, so that a later run of the pass leaves its buffers
    alone.
    """
    if isinstance(condition, ir.Value):
        when(b, condition, lambda b: free(b, buffer, manual=True))
    elif condition and buffer.op and buffer.op.name == "gpu.alloc" and not manual:
        from lamina.dialects import gpu  # Most programs never load it.

        b.insert(gpu.Dealloc(memref=buffer))
    elif condition:
        if getattr(buffer.type, "layout", None) and memref.type_of(buffer).strided:
            buffer = b.insert(memref.ExtractStridedMetadata(buffer)).base_buffer
        b.insert(memref.Dealloc(buffer, attrs={MANUAL: ir.UNIT} if manual else None))
