"""Canonical rules of the affine dialect."""

from lamina.dialects.affine.rules import indexing, maps

__all__ = ["indexing", "maps"]
