"""The reference semantics of each op, with a checked heap."""

from lamina.interpreter.dtypes import dtype_of
from lamina.interpreter.entry import interpret
from lamina.interpreter.heap import MemoryFault

__all__ = ["MemoryFault", "dtype_of", "interpret"]
