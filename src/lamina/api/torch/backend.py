"""`torch.compile(model, backend="lamina")`."""

import contextlib
import warnings
from collections import OrderedDict
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

import torch
from torch._dynamo.backends.common import aot_autograd
from torch._functorch.aot_autograd import make_boxed_func
from torch.fx import GraphModule, Node
from torch.utils import _pytree as pytree

from lamina import ir
from lamina.api.torch.calls import Caller, Slot
from lamina.api.torch.partition import Partition
from lamina.driver.requests import OPTIONS, image_of
from lamina.frontends.torch import mutations
from lamina.frontends.torch.decompositions import describe
from lamina.frontends.torch.dtypes import DTYPES
from lamina.frontends.torch.functions import ENTRY, Graph, is_dynamic, meta_of, to_module
from lamina.frontends.torch.graphs import NoLowering, is_random
from lamina.frontends.torch.storage import memory_order
from lamina.frontends.torch.weights import identity_of
from lamina.ir.errors import diagnostic, suggestion
from lamina.ir.sources import Model

_OPTIONS = "freeze", *OPTIONS
#: The most compiled variants to keep of a graph. Dynamo shares one graph among all instances of a
#: class, and each frozen variant holds its instance's weights.
_MAX_VARIANTS = 8


class _GraphModel(Model):
    def __init__(self, graph: Graph) -> None:
        super().__init__(graph.fingerprint(), "<model>")
        self._graph = graph

    def module(self) -> ir.Op:
        return to_module(self._graph, self.name)


def _slot(meta: Any) -> Slot:
    if not isinstance(meta, torch.Tensor):
        return Slot(None)
    order = memory_order(meta)
    return Slot(meta.dtype, None if order is None or order == sorted(order) else order)


class _Run:
    """A sequence of ops, compiled once for each thread count and set of frozen weights."""

    __name__ = __qualname__ = "compiled"

    def __init__(
        self, module: GraphModule, options: Mapping[str, Any], frozen: Sequence[int]
    ) -> None:
        graph, self._options = Graph(module, ranges={}), dict(options)
        written = {mutations.updated(x) for x in module.graph.nodes if mutations.is_update(x)}
        inputs = dict(enumerate(graph.placeholders))
        self._frozen = {n: inputs[n].name for n in frozen if inputs[n] not in written}
        self._passed = [
            n for n, x in inputs.items() if n not in self._frozen and is_dynamic(meta_of(x))
        ]
        self._slots = [
            _slot(meta_of(inputs[n]))._replace(is_written=inputs[n] in written)
            for n in self._passed
        ]
        self._metas = [*map(meta_of, graph.outputs)]
        orders: dict[str | int, Any] = {n: _slot(meta).order for n, meta in enumerate(self._metas)}
        orders |= {inputs[n].name: x.order for n, x in zip(self._passed, self._slots, strict=True)}
        self._graph = graph._replace(orders=orders)
        self._variants = OrderedDict[object, tuple[Caller, object]]()
        # Lower now to find the ops that have no rule, and to give Dynamo the guards on sizes.
        if self._frozen or any(isinstance(meta_of(x), torch.SymInt) for x in inputs.values()):
            to_module(self._graph, "<model>")
        if not self._frozen:
            self._caller(())

    def _caller(self, values: Sequence[Any]) -> Caller:
        threads = self._options.get("threads") or torch.get_num_threads()
        weights = {name: values[position] for position, name in self._frozen.items()}
        if (key := (threads, *map(identity_of, weights.values()))) not in self._variants:
            model = _GraphModel(self._graph._replace(weights=weights))
            image, bits = image_of(model, {**self._options, "threads": threads})
            results = [_slot(meta) for meta in self._metas if is_dynamic(meta)]
            # The weights are kept alive, so that no other tensors can reuse their addresses.
            self._variants[key] = Caller(image.load(bits)[ENTRY], self._slots, results), weights
            if len(self._variants) > _MAX_VARIANTS:
                self._variants.popitem(last=False)
        return self._variants[key][0]

    def __call__(self, *values: Any) -> list[Any]:
        results = iter(self._caller(values)(*[values[position] for position in self._passed]))
        return [next(results) if is_dynamic(meta) else meta for meta in self._metas]


def _foreign_tensor(node: Node) -> str | None:
    """Describe a tensor that the op takes or returns and Lamina does not support, if any."""
    for x in pytree.tree_leaves([each.meta.get("val") for each in (node, *node.all_input_nodes)]):
        if isinstance(x, torch.Tensor) and not (
            x.is_cpu and x.layout == torch.strided and x.dtype in DTYPES
        ):
            return f"a {x.layout} tensor of {x.dtype} on {x.device}"
    return None


class _Backend:
    def __init__(self, options: Mapping[str, Any]) -> None:
        self._options = {name: value for name, value in options.items() if name != "freeze"}
        self._warned = set[object]()

    def _warn(self, node: Node, message: str, loc: ir.Location = ir.UNKNOWN) -> None:
        if node.target not in self._warned:
            self._warned.add(node.target)
            warnings.warn(
                diagnostic("warning", f"{message}; it runs in PyTorch", loc), stacklevel=2
            )

    def compile(
        self, module: GraphModule, _: Sequence[Any], frozen: Collection[int] = ()
    ) -> Callable[..., Any]:
        given = module.graph.find_nodes(op="placeholder")
        weights = {given[position] for position in frozen}
        ops = [node for node in module.graph.nodes if node.op == "call_function"]
        # Random ops stay in PyTorch, so that a seed gives the same numbers as it does without
        # Lamina.
        eager = set(filter(is_random, ops))
        for node in ops:
            if foreign := _foreign_tensor(node):
                self._warn(node, f"Lamina cannot lower {node.target} for {foreign}")
                eager.add(node)

        def compile_run(part: GraphModule, inputs: Sequence[Node]) -> _Run:
            try:
                return _Run(part, self._options, [n for n, x in enumerate(inputs) if x in weights])
            except NoLowering as error:
                culprit = next(x for x in part.graph.nodes if x.name == error.node).meta["origin"]
                self._warn(culprit, error.message, error.loc)
                eager.update(x for x in ops if _signature(x) == _signature(culprit))
                raise

        while True:
            with contextlib.suppress(NoLowering):
                return make_boxed_func(Partition(module, eager).compiled(compile_run).forward)


def _signature(node: Node) -> object:
    return node.target, describe([each.meta.get("val") for each in node.all_input_nodes])


def backend(
    module: GraphModule,
    example_inputs: Sequence[Any],
    *,
    options: Mapping[str, Any] | None = None,
    mode: str | None = None,
) -> Callable[..., Any]:
    """Compile a graph for `torch.compile`.

    `options` are the keywords of `lamina.compile`, and "freeze".
    """
    options = options or {}
    if mode not in (None, "default"):
        raise ValueError(f"Lamina has no mode '{mode}'; it takes options: {', '.join(_OPTIONS)}")
    for name in options.keys() - _OPTIONS:
        raise ValueError(f"Lamina has no option '{name}'{suggestion(name, _OPTIONS)}")
    own, given = _Backend(options), module.graph.find_nodes(op="placeholder")

    def for_inference(graph: GraphModule, inputs: Sequence[Any]) -> Callable[..., Any]:
        # AOTAutograd keeps the order of the inputs, unless it has to merge some that overlap.
        pairs = zip(given, example_inputs, strict=True) if len(inputs) == len(given) else ()
        frozen = [n for n, pair in enumerate(pairs) if options.get("freeze") and _is_weight(*pair)]
        return own.compile(graph, inputs, frozen)

    return aot_autograd(
        fw_compiler=own.compile,
        inference_compiler=for_inference,
        keep_inference_input_mutations=True,
    )(module, example_inputs)


def _is_weight(node: Node, value: object) -> bool:
    """Return whether an input is a parameter or a buffer of a module.

    Dynamo names an input by its path, which for a buffer goes through `_buffers`.
    """
    is_buffer = isinstance(value, torch.Tensor) and "_buffers_" in node.name
    return isinstance(value, torch.nn.Parameter) or is_buffer
