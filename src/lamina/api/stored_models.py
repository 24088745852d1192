"""The form in which a program keeps the model that it came from, for its pickles."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from lamina import ir
from lamina.driver.cache import spilled
from lamina.ir.sources import Model
from lamina.runtime.arguments import Array


def _resources(module: ir.Op) -> Iterator[ir.Resource]:
    for op in module.walk():
        yield from (x.resource for x in op.attrs.values() if isinstance(x, ir.DenseResourceAttr))


class Stored(NamedTuple):
    """A model as it was imported: its module's text, and the data of its resources by name."""

    mlir: str
    weights: Mapping[str, Array]
    #: Whether the data is still in the framework's tensors, which may yet change.
    is_borrowed: bool = False

    def __reduce__(self) -> tuple[Any, ...]:
        return Stored, (self.mlir, self.weights)


def store(module: ir.Op) -> Stored:
    from lamina.text import print_op

    weights = {x.name: np.frombuffer(x.data or b"", np.uint8) for x in _resources(module)}
    return Stored(print_op(module, locations=True, inline=True, longest_resource=0), weights, True)


class StoredModel(Model):
    def __init__(
        self, text: str, name: str, mlir: str, weights: Mapping[str, Array], interface: Any
    ) -> None:
        super().__init__(text, name)
        self.interface = interface
        self.fields: Mapping[str, Any] = {"mlir": mlir, "weights": weights, "interface": interface}

    @classmethod
    def of(cls, model: Model, stored: Stored) -> "StoredModel":
        """Make a stored model. Borrowed weights are spilled to disk, as only pickles read them."""
        mlir, weights, _ = spilled(stored) if stored.is_borrowed else stored
        return cls(model.text, model.name, mlir, weights, model.interface)

    def module(self) -> ir.Op:
        from lamina.text import parse_module

        module = parse_module(self.fields["mlir"])
        for resource in _resources(module):
            resource.data = self.fields["weights"][resource.name].data
        for op in module.walk():
            op.loc = ir.location.location_attr(op.loc)
        return module
