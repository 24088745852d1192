"""Writes out the records that shaders leave of what they print."""

import ctypes
import struct
from collections.abc import Sequence

from lamina.runtime.gpu.vulkan.shaders import Message
from lamina.runtime.jit import process

_STANDARD_ERROR = 2


def write_out(log: bytes, messages: Sequence[Message]) -> None:
    """A record is the number of a message, counted from 1, and then its numbers.

    They go through C's stream, to keep their order with what the host prints.
    """
    at = 0
    while number := int.from_bytes(log[at : at + 4], "little"):
        format, types, failure, _ = messages[number - 1]
        numbers = struct.unpack_from("<" + types, log, at + 4)
        at += 4 + struct.calcsize("<" + types)
        arguments = (
            (ctypes.c_double if isinstance(n, float) else ctypes.c_int64)(n) for n in numbers
        )
        text = format.encode(errors="surrogateescape")
        if failure is None:
            process().printf(text, *arguments)
        else:
            process().dprintf(_STANDARD_ERROR, text, *arguments)
