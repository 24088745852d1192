"""Replaces a type wherever it occurs, including inside other types and in attributes."""

from collections.abc import Callable
from typing import Any

from lamina import ir
from lamina.ir.base import Term
from lamina.spec import FunctionLike


class _Changed(dict[Any, Any]):
    """Lazily maps each type or attribute to its replacement."""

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
    """Replace each type under `root` by `change(type)`, changing its component types first."""
    changed, ops = _Changed(change), root.walk()
    for op in ops:
        arguments = (a for region in op.regions for block in region.blocks for a in block.arguments)
        for value in (*op.results, *arguments):
            if changed[value.type] is not value.type:
                ir.edit.set_type(value, changed[value.type])
    # If no value changed type, only a function signature can still hold a type that must change.
    is_used = any(old is not new for old, new in changed.items())
    for op in ops:
        if is_used or isinstance(op, FunctionLike):
            attrs = {key: changed[value] for key, value in op.attrs.items()}
            if attrs != op.attrs:
                ir.edit.set_attrs(op, attrs)
