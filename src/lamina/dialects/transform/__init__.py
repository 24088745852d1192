"""Scripts that say how to transform other IR. `lamina.schedule` runs them."""

from lamina.dialects.transform import control, general, handles, matchers, patterns, structured

__all__ = ["control", "general", "handles", "matchers", "patterns", "structured"]
