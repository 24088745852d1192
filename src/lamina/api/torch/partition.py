"""Splits a graph into runs of ops that Lamina compiles, and ops that PyTorch runs."""

import operator
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from itertools import groupby
from typing import Any

import torch
from torch.fx import Graph, GraphModule, Node
from torch.fx.node import map_arg

from lamina.frontends.torch import mutations

#: Takes a run of ops as a graph, and the nodes of its inputs. Returns the function to call instead.
Compiler = Callable[[GraphModule, Sequence[Node]], Callable[..., Sequence[Any]]]


def _is_pure_view(node: Any) -> bool:
    return isinstance(node, Node) and mutations.is_view(node) and not mutations.is_update(node)


def _base(node: Any) -> Any:
    while _is_pure_view(node):
        node = node.args[0]
    return mutations.updated(node) if isinstance(node, Node) else None


def _parent(node: Node) -> Node:
    """Return the op whose result a `getitem` indexes, or the node itself if it is no `getitem`."""
    is_part = node.target is operator.getitem and isinstance(node.args[0], Node)
    return _parent(node.args[0]) if is_part else node


def _subgraph(
    module: GraphModule, nodes: Sequence[Node], inputs: Sequence[Node], outputs: Sequence[Node]
) -> GraphModule:
    graph, copies = Graph(), dict[Node, Node]()
    for node in inputs:
        copies[node] = graph.placeholder(node.name)
        copies[node].meta["val"] = node.meta.get("val")
    for node in nodes:
        copies[node] = graph.node_copy(node, lambda x: copies.get(x) or graph.node_copy(x))
        copies[node].meta["origin"] = node
    graph.output([copies[node] for node in outputs])
    return GraphModule(module, graph)


class Partition:
    """Rebuilds a graph with each run of ops that are not in `eager` replaced by a compiled call."""

    def __init__(self, module: GraphModule, eager: Collection[Node]) -> None:
        self._module, self._graph, self._values = module, Graph(), dict[Node, Node]()
        self._eager, self._output = eager, module.graph.output_node()
        bases = Counter(map(_base, self._output.all_input_nodes))
        #: Outputs that must share memory with an input or with another output.
        self._views = {
            node
            for node in filter(_is_pure_view, self._output.all_input_nodes)
            if _base(node).op == "placeholder" or bases[_base(node)] > 1
        }

    def _is_eager(self, node: Node) -> bool:
        # An eager op may hold a view of an input, so if there is any, in-place updates run eagerly
        # too.
        return _parent(node) in self._eager or (bool(self._eager) and mutations.is_update(node))

    def _value(self, node: Node) -> Node:
        if node not in self._values:
            self._values[node] = self._graph.node_copy(node, self._value)
        return self._values[node]

    def _returned(self, node: Node, is_viewed: bool = False) -> Node:
        if mutations.is_update(node):
            return self._value(mutations.updated(node))
        if node in self._views or (is_viewed and _is_pure_view(node)):
            return self._graph.node_copy(node, lambda x: self._returned(x, x is node.args[0]))
        return self._value(node)

    def _needed_at_end(self, node: Node, is_viewed: bool = False) -> set[Node]:
        if node in self._views or (is_viewed and _is_pure_view(node)):
            parts = (self._needed_at_end(x, x is node.args[0]) for x in node.all_input_nodes)
            return set[Node]().union(*parts)
        return {mutations.updated(node)}

    def compiled(self, compiler: Compiler) -> GraphModule:
        nodes = list(self._module.graph.nodes)
        order = {node: number for number, node in enumerate(nodes)}
        given = self._module.graph.find_nodes(op="placeholder")
        symbols = [node for node in given if isinstance(node.meta.get("val"), torch.SymInt)]
        at_end = set[Node]().union(*map(self._needed_at_end, self._output.all_input_nodes))
        for node in given:
            self._value(node)
        ops = sorted((x for x in nodes if x.op == "call_function"), key=lambda x: order[_parent(x)])
        for is_eager, run in groupby(ops, self._is_eager):
            own = dict.fromkeys(run)
            if is_eager:
                for node in own:
                    self._value(node)
                continue
            used = (x for node in own for x in node.all_input_nodes)
            inputs = [
                *dict.fromkeys(x for x in (*symbols, *used) if x not in own and x.op != "get_attr")
            ]
            outputs = [
                node
                for node in own
                if node in at_end or any(x not in own and x is not self._output for x in node.users)
            ]
            function = compiler(_subgraph(self._module, [*own], inputs, outputs), inputs)
            call = self._graph.call_function(function, tuple(map(self._value, inputs)))
            for position, node in enumerate(outputs):
                self._values[node] = self._graph.call_function(operator.getitem, (call, position))
        self._graph.output(map_arg(self._output.args[0], self._returned))
        return GraphModule(self._module, self._graph)
