"""Uses PyTorch to decompose an op that has no rule into a graph of other ops.

Tracing costs milliseconds for each op, so it is done once for each op and signature, rather than
for a whole model.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

import torch
from torch._decomp import _core_aten_decompositions_post_autograd, decomposition_table
from torch._dispatch.python import enable_python_dispatcher
from torch._subclasses.fake_tensor import FakeTensor, FakeTensorMode
from torch._subclasses.functional_tensor import FunctionalTensorMode, dispatch_functionalize
from torch.fx import GraphModule, Node
from torch.fx.experimental.proxy_tensor import make_fx
from torch.fx.experimental.symbolic_shapes import ShapeEnv
from torch.utils import _pytree as pytree

from lamina.frontends.torch import mutations
from lamina.frontends.torch.sizes import Symbolic, expression_of

_COMPOSITE = torch._C.DispatchKey.CompositeImplicitAutograd
_core_table = cache(_core_aten_decompositions_post_autograd)


def _definition(op: Any) -> Callable[..., Any] | None:
    """Return an op's decomposition, preferring one into Core ATen to one into `prims`."""
    if not isinstance(op, torch._ops.OpOverload):
        return None
    if op._schema.is_mutable:  # Tracing makes it functional.
        return lambda x, *rest, **options: op(x.clone(), *rest, **options)
    if op in _core_table():
        return _core_table()[op]
    is_composite = _COMPOSITE in op.py_kernels or (
        torch._C._dispatch_has_kernel(op.name()) and op.has_kernel_for_dispatch_key(_COMPOSITE)
    )
    return op.decompose if is_composite else decomposition_table.get(op)


def describe(value: Any) -> str:
    """Return a key for a traced value, with every property that the lowering can depend on."""
    if isinstance(value, torch.Tensor):
        numbers = (*value.shape, *(value.stride() if value.layout == torch.strided else ()))
        return f"{value.dtype}{[expression_of(n) for n in numbers]}{value.device}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(describe, value))}]"
    return repr(expression_of(value))


class Decompositions:
    def __init__(self) -> None:
        self._graphs: dict[tuple[Any, str], GraphModule | None] = {}

    def of(self, node: Node) -> tuple[GraphModule | None, list[Node]]:
        """Return a node's decomposition, or None if it has none, and the nodes of its inputs."""
        leaves, spec = pytree.tree_flatten((node.args, dict(node.kwargs)))
        values = [x.meta.get("val") if isinstance(x, Node) else x for x in leaves]
        places = [n for n, x in enumerate(values) if isinstance(x, torch.Tensor | Symbolic)]
        key = node.target, f"{spec}{describe(values)}"
        if key not in self._graphs:
            self._graphs[key] = _trace(node.target, values, places, spec)
        return self._graphs[key], [leaves[place] for place in places]


def _trace(op: Any, values: list[Any], places: list[int], spec: Any) -> GraphModule | None:
    if (definition := _definition(op)) is None:
        return None

    def call(*inputs: Any) -> Any:
        given = dict(zip(places, inputs, strict=True))
        args, kwargs = pytree.tree_unflatten([given.get(*pair) for pair in enumerate(values)], spec)
        # FX's lists are immutable, and some decompositions write to theirs.
        result = definition(*([*x] if isinstance(x, list) else x for x in args), **kwargs)
        result = op(*args, **kwargs) if result is NotImplemented else result
        return [*result] if isinstance(result, tuple) else result

    modes = (x.fake_mode for x in values if isinstance(x, FakeTensor))
    mode = next(modes, None) or FakeTensorMode(shape_env=_shape_env(values))
    # Disable oneDNN, or a recurrent layer would decompose into an opaque oneDNN op.
    plain = torch.backends.mkldnn.flags(
        enabled=False, deterministic=None, allow_tf32=None, fp32_precision=None
    )
    with mode, enable_python_dispatcher(), torch.no_grad(), plain:
        # Fresh tensors, so that two arguments that are one tensor stay two inputs.
        inputs = [_fresh(values[place]) for place in places]
        graph = make_fx(call)(*inputs)
        if any(map(mutations.is_update, graph.graph.nodes)):
            graph = make_fx(dispatch_functionalize(call, FunctionalTensorMode()))(*inputs)
        return graph


def _shape_env(values: list[Any]) -> Any:
    return next((x.node.shape_env for x in values if isinstance(x, Symbolic)), None) or ShapeEnv()


def _fresh(value: Any) -> Any:
    if not isinstance(value, torch.Tensor):
        return value
    return torch.empty_strided(value.shape, value.stride(), dtype=value.dtype, device=value.device)
