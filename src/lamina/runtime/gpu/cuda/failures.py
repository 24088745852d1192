"""Assertions that leave CUDA usable, as the driver's do not. This needs none of the compiler.

A thread that fails stores the number of its assertion in a global, and ends. The host looks there.
"""

import json
from collections.abc import Sequence
from typing import NamedTuple

from lamina import ir
from lamina.runtime.gpu.interface import KernelAssertionError, Position, location_of


class Failure(NamedTuple):
    message: str
    position: Position

    def error(self) -> ir.Error:
        return KernelAssertionError(self.message, location_of(self.position))


def encode(ptx: str, failures: Sequence[Failure]) -> bytes:
    """The driver reads up to the zero byte."""
    return f"{ptx}\0{json.dumps(failures)}".encode()


def failures_in(code: bytes) -> list[Failure]:
    return [Failure(*fields) for fields in json.loads(code.partition(b"\0")[2])]
