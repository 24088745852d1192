"""Affine expressions as arith ops."""

from collections.abc import Sequence
from functools import reduce

from lamina import ir
from lamina.dialects import arith
from lamina.dialects.affine.base import Application
from lamina.spec import constant, folded


def expand(
    b: ir.Builder, expr: ir.AffineExpr, dims: Sequence[ir.Value], symbols: Sequence[ir.Value] = ()
) -> ir.Value:
    """Computes an expression. As in any affine map, each divisor must be positive."""
    if isinstance(expr, ir.AffineConstant):
        return constant(b, expr.value)
    if not isinstance(expr, ir.AffineBinary):
        assert isinstance(expr, ir.AffineDim | ir.AffineSymbol)
        return (dims if isinstance(expr, ir.AffineDim) else symbols)[expr.position]
    lhs = expand(b, expr.lhs, dims, symbols)
    if expr.operator in ("+", "*"):
        rhs = expand(b, expr.rhs, dims, symbols)
        is_sum = expr.operator == "+"
        return folded(b, arith.AddI(lhs, rhs) if is_sum else arith.MulI(lhs, rhs, overflow=["nsw"]))
    if isinstance(expr.rhs, ir.AffineConstant):
        if (divisor := expr.rhs.value) <= 0:
            raise ir.Error(f"the right side of '{expr.operator}' must be positive", b.loc)
        if divisor.bit_count() == 1 and expr.operator == "mod":
            return folded(b, arith.AndI(lhs, constant(b, divisor - 1)))
        if divisor.bit_count() == 1 and expr.operator == "floordiv":
            return folded(b, arith.ShRSI(lhs, constant(b, divisor.bit_length() - 1)))
    return _divide(b, expr.operator, lhs, expand(b, expr.rhs, dims, symbols))


def _divide(b: ir.Builder, operator: str, lhs: ir.Value, rhs: ir.Value) -> ir.Value:
    """Corrects a division that rounds towards zero, by the sign of its remainder."""
    remainder, zero = folded(b, arith.RemSI(lhs, rhs)), constant(b, 0)
    is_off = folded(b, arith.CmpI("sgt" if operator == "ceildiv" else "slt", remainder, zero))
    if operator == "mod":
        truncated, correction = remainder, rhs
    else:
        truncated = folded(b, arith.DivSI(lhs, rhs))
        correction = constant(b, 1 if operator == "ceildiv" else -1)
    return folded(b, arith.Select(is_off, folded(b, arith.AddI(truncated, correction)), truncated))


def expand_all(b: ir.Builder, application: Application) -> list[ir.Value]:
    dims, symbols = application.dims, application.symbols
    return [expand(b, result, dims, symbols) for result in application.map.results]


def extreme(b: ir.Builder, values: Sequence[ir.Value], *, greatest: bool) -> ir.Value:
    choose = arith.MaxSI if greatest else arith.MinSI
    return reduce(lambda left, right: folded(b, choose(left, right)), values)
