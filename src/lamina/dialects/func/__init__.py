"""The func dialect."""

from lamina.dialects.func.ops import (
    STATED_TYPE,
    Call,
    CallIndirect,
    Constant,
    Func,
    Return,
    stated_type,
)

__all__ = ["STATED_TYPE", "Call", "CallIndirect", "Constant", "Func", "Return", "stated_type"]
