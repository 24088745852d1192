"""The text of a shader as it is written. Each value is a list of scalar expressions: its lanes.

An integer of any width is the u32 or u64 of its bits, with zeros above them, and so is a float that
WGSL lacks. A vector or a complex number has the lanes of its parts. For a memref, see `View`.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import count
from typing import Any, TypeVar

from lamina import ir
from lamina.runtime.gpu.vulkan.shaders import Message
from lamina.runtime.gpu.vulkan.storage import Storages

Lanes = Sequence[str]
#: Translates an op, and returns the concatenated lanes of its results. Each must be a name or a
#: literal.
Translation = Callable[[Any, "Writer"], Lanes | None]
TranslationT = TypeVar("TranslationT", bound=Translation)
_TRANSLATIONS: dict[type, Translation] = {}


def translates(*classes: type) -> Callable[[TranslationT], TranslationT]:
    def register(function: TranslationT) -> TranslationT:
        _TRANSLATIONS.update(dict.fromkeys(classes, function))
        return function

    return register


def literal(number: int, bits: int = 32) -> str:
    return f"{number % (1 << bits)}{'u' if bits <= 32 else 'lu'}"


class Writer:
    def __init__(self, index_bits: int) -> None:
        self.index_bits = index_bits
        self.lines: list[str] = []
        self.lanes: dict[ir.Value, Lanes] = {}
        self.storages = Storages()
        self.messages: list[Message] = []
        self.has_loops = False
        self._numbers, self._depth = count(), 1

    def __getitem__(self, value: ir.Value) -> Lanes:
        return self.lanes[value]

    def one(self, value: ir.Value) -> str:
        (lane,) = self.lanes[value]
        return lane

    def all(self, values: Iterable[ir.Value]) -> list[str]:
        return [lane for value in values for lane in self.lanes[value]]

    def bits(self, type: ir.Type) -> int:
        """Return the bit width of a scalar type, or of a type's elements."""
        element = ir.element_type(type)
        return self.index_bits if element is ir.INDEX else ir.bit_width(element)

    def parts(self, type: ir.Type) -> list[ir.Type]:
        """Return the scalar type of each lane of a value."""
        match type:
            case ir.IntegralType() | ir.FloatType() if 0 < type.bits <= 64:
                return [type]
            case ir.ComplexType():
                return self.parts(type.element_type) * 2
            case ir.VectorType() if not type.is_scalable:
                return self.parts(type.element_type) * math.prod(type.shape)
            case ir.MemRefType() if type.strided is not None:
                return [ir.I32] * (3 + 2 * type.rank)
        raise ir.Refusal(f"it has no values of type {type}")

    def spell(self, part: ir.Type) -> str:
        if part in (ir.F32, ir.F64):
            return str(part)
        return "u32" if self.bits(part) <= 32 else "u64"

    def line(self, text: str) -> None:
        self.lines.append("  " * self._depth + text)

    @contextmanager
    def block(self, head: str) -> Iterator[None]:
        self.has_loops |= head == "loop"
        self.line(head + " {")
        self._depth += 1
        yield
        self._depth -= 1
        self.line("}")

    def let(self, expression: str) -> str:
        name = f"v{next(self._numbers)}"
        self.line(f"let {name} = {expression};")
        return name

    def lets(self, expressions: Iterable[str]) -> list[str]:
        return list(map(self.let, expressions))

    def variables(self, types: Iterable[ir.Type], first: Lanes | None = None) -> list[str]:
        parts = [part for type in types for part in self.parts(type)]
        names = [f"v{next(self._numbers)}" for _ in parts]
        starts = [f"{self.spell(part)}()" for part in parts] if first is None else first
        for name, start in zip(names, starts, strict=True):
            self.line(f"var {name} = {start};")
        return names

    def assign(self, variables: Lanes, lanes: Lanes) -> None:
        for variable, lane in zip(variables, lanes, strict=True):
            self.line(f"{variable} = {lane};")

    def bind(self, values: Iterable[ir.Value], lanes: Iterable[str]) -> None:
        rest = iter(lanes)
        for value in values:
            self.lanes[value] = [next(rest) for _ in self.parts(value.type)]

    def write(self, ops: Iterable[ir.Op]) -> None:
        for op in ops:
            translate = next(filter(None, map(_TRANSLATIONS.get, type(op).__mro__)), None)
            try:
                if translate is None:
                    raise ir.Refusal("shaders have nothing like it")
                self.bind(op.results, translate(op, self) or ())
            except ir.Refusal as refusal:
                raise unsupported(op, refusal.message) from None


def unsupported(op: ir.Op, reason: str) -> ir.Error:
    return ir.Error(f"Vulkan cannot run this '{op.name}': {reason}", op.loc)
