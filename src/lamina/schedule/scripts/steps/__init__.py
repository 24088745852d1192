"""What each op of the transform dialect does. Importing this registers them."""

from lamina.schedule.scripts.steps import control, general, handles, matchers, patterns, structured

__all__ = ["control", "general", "handles", "matchers", "patterns", "structured"]
