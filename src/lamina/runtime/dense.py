"""The fast call path, for contiguous arrays and indices. It takes a microsecond an argument."""

from array import array
from collections.abc import Collection, Sequence
from ctypes import addressof, c_char
from functools import lru_cache
from typing import Any, TypeAlias

import numpy as np

from lamina import ir
from lamina.runtime.arguments import Array
from lamina.runtime.dtypes import dtype_of

Frame: TypeAlias = "array[int]"


def _address(given: Array) -> int:
    """Return an array's data pointer, through the faster buffer protocol where that applies."""
    if given.flags.writeable and given.size and given.dtype.isbuiltin == 1:
        return addressof(c_char.from_buffer(given))  # type: ignore[arg-type]
    return int(given.ctypes.data)


@lru_cache(256)
def _extents(shape: tuple[int, ...], expected: tuple[int, ...]) -> "Frame | None":
    """Return a descriptor's sizes and strides, or None if `shape` does not match `expected`."""
    fits = ir.sizes_agree(shape, expected)
    return array("q", (*shape, *ir.row_major_strides(shape))) if fits else None


class DenseArguments:
    """Builds call frames from a template that holds everything that the types determine.

    The `types` after the first `input_count` are those of the output tensors.
    """

    def __init__(
        self,
        types: Sequence[ir.Type],
        input_count: int,
        frame_size: int,
        written: Collection[int] = (),
    ) -> None:
        words: list[int] = []
        self._slots: list[tuple[int, Any, tuple[int, ...], bool]] = []
        for type in types:
            if not isinstance(type, ir.ShapedType):  # It is an index.
                self._slots.append((len(words), None, (), True))
                words.append(0)
                continue
            self._slots.append(
                (len(words), dtype_of(type.element_type), type.shape, type.is_static)
            )
            words += 0, 0, 0, *type.shape, *ir.row_major_strides(type.shape)
        self._template = array("q", words + [0] * (frame_size // 8 - len(words)))
        self._input_count, self._written = input_count, written

    def frame_for(
        self, arguments: Sequence[Any], outputs: Sequence[Array], is_checked: bool = False
    ) -> "Frame | None":
        """Return the frame for a call, or None if an argument needs the fully checked path.

        With `is_checked`, an argument may also be a framework's tensor that is known to be dense,
        writable and of the right dtype. It has `shape`, `nbytes` and `data_ptr()`.
        """
        if len(arguments) != self._input_count:
            return None
        frame = self._template[:]
        given: Any
        for given, (at, dtype, shape, is_static) in zip(
            (*arguments, *outputs), self._slots, strict=True
        ):
            if dtype is None:
                if type(given) is not int or given.bit_length() > 63:
                    return None
                frame[at] = given
                continue
            if type(given) is np.ndarray:
                flags = given.flags
                if given.dtype != dtype or not (flags.c_contiguous and flags.aligned):
                    return None
                frame[at + 1] = _address(given)
            elif is_checked:
                frame[at + 1] = given.data_ptr()
            else:
                return None
            if given.shape != shape:
                if is_static or not (extents := _extents(tuple(given.shape), shape)):
                    return None
                frame[at + 3 : at + 3 + len(extents)] = extents
        return None if self._written and not self._can_write(arguments, frame) else frame

    def _can_write(self, arguments: Sequence[Any], frame: Frame) -> bool:
        """Return whether each written buffer is writable and overlaps no other argument."""
        spans = sorted(
            (frame[slot[0] + 1], given.nbytes, number in self._written)
            for number, (given, slot) in enumerate(zip(arguments, self._slots, strict=False))
            if slot[1] is not None
        )
        end = written_end = 0
        for start, size, is_written in spans:
            if start < (end if is_written else written_end):
                return False
            end = max(end, start + size)
            written_end = start + size if is_written else written_end
        written = (arguments[number] for number in self._written)
        return all(x.flags.writeable for x in written if type(x) is np.ndarray)
