"""An FX graph as a module with one function, `@forward`."""

import hashlib
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import sympy
import torch
from torch.fx import GraphModule, Node

from lamina import ir
from lamina.analysis.effects import is_dead
from lamina.build import shapes
from lamina.build.control import check
from lamina.build.dtypes import signless
from lamina.build.scope import at, emit, here
from lamina.build.tensors import Tensor, as_tensor, equal
from lamina.dialects import bufferization, builtin, func, memref, tensor
from lamina.frontends.locations import note_source_files
from lamina.frontends.torch import mutations, rules  # noqa: F401 (`rules` registers itself)
from lamina.frontends.torch.decompositions import describe
from lamina.frontends.torch.dtypes import dtype_of
from lamina.frontends.torch.graphs import Lowering, is_random, scalar_dtype
from lamina.frontends.torch.guards import check_guard
from lamina.frontends.torch.locations import location_of
from lamina.frontends.torch.sizes import Sizes, Symbolic, expression_of
from lamina.frontends.torch.weights import Weights, data_of, identity_of
from lamina.ir.location import FileLoc

ENTRY = "forward"
#: Tracing takes each dynamic size to be at least this, but PyTorch lets calls give 0 and 1.
_ASSUMED_MIN_SIZE = 2


class Graph(NamedTuple):
    """A graph, and the roles of its placeholders and outputs. Placeholders are keyed by name."""

    module: GraphModule
    #: The tensors that the program holds. All other tensors and symbols are its arguments.
    weights: Mapping[str, torch.Tensor] = {}
    #: Maps the position of each output that is not a result to the placeholder that it updates.
    updates: Mapping[int, str] = {}
    #: The order in memory of the dimensions of a placeholder or an output, if not row-major.
    orders: Mapping[str | int, Sequence[int]] = {}
    #: The bounds of symbols. With None, a call is trusted to give sizes that fit the graph.
    ranges: Mapping[Any, Any] | None = None
    #: Conditions in Python that each call must meet.
    guards: Sequence[str] = ()
    #: Maps each name that the guards use to the name of a placeholder.
    aliases: Mapping[str, str] = {}

    @property
    def placeholders(self) -> list[Node]:
        return self.module.graph.find_nodes(op="placeholder")

    @property
    def arguments(self) -> list[Node]:
        """Return the placeholders that are arguments. If the graph `draws`, an i64 seed follows."""
        return [
            node
            for node in self.placeholders
            if node.name not in self.weights and is_dynamic(node.meta.get("val"))
        ]

    @property
    def outputs(self) -> Sequence[Any]:
        return self.module.graph.output_node().args[0]

    @property
    def draws(self) -> bool:
        """Return whether any node draws random numbers."""
        return any(is_random(node) for each in self._modules() for node in each.graph.nodes)

    def _modules(self) -> list[GraphModule]:
        return [each for each in self.module.modules() if isinstance(each, GraphModule)]

    def fingerprint(self) -> str:
        """Return a hash of all that determines the lowered module, including the weights."""
        lines, tensors = [torch.__version__, repr((torch.get_default_dtype(), self[2:]))], {}
        for module in self._modules():
            for node in module.graph.nodes:
                meta, loc = describe(node.meta.get("val")), location_of(node)
                lines.append(
                    f"{node} {node.op} {node.target} {node.args} {node.kwargs} {meta} {loc}"
                )
                if node.op == "get_attr":
                    tensors[str(len(lines))] = torch.fx.graph_module._get_attr(
                        module, str(node.target)
                    )
        named = {**tensors, **self.weights}
        named = {name: x for name, x in named.items() if isinstance(x, torch.Tensor)}
        data = {identity_of(x): data_of(x) for x in named.values()}
        with ThreadPoolExecutor() as pool:  # Hashing releases the GIL.
            digests = pool.map(lambda each: hashlib.sha256(each).hexdigest(), data.values())
            numbered = dict(zip(data, enumerate(digests), strict=True))
        lines += (f"{name} {numbered[identity_of(x)]}" for name, x in named.items())
        return hashlib.sha256("\n".join(lines).encode(errors="surrogatepass")).hexdigest()


def is_dynamic(meta: Any) -> bool:
    """Return whether a traced value is a tensor or a symbol, rather than a Python constant."""
    return isinstance(meta, torch.Tensor | Symbolic)


def meta_of(output: Any) -> Any:
    return output.meta.get("val") if isinstance(output, Node) else output


def inverse(order: Sequence[int]) -> list[int]:
    return sorted(range(len(order)), key=order.__getitem__)


def _type_of(meta: Any, order: Sequence[int] | None) -> ir.Type:
    if not isinstance(meta, torch.Tensor):
        return scalar_dtype(meta)
    if meta.layout != torch.strided or not meta.is_cpu:
        raise ir.Refusal(
            f"Lamina takes dense tensors on the CPU, not {meta.layout} on {meta.device}"
        )
    sizes = [expression_of(meta.shape[dim]) for dim in order or range(meta.ndim)]
    shape = tuple(int(n) if isinstance(n, int | sympy.Integer) else ir.DYNAMIC for n in sizes)
    return ir.TensorType(shape, signless(dtype_of(meta.dtype)))


class _Importer:
    def __init__(self, graph: Graph, name: str) -> None:
        self._graph, self._weights = graph, Weights()
        nodes = graph.module.graph.nodes
        self._written = {*graph.updates.values()}
        self._written |= {mutations.updated(x).name for x in filter(mutations.is_update, nodes)}
        self.module = builtin.Module.create(regions=[ir.new_body()])
        self.module.loc = FileLoc(name, 1, 1)
        first = next((loc for x in nodes if (loc := location_of(x)) is not ir.UNKNOWN), None)
        self._loc = first or self.module.loc
        #: The memory of each placeholder that is written to.
        self._buffers: dict[str, ir.Value] = {}

    def build(self) -> None:
        b = ir.Builder.at_end(self.module.regions[0].entry, self._loc)
        function = b.insert(func.Func.build(ENTRY, [], []))
        with at(ir.Builder.at_end(function.body.entry, self._loc)):
            results = self._body(function)
            here().insert(func.Return(results))
        types = function.body.entry.argument_types, tuple(value.type for value in results)
        function.update(function_type=ir.FunctionType(*types))
        for op in reversed(function.body.entry.ops):
            if is_dead(op):
                ir.edit.erase(op)
        note_source_files(self.module)

    def _body(self, function: func.Func) -> list[ir.Value]:
        graph = self._graph
        inputs = {node: self._input(function, node) for node in graph.placeholders}
        seed = Tensor(ir.add_argument(function.body.entry, ir.I64)) if graph.draws else None
        lowering = Lowering(self._weights, seed)
        assumed = self._bind_sizes(lowering, inputs)
        known, last, at_entry = len(assumed), here().block.last, Sizes(lowering.sizes)
        lowering.sizes = Sizes(lowering.sizes)
        outputs, finals = lowering.run(graph.module, [*inputs.values()])
        if graph.ranges is not None:
            with at(ir.Builder(here().block, last.next if last else here().block.first, self._loc)):
                for expr in (guard.expr for guard in assumed[known:] if at_entry.knows(guard.expr)):
                    check(at_entry(expr), f"the model was compiled for sizes with {expr}", "sizes")
        results = [
            self._result(output, meta_of(node), graph.orders.get(position))
            for position, (output, node) in enumerate(zip(outputs, graph.outputs, strict=True))
            if position not in graph.updates and is_dynamic(meta_of(node))
        ]
        news = {node.name: final for node, final in zip(inputs, finals, strict=True)}
        news |= {name: outputs[position] for position, name in graph.updates.items()}
        for name, buffer in self._buffers.items():
            new = shapes.transpose(news[name], graph.orders.get(name) or range(news[name].rank))
            here().insert(bufferization.MaterializeInDestination(new.value, buffer, writable=True))
        return results

    def _input(self, function: func.Func, node: Node) -> Any:
        meta, weight = node.meta.get("val"), self._graph.weights.get(node.name)
        is_written, order = node.name in self._written, self._graph.orders.get(node.name)
        if weight is not None and not is_written:
            return self._weights.constant(weight, node.name)
        if weight is None and not is_dynamic(meta):
            return meta
        type = _type_of(meta, order)
        if not isinstance(type, ir.TensorType):
            return Tensor(ir.add_argument(function.body.entry, type))
        if not is_written:
            value = ir.add_argument(function.body.entry, type)
        else:
            stored = ir.MemRefType(type.shape, type.element_type)
            buffer = self._buffers[node.name] = (
                ir.add_argument(function.body.entry, stored)
                if weight is None
                else self._state(function, node.name, weight, stored)
            )
            value = emit(bufferization.ToTensor(buffer, True, True, type))
        x = Tensor(value, dtype_of(meta.dtype))
        return shapes.transpose(x, inverse(order)) if order else x

    def _state(
        self, function: func.Func, name: str, start: torch.Tensor, type: ir.MemRefType
    ) -> ir.Value:
        twins = [n for n, x in self._graph.weights.items() if identity_of(x) == identity_of(start)]
        used = {node.name for node in self._graph.placeholders if node.users}
        if start.numel() and len(used.intersection(twins)) > 1:
            raise ir.Refusal(f"the model updates a tensor that has several names: {twins}")
        ir.Builder(function.block, function, self._loc).insert(
            memref.Global(
                sym_name=name,
                sym_visibility="private",
                type=type,
                initial_value=self._weights.elements(start, name) if start.numel() else ir.UNIT,
                alignment=64,
            )
        )
        return emit(memref.GetGlobal(name, type))

    def _bind_sizes(self, lowering: Lowering, inputs: Mapping[Node, Any]) -> Sequence[Any]:
        """Bind the symbolic sizes to those of the inputs, and check their bounds and guards.

        Return PyTorch's live list of guards, to which decompositions add what they assume.
        """
        pairs = []
        for node, x in inputs.items():
            if isinstance(meta := node.meta.get("val"), Symbolic):
                pairs.append((meta, x, f"the input '{node}'"))
            elif isinstance(meta, torch.Tensor):
                sizes = enumerate(zip(meta.shape, x.shape, strict=True))
                pairs += ((*pair, f"dimension {dim} of the input '{node}'") for dim, pair in sizes)
        pairs = [pair for pair in pairs if isinstance(pair[1], Tensor)]
        for symbol, actual, what in sorted(pairs, key=lambda p: not expression_of(p[0]).is_Symbol):
            if not lowering.sizes.knows(symbol):
                lowering.sizes.bind(symbol, actual)
            elif self._graph.ranges is not None:
                check(equal(actual, lowering.sizes(symbol)), f"{what} has the wrong size", "sizes")
            if bounds := (self._graph.ranges or {}).get(expression_of(symbol)):
                if bounds.lower.is_Integer and bounds.lower > _ASSUMED_MIN_SIZE:
                    check(actual >= int(bounds.lower), f"{what} is too small", "sizes")
                if bounds.upper.is_Integer:
                    check(actual <= int(bounds.upper), f"{what} is too large", "sizes")
        named = {node.name: x for node, x in inputs.items()}
        for guard in self._graph.guards:
            check_guard(guard, {alias: named[to] for alias, to in self._graph.aliases.items()})
        return pairs[0][0].node.shape_env.guards if pairs else []

    def _result(self, output: Any, meta: Any, order: Sequence[int] | None) -> ir.Value:
        if not isinstance(meta, torch.Tensor):
            return as_tensor(output, scalar_dtype(meta)).value
        output = shapes.transpose(output, order) if order else output
        if output.kind != "unsigned":
            return output.value
        return emit(
            tensor.Bitcast(output.value, ir.with_element_type(output.value.type, output.dtype))
        )


def to_module(graph: Graph, name: str) -> ir.Op:
    """Lower a graph to a module. Diagnostics use `name` as the location of the whole model."""
    importer = _Importer(graph, name)
    importer.build()
    return importer.module
