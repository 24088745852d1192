"""The LLVM type of each type that can be lowered, and the layout of values in memory."""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

from lamina import ir
from lamina.dialects import llvm
from lamina.rewrite import TypeConverter
from lamina.text import DialectType

_GPU_SPACES = ("gpu.address_space", "spirv.storage_class")
#: Past these, LLVM takes minutes for a single op, or crashes.
_MAX_INTEGER_BITS, _MAX_LANES, _MAX_ROWS, _MAX_VECTOR_ELEMENTS = 8192, 2**15, 2**12, 2**18


def require_compilable(type: ir.Type) -> None:
    if isinstance(type, ir.IntegerType) and type.bits > _MAX_INTEGER_BITS:
        raise ir.Refusal(f"{type} is past the limit of {_MAX_INTEGER_BITS} bits in compiled code")
    if isinstance(type, ir.VectorType) and type.rank:
        count, lanes = type.element_count, type.shape[-1]
        if count > _MAX_VECTOR_ELEMENTS or lanes > _MAX_LANES or count > _MAX_ROWS * lanes:
            raise ir.Refusal(
                f"{type} is past the limit in compiled code: {_MAX_VECTOR_ELEMENTS} elements, "
                f"in at most {_MAX_ROWS} rows of at most {_MAX_LANES}"
            )


def require_compilable_vectors(root: ir.Op) -> None:
    """Refuse vectors past the size limits, before a pass unrolls them by row or by element."""
    for op in root.walk():
        if op.dialect == "vector":
            try:
                for value in op.operands + op.results:
                    require_compilable(value.type)
            except ir.Refusal as refusal:
                raise ir.Refusal(refusal.message, op.loc) from None


class LLVMTypes(TypeConverter):
    """Converts types to LLVM's: an n-D vector to arrays of 1-D rows, a memref to its descriptor.

    The rows run along the scalable dimension if there is one, and else along the last. `index` is
    i64, and a float that LLVM lacks is the integer of its bits.
    """

    def conversion_of(self, type: ir.Type) -> ir.Type:
        require_compilable(type)
        match type:
            case ir.IntegralType() if type.bits:
                return ir.IntegerType(type.bits)
            case ir.FloatType():
                return type if type.name in llvm.FLOAT_NAMES else ir.IntegerType(type.bits)
            case ir.ComplexType():
                return llvm.StructType((self(type.element_type),) * 2)
            case ir.VectorType() if not any(type.scalable[:-1]):
                row = ir.VectorType(
                    type.shape[-1:] or (1,), self(type.element_type), type.scalable[-1:]
                )
                return llvm.array_of(type.shape[:-1], row)
            case ir.VectorType() if sum(type.scalable) == 1:
                return self(
                    type.select_dims(sorted(range(type.rank), key=type.scalable.__getitem__))
                )
            case ir.MemRefType():
                self(type.element_type)  # Refuses elements that have no LLVM type.
                pointer, extents = pointer_type(type), llvm.ArrayType(type.rank, ir.I64)
                return llvm.StructType((pointer, pointer, ir.I64, *[extents] * 2 * bool(type.rank)))
            case ir.UnrankedMemRefType():
                return llvm.StructType((ir.I64, llvm.PTR))
            case ir.FunctionType():
                return llvm.PTR
            case llvm.LLVMType():
                return type
            case DialectType() if type.full_name.startswith(("async.", "gpu.async.")):
                return llvm.PTR
        raise ir.Refusal(f"the type {type} has no counterpart in LLVM")

    def packed(self, types: Sequence[ir.Type]) -> ir.Type:
        """Return the LLVM result type for these results: void, the one type, or a struct."""
        converted = self.expand_all(types)
        return llvm.StructType(converted) if len(types) > 1 else (*converted, llvm.VOID)[0]


def pointer_type(memref: ir.MemRefType | ir.UnrankedMemRefType) -> llvm.PointerType:
    space = memref.memory_space
    # On a GPU, address space 0 is generic: it reaches all memory, and LLVM infers which.
    if space is None or getattr(space, "full_name", "") in _GPU_SPACES:
        return llvm.PTR
    if isinstance(space, ir.IntegerAttr) and 0 <= space.value < 2**24:
        return llvm.PointerType(space.value)
    raise ir.Refusal(f"the memory space {space} is not the number of an address space")


class Layout(NamedTuple):
    """A size and an alignment in bytes. The size is the step between the elements of an array."""

    size: int
    alignment: int


def round_up(size: int, multiple: int) -> int:
    return -(-size // multiple) * multiple


@cache
def layout_of(type: ir.Type) -> Layout:
    """Return the layout of an LLVM type, which is the same on x86-64 and AArch64."""
    if isinstance(type, llvm.ArrayType):
        element = layout_of(type.element_type)
        return Layout(type.size * element.size, element.alignment)
    if isinstance(type, llvm.StructType):
        size, widest = 0, 1
        for field in map(layout_of, type.fields):
            alignment = 1 if type.is_packed else field.alignment
            size, widest = round_up(size, alignment) + field.size, max(widest, alignment)
        return Layout(round_up(size, widest), widest)
    is_vector, scalar = isinstance(type, ir.VectorType), ir.element_type(type)
    if isinstance(type, ir.VectorType) and type.is_scalable:
        raise ir.Refusal(f"the size of {type} is not known at compile time")
    bits = 64 if isinstance(scalar, llvm.PointerType) else ir.bit_width(scalar)
    size = -(-bits * (type.element_count if isinstance(type, ir.VectorType) else 1) // 8)
    alignment = 1 << (size - 1).bit_length()
    alignment = alignment if is_vector else min(alignment, 16)
    return Layout(round_up(size, alignment), alignment)


def least_layout(type: ir.Type) -> Layout:
    """Return the layout that a type has when vscale is 1."""
    if isinstance(type, llvm.ArrayType):
        element = least_layout(type.element_type)
        return Layout(type.size * element.size, element.alignment)
    if isinstance(type, ir.VectorType) and type.is_scalable:
        size, alignment = layout_of(ir.VectorType(type.shape, type.element_type))
        return Layout(size, min(alignment, 16))
    return layout_of(type)


def stored_type(row: ir.Type) -> ir.Type:
    """Return a row's type in a buffer, where each element is padded to its size in memory.

    In a register, numbers of odd widths are packed more tightly.
    """
    element = ir.element_type(row)
    if not isinstance(element, ir.IntegerType) and element is not ir.FloatType("f80"):
        return row
    return ir.with_element_type(row, ir.IntegerType(8 * layout_of(element).size))


def buffer_element(type: ir.Type) -> ir.Type:
    """Return the type in which a buffer holds a value of an LLVM type.

    Scalable vectors get `stored_type`, since the only packed lanes that SVE can load or store are
    those of a whole predicate.
    """
    if isinstance(type, llvm.ArrayType):
        return llvm.ArrayType(type.size, buffer_element(type.element_type))
    if not isinstance(type, ir.VectorType) or not type.is_scalable:
        return type
    return type if (type.shape, type.element_type) == ((16,), ir.I1) else stored_type(type)


def lowered_size(type: ir.Type) -> int:
    """Return the size in bytes of a type once it is lowered to the llvm dialect."""
    return layout_of(LLVMTypes()(type)).size
