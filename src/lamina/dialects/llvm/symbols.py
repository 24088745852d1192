"""Functions, calls and globals."""

from collections.abc import Callable, Sequence
from typing import Any, Self

from lamina import ir
from lamina.dialects.llvm import types
from lamina.dialects.llvm.attributes import (
    ALIGNMENT,
    UNNAMED_ADDRESS,
    VISIBILITY,
    CallingConvention,
    Linkage,
    TailCallKind,
    fastmath_flags,
)
from lamina.dialects.llvm.values import attribute_fits, string_type
from lamina.spec import (
    Body,
    CallLike,
    Flag,
    FunctionLike,
    Isolated,
    Operands,
    OptionalOperand,
    OptionalProp,
    OptionalResult,
    Prop,
    Pure,
    RegionExit,
    Result,
    Symbol,
    instance_of,
    kinds,
)
from lamina.text import CustomSyntax, Parser, Printer
from lamina.text.functions import parse_function_tail, parse_signature, print_function

Lookup = Callable[[str], ir.Op | None]
_FUNCTION_TYPE = kinds.type_of(instance_of("an LLVM function type", types.FunctionType))
_LINK_KEYS = ("linkage", "visibility_", "unnamed_addr")


def _words(*words: str | None) -> str:
    return "".join(f" {word}" for word in words if word not in (None, "", "none", "default", "ccc"))


class Linked(CustomSyntax, Symbol):
    """A symbol that the linker sees."""

    linkage = Prop(Linkage.kind(), "external")
    visibility = Prop(VISIBILITY, "default", key="visibility_")
    unnamed_addr = Prop(UNNAMED_ADDRESS, "none")
    alignment, section, dso_local = OptionalProp(ALIGNMENT), OptionalProp(kinds.STRING), Flag()

    @classmethod
    def _parse_linkage(cls, p: Parser) -> dict[str, Any]:
        return {
            "linkage": p.accept_any(Linkage.cases),
            "visibility": p.accept_any(VISIBILITY.numbers),
        }


class Func(FunctionLike, Linked, name="llvm.func"):
    """A function, or without a body the declaration of an external one."""

    function_type = Prop(_FUNCTION_TYPE)
    convention = Prop(CallingConvention.kind(), "ccc", key="CConv")
    passthrough = OptionalProp(kinds.attribute(ir.ArrayAttr, "an array"))
    no_inline, always_inline, no_unwind = Flag(), Flag(), Flag()
    arm_streaming, arm_locally_streaming, arm_streaming_compatible = Flag(), Flag(), Flag()
    arm_new_za, arm_preserves_za = Flag(), Flag()
    arm_in_za, arm_out_za, arm_inout_za = Flag(), Flag(), Flag()
    is_declaration_private = False

    @property
    def signature(self) -> ir.FunctionType:
        return ir.FunctionType(self.function_type.inputs, self.function_type.results)

    @classmethod
    def parse(cls, p: Parser) -> Self:
        fields = cls._parse_linkage(p)
        fields["unnamed_addr"] = p.accept_any(UNNAMED_ADDRESS.numbers)
        fields["convention"] = p.accept_any(CallingConvention.cases)
        name, signature = p.symbol_name(), parse_signature(p, allow_variadic=True)
        inputs, results = signature.type.inputs, signature.type.results
        if len(results) > 1 or not all(map(types.is_value_type, (*inputs, *results))):
            raise ir.Error("an LLVM function has at most one result, and only LLVM's types")
        attrs, body = parse_function_tail(p, signature, spelled=("sym_name", "function_type"))
        result = results[0] if results else types.VOID
        return cls(
            sym_name=name,
            function_type=types.FunctionType(result, inputs, signature.is_variadic),
            arg_attrs=signature.arg_attrs,
            res_attrs=signature.res_attrs,
            body=body,
            attrs=attrs,
            **fields,
        )

    def print(self, p: Printer) -> None:
        linkage = None if self.linkage == "external" else self.linkage
        p.write(_words(linkage, self.visibility, self.unnamed_addr, self.convention))
        print_function(p, self, (*_LINK_KEYS, "CConv"), self.function_type.is_variadic)

    def verify(self) -> None:
        is_linkable = not self.is_declaration or self.linkage in ("external", "extern_weak")
        self.require(is_linkable, "has no body, so its linkage must be external or extern_weak")


class Return(RegionExit, Pure, name="llvm.return"):
    """Leaves a function, or gives a global its value."""

    value = OptionalOperand(types.VALUE)
    syntax = "attr-dict ($value^ `:` type($value))?"

    def verify(self) -> None:
        parent = self.parent_op
        if isinstance(parent, Func | Global):
            wanted = parent.signature.results if isinstance(parent, Func) else (parent.global_type,)
            self.require(self.operand_types == wanted, f"must give ({ir.Show().list(wanted)})")


class Call(CustomSyntax, CallLike, name="llvm.call"):
    """Calls a function by name, or with no name the pointer that is its first operand."""

    callee, arguments = OptionalProp(kinds.FLAT_SYMBOL_REF), Operands(types.VALUE)
    result = OptionalResult(types.VALUE)
    variadic_type = OptionalProp(_FUNCTION_TYPE, key="var_callee_type")
    convention = Prop(CallingConvention.kind(), "ccc", key="CConv")
    tail = Prop(TailCallKind.kind(), "none", key="TailCallKind")
    fastmath = fastmath_flags()
    arg_attrs, res_attrs = OptionalProp(kinds.DICTIONARIES), OptionalProp(kinds.DICTIONARIES)
    bundle_operands = Operands()
    bundle_sizes = Prop(kinds.I32_ARRAY, (), key="op_bundle_sizes")

    @classmethod
    def build(cls, function: Func, arguments: Sequence[ir.Value]) -> Self:
        type = function.function_type
        result = None if type.result is types.VOID else type.result
        variadic_type = type if type.is_variadic else None
        return cls(function.sym_name, arguments, result, variadic_type, function.convention)

    @property
    def target(self) -> ir.SymbolRefAttr | ir.Value:
        return self.operands[0] if self.callee is None else ir.SymbolRefAttr(self.callee)

    @property
    def call_arguments(self) -> tuple[ir.Value, ...]:
        return self.arguments[self.callee is None :]

    @classmethod
    def parse(cls, p: Parser) -> Self:
        convention, tail = p.accept_any(CallingConvention.cases), p.accept_any(TailCallKind.cases)
        pointer = [p.operand()] if p.at_operand else []
        callee, refs = None if pointer else p.symbol_name(), p.operands("(")
        variadic_type = None
        if p.accept("vararg"):
            p.expect("(")
            variadic_type = p.type_of(types.FunctionType)
            p.expect(")")
        attrs = p.attr_dict()
        p.expect(":")
        pointer_types = [p.type() for _ in pointer]
        p.expect(*"," * len(pointer))
        signature = parse_signature(p)
        if len(signature.type.results) > 1:
            raise ir.Error("an LLVM call has at most one result")
        return cls(
            callee,
            p.resolve_all(pointer + refs, [*pointer_types, *signature.type.inputs]),
            next(iter(signature.type.results), None),
            variadic_type,
            convention,
            tail,
            arg_attrs=signature.arg_attrs,
            res_attrs=signature.res_attrs,
            attrs=attrs,
        )

    def print(self, p: Printer) -> None:
        target, arguments = self.target, self.call_arguments
        callee = p.value(target) if isinstance(target, ir.Value) else p.show(target)
        p.write(f"{_words(self.convention, self.tail)} {callee}({p.values(arguments)})")
        p.write(f" vararg({p.show(self.variadic_type)})" if self.variadic_type else "")
        p.write(p.attr_dict(self, ("callee", "var_callee_type", "CConv", "TailCallKind")))
        p.write(f" : {p.show(target.type)}, " if isinstance(target, ir.Value) else " : ")
        p.write(p.function_type([value.type for value in arguments], self.result_types))

    def verify(self) -> None:
        self.require(not self.bundle_operands, "cannot have operand bundles in Lamina")
        if self.callee is None:
            is_pointer = self.arguments and types.POINTER.accepts(self.arguments[0].type)
            self.require(is_pointer, "needs a function's name or a pointer to call")

    def verify_symbols(self, lookup: Lookup) -> None:
        if self.callee is None:
            return
        function = lookup(self.callee)
        if not isinstance(function, Func):
            raise self.error(f"refers to @{self.callee}, which is not an LLVM function")
        type = function.function_type
        given = self.operand_types[: len(type.inputs) if type.is_variadic else None]
        fits = given == type.inputs and self.result_types == type.results
        self.require(fits, f"does not match the type {type} of @{self.callee}")
        self.require(self.variadic_type or not type.is_variadic, "needs a 'vararg' type")


class Global(Linked, Isolated, name="llvm.mlir.global"):
    """A variable or constant of the module. Its value is an attribute, a region, or external."""

    sym_name = Prop(kinds.SYMBOL_NAME)
    global_type, value = Prop(kinds.type_of(types.VALUE)), OptionalProp(kinds.ANY)
    constant, thread_local = Flag(), Flag(key="thread_local_")
    addr_space = Prop(kinds.I32, 0)
    initializer = Body("at most one", "llvm.return")

    @classmethod
    def parse(cls, p: Parser) -> Self:
        fields = cls._parse_linkage(p)
        fields["thread_local"] = p.accept("thread_local")
        fields["unnamed_addr"] = p.accept_any(UNNAMED_ADDRESS.numbers)
        fields["constant"], fields["sym_name"] = p.accept("constant"), p.symbol_name()
        p.expect("(")
        value = None if p.token == ")" else p.attribute()
        p.expect(")")
        attrs = p.attr_dict()
        if isinstance(value, ir.StringAttr) and p.token != ":":
            return cls(global_type=string_type(value.value), value=value, attrs=attrs, **fields)
        p.expect(":")
        type, initializer = p.type(), p.region() if p.token == "{" else ir.Region()
        return cls(global_type=type, value=value, initializer=initializer, attrs=attrs, **fields)

    def print(self, p: Printer) -> None:
        thread_local, constant = "thread_local" * self.thread_local, "constant" * self.constant
        p.write(_words(self.linkage, self.visibility, thread_local, self.unnamed_addr, constant))
        p.write(f" @{ir.name_or_string(self.sym_name)}({p.show(self.value) if self.value else ''})")
        spelled = (*_LINK_KEYS, "sym_name", "global_type", "value", "constant", "thread_local_")
        p.write(p.dictionary({k: v for k, v in self.attrs.items() if k not in spelled}))
        p.write("" if isinstance(self.value, ir.StringAttr) else f" : {p.show(self.global_type)}")
        if not self.initializer.is_empty:
            p.write(" ")
            p.region(self.initializer)

    def verify(self) -> None:
        if self.value is not None:
            self.require(self.initializer.is_empty, "cannot have both a value and an initializer")
            fits = attribute_fits(self.value, self.global_type)
            self.require(fits, f"has a value that does not fit the type {self.global_type}")


class AddressOf(Pure, name="llvm.mlir.addressof"):
    """The address of a global or a function."""

    global_name, result = Prop(kinds.FLAT_SYMBOL_REF), Result(types.POINTER)
    syntax = "$global_name attr-dict `:` type($result)"

    def verify_symbols(self, lookup: Lookup) -> None:
        found = isinstance(lookup(self.global_name), Linked)
        self.require(found, f"refers to @{self.global_name}, which is no LLVM global or function")
