"""The memory accesses in loops, with subscripts that are affine in the loops' variables."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from lamina import ir
from lamina.dialects import affine, arith, memref, scf, vector
from lamina.dialects.affine.base import AffineLoop
from lamina.ir.affine_linear import linear_form
from lamina.spec import ALLOCATE, READ, Access, Index, LoopLike, OpDef, constant_int

_MAX_DEPTH = 24


class Subscripts(affine.Indices):
    """An `Indices` that also looks through arith sums, differences and products with constants."""

    def __init__(self) -> None:
        super().__init__()
        self._nesting = 0

    def expr(self, index: Index) -> ir.AffineExpr:
        if not self._nesting:
            self._producers_left = _MAX_DEPTH
        self._nesting += 1
        found = super().expr(index)
        self._nesting -= 1
        return found

    def _defining_expr(self, value: ir.Value) -> ir.AffineExpr | None:
        op = value.op
        if not isinstance(op, arith.AddI | arith.SubI | arith.MulI | arith.IndexCast):
            return super()._defining_expr(value)
        if self._nesting > _MAX_DEPTH or value in op.operands:
            return None
        if isinstance(op, arith.IndexCast):
            return self.expr(op.operands[0]) if _keeps_its_value(op) else None
        if value.type is not ir.INDEX and "nsw" not in op.overflow:
            return None
        if isinstance(op, arith.MulI) and all(constant_int(x) is None for x in op.operands):
            return None
        lhs, rhs = map(self.expr, op.operands)
        found = (
            lhs * rhs
            if isinstance(op, arith.MulI)
            else lhs + rhs
            if isinstance(op, arith.AddI)
            else lhs - rhs
        )
        return found if found.node_count < 4 * _MAX_DEPTH else None

    def substituted(
        self, expr: ir.AffineExpr, variable: ir.Value, new: ir.AffineExpr
    ) -> ir.AffineExpr:
        return expr.substitute([*ir.affine_dims(min(self.expr(variable).dims)), new])

    def step_of(self, expr: ir.AffineExpr, variable: ir.Value) -> int | None:
        """Return the coefficient of a variable in an expression, or None if it is not linear."""
        own, form = self.expr(variable), linear_form(expr)
        return None if any(own.dims & t.dims and t is not own for t in form) else form.get(own, 0)


def _keeps_its_value(cast: arith.IndexCast) -> bool:
    """Whether the cast widens a value that is defined in a loop body to an index.

    A cast of any other value is best left as an opaque index, which then acts as a symbol.
    """
    source = cast.operands[0]
    in_loop = isinstance(source.block.parent_op, LoopLike)
    return in_loop and cast.results[0].type is ir.INDEX and ir.bit_width(source.type) <= 64


class Reference(NamedTuple):
    """One op's access to one buffer."""

    op: ir.Op
    #: The buffer, or None for an effect on all memory or on the program's output.
    buffer: ir.Value | None
    is_write: bool
    #: The first index and the element count in each dimension. None means any element.
    box: Sequence[tuple[ir.AffineExpr, int]] | None = None


def _box(op: ir.Op, indices: Subscripts) -> list[tuple[ir.AffineExpr, int]] | None:
    if isinstance(op, affine.Load | affine.Store):
        return [(expr, 1) for expr in indices.results(op.subscripts)]
    if isinstance(op, memref.Load | memref.Store):
        return [(indices.expr(index), 1) for index in op.indices]
    if isinstance(op, affine.VectorLoad | affine.VectorStore):
        starts, type = (
            indices.results(op.subscripts),
            vector.type_of((op.results or op.operands)[0]),
        )
        lanes = dict(enumerate(type.shape, len(starts) - type.rank))
    elif isinstance(op, vector.TransferRead | vector.TransferWrite):
        starts, type = [*map(indices.expr, op.indices)], op.vector_type
        pairs = zip(op.permutation_map.positions, type.shape, strict=False)
        lanes = {dim: count for dim, count in pairs if dim is not None}
    else:
        return None
    return None if type.is_scalable else [(x, lanes.get(dim, 1)) for dim, x in enumerate(starts)]


def references(root: ir.Op, indices: Subscripts) -> Iterator[Reference]:
    """Yield the memory accesses in an op. Unknown effects count as a write to all memory."""
    for op in root.walk():
        effects = op.effects() if isinstance(op, OpDef) else None
        for access, value in [(Access.WRITE, None)] if effects is None else effects:
            is_buffer = value is not None and ir.is_memref(value.type)
            if access & ~(ALLOCATE | Access.STACK) and (is_buffer or value is None):
                yield Reference(op, value, access != READ, _box(op, indices) if is_buffer else None)


class Range(NamedTuple):
    """The range of an induction variable: from `max(starts)` up to, not including, `min(stops)`."""

    variable: ir.Value
    starts: Sequence[ir.AffineExpr]
    stops: Sequence[ir.AffineExpr]
    step: int | None


def ranges_of(op: ir.Op, indices: Subscripts) -> list[Range]:
    """Return the range of each induction variable of an op, or nothing if it is no loop."""
    if isinstance(op, AffineLoop):
        parts = zip(op.induction_vars, op.ranges, strict=True)
        return [Range(x, indices.results(a), indices.results(b), n) for x, (a, b, n) in parts]
    if not isinstance(op, LoopLike):
        return []
    if op.bounds is None or (isinstance(op, scf.For) and op.is_unsigned):
        return [Range(variable, (), (), None) for variable in op.induction_vars]
    return [
        Range(variable, [indices.expr(start)], [indices.expr(stop)], constant_int(step))
        for variable, (start, stop, step) in zip(op.induction_vars, op.bounds, strict=True)
    ]
