"""A dialect of one op, with a canonical rule and a lowering. Run this file, or load it:

lamina-opt --load-plugin examples/polynomials.py FILE -canonicalize -poly-to-arith
"""

import lamina
from lamina import extend as ex
from lamina.extend import arith

T = ex.Same(ex.FLOAT_LIKE)


class Eval(ex.Pure, name="poly.eval"):
    """A polynomial's value at each element. The coefficients go from the highest power down."""

    point, result = ex.Operand(T), ex.Result(T)
    coefficients = ex.Prop(ex.kinds.I64_ARRAY)
    syntax = "$coefficients `at` $point attr-dict `:` type($result)"

    def verify(self) -> None:
        self.require(self.coefficients, "needs a coefficient")


@ex.canonical_rules("poly").add(Eval)
def drop_leading_zero(op: Eval, rw: ex.Rewriter) -> ex.Outcome:
    first, *rest = op.coefficients
    return Eval(point=op.point, coefficients=rest) if first == 0 and rest else None


TO_ARITH = ex.RuleSet()


@TO_ARITH.add(Eval)
def horner(op: Eval, rw: ex.Rewriter) -> ex.Outcome:
    total, *rest = (ex.constant(rw, number, op.point.type) for number in op.coefficients)
    for coefficient in rest:
        total = rw(arith.AddF(rw(arith.MulF(total, op.point)), coefficient))
    return total


@ex.define_pass("poly-to-arith")
def poly_to_arith(module: ex.Op) -> None:
    """Rewrite polynomials by Horner's rule."""
    ex.convert(module, TO_ARITH)


ex.register_lowering("poly", "poly-to-arith")

if __name__ == "__main__":
    import numpy as np

    program = lamina.compile("""
        func.func @f(%x: tensor<4xf32>) -> tensor<4xf32> {
          %y = poly.eval [0, 2, 0, 1] at %x : tensor<4xf32>
          return %y : tensor<4xf32>
        }""")
    print(program.f(np.arange(4, dtype=np.float32)))  # 2x^2 + 1
