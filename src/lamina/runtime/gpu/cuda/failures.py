"""Kernel assertions that, unlike the driver's own, leave CUDA usable after they fail.

A thread that fails stores the number of its assertion in a global and exits, and the host then
checks that global. This module imports nothing of the compiler.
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
    """Append the assertion table to PTX, after a zero byte at which the driver stops reading."""
    return f"{ptx}\0{json.dumps(failures)}".encode()


def failures_in(code: bytes) -> list[Failure]:
    return [Failure(*fields) for fields in json.loads(code.partition(b"\0")[2])]
