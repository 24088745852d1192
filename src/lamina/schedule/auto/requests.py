"""Register tiles that a transform script asks for, which the automatic schedule then emits."""

from collections.abc import Iterator
from contextlib import contextmanager

from lamina import ir
from lamina.dialects import linalg
from lamina.kernels.geometry import is_contraction
from lamina.spec import kinds

#: An attribute of a contraction: the number of rows in its tile, and of vectors in each row.
_REQUEST = "lamina.register_tile"


def request_tile(op: linalg.Structured, rows: int, vectors: int) -> None:
    ir.set_attr(op, _REQUEST, ir.DenseArrayAttr((rows, vectors), ir.I32))


def requested_tile(op: ir.Op) -> tuple[int, ...] | None:
    marked = op.attrs.get(_REQUEST)
    return kinds.I32_ARRAY.decode(marked) if marked else None


@contextmanager
def keeping_requests(root: ir.Op) -> Iterator[None]:
    """Restore the tile requests of contractions that are rebuilt inside the `with` block.

    Fusion and layout assignment drop an op's attributes but keep its location, which identifies it.
    """
    marks = {id(op.loc): (op.loc, op.attrs[_REQUEST]) for op in root.walk() if _REQUEST in op.attrs}
    yield
    for op in root.collect(linalg.Structured) if marks else ():
        if id(op.loc) in marks and is_contraction(op):
            ir.set_attr(op, _REQUEST, marks[id(op.loc)][1])
