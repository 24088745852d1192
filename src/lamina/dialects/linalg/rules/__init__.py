"""Canonical rules of the linalg dialect."""

from lamina.dialects.linalg.rules import fills, layouts, structured

__all__ = ["fills", "layouts", "structured"]
