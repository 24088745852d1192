"""The parts of the runtime library (the files of `library/`): their symbols and machine code."""

import re
from collections.abc import Iterable, Mapping
from functools import cache
from importlib.resources import files

from lamina.targets.host import Processor
from lamina.targets.machine_code import compile_object

#: The parts of the runtime, each of which may use those before it. Each is compiled on first use.
PARTS = (
    "sme",
    "ledger",
    "calls",
    "interrupts",
    "stack",
    "lengths",
    "support",
    "buffers",
    "tools",
    "files",
    "words",
    "headers",
    "reader",
    "heap",
    "tasks",
    "handles",
    "pool",
    "scalable",
    "exports",
)
#: The one function of the runtime that is written in Python.
GPU_REQUEST = "lamina_gpu_request"
#: The object file of each part, whether compiled in this process or adopted from a stored program.
_objects: dict[str, bytes] = {}


def text_of(part: str) -> str:
    folder = files("lamina.runtime") / "library"
    return (folder / "types.ll").read_text() + (folder / f"{part}.ll").read_text()


@cache
def defined_in(part: str) -> list[str]:
    return re.findall(r"^define (?!internal)[^@]*@(\w+)", text_of(part), re.M)


@cache
def declared_in(part: str) -> list[str]:
    return re.findall(r"^declare (?!extern_weak)[^@]*@(\w+)", text_of(part), re.M)


def object_of(part: str) -> bytes:
    if part not in _objects:
        _objects[part] = compile_object(text_of(part), level=1)
    return _objects[part]


@cache
def foreign_object(part: str, processor: Processor) -> bytes:
    """Compile a part for a processor other than this process's."""
    return compile_object(text_of(part), level=1, processor=processor)


def parts_for(names: Iterable[str]) -> list[str]:
    """Return the parts that define these functions, and the parts that those depend on."""
    wanted, found = set(names), []
    for part in reversed(PARTS):
        if not wanted.isdisjoint(defined_in(part)):
            found.append(part)
            wanted.update(declared_in(part))
    return found


def objects_for(names: Iterable[str], processor: Processor | None = None) -> dict[str, bytes]:
    """Return the object files of `parts_for(names)`, for this process or a given processor."""
    return {
        part: foreign_object(part, processor) if processor else object_of(part)
        for part in parts_for(names)
    }


def adopt(objects: Mapping[str, bytes]) -> None:
    """Cache object files that `objects_for` returned in another process, to avoid recompiling."""
    _objects.update(objects)


def all_names() -> list[str]:
    return [name for part in PARTS for name in defined_in(part)]


def needed_by(code: bytes) -> list[str]:
    """Return the runtime functions that an object file may call.

    This searches the object file and not the IR, because LLVM adds calls of its own.
    """
    return [name for name in (*all_names(), GPU_REQUEST) if name.encode() + b"\0" in code]


def defines(name: str) -> bool:
    """Return whether the runtime defines a function.

    That includes library/checks.ll, which is inlined into programs and so is not in `PARTS`.
    """
    return name == GPU_REQUEST or any(name in defined_in(part) for part in (*PARTS, "checks"))
