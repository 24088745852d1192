"""The ops that compute each element of the result from one element of each operand."""

from collections.abc import Iterable
from types import new_class

from lamina import ir
from lamina.dialects.stablehlo.attributes import ComparisonType, Direction
from lamina.dialects.stablehlo.base import Worded, parse_operands, shape_of
from lamina.spec import OptionalProp, Prop, Pure, kinds
from lamina.text import Parser, Printer, Ref


class Pointwise(Worded, Pure):
    is_elementwise = True

    def verify(self) -> None:
        self.require_shapes(*self.shapes, *map(shape_of, self.results))
        elements = {*map(ir.element_type, self.operand_types)}
        self.require(len(elements) == 1, "needs operands of one element type")


def declare(base: type[Worded], dialect: str, operands: int, names: str) -> None:
    for name in names.split():
        keywords = {"name": f"{dialect}.{name}"}
        new_class(name, (base,), keywords, lambda fields: fields.update(arity=(operands, 1)))


declare(
    Pointwise,
    "stablehlo",
    1,
    """abs cbrt ceil convert cosine count_leading_zeros exponential exponential_minus_one floor imag
    is_finite log log_plus_one logistic negate not popcnt real round_nearest_afz round_nearest_even
    rsqrt sign sine sqrt tan tanh""",
)
declare(
    Pointwise,
    "stablehlo",
    2,
    """add and atan2 divide maximum minimum multiply or power remainder shift_left
    shift_right_arithmetic shift_right_logical subtract xor""",
)


class Complex(Pointwise, name="stablehlo.complex"):
    arity = 2, 1

    @classmethod
    def spread(cls, types: list[ir.Type], count: int) -> tuple[list[ir.Type], list[ir.Type]]:
        element = ir.element_type(types[0])
        return [
            ir.with_element_type(types[0], getattr(element, "element_type", element))
        ] * 2, types


class Compare(Pointwise, name="stablehlo.compare"):
    arity = 2, 1
    comparison_direction = Prop(Direction.kind())
    compare_type = OptionalProp(ComparisonType.kind())

    @classmethod
    def parse_head(cls, p: Parser) -> tuple[list[Ref], dict[str, ir.Attribute]]:
        attrs: dict[str, ir.Attribute] = {
            "comparison_direction": Direction(p.one_of(Direction.cases))
        }
        p.expect(",")
        refs = parse_operands(p)
        if p.at_keyword:
            attrs["compare_type"] = ComparisonType(p.one_of(ComparisonType.cases))
        return refs, attrs

    def head(self, p: Printer) -> tuple[str, Iterable[str]]:
        parts = self.comparison_direction, p.values(self.operands), self.compare_type
        return " " + ", ".join(filter(None, parts)), ("comparison_direction", "compare_type")


class ReducePrecision(Pointwise, name="stablehlo.reduce_precision"):
    exponent_bits = Prop(kinds.I32.where("a positive number", lambda n: n > 0))
    mantissa_bits = Prop(kinds.I32.where("at least 0", lambda n: n >= 0))

    @classmethod
    def parse_head(cls, p: Parser) -> tuple[list[Ref], dict[str, ir.Attribute]]:
        refs = parse_operands(p)
        p.expect("format", "=")
        offset, bits = p.offset, p.keyword().removeprefix("e").split("m")
        if len(bits) != 2 or not all(part.isdecimal() and len(part) < 9 for part in bits):
            raise p.error("expected a format such as e5m10", offset)
        exponent, mantissa = (kinds.I32.encode(int(part)) for part in bits)
        return refs, {"exponent_bits": exponent, "mantissa_bits": mantissa}

    def head(self, p: Printer) -> tuple[str, Iterable[str]]:
        text = f" {p.values(self.operands)}, format = e{self.exponent_bits}m{self.mantissa_bits}"
        return text, ("exponent_bits", "mantissa_bits")


class _WithScalars(Worded, Pure):
    """Some of its operands may have rank 0."""

    arity = 3, 1
    is_elementwise = True

    def verify(self) -> None:
        self.require_shapes(*filter(None, self.shapes), self.shapes[1], shape_of(self.results[0]))


class Clamp(_WithScalars, name="stablehlo.clamp"):
    pass


class Select(_WithScalars, name="stablehlo.select"):
    @classmethod
    def spread(cls, types: list[ir.Type], count: int) -> tuple[list[ir.Type], list[ir.Type]]:
        return [types[0], types[-1], types[-1]], types[-1:]

    def verify(self) -> None:
        condition, *choices = map(ir.element_type, self.operand_types + self.result_types)
        self.require(condition is ir.I1 and len({*choices}) == 1, "needs i1 and two of one type")
