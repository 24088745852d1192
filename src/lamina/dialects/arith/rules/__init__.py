"""Canonical rules of the arith dialect."""

from lamina.dialects.arith.rules import algebra, casts, choices

__all__ = ["algebra", "casts", "choices"]
