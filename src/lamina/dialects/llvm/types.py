"""LLVM's own types, and which builtin types it shares."""

from collections.abc import Sequence
from typing import Self

from lamina import ir
from lamina.spec import INTEGER, Constraint, instance_of, registry
from lamina.text import AttributeParser, DialectType

#: The float types that LLVM computes with, and its names for them.
FLOAT_NAMES = {
    "f16": "half",
    "bf16": "bfloat",
    "f32": "float",
    "f64": "double",
    "f80": "x86_fp80",
    "f128": "fp128",
}


class LLVMType(DialectType):
    """Inside another of its kind, this is written without `!llvm.`."""


def _parse_inner(p: AttributeParser, *also: type[ir.Type]) -> ir.Type:
    offset, cls = p.offset, registry.find_term(f"!llvm.{p.token}")
    if cls:
        p.advance()
    inner: ir.Type = p.nested(lambda: p.term_body(cls)) if cls else p.type()
    if not (is_value_type(inner) or isinstance(inner, also)):
        raise p.error(f"{inner} cannot be part of this LLVM type", offset)
    return inner


def _inner_text(type: ir.Type, show: ir.Show) -> str:
    return show(type).removeprefix("!llvm.")


class VoidType(LLVMType, name="llvm.void"):
    pass


class PointerType(LLVMType, name="llvm.ptr"):
    address_space: int = 0

    @classmethod
    def parse_body(cls, p: AttributeParser) -> Self:
        if not p.accept("<"):
            return cls()
        offset, space = p.offset, p.integer()
        if not 0 <= space < 2**24:
            raise p.error("an address space is a number of 24 bits", offset)
        p.expect(">")
        return cls(space)

    def body(self, show: ir.Show) -> str:
        return f"<{self.address_space}>" if self.address_space else ""


class ArrayType(LLVMType, name="llvm.array"):
    size: int
    element_type: ir.Type

    @classmethod
    def parse_body(cls, p: AttributeParser) -> Self:
        p.expect("<")
        offset, size = p.offset, p.integer()
        if size < 0 or p.token[:1] != "x":
            raise p.error("expected an array's size, then 'x'", offset)
        p.seek(p.offset + 1)
        element = _parse_inner(p)
        p.expect(">")
        return cls(size, element)

    def body(self, show: ir.Show) -> str:
        return f"<{self.size} x {_inner_text(self.element_type, show)}>"


class StructType(LLVMType, name="llvm.struct"):
    fields: tuple[ir.Type, ...]
    is_packed: bool = False
    identifier: str | None = None

    @classmethod
    def parse_body(cls, p: AttributeParser) -> Self:
        p.expect("<")
        identifier = p.string() if p.at_string else None
        p.expect(*"," * (identifier is not None))
        is_packed, fields = p.accept("packed"), p.delimited("(", lambda: _parse_inner(p))
        p.expect(">")
        return cls(tuple(fields), is_packed, identifier)

    def body(self, show: ir.Show) -> str:
        identifier = "" if self.identifier is None else f"{ir.quote(self.identifier)}, "
        fields = ", ".join(_inner_text(field, show) for field in self.fields)
        return f"<{identifier}{'packed ' * self.is_packed}({fields})>"


class FunctionType(LLVMType, name="llvm.func"):
    result: ir.Type
    inputs: tuple[ir.Type, ...]
    is_variadic: bool = False

    @property
    def results(self) -> tuple[ir.Type, ...]:
        return () if self.result is VOID else (self.result,)

    @classmethod
    def parse_body(cls, p: AttributeParser) -> Self:
        p.expect("<")
        result, offset = _parse_inner(p, VoidType), p.offset
        inputs = p.delimited("(", lambda: None if p.accept("...") else _parse_inner(p))
        if None in inputs[:-1]:
            raise p.error("'...' must come last", offset)
        p.expect(">")
        return cls(result, tuple(filter(None, inputs)), None in inputs)

    def body(self, show: ir.Show) -> str:
        inputs = [_inner_text(input, show) for input in self.inputs] + ["..."] * self.is_variadic
        return f"<{_inner_text(self.result, show)} ({', '.join(inputs)})>"


VOID, PTR = VoidType(), PointerType()


def is_value_type(type: ir.Type) -> bool:
    """Whether an LLVM value can have the type."""
    if isinstance(type, ir.VectorType):
        return type.rank == 1 and SCALAR.accepts(type.element_type)
    return isinstance(type, ArrayType | StructType) or SCALAR.accepts(type)


def member_type(aggregate: ir.Type, position: Sequence[int]) -> ir.Type:
    """The type at a path of indices into nested arrays and structs."""
    for index in position:
        if isinstance(aggregate, ArrayType) and 0 <= index < aggregate.size:
            aggregate = aggregate.element_type
        elif isinstance(aggregate, StructType) and 0 <= index < len(aggregate.fields):
            aggregate = aggregate.fields[index]
        else:
            raise ir.Error(f"{aggregate} has no member {index}")
    return aggregate


def array_of(shape: Sequence[int], element: ir.Type) -> ir.Type:
    """Nested arrays, or for an empty shape the element itself."""
    for size in reversed(shape):
        element = ArrayType(size, element)
    return element


def scalar_or_vector(scalar: Constraint) -> Constraint:
    return Constraint(
        f"{scalar.description}, or a 1-D vector of that",
        lambda type: is_value_type(type) and scalar.accepts(ir.element_type(type)),
    )


POINTER = instance_of("an LLVM pointer", PointerType)
FLOAT = Constraint(
    "a float that LLVM has", lambda t: isinstance(t, ir.FloatType) and t.name in FLOAT_NAMES
)
SCALAR = INTEGER | FLOAT | POINTER
VALUE = Constraint("a type that LLVM has", is_value_type)
VECTOR = VALUE.where("a 1-D vector that LLVM has", lambda type: isinstance(type, ir.VectorType))
AGGREGATE = instance_of("an LLVM array or struct", ArrayType, StructType)
INTEGERS, FLOATS, POINTERS, SCALARS = map(scalar_or_vector, (INTEGER, FLOAT, POINTER, SCALAR))
BOOLS = scalar_or_vector(Constraint("i1", lambda type: type is ir.I1))
