"""The builtin attributes, apart from those that hold a tensor's elements."""

from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Any

from lamina.ir.base import Attribute, Show, Type, name_or_string, quote
from lamina.ir.types import F64, I1, I64, FloatType, IntegralType

#: Python refuses to spell much longer integers in decimal.
_MAX_DECIMAL_BITS = 14_000


class UnitAttr(Attribute):
    def text(self, show: Show) -> str:
        return "unit"


class TypedAttr(Attribute):
    """An attribute that has a `type`, written after a colon."""

    def literal(self, show: Show) -> str:
        """The spelling without the type."""
        raise NotImplementedError

    @property
    def value_type(self) -> Type:
        type: Type = vars(self)["type"]
        return type

    def text(self, show: Show) -> str:
        return f"{self.literal(show)} : {show(self.value_type)}"


class IntegerAttr(TypedAttr):
    """An integer or index constant. `value` is wrapped as `IntegralType.wrap` says."""

    value: int
    type: IntegralType = I64

    @classmethod
    def normalize(cls, *parameters: Any) -> tuple[Any, ...]:
        value, type = parameters
        return type.wrap(int(value)), type

    def literal(self, show: Show) -> str:
        return spell_number(self.value, self.type)

    def text(self, show: Show) -> str:
        return self.literal(show) if self.type is I1 else super().text(show)

    def element_text(self, show: Show) -> str:
        return self.literal(show) if self.type is I64 else self.text(show)


class FloatAttr(TypedAttr):
    """A float constant, held as its bit pattern so that NaNs and the zeros stay distinct."""

    bits: int
    type: FloatType

    @staticmethod
    def of(value: float, type: FloatType = F64) -> "FloatAttr":
        return FloatAttr(type.format.encode(value), type)

    @cached_property
    def value(self) -> float:
        return self.type.format.decode(self.bits)

    def literal(self, show: Show) -> str:
        return self.type.format.spell(self.bits)

    def element_text(self, show: Show) -> str:
        literal = self.literal(show)
        return literal if self.type is F64 and not literal.startswith("0x") else self.text(show)


class StringAttr(Attribute):
    value: str
    type: Type | None = None

    def text(self, show: Show) -> str:
        return quote(self.value) + (f" : {show(self.type)}" if self.type else "")


class TypeAttr(Attribute):
    value: Type

    def text(self, show: Show) -> str:
        return show(self.value)


class ArrayAttr(Attribute):
    elements: tuple[Attribute, ...]

    def text(self, show: Show) -> str:
        return f"[{', '.join(element.element_text(show) for element in self.elements)}]"


class DictAttr(Attribute):
    #: Sorted by name. Build one with `of`.
    entries: tuple[tuple[str, Attribute], ...]

    @staticmethod
    def of(entries: Mapping[str, Attribute]) -> "DictAttr":
        return DictAttr(tuple(sorted(entries.items())))

    @cached_property
    def mapping(self) -> Mapping[str, Attribute]:
        return dict(self.entries)

    def text(self, show: Show) -> str:
        return entries_text(self.entries, show)


class SymbolRefAttr(Attribute):
    root: str
    nested: tuple[str, ...] = ()

    def text(self, show: Show) -> str:
        return "::".join(f"@{name_or_string(name)}" for name in (self.root, *self.nested))


class DenseArrayAttr(Attribute):
    """`array<i64: 1, 2>`. Floats are held as bit patterns."""

    values: tuple[int, ...]
    element_type: IntegralType | FloatType = I64

    def elements_text(self) -> str:
        return ", ".join(spell_number(value, self.element_type) for value in self.values)

    def text(self, show: Show) -> str:
        return f"array<{self.element_type}{': ' if self.values else ''}{self.elements_text()}>"


class DistinctAttr(Attribute):
    """An attribute that equals no other, whatever it refers to."""

    is_bulky = True
    identity: object
    referenced: Attribute

    def text(self, show: Show) -> str:
        referenced = "" if self.referenced is UNIT else show(self.referenced)
        return f"distinct[{show.number(self.identity)}]<{referenced}>"

    def alias(self) -> str | None:
        return None if self.referenced is UNIT else "distinct"


class OpaqueAttr(Attribute):
    """An attribute of a dialect that is not registered, kept as it was written."""

    spelling: str
    type: Type | None = None

    def text(self, show: Show) -> str:
        return self.spelling + (f" : {show(self.type)}" if self.type else "")


UNIT = UnitAttr()
TRUE, FALSE = IntegerAttr(1, I1), IntegerAttr(0, I1)


def number_attr(value: float, type: Type) -> IntegerAttr | FloatAttr:
    """The constant of an integer, index or float type."""
    if isinstance(type, FloatType):
        return FloatAttr.of(value, type)
    if isinstance(type, IntegralType):
        return IntegerAttr(int(value), type)
    raise TypeError(f"{type} is not a number type")


def spell_number(bits: int, type: IntegralType | FloatType) -> str:
    if isinstance(type, FloatType):
        return type.format.spell(bits)
    if type is I1:
        return "true" if bits & 1 else "false"
    value = type.wrap(bits)
    return str(value) if value.bit_length() < _MAX_DECIMAL_BITS else f"{value:#x}"


def entries_text(entries: Iterable[tuple[str, Attribute]], show: Show) -> str:
    items = (name_or_string(k) + ("" if v is UNIT else f" = {show(v)}") for k, v in entries)
    return f"{{{', '.join(items)}}}"
