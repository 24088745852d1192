"""The attributes that tell bufferization about a function's arguments."""

from typing import Any

from lamina import ir
from lamina.spec import FunctionLike, kinds

_ACCESSES = ("none", "read", "write", "read-write")
_ARGUMENT_KINDS: dict[str, kinds.Kind[Any]] = {
    "bufferization.writable": kinds.BOOL,
    "bufferization.access": kinds.STRING.where(
        f"one of the strings {', '.join(_ACCESSES)}", _ACCESSES.__contains__
    ),
    "bufferization.buffer_layout": kinds.ANY.where(
        "a memref's layout", lambda layout: isinstance(layout, ir.AffineMap | ir.StridedLayout)
    ),
}


def verify_argument_attr(function: FunctionLike, key: str, value: ir.Attribute) -> None:
    kind = _ARGUMENT_KINDS.get(key)
    if kind is None:
        raise function.error(f"has the argument attribute '{key}', which does not exist")
    function.require(kind.accepts(value), f"needs '{key}' to be {kind.description}")
    if key == "bufferization.writable":
        function.require(not function.is_declaration, f"has no body, so it cannot have '{key}'")
