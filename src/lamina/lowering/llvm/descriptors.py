"""Memref descriptors: `{allocated, aligned, offset, sizes[rank], strides[rank]}`."""

from collections.abc import Sequence
from typing import Self

from lamina import ir
from lamina.dialects import llvm
from lamina.lowering.llvm import values
from lamina.lowering.llvm.types import buffer_element, pointer_type
from lamina.rewrite import Converter
from lamina.spec import Index

_ALLOCATED, _ALIGNED, _OFFSET, _SIZES, _STRIDES = range(5)


def field_positions(type: ir.MemRefType | ir.UnrankedMemRefType) -> list[values.Position]:
    """Return the positions of a descriptor's scalars, in the order that functions take them."""
    if isinstance(type, ir.UnrankedMemRefType):
        return [(0,), (1,)]
    extents = [(field, dim) for field in (_SIZES, _STRIDES) for dim in range(type.rank)]
    return [(_ALLOCATED,), (_ALIGNED,), (_OFFSET,), *extents]


def stored_layout(type: ir.MemRefType) -> ir.StridedLayout:
    """Return the strides and offset that a descriptor holds for a type.

    A layout map that is not strided is stored as row-major, since no view can be taken through it.
    """
    return type.strided or ir.StridedLayout(ir.row_major_strides(type.shape))


def make_descriptor(
    rw: Converter,
    type: ir.MemRefType,
    allocated: ir.Value,
    aligned: ir.Value,
    offset: Index,
    sizes: Sequence[Index],
    strides: Sequence[Index],
) -> ir.Value:
    scalars = [values.as_value(rw, i) for i in (allocated, aligned, offset, *sizes, *strides)]
    return values.assemble(rw, rw.types(type), zip(field_positions(type), scalars, strict=True))


class Descriptor:
    """Reads a ranked memref's descriptor at `rw`. A field that the type fixes is a Python int."""

    def __init__(self, rw: Converter, type: ir.MemRefType, struct: ir.Value) -> None:
        self._rw = rw
        self._layout = stored_layout(type)
        self.type = type
        self.struct = struct
        #: The LLVM type in which the buffer stores each element.
        self.element_type = buffer_element(rw.types(type.element_type))

    @classmethod
    def of(cls, rw: Converter, memref: ir.Value) -> Self:
        """Return the descriptor of an operand that still has its memref type."""
        if not isinstance(memref.type, ir.MemRefType):
            raise ir.Refusal(f"it needs a ranked memref, not {memref.type}")
        return cls(rw, memref.type, rw.converted(memref))

    def _read(self, static: int, *position: int) -> Index:
        return values.extract(self._rw, self.struct, position) if static == ir.DYNAMIC else static

    def allocated(self) -> ir.Value:
        """The pointer that is freed."""
        return values.extract(self._rw, self.struct, [_ALLOCATED])

    def aligned(self) -> ir.Value:
        """The pointer that the offset counts from."""
        return values.extract(self._rw, self.struct, [_ALIGNED])

    def offset(self) -> Index:
        return self._read(self._layout.offset, _OFFSET)

    def size(self, dim: int) -> Index:
        return self._read(self.type.shape[dim], _SIZES, dim)

    def stride(self, dim: int) -> Index:
        return self._read(self._layout.strides[dim], _STRIDES, dim)

    def sizes(self) -> list[Index]:
        return [self.size(dim) for dim in range(self.type.rank)]

    def strides(self) -> list[Index]:
        return [self.stride(dim) for dim in range(self.type.rank)]

    def address(self, indices: Sequence[Index] = (), *, in_bounds: bool = False) -> ir.Value:
        """Return the address of the element at i64 indices. Missing indices are 0.

        `in_bounds` promises LLVM that the element lies within the buffer.
        """
        rw, flags = self._rw, ["nsw"] * in_bounds
        position = self.offset()
        for dim, index in enumerate(indices):
            step = values.multiply(rw, index, self.stride(dim), flags)
            position = values.add(rw, position, step, flags)
        if position == 0:
            return self.aligned()
        index = values.as_value(rw, position)
        return rw(
            llvm.GEP.build(self.aligned(), self.element_type, [index], ["inbounds"] * in_bounds)
        )


def element_address(
    rw: Converter, memref: ir.Value, indices: Sequence[ir.Value], *, in_bounds: bool = False
) -> ir.Value:
    """`Descriptor.address` for operands that are not yet converted."""
    return Descriptor.of(rw, memref).address(rw.all_converted(indices), in_bounds=in_bounds)


def unranked_size(b: ir.Builder, rank: ir.Value) -> ir.Value:
    """Return the size in bytes of the ranked descriptor that an unranked one points to."""
    return values.as_value(b, values.add(b, values.multiply(b, rank, 16), 24))


def read_field(rw: Converter, memref: ir.Value, word: Index, type: ir.Type = ir.I64) -> ir.Value:
    """Load from the given 8-byte word of the ranked descriptor behind an unranked memref."""
    ranked = values.extract(rw, rw.converted(memref), [1])
    return rw(llvm.Load(values.offset_by(rw, ranked, word, ir.I64), type))


def pointers_of(rw: Converter, memref: ir.Value) -> tuple[ir.Value, ir.Value]:
    """The allocated and the aligned pointer, whether the memref is ranked or not."""
    if isinstance(memref.type, ir.UnrankedMemRefType):
        type = pointer_type(memref.type)
        return read_field(rw, memref, _ALLOCATED, type), read_field(rw, memref, _ALIGNED, type)
    descriptor = Descriptor.of(rw, memref)
    return descriptor.allocated(), descriptor.aligned()


def as_unranked(rw: Converter, memref: ir.Value) -> ir.Value:
    struct = rw.converted(memref)
    if not isinstance(memref.type, ir.MemRefType):
        return struct
    return values.pack(rw, [values.constant(rw, memref.type.rank), values.spill(rw, struct)])


def dense_strides(b: ir.Builder, sizes: Sequence[Index]) -> tuple[list[Index], Index]:
    """The row-major strides, and the number of elements."""
    strides: list[Index] = [1]
    for size in reversed(sizes):
        strides.append(values.multiply(b, strides[-1], size))
    return strides[-2::-1], strides[-1]


def converted_indices(rw: Converter, indices: Sequence[Index]) -> list[Index]:
    return [index if isinstance(index, int) else rw.converted(index) for index in indices]
