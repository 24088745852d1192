"""Giving a block that a program allocated to NumPy, without a copy."""

import ctypes
from ctypes import POINTER, c_int, c_size_t, c_ssize_t, c_void_p, py_object
from functools import cache
from typing import Any

import numpy as np

from lamina.runtime.arguments import Array
from lamina.runtime.dlpack import capsule_pointer
from lamina.runtime.jit import process

#: Below this many bytes, copying is as fast as taking over the allocation.
_MIN_BYTES = 128 * 1024
#: From NumPy's headers: the index of PyArray_NewFromDescr in its C API table, and two array flags.
_NEW_FROM_DESCR, _OWNS_DATA, _WRITEABLE = 94, 0x4, 0x400


class _ArrayFields(ctypes.Structure):
    """The start of `PyArrayObject_fields`."""

    _fields_ = [
        ("head", ctypes.c_char * object.__basicsize__),
        ("data", c_void_p),
        ("rank", c_int),
        *((name, c_void_p) for name in ("shape", "strides", "base", "dtype")),
        ("flags", c_int),
    ]


@cache
def _new_array() -> Any:
    from numpy._core import _multiarray_umath  # type: ignore[attr-defined]

    table = ctypes.cast(capsule_pointer(_multiarray_umath._ARRAY_API, None), POINTER(c_void_p))
    inputs = py_object, py_object, c_int, POINTER(c_ssize_t), c_void_p, c_void_p, c_int, c_void_p
    return ctypes.PYFUNCTYPE(py_object, *inputs)(table[_NEW_FROM_DESCR])


@cache
def _libc(name: str, *inputs: Any) -> Any:
    return ctypes.CFUNCTYPE(c_size_t, *inputs)((name, process()))


def adopted(block: int, view: Array) -> Array | None:
    """Return an array like `view` that owns the malloc'd `block`, or None if a copy is better.

    The view must be large, contiguous and at the start of the block. NumPy calls `free` on the data
    of an array that has no allocator of its own.
    """
    if view.nbytes < _MIN_BYTES or not view.flags.c_contiguous or view.ctypes.data != block:
        return None
    if _libc("malloc_usable_size", c_void_p)(block) > 2 * view.nbytes:
        block = _libc("realloc", c_void_p, c_size_t)(block, view.nbytes) or block
    shape = (c_ssize_t * view.ndim)(*view.shape)
    ctypes.pythonapi.Py_IncRef(py_object(view.dtype))  # The array takes a reference.
    array: Array = _new_array()(
        np.ndarray, view.dtype, view.ndim, shape, None, block, _WRITEABLE, None
    )
    _ArrayFields.from_address(id(array)).flags |= _OWNS_DATA
    return array
