"""Loading machine code into this process, beside the runtime library."""

import ctypes
import os
import threading
import weakref
from collections.abc import Collection, Iterable, Mapping
from functools import cache

import llvmlite.binding as llvm

from lamina.runtime import parts
from lamina.targets.host import host_features, host_machine

#: LLVM calls these for math functions, and for arithmetic that the processor lacks.
_SYSTEM_LIBRARIES = ("libm.so.6", "libgcc_s.so.1")
_lock = threading.RLock()


def _hold_locks() -> None:
    """Take the locks before a fork, so that no thread that the child lacks can hold one.

    LLVM's lock is always taken last.
    """
    _lock.acquire()
    llvm.ffi.lib._lock.__enter__()


def _release_locks() -> None:
    llvm.ffi.lib._lock.__exit__()
    _lock.release()


os.register_at_fork(
    before=_hold_locks, after_in_parent=_release_locks, after_in_child=_release_locks
)


class Library(dict[str, int]):
    """The address of each exported name. The code stays loaded for as long as this is held."""

    #: Keeps alive the memory that the code refers to, such as its weights.
    data: object = None


def _unload(tracker: llvm.ResourceTracker, engine: llvm.LLJIT) -> None:
    tracker.close()
    engine.close()


@cache
def process() -> ctypes.CDLL:
    """Return a handle to all symbols of this process, including the system's math libraries."""
    for name in _SYSTEM_LIBRARIES:
        ctypes.CDLL(name, ctypes.RTLD_GLOBAL)
    return ctypes.CDLL(None)


def load(code: bytes, exported: Collection[str], imported: Mapping[str, int]) -> Library:
    """Load an object file into this process.

    Each file gets its own JIT engine, since an engine retains some memory for all that it loads.
    """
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
    imported = runtime_symbols([*parts.declared_in(part), *optional])
    library = load(parts.object_of(part), parts.defined_in(part), imported)
    if part == "calls":
        ctypes.CFUNCTYPE(None)(library["lamina_start"])()
    return library


def runtime_symbols(names: Iterable[str]) -> dict[str, int]:
    """Return the address of each name that the runtime defines, loading its part if needed."""
    wanted = set(names)
    with _lock:
        return {
            name: _load_part(part)[name]
            for part in parts.PARTS
            for name in parts.defined_in(part)
            if name in wanted
        }


def is_defined(name: str) -> bool:
    """Return whether the runtime or a library of this process defines a symbol."""
    return parts.defines(name) or ("\0" not in name and hasattr(process(), name))
