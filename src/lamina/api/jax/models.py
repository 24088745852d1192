"""A function that JAX has lowered to StableHLO, as the source of a program."""

import hashlib
from collections.abc import Collection, Sequence
from pathlib import Path

import numpy as np

from lamina import ir
from lamina.ir.location import FileLoc, LocationAttr, location_attr
from lamina.ir.sources import Model
from lamina.runtime.arguments import Array

ENTRY = "main"
_OWN_FOLDER = f"{Path(__file__).parents[2]}/"


def _bytes_of(array: Array) -> memoryview:
    return np.ascontiguousarray(array).reshape(-1).view(np.uint8).data


def _user_frame(stack: LocationAttr) -> LocationAttr:
    frames = (part for part in stack.walk() if isinstance(part, FileLoc))
    return next((frame for frame in frames if not frame.file.startswith(_OWN_FOLDER)), ir.UNKNOWN)


def _inherit_locations(module: ir.Op) -> None:
    """Give ops with no location, as in JAX's own functions, the location of their first caller."""
    from lamina.analysis.calls import CallGraph

    graph = CallGraph(module)
    for function in reversed(graph.callees_first()):
        for call in graph.calls_of.get(function, ())[:1]:
            for op in (op for op in function.walk() if op.loc is ir.UNKNOWN):
                op.loc = call.loc


class LoweredModel(Model):
    """A StableHLO module, with weights to bind as constants to its first arguments.

    `donated` holds positions among the remaining arguments.
    """

    def __init__(
        self, stablehlo: str, weights: Sequence[Array] = (), donated: Collection[int] = ()
    ) -> None:
        self._stablehlo, self._weights, self._donated = stablehlo, weights, donated
        digest = hashlib.sha256(f"{sorted(donated)} {len(weights)} {stablehlo}".encode())
        for weight in weights:
            digest.update(_bytes_of(weight))
        super().__init__(digest.hexdigest(), "<jax>")

    def module(self) -> ir.Op:
        from lamina.dialects import func
        from lamina.frontends.locations import note_source_files
        from lamina.text import parse_module

        module = parse_module(ir.Source(self._stablehlo, self.name))
        for op in module.walk():  # Errors should point at the user's Python, not at the StableHLO.
            op.loc = _user_frame(location_attr(op.loc))
        _inherit_locations(module)
        note_source_files(module)
        (main,) = (each for each in module.collect(func.Func) if each.sym_name == ENTRY)
        self._bind_weights(main)
        marks = (
            {"bufferization.writable": ir.TRUE} if number in self._donated else {}
            for number in range(len(main.arguments))
        )
        main.update(
            function_type=ir.FunctionType(main.body.entry.argument_types, main.signature.results),
            arg_attrs=[*map(ir.DictAttr.of, marks)] or None,
        )
        return module

    def _bind_weights(self, main: ir.Op) -> None:
        from lamina.dialects.stablehlo.movement import Constant

        entry = main.regions[0].entry
        b, bound = ir.Builder.at_start(entry, main.loc), entry.arguments[: len(self._weights)]
        for argument, weight in zip(bound, self._weights, strict=True):
            type = argument.type
            assert isinstance(type, ir.TensorType)
            data = ir.Resource(f"constant.{argument.index}", _bytes_of(weight), weight.itemsize)
            value = ir.DenseResourceAttr(type, data)
            ir.replace_uses(argument, b(Constant.create([], [type], {"value": value})))
        ir.edit.erase_arguments(entry, bound)
