"""Changing a type wherever it stands, also inside other types and in attributes."""

from collections.abc import Callable
from typing import Any

from lamina import ir
from lamina.ir.base import Term
from lamina.spec import FunctionLike


class _Changed(dict[Any, Any]):
    """Maps a type or an attribute to what becomes of it."""

    def __init__(self, change: Callable[[ir.Type], ir.Type]) -> None:
        self._change = change

    def __missing__(self, term: Any) -> Any:
        parts = self._of(term.parameters)
        new = term if parts == term.parameters else type(term)(*parts)
        self[term] = self._change(new) if isinstance(new, ir.Type) else new
        return self[term]

    def _of(self, part: Any) -> Any:
        if type(part) is tuple:
            return tuple(map(self._of, part))
        return self[part] if isinstance(part, Term) else part


def retype(root: ir.Op, change: Callable[[ir.Type], ir.Type]) -> None:
    """`change` gets each type after those that it is made of."""
    changed, ops = _Changed(change), root.walk()
    for op in ops:
        arguments = (a for region in op.regions for block in region.blocks for a in block.arguments)
        for value in (*op.results, *arguments):
            if changed[value.type] is not value.type:
                ir.edit.set_type(value, changed[value.type])
    # Only a signature holds types that matter although no value has them.
    is_used = any(old is not new for old, new in changed.items())
    for op in ops:
        if is_used or isinstance(op, FunctionLike):
            attrs = {key: changed[value] for key, value in op.attrs.items()}
            if attrs != op.attrs:
                ir.edit.set_attrs(op, attrs)
