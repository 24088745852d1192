"""Canonical rules of the vector dialect."""

from lamina.dialects.vector.rules import elements, masks, memory, reductions, shapes

__all__ = ["elements", "masks", "memory", "reductions", "shapes"]
