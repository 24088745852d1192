"""The tensors of other libraries, as NumPy arrays that share their memory."""

import ctypes
from typing import Any

import numpy as np

#: The DLDataTypeCodes that NumPy lacks, with their names in ml_dtypes.
_SMALL_FLOATS = {
    4: "bfloat16",
    7: "float8_e3m4",
    8: "float8_e4m3",
    9: "float8_e4m3b11fnuz",
    10: "float8_e4m3fn",
    11: "float8_e4m3fnuz",
    12: "float8_e5m2",
    13: "float8_e5m2fnuz",
    14: "float8_e8m0fnu",
}
_UNSIGNED = 1
#: The byte offset of the DLDataTypeCode in each kind of capsule.
_CODE_OFFSETS = {b"dltensor": 20, b"dltensor_versioned": 52}
#: The byte offset of a versioned capsule's flags, and the mask of its read-only and is-copied bits.
_FLAGS, _UNWRITABLE = 24, 0b11
_capsule_name = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(
    ("PyCapsule_GetName", ctypes.pythonapi)
)
capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


class _AsBits:
    """Wraps a tensor to export small floats as unsigned integers, and records their real dtype."""

    def __init__(self, tensor: Any) -> None:
        self._tensor, self.small_float = tensor, ""
        #: JAX's arrays are immutable, though their capsules do not say so.
        self.is_read_only = type(tensor).__module__.startswith("jax")

    def __dlpack__(self, **options: Any) -> Any:
        capsule = self._tensor.__dlpack__(**options)
        if (name := _capsule_name(capsule)) in _CODE_OFFSETS:
            address = capsule_pointer(capsule, name)
            if name == b"dltensor_versioned":
                self.is_read_only |= bool(
                    ctypes.c_uint64.from_address(address + _FLAGS).value & _UNWRITABLE
                )
            code = ctypes.c_uint8.from_address(address + _CODE_OFFSETS[name])
            if code.value in _SMALL_FLOATS:
                self.small_float, code.value = _SMALL_FLOATS[code.value], _UNSIGNED
        return capsule


class _Memory:
    """Exposes an array's memory with the right read-only flag.

    NumPy treats every unversioned capsule as read-only, and before 2.2.5 every capsule.
    """

    def __init__(self, array: np.ndarray[Any, np.dtype[Any]], is_read_only: bool) -> None:
        self._array, interface = array, array.__array_interface__
        self.__array_interface__ = interface | {"data": (interface["data"][0], is_read_only)}


def from_dlpack(what: str, tensor: Any) -> np.ndarray[Any, np.dtype[Any]]:
    # PyTorch cannot export a tensor that requires a gradient, or has a lazy conjugation or
    # negation.
    is_copy = False
    if hasattr(tensor, "resolve_neg"):
        is_copy = tensor.is_conj() or tensor.is_neg()
        tensor = tensor.detach().resolve_conj().resolve_neg()
    try:
        array = np.from_dlpack(bits := _AsBits(tensor))
    except (BufferError, RuntimeError, ValueError) as error:
        raise TypeError(
            f"{what} cannot be read as an array in the host's memory: {error}"
        ) from None
    array = np.asarray(_Memory(array, bits.is_read_only or is_copy))
    if bits.small_float:
        import ml_dtypes

        array = array.view(getattr(ml_dtypes, bits.small_float))
    return array
