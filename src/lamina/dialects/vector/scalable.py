"""Scalable dimensions: their size at run time, and moving one to where the lanes are."""

from collections.abc import Sequence

from lamina import ir
from lamina.dialects import arith
from lamina.dialects.vector.base import Dim, dims_of
from lamina.dialects.vector.elements import VScale
from lamina.dialects.vector.shapes import Transpose
from lamina.spec import Index, constant


def is_scalable(type: ir.Type) -> bool:
    return isinstance(type, ir.VectorType) and type.is_scalable


def extent(b: ir.Builder, dim: Dim) -> Index:
    """How many elements a dimension has at run time."""
    if not dim.is_scalable or not dim.size:
        return dim.size
    return b(arith.MulI(b(VScale()), constant(b, dim.size)))


def lanes_last(type: ir.Type) -> list[int]:
    """The dimensions in order, but with a scalable one at the end, where registers have it."""
    dims = dims_of(type)
    if sum(dim.is_scalable for dim in dims) > 1:
        raise ir.Refusal(f"{type} has several scalable dimensions, which only SME tiles can")
    return sorted(range(len(dims)), key=lambda at: dims[at].is_scalable)


def transposed(b: ir.Builder, value: ir.Value, order: Sequence[int]) -> ir.Value:
    return value if list(order) == sorted(order) else b(Transpose(value, order))


def untransposed(b: ir.Builder, value: ir.Value, order: Sequence[int]) -> ir.Value:
    """Undoes `transposed`."""
    return transposed(b, value, [order.index(dim) for dim in range(len(order))])
