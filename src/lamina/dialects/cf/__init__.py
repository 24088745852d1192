"""The cf dialect: unstructured control flow."""

from lamina.dialects.cf.ops import Assert, Br, CondBr, Edge, Switch

__all__ = ["Assert", "Br", "CondBr", "Edge", "Switch"]
