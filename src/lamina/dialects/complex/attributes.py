"""`#complex.number`."""

from typing import Self

from lamina import ir
from lamina.text import AttributeParser, DialectAttr


class Number(DialectAttr, ir.TypedAttr, name="complex.number"):
    """A complex number as one attribute."""

    real: ir.FloatAttr
    imaginary: ir.FloatAttr

    @property
    def value_type(self) -> ir.Type:
        return ir.ComplexType(self.real.type)

    @classmethod
    def parse_body(cls, p: AttributeParser) -> Self:
        p.expect("<", ":")
        offset, type = p.offset, p.type()
        real = p.attribute(type)
        p.expect(",")
        imaginary = p.attribute(type)
        p.expect(">")
        if not isinstance(real, ir.FloatAttr) or not isinstance(imaginary, ir.FloatAttr):
            raise p.error("the parts of a complex number must be floats", offset)
        return cls(real, imaginary)

    def body(self, show: ir.Show) -> str:
        return (
            f"<:{show(self.real.type)} {self.real.literal(show)}, {self.imaginary.literal(show)}>"
        )

    def literal(self, show: ir.Show) -> str:
        return DialectAttr.text(self, show)

    def text(self, show: ir.Show) -> str:
        return ir.TypedAttr.text(self, show)
