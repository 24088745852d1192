"""Types, names and constants as LLVM IR spells them."""

import struct
from functools import cache

from lamina import ir
from lamina.dialects import llvm
from lamina.ir.elements import number_type, storage_bytes
from lamina.lowering.llvm.types import layout_of, require_compilable

_PLAIN = frozenset(range(0x20, 0x7F)) - set(b'"\\')


def quoted(text: str) -> str:
    data = text.encode(errors="surrogateescape")
    return '"' + "".join(chr(byte) if byte in _PLAIN else f"\\{byte:02X}" for byte in data) + '"'


@cache
def type_text(type: ir.Type) -> str:
    require_compilable(type)
    match type:
        case ir.IntegerType(sign="") if type.width:
            return f"i{type.width}"
        case ir.FloatType() if type.name in llvm.FLOAT_NAMES:
            return llvm.FLOAT_NAMES[type.name]
        case llvm.PointerType():
            return f"ptr addrspace({type.address_space})" if type.address_space else "ptr"
        case ir.VectorType() if type.rank == 1:
            scale = "vscale x " * type.is_scalable
            return f"<{scale}{type.shape[0]} x {type_text(type.element_type)}>"
        case llvm.ArrayType():
            return f"[{type.size} x {type_text(type.element_type)}]"
        case llvm.StructType():
            fields = f"{{{', '.join(map(type_text, type.fields))}}}"
            return f"<{fields}>" if type.is_packed else fields
        case llvm.VoidType():
            return "void"
        case llvm.FunctionType():
            inputs = [*map(type_text, type.inputs), *["..."] * type.is_variadic]
            return f"{type_text(type.result)} ({', '.join(inputs)})"
    raise ir.Error(f"LLVM has no type {type}")


def _number(bits: int, type: ir.Type) -> str:
    if not isinstance(type, ir.FloatType):
        assert isinstance(type, ir.IntegerType)
        return str(type.signed(bits))
    if type is ir.F32:  # Written as the double of equal value. Conversion would alter a NaN.
        if bits & 0x7F800000 == 0x7F800000:
            return f"0x{bits >> 31 << 63 | 0x7FF << 52 | (bits & 0x7FFFFF) << 29:016X}"
        return "0x" + struct.pack(">d", *struct.unpack("<f", bits.to_bytes(4, "little"))).hex()
    if type.name == "f128":
        return f"0xL{bits & 2**64 - 1:016X}{bits >> 64:016X}"
    prefix = {"f16": "H", "bf16": "R", "f64": "", "f80": "K"}[type.name]
    return f"0x{prefix}{bits:0{type.bits // 4}X}"


def aggregate_text(type: ir.Type, members: list[str]) -> str:
    text = ", ".join(members)
    if isinstance(type, llvm.StructType):
        return f"<{{{text}}}>" if type.is_packed else f"{{{text}}}"
    return f"[{text}]" if isinstance(type, llvm.ArrayType) else f"<{text}>"


def member_types(type: ir.Type) -> list[ir.Type]:
    if isinstance(type, llvm.StructType):
        return list(type.fields)
    if isinstance(type, llvm.ArrayType):
        return [type.element_type] * type.size
    return [type.element_type] * type.element_count if isinstance(type, ir.VectorType) else []


def constant_text(value: ir.Attribute, type: ir.Type) -> str:
    """Return the LLVM IR of a constant, without its type."""
    match value:
        case ir.IntegerAttr():
            return _number(value.value, type)
        case ir.FloatAttr():
            return _number(value.bits, type)
        case ir.StringAttr():
            return f"c{quoted(value.value)}"
        case ir.ArrayAttr():
            pairs = zip(value.elements, member_types(type), strict=True)
            return aggregate_text(type, [f"{type_text(t)} {constant_text(v, t)}" for v, t in pairs])
    assert isinstance(value, ir.ElementsAttr)
    dense = value.dense()
    if not dense.type.element_count or not dense.data.strip(b"\0"):
        return "zeroinitializer"
    if isinstance(type, ir.VectorType) and dense.splat_value:
        lane = type.element_type
        return f"splat ({type_text(lane)} {constant_text(dense.splat_value, lane)})"
    if isinstance(type, llvm.ArrayType) and getattr(dense.type, "is_scalable", False):
        row = f"{type_text(type.element_type)} {constant_text(dense, type.element_type)}"
        return aggregate_text(type, [row] * type.size)
    data, size = dense.stored(), storage_bytes(number_type(dense.type.element_type))
    numbers = (int.from_bytes(data[i : i + size], "little") for i in range(0, len(data), size))

    def spell(part: ir.Type) -> str:
        members = [f"{type_text(member)} {spell(member)}" for member in member_types(part)]
        return aggregate_text(part, members) if members else _number(next(numbers), part)

    return spell(type)


def initializer_text(value: ir.Attribute, type: ir.Type) -> str:
    """Return a global's type and initializer.

    Dense data is written as one string, which LLVM parses far faster than numbers.
    """
    if isinstance(value, ir.ElementsAttr) and (dense := value.dense()).data.strip(b"\0"):
        data = dense.stored()
        if len(data) == layout_of(type).size and data:
            return f'[{len(data)} x i8] c"\\' + data.hex("\\") + '"'
    return f"{type_text(type)} {constant_text(value, type)}"
