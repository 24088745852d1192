"""Prints the log in which shaders record their `gpu.printf` calls and failed assertions."""

import ctypes
import struct
from collections.abc import Sequence

from lamina.runtime.gpu.vulkan.shaders import Message
from lamina.runtime.jit import process

_STANDARD_ERROR = 2


def write_out(log: bytes, messages: Sequence[Message]) -> None:
    """Print each record of a log. A record is a 1-based message number and then its arguments.

    The text goes through C's streams, to keep its order with what the host code prints.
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
