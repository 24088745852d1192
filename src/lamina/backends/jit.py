"""Loading machine code into this process, beside the runtime library."""

import ctypes
import os
import re
import threading
import weakref
from collections.abc import Collection, Iterable, Mapping
from functools import cache
from importlib.resources import files

import llvmlite.binding as llvm

from lamina.backends.host import Processor, compile_object, host_features, host_machine

#: The parts of the runtime, each of which may use those before it. Each is compiled on first use.
_PARTS = (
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
#: LLVM calls these for math functions, and for arithmetic that the processor lacks.
_SYSTEM_LIBRARIES = ("libm.so.6", "libgcc_s.so.1")
#: The one function of the runtime that is written in Python.
_GPU_REQUEST = "lamina_gpu_request"
_lock = threading.RLock()
# A fork must not find it held by a thread that the child lacks.
os.register_at_fork(
    before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release
)
#: The object file of each part that has been compiled, here or for a stored program.
_objects: dict[str, bytes] = {}


def runtime_text(part: str) -> str:
    folder = files("lamina.backends") / "runtime"
    return (folder / "types.ll").read_text() + (folder / f"{part}.ll").read_text()


@cache
def _defined_in(part: str) -> list[str]:
    return re.findall(r"^define (?!internal)[^@]*@(\w+)", runtime_text(part), re.M)


@cache
def _declared_in(part: str) -> list[str]:
    return re.findall(r"^declare (?!extern_weak)[^@]*@(\w+)", runtime_text(part), re.M)


def _object_of(part: str) -> bytes:
    if part not in _objects:
        _objects[part] = compile_object(runtime_text(part), level=1)
    return _objects[part]


@cache
def foreign_object(part: str, processor: Processor) -> bytes:
    return compile_object(runtime_text(part), level=1, processor=processor)


def runtime_parts(names: Iterable[str]) -> list[str]:
    """The parts that define these functions, and those that they use."""
    wanted, found = set(names), []
    for part in reversed(_PARTS):
        if not wanted.isdisjoint(_defined_in(part)):
            found.append(part)
            wanted.update(_declared_in(part))
    return found


def runtime_objects(names: Iterable[str], processor: Processor | None = None) -> dict[str, bytes]:
    """The object files of those parts, for this process unless a processor is given."""
    return {
        part: foreign_object(part, processor) if processor else _object_of(part)
        for part in runtime_parts(names)
    }


def adopt(objects: Mapping[str, bytes]) -> None:
    """Takes what `runtime_objects` gave in another process, to spare compiling it again."""
    _objects.update(objects)


class Library(dict[str, int]):
    """The address of each exported name. The code stays loaded for as long as this is held."""


def _unload(tracker: llvm.ResourceTracker, engine: llvm.LLJIT) -> None:
    tracker.close()
    engine.close()


@cache
def process() -> ctypes.CDLL:
    """All symbols of this process."""
    for name in _SYSTEM_LIBRARIES:
        ctypes.CDLL(name, ctypes.RTLD_GLOBAL)
    return ctypes.CDLL(None)


def load(code: bytes, exported: Collection[str], imported: Mapping[str, int]) -> Library:
    """Each has an engine of its own, since an engine keeps a trace of all that it has loaded."""
    process()
    host_features()  # Starts LLVM.
    builder = llvm.JITLibraryBuilder().add_object_img(code).add_current_process()
    for name in exported:
        builder.export_symbol(name)
    for name, address in imported.items():
        builder.import_symbol(name, address)
    with _lock:
        engine = llvm.create_lljit_compiler(suppress_errors=True, use_jit_link=True)
        tracker = builder.link(engine, "lamina")
    library = Library({name: tracker[name] for name in exported})
    weakref.finalize(library, _unload, tracker, engine).atexit = False
    return library


@cache
def _load_part(part: str) -> Library:
    optional = ["__arm_za_disable"] * (part == "calls" and host_machine().sme)
    imported = runtime_symbols([*_declared_in(part), *optional])
    library = load(_object_of(part), _defined_in(part), imported)
    if part == "calls":
        ctypes.CFUNCTYPE(None)(library["lamina_start"])()
    return library


def runtime_symbols(names: Iterable[str]) -> dict[str, int]:
    """The addresses of those of the names that the runtime defines."""
    wanted, served = set(names), {}
    if _GPU_REQUEST in wanted:
        from lamina.backends.gpu.runtime import ADDRESS

        served[_GPU_REQUEST] = ADDRESS
    with _lock:
        return served | {
            name: _load_part(part)[name]
            for part in _PARTS
            for name in _defined_in(part)
            if name in wanted
        }


def runtime_names() -> list[str]:
    return [name for part in _PARTS for name in _defined_in(part)]


def needed_by(code: bytes) -> list[str]:
    """The runtime's functions that an object file may call. LLVM adds calls that the IR lacks."""
    return [name for name in (*runtime_names(), _GPU_REQUEST) if name.encode() + b"\0" in code]


def is_defined(name: str) -> bool:
    """By the runtime, or by a library of this process."""
    in_runtime = any(name in _defined_in(part) for part in (*_PARTS, "checks"))
    return in_runtime or name == _GPU_REQUEST or ("\0" not in name and hasattr(process(), name))
