"""What the interpreter computes with, and how it lies in memory.

A number is a Python number, held as a constant would hold it. A tensor or a vector is a NumPy array
of objects, so integers may have any width. In a tensor, `None` is an element that was never given
a value; reading one gives an `Undefined`. No array changes once a value of the IR holds it.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import product
from typing import Any

import numpy as np

from lamina import ir
from lamina.ir.types import bytes_in_memory

Array = np.ndarray[Any, np.dtype[np.object_]]
#: The interpreter takes microseconds for each element, so larger arrays are refused.
MAX_ELEMENTS = 2**26


@dataclass(slots=True)
class Undefined:
    """Poison, or the result of reading uninitialised memory. Either may be copied freely.

    Computing with poison gives poison. Computing with an uninitialised value is a fault, which is
    reported at the read.
    """

    loc: ir.Location = ir.UNKNOWN
    #: Creates the error for the uninitialised read. It is None for poison.
    fault: Callable[[str], ir.Error] | None = None

    def error(self, use: ir.Location) -> ir.Error:
        if self.fault is None:
            error = ir.Error("the behaviour of this op depends on a poison value", use)
            return error if self.loc is ir.UNKNOWN else error.note("it comes from here", self.loc)
        error = self.fault("read of uninitialised memory")
        error.loc = self.loc
        return error if use is self.loc else error.note("the value is used here", use)


class UndefinedUseError(Exception):
    """Signals a use of an `Undefined`. The machine reports it, since it knows the running op."""

    def __init__(self, value: Undefined) -> None:
        self.value = value


def defined(value: Any) -> Any:
    if type(value) is Undefined:
        raise UndefinedUseError(value)
    return value


def poison(type: ir.Type, loc: ir.Location) -> Any:
    if isinstance(type, ir.VectorType | ir.TensorType) and type.is_static:
        return filled(type.shape, poison(type.element_type, loc))
    return Undefined(loc)


def positions(shape: Iterable[int]) -> Iterator[tuple[int, ...]]:
    """Iterate over all positions of a shape, in row-major order."""
    return product(*map(range, shape))


def advanced(shape: Sequence[int], indices: Sequence[int], distance: int) -> list[int]:
    """Advance a position by `distance` elements in row-major order, possibly out of bounds."""
    result = list(indices)
    for dim in range(len(shape) - 1, 0, -1):
        distance, result[dim] = divmod(result[dim] + distance, shape[dim] or 1)
    if result:
        result[0] += distance
    return result


def tabulate(shape: Sequence[int], element_at: Callable[[tuple[int, ...]], Any]) -> Array:
    array = uninitialised(shape)
    for position in positions(shape):
        array[position] = element_at(position)
    return array


def require_no_negative(sizes: Sequence[int]) -> None:
    if any(size < 0 for size in sizes):
        raise ir.Error(f"the sizes {list(sizes)} include a negative one")


def uninitialised(shape: Sequence[int]) -> Array:
    require_no_negative(shape)
    if math.prod(size or 1 for size in shape) > MAX_ELEMENTS:
        raise ir.Error(f"this array is past the interpreter's limit of {MAX_ELEMENTS} elements")
    return np.empty(shape, object)


def array_of(shape: Sequence[int], elements: Iterable[Any]) -> Array:
    """Build an array from elements in row-major order. The elements may be vectors."""
    array = uninitialised(shape)
    flat = array.reshape(-1)
    for index, element in enumerate(elements):
        flat[index] = element
    return array


def filled(shape: Sequence[int], element: Any) -> Array:
    array = uninitialised(shape)
    array.fill(element)
    return array


def constant_value(attribute: ir.Attribute) -> Any:
    if isinstance(attribute, ir.IntegerAttr | ir.FloatAttr):
        return attribute.value
    if isinstance(attribute, ir.ArrayAttr):
        return complex(*map(constant_value, attribute.elements))
    if isinstance(attribute, ir.ElementsAttr):
        array = uninitialised(attribute.type.shape)
        array.reshape(-1)[:] = attribute.dense().values()
        return array
    return attribute


@cache
def size_in_bytes(type: ir.Type) -> int:
    """Return the size of one element of a buffer. A memref element is stored as a handle."""
    if isinstance(type, ir.VectorType):
        return type.element_count * size_in_bytes(type.element_type)
    if isinstance(type, ir.IntegralType | ir.FloatType | ir.ComplexType):
        return bytes_in_memory(type)
    return 8


def to_bits(number: Any, type: ir.Type) -> int:
    if isinstance(type, ir.FloatType):
        return type.format.encode(number)
    if not isinstance(type, ir.IntegralType):
        raise ir.Error(f"the interpreter cannot store a value of type {type}")
    return type.unsigned(number)


def from_bits(bits: int, type: ir.Type) -> Any:
    if isinstance(type, ir.FloatType):
        return type.format.decode(bits & ((1 << type.bits) - 1))
    assert isinstance(type, ir.IntegralType)
    return type.wrap(bits)


def to_bytes(number: Any, type: ir.Type) -> bytes:
    if isinstance(type, ir.ComplexType):
        return to_bytes(number.real, type.element_type) + to_bytes(number.imag, type.element_type)
    return to_bits(number, type).to_bytes(size_in_bytes(type), "little")


def from_bytes(data: bytes | bytearray, type: ir.Type) -> Any:
    if isinstance(type, ir.ComplexType):
        halves = data[: len(data) // 2], data[len(data) // 2 :]
        return complex(*(from_bytes(half, type.element_type) for half in halves))
    return from_bits(int.from_bytes(data, "little"), type)


def reinterpreted(value: Any, old: ir.Type, new: ir.Type) -> Any:
    """Reinterpret the bits of a number, or of each element of an array, as another type."""
    if isinstance(value, np.ndarray):
        return array_of(value.shape, (reinterpreted(each, old, new) for each in value.flat))
    if value is None or isinstance(value, Undefined):
        return value
    return from_bits(to_bits(value, old), new)
