"""Named ops that compute each element of the output on its own."""

from collections.abc import Sequence
from typing import ClassVar

from lamina import ir
from lamina.dialects.linalg import scalars
from lamina.dialects.linalg.attributes import MAPS, ElementwiseKind
from lamina.dialects.linalg.named import Casting, Indexed, Named
from lamina.dialects.linalg.structured import Index, shape_of
from lamina.spec import Prop, constant
from lamina.text import Parser, Printer


class Pointwise(Named):
    """Reads its inputs where it writes its output. An input of rank 0 is broadcast."""

    @property
    def input_count(self) -> int:
        return 1

    @property
    def indexing_maps(self) -> tuple[ir.AffineMap, ...]:
        rank = len(shape_of(self.operands[-1]))
        whole, scalar = ir.AffineMap.identity(rank), ir.AffineMap.of(rank, ())
        return tuple([whole if shape_of(operand) else scalar for operand in self.operands])


class Fill(Pointwise, name="linalg.fill"):
    """Sets every element to one scalar."""

    @property
    def value(self) -> ir.Value:
        return self.operands[0]

    def compute(self, b: ir.Builder, *elements: ir.Value) -> ir.Value:
        return elements[0]

    def verify(self) -> None:
        element = ir.element_type(self.operands[1].type)
        self.require(self.value.type is element, f"needs a scalar of the type {element}")


class Copy(Casting, Pointwise, name="linalg.copy"):
    """Copies the elements, converting them to the output's type."""

    def compute(self, b: ir.Builder, *elements: ir.Value) -> ir.Value:
        return scalars.convert(b, elements[0], elements[1].type, self.cast)


class FillRng2D(Indexed, name="linalg.fill_rng_2d"):
    """Fills a matrix with pseudo-random numbers from a minimum, a maximum and a seed."""

    notation = "mn: _, _, _ -> m n"

    def compute(self, b: ir.Builder, *elements: ir.Value) -> ir.Value:
        low, high, seed, old = elements

        def number(value: int, type: ir.Type) -> ir.Value:
            return scalars.convert(b, constant(b, value, ir.I64), type)

        def apply(function: str, lhs: ir.Value, rhs: ir.Value) -> ir.Value:
            return scalars.apply(b, function, lhs, rhs)

        middle = number(2**31 - 1, ir.F64)
        column, row = (scalars.convert(b, b(Index(loop)), ir.I32) for loop in (1, 0))
        state = seed
        for position in (row, column):  # Two steps of a linear congruential generator.
            state = apply("mul", apply("add", position, state), number(1103515245, ir.I32))
            state = apply("add", state, number(12345, ir.I32))
        draw = apply("add", middle, scalars.convert(b, state, ir.F64))
        scale = apply("mul", apply("sub", high, low), constant(b, 2.3283064e-10, ir.F64))
        return scalars.convert(b, apply("add", apply("mul", draw, scale), low), old.type)


class Elementwise(Named, name="linalg.elementwise"):
    """Applies the function `kind` to inputs that may be transposed or broadcast."""

    kind = Prop(ElementwiseKind.kind())
    indexing_maps = Prop(MAPS)

    @property
    def input_count(self) -> int:
        return scalars.arity(self.kind)

    def compute(self, b: ir.Builder, *elements: ir.Value) -> ir.Value:
        return scalars.apply(b, self.kind, *elements[:-1])

    @classmethod
    def default_maps(cls, operands: Sequence[ir.Value]) -> ir.Attribute:
        rank = len(shape_of(operands[-1])) if operands else 0
        return MAPS.encode([ir.AffineMap.identity(rank)] * len(operands))

    @classmethod
    def parse_clauses(cls, p: Parser) -> dict[str, ir.Attribute]:
        p.expect("kind", "=")
        return {"kind": p.attribute_of(ElementwiseKind), **super().parse_clauses(p)}

    def clauses_text(self, p: Printer) -> str:
        return f" kind={p.show(self.attrs['kind'])}{super().clauses_text(p)}"


class _Function(Pointwise):
    function: ClassVar[str]

    @property
    def input_count(self) -> int:
        return scalars.arity(self.function)

    def compute(self, b: ir.Builder, *elements: ir.Value) -> ir.Value:
        return scalars.apply(b, self.function, *elements[:-1])


class Exp(_Function, name="linalg.exp"):
    """The exponential of each element."""

    function = "exp"


class Log(_Function, name="linalg.log"):
    """The natural logarithm of each element."""

    function = "log"


class Abs(_Function, name="linalg.abs"):
    """The absolute value of each element."""

    function = "abs"


class Ceil(_Function, name="linalg.ceil"):
    """The ceiling of each element."""

    function = "ceil"


class Floor(_Function, name="linalg.floor"):
    """The floor of each element."""

    function = "floor"


class NegF(_Function, name="linalg.negf"):
    """The negation of each element."""

    function = "negf"


class Reciprocal(_Function, name="linalg.reciprocal"):
    """The reciprocal of each element."""

    function = "reciprocal"


class Round(_Function, name="linalg.round"):
    """The nearest integer, with ties away from zero, of each element."""

    function = "round"


class Sqrt(_Function, name="linalg.sqrt"):
    """The square root of each element."""

    function = "sqrt"


class Rsqrt(_Function, name="linalg.rsqrt"):
    """The reciprocal square root of each element."""

    function = "rsqrt"


class Square(_Function, name="linalg.square"):
    """The square of each element."""

    function = "square"


class Tanh(_Function, name="linalg.tanh"):
    """The hyperbolic tangent of each element."""

    function = "tanh"


class Erf(_Function, name="linalg.erf"):
    """The error function of each element."""

    function = "erf"


class Add(_Function, name="linalg.add"):
    """Sums of corresponding elements."""

    function = "add"


class Sub(_Function, name="linalg.sub"):
    """Differences of corresponding elements."""

    function = "sub"


class Mul(_Function, name="linalg.mul"):
    """Products of corresponding elements."""

    function = "mul"


class Div(_Function, name="linalg.div"):
    """Quotients, signed for integers, of corresponding elements."""

    function = "div"


class DivUnsigned(_Function, name="linalg.div_unsigned"):
    """Unsigned quotients of corresponding elements."""

    function = "div_unsigned"


class Max(_Function, name="linalg.max"):
    """Maxima, signed for integers, of corresponding elements."""

    function = "max_signed"


class Min(_Function, name="linalg.min"):
    """Minima, signed for integers, of corresponding elements."""

    function = "min_signed"


class PowF(_Function, name="linalg.powf"):
    """Powers of corresponding elements."""

    function = "powf"


class Select(_Function, name="linalg.select"):
    """Takes each element from the second input where the first is true, else from the third."""

    function = "select"
