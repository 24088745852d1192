"""The `math-uplift-to-fma` pass."""

from lamina import ir
from lamina.analysis.effects import is_dead
from lamina.dialects import arith, math
from lamina.rewrite import define_pass, replace


@define_pass("math-uplift-to-fma")
def uplift(root: ir.Op) -> None:
    """Rewrite each sum of a product as math.fma, where both have the `contract` flag."""
    for op in root.collect(arith.AddF):
        for term, other in op.operands, op.operands[::-1]:
            product = term.op
            if isinstance(product, arith.MulF) and "contract" in op.fastmath & product.fastmath:
                new = math.Fma(*product.operands, other)
                new.update(fastmath=op.fastmath & product.fastmath)
                replace(op, new)
                if is_dead(product):
                    ir.edit.erase(product)
                break
