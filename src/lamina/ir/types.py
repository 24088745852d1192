"""The builtin types that have no shape."""

from collections.abc import Sequence
from functools import cached_property
from typing import ClassVar, Literal

from lamina.ir.base import Show, Type
from lamina.ir.floats import FORMATS, FloatFormat


class NoneType(Type):
    def text(self, show: Show) -> str:
        return "none"


class IntegralType(Type):
    """An integer type or `index`."""

    @property
    def bits(self) -> int:
        raise NotImplementedError

    def unsigned(self, value: int) -> int:
        """The low bits of `value`, read as an unsigned number."""
        return value & ((1 << self.bits) - 1)

    def signed(self, value: int) -> int:
        """The low bits of `value`, read in two's complement."""
        half = (size := 1 << self.bits) >> 1
        return ((value + half) & (size - 1)) - half

    def wrap(self, value: int) -> int:
        """The form that constants take: signed, except for `i1` and the unsigned types."""
        return self.signed(value)


class IndexType(IntegralType):
    bits: ClassVar[int] = 64

    def text(self, show: Show) -> str:
        return "index"


class IntegerType(IntegralType):
    width: int
    sign: Literal["", "s", "u"] = ""

    @property
    def bits(self) -> int:
        return self.width

    def wrap(self, value: int) -> int:
        return self.unsigned(value) if self.sign == "u" or self is I1 else self.signed(value)

    def text(self, show: Show) -> str:
        return f"{self.sign}i{self.width}"


class FloatType(Type):
    name: str

    @cached_property
    def format(self) -> FloatFormat:
        return FORMATS[self.name]

    @property
    def bits(self) -> int:
        return self.format.width

    def text(self, show: Show) -> str:
        return self.name


class ComplexType(Type):
    element_type: Type

    def text(self, show: Show) -> str:
        return f"complex<{show(self.element_type)}>"


class TupleType(Type):
    types: tuple[Type, ...]

    def text(self, show: Show) -> str:
        return f"tuple<{show.list(self.types)}>"

    def alias(self) -> str | None:
        return "tuple" if len(self.types) > 16 else None


class FunctionType(Type):
    inputs: tuple[Type, ...]
    results: tuple[Type, ...]

    def text(self, show: Show) -> str:
        return f"({show.list(self.inputs)}) -> {result_types_text(self.results, show)}"


class OpaqueType(Type):
    """A type of a dialect that is not registered, kept as it was written."""

    spelling: str

    def text(self, show: Show) -> str:
        return self.spelling


def result_types_text(types: Sequence[Type], show: Show) -> str:
    """What follows an arrow: in parentheses unless it is one type that cannot be misread."""
    if len(types) == 1 and not isinstance(types[0], FunctionType):
        return show(types[0])
    return f"({show.list(types)})"


def bit_width(type: Type) -> int:
    """The width of a number: an integer, an index, a float or a complex."""
    if isinstance(type, ComplexType):
        return 2 * bit_width(type.element_type)
    if isinstance(type, IntegralType | FloatType):
        return type.bits
    raise TypeError(f"{type} has no bit width")


def bytes_in_memory(type: Type) -> int:
    """Of a number in a buffer: a power of two."""
    if isinstance(type, ComplexType):
        return 2 * bytes_in_memory(type.element_type)
    return 1 << (max(1, (bit_width(type) + 7) // 8) - 1).bit_length()


NONE = NoneType()
INDEX = IndexType()
I1, I8, I16, I32, I64 = (IntegerType(width) for width in (1, 8, 16, 32, 64))
F16, BF16, F32, F64 = (FloatType(name) for name in ("f16", "bf16", "f32", "f64"))
