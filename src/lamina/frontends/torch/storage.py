"""The ops whose results depend on how their operands lie in memory."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch.fx import Node
from torch.fx.experimental.symbolic_shapes import statically_known_true

from lamina.build.indexing import scatter
from lamina.build.scope import unsupported
from lamina.build.shapes import flatten, transpose
from lamina.build.tensors import Shape, Size, Tensor, full, generate
from lamina.frontends.torch import mutations
from lamina.frontends.torch.sizes import Sizes


def memory_order(tensor: torch.Tensor) -> list[int] | None:
    """Return the dimensions from outermost to innermost in memory, or None for gaps or overlap."""
    pending, order, step = list(range(tensor.ndim)), list[int](), 1
    while pending:
        fitting = [
            dim
            for dim in pending
            if (statically_known_true(tensor.shape[dim] == 1) and dim == pending[-1])
            or statically_known_true(tensor.stride(dim) == step)
        ]
        if not fitting:
            return None
        pending.remove(dim := fitting[-1])
        order.insert(0, dim)
        step = step * tensor.shape[dim]
    return order


def _offset(position: Shape, strides: Shape, first: Size) -> Size:
    return sum((index * stride for index, stride in zip(position, strides, strict=True)), first)


def _viewed(flat: Tensor, shape: Shape, strides: Shape, first: Size) -> Tensor:
    if 0 in shape:
        return full(shape, 0, flat.dtype)
    return generate(shape, lambda *position: flat[_offset(position, strides, first)])


def _written(flat: Tensor, x: Tensor, strides: Shape, first: Size) -> Tensor:
    return scatter(flat, x.shape, lambda at: ([_offset(at, strides, first)], x[at]))


def _storage(x: Tensor, meta: torch.Tensor, sizes: Sizes) -> Tensor:
    """Rebuild a tensor's flat storage, from its first element to its last, with zeros in gaps."""
    if (order := memory_order(meta)) is not None:
        return flatten(transpose(x, order))
    strides = [sizes(stride) for stride in meta.stride()]
    blank = full([_offset([size - 1 for size in x.shape], strides, 1)], 0, x.dtype)
    return _written(blank, x, strides, 0)


def as_strided_scatter(node: Node, args: Sequence[Any], sizes: Sizes) -> Tensor:
    (x, part, _, strides, *given), meta = args, node.args[0].meta["val"]
    own, first = [sizes(stride) for stride in meta.stride()], sizes(meta.storage_offset())
    offset = 0 if not given or given[0] is None else given[0] - first
    return _viewed(_written(_storage(x, meta, sizes), part, strides, offset), x.shape, own, 0)


def as_strided(
    node: Node,
    args: Sequence[Any],
    value_of: Callable[[Node], Any],
    sizes: Sizes,
    is_decomposed: bool,
) -> Tensor:
    """Lower `as_strided`. It may reach outside its operand, so it reads the view's base tensor."""
    owner: Any = node.args[0]
    given = args[3] if len(args) > 3 else None
    offset = sizes(owner.meta["val"].storage_offset()) if given is None else given
    while mutations.is_view(owner) and not mutations.is_update(owner):
        source = owner.args[0]
        if isinstance(source.meta["val"], list | tuple):  # It is one of the views of a split.
            source = source.args[0]
        old, new = source.meta["val"], owner.meta["val"]
        if old.untyped_storage() is not new.untyped_storage():
            break
        if old.dtype != new.dtype:
            raise unsupported("it reads memory of another dtype")
        owner = source
    meta = owner.meta["val"]
    if not is_decomposed and memory_order(meta) is None:
        raise unsupported("it may read between the elements of an input")
    flat = _storage(value_of(owner), meta, sizes)
    return _viewed(flat, args[1], args[2], offset - sizes(meta.storage_offset()))
