"""Lets a program and its functions be pickled, as the recipe that makes the program again."""

import copy
import operator
from typing import Any, Self


class Picklable:
    """A program or one of its functions. Those that share a pickle unpickle as one program."""

    #: An object that unpickles as the program, and the name of the function if this is one.
    _made_by: tuple[object, str | None] | None = None

    def __copy__(self) -> Self:
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        if self._made_by is None:
            raise TypeError("only what lamina.compile gives can be pickled")
        recipe, name = self._made_by
        return (copy.copy, (recipe,)) if name is None else (operator.getitem, (recipe, name))
