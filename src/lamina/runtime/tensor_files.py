"""The runtime's reader of Matrix Market and FROSTT files, called from Python."""

import ctypes
import os
from collections.abc import Sequence
from ctypes import c_char_p, c_int64, c_void_p
from typing import NamedTuple

from lamina import ir
from lamina.runtime.calls import Call
from lamina.runtime.jit import runtime_symbols


class _Request(ctypes.Structure):
    """`%request` of library/reader.ll."""

    _fields_ = [
        ("name", c_char_p),
        *((name, c_int64) for name in ("rank", "parts", "bits")),
        ("shape", ctypes.POINTER(c_int64)),
        *((name, c_int64) for name in ("reader", "entries", "count")),
    ]


class TensorFile(NamedTuple):
    shape: tuple[int, ...]
    #: For each entry, a 64-bit word for each coordinate, and then two words for the value: an
    #: integer and a zero, or the real and imaginary parts as doubles.
    entries: bytes


def read_tensor_file(path: str, shape: Sequence[int], element: ir.Type) -> TensorFile:
    """Read a file, which must match the static sizes in `shape` and suit the element type."""
    symbols = runtime_symbols(["lamina_reader_load", "lamina_reader_size", "lamina_words_close"])
    rank, parts = len(shape), 2 if isinstance(element, ir.ComplexType) else 1
    bits = element.bits if isinstance(element, ir.IntegralType) else 0
    request = _Request(os.fsencode(path), rank, parts, bits, (c_int64 * rank)(*shape))
    Call().run(symbols["lamina_reader_load"], ctypes.addressof(request), lambda *_: ir.UNKNOWN)
    try:
        size_of = ctypes.CFUNCTYPE(c_int64, c_void_p, c_int64)(symbols["lamina_reader_size"])
        words = (c_int64 * (request.count * (rank + 2))).from_address(request.entries)
        sizes = tuple([size_of(request.reader, dim) for dim in range(rank)])
        return TensorFile(sizes, bytes(words))
    finally:
        ctypes.CFUNCTYPE(None, c_void_p)(symbols["lamina_words_close"])(request.reader)
