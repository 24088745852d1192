"""The reference semantics of each op, with a checked heap."""

import importlib
from typing import TYPE_CHECKING, Any

from lamina.interpreter.dtypes import dtype_of

if TYPE_CHECKING:
    from lamina.interpreter.entry import interpret
    from lamina.interpreter.heap import MemoryFault

__all__ = ["MemoryFault", "dtype_of", "interpret"]
_HOMES = {"interpret": "entry", "MemoryFault": "heap"}


def __getattr__(name: str) -> Any:
    """Calling compiled code needs only the dtypes, and must not wait for the dialects to load."""
    if name not in _HOMES:
        raise AttributeError(f"module '{__name__}' has no attribute '{name}'")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
