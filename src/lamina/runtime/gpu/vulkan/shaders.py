"""What the compiler tells the device about each kernel."""

import json
import re
from collections.abc import Container, Iterable
from functools import cache
from importlib.resources import files
from typing import NamedTuple

from lamina.runtime.gpu.interface import Position

#: The words before a launch's arguments: two zeros, the first block of the dispatch, and the grid.
FIRST_BLOCK, GRID, ARGUMENTS = 2, 5, 8
#: The words before the log's records: how many they take, whether any were lost, one more than
#: the number of a failed assertion, and likewise of a kernel whose loops were cut short.
LOG_HEADER = 4
#: The buffers of memref arguments are bound from here on, after the arguments and the log.
FIRST_BUFFER = 2


class Message(NamedTuple):
    """Of a `gpu.printf` or a `cf.assert`."""

    #: For C's printf, and a letter of `struct` for each number that it takes.
    format: str
    types: str
    #: What an assertion says.
    failure: str | None
    position: Position


class Shader(NamedTuple):
    """`Pipelines` adds constants and bindings to the source, and `linked` adds functions."""

    name: str
    source: str
    #: The positions of the memref parameters that are bound, in order.
    buffers: list[int]
    #: The positions of the index parameters, if the shader holds an index in 32 bits.
    short_indices: list[int]
    #: For each bound buffer: the number of its array, and what the shader does to its words.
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
    """With the library's definitions that the source needs."""
    parts, missing = [source], dict(_library())

    def fused(width: re.Match[str]) -> str:
        return "fma" if width[1] in fused_widths else f"emulated_fma{width[1]}"

    for part in parts:  # Grows as it goes.
        named = sorted(missing.keys() & re.findall(r"\w+", part))
        parts += (re.sub(r"FUSED(\d+)", fused, missing.pop(name)) for name in named)
    return "\n".join(parts)
