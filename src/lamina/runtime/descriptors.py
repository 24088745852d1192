"""NumPy arrays as memref descriptors, and back."""

import ctypes
import struct
import sys
from math import prod

import numpy as np

from lamina import ir
from lamina.runtime.arguments import Array
from lamina.runtime.dtypes import dtype_of

#: A view of the whole address space, since making a ctypes array type for each size would take
#: longer than a small call. It starts past 0, because NumPy treats a null buffer as no buffer.
_START = 1
_MEMORY = memoryview((ctypes.c_char * sys.maxsize).from_address(_START))


def layout_for(type: ir.Type, array: Array) -> ir.StridedLayout:
    """Return the layout that a function expects of an argument. Tensors are row-major."""
    if isinstance(type, ir.MemRefType) and type.layout and type.strided:
        return type.strided
    return ir.StridedLayout(ir.row_major_strides(array.shape))


def in_layout(array: Array, layout: ir.StridedLayout) -> Array:
    """Return the array if it can be read in place with `layout`, and otherwise a copy that can."""
    dims = zip(array.shape, array.strides, layout.strides, strict=True)
    is_readable = array.flags.aligned and array.dtype.isnative
    if is_readable and all(
        size <= 1
        or (step % array.itemsize == 0 if wanted == ir.DYNAMIC else step == wanted * array.itemsize)
        for size, step, wanted in dims
    ):
        return array
    strides, length = list(layout.strides), 1
    for dim in sorted(range(array.ndim), key=lambda dim: layout.strides[dim] == ir.DYNAMIC):
        strides[dim] = length if strides[dim] == ir.DYNAMIC else strides[dim]
        length += max(0, array.shape[dim] - 1) * abs(strides[dim])
    start = sum(
        max(0, size - 1) * -stride
        for size, stride in zip(array.shape, strides, strict=True)
        if stride < 0
    )
    steps = [stride * array.itemsize for stride in strides]
    copy = np.lib.stride_tricks.as_strided(
        np.empty(length, array.dtype.newbyteorder("="))[start:], array.shape, steps
    )
    copy[...] = array
    return copy


def descriptor_of(array: Array, layout: ir.StridedLayout, allocated: int) -> bytes:
    offset = 0 if layout.offset == ir.DYNAMIC else layout.offset
    pairs = zip(array.strides, layout.strides, strict=True)
    strides = [step // array.itemsize if wanted == ir.DYNAMIC else wanted for step, wanted in pairs]
    aligned = array.__array_interface__["data"][0] - offset * array.itemsize
    return struct.pack(f"{3 + 2 * array.ndim}q", allocated, aligned, offset, *array.shape, *strides)


def read_descriptor(address: int, rank: int, element: ir.Type) -> tuple[int, Array]:
    """Read a memref descriptor, and return its allocated pointer and a view of its elements.

    The view is valid only until the buffer is freed.
    """
    words = struct.unpack_from(f"{3 + 2 * rank}q", _MEMORY, address - _START)
    allocated, aligned, offset, *extents = words
    shape, dtype = extents[:rank], dtype_of(element)
    if 0 in shape:
        if prod(filter(None, shape)) * dtype.itemsize > sys.maxsize:
            raise MemoryError(f"NumPy cannot hold the shape {tuple(shape)}")
        return allocated, np.empty(shape, dtype)
    strides = [stride * dtype.itemsize for stride in extents[rank:]]
    first = aligned + offset * dtype.itemsize - _START
    return allocated, np.ndarray(shape, dtype, _MEMORY, first, strides)
