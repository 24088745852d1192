"""Finds the first op of an exported program whose result departs from PyTorch's.

A prefix of the graph is compiled with the tensors that are live at its end as its results. Unlike
a graph that returns every tensor, that keeps the fusions which the whole model gets.
"""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache
from typing import Any

import torch
from torch.fx import GraphModule, Node
from torch.utils import _pytree as pytree

from lamina import ir
from lamina.api.torch.calls import Caller, Slot, as_tensor
from lamina.api.torch.exported import ExportedModel
from lamina.driver.boundary import public_functions
from lamina.driver.checking.behaviour import array_difference
from lamina.driver.checking.draws import Style, drawn
from lamina.driver.requests import request_for
from lamina.frontends.torch.exported import functional_graph_of
from lamina.frontends.torch.functions import ENTRY, Graph, is_dynamic, meta_of, to_module
from lamina.frontends.torch.locations import location_of

#: PyTorch's own kernels disagree with each other on extreme and non-finite values.
_STYLES = Style(), Style("signed", seed=1)
Inputs = Sequence[Any]


def _prefix(graph: Graph, ops: Sequence[Node]) -> tuple[Graph, list[Node]]:
    """Return a graph of a prefix of the ops, and the nodes whose values it returns."""
    new, copies, inside = torch.fx.Graph(), dict[Node, Node](), {*ops}
    for node in *graph.placeholders, *ops:
        copies[node] = new.node_copy(node, copies.__getitem__)
    live = [x for x in ops if x is ops[-1] or not inside.issuperset(x.users)]
    live = [x for x in live if isinstance(meta_of(x), torch.Tensor) and x.op != "get_attr"]
    new.output(tuple(map(copies.__getitem__, live)))
    return graph._replace(module=GraphModule(graph.module, new), updates={}), live


def _copied(values: Inputs) -> list[Any]:
    return [x.detach().clone() if isinstance(x, torch.Tensor) else x for x in values]


def _eager(graph: Graph, inputs: Inputs) -> Any:
    given = {**graph.weights, **{x.name: y for x, y in zip(graph.arguments, inputs, strict=True)}}
    with torch.no_grad():
        return graph.module(*_copied([given.get(x.name, meta_of(x)) for x in graph.placeholders]))


def _array(x: torch.Tensor) -> Any:
    return (x.float() if x.is_floating_point() and x.itemsize < 4 else x).numpy(force=True)


def _departure(
    graph: Graph, live: Sequence[Node], draws: Sequence[Inputs], name: str
) -> str | None:
    if not live:
        return None
    image = request_for()[0].compile(to_module(graph, name))
    for inputs in draws:
        slots = [Slot(getattr(x, "dtype", None)) for x in inputs]
        call = Caller(image.load()[ENTRY], slots, [Slot(meta_of(x).dtype) for x in live])
        try:
            results = call(*_copied(inputs))
        except ir.Error as error:
            return error.message
        for node, was, now in zip(live, _eager(graph, inputs), results, strict=True):
            epsilon = torch.finfo(was.dtype).eps if was.is_floating_point() else 0
            if text := array_difference(node.name, _array(was), _array(now), epsilon):
                return (
                    text.replace(", and is now ", " in PyTorch, and is ").replace(" was ", " is ")
                    + " in Lamina"
                )
    return None


def _draws(model: ExportedModel, graph: Graph, read: Callable[..., Inputs]) -> list[Inputs]:
    """Return the saved example, and the random arguments that PyTorch accepts."""
    metas = [*map(meta_of, graph.arguments)]
    types = public_functions(to_module(graph, model.name))[ENTRY].signature.inputs

    def converted(arrays: Inputs) -> list[Any]:
        pairs = zip(arrays, metas, strict=False)
        return [
            as_tensor(x, m.dtype).view(m.dtype) if isinstance(m, torch.Tensor) else x.item()
            for x, m in pairs
        ]

    given, count = converted(read(ENTRY, types)), len(metas)
    candidates = []
    if example := model.program.example_inputs:
        inputs = (x for x in graph.placeholders if x.name not in graph.weights)
        pairs = zip(pytree.tree_leaves(example), inputs, strict=True)
        candidates.append([value for value, node in pairs if is_dynamic(meta_of(node))])
        # The example's sizes satisfy whatever the model assumes about its shapes.
        shapes = zip(types, candidates[0], strict=True)
        types = tuple(
            t.replace(shape=tuple(x.shape)) if hasattr(x, "shape") else t for t, x in shapes
        )
    for style in _STYLES:
        values = converted(drawn(types, style))
        saved = candidates[0] if example else values
        candidates.append(
            [x if hasattr(x, "shape") else y for x, y in zip(values, saved, strict=True)]
        )
    accepted = list[Inputs]()
    for values in candidates[: 1 if len(given) == count else None]:
        with suppress(Exception):  # Any exception means that PyTorch rejects these arguments.
            _eager(graph, values := [*given, *values[len(given) :]])
            accepted.append(values)
    if not accepted:
        raise ir.Error("PyTorch refuses all arguments that were tried; give some with --input")
    return accepted


def check_model(
    model: ir.Source, read: Callable[..., Inputs], tell: Callable[[str], object]
) -> str:
    """Compare a model with PyTorch, and return a summary or raise `ir.Error` at the first bad op.

    `read(name, types)` returns the leading arguments that the user gave. `tell` reports progress.
    """
    assert isinstance(model, ExportedModel)
    graph = functional_graph_of(model.program)
    if graph.draws:
        raise ir.Error("the model draws random numbers; export it after model.eval() to compare it")
    ops = [x for x in graph.module.graph.nodes if x.op not in ("placeholder", "output")]
    draws = _draws(model, graph, read)

    @cache
    def departure(last: int) -> str | None:
        tell(f"comparing the first {last + 1} of {len(ops)} ops with PyTorch")
        return _departure(*_prefix(graph, ops[: last + 1]), draws, model.name)

    if not ops or not departure(len(ops) - 1):
        return f"all {len(ops)} ops agree with PyTorch on {len(draws)} sets of arguments"
    first = bisect_left(range(len(ops) - 1), True, key=lambda last: bool(departure(last)))
    op = ops[first]
    op = op.all_input_nodes[0] if op.name.startswith("getitem") else op
    message = f"{op.target} is the first op that departs from PyTorch: {departure(first)}"
    raise ir.Error(message, location_of(op))
