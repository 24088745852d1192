"""Pickles a program as its source, its options, and code that a compatible machine can reuse.

A pickle calls `restore`, so that function must keep its name and its module.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from lamina import ir
from lamina.api.programs import Compiled, Shipped, compile_source
from lamina.api.stored_models import StoredModel
from lamina.driver import cache
from lamina.ir.sources import Bytecode
from lamina.runtime.pickling import Picklable
from lamina.runtime.program import Program

#: The version of what `restore` takes. Format 2 adds "blobs", "bytecode", "model" and "buffers".
FORMAT = 2


class Recipe:
    """How a program was made. It unpickles as the program."""

    def __init__(self, compiled: Compiled, options: Mapping[str, object]) -> None:
        _, self.source, self._request, self._image = compiled
        self.options = options

    def __reduce__(self) -> tuple[Any, ...]:
        payload, buffers = cache.pickled(self._image, source := self.source)
        fields = {
            "name": source.name,
            "text": source.text,
            "blobs": source.blobs,
            "bytecode": np.frombuffer(source.data, np.uint8)
            if isinstance(source, Bytecode)
            else None,
            "model": source.fields if isinstance(source, StoredModel) else None,
            "options": self.options,
            "stamp": cache.portable_stamp(self._request),
            "payload": payload,
            "buffers": [np.frombuffer(buffer, np.uint8) for buffer in buffers],
        }
        return restore, (FORMAT, fields)


def picklable(compiled: Compiled, options: Mapping[str, object]) -> Program:
    """Make a program and its functions picklable. `options` are `lamina.compile`'s keywords."""
    program, recipe = compiled.program, Recipe(compiled, options)
    program._made_by = recipe, None
    for name in dir(program):
        if isinstance(function := program[name], Picklable):
            function._made_by = recipe, name
    return program


def restore(format: int, fields: Mapping[str, Any]) -> Program:
    if format > FORMAT:
        message = f"this pickle has the format {format}, and this Lamina reads only up to {FORMAT}"
        raise ir.Error(message)
    named = fields["text"], fields["name"]
    source = StoredModel(*named, **model) if (model := fields.get("model")) else ir.Source(*named)
    if (bytecode := fields.get("bytecode")) is not None:
        source = Bytecode(bytecode, fields["name"])
    source.blobs = fields.get("blobs", {})
    shipped = Shipped(fields["stamp"], fields["payload"], fields.get("buffers", ()))
    return picklable(compile_source(source, shipped, fields["options"]), fields["options"])
