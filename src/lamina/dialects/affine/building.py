"""Computing indices with as few ops as will do.

The operands are d0, d1... and then any symbols. Each function composes with the ops that made the
operands, and gives a number or an existing value where it can.
"""

from collections.abc import Sequence

from lamina import ir
from lamina.dialects.affine.algebra import Indices
from lamina.dialects.affine.arithmetic import Apply, MapValue, Max, Min
from lamina.dialects.affine.expansion import expand, extreme
from lamina.spec import Index


def apply(b: ir.Builder, expr: ir.AffineExpr | int, *operands: Index) -> Index:
    indices, (composed,) = _composed([expr], operands)
    return materialize(b, indices, [indices.simplified(composed)], Apply)


def apply_map(b: ir.Builder, map: ir.AffineMap, operands: Sequence[Index]) -> list[Index]:
    symbols = ir.affine_dims(map.symbol_count, map.dim_count)
    return [apply(b, result.substitute((), symbols), *operands) for result in map.results]


def minimum(b: ir.Builder, exprs: Sequence[ir.AffineExpr | int], *operands: Index) -> Index:
    indices, composed = _composed(exprs, operands)
    return materialize(b, indices, indices.contenders(composed, Min), Min)


def maximum(b: ir.Builder, exprs: Sequence[ir.AffineExpr | int], *operands: Index) -> Index:
    indices, composed = _composed(exprs, operands)
    return materialize(b, indices, indices.contenders(composed, Max), Max)


def _composed(
    given: Sequence[ir.AffineExpr | int], operands: Sequence[Index]
) -> tuple[Indices, list[ir.AffineExpr]]:
    indices, exprs = Indices(), [ir.as_expr(expr) for expr in given]
    inputs = [indices.expr(operand) for operand in operands]
    symbol_count = max((at + 1 for expr in exprs for at in expr.symbols), default=0)
    return indices, [e.substitute(inputs, inputs[len(inputs) - symbol_count :]) for e in exprs]


def materialize(
    b: ir.Builder, indices: Indices, exprs: Sequence[ir.AffineExpr], kind: type[MapValue]
) -> Index:
    """The value of one expression, or the extreme of several."""
    if len(exprs) == 1:
        if isinstance(exprs[0], ir.AffineConstant):
            return exprs[0].value
        if isinstance(exprs[0], ir.AffineDim):
            return indices.values[exprs[0].position]
        kind = Apply
    if application := indices.application(exprs):
        return b(kind(*application))
    return extreme(b, [expand(b, expr, indices.values) for expr in exprs], greatest=kind is Max)
