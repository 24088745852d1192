"""Lamina reads MLIR and runs it as fast native code."""

import importlib
from typing import TYPE_CHECKING, Any

from lamina.ir import Error

if TYPE_CHECKING:
    from lamina.api.module import Module, parse
    from lamina.api.program import Program, compile

__all__ = ["Error", "Module", "Program", "compile", "parse"]
_HOMES = {"Module": "module", "parse": "module", "Program": "program", "compile": "program"}


def __getattr__(name: str) -> Any:
    """NumPy and LLVM are loaded only for the names that need them."""
    if name not in _HOMES:
        raise AttributeError(f"module 'lamina' has no attribute '{name}'")
    return getattr(importlib.import_module(f"lamina.api.{_HOMES[name]}"), name)
