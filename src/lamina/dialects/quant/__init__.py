"""The types of the quant dialect: integers that stand for real numbers."""

import math
import re
from typing import Any, Self

from lamina import ir
from lamina.text import AttributeParser, DialectType

#: A scale and a zero point, or tuples of those, nested once for each dimension.
Parameters = tuple[Any, ...]


def full_range(storage: ir.IntegerType) -> tuple[int, int]:
    low = 0 if storage.sign == "u" else -(1 << storage.width >> 1)
    return low, low + (1 << storage.width) - 1


def _parse_storage(p: AttributeParser) -> tuple[ir.IntegerType, tuple[int, int]]:
    found = re.fullmatch(r"(i|si|u|ui)(\d{1,2})", p.token)
    if not found or not 0 < int(found[2]) <= 32:
        raise p.expected("a storage type of 1 to 32 bits, such as i8 or u8")
    p.advance()
    storage = ir.IntegerType(int(found[2]), "u" if found[1][0] == "u" else "")
    (least, most), offset = full_range(storage), p.offset
    if not p.accept("<"):
        return storage, (least, most)
    low = p.integer()
    p.expect(":")
    high = p.integer()
    p.expect(">")
    if not least <= low < high <= most:
        raise p.error(f"the range must lie within {least} to {most}", offset)
    return storage, (low, high)


def _parse_real(p: AttributeParser) -> float:
    if not p.at_number:
        raise p.expected("a number")
    number = p.attribute(ir.F64)
    assert isinstance(number, ir.FloatAttr)
    return number.value


def _real_text(number: float) -> str:
    return ir.FloatAttr.of(number).literal(ir.Show())


def _parse_parameters(p: AttributeParser, depth: int) -> Parameters:
    if depth:
        offset, rows = p.offset, p.nested(lambda: p.delimited("{", lambda: _parse_row(p, depth)))
        if len({*map(shape_of, rows)}) != 1:
            raise p.error("the scales must fill a tensor", offset)
        return tuple(rows)
    offset, scale = p.offset, _parse_real(p)
    if not 0 < scale < math.inf:
        raise p.error("a scale must be positive and finite", offset)
    return scale, p.integer() if p.accept(":") else 0


def _parse_row(p: AttributeParser, depth: int) -> Parameters:
    return _parse_parameters(p, depth * (depth > 1 and p.token == "{"))


def shape_of(parameters: Parameters) -> tuple[int, ...]:
    return (len(parameters), *shape_of(parameters[0])) if type(parameters[0]) is tuple else ()


def _parameters_text(parameters: Parameters, separator: str) -> str:
    if shape_of(parameters):
        return f"{{{separator.join(_parameters_text(x, separator) for x in parameters)}}}"
    scale, zero_point = parameters
    return _real_text(scale) + f":{zero_point}" * bool(zero_point)


class Quantized(DialectType):
    """It is kept in memory as `storage`, an integer type that is signless or unsigned."""

    storage: ir.IntegerType
    bounds: tuple[int, int]
    expressed: ir.Type | None

    def _head(self, show: ir.Show) -> str:
        text = f"{self.storage.sign or 'i'}{self.storage.width}"
        text += "<{}:{}>".format(*self.bounds) * (self.bounds != full_range(self.storage))
        return f"{text}:{show(self.expressed)}" if self.expressed else text


class AnyQuantized(Quantized, name="quant.any"):
    @classmethod
    def parse_body(cls, p: AttributeParser) -> Self:
        p.expect("<")
        parsed = cls(*_parse_storage(p), p.type_of(ir.FloatType) if p.accept(":") else None)
        p.expect(">")
        return parsed

    def body(self, show: ir.Show) -> str:
        return f"<{self._head(show)}>"


class Uniform(Quantized, name="quant.uniform"):
    """An integer q stands for `scale * (q - zero_point)`."""

    #: None for one scale, an axis for one at each index, or pairs of an axis and a block size.
    axes: int | tuple[tuple[int, int], ...] | None
    scales: Parameters

    @classmethod
    def parse_body(cls, p: AttributeParser) -> Self:
        def block() -> tuple[int, int]:
            axis = p.integer()
            p.expect(":")
            return axis, p.integer()

        p.expect("<")
        storage, bounds = _parse_storage(p)
        p.expect(":")
        expressed = p.type_of(ir.FloatType)
        axes: int | tuple[tuple[int, int], ...] | None = None
        if p.accept(":"):
            axes = tuple(p.delimited("{", block)) if p.token == "{" else p.integer()
        p.expect(",")
        scales = _parse_parameters(p, (axes is not None) + isinstance(axes, tuple))
        p.expect(">")
        return cls(storage, bounds, expressed, axes, scales)

    def body(self, show: ir.Show) -> str:
        axes, separator = "" if self.axes is None else f":{self.axes}", ","
        if isinstance(self.axes, tuple):
            axes, separator = f":{{{', '.join(f'{x}:{n}' for x, n in self.axes)}}}", ", "
        return f"<{self._head(show)}{axes}, {_parameters_text(self.scales, separator)}>"


class Calibrated(DialectType, name="quant.calibrated"):
    """A float whose range has been measured."""

    expressed: ir.Type
    low: float
    high: float

    @classmethod
    def parse_body(cls, p: AttributeParser) -> Self:
        p.expect("<")
        expressed = p.type_of(ir.FloatType)
        p.expect("<")
        offset, low = p.offset, _parse_real(p)
        p.expect(":")
        if not low < (high := _parse_real(p)):
            raise p.error("the range is empty", offset)
        p.expect(">", ">")
        return cls(expressed, low, high)

    def body(self, show: ir.Show) -> str:
        return f"<{show(self.expressed)}<{_real_text(self.low)}:{_real_text(self.high)}>>"


def storage_of(element: ir.Type) -> ir.Type:
    return element.storage if isinstance(element, Quantized) else element
