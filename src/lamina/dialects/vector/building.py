"""Small steps that the lowerings of vectors share. They insert no op where none is needed."""

from collections.abc import Mapping, Sequence

from lamina import ir
from lamina.dialects import arith
from lamina.dialects.vector.arithmetic import FMA
from lamina.dialects.vector.attributes import combine
from lamina.dialects.vector.base import Dim, dims_of, vector_of
from lamina.dialects.vector.scalable import VScale
from lamina.dialects.vector.shapes import Broadcast, Transpose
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


def spread(
    b: ir.Builder,
    value: ir.Value,
    own: Sequence[int],
    loops: Sequence[int],
    dims: Mapping[int, Dim],
) -> ir.Value:
    """A value over the loops `own` of a contraction, as a vector over `loops`."""
    stacked = [*(loop for loop in loops if loop not in own), *own]
    if len(stacked) > len(own):
        type = vector_of((dims[loop] for loop in stacked), ir.element_type(value.type))
        value = b(Broadcast(value, type))
    return transposed(b, value, [stacked.index(loop) for loop in loops])


def multiply_into(
    b: ir.Builder, kind: str, x: ir.Value, y: ir.Value, total: ir.Value | None
) -> ir.Value:
    """`x * y`, combined with `total` if there is one."""
    is_float = isinstance(ir.element_type(x.type), ir.FloatType)
    if total and is_float and kind == "add" and isinstance(x.type, ir.VectorType):
        return b(FMA(x, y, total))
    product = combine(b, "mul", x, y)
    return combine(b, kind, product, total) if total else product
