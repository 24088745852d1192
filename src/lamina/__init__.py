"""Lamina: MLIR's tensor compiler stack in Python."""

from lamina.ir import Error

__all__ = ["Error"]
