"""Canonical rules of the linalg dialect."""

from lamina.dialects.linalg.rules import structured

__all__ = ["structured"]
