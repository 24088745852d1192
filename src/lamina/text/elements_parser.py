"""Numbers, and the attributes that hold many of them."""

import binascii
import re
from contextlib import suppress
from typing import NamedTuple

from lamina import ir
from lamina.ir.elements import number_type, storage_bytes, unpack_bits
from lamina.text.type_parser import TypeParser

_HEX_HEAD = re.compile(r' *("0x)')


class Literal(NamedTuple):
    """A number, `true`, `false` or a string, whose type may not be known yet."""

    text: str
    offset: int
    is_negative: bool = False
    is_string: bool = False


class ElementsLiteral(NamedTuple):
    """What `dense<...>` holds. `shape` is None for a splat or a hex string."""

    shape: tuple[int, ...] | None
    leaves: list[Literal]
    offset: int


class ElementsParser(TypeParser):
    def literal(self) -> Literal:
        offset = self.offset
        if self.at_string:
            return Literal(self.string(), offset, is_string=True)
        if word := self.accept_any(("true", "false")):
            return Literal(word, offset)
        is_negative = self.accept("-")
        return Literal(self.number_token(), offset, is_negative)

    def bits_of(self, literal: Literal, type: ir.Type) -> int:
        """An integer's value, or a float's bit pattern."""
        text, offset, is_negative, is_string = literal
        if is_string or not isinstance(type, ir.IntegralType | ir.FloatType):
            raise self.error(f"this literal cannot have the type {type}", offset)
        if text in ("true", "false"):
            if type.bits != 1:
                raise self.error(f"'{text}' has the type i1, not {type}", offset)
            return int(text == "true")
        is_hex = text[:2] == "0x"
        if isinstance(type, ir.FloatType):
            if "." in text:
                return type.format.encode(-float(text) if is_negative else float(text))
            if not is_hex:
                raise self.error(f"a literal of type {type} needs a decimal point", offset)
            if is_negative or int(text, 16) >> type.bits:
                raise self.error(f"this is not a bit pattern of {type}", offset)
            return int(text, 16)
        if "." in text:
            raise self.error(f"a float literal cannot have the type {type}", offset)
        value = int(text, 16 if is_hex else 10) * (-1 if is_negative else 1)
        sign = type.sign if isinstance(type, ir.IntegerType) else "s"
        fits_signed = sign != "u" and type.signed(value) == value
        if not fits_signed and not (sign != "s" and type.unsigned(value) == value):
            raise self.error(f"this integer is out of the range of {type}", offset)
        return value

    def number(self, literal: Literal, type: ir.Type) -> ir.IntegerAttr | ir.FloatAttr:
        bits = self.bits_of(literal, type)
        if isinstance(type, ir.FloatType):
            return ir.FloatAttr(bits, type)
        assert isinstance(type, ir.IntegralType)
        return ir.IntegerAttr(bits, type)

    def dense_array_elements(self, type: ir.Type) -> ir.DenseArrayAttr:
        """One or more elements with commas between."""
        assert isinstance(type, ir.IntegralType | ir.FloatType)
        if type is ir.I1 and self.at_number:
            raise self.error("an array of i1 holds 'true' and 'false'")
        numbers = self.separated(lambda: self.number(self.literal(), type))
        values = (n.bits if isinstance(n, ir.FloatAttr) else n.value for n in numbers)
        return ir.DenseArrayAttr(tuple(values), type)

    def elements_literal(self) -> ElementsLiteral:
        offset = self.offset
        leaves: list[Literal] = []

        def element() -> tuple[int, ...]:
            if self.token == "[":
                start, shapes = self.offset, self.nested(lambda: self.delimited("[", element))
                if len(set(shapes)) > 1:
                    raise self.error("the rows of this literal differ in shape", start)
                return len(shapes), *(shapes[0] if shapes else ())
            leaves.extend(
                self.delimited("(", self.literal) if self.token == "(" else [self.literal()]
            )
            return ()

        return ElementsLiteral(None if self.token == ">" else element() or None, leaves, offset)

    def elements_type(self, implied: ir.Type | None, start: int) -> ir.ShapedType:
        """The type of the attribute that began at `start`."""
        if implied is None:
            self.expect(":")
        type = implied or self.type()
        if not isinstance(type, ir.ShapedType) or not type.is_static:
            raise self.error(f"elements need a type with a static shape, not {type}", start)
        return type

    def elements(
        self, literal: ElementsLiteral, type: ir.ShapedType
    ) -> ir.DenseAttr | ir.DenseStringsAttr:
        shape, leaves, offset = literal
        if shape is not None and shape != type.shape:
            raise self.error(
                f"this literal has the shape {list(shape)}, which is not that of {type}", offset
            )
        element = type.element_type
        if not isinstance(element, ir.IntegralType | ir.FloatType | ir.ComplexType):
            if not all(leaf.is_string for leaf in leaves) or (type.element_count and not leaves):
                raise self.error(f"elements of type {element} are written as strings", offset)
            return ir.DenseStringsAttr(type, tuple(leaf.text for leaf in leaves))
        if shape is None and leaves and leaves[0].is_string:
            return ir.DenseAttr(type, self._hex_elements(leaves[0], type))
        part = number_type(element)
        count = 1 if shape is None and leaves else type.element_count
        if len(leaves) != count * (1 if part is element else 2):
            raise self.error(f"this literal does not have the elements of a {type}", offset)
        return ir.DenseAttr.of_bits(type, [self.bits_of(leaf, part) for leaf in leaves])

    def hex_bytes(self, literal: Literal) -> bytes:
        try:
            if literal.text.startswith("0x"):
                return bytes.fromhex(literal.text[2:])
        except ValueError:
            pass
        raise self.error("expected a string of '0x' and pairs of hex digits", literal.offset)

    def hex_after(self, token: str) -> tuple[int, bytes]:
        """The offset and the bytes of a hex string after a token. Weights are too long to lex."""
        if self.token == token and (head := _HEX_HEAD.match(self.text, self.offset + len(token))):
            end = self.text.find('"', head.end())
            with suppress(ValueError):
                data = binascii.a2b_hex(self.text[head.end() : end] if end >= 0 else "?")
                self.seek(end + 1)
                return head.start(1), data
        self.expect(token)
        return self.offset, self.hex_bytes(self.literal())

    def _hex_elements(self, literal: Literal, type: ir.ShapedType) -> bytes:
        data, count = self.hex_bytes(literal), type.element_count
        if type.element_type is ir.I1:
            if data in (b"\0", b"\xff"):
                return unpack_bits(data, 1)
            if len(data) == (count + 7) // 8:
                return unpack_bits(data, count)
        elif len(data) in (size := storage_bytes(type.element_type), size * count):
            return data
        raise self.error(f"{len(data)} bytes are not the elements of a {type}", literal.offset)

    def sparse_elements(self, implied: ir.Type | None) -> ir.SparseAttr:
        """What follows the keyword `sparse`."""
        offset = self.offset
        self.expect("<")
        indices = values = self.elements_literal()
        if indices.leaves or indices.shape:
            self.expect(",")
            values = self.elements_literal()
        self.expect(">")
        type = self.elements_type(implied, offset)
        index_shape = indices.shape or (len(indices.leaves), type.rank)
        value_shape = values.shape or index_shape[:1]
        is_flat = type.rank == 1 and len(index_shape) == 1
        if value_shape != index_shape[:1] or not (is_flat or index_shape[1:] == (type.rank,)):
            raise self.error(f"these indices and values do not fit each other and {type}", offset)
        coordinates = self.elements(indices, ir.TensorType(index_shape, ir.I64)).dense()
        if not all(
            0 <= at < type.shape[i % type.rank] for i, at in enumerate(coordinates.values())
        ):
            raise self.error(f"an index lies outside {type}", offset)
        stored = self.elements(values, ir.TensorType(value_shape, type.element_type))
        return ir.SparseAttr(type, coordinates, stored)
