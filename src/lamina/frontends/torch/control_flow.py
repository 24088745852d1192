"""Higher-order ops: branches, loops, and the wrappers that only change PyTorch's modes."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from torch.fx import GraphModule

from lamina import ir
from lamina.build import control
from lamina.build.scope import unsupported
from lamina.build.shapes import insert_slice, unsqueeze
from lamina.build.tensors import Operand, Scalar, Size, Tensor, as_tensor, empty
from lamina.frontends.torch.dtypes import dtype_of
from lamina.frontends.torch.rules.creation import mix
from lamina.frontends.torch.rules.views import item, select
from lamina.frontends.torch.sizes import Sizes

if TYPE_CHECKING:
    from lamina.frontends.torch.graphs import Lowering


@contextmanager
def _region(lowering: "Lowering", trip: Size | None) -> Iterator[None]:
    """Open a scope for sizes. In a loop, also derive a new random seed for each iteration."""
    outer = lowering.sizes, lowering.seed
    lowering.sizes = Sizes(lowering.sizes)
    if trip is not None and lowering.seed is not None:
        lowering.seed = mix(lowering.seed, -2 - trip)
    try:
        yield
    finally:
        lowering.sizes, lowering.seed = outer


def _scalar(x: Operand) -> Tensor:
    return as_tensor(x, ir.INDEX if type(x) is int else None)


def _call(
    lowering: "Lowering", graph: GraphModule, inputs: Sequence[Any], trip: Size | None = None
) -> list[Tensor]:
    with _region(lowering, trip):
        results, _ = lowering.run(graph, inputs)
        return [*map(_scalar, results if isinstance(results, list | tuple) else [results])]


def _cond(
    lowering: "Lowering", holds: Operand, then: GraphModule, otherwise: GraphModule, inputs: Any
) -> list[Tensor]:
    return control.cond(
        item(as_tensor(holds)).to(ir.I1),
        lambda: _call(lowering, then, inputs),
        lambda: _call(lowering, otherwise, inputs),
    )


def _while_loop(
    lowering: "Lowering", test: GraphModule, body: GraphModule, state: Any, fixed: Any
) -> list[Tensor]:
    def holds(trip: Scalar, *state: Tensor) -> Scalar:
        return item(_call(lowering, test, [*state, *fixed], trip)[0]).to(ir.I1)

    def step(trip: Scalar, *state: Tensor) -> list[Tensor]:
        return [trip + 1, *_call(lowering, body, [*state, *fixed], trip)]

    return control.while_loop(holds, step, [*map(_scalar, [0, *state])])[1:]


def _scan(
    lowering: "Lowering", body: GraphModule, start: Any, sequences: Any, fixed: Any
) -> list[Tensor]:
    """Lower a scan. The body returns the next state, and then one row of each stacked result."""
    count, carried = sequences[0].shape[0], len(start)
    rows = [node.meta["val"] for node in body.graph.output_node().args[0][carried:]]
    stacks = [empty([count, *map(lowering.sizes, x.shape)], dtype_of(x.dtype)) for x in rows]

    def step(trip: Scalar, *state: Tensor) -> list[Tensor]:
        inputs = [*state[:carried], *(select(x, 0, trip) for x in sequences), *fixed]
        results = _call(lowering, body, inputs, trip)
        pairs = zip(state[carried:], results[carried:], strict=True)
        grown = (insert_slice(s, unsqueeze(x, [0]), [trip, *[0] * x.rank]) for s, x in pairs)
        return [*results[:carried], *grown]

    return control.for_range(0, count, step, [*start, *stacks])


def _wrapped(lowering: "Lowering", *arguments: Any) -> Any:
    """Inline the graph that a wrapper such as autocast calls.

    The arguments before the graph set modes. They are ignored, since the dtypes of the graph's
    nodes already show their effect.
    """
    start = next(n for n, each in enumerate(arguments) if isinstance(each, GraphModule))
    return lowering.run(arguments[start], arguments[start + 1 :])[0]


_RULES: dict[str, Callable[..., Any]] = {
    "cond": _cond,
    "while_loop": _while_loop,
    "scan": _scan,
    "map_impl": lambda lowering, body, rows, fixed: _scan(lowering, body, [], rows, fixed),
    "invoke_subgraph": lambda lowering, graph, _, *inputs: _wrapped(lowering, graph, *inputs),
    **dict.fromkeys(["wrap", "wrap_with_autocast", "wrap_with_set_grad_enabled"], _wrapped),
}


def lower(lowering: "Lowering", name: str, *arguments: Any) -> Any:
    if name not in _RULES:
        raise unsupported("it has no rule")
    return _RULES[name](lowering, *arguments)
