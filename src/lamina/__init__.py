"""Lamina reads MLIR and runs it as fast native code."""

import importlib
from typing import TYPE_CHECKING, Any

from lamina import startup  # noqa: F401 (it notes the time)
from lamina.ir import Error

if TYPE_CHECKING:
    from lamina.api.compiler import compile
    from lamina.api.module import Module, parse
    from lamina.api.profiling import profile
    from lamina.runtime.program import Program

__all__ = ["Error", "Module", "Program", "compile", "parse", "profile"]
_HOMES = {
    "Module": "api.module",
    "parse": "api.module",
    "Program": "runtime.program",
    "compile": "api.compiler",
    "profile": "api.profiling",
}


def __getattr__(name: str) -> Any:
    """NumPy and LLVM are loaded only for the names that need them."""
    if name not in _HOMES:
        raise AttributeError(f"module 'lamina' has no attribute '{name}'")
    return getattr(importlib.import_module(f"lamina.{_HOMES[name]}"), name)
