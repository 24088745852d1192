"""Patterns over the ops that define a value, as in `SubI.of(AddI.of(x, y), y)`."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from lamina import ir


class Var(NamedTuple):
    """Any value. A name that appears twice must match one value."""

    name: str


class Const(NamedTuple):
    """A constant number, or a splat of one, which is bound as the Python number."""

    name: str


class OpPattern(NamedTuple):
    op_class: type[ir.Op]
    operands: tuple["Pattern", ...]
    props: Mapping[str, Any]
    name: str | None = None

    def named(self, name: str) -> "OpPattern":
        """Also binds the op itself."""
        return self._replace(name=name)


#: A number matches a constant or a splat of it. For floats, 0.0 and -0.0 differ.
Pattern = Var | Const | OpPattern | int | float
