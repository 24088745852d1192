"""Finds the tensors that a graph updates in place, and whether those updates are simple.

An update is simple if no other view of the tensor's memory is read afterwards. The tensor then just
takes a new value. A graph with any other update must be functionalized by PyTorch, which takes
seconds.
"""

import operator
from collections.abc import Iterator
from typing import Any

import torch
from torch.fx import GraphModule, Node

aten = torch.ops.aten
#: These ops update running statistics, although their schemas do not say so. Each maps to the
#: position of the flag that enables the update.
_NORMS = {aten.batch_norm: 5, aten.native_batch_norm: 5, aten.instance_norm: 5}
_DROPOUTS = (aten.dropout, aten.feature_dropout, aten.alpha_dropout, aten.feature_alpha_dropout)


def _schema(node: Node) -> Any:
    return node.target._schema if isinstance(node.target, torch._ops.OpOverload) else None


def is_update(node: Node) -> bool:
    """Whether the node writes to an argument."""
    schema = _schema(node)
    return bool(schema and schema.is_mutable and node.target is not aten.detach_.default)


def is_view(node: Node) -> bool:
    """Return whether the node's schema lets its result alias its first argument."""
    if node.target is operator.getitem:
        return isinstance(node.args[0], Node) and is_view(node.args[0])
    schema = _schema(node)
    return bool(schema and any(result.alias_info for result in schema.returns))


def _may_share(node: Node) -> list[Node]:
    """Return the inputs that the node's result may alias.

    Composite ops such as `einsum` and `dropout` may return a view although their schemas do not say
    so.
    """
    if is_view(node) or node.target is operator.getitem:
        return node.all_input_nodes[:1]
    if isinstance(node.target, torch._ops.HigherOrderOperator):
        return node.all_input_nodes
    value = node.meta.get("val")
    storages = {id(x.untyped_storage()) for x in _tensors(value)}
    return [
        source
        for source in node.all_input_nodes
        if getattr(node.target, "overloadpacket", None) in _DROPOUTS
        or any(id(x.untyped_storage()) in storages for x in _tensors(source.meta.get("val")))
    ]


def _tensors(value: Any) -> Iterator[torch.Tensor]:
    for each in value if isinstance(value, list | tuple) else [value]:
        if isinstance(each, torch.Tensor) and each.layout == torch.strided:
            yield each


def updated(node: Node) -> Node:
    """Follow a chain of in-place updates back to the node of the tensor that they write to."""
    while is_update(node) and isinstance(node.args[0], Node):
        node = node.args[0]
    return node


def _writes_only_first(node: Node) -> bool:
    first, *others = (each.is_write for each in _schema(node).arguments)
    changes_shape = torch.Tag.inplace_view in getattr(node.target, "tags", ())
    has_result = len(_schema(node).returns) == 1 and isinstance(node.args[0], Node)
    return first and has_result and not any(others) and not changes_shape


def _updates_statistics(node: Node) -> bool:
    flag = _NORMS.get(getattr(node.target, "overloadpacket", None))
    return flag is not None and bool(node.args[flag]) and node.args[3] is not None


def has_only_simple_updates(module: GraphModule, is_nested: bool = False) -> bool:
    nodes = list(module.graph.nodes)
    inner = (child for child in module.children() if isinstance(child, GraphModule))
    if any(map(_updates_statistics, nodes)):
        return False
    if not all(has_only_simple_updates(child, is_nested=True) for child in inner):
        return False
    if not any(map(is_update, nodes)):
        return True
    order = {node: number for number, node in enumerate(nodes)}
    #: For each node, the nodes that allocated its memory; and for each of those, its aliases.
    owners, sharers = dict[Node, set[Node]](), dict[Node, list[Node]]()
    for node in nodes:
        if is_update(node):
            target = updated(node)
            if not _writes_only_first(node):
                return False
            for owner in owners[target]:
                is_outside = owner.op == "get_attr" or (
                    owner.op == "placeholder" and (is_nested or owner is not target)
                )
                others = (each for each in sharers[owner] if updated(each) is not target)
                if is_outside or any(order[user] > order[node] for x in others for user in x.users):
                    return False
                sharers[owner] = [each for each in sharers[owner] if updated(each) is target]
        owners[node] = {owner for x in _may_share(node) for owner in owners[x]} or {node}
        for owner in owners[node]:
            sharers.setdefault(owner, []).append(node)
    return True
