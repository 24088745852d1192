"""Canonical rules of the scf dialect."""

from lamina.dialects.scf.rules import branches, loops, parallel

__all__ = ["branches", "loops", "parallel"]
