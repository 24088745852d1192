"""The func dialect."""

from lamina.dialects.func.ops import Call, CallIndirect, Constant, Func, Return

__all__ = ["Call", "CallIndirect", "Constant", "Func", "Return"]
