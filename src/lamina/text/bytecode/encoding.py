"""The numbers, sections and codes that bytecode is made of."""

from collections.abc import Callable
from enum import IntEnum, IntFlag
from typing import TypeVar

from lamina import ir
from lamina.ir.location import FileLoc

T = TypeVar("T")
VERSION = 6
PADDING = b"\xcb"

Section = IntEnum(
    "Section",
    "STRINGS DIALECTS TERMS TERM_SIZES IR RESOURCES RESOURCE_SIZES DIALECT_VERSIONS PROPERTIES",
    start=0,
)
#: The parts that an op has.
Has = IntFlag("Has", "ATTRS RESULTS OPERANDS SUCCESSORS REGIONS USE_ORDERS PROPERTIES")
AttrCode = IntEnum(
    "AttrCode",
    "ARRAY DICT STRING TYPED_STRING FLAT_SYMBOL SYMBOL TYPE UNIT INTEGER FLOAT CALL_SITE FILE FUSED"
    " FUSED_WITH_METADATA NAME UNKNOWN RESOURCE DENSE_ARRAY DENSE STRINGS SPARSE DISTINCT RANGE",
    start=0,
)
TypeCode = IntEnum(
    "TypeCode",
    "INTEGER INDEX FUNCTION BF16 F16 F32 F64 F80 F128 COMPLEX MEMREF MEMREF_IN_SPACE NONE TENSOR"
    " ENCODED_TENSOR TUPLE UNRANKED_MEMREF UNRANKED_MEMREF_IN_SPACE UNRANKED_TENSOR VECTOR"
    " SCALABLE",
    start=0,
)


def varint(number: int) -> bytes:
    """The count of low zero bits in the first byte is that of the bytes that follow."""
    size = max(1, (number.bit_length() + 6) // 7)
    if size > 8:
        return b"\0" + number.to_bytes(8, "little")
    return ((number << 1 | 1) << size - 1).to_bytes(size, "little")


def varints(*numbers: int) -> bytes:
    return b"".join(map(varint, numbers))


class Cursor:
    """Reads one part of a file. Nothing that it is told to read may pass that part's end."""

    def __init__(self, data: memoryview, name: str, start: int, end: int) -> None:
        self._data, self._name, self.position, self._end = data, name, start, end

    def error(self, problem: str) -> ir.Error:
        message = f"this bytecode is damaged at byte {self.position}: {problem}"
        return ir.Error(message, FileLoc(self._name, 0, 0))

    @property
    def remaining(self) -> int:
        return self._end - self.position

    def copy(self) -> "Cursor":
        return Cursor(self._data, self._name, self.position, self._end)

    def part(self, size: int) -> "Cursor":
        if size > self.remaining:
            raise self.error(f"{size} bytes are needed, but {self.remaining} are left")
        self.position += size
        return Cursor(self._data, self._name, self.position - size, self.position)

    def take(self, size: int) -> memoryview:
        return self._data[self.part(size).position : self.position]

    def byte(self) -> int:
        if self.position >= self._end:
            raise self.error("it ends too early")
        self.position += 1
        return self._data[self.position - 1]

    def number(self) -> int:
        if (first := self.byte()) & 1:
            return first >> 1
        size = (first & -first).bit_length() if first else 9
        rest = int.from_bytes(self.take(size - 1), "little")
        return (rest << 8 | first) >> size if first else rest

    def signed(self) -> int:
        number = self.number()
        return (number >> 1) ^ -(number & 1)

    def flagged(self) -> tuple[int, bool]:
        number = self.number()
        return number >> 1, bool(number & 1)

    def bits(self, width: int) -> int:
        """Read the bits of an integer or a float."""
        if width <= 64:
            return self.byte() if width <= 8 else self.signed() % 2**64
        words = (word.to_bytes(8, "little", signed=True) for word in self.counted(self.signed))
        return int.from_bytes(b"".join(words), "little")

    def repeat(self, count: int, read: Callable[[], T]) -> list[T]:
        """Each item takes a byte at least."""
        if count > self.remaining:
            raise self.error(f"{count} items are announced, but {self.remaining} bytes are left")
        return [read() for _ in range(count)]

    def counted(self, read: Callable[[], T]) -> list[T]:
        return self.repeat(self.number(), read)

    def index(self, number: int, count: int, what: str) -> int:
        if number >= count:
            raise self.error(f"there is no {what} {number}")
        return number

    def align(self, alignment: int) -> None:
        if alignment.bit_count() != 1 or alignment >= 2**32:
            raise self.error(f"{alignment} is no alignment")
        self.part(-self.position % alignment)

    def section(self) -> tuple[int, "Cursor"]:
        head, size = self.byte(), self.number()
        if head & 0x80:
            self.align(self.number())
        return head & 0x7F, self.part(size)
