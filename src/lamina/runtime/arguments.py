"""Checking what a caller passes against a function's types."""

import numbers
import sys
from collections.abc import Container, Sequence
from itertools import product
from typing import Any

import numpy as np

from lamina import ir
from lamina.runtime.dlpack import from_dlpack
from lamina.runtime.dtypes import dtype_of

Array = np.ndarray[Any, np.dtype[Any]]


def checked_arguments(
    name: str, types: Sequence[ir.Type], given: Sequence[object], unwritten: Container[int] = ()
) -> list[Array]:
    """Check a call's arguments, and return each as an array of its type's dtype.

    A scalar becomes an array of rank 0, and a memref argument may keep a non-native byte order.
    `unwritten` holds the positions of the memrefs that the function only reads.
    """
    if len(given) != len(types):
        raise TypeError(f"@{name} takes {len(types)} arguments, but was given {len(given)}")
    arrays, written = list[Array](), list[int]()
    for number, (type, value) in enumerate(zip(types, given, strict=True)):
        what = f"argument {number} of @{name}"
        check = checked_array if isinstance(type, ir.ShapedType | ir.UnrankedType) else _scalar
        array = check(what, type, value)
        if ir.is_memref(type) and number not in unwritten:
            written += [number] * array.flags.writeable
        arrays.append(array)
    # The compiler assumes that a written buffer overlaps no other argument.
    for one, other in product(written, range(len(types))):
        if one != other and np.shares_memory(arrays[one], arrays[other]):
            if ir.is_memref(types[other]):
                pair = f"{min(one, other)} and {max(one, other)}"
                raise ValueError(f"arguments {pair} of @{name} must not overlap: {one} is written")
            arrays[other] = arrays[other].copy()
    return arrays


def exclusive(arrays: Sequence[Array], number: int) -> Array:
    """Return a donated argument if the function can write it in place, and otherwise a copy."""
    array, others = arrays[number], (*arrays[:number], *arrays[number + 1 :])
    is_free = array.flags.carray and not any(np.may_share_memory(array, x) for x in others)
    return array if is_free else array.copy()


def write_back(what: str, value: Any, array: Array, written: Array) -> None:
    """Copy what a function wrote to `written`, a temporary copy, back to the caller's `value`.

    `array` is the NumPy form of `value`. Raise `ValueError` if it cannot hold the new contents.
    """
    if array.flags.writeable:
        array[...] = written
    elif getattr(value, "is_conj", bool)() or getattr(value, "is_neg", bool)():
        exact = written.astype(complex if written.dtype.kind == "c" else float)
        value.detach().copy_(sys.modules["torch"].from_numpy(exact))
        return
    may_differ = not array.flags.writeable or not (
        array.flags.c_contiguous or array.flags.f_contiguous
    )
    if may_differ and array.astype(written.dtype).tobytes() != written.tobytes():
        cause = "has elements that share memory" if array.flags.writeable else "is read-only"
        raise ValueError(f"{what} {cause}, but the function writes to it; pass a copy")


def _imported(what: str, value: Any) -> Any:
    is_foreign = not isinstance(value, np.ndarray | np.generic) and hasattr(value, "__dlpack__")
    return from_dlpack(what, value) if is_foreign else value


def checked_array(what: str, type: ir.Type, value: Any) -> Array:
    value = _imported(what, value)
    if not isinstance(value, np.ndarray | np.generic):
        raise TypeError(f"{what} must be an array for {type}, not a {value.__class__.__name__}")
    array, dtype = np.asarray(value), dtype_of(ir.element_type(type))
    wanted = dtype if array.dtype.isnative else dtype.newbyteorder()
    # A signless integer is only bits, so both signed and unsigned arrays are accepted.
    is_signless = getattr(ir.element_type(type), "sign", None) == "" and dtype.kind == "i"
    if is_signless and (array.dtype.kind, array.itemsize) == ("u", dtype.itemsize):
        array = array.view(wanted)
    if array.dtype != wanted:
        raise TypeError(f"{what} must have the dtype {dtype} for {type}, not {array.dtype}")
    if isinstance(type, ir.ShapedType) and not ir.sizes_agree(array.shape, type.shape):
        raise ValueError(f"{what} must have the shape of {type}, not {array.shape}")
    return array if ir.is_memref(type) else array.astype(dtype, copy=False)


def _scalar(what: str, type: ir.Type, value: Any) -> Array:
    dtype, value = dtype_of(type), _imported(what, value)
    if isinstance(value, np.ndarray | np.generic):
        if value.ndim:
            raise ValueError(
                f"{what} must be a scalar for {type}, not an array of shape {value.shape}"
            )
        if value.dtype == dtype:
            return np.asarray(value)
        value = value.item()
    is_integer = isinstance(type, ir.IntegralType)
    kind = (
        numbers.Integral
        if is_integer
        else numbers.Real
        if isinstance(type, ir.FloatType)
        else numbers.Complex
    )
    if not isinstance(value, kind):
        raise TypeError(f"{what} must be a number of type {type}, not a {value.__class__.__name__}")
    if isinstance(type, ir.IntegralType):
        whole = int(value)  # type: ignore[call-overload]
        allowed = {"s": [type.signed], "u": [type.unsigned], "": [type.signed, type.unsigned]}
        if all(read(whole) != whole for read in allowed[getattr(type, "sign", "")]):
            raise ValueError(f"{what} is {whole}, which {type} cannot hold")
        return np.array(type.wrap(whole), dtype)
    if isinstance(value, int) and abs(value) > sys.float_info.max:
        raise ValueError(f"{what} is an integer that {type} cannot hold")
    with np.errstate(over="ignore"):
        return np.array(complex(value) if dtype.kind == "c" else float(value), dtype)  # type: ignore[arg-type]
