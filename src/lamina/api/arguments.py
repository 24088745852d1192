"""Checking what a caller passes against a function's types."""

import numbers
from collections.abc import Sequence
from itertools import combinations
from typing import Any

import numpy as np

from lamina import ir
from lamina.interpreter import dtype_of

Array = np.ndarray[Any, np.dtype[Any]]


def checked_arguments(name: str, types: Sequence[ir.Type], given: Sequence[object]) -> list[Array]:
    """Each as an array of its type's dtype. A scalar has rank 0. An array is not copied."""
    if len(given) != len(types):
        raise TypeError(f"@{name} takes {len(types)} arguments, but was given {len(given)}")
    arrays = []
    for number, (type, value) in enumerate(zip(types, given, strict=True)):
        check = checked_array if isinstance(type, ir.ShapedType | ir.UnrankedType) else _scalar
        arrays.append(check(f"argument {number} of @{name}", type, value))
    # The compiler takes distinct buffers not to overlap. A read-only one is a copy by now.
    buffers = [number for number, type in enumerate(types) if ir.is_memref(type)]
    for first, second in combinations(buffers, 2):
        if np.shares_memory(arrays[first], arrays[second]):
            raise ValueError(f"arguments {first} and {second} of @{name} must not overlap")
    return arrays


def checked_array(what: str, type: ir.Type, value: Any) -> Array:
    if not isinstance(value, np.ndarray | np.generic):
        if not hasattr(value, "__dlpack__"):
            raise TypeError(f"{what} must be an array for {type}, not a {value.__class__.__name__}")
        try:
            value = np.from_dlpack(value)
        except (BufferError, RuntimeError) as error:
            raise TypeError(f"{what} cannot be read as an array: {error}") from None
    array, dtype = np.asarray(value), dtype_of(ir.element_type(type))
    # A signless integer is only bits, so either sign will do.
    is_signless = getattr(ir.element_type(type), "sign", None) == "" and dtype.kind == "i"
    if is_signless and array.dtype == np.dtype(f"u{dtype.itemsize}"):
        array = array.view(dtype)
    if array.dtype != dtype:
        raise TypeError(f"{what} must have the dtype {dtype} for {type}, not {array.dtype}")
    if isinstance(type, ir.ShapedType) and not ir.sizes_agree(array.shape, type.shape):
        raise ValueError(f"{what} must have the shape of {type}, not {array.shape}")
    if ir.is_memref(type) and not array.flags.writeable:
        return array.copy()
    return array


def _scalar(what: str, type: ir.Type, value: Any) -> Array:
    dtype = dtype_of(type)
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
    with np.errstate(over="ignore"):
        return np.array(complex(value) if dtype.kind == "c" else float(value), dtype)  # type: ignore[arg-type]
