"""Giving a block that a program allocated to NumPy, without a copy."""

import ctypes
from ctypes import POINTER, c_int, c_size_t, c_ssize_t, c_void_p, py_object
from functools import cache
from typing import Any

import numpy as np

from lamina.runtime.arguments import Array
from lamina.runtime.dlpack import capsule_pointer
from lamina.runtime.jit import process

#: Below this many bytes, a copy takes no longer.
_MIN_BYTES = 128 * 1024
#: From NumPy's headers: the place of PyArray_NewFromDescr in its API, and two flags.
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
    """An array that is the view and owns the block from malloc, if it can be and that pays.

    NumPy hands the data of an array that has no allocator of its own to `free`.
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
