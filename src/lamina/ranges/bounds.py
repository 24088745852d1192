"""Symbolic bounds of indices, by affine reasoning that also looks through arith ops and sizes."""

from collections.abc import Sequence
from typing import NamedTuple

from lamina import ir
from lamina.dialects import affine, arith, index, linalg, scf, tensor
from lamina.dialects._shaped.extents import DimQuery, ranked
from lamina.dialects.affine.algebra import Indices, node_count
from lamina.dialects.affine.base import AffineLoop
from lamina.ir.affine_linear import simplify
from lamina.ranges.sizes import Sizes
from lamina.spec import Index, LoopLike, constant_int

Expr = ir.AffineExpr
#: How many ops one `Bounds` may look through, and how many nodes an expression may have.
_MAX_EFFORT, _MAX_SIZE = 96, 64
_SIGNED_CASTS = (arith.IndexCast, arith.ExtSI, arith.TruncI, index.CastS)
_UNSIGNED_CASTS = (arith.IndexCastUI, arith.ExtUI, index.CastU)
_LEAST, _GREATEST = (arith.MinSI, index.MinS), (arith.MaxSI, index.MaxS)


class LoopRange(NamedTuple):
    """The values that an induction variable takes. The range is empty unless `first < end`."""

    variable: Expr
    first: Expr
    end: Expr
    step: int | None

    @property
    def last(self) -> Expr:
        """The value in the last iteration, or only an upper bound if the step is unknown."""
        step = self.step or 1
        return self.first + (self.end - self.first - 1) // step * step


def _divides_by_unknown(expr: Expr) -> bool:
    return any(
        isinstance(part, ir.AffineBinary)
        and part.operator not in ("+", "*")
        and not (isinstance(part.rhs, ir.AffineConstant) and part.rhs.value > 0)
        for part in expr.walk()
    )


class Bounds(Indices):
    """Expresses indices and signed integers as affine expressions, and proves bounds on them."""

    def __init__(self, sizes: Sizes | None = None) -> None:
        """Pass `sizes` to recognise equal dynamic sizes. That may insert ops."""
        super().__init__()
        self._sizes, self._effort = sizes, _MAX_EFFORT
        #: The `linalg.index` result that stands for each loop of a structured op.
        self._loops: dict[tuple[ir.Op, int], ir.Value] = {}
        #: The value that stands for all `affine.min`, or `affine.max`, of the same expressions.
        self._extremes: dict[tuple[str, frozenset[Expr]], ir.Value] = {}

    def size(self, value: ir.Value, dim: int) -> Expr:
        assert self._sizes is not None
        return self.expr(self._sizes.of(value, dim))

    def sizes(self, value: ir.Value) -> list[Expr]:
        return [self.size(value, dim) for dim in range(ranked(value).rank)]

    def exprs(self, indices: Sequence[Index]) -> list[Expr]:
        return [self.expr(each) for each in indices]

    def loop_sizes(self, op: linalg.Structured) -> list[Expr]:
        pairs = zip(op.static_loop_sizes, op.loop_dims(), strict=True)
        return [self.size(*dims[0]) if n == ir.DYNAMIC else ir.as_expr(n) for n, dims in pairs]

    def spans(self, op: ir.Op) -> list[LoopRange] | None:
        """Return the range of each loop of an op, or None unless its iteration space is a box."""
        zero = ir.as_expr(0)
        if isinstance(op, linalg.Structured):
            used = (self._loops.get((op, dim)) for dim in range(len(op.iterator_types)))
            pairs = zip(used, self.loop_sizes(op), strict=True)
            return [LoopRange(self.expr(value or 0), zero, size, 1) for value, size in pairs]
        if isinstance(op, tensor.Generate):
            sides = zip(op.body.entry.arguments, self.exprs(op.result_sizes), strict=True)
            return [LoopRange(self.expr(value), zero, size, 1) for value, size in sides]
        if not isinstance(op, LoopLike) or not op.induction_vars:
            return None
        found = []
        for value in op.induction_vars:
            lower, upper, step = self._range(value) or ([], [], None)
            if len(lower) != 1 or len(upper) != 1 or any(map(_divides_by_unknown, lower + upper)):
                return None
            found.append(LoopRange(self.expr(value), lower[0], upper[0], step))
        return found

    def _defining_expr(self, value: ir.Value) -> Expr | None:
        if (number := constant_int(value)) is not None:
            return ir.as_expr(number) if value.type is not ir.I1 else None
        self._effort -= 1
        if self._effort <= 0 or value.op is None:
            return None
        expr = self._computed(value, value.op)
        if expr is None or node_count([expr]) > _MAX_SIZE or _divides_by_unknown(expr):
            return None
        # A 64-bit value wraps just as the run-time checks do. A narrower one must provably not
        # wrap.
        half = 2 ** (ir.bit_width(value.type) - 1)
        return expr if half == 2**63 or self._is_within(expr, -half, half - 1) else None

    def _computed(self, value: ir.Value, op: ir.Op) -> Expr | None:
        if isinstance(op, affine.Apply):
            return self.results(op.application)[0]
        if isinstance(op, affine.Min | affine.Max):
            choices = frozenset(map(simplify, self.results(op.application)))
            first = self._extremes.setdefault((op.name, choices), value)
            return None if first is value else self.expr(first)
        if isinstance(op, DimQuery):
            if (
                not self._sizes
                or op.dim is None
                or not isinstance(op.operands[0].type, ir.ShapedType)
            ):
                return None
            size = self._sizes.of(op.operands[0], op.dim)
            return None if size is value else self.expr(size)
        if isinstance(op, linalg.Index) and op.parent_op:
            first = self._loops.setdefault((op.parent_op, op.dim), value)
            return None if first is value else self.expr(first)
        if not all(_is_word(type) for type in (*op.operand_types, value.type)):
            return None
        if isinstance(op, arith.AddI | index.Add):
            return self.expr(op.operands[0]) + self.expr(op.operands[1])
        if isinstance(op, arith.SubI | index.Sub):
            return self.expr(op.operands[0]) - self.expr(op.operands[1])
        if isinstance(op, arith.MulI | index.Mul):
            return self.expr(op.operands[0]) * self.expr(op.operands[1])
        if isinstance(op, _SIGNED_CASTS):
            return self.expr(op.operands[0])
        if isinstance(op, _UNSIGNED_CASTS):
            return self._natural(op.operands[0])
        is_quotient = isinstance(op, arith.DivSI | arith.DivUI | index.DivS | index.DivU)
        if is_quotient and (divisor := constant_int(op.operands[1]) or 0) > 0:
            dividend = self._natural(op.operands[0])
            return None if dividend is None else dividend // divisor
        return None

    def _extreme(self, expr: Expr, from_above: bool) -> int | None:
        """Call `greatest` or `least` without using up the steps of the search in progress."""
        steps = self._steps_left
        found = self.greatest(expr) if from_above else self.least(expr)
        self._steps_left = steps
        return found

    def _is_within(self, expr: Expr, least: int, greatest: int) -> bool:
        low, high = self._extreme(expr, False), self._extreme(expr, True)
        return low is not None and high is not None and least <= low and high <= greatest

    def _natural(self, value: ir.Value) -> Expr | None:
        """Return the value's expression if it is known to be non-negative, or else None."""
        low = self._extreme(expr := self.expr(value), False)
        return expr if low is not None and low >= 0 else None

    def _range(self, value: ir.Value) -> tuple[list[Expr], list[Expr], int | None] | None:
        op, holder = value.op, value.block.parent_op
        if isinstance(op, linalg.Index) and isinstance(holder, linalg.Structured) and self._sizes:
            return [ir.as_expr(0)], [self.loop_sizes(holder)[op.dim]], 1
        if op is None and isinstance(holder, tensor.Generate):
            return [ir.as_expr(0)], [self.expr(holder.result_sizes[value.index])], 1
        if isinstance(holder, scf.For) and (holder.is_unsigned or not _is_word(value.type)):
            return None
        found = super()._range(value)
        is_backward = found and not isinstance(holder, AffineLoop) and (found[2] or 1) < 0
        return None if is_backward else found

    def _limits(self, value: ir.Value, from_above: bool) -> list[Expr]:
        self._effort -= 1
        found = super()._limits(value, from_above)
        if self._effort > 0 and value.op:
            found = [*found, *self._limits_by_op(value.op, from_above)]
        if (bits := ir.bit_width(value.type)) < 64:
            found.append(ir.as_expr(2 ** (bits - 1) - 1 if from_above else -(2 ** (bits - 1))))
        return found

    def _limits_by_op(self, op: ir.Op, from_above: bool) -> list[Expr]:
        zero = ir.as_expr(0)
        if isinstance(op, _UNSIGNED_CASTS) and ir.bit_width(op.operands[0].type) < ir.bit_width(
            op.results[0].type
        ):
            return [ir.as_expr(2 ** ir.bit_width(op.operands[0].type) - 1) if from_above else zero]
        if not _is_word(op.results[0].type):
            return []
        if isinstance(op, _LEAST if from_above else _GREATEST):
            return self.exprs(op.operands)
        if isinstance(op, (*_LEAST, *_GREATEST, arith.Select)):
            return self._hull(self.exprs(op.operands[-2:]), from_above)
        if isinstance(op, affine.Max if from_above else affine.Min):
            return self._hull(self.results(op.application), from_above)
        if isinstance(op, arith.AndI | arith.MinUI | index.And | index.MinU):
            caps = [cap for each in op.operands if (cap := self._natural(each)) is not None]
            return caps if from_above else [zero] * bool(caps)
        is_unsigned = isinstance(op, arith.RemUI | index.RemU)
        if is_unsigned or isinstance(op, arith.RemSI | index.RemS):
            divisor = self._natural(op.operands[1])
            if divisor is not None and (is_unsigned or self._natural(op.operands[0]) is not None):
                return [divisor - 1 if from_above else zero]
        return []

    def _hull(self, choices: Sequence[Expr], from_above: bool) -> list[Expr]:
        """Return one constant that bounds all the choices, or an empty list if none is known."""
        found = [n for each in choices if (n := self._extreme(each, from_above)) is not None]
        return (
            [ir.as_expr((max if from_above else min)(found))] if len(found) == len(choices) else []
        )


def _is_word(type: ir.Type) -> bool:
    return type is ir.INDEX or (isinstance(type, ir.IntegerType) and 1 < type.bits <= 64)
