"""Attributes that hold the elements of a tensor or a vector."""

from collections.abc import Iterable, Sequence
from typing import Any

from lamina.ir.attributes import (
    ArrayAttr,
    FloatAttr,
    IntegerAttr,
    TypedAttr,
    number_attr,
    spell_number,
)
from lamina.ir.base import Attribute, Show, Type, quote
from lamina.ir.errors import Error, Refusal
from lamina.ir.shaped import ShapedType
from lamina.ir.types import I1, ComplexType, FloatType, IntegralType

#: Longer lists of elements are printed as a hex string.
_MAX_SPELLED = 100
#: Of a splat or a `sparse<...>` literal, where each of its elements has to be stored.
_MAX_EXPANDED_BYTES = 2**27
#: From this size on, a `dense` constant is kept beside the code.
_MIN_BULK_BYTES = 4096


def number_type(element: Type) -> IntegralType | FloatType:
    """The type of an element, or of each half of a complex one."""
    part = element.element_type if isinstance(element, ComplexType) else element
    if not isinstance(part, IntegralType | FloatType):
        raise TypeError(f"{element} is not a number type")
    return part


def storage_bytes(element: Type) -> int:
    """The bytes that one element takes in `DenseAttr.data`."""
    return (number_type(element).bits + 7) // 8 * (2 if isinstance(element, ComplexType) else 1)


def require_expandable(type: ShapedType) -> None:
    if type.element_count * storage_bytes(type.element_type) > _MAX_EXPANDED_BYTES:
        limit = f"{_MAX_EXPANDED_BYTES >> 20} MiB"
        raise Refusal(f"a constant of {type} would expand past the limit of {limit}")


class ElementsAttr(TypedAttr):
    is_bulky = True
    type: ShapedType

    def dense(self) -> "DenseAttr":
        """The same elements, each stored. Raises `Error` where they are not to be had."""
        raise NotImplementedError

    def stored(self) -> bytes | memoryview:
        """The bytes of all elements in row-major order, without a copy where they are stored so."""
        dense = self.dense()
        if not dense.is_splat:
            return dense.data
        require_expandable(self.type)
        return dense.data * self.type.element_count


class DenseAttr(ElementsAttr):
    """Numbers in row-major order, little-endian, each in whole bytes. A splat stores one."""

    data: bytes

    @classmethod
    def normalize(cls, *parameters: Any) -> tuple[Any, ...]:
        type, data = parameters
        size = storage_bytes(type.element_type)
        is_splat = data.startswith(memoryview(data)[size:])
        return type, data[:size] if is_splat else data

    @staticmethod
    def of_bits(type: ShapedType, patterns: Iterable[int]) -> "DenseAttr":
        """From bit patterns, two to a complex element."""
        bits = number_type(type.element_type).bits
        size, mask = (bits + 7) // 8, (1 << bits) - 1
        return DenseAttr(type, b"".join((p & mask).to_bytes(size, "little") for p in patterns))

    @staticmethod
    def of(type: ShapedType, elements: Iterable[Attribute | complex]) -> "DenseAttr":
        """From Python numbers or scalar attributes: one for each element, or one for all."""
        part = number_type(type.element_type)

        def patterns(element: Attribute | complex) -> list[int]:
            if isinstance(element, ArrayAttr):
                return [pattern for half in element.elements for pattern in patterns(half)]
            if isinstance(element, IntegerAttr | FloatAttr):
                return [element.value if isinstance(element, IntegerAttr) else element.bits]
            assert not isinstance(element, Attribute)
            halves = [element.real] if part is type.element_type else [element.real, element.imag]
            return [pattern for half in halves for pattern in patterns(number_attr(half, part))]

        return DenseAttr.of_bits(type, (p for element in elements for p in patterns(element)))

    @staticmethod
    def splat(type: ShapedType, element: Attribute | complex) -> "DenseAttr":
        return DenseAttr.of(type, [element])

    @property
    def is_splat(self) -> bool:
        return len(self.data) == storage_bytes(self.type.element_type)

    @property
    def splat_value(self) -> Attribute | None:
        return self.element(0) if self.is_splat else None

    def element(self, index: int) -> Attribute:
        """The element at a row-major position. A complex one is an array of its two halves."""
        size = storage_bytes(self.type.element_type)
        start = 0 if self.is_splat else index * size
        part = number_type(self.type.element_type)
        halves = tuple(
            FloatAttr(bits, part) if isinstance(part, FloatType) else IntegerAttr(bits, part)
            for bits in self._patterns(self.data[start : start + size])
        )
        return halves[0] if len(halves) == 1 else ArrayAttr(halves)

    def elements(self) -> list[Attribute]:
        """Every element, a splat's too: mind the size."""
        if self.is_splat:
            require_expandable(self.type)
        return [self.element(index) for index in range(self.type.element_count)]

    def values(self) -> list[Any]:
        """Every element as a Python number, a splat's too: mind the size."""
        part = number_type(self.type.element_type)
        decode = part.format.decode if isinstance(part, FloatType) else part.wrap
        numbers: list[Any] = [decode(bits) for bits in self._patterns(self.data)]
        if part is not self.type.element_type:
            numbers = list(map(complex, numbers[::2], numbers[1::2]))
        if not self.is_splat:
            return numbers
        require_expandable(self.type)
        return numbers * self.type.element_count

    def _patterns(self, data: bytes) -> list[int]:
        size = storage_bytes(number_type(self.type.element_type))
        if not size:
            return [0]
        return [int.from_bytes(data[i : i + size], "little") for i in range(0, len(data), size)]

    def dense(self) -> "DenseAttr":
        return self

    def elements_text(self, allow_hex: bool = True) -> str:
        element = self.type.element_type
        if allow_hex and not self.is_splat and self.type.element_count > _MAX_SPELLED:
            data = pack_bits(self.data) if element is I1 else self.data
            return f'"0x{data.hex().upper()}"'
        part = number_type(element)
        words = [spell_number(bits, part) for bits in self._patterns(self.data)]
        if part is not element:
            words = [f"({a},{b})" for a, b in zip(words[::2], words[1::2], strict=True)]
        return words[0] if self.is_splat else _nest(words, self.type.shape)

    def literal(self, show: Show) -> str:
        return f"dense<{self.elements_text()}>"


class DenseStringsAttr(ElementsAttr):
    """Elements of a type that is not a number. A splat stores one."""

    strings: tuple[str, ...]

    @classmethod
    def normalize(cls, *parameters: Any) -> tuple[Any, ...]:
        type, strings = parameters
        return type, strings[:1] if len(set(strings)) == 1 else strings

    def dense(self) -> DenseAttr:
        raise Error(f"the elements of this {self.type} are strings, not numbers")

    def elements_text(self) -> str:
        words = [quote(string) for string in self.strings]
        return words[0] if len(words) == 1 else _nest(words, self.type.shape)

    def literal(self, show: Show) -> str:
        return f"dense<{self.elements_text()}>"


class SparseAttr(ElementsAttr):
    """Values at listed coordinates, and zeros elsewhere."""

    indices: DenseAttr
    values: DenseAttr | DenseStringsAttr

    def dense(self) -> DenseAttr:
        values, coordinates = self.values.dense(), self.indices.values()
        require_expandable(self.type)
        size, rank = storage_bytes(self.type.element_type), self.type.rank
        data = bytearray(size * self.type.element_count)
        for entry in reversed(range(values.type.element_count)):
            index = 0
            for extent, at in zip(self.type.shape, coordinates[entry * rank :][:rank], strict=True):
                index = index * extent + at
            start = 0 if values.is_splat else entry * size
            data[index * size : (index + 1) * size] = values.data[start : start + size]
        return DenseAttr(self.type, bytes(data))

    def literal(self, show: Show) -> str:
        if not self.indices.type.element_count:
            return "sparse<>"
        return (
            f"sparse<{self.indices.elements_text(allow_hex=False)}, {self.values.elements_text()}>"
        )


class Resource:
    """A named blob. A file gives its data after the IR that refers to it, or not at all."""

    def __init__(
        self, name: str, data: bytes | memoryview | None = None, alignment: int = 1
    ) -> None:
        self.name = name
        self.data = data
        self.alignment = alignment

    def read(self) -> bytes | memoryview | None:
        """A subclass may compute the data only now."""
        return self.data


class DenseResourceAttr(ElementsAttr):
    resource: Resource

    def dense(self) -> DenseAttr:
        return DenseAttr(self.type, bytes(self.stored()))

    def stored(self) -> bytes | memoryview:
        name, data = self.resource.name, self.resource.read()
        if data is None:
            raise Error(f"the file holds no data for the resource '{name}'")
        needed = storage_bytes(self.type.element_type) * self.type.element_count
        if len(data) != needed:
            raise Error(
                f"the resource '{name}' has {len(data)} bytes, but {self.type} needs {needed}"
            )
        return data

    def literal(self, show: Show) -> str:
        return f"dense_resource<{show.resource(self.resource)}>"


def is_bulk_data(value: Attribute | None) -> bool:
    """Whether a constant is data to keep beside the code, as a model's weights are."""
    if isinstance(value, DenseAttr):
        return len(value.data) >= _MIN_BULK_BYTES
    return isinstance(value, DenseResourceAttr)


def pack_bits(flags: bytes) -> bytes:
    """`i1` elements as a hex string holds them: eight to a byte, the first in the lowest bit."""
    digits = flags.translate(bytes.maketrans(b"\0\1", b"01"))[::-1]
    return int(digits, 2).to_bytes((len(flags) + 7) // 8, "little")


def unpack_bits(packed: bytes, count: int) -> bytes:
    digits = f"{int.from_bytes(packed, 'little'):0{count}b}"[::-1][:count]
    return digits.encode().translate(bytes.maketrans(b"01", b"\0\1"))


def _nest(words: list[str], shape: Sequence[int]) -> str:
    if not words:
        return ""
    for size in reversed(shape):
        words = [f"[{', '.join(words[i : i + size])}]" for i in range(0, len(words), size)]
    return words[0]
