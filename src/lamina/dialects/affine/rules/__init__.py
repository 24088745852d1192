"""Canonical rules of the affine dialect."""

from lamina.dialects.affine.rules import maps

__all__ = ["maps"]
