"""Programs in pickles: the text and the options, and code for a machine that can use it.

A pickle calls `restore`, so that function must keep its name and its module.
"""

import copy
import operator
from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

from lamina import ir
from lamina.api import cache

if TYPE_CHECKING:
    from lamina.api.images import Image, Program

#: The version of what `restore` takes.
FORMAT = 1


class Shipped(ir.Source):
    """The text of an unpickled program, with the code that came along."""

    stamp: bytes | None
    payload: bytes

    def image_for(self, request: object) -> "Image | None":
        """None if it is for another processor, or from another Lamina."""
        payload, self.payload = self.payload, b""
        if self.stamp is None or self.stamp != cache.portable_stamp(request):
            return None
        image: Image = cache.unpickled(payload, self)
        return image


class Recipe:
    """How a program was made. It unpickles as the program."""

    def __init__(
        self, source: ir.Source, options: Mapping[str, object], request: object, image: "Image"
    ) -> None:
        """`options` are the keywords of `compile`, and `request` is what they came to here."""
        self._source, self._options, self._request, self._image = source, options, request, image

    @cached_property
    def _fields(self) -> dict[str, object]:
        return {
            "name": self._source.name,
            "text": self._source.text,
            "options": self._options,
            "stamp": cache.portable_stamp(self._request),
            "payload": cache.pickled(self._image, self._source),
        }

    def __reduce__(self) -> tuple[Any, ...]:
        return restore, (FORMAT, self._fields)


def restore(format: int, fields: Mapping[str, Any]) -> "Program":
    from lamina.api.compiler import compile

    if format != FORMAT:
        raise ir.Error(f"this pickle has the format {format}, and this Lamina reads only {FORMAT}")
    source = Shipped(fields["text"], fields["name"])
    source.stamp, source.payload = fields["stamp"], fields["payload"]
    return compile(source, **fields["options"])  # type: ignore[arg-type]


class Picklable:
    """A program or one of its functions. Those in one pickle come back as of one program."""

    #: With the name of the function.
    _made_by: tuple[Recipe, str | None] | None = None

    def __copy__(self) -> Self:
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        if self._made_by is None:
            raise TypeError("only what lamina.compile gives can be pickled")
        recipe, name = self._made_by
        return (copy.copy, (recipe,)) if name is None else (operator.getitem, (recipe, name))


def remember(program: "Program", recipe: Recipe) -> "Program":
    program._made_by = recipe, None
    for name in dir(program):
        if isinstance(function := program[name], Picklable):
            function._made_by = recipe, name
    return program
