"""Canonical rules of the tensor dialect."""

from lamina.dialects.tensor.rules import padding, shapes, slices

__all__ = ["padding", "shapes", "slices"]
