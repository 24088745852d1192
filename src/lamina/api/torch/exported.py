"""Wraps a compiled `ExportedProgram`, so that `program.forward` is called like the model."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch.export import ExportedProgram
from torch.export.graph_signature import InputKind
from torch.utils import _pytree as pytree

from lamina import ir
from lamina.api.torch.calls import Caller, Slot, is_ready
from lamina.frontends.torch.dtypes import is_plain
from lamina.frontends.torch.exported import (
    argument_names,
    functional_graph_of,
    graph_of,
    read_program,
)
from lamina.frontends.torch.functions import is_dynamic, meta_of, to_module
from lamina.ir.sources import Model
from lamina.runtime.function import Entry
from lamina.runtime.pickling import Picklable

#: Plain data that pickles keep, with these keys. A leaf is ("tensor", the name of a dtype),
#: ("number", None) or ("constant", the value). A tree is None or (type, context, children).
#:   names: those of the positional and then the keyword arguments
#:   in_tree, out_tree: the structure of (args, kwargs) and of the result
#:   inputs, outputs: their leaves
Interface = Mapping[str, Any]


def _tree(spec: Any) -> Any:
    return None if spec.is_leaf() else (spec.type, spec.context, [*map(_tree, spec.children())])


def _spec(tree: Any) -> Any:
    if tree is None:
        return pytree.tree_structure(0)
    return pytree.TreeSpec(tree[0], tree[1], [*map(_spec, tree[2])])


def _leaf(meta: Any) -> tuple[str, Any]:
    if isinstance(meta, torch.Tensor):
        return "tensor", str(meta.dtype).removeprefix("torch.")
    return ("number", None) if is_dynamic(meta) else ("constant", meta)


class ExportedModel(Model):
    def __init__(self, program: ExportedProgram, name: str = "<model>") -> None:
        graph, specs = graph_of(program), program.graph_signature.input_specs
        super().__init__(graph.fingerprint(), name)
        self.program = program
        pairs = zip(graph.placeholders, specs, strict=True)
        outputs = (x for n, x in enumerate(graph.outputs) if n not in graph.updates)
        self.interface = {
            "names": argument_names(program),
            "in_tree": _tree(program.call_spec.in_spec),
            "out_tree": _tree(program.call_spec.out_spec),
            "inputs": [_leaf(meta_of(x)) for x, spec in pairs if spec.kind == InputKind.USER_INPUT],
            "outputs": [_leaf(meta_of(output)) for output in outputs],
        }

    def module(self) -> ir.Op:
        return to_module(functional_graph_of(self.program), self.name)


def read_model(path: Path) -> ExportedModel:
    return ExportedModel(read_program(path), str(path))


def _slots(leaves: Sequence[tuple[str, Any]]) -> list[Slot]:
    return [Slot(name and getattr(torch, name)) for kind, name in leaves if kind != "constant"]


class Forward(Picklable):
    """A compiled model that takes and returns the same structures as the exported one."""

    def __init__(self, function: Callable[..., Any], entry: Entry, interface: Interface) -> None:
        self.__name__, self._interface = entry.name, interface
        self._in_spec, self._out_spec = _spec(interface["in_tree"]), _spec(interface["out_tree"])
        self._types, self._gives_leaf = entry.signature.inputs, self._out_spec.is_leaf()
        positional, keywords = self._in_spec.children()
        self._positional_count = positional.num_children
        self._is_flat = all(x.is_leaf() for x in (*positional.children(), *keywords.children()))
        pairs = zip(_slots(interface["inputs"]), self._types, strict=False)
        slots = [slot._replace(is_written=ir.is_memref(type)) for slot, type in pairs]
        self._call = Caller(
            function, slots, _slots(interface["outputs"]), len(self._types) > len(slots)
        )
        is_simple = self._is_flat and not self._call.draws and not any(x.is_written for x in slots)
        kinds = {kind for kind, _ in (*interface["inputs"], *interface["outputs"])}
        #: The dtypes of the arguments, if all are tensors that are only read.
        self._dtypes = (
            [x.dtype for x in slots]
            if is_simple and kinds == {"tensor"} and interface["outputs"]
            else None
        )
        numbers = pytree.tree_unflatten(range(self._in_spec.num_leaves), self._in_spec)
        trees = zip(interface["names"], [*numbers[0], *numbers[1].values()], strict=True)
        self._labels = [
            name + pytree.keystr(path)
            for name, tree in trees
            for path, _ in pytree.tree_leaves_with_path(tree)
        ]

    def __repr__(self) -> str:
        return f"<lamina function forward({', '.join(self._interface['names'])})>"

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        is_listed = (
            self._dtypes and not kwargs and len(args) == self._positional_count == len(self._dtypes)
        )
        given = args if is_listed else self._flattened(args, kwargs)
        if (
            self._dtypes
            and all(map(is_ready, given, self._dtypes))
            and (flat := self._call.direct(given))
        ):
            return flat[0] if self._gives_leaf else pytree.tree_unflatten(flat, self._out_spec)
        values, types = [], iter(self._types)
        leaves = zip(given, self._interface["inputs"], self._labels, strict=True)
        for value, (kind, stated), label in leaves:
            if kind != "constant":
                values.append(_checked(value, stated, next(types), label))
            elif not _is_same(value, stated):
                raise ValueError(f"the model was exported for {label}={stated!r}, not {value!r}")
        results = iter(self._call(*values))
        if written := [
            x for x, slot in zip(values, self._call.arguments, strict=True) if slot.is_written
        ]:
            torch.autograd.graph.increment_version(written)
        outputs = self._interface["outputs"]
        flat = [stated if kind == "constant" else next(results) for kind, stated in outputs]
        return flat[0] if self._gives_leaf else pytree.tree_unflatten(flat, self._out_spec)

    def _flattened(self, args: Sequence[Any], kwargs: dict[str, Any]) -> list[Any]:
        """Flatten the arguments to leaves. A positional argument may also be given by name."""
        names, count = self._interface["names"], self._positional_count
        if len(args) > count or kwargs.keys() != {*names[len(args) :]}:
            wanted = ", ".join([*names[:count], *(f"{name}=..." for name in names[count:])])
            given = ", ".join([*["..."] * len(args), *(f"{name}=..." for name in kwargs)])
            raise TypeError(f"the model was exported as forward({wanted}), not forward({given})")
        if self._is_flat:
            return [*args, *(kwargs[name] for name in names[len(args) :])]
        args = (*args, *(kwargs.pop(name) for name in names[len(args) : count]))
        try:
            return self._in_spec.flatten_up_to((args, kwargs))
        except ValueError as error:
            raise TypeError(
                f"the arguments are not nested as they were for export: {error}"
            ) from None


def _is_same(value: Any, constant: Any) -> bool:
    """Return whether an argument equals an exported constant, treating NaN as equal to itself."""
    is_array = isinstance(value, torch.Tensor | np.ndarray)
    return not is_array and (value == constant or repr(value) == repr(constant))


def _checked(value: Any, dtype: str | None, type: ir.Type, label: str) -> Any:
    if dtype is None:
        return value
    if isinstance(value, np.ndarray):
        value = torch.from_numpy(np.require(value, requirements=["C", "W"]))
    if not isinstance(value, torch.Tensor):
        raise TypeError(f"'{label}' must be a tensor, not a {value.__class__.__name__}")
    if not value.is_cpu or value.layout != torch.strided or not is_plain(value):
        raise TypeError(f"'{label}' must be a plain, dense tensor on the CPU")
    if value.dtype != getattr(torch, dtype):
        raise TypeError(f"'{label}' must have the dtype torch.{dtype}, not {value.dtype}")
    assert isinstance(type, ir.ShapedType)
    if value.shape != type.shape and not ir.sizes_agree(value.shape, type.shape):
        shape = ", ".join(map(ir.size_text, type.shape))
        raise ValueError(f"'{label}' must have the shape [{shape}], not {[*value.shape]}")
    return value
