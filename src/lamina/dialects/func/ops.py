"""Functions, calls and returns."""

from collections.abc import Callable, Sequence
from typing import Self

from lamina import ir
from lamina.spec import (
    FUNCTION,
    CallLike,
    ConstantLike,
    Derived,
    Flag,
    FunctionLike,
    OpDef,
    Operand,
    Operands,
    OptionalProp,
    Prop,
    Pure,
    RegionExit,
    Result,
    Results,
    kinds,
)
from lamina.text.functions import FunctionSyntax

Lookup = Callable[[str], ir.Op | None]

#: On a function whose types a front end has made signless: the type that its callers see.
STATED_TYPE = "lamina.stated_type"


def stated_type(function: FunctionLike) -> ir.FunctionType:
    """Return the type that callers from outside the program see."""
    stated = getattr(function.attrs.get(STATED_TYPE), "value", None)
    return stated if isinstance(stated, ir.FunctionType) else function.signature


class Func(FunctionSyntax, name="func.func"):
    """A function, or without a body the declaration of an external one."""

    no_inline = Flag()
    default_dialect = "func"

    @classmethod
    def build(
        cls,
        name: str,
        inputs: Sequence[ir.Type],
        results: Sequence[ir.Type],
        visibility: str | None = None,
    ) -> Self:
        """A definition with an empty entry block."""
        type = ir.FunctionType(tuple(inputs), tuple(results))
        return cls(
            sym_name=name, sym_visibility=visibility, function_type=type, body=ir.new_body(inputs)
        )

    @property
    def returns(self) -> list["Return"]:
        return [block.last for block in self.body.blocks if isinstance(block.last, Return)]

    def verify(self) -> None:
        for key, value in (entry for attrs in self.arg_attrs or () for entry in attrs.entries):
            if key.startswith("bufferization."):
                from lamina.dialects.bufferization.annotations import verify_argument_attr

                verify_argument_attr(self, key, value)


class Return(RegionExit, Pure, name="func.return"):
    """Leaves the function with its results."""

    values = Operands()
    syntax = "attr-dict ($values^ `:` type($values))?"
    parents = ("func.func",)

    def verify(self) -> None:
        function = self.parent_op
        assert isinstance(function, Func)
        if self.operand_types != function.signature.results:
            given = ir.Show().list(self.operand_types)
            raise self.error(
                f"gives ({given}), but @{function.sym_name} has the type {function.signature}"
            )


def _check_function(user: OpDef, name: str, type: ir.Type, lookup: Lookup) -> None:
    function = lookup(name)
    if not isinstance(function, Func):
        raise user.error(f"refers to @{name}, which is not a function")
    if function.signature is not type:
        error = user.error(f"takes @{name} to be {type}, but it is {function.signature}")
        raise error.note("the function is here", function.loc)


class Call(CallLike, name="func.call"):
    """Calls a function of the enclosing module by name."""

    callee = Prop(kinds.FLAT_SYMBOL_REF)
    arguments = Operands()
    outputs = Results()
    arg_attrs = OptionalProp(kinds.DICTIONARIES)
    res_attrs = OptionalProp(kinds.DICTIONARIES)
    no_inline = Flag()
    syntax = "$callee `(` $arguments `)` attr-dict `:` functional-type($arguments, results)"

    @property
    def target(self) -> ir.SymbolRefAttr:
        return ir.SymbolRefAttr(self.callee)

    def verify_symbols(self, lookup: Lookup) -> None:
        _check_function(
            self, self.callee, ir.FunctionType(self.operand_types, self.result_types), lookup
        )


class CallIndirect(CallLike, name="func.call_indirect"):
    """Calls a function value."""

    callee = Operand(FUNCTION)
    arguments = Operands(Derived(lambda type: type.inputs, "callee"))
    outputs = Results(Derived(lambda type: type.results, "callee"))
    arg_attrs = OptionalProp(kinds.DICTIONARIES)
    res_attrs = OptionalProp(kinds.DICTIONARIES)
    syntax = "$callee `(` $arguments `)` attr-dict `:` type($callee)"

    @property
    def target(self) -> ir.Value:
        return self.callee

    @property
    def call_arguments(self) -> tuple[ir.Value, ...]:
        return self.arguments


class Constant(ConstantLike, name="func.constant"):
    """A function as a value."""

    value = Prop(kinds.FLAT_SYMBOL_REF)
    result = Result(hint="f")
    syntax = "attr-dict $value `:` type($result)"

    @property
    def constant(self) -> ir.Attribute:
        return self.attrs["value"]

    @classmethod
    def holding(cls, attribute: ir.Attribute, type: ir.Type) -> Self | None:
        return cls(attribute, type) if kinds.FLAT_SYMBOL_REF.accepts(attribute) else None

    def verify_symbols(self, lookup: Lookup) -> None:
        _check_function(self, self.value, self.result.type, lookup)
