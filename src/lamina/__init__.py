"""Lamina reads MLIR and runs it as fast native code."""

import importlib
import time
from typing import TYPE_CHECKING, Any

from lamina.ir import Error

if TYPE_CHECKING:
    from lamina.api.compiler import compile
    from lamina.api.images import Program
    from lamina.api.module import Module, parse

__all__ = ["Error", "Module", "Program", "compile", "parse"]
_HOMES = {"Module": "module", "parse": "module", "Program": "images", "compile": "compiler"}
#: The cache tells by this whether a source file has changed under this process.
IMPORTED_AT = time.time_ns()


def __getattr__(name: str) -> Any:
    """NumPy and LLVM are loaded only for the names that need them."""
    if name not in _HOMES:
        raise AttributeError(f"module 'lamina' has no attribute '{name}'")
    return getattr(importlib.import_module(f"lamina.api.{_HOMES[name]}"), name)
