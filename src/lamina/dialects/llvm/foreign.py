"""Ops that reach past the dialect: assembly, any intrinsic by name, and what runs at load time."""

from collections.abc import Callable
from typing import Self

from lamina import ir
from lamina.dialects.llvm import types
from lamina.dialects.llvm.attributes import TailCallKind, fastmath_flags
from lamina.dialects.llvm.symbols import Func
from lamina.spec import (
    Flag,
    OpDef,
    Operand,
    Operands,
    OptionalProp,
    OptionalResult,
    Prop,
    Result,
    kinds,
)
from lamina.text import CustomSyntax, DialectAttr, Parser, Printer

_ARRAY = kinds.attribute(ir.ArrayAttr, "an array")


class ZeroAttr(DialectAttr, name="llvm.zero"):
    pass


class InlineAsm(OpDef, name="llvm.inline_asm"):
    """Machine instructions, with LLVM's constraints on their operands."""

    arguments, result = Operands(types.VALUE), OptionalResult(types.VALUE)
    asm_string, constraints = Prop(kinds.STRING), Prop(kinds.STRING)
    has_side_effects, is_align_stack = Flag(), Flag()
    tail = Prop(TailCallKind.kind(), "none", key="tail_call_kind")
    asm_dialect = OptionalProp(kinds.Keywords("att", "intel"))
    operand_attrs = OptionalProp(kinds.DICTIONARIES)
    syntax = (
        "(`has_side_effects` $has_side_effects^)? (`is_align_stack` $is_align_stack^)?"
        " (`tail_call_kind` `=` $tail^)? (`asm_dialect` `=` $asm_dialect^)?"
        " (`operand_attrs` `=` $operand_attrs^)? attr-dict $asm_string `,` $constraints"
        " $arguments `:` functional-type(operands, results)"
    )


class CallIntrinsic(CustomSyntax, name="llvm.call_intrinsic"):
    """Calls any of LLVM's intrinsics."""

    intrin, arguments = Prop(kinds.STRING), Operands(types.VALUE)
    result, fastmath = OptionalResult(types.VALUE), fastmath_flags()
    bundle_operands = Operands()
    bundle_sizes = Prop(kinds.I32_ARRAY, (), key="op_bundle_sizes")

    @classmethod
    def parse(cls, p: Parser) -> Self:
        name, refs, attrs = p.string(), p.operands("("), p.attr_dict()
        p.expect(":")
        type = p.type_of(ir.FunctionType)
        if len(type.results) > 1:
            raise ir.Error("an LLVM call has at most one result")
        result = next(iter(type.results), None)
        return cls(name, p.resolve_all(refs, type.inputs), result, attrs=attrs)

    def print(self, p: Printer) -> None:
        p.write(f" {ir.quote(self.intrin)}({p.values(self.arguments)})")
        p.write(f"{p.attr_dict(self, ('intrin',))} : ")
        p.write(p.function_type(self.operand_types, self.result_types))

    def verify(self) -> None:
        self.require(self.intrin.startswith("llvm."), "needs a name that starts with 'llvm.'")
        self.require(not self.bundle_operands, "cannot have operand bundles in Lamina")


class VaArg(OpDef, name="llvm.va_arg"):
    """The next of a function's variable arguments."""

    arguments, result = Operand(types.POINTER), Result(types.VALUE)
    syntax = "$arguments attr-dict `:` functional-type(operands, results)"


class Structors(OpDef):
    """Lists functions, each with a priority."""

    @property
    def entries(self) -> list[tuple[int, str]]:
        names, priorities, _ = (getattr(self, field) for field in self.schema.props)
        return list(zip(priorities, names, strict=True))

    def verify(self) -> None:
        names, priorities, data = (getattr(self, field) for field in self.schema.props)
        is_even = len(names) == len(priorities) == len(data.elements)
        self.require(is_even, "needs a priority and data for each function")

    def verify_symbols(self, lookup: Callable[[str], ir.Op | None]) -> None:
        for _, name in self.entries:
            is_function = isinstance(lookup(name), Func)
            self.require(is_function, f"refers to @{name}, which is not an LLVM function")


_NAMES, _PRIORITIES = kinds.array_of(kinds.FLAT_SYMBOL_REF), kinds.array_of(kinds.I32)
_REST = "`,` `priorities` `=` $priorities `,` `data` `=` $data attr-dict"


class GlobalCtors(Structors, name="llvm.mlir.global_ctors"):
    """Functions that run when the program is loaded, from the lowest priority up."""

    ctors, priorities, data = Prop(_NAMES), Prop(_PRIORITIES), Prop(_ARRAY)
    syntax = f"`ctors` `=` $ctors {_REST}"


class GlobalDtors(Structors, name="llvm.mlir.global_dtors"):
    """Functions that run when the program ends, from the highest priority down."""

    dtors, priorities, data = Prop(_NAMES), Prop(_PRIORITIES), Prop(_ARRAY)
    syntax = f"`dtors` `=` $dtors {_REST}"
