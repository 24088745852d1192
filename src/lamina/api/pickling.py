"""Programs in pickles: the text or the model, the options, and code for a machine that can use it.

A pickle calls `restore`, so that function must keep its name and its module.
"""

import copy
import operator
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np

from lamina import ir
from lamina.api import cache
from lamina.api.stored_models import StoredModel

if TYPE_CHECKING:
    from lamina.api.images import Image, Program

#: The version of what `restore` takes. Format 2 adds the fields "blobs", "model" and "buffers".
FORMAT = 2


class Shipped(NamedTuple):
    """The code that came along in a pickle."""

    stamp: bytes | None
    payload: bytes
    buffers: Sequence[Any]

    def image_for(self, request: object, source: ir.Source) -> "Image | None":
        """None if it is for another processor, or from another Lamina."""
        if self.stamp is None or self.stamp != cache.portable_stamp(request):
            return None
        image: Image = cache.unpickled(self.payload, self.buffers, source)
        return image


class Recipe:
    """How a program was made. It unpickles as the program."""

    def __init__(
        self, source: ir.Source, options: Mapping[str, object], request: object, image: "Image"
    ) -> None:
        """`options` are the keywords of `compile`, and `request` is what they came to here."""
        self._source, self._options, self._request, self._image = source, options, request, image

    def __reduce__(self) -> tuple[Any, ...]:
        payload, buffers = cache.pickled(self._image, source := self._source)
        fields = {
            "name": source.name,
            "text": source.text,
            "blobs": source.blobs,
            "model": source.fields if isinstance(source, StoredModel) else None,
            "options": self._options,
            "stamp": cache.portable_stamp(self._request),
            "payload": payload,
            "buffers": [np.frombuffer(buffer, np.uint8) for buffer in buffers],
        }
        return restore, (FORMAT, fields)


def restore(format: int, fields: Mapping[str, Any]) -> "Program":
    from lamina.api.compiler import compile_source

    if format > FORMAT:
        message = f"this pickle has the format {format}, and this Lamina reads only up to {FORMAT}"
        raise ir.Error(message)
    named = fields["text"], fields["name"]
    source = StoredModel(*named, **model) if (model := fields.get("model")) else ir.Source(*named)
    source.blobs = fields.get("blobs", {})
    shipped = Shipped(fields["stamp"], fields["payload"], fields.get("buffers", ()))
    return compile_source(source, shipped, **fields["options"])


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
