"""What the vector ops share: dimensions that may be scalable, and being masked."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import ClassVar, NamedTuple

from lamina import ir
from lamina.spec import VECTOR, OpDef

WITH_DIMS = VECTOR.where("a vector of rank 1 or more", lambda type: type.rank > 0)
FIXED = VECTOR.where("a vector of fixed size", lambda type: not type.is_scalable)
MASK = WITH_DIMS.of(ir.I1)

Position = tuple[int, ...]


class Dim(NamedTuple):
    size: int
    is_scalable: bool = False


UNIT_DIM = Dim(1)


def type_of(value: ir.Value) -> ir.VectorType:
    """The type of a value that is known to be a vector."""
    assert isinstance(value.type, ir.VectorType)
    return value.type


def shape_of(type: ir.Type) -> tuple[int, ...]:
    """A scalar's is empty."""
    return type.shape if isinstance(type, ir.VectorType) else ()


def dims_of(type: ir.Type) -> list[Dim]:
    """A scalar has none."""
    return list(map(Dim, type.shape, type.scalable)) if isinstance(type, ir.VectorType) else []


def vector_of(dims: Iterable[Dim], element: ir.Type) -> ir.VectorType:
    dims = list(dims)
    return ir.VectorType(tuple(d.size for d in dims), element, tuple(d.is_scalable for d in dims))


def vector_or_scalar(dims: Sequence[Dim], element: ir.Type) -> ir.Type:
    return vector_of(dims, element) if dims else element


def positions(shape: Iterable[int]) -> Iterator[Position]:
    """All of them, in row-major order."""
    return itertools.product(*map(range, shape))


def linearize(position: Sequence[int], shape: Sequence[int]) -> int:
    """The row-major number of an element, or of the first one of a subvector."""
    number = 0
    for index, size in itertools.zip_longest(position, shape, fillvalue=0):
        number = number * size + index
    return number


def delinearize(number: int, shape: Sequence[int]) -> Position:
    position = []
    for size in reversed(shape):
        number, index = divmod(number, size)
        position.append(index)
    return tuple(reversed(position))


class KeepsElementType(OpDef):
    """The first `matching_operands` operands have the element type of the result."""

    matching_operands: ClassVar[int] = 1

    def verify(self) -> None:
        element = ir.element_type(self.results[0].type)
        for operand in self.operands[: self.matching_operands]:
            found = ir.element_type(operand.type)
            self.require(found is element, f"takes elements of {found} but gives ones of {element}")


class Maskable(OpDef):
    """May be the op in a `vector.mask`, where it must stay the only one."""

    takes_passthru: ClassVar[bool] = False

    @property
    def mask_type(self) -> ir.VectorType:
        raise NotImplementedError

    @property
    def is_masked(self) -> bool:
        holder = self.parent_op
        return holder is not None and holder.name == "vector.mask"
