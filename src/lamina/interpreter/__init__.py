"""The reference semantics of each op, with a checked heap."""

from lamina.interpreter.entry import interpret
from lamina.interpreter.heap import MemoryFault

__all__ = ["MemoryFault", "interpret"]
