"""The builtin dialect's ops. Its types and attributes are in `lamina.ir`."""

from lamina.dialects.builtin.ops import Module, UnrealizedConversionCast

__all__ = ["Module", "UnrealizedConversionCast"]
