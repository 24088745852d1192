"""The chlo dialect: special functions, top-k, and arithmetic with NumPy's broadcasting."""

from collections.abc import Iterable

from lamina import ir
from lamina.dialects.stablehlo.attributes import ComparisonType, Direction
from lamina.dialects.stablehlo.base import DIMS, Operation, Worded, shape_of
from lamina.dialects.stablehlo.elementwise import Pointwise, declare
from lamina.dialects.stablehlo.movement import ConstantBase
from lamina.spec import OptionalProp, Prop, Pure, kinds
from lamina.text import Parser, Printer, Ref
from lamina.text.dialect_terms import EnumAttr


class _Direction(EnumAttr, name="chlo.comparison_direction"):
    cases, bracketed = Direction.cases, False


class _ComparisonType(EnumAttr, name="chlo.comparison_type"):
    cases, bracketed = ComparisonType.cases, False


class _Function(Pointwise):
    def types_text(self, p: Printer) -> str:
        return f"{p.types(self.operands)} -> {p.types(self.results)}"


declare(
    _Function,
    "chlo",
    1,
    """acos acosh asin asinh atan atanh bessel_i1e conj cosh digamma erf erf_inv erfc is_inf
    is_neg_inf is_pos_inf lgamma sinh square tan""",
)
declare(_Function, "chlo", 2, "mulhi next_after polygamma zeta")


class Broadcasting(Worded, Pure):
    """`broadcast_dimensions` places the operand of lower rank. By default it goes last."""

    broadcast_dimensions = OptionalProp(DIMS)


declare(
    Broadcasting,
    "chlo",
    2,
    " ".join(
        f"broadcast_{name}"
        for name in (
            *("add", "and", "atan2", "complex", "divide", "maximum", "minimum", "multiply"),
            *("next_after", "or", "polygamma", "power", "remainder", "shift_left"),
            *("shift_right_arithmetic", "shift_right_logical", "subtract", "xor", "zeta"),
        )
    ),
)
declare(Broadcasting, "chlo", 3, "broadcast_select")


class BroadcastCompare(Broadcasting, name="chlo.broadcast_compare"):
    arity = 2, 1
    comparison_direction = Prop(_Direction.kind())
    compare_type = OptionalProp(_ComparisonType.kind())


class Constant(ConstantBase, name="chlo.constant"):
    pass


class ConstantLike(Operation, Pure, name="chlo.constant_like"):
    value = Prop(kinds.TYPED)


class TopK(Worded, Pure, name="chlo.top_k"):
    """The largest elements along the last dimension, in total order, and their indices."""

    arity = 1, 2
    k = Prop(kinds.I64)

    @classmethod
    def parse_head(cls, p: Parser) -> tuple[list[Ref], dict[str, ir.Attribute]]:
        p.expect("(")
        ref = p.operand()
        p.expect(",", "k", "=")
        count = p.integer()
        p.expect(")")
        return [ref], {"k": kinds.I64.encode(count)}

    def head(self, p: Printer) -> tuple[str, Iterable[str]]:
        return f"({p.values(self.operands)}, k = {self.k})", ["k"]

    def types_text(self, p: Printer) -> str:
        return f"{p.types(self.operands)} -> ({p.types(self.results)})"

    def verify(self) -> None:
        shape = shape_of(self.operands[0])
        fits = shape and self.k >= 0 and (self.k <= shape[-1] or shape[-1] == ir.DYNAMIC)
        self.require(fits, "needs a last dimension of at least k elements")
        self.require_result([*shape[:-1], self.k])
