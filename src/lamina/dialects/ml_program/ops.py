"""Globals that hold values, and the functions of a model."""

from collections.abc import Callable, Sequence
from typing import Self

from lamina import ir
from lamina.spec import (
    Flag,
    GraphRegions,
    OpDef,
    Operand,
    Operands,
    OptionalProp,
    Prop,
    Pure,
    RegionExit,
    Result,
    Symbol,
    SymbolResolver,
    constraints,
    kinds,
)
from lamina.spec.symbols import VISIBILITIES
from lamina.text import AttributeParser, CustomSyntax, DialectAttr, DialectType, Parser, Printer
from lamina.text.functions import FunctionSyntax

Lookup = Callable[[str | ir.SymbolRefAttr], ir.Op | None]
_REFERENCE = kinds.attribute(ir.SymbolRefAttr, "a symbol reference")


class TokenType(DialectType, name="ml_program.token"):
    pass


TOKEN = TokenType()


class Extern(DialectAttr, name="ml_program.extern"):
    """The value of a global that the file does not hold."""

    type: ir.Type = ir.NONE

    @classmethod
    def parse_body(cls, p: AttributeParser) -> Self:
        return cls(p.type() if p.accept(":") else ir.NONE)

    def text(self, show: ir.Show) -> str:
        return "#ml_program.extern" + f" : {show(self.type)}" * (self.type is not ir.NONE)

    def alias(self) -> str:
        return "extern"


class Global(CustomSyntax, Symbol, name="ml_program.global"):
    """A value that lasts as long as the program. Only a mutable one may lack an initial value."""

    sym_name = Prop(kinds.SYMBOL_NAME)
    type = Prop(kinds.type_of(constraints.ANY))
    is_mutable = Flag()
    value = OptionalProp(kinds.ANY)

    @classmethod
    def parse(cls, p: Parser) -> Self:
        visibility, is_mutable = p.one_of(VISIBILITIES), p.accept("mutable")
        name, value = p.symbol_name(), None
        if p.accept("("):
            value = p.attribute()
            p.expect(")")
        p.expect(":")
        type, attrs = p.type(), p.attr_dict()
        return cls(
            sym_name=name,
            sym_visibility=visibility,
            type=type,
            is_mutable=is_mutable,
            value=value,
            attrs=attrs,
        )

    def print(self, p: Printer) -> None:
        head = f"{self.sym_visibility or 'public'}{' mutable' * self.is_mutable}"
        value = f"({p.show(self.value)})" if self.value else ""
        attrs = p.attr_dict(self, ["sym_name", "sym_visibility", "type", "is_mutable", "value"])
        p.write(f" {head} @{ir.name_or_string(self.sym_name)}{value} : {p.show(self.type)}{attrs}")

    def verify(self) -> None:
        self.require(self.is_mutable or bool(self.value), "needs a value, since it is not mutable")


class _Access(OpDef):
    symbol = Prop(_REFERENCE, key="global")

    def checked_global(self, lookup: Lookup, type: ir.Type) -> Global:
        found = lookup(self.symbol)
        holders = iter(self.ancestors())
        while found is None and (holder := next(holders, None)):  # It may be in an outer module.
            found = SymbolResolver().lookup(holder, self.symbol)
        if not isinstance(found, Global):
            raise self.error(f"refers to {self.symbol}, which is not an ml_program.global")
        self.require(found.type is type, f"needs the global's type, {found.type}, not {type}")
        return found


class Load(_Access):
    def verify_symbols(self, lookup: Lookup) -> None:
        self.checked_global(lookup, self.results[0].type)


class _Named(Load):
    result = Result()
    syntax = "$symbol `:` type($result) attr-dict"

    def result_names(self) -> Sequence[str | None]:
        return [(self.symbol.root, *self.symbol.nested)[-1]]


class GlobalLoad(_Named, name="ml_program.global_load"):
    """The current value of a global."""


class GlobalLoadConst(_Named, Pure, name="ml_program.global_load_const"):
    """The value of a global that is not mutable."""

    def verify_symbols(self, lookup: Lookup) -> None:
        is_mutable = self.checked_global(lookup, self.result.type).is_mutable
        self.require(not is_mutable, f"cannot read {self.symbol}, which is mutable")


class Store(_Access):
    value = Operand()

    def verify_symbols(self, lookup: Lookup) -> None:
        is_mutable = self.checked_global(lookup, self.value.type).is_mutable
        self.require(is_mutable, f"cannot write {self.symbol}, which is not mutable")


class GlobalStore(Store, name="ml_program.global_store"):
    """Gives a mutable global a new value."""

    syntax = "$symbol `=` $value `:` type($value) attr-dict"


def _parse_ordering(p: Parser) -> list[ir.Value]:
    p.expect("ordering", "(")
    if p.accept("("):
        p.expect(")")
        refs = []
    else:
        refs = p.separated(p.operand)
    p.expect("->")
    p.type_of(TokenType)
    p.expect(")")
    return p.resolve_all(refs, [TOKEN] * len(refs))


def _ordering(p: Printer, tokens: Sequence[ir.Value]) -> str:
    return f"ordering({p.values(tokens) or '()'} -> {TOKEN})"


class GlobalLoadGraph(CustomSyntax, Load, name="ml_program.global_load_graph"):
    """Reads a global once the ops that gave its tokens have run."""

    tokens = Operands()
    result = Result()
    token = Result(TOKEN)

    @classmethod
    def parse(cls, p: Parser) -> Self:
        symbol, tokens = p.attribute(), _parse_ordering(p)
        p.expect(":")
        types = [p.type(), TOKEN]
        return cls.create(tokens, types, {**p.attr_dict(), "global": symbol})

    def print(self, p: Printer) -> None:
        type, attrs = p.show(self.result.type), p.attr_dict(self, ["global"])
        p.write(f" {self.symbol} {_ordering(p, self.tokens)} : {type}{attrs}")

    def result_names(self) -> Sequence[str | None]:
        return "result", "produceToken"


class GlobalStoreGraph(CustomSyntax, Store, name="ml_program.global_store_graph"):
    """Writes a global once the ops that gave its tokens have run."""

    tokens = Operands()
    token = Result(TOKEN)

    @classmethod
    def parse(cls, p: Parser) -> Self:
        symbol = p.attribute()
        p.expect("=")
        ref, tokens = p.operand(), _parse_ordering(p)
        p.expect(":")
        operands = [*p.resolve_all([ref], [p.type()]), *tokens]
        return cls.create(operands, [TOKEN], {**p.attr_dict(), "global": symbol})

    def print(self, p: Printer) -> None:
        type, attrs = p.show(self.value.type), p.attr_dict(self, ["global"])
        given = f"{p.values([self.value])} {_ordering(p, self.tokens)}"
        p.write(f" {self.symbol} = {given} : {type}{attrs}")


class Token(Pure, name="ml_program.token"):
    """A token that waits for nothing."""

    token = Result(TOKEN)
    syntax = "attr-dict"


class Func(FunctionSyntax, name="ml_program.func"):
    """A function whose ops run in order."""


class Subgraph(FunctionSyntax, GraphRegions, name="ml_program.subgraph"):
    """A function whose ops run once their operands are ready."""


class _Exit(RegionExit, Pure):
    values = Operands()
    syntax = "attr-dict ($values^ `:` type($values))?"

    def verify(self) -> None:
        function = self.parent_op
        assert isinstance(function, FunctionSyntax)
        fits = self.operand_types == function.signature.results
        self.require(fits, f"does not give the results of the type {function.signature}")


class Return(_Exit, name="ml_program.return"):
    """Leaves an `ml_program.func` with its results."""

    parents = ("ml_program.func",)


class Output(_Exit, name="ml_program.output"):
    """Gives the results of an `ml_program.subgraph`."""

    parents = ("ml_program.subgraph",)
