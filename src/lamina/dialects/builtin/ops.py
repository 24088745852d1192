"""The module, and the cast that conversions leave between types."""

from typing import Self

from lamina import ir
from lamina.spec import (
    AffineScope,
    Body,
    Folded,
    GraphRegions,
    Isolated,
    Operands,
    OptionalProp,
    Pure,
    Results,
    Symbol,
    SymbolTable,
    kinds,
)
from lamina.text import CustomSyntax, Parser, Printer


class Module(
    CustomSyntax, Symbol, SymbolTable, Isolated, GraphRegions, AffineScope, name="builtin.module"
):
    """A container of functions and other symbols."""

    sym_name = OptionalProp(kinds.SYMBOL_NAME)
    body = Body()
    default_dialect = "builtin"

    @classmethod
    def parse(cls, p: Parser) -> Self:
        name = p.symbol_name() if p.token[:1] == "@" else None
        attrs, body = p.attr_dict("attributes"), p.region()
        return cls(sym_name=name, body=ir.new_body() if body.is_empty else body, attrs=attrs)

    def print(self, p: Printer) -> None:
        name = "" if self.sym_name is None else f" @{ir.name_or_string(self.sym_name)}"
        p.write(f"{name}{p.attr_dict(self, ['sym_name'], 'attributes')} ")
        p.region(self.body)

    def verify(self) -> None:
        self.require(not self.body.entry.arguments, "cannot have block arguments")
        for name in self.extra_attrs:
            self.require(
                "." in name, f"allows only attributes with a dialect's prefix, not '{name}'"
            )


class UnrealizedConversionCast(Pure, name="builtin.unrealized_conversion_cast"):
    """Stands for a change of types that a later conversion will cancel or carry out."""

    inputs = Operands()
    outputs = Results()
    syntax = "($inputs^ `:` type($inputs))? `to` type($outputs) attr-dict"

    def verify(self) -> None:
        self.require(self.outputs, "needs at least one result")

    def fold(self) -> Folded:
        if self.operand_types == self.result_types:
            return self.inputs
        source = self.inputs[0].op if self.inputs else None
        if isinstance(source, UnrealizedConversionCast) and source.results == self.inputs:
            return source.inputs if source.operand_types == self.result_types else None
        return None
