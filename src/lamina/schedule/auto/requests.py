"""Register tiles that a transform script asks for, which the automatic schedule then emits."""

from collections.abc import Iterator
from contextlib import contextmanager

from lamina import ir
from lamina.dialects import linalg
from lamina.kernels.geometry import is_contraction
from lamina.spec import kinds

#: On a contraction: the rows of its tile, and the vectors in each row.
_REQUEST = "lamina.register_tile"


def request_tile(op: linalg.Structured, rows: int, vectors: int) -> None:
    ir.set_attr(op, _REQUEST, ir.DenseArrayAttr((rows, vectors), ir.I32))


def requested_tile(op: ir.Op) -> tuple[int, ...] | None:
    marked = op.attrs.get(_REQUEST)
    return kinds.I32_ARRAY.decode(marked) if marked else None


@contextmanager
def keeping_requests(root: ir.Op) -> Iterator[None]:
    """An op that fusion or a new layout rebuilds loses its attributes, but keeps its location."""
    marks = {id(op.loc): (op.loc, op.attrs[_REQUEST]) for op in root.walk() if _REQUEST in op.attrs}
    yield
    for op in root.collect(linalg.Structured) if marks else ():
        if id(op.loc) in marks and is_contraction(op):
            ir.set_attr(op, _REQUEST, marks[id(op.loc)][1])
