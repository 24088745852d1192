"""The types of views: how slicing, reshaping and transposing change a strided layout."""

from collections.abc import Sequence
from itertools import pairwise

from lamina import ir
from lamina.dialects._shaped.reassociation import Groups, collapsed_shape
from lamina.dialects._shaped.slices import without
from lamina.spec import OpDef


def type_of(value: ir.Value) -> ir.MemRefType:
    """The type of a value that is known to be a ranked memref."""
    assert isinstance(value.type, ir.MemRefType)
    return value.type


def layout_of(type: ir.MemRefType) -> ir.StridedLayout:
    if type.strided is None:
        raise ir.Refusal(f"{type} does not have a strided layout")
    return type.strided


def memory_space(type: ir.Type) -> ir.Attribute | None:
    assert isinstance(type, ir.MemRefType | ir.UnrankedMemRefType)
    return type.memory_space


def require_same_memory_space(op: OpDef) -> None:
    same = memory_space(op.operands[0].type) is memory_space(op.results[0].type)
    op.require(same, "cannot change the memory space")


def _has_identity_layout(type: ir.MemRefType) -> bool:
    return type.layout in (None, ir.StridedLayout((1,)))


def require_row_major(op: OpDef) -> None:
    """Of the first operand and the result."""
    for type in op.operands[0].type, op.results[0].type:
        row_major = not isinstance(type, ir.MemRefType) or _has_identity_layout(type)
        op.require(row_major, f"needs the identity layout, which {type} does not have")


def _strided(
    source: ir.MemRefType, shape: Sequence[int], strides: Sequence[int], offset: int
) -> ir.MemRefType:
    return source.replace(shape=tuple(shape), layout=ir.StridedLayout(tuple(strides), offset))


def sliced_type(
    source: ir.MemRefType, offsets: Sequence[int], sizes: Sequence[int], strides: Sequence[int]
) -> ir.MemRefType:
    """The type of a subview that keeps its rank. Any number may be DYNAMIC."""
    layout = layout_of(source)
    offset = ir.add_sizes(layout.offset, *map(ir.multiply_sizes, offsets, layout.strides))
    return _strided(source, sizes, list(map(ir.multiply_sizes, strides, layout.strides)), offset)


def reduced_type(type: ir.MemRefType, dropped: frozenset[int]) -> ir.MemRefType:
    layout = layout_of(type)
    shape, strides = without(type.shape, dropped), without(layout.strides, dropped)
    return _strided(type, shape, strides, layout.offset)


def transposed_type(source: ir.MemRefType, order: Sequence[int]) -> ir.MemRefType:
    layout = layout_of(source)
    shape, strides = [source.shape[d] for d in order], [layout.strides[d] for d in order]
    return _strided(source, shape, strides, layout.offset)


def expanded_type(source: ir.MemRefType, groups: Groups, shape: Sequence[int]) -> ir.MemRefType:
    if _has_identity_layout(source):
        return source.replace(shape=tuple(shape), layout=None)
    layout = layout_of(source)
    strides = [
        ir.multiply_sizes(stride, inner)
        for stride, group in zip(layout.strides, groups, strict=True)
        for inner in ir.row_major_strides([shape[dim] for dim in group])
    ]
    return _strided(source, shape, strides or [1] * len(shape), layout.offset)


def collapsed_type(source: ir.MemRefType, groups: Groups) -> ir.MemRefType:
    """Raises `ir.Refusal` if the dimensions of a group are known to have gaps between them."""
    shape = collapsed_shape(source.shape, groups)
    if _has_identity_layout(source):
        return source.replace(shape=shape, layout=None)
    strides = [_collapsed_stride(source, group) for group in groups]
    return _strided(source, shape, strides, layout_of(source).offset)


def _collapsed_stride(source: ir.MemRefType, group: Sequence[int]) -> int:
    shape, strides = source.shape, layout_of(source).strides
    innermost = next((dim for dim in reversed(group) if shape[dim] != 1), group[0])
    # A dynamic size may turn out to be 1, and then its stride means nothing.
    is_sure = shape[innermost] != ir.DYNAMIC or innermost == group[0]
    stride = dense = strides[innermost] if is_sure else ir.DYNAMIC
    for inner, outer in pairwise(reversed(group)):
        dense = ir.multiply_sizes(dense, shape[inner])
        if shape[outer] != 1 and not ir.sizes_agree([dense], [strides[outer]]):
            raise ir.Refusal(f"dimensions {outer} and {inner} of {source} are not contiguous")
    return stride
