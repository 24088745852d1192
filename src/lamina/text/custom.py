"""An op's custom form: written by hand, or compiled from its `syntax`."""

from typing import Self

from lamina import ir
from lamina.spec import OpDef
from lamina.text.format import Format
from lamina.text.parser import ParseOp, Parser
from lamina.text.printer import Printer, PrintOp


class CustomSyntax(OpDef):
    """For syntax that an assembly format cannot express. Both methods start after the op's name."""

    @classmethod
    def parse(cls, p: Parser) -> Self:
        """An `ir.Error` that is raised with no location gets the op's."""
        raise NotImplementedError

    def print(self, p: Printer) -> None:
        raise NotImplementedError


_formats: dict[type[ir.Op], Format] = {}


def _format(cls: type[ir.Op]) -> Format | None:
    if cls not in _formats and issubclass(cls, OpDef) and cls.syntax is not None:
        _formats[cls] = Format(cls, cls.syntax)
    return _formats.get(cls)


def custom_parser(cls: type[ir.Op]) -> ParseOp | None:
    if format := _format(cls):
        return format.parse
    return cls.parse if issubclass(cls, CustomSyntax) else None


def custom_printer(cls: type[ir.Op]) -> PrintOp | None:
    if format := _format(cls):
        return format.print
    return cls.print if issubclass(cls, CustomSyntax) else None
