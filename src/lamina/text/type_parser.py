"""Types."""

import builtins
import re
from typing import Any, TypeVar

from lamina import ir
from lamina.ir.floats import FORMATS
from lamina.text.dialect_terms import DialectAttr, DialectType, TensorEncoding
from lamina.text.limits import MAX_RANK
from lamina.text.named_terms import NamedTermParser

TypeT = TypeVar("TypeT", bound=ir.Type)
_MAX_INTEGER_WIDTH = 2**24 - 1
_INTEGER_TYPE = re.compile(r"([su]?)i(\d{1,20})", re.ASCII)
_CONTAINERS = ("tensor", "memref", "vector", "complex", "tuple")
_SCALARS: dict[str, ir.Type] = {
    **{name: ir.FloatType(name) for name in FORMATS},
    **{str(type): type for type in (ir.INDEX, ir.NONE, ir.I1, ir.I8, ir.I16, ir.I32, ir.I64)},
}
#: A container type that mentions no alias means the same wherever its text recurs.
_PLAIN_CONTAINER = re.compile(r"\w+<[\w?*\[\]]*>")
_SIZE = re.compile(r"\s*(?:(\d{1,30}|\?)|\[\s*(\d{1,30})\s*\])\s*x", re.ASCII)


class TypeParser(NamedTermParser):
    def __init__(self, source: ir.Source, allow_unregistered: bool = False) -> None:
        super().__init__(source, allow_unregistered)
        self._known_types = dict(_SCALARS)

    def attribute(self) -> ir.Attribute:
        raise NotImplementedError

    @property
    def at_type(self) -> bool:
        token = self.token
        known = token in _SCALARS or token in _CONTAINERS or token[:1] in ("(", "!")
        return known or _INTEGER_TYPE.fullmatch(token) is not None

    def type(self) -> ir.Type:
        if known := self._known_types.get(self.token):
            self.advance()
            return known
        if plain := _PLAIN_CONTAINER.match(self.text, self.offset):
            if known := self._known_types.get(plain[0]):
                self.seek(plain.end())
                return known
            return self._known_types.setdefault(plain[0], self.nested(self._compound_type))
        return self.nested(self._compound_type)

    def type_of(self, cls: builtins.type[TypeT]) -> TypeT:
        offset, parsed = self.offset, self.type()
        if not isinstance(parsed, cls):
            raise self.error(f"expected a {cls.__name__}, found {parsed}", offset)
        return parsed

    def types(self) -> list[ir.Type]:
        """One or more, with commas between."""
        return self.separated(self.type)

    def result_types(self) -> list[ir.Type]:
        """What follows an arrow: one type, or any number in parentheses."""
        return self.delimited("(", self.type) if self.token == "(" else [self.type()]

    def optional_result_types(self) -> list[ir.Type]:
        return self.result_types() if self.accept("->") else []

    def stripped_type(self, cls: builtins.type[DialectType]) -> ir.Type:
        """A dialect's type, whose `!dialect.name` may be left out."""
        return self.type() if self.token[:1] == "!" else self.term_body(cls)

    def _compound_type(self) -> ir.Type:
        token, offset = self.token, self.offset
        if token == "(":
            inputs = self.delimited("(", self.type)
            self.expect("->")
            return ir.FunctionType(tuple(inputs), tuple(self.result_types()))
        if token[:1] == "!":
            term = self.alias_or_dialect_term(ir.OpaqueType)
            assert isinstance(term, ir.Type)
            return term
        if integer := _INTEGER_TYPE.fullmatch(token):
            if int(integer[2]) > _MAX_INTEGER_WIDTH:
                raise self.error(f"this integer is past the limit of {_MAX_INTEGER_WIDTH} bits")
            self.advance()
            sign: Any = integer[1]
            return ir.IntegerType(int(integer[2]), sign)
        if token not in _CONTAINERS:
            raise self.expected("a type")
        self.advance()
        if token == "tuple":
            return ir.TupleType(tuple(self.delimited("<", self.type)))
        self.expect("<")
        parsed: ir.Type = getattr(self, f"_{token}_type")(offset)
        self.expect(">")
        return parsed

    def _element(self, container: str, *allowed: builtins.type[ir.Type]) -> ir.Type:
        offset, element = self.offset, self.type()
        if not isinstance(element, (ir.IntegerType, ir.FloatType, *allowed)):
            raise self.error(f"a {container} cannot have elements of type {element}", offset)
        return element

    def _complex_type(self, _: int) -> ir.Type:
        return ir.ComplexType(self._element("complex number"))

    def _sizes(self, is_vector: bool = False) -> tuple[tuple[int, ...], tuple[bool, ...]]:
        """`4x?x`, straight from the text, since the tokens there would be `4` and `x?x`."""
        offset, sizes, scalable = self.offset, [], []
        while match := _SIZE.match(self.text, offset):
            size = match[1] or match[2]
            if (size == "?" and is_vector) or (match[2] and not is_vector):
                kinds = (
                    "a vector's sizes are static"
                    if is_vector
                    else "only a vector has scalable sizes"
                )
                raise self.error(kinds, offset)
            sizes.append(ir.DYNAMIC if size == "?" else int(size))
            if sizes[-1] >= 2**63:
                raise self.error("this size does not fit in 64 bits", offset)
            if len(sizes) > MAX_RANK:
                raise self.error(f"this shape is past the limit of {MAX_RANK} dimensions", offset)
            scalable.append(bool(match[2]))
            offset = match.end()
        self.seek(offset)
        return tuple(sizes), tuple(scalable)

    def _shape(self) -> tuple[int, ...] | None:
        if not self.accept("*"):
            return self._sizes()[0]
        if self.token[:1] != "x":
            raise self.expected("'x'")
        self.seek(self.offset + 1)
        return None

    def _vector_type(self, offset: int) -> ir.Type:
        shape, scalable = self._sizes(is_vector=True)
        if 0 in shape:
            raise self.error("a vector's sizes must be positive", offset)
        return ir.VectorType(shape, self._element("vector", ir.IndexType, DialectType), scalable)

    def _tensor_type(self, offset: int) -> ir.Type:
        shape = self._shape()
        element = self._element("tensor", *_ARRAY_ELEMENTS, ir.OpaqueType)
        encoding = self.attribute() if self.accept(",") else None
        if shape is not None and isinstance(encoding, TensorEncoding):
            try:
                encoding.check_tensor(shape, element)
            except ir.Error as error:
                raise self.error(error.message) from None
        if shape is not None:
            return ir.TensorType(shape, element, encoding)
        if encoding:
            raise self.error("an unranked tensor cannot have an encoding", offset)
        return ir.UnrankedTensorType(element)

    def _memref_type(self, offset: int) -> ir.Type:
        shape = self._shape()
        element = self._element("memref", *_ARRAY_ELEMENTS, ir.MemRefType, ir.UnrankedMemRefType)
        layout, space = None, None
        while self.accept(","):
            attribute = self.attribute()
            if space is not None:
                raise self.error("a memref has one memory space, which comes last", offset)
            if isinstance(attribute, ir.AffineMap | ir.StridedLayout):
                layout = attribute
            else:
                space = attribute
        if space and not isinstance(space, _MEMORY_SPACES):
            raise self.error(f"{space} cannot be a memory space", offset)
        if isinstance(space, ir.IntegerAttr) and space.value == 0:
            space = None
        if shape is None:
            if layout:
                raise self.error("an unranked memref cannot have a layout", offset)
            return ir.UnrankedMemRefType(element, space)
        if layout:
            rank = layout.dim_count if isinstance(layout, ir.AffineMap) else len(layout.strides)
            if rank != len(shape):
                raise self.error(f"the memref has rank {len(shape)}, but its layout {rank}", offset)
        return ir.MemRefType(shape, element, layout, space)


_ARRAY_ELEMENTS = (ir.IndexType, ir.ComplexType, ir.VectorType, DialectType)
_MEMORY_SPACES = (ir.IntegerAttr, ir.StringAttr, ir.DictAttr, DialectAttr)
