"""Constants, and the parts of aggregates and vectors."""

from typing import Self

from lamina import ir
from lamina.dialects.llvm import types
from lamina.spec import INTEGER, ConstantLike, Derived, Operand, Prop, Pure, Result, Same, kinds

_AGGREGATE, _VECTOR = Same(types.AGGREGATE), Same(types.VECTOR)


def attribute_fits(value: ir.Attribute, type: ir.Type) -> bool:
    """Whether the attribute can be read as a constant of the LLVM type."""
    match value:
        case ir.IntegerAttr():
            return isinstance(type, ir.IntegerType)
        case ir.FloatAttr():
            return type in (value.type, ir.IntegerType(value.type.bits))
        case ir.StringAttr():
            return type is string_type(value.value)
        case ir.ArrayAttr(elements=parts) if isinstance(type, types.StructType):
            fields = type.fields
            return len(parts) == len(fields) and all(map(attribute_fits, parts, fields))
        case ir.ArrayAttr(elements=parts) if isinstance(type, types.ArrayType):
            element = type.element_type
            return len(parts) == type.size and all(attribute_fits(p, element) for p in parts)
        case ir.ElementsAttr():
            count = 1
            while isinstance(type, types.ArrayType):
                count, type = count * type.size, type.element_type
            if isinstance(type, ir.VectorType):
                count, type = count * type.element_count, type.element_type
            return count == value.type.element_count and _holds(type, value.type.element_type)
    return False


def _holds(type: ir.Type, number: ir.Type) -> bool:
    if isinstance(number, ir.ComplexType):
        halves = type.fields if isinstance(type, types.StructType) else ()
        return len(halves) == 2 and all(_holds(half, number.element_type) for half in halves)
    is_number = isinstance(number, ir.IntegralType | ir.FloatType)
    return is_number and type in (number, ir.IntegerType(ir.bit_width(number)))


def string_type(string: str) -> types.ArrayType:
    return types.ArrayType(len(string.encode(errors="surrogateescape")), ir.I8)


class Constant(ConstantLike, name="llvm.mlir.constant"):
    """A number, a string, or an aggregate or vector of numbers."""

    value, result = Prop(kinds.ANY), Result(types.VALUE)
    syntax = "`(` $value `)` attr-dict `:` type($result)"

    @property
    def constant(self) -> ir.Attribute:
        return self.value

    @classmethod
    def holding(cls, attribute: ir.Attribute, type: ir.Type) -> Self | None:
        return cls(attribute, type) if attribute_fits(attribute, type) else None

    def verify(self) -> None:
        fits = attribute_fits(self.value, self.result.type)
        self.require(fits, f"has a value that does not fit the type {self.result.type}")


class _Filler(Pure):
    result = Result(types.VALUE)
    syntax = "attr-dict `:` type($result)"


class Undef(_Filler, name="llvm.mlir.undef"):
    """Arbitrary bits."""


class Poison(_Filler, name="llvm.mlir.poison"):
    """A value on which the program must not depend."""


class Zero(_Filler, name="llvm.mlir.zero"):
    """All bits clear. For a pointer, null."""


class ExtractValue(Pure, name="llvm.extractvalue"):
    """A member of an array or a struct."""

    container, position = Operand(types.AGGREGATE), Prop(kinds.I64_ARRAY)
    result = Result(Derived(types.member_type, "container", "position"))
    syntax = "$container `` $position attr-dict `:` type($container) ` `"


class InsertValue(Pure, name="llvm.insertvalue"):
    """An array or a struct with one member replaced."""

    container = Operand(_AGGREGATE)
    value = Operand(Derived(types.member_type, "container", "position"))
    position, result = Prop(kinds.I64_ARRAY), Result(_AGGREGATE)
    syntax = "$value `,` $container `` $position attr-dict `:` type($container) ` `"


class ExtractElement(Pure, name="llvm.extractelement"):
    """One lane of a vector."""

    vector, position = Operand(types.VECTOR), Operand(INTEGER)
    result = Result(Derived(ir.element_type, "vector"))
    syntax = "$vector `[` $position `:` type($position) `]` attr-dict `:` type($vector)"


class InsertElement(Pure, name="llvm.insertelement"):
    """A vector with one lane replaced."""

    vector, value = Operand(_VECTOR), Operand(Derived(ir.element_type, "vector"))
    position, result = Operand(INTEGER), Result(_VECTOR)
    syntax = "$value `,` $vector `[` $position `:` type($position) `]` attr-dict `:` type($vector)"


class ShuffleVector(Pure, name="llvm.shufflevector"):
    """Lanes picked from two vectors laid end to end. -1 picks poison."""

    first, second, mask = Operand(_VECTOR), Operand(_VECTOR), Prop(kinds.I32_ARRAY)
    result = Result(Derived(lambda type, mask: type.with_shape([len(mask)]), "first", "mask"))
    syntax = "$first `,` $second $mask attr-dict `:` type($first) ` `"

    def verify(self) -> None:
        type = self.first.type
        assert isinstance(type, ir.VectorType)
        lanes = range(1) if type.is_scalable else range(-1, 2 * type.element_count)
        self.require(self.mask and all(i in lanes for i in self.mask), "picks a lane that it lacks")
