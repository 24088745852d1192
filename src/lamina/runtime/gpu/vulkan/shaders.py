"""The format in which the compiler describes each kernel to the Vulkan runtime."""

import json
import re
from collections.abc import Container, Iterable
from functools import cache
from importlib.resources import files
from typing import NamedTuple

from lamina.runtime.gpu.interface import Position

#: Word offsets in the uniform buffer, which holds two zeros, the first block of the dispatch, the
#: grid's size, and then the launch's arguments.
FIRST_BLOCK, GRID, ARGUMENTS = 2, 5, 8
#: The number of words in the log's header. They hold the records' length in words, whether any were
#: lost, the 1-based number of a failed assertion, and that of a kernel whose loops were cut short.
LOG_HEADER = 4
#: The first binding for memref arguments. The uniform buffer and the log come before it.
FIRST_BUFFER = 2


class Message(NamedTuple):
    """The text that a `gpu.printf` or a `cf.assert` prints."""

    #: A format for C's printf, and a `struct` format with a code for each of its arguments.
    format: str
    types: str
    #: An assertion's message, or None for a `gpu.printf`.
    failure: str | None
    position: Position


class Shader(NamedTuple):
    """A compiled kernel. `Pipelines` adds constants and bindings to it, and `linked` functions."""

    name: str
    source: str
    #: The positions of the memref parameters that are bound, in order.
    buffers: list[int]
    #: The positions of the index parameters, if the shader holds an index in 32 bits.
    short_indices: list[int]
    #: For each bound buffer, the number of its array and the kinds of access that the shader makes.
    arrays: list[tuple[int, list[str]]]
    argument_words: int
    #: Workgroup memory: a fixed part, a part for each thread, and whether the launch adds more.
    shared_bytes: int
    bytes_per_thread: int
    has_dynamic_memory: bool
    messages: list[Message]
    position: Position


def encode(shaders: Iterable[Shader]) -> bytes:
    return json.dumps(list(shaders)).encode()


def decode(code: bytes) -> dict[str, Shader]:
    shaders = (Shader(*fields) for fields in json.loads(code))
    return {s.name: s._replace(messages=[Message(*m) for m in s.messages]) for s in shaders}


@cache
def _library() -> dict[str, str]:
    text = re.sub(r"(?m)^//.*\n", "", (files(__package__) / "library.wgsl").read_text())
    parts = (re.sub(r"N\b", bits, part) for part in text.split("\n\n") for bits in ("32", "64"))
    return {re.findall(r"\w+", part)[1]: part for part in parts}


def linked(source: str, *, fused_widths: Container[str]) -> str:
    """Return the source with the definitions that it needs from library.wgsl appended."""
    parts, missing = [source], dict(_library())

    def fused(width: re.Match[str]) -> str:
        return "fma" if width[1] in fused_widths else f"emulated_fma{width[1]}"

    for part in parts:  # The loop appends to this worklist.
        named = sorted(missing.keys() & re.findall(r"\w+", part))
        parts += (re.sub(r"FUSED(\d+)", fused, missing.pop(name)) for name in named)
    return "\n".join(parts)
