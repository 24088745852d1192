"""Branches, loops and variables."""

from collections.abc import Callable, Sequence
from typing import Self

from lamina import ir
from lamina.dialects.tosa.base import BOOLS, TENSOR, Bare, element_of, shape_of
from lamina.dialects.tosa.shapes import INDICES
from lamina.spec import (
    Body,
    Operand,
    Operands,
    OptionalProp,
    Prop,
    Pure,
    RecursiveEffects,
    Result,
    Results,
    Symbol,
    Terminator,
    kinds,
)
from lamina.text import Argument, CustomSyntax, Parser, Printer


def _agree(first: ir.Type, second: ir.Type) -> bool:
    shapes = [type.shape for type in (first, second) if isinstance(type, ir.ShapedType)]
    is_alike = ir.element_type(first) is ir.element_type(second) and ir.is_tensor(first)
    return is_alike and (len(shapes) < 2 or ir.sizes_agree(*shapes))


class Yield(Bare, Terminator, Pure, name="tosa.yield"):
    values = Operands(TENSOR)
    syntax = "$values attr-dict `:` type($values)"


def _yielded(block: ir.Block) -> Sequence[ir.Value]:
    if not isinstance(block.last, Yield):
        raise ir.Error("a region of TOSA must end with tosa.yield", (block.last or block).loc)
    return block.last.operands


class _Control(Bare, CustomSyntax, RecursiveEffects):
    def require_alike(self, what: str, *lists: Sequence[ir.Value]) -> None:
        first, second = lists
        fits = len(first) == len(second)
        fits &= all(_agree(x.type, y.type) for x, y in zip(first, second, strict=False))
        self.require(fits, f"needs {what} to agree in number, element type and shape")

    def require_one_bool(self, value: ir.Value) -> None:
        is_single = all(size in (1, ir.DYNAMIC) for size in shape_of(value) or ())
        self.require(is_single and element_of(value) is ir.I1, "needs one i1 as its condition")


class If(_Control, name="tosa.cond_if"):
    condition, inputs, outputs = Operand(BOOLS), Operands(TENSOR), Results(TENSOR)
    then_graph, else_graph = Body("one"), Body("one")

    def verify(self) -> None:
        self.require_one_bool(self.condition)
        for block in (region.entry for region in self.regions):
            self.require_alike("its inputs and a region's arguments", self.inputs, block.arguments)
            self.require_alike("its results and the yields", self.outputs, _yielded(block))

    @classmethod
    def parse(cls, p: Parser) -> Self:
        condition, refs = p.operand(), p.assignments()[1] if p.token == "(" else []
        p.expect(":")
        value = p.resolve(condition, p.type())
        type = (
            p.type_of(ir.FunctionType)
            if refs
            else ir.FunctionType((), tuple(p.optional_result_types()))
        )
        inputs, then = p.resolve_all(refs, type.inputs), p.region()
        otherwise = p.region() if p.accept("else") else ir.Region()
        return cls(value, inputs, type.results, then, otherwise, attrs=p.attr_dict())

    def print(self, p: Printer) -> None:
        names = f" {p.assignments(self.then_graph.entry.arguments, self.inputs)}" * bool(
            self.inputs
        )
        types = f" ({p.types(self.inputs)})" * bool(self.inputs)
        p.write(f" {p.value(self.condition)}{names} : {p.show(self.condition.type)}{types}")
        p.write(f" -> {p.result_types(self.result_types)} ")
        p.region(self.then_graph)
        p.write(" else ")
        p.region(self.else_graph)
        p.write(p.attr_dict(self))


class While(_Control, name="tosa.while_loop"):
    inputs, outputs = Operands(TENSOR), Results(TENSOR)
    cond_graph, body_graph = Body("one"), Body("one")

    def verify(self) -> None:
        test, body = (region.entry for region in self.regions)
        self.require_alike("its inputs and its results", self.inputs, self.outputs)
        for values in test.arguments, body.arguments, _yielded(body):
            self.require_alike("its inputs and what the regions carry", self.inputs, values)
        self.require(len(_yielded(test)) == 1, "needs one value as its condition")
        self.require_one_bool(test.terminator.operands[0])

    @classmethod
    def parse(cls, p: Parser) -> Self:
        names, refs = p.assignments() if p.token == "(" else ([], [])
        p.expect(":")
        type = p.type_of(ir.FunctionType)
        inputs = p.resolve_all(refs, type.inputs)
        test = p.region([*map(Argument, names, type.inputs)])
        p.expect("do")
        return cls(inputs, type.results, test, p.region(), attrs=p.attr_dict("attributes"))

    def print(self, p: Printer) -> None:
        if self.inputs:
            p.write(f" {p.assignments(self.cond_graph.entry.arguments, self.inputs)}")
        p.write(f" : {p.function_type(self.operand_types, self.result_types)} ")
        p.region(self.cond_graph, arguments=False)
        p.write(" do ")
        p.region(self.body_graph)
        p.write(p.attr_dict(self, keyword="attributes"))


class Variable(Bare, CustomSyntax, Symbol, name="tosa.variable"):
    """A tensor that keeps its value between calls."""

    sym_name, var_shape = Prop(kinds.SYMBOL_NAME), Prop(INDICES)
    element, initial_value = Prop(kinds.type_of(), key="type"), OptionalProp(kinds.ANY)

    @property
    def type(self) -> ir.TensorType:
        sizes = (ir.DYNAMIC if size < 0 else size for size in self.var_shape.values())
        return ir.TensorType(tuple(sizes), self.element)

    def verify(self) -> None:
        self.require(self.var_shape.type.element_count <= 2**16, "has too many dimensions")

    @classmethod
    def parse(cls, p: Parser) -> Self:
        name, attrs, value = p.symbol_name(), p.attr_dict(), None
        if p.accept("="):
            type = (value := p.attribute_of(ir.ElementsAttr)).type
        else:
            p.expect(":")
            type = p.type_of(ir.TensorType)
        sizes = [-1 if size == ir.DYNAMIC else size for size in type.shape]
        shape = ir.DenseAttr.of(ir.TensorType((type.rank,), ir.INDEX), sizes)
        return cls(
            sym_name=name,
            var_shape=shape,
            element=type.element_type,
            initial_value=value,
            attrs=attrs,
        )

    def print(self, p: Printer) -> None:
        value = self.initial_value
        p.write(f" {ir.SymbolRefAttr(self.sym_name)}")
        p.write(p.attr_dict(self, ("sym_name", "var_shape", "type", "initial_value")))
        p.write(f" = {p.show(value)}" if value else f" : {p.show(self.type)}")


class _Access(Bare):
    variable = Prop(kinds.SYMBOL_NAME, key="name")

    def verify_symbols(self, lookup: Callable[[str], ir.Op | None]) -> None:
        found, (value,) = lookup(self.variable), (*self.operands, *self.results)
        if not isinstance(found, Variable):
            raise self.error(f"refers to @{self.variable}, which is no tosa.variable")
        self.require(_agree(found.type, value.type), f"needs the variable's type, {found.type}")


class VariableRead(_Access, name="tosa.variable_read"):
    output = Result(TENSOR)
    syntax = "$variable attr-dict `:` type($output)"


class VariableWrite(_Access, name="tosa.variable_write"):
    input = Operand(TENSOR)
    syntax = "$variable attr-dict `,` $input `:` type($input)"
