"""Types, and the aliases and dialect syntax that they share with attributes."""

import builtins
import re
from collections.abc import Callable
from typing import Any, TypeVar

from lamina import ir
from lamina.ir.floats import FORMATS
from lamina.spec import registry
from lamina.text.affine_parser import AffineParser
from lamina.text.dialect_terms import DialectAttr, DialectType, TensorEncoding, dialect_spelling
from lamina.text.lexer import STRING
from lamina.text.limits import MAX_ALIAS_GROWTH, MAX_ALIAS_TEXT, MAX_RANK, MAX_TERM_DEPTH
from lamina.text.missing_dialects import missing_dialect_message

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
_OPAQUE_PIECE = re.compile(rf'{STRING}|->|[<>(){{}}\[\]"]')
#: Roughly, what a term adds to the text of those in it.
_CHARACTERS_PER_TERM = 8


class TypeParser(AffineParser):
    def __init__(self, source: ir.Source, allow_unregistered: bool = False) -> None:
        super().__init__(source)
        self.allow_unregistered = allow_unregistered
        self.aliases: dict[str, ir.Term] = {}
        self._known_types = dict(_SCALARS)
        self._extents: dict[ir.Term, tuple[int, int]] = {}
        self._alias_text_left = MAX_ALIAS_TEXT + MAX_ALIAS_GROWTH * len(self.text)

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

    def define_alias(self, name: str, term: ir.Term, offset: int) -> None:
        """Aliases that build on each other could otherwise outgrow any limit on the text."""
        if self._extent(term)[0] > MAX_TERM_DEPTH:
            raise self.error(f"an alias is past the limit of {MAX_TERM_DEPTH} levels", offset)
        self.aliases[name] = term

    def _alias_use(self) -> ir.Term:
        if (term := self.aliases.get(self.token)) is None:
            raise self.error(f"the alias '{self.token}' is not defined")
        if (size := self._extent(term)[1]) > self._alias_text_left:
            raise self.error(
                f"aliases expand past the limit of {MAX_ALIAS_TEXT >> 20} MiB "
                f"plus {MAX_ALIAS_GROWTH} times the size of the file"
            )
        # Locations are printed as aliases again, so using one often costs nothing.
        self._alias_text_left -= 0 if isinstance(term, ir.LocationAttr) else size
        self.advance()
        return term

    def _extent(self, item: object) -> tuple[int, int]:
        """The depth, and about how long the text is."""
        if isinstance(item, tuple):
            extents = [self._extent(part) for part in item]
            return max([0, *(d for d, _ in extents)]), sum(size for _, size in extents)
        if not isinstance(item, ir.Term):
            return 0, len(item) if isinstance(item, str | bytes) else 1
        if item not in self._extents:
            depth, size = self._extent(item.parameters)
            self._extents[item] = depth + 1, size + _CHARACTERS_PER_TERM
        return self._extents[item]

    def alias_or_dialect_term(self, opaque: Callable[[str], ir.Term]) -> ir.Term:
        """What starts with `#` or `!`. `opaque` makes the term of an unregistered dialect."""
        offset, token = self.offset, self.token
        end = offset + len(token)
        has_body = self.text[end : end + 1] == "<"
        sigil, (dialect, dot, mnemonic) = token[0], token[1:].partition(".")
        if not dot and not has_body:
            return self._alias_use()
        if not registry.load_dialect(dialect):
            if not self.allow_unregistered:
                raise self.error(missing_dialect_message(dialect, token))
            end = self._end_of_brackets(end) if has_body else end
            self.seek(end)
            content = self.text[offset + len(dialect) + 2 : end if dot else end - 1]
            return opaque(dialect_spelling(sigil, dialect, content))
        self.advance()
        if not dot:
            self.expect("<")
            mnemonic = self.keyword()
        cls = registry.find_term(f"{sigil}{dialect}.{mnemonic}")
        if cls is None:
            role = "type" if sigil == "!" else "attribute"
            raise self.error(f"the {dialect} dialect has no {role} '{mnemonic}'", offset)
        term: ir.Term = self.term_body(cls)
        self.expect(*">" * (not dot))
        return term

    def term_body(self, cls: builtins.type[Any]) -> Any:
        return cls.parse_body(self)

    def _end_of_brackets(self, start: int) -> int:
        closers = []
        for piece in _OPAQUE_PIECE.finditer(self.text, start):
            if piece[0] in ("<", "(", "[", "{"):
                closers.append(">)]}"["<([{".index(piece[0])])
            elif len(piece[0]) == 1 and closers.pop() != piece[0]:
                raise self.error(f"unbalanced '{piece[0]}'", piece.start())
            if not closers:
                return piece.end()
        raise self.error("this '<' is never closed", start)


_ARRAY_ELEMENTS = (ir.IndexType, ir.ComplexType, ir.VectorType, DialectType)
_MEMORY_SPACES = (ir.IntegerAttr, ir.StringAttr, ir.DictAttr, DialectAttr)
