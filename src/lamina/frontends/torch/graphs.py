"""Lowers the nodes of an FX graph, one by one."""

import operator
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch.fx import GraphModule, Node
from torch.fx.node import map_arg

from lamina import ir
from lamina.build import shapes
from lamina.build.scope import at, here, unsupported
from lamina.build.tensors import Scalar, Tensor, as_tensor, full, is_shaped, with_shape
from lamina.frontends.torch import control_flow, mutations, storage
from lamina.frontends.torch.decompositions import Decompositions
from lamina.frontends.torch.dtypes import dtype_of
from lamina.frontends.torch.locations import location_of
from lamina.frontends.torch.registry import Result, Rule, aten, rule_for
from lamina.frontends.torch.rules.creation import mix
from lamina.frontends.torch.sizes import Sizes, Symbolic
from lamina.frontends.torch.weights import Weights

#: Decompositions that nest deeper than this are taken to be cyclic.
_MAX_DEPTH = 20


class NoLowering(ir.Refusal):
    """Lamina has no rule for an op, and PyTorch no decomposition."""

    #: The name of the failing node in the outermost graph.
    node = ""


def scalar_dtype(value: Any) -> ir.Type:
    if isinstance(value, torch.SymBool | bool):
        return ir.I1
    return ir.F64 if isinstance(value, torch.SymFloat | float) else ir.INDEX


def is_random(node: Node) -> bool:
    """Whether the node draws random numbers. Dropout does so only in training."""
    if torch.Tag.nondeterministic_seeded not in getattr(node.target, "tags", ()):
        return False
    given = {each.name: value for each, value in _arguments(node.target, node.args, node.kwargs)}
    switches = ("train", "training", "dropout", "dropout_p")
    return all(given[name] is None or given[name] for name in switches if name in given)


def _arguments(op: Any, args: Sequence[Any], kwargs: Any) -> list[tuple[Any, Any]]:
    """Pair each parameter of the op's schema with its given or default value."""
    return [
        (each, args[n] if n < len(args) else kwargs.get(each.name, each.default_value))
        for n, each in enumerate(op._schema.arguments)
    ]


def _needed(module: GraphModule) -> list[Node]:
    """Return the graph's live nodes, so that dead code needs no rules."""
    needed: dict[Node, None] = {}
    for node in reversed(module.graph.nodes):
        is_kept = node.op in ("output", "placeholder") or mutations.is_update(node)
        has_no_result = (
            node.op == "call_function" and not node.users and node.meta.get("val") is None
        )
        if is_kept or has_no_result or any(user in needed for user in node.users):
            needed[node] = None
    return [*reversed(needed)]


class Lowering:
    """The state for lowering one function, shared by the model's graph and its nested graphs."""

    def __init__(self, weights: Weights, seed: Scalar | None = None) -> None:
        self.weights, self.sizes = weights, Sizes()
        #: The state from which random ops draw, and how many have done so.
        self.seed, self._draws = seed, 0
        self._decompositions, self._depth = Decompositions(), 0

    def run(self, module: GraphModule, inputs: Sequence[Any]) -> tuple[Any, list[Any]]:
        """Lower a graph. Return its output, and each input's value after in-place updates."""
        placeholders = module.graph.find_nodes(op="placeholder")
        values: dict[Node, Any] = dict(zip(placeholders, inputs, strict=True))

        def value_of(node: Node) -> Any:
            return values[mutations.updated(node)]

        for node in _needed(module):
            b, loc = here(), location_of(node)
            is_placed = loc is not ir.UNKNOWN and not self._depth
            with at(ir.Builder(b.block, b.anchor, loc if is_placed else b.loc)):
                if node.op == "output":
                    return map_arg(node.args[0], value_of), [values[x] for x in placeholders]
                try:
                    result = self._lower(module, node, values, value_of)
                    values[mutations.updated(node)] = self._fitted(result, node.meta.get("val"))
                except ir.Refusal as refusal:
                    raise self._blamed(node, refusal) from None
        raise AssertionError("a graph ends with its output")

    def _blamed(self, node: Node, refusal: ir.Refusal) -> ir.Refusal:
        """Attribute a refusal to the model's innermost op, rather than to its decomposition."""
        if self._depth:
            return refusal
        if not isinstance(refusal, NoLowering):
            refusal = NoLowering(
                f"Lamina cannot lower {node.target}: {refusal.message}", here().loc
            )
        refusal.node = node.name
        return refusal

    def _lower(
        self,
        module: GraphModule,
        node: Node,
        values: dict[Node, Any],
        value_of: Callable[[Node], Any],
    ) -> Any:
        meta = node.meta.get("val")
        if node.op == "placeholder":
            return values[node]
        if node.op == "get_attr":
            found = operator.attrgetter(str(node.target))(module)
            return self.weights.constant(found) if isinstance(found, torch.Tensor) else found
        if isinstance(meta, Symbolic | int | float) and self.sizes.knows(meta):
            return self.sizes(meta)
        args, kwargs = map_arg(node.args, value_of), map_arg(node.kwargs, value_of)
        if node.target is operator.getitem:
            return args[0][args[1]]
        if isinstance(node.target, torch._ops.HigherOrderOperator):
            return control_flow.lower(self, node.target.name(), *args)
        if isinstance(meta, torch.Tensor) and (meta.layout != torch.strided or not meta.is_cpu):
            raise unsupported(
                f"it takes dense tensors on the CPU, not {meta.layout} on {meta.device}"
            )
        if node.target is aten.as_strided.default:
            return storage.as_strided(node, args, value_of, self.sizes, bool(self._depth))
        if node.target is aten.as_strided_scatter.default:
            return storage.as_strided_scatter(node, args, self.sizes)
        if getattr(node.target, "overloadpacket", None) is aten.dropout and not is_random(node):
            return args[0]
        rule = rule_for(node.target)
        result = self._apply(rule, node, args, kwargs) if rule else NotImplemented
        return self._decompose(node, value_of) if result is NotImplemented else result

    def _apply(self, rule: Rule, node: Node, args: Sequence[Any], kwargs: Any) -> Any:
        arguments = _arguments(node.target, args, kwargs)
        options = {p.name: x for p, x in arguments if p.kwarg_only and p.name in rule.keywords}
        if "out" in rule.keywords:
            options["out"] = self._result(node.meta["val"])
        if "seed" in rule.keywords:
            self._draws += 1
            options["seed"] = mix(as_tensor(0) if self.seed is None else self.seed, self._draws)
        return rule.function(*(x for p, x in arguments if not p.kwarg_only), **options)

    def _decompose(self, node: Node, value_of: Callable[[Node], Any]) -> Any:
        try:
            graph, inputs = self._decompositions.of(node)
        except (RuntimeError, AssertionError, NotImplementedError, TypeError) as error:
            reason = str(error).partition("\n")[0]
            raise unsupported(f"PyTorch fails to decompose {node.target}: {reason}") from None
        if graph is None or self._depth > _MAX_DEPTH:
            raise unsupported(
                f"it needs {node.target}, which has no rule" if self._depth else "it has no rule"
            )
        self._depth += 1
        try:
            return self.run(graph, [*map(value_of, inputs)])[0]
        finally:
            self._depth -= 1

    def _result(self, meta: Any) -> Any:
        if not isinstance(meta, torch.Tensor):
            return [*map(self._result, meta)] if isinstance(meta, list | tuple) else None
        is_known = all(map(self.sizes.knows, meta.shape))
        return Result(dtype_of(meta.dtype), [*map(self.sizes, meta.shape)] if is_known else None)

    def _fitted(self, value: Any, meta: Any) -> Any:
        """Give a value the dtype and the sizes that PyTorch inferred for it."""
        if isinstance(meta, list | tuple) and isinstance(value, list | tuple):
            return [self._fitted(*pair) for pair in zip(value, meta, strict=False)]
        if isinstance(meta, Symbolic) and isinstance(value, Tensor):
            self.sizes.bind(meta, value := value.to(scalar_dtype(meta)))
        if not isinstance(meta, torch.Tensor) or not isinstance(value, Tensor):
            return value
        value = (value if is_shaped(value) else full([], value)).to(dtype_of(meta.dtype))
        if value.rank == meta.ndim:
            for dim, size in enumerate(meta.shape):
                if not self.sizes.knows(size):
                    self.sizes.bind(size, value.shape[dim])
        shape = [*map(self.sizes, meta.shape)]
        return shapes.reshape(value, shape) if value.rank != meta.ndim else with_shape(value, shape)
