"""The dense values that stand for a sparse tensor once it is sparsified, also across calls.

Each array has exactly its used size, and positions and coordinates are unsigned.
"""

from enum import Enum
from functools import cache
from typing import NamedTuple

from lamina import ir
from lamina.dialects.sparse_tensor.encoding import encoding_of


class FieldKind(Enum):
    #: One more than the parent level has entries; if loose, a start and an end for each.
    POSITIONS = "positions"
    COORDINATES = "coordinates"
    VALUES = "values"
    #: The size of a dynamic dimension.
    SIZE = "size"


class Field(NamedTuple):
    kind: FieldKind
    #: The level of positions or coordinates, or the dimension of a size.
    index: int  # type: ignore[assignment]
    type: ir.Type


def _array(element: ir.Type) -> ir.Type:
    return ir.TensorType((ir.DYNAMIC,), element)


@cache
def fields(type: ir.Type) -> tuple[Field, ...]:
    """Each level's positions and coordinates, then the values, then the dynamic sizes."""
    encoding = encoding_of(type)
    assert encoding and isinstance(type, ir.TensorType)
    found = []
    for index, level in enumerate(encoding.levels):
        if level.has_positions:
            found.append(Field(FieldKind.POSITIONS, index, _array(encoding.pos_type)))
        if not level.is_dense:
            found.append(Field(FieldKind.COORDINATES, index, _array(encoding.crd_type)))
    found.append(Field(FieldKind.VALUES, 0, _array(type.element_type)))
    return (*found, *(Field(FieldKind.SIZE, dim, ir.INDEX) for dim in type.dynamic_dims))


def shared_fields(type: ir.Type) -> list[Field]:
    """The arrays that `assemble` takes and `disassemble` gives, with the values last.

    They differ from `fields` in that the levels from `coo_start` on have one array of coordinates.
    """
    encoding = encoding_of(type)
    assert encoding
    last = encoding.lvl_rank if encoding.coo_start is None else encoding.coo_start
    return [f for f in fields(type) if f.kind is not FieldKind.SIZE and f.index <= last]
