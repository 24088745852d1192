"""Attributes and locations."""

import builtins
import re
from typing import Any, TypeVar

from lamina import ir
from lamina.ir.location import CallSiteLoc, FileLoc, FusedLoc, NameLoc
from lamina.spec import kinds
from lamina.text.dialect_terms import DialectAttr
from lamina.text.elements_parser import ElementsParser

AttrT = TypeVar("AttrT", bound=ir.Attribute)
_WORDS: dict[str, ir.Attribute] = {"true": ir.TRUE, "false": ir.FALSE, "unit": ir.UNIT}
_BRACKETED = ("affine_map", "affine_set", "array", "dense", "dense_resource", "strided")
_OTHER_KEYWORDS = ("sparse", "distinct", "loc")
_FLAT_BRACES = re.compile(r"\{[^{}]{0,1000}+\}")
_NESTED_REFERENCE = re.compile(r":\s*:\s*@")


def _fused(locations: list[ir.LocationAttr], metadata: ir.Attribute | None) -> ir.LocationAttr:
    """Flattened, and without repeats or unknown parts."""
    flat = (
        part
        for loc in locations
        for part in (loc.parts if isinstance(loc, FusedLoc) and loc.metadata is metadata else [loc])
    )
    parts = tuple(dict.fromkeys(part for part in flat if part is not ir.UNKNOWN)) or (ir.UNKNOWN,)
    return parts[0] if len(parts) == 1 and metadata is None else FusedLoc(parts, metadata)


class AttributeParser(ElementsParser):
    def __init__(self, source: ir.Source, allow_unregistered: bool = False) -> None:
        super().__init__(source, allow_unregistered)
        self._resources: dict[str, ir.Resource] = {}
        self._distinct: dict[int, ir.DistinctAttr] = {}

    @property
    def at_attribute(self) -> bool:
        token = self.token
        is_keyword = token in _WORDS or token in _BRACKETED or token in _OTHER_KEYWORDS
        return (
            is_keyword or token[:1] in ("[", "{", "@", "#", '"') or self.at_number or self.at_type
        )

    def attribute(self, implied: ir.Type | None = None) -> ir.Attribute:
        """Any attribute. With `implied`, a number or elements are written without their type."""
        if self.token == "{":
            return self.remembered(_FLAT_BRACES, lambda: self.nested(self._dict_attr))
        if self.at_number:
            literal = self.literal()
            default = ir.F64 if "." in literal.text else ir.I64
            return self.number(literal, implied or (self.type() if self.accept(":") else default))
        return self.nested(lambda: self._compound_attribute(implied))

    def old_spelling(self, old: str, new: str) -> bool:
        """`accept`, for a word that only the reader of old MLIR takes."""
        return False

    def attribute_of(self, cls: builtins.type[AttrT]) -> AttrT:
        offset, parsed = self.offset, self.attribute()
        if not isinstance(parsed, cls):
            raise self.error(f"expected a {cls.__name__}, found {parsed}", offset)
        return parsed

    def attribute_of_kind(self, kind: kinds.Kind[Any]) -> ir.Attribute:
        """An attribute as an assembly format writes it: without what the kind implies."""
        offset, cls, implied = self.offset, kind.attribute_class, kind.implied_type
        parsed: ir.Attribute
        if isinstance(kind, kinds.Keywords):
            parsed = kind.encode(self.one_of(kind.numbers))
        elif kind is kinds.SYMBOL_NAME:
            parsed = ir.StringAttr(self.symbol_name())
        elif cls is ir.StringAttr and self.at_string:
            parsed = ir.StringAttr(self.string())
        elif issubclass(cls, DialectAttr) and self.token[:1] != "#":
            parsed = self.term_body(cls)
        elif cls is ir.DenseArrayAttr and implied and self.accept("["):
            parsed = kind.encode(()) if self.token == "]" else self.dense_array_elements(implied)
            self.expect("]")
        else:
            parsed = self.attribute(implied)
        if not isinstance(parsed, cls):
            raise self.error(f"expected {kind.description}, found {parsed}", offset)
        return parsed

    def dictionary(self) -> dict[str, ir.Attribute]:
        entries: dict[str, ir.Attribute] = {}

        def entry() -> None:
            offset = self.offset
            if not self.at_keyword and not self.at_string:
                raise self.expected("the name of an attribute")
            name = self.name()
            if not name or name in entries:
                raise self.error(f"the attribute name '{name}' is empty or given twice", offset)
            entries[name] = self.attribute() if self.accept("=") else ir.UNIT

        self.delimited("{", entry)
        return entries

    def _dict_attr(self) -> ir.Attribute:
        return ir.DictAttr.of(self.dictionary())

    def attr_dict(self, keyword: str | None = None) -> dict[str, ir.Attribute]:
        """A dictionary if one is there, or if `keyword` is there to announce one."""
        present = self.accept(keyword) if keyword else self.token == "{"
        return self.dictionary() if present else {}

    def _compound_attribute(self, implied: ir.Type | None) -> ir.Attribute:
        token = self.token
        if token[:1] == "#":
            term = self.alias_or_dialect_term(ir.OpaqueAttr)
            assert isinstance(term, ir.Attribute)
            if isinstance(term, ir.OpaqueAttr) and token not in self.aliases and self.accept(":"):
                return term.replace(type=self.type())
            if isinstance(term, ir.TypedAttr) and token not in self.aliases and self.accept(":"):
                offset = self.offset
                if self.type() is not term.value_type:
                    raise self.error(f"expected the type {term.value_type}", offset)
            return term
        if self.at_string:
            return ir.StringAttr(
                self.string(), self.type() if not implied and self.accept(":") else None
            )
        if token == "[":
            return ir.ArrayAttr(tuple(self.delimited("[", self.attribute)))
        if token[:1] == "@":
            path = [self.symbol_name()]
            while self.token == ":" and _NESTED_REFERENCE.match(self.text, self.offset):
                self.expect(":", ":")
                path.append(self.symbol_name())
            return ir.SymbolRefAttr(path[0], tuple(path[1:]))
        if token in _WORDS:
            return _WORDS[self.advance()]
        if token in _BRACKETED:
            self.expect(token, "<")
            parsed: ir.Attribute = getattr(self, f"_{token}")(implied)
            return parsed
        if self.accept("sparse"):
            return self.sparse_elements(implied)
        if self.accept("distinct"):
            return self._distinct_attribute()
        if self.accept("loc"):
            return self._parenthesized_location()
        if not self.at_type:
            raise self.expected("an attribute")
        return ir.TypeAttr(self.type())

    def _affine(self, cls: builtins.type[AttrT]) -> AttrT:
        offset, parsed = self.offset, self.affine_map_or_set()
        if not isinstance(parsed, cls):
            raise self.error("an affine map has '->', and an integer set has ':'", offset)
        self.expect(">")
        return parsed

    def _affine_map(self, _: ir.Type | None) -> ir.Attribute:
        return self._affine(ir.AffineMap)

    def _affine_set(self, _: ir.Type | None) -> ir.Attribute:
        return self._affine(ir.IntegerSet)

    def _array(self, _: ir.Type | None) -> ir.Attribute:
        offset, type = self.offset, self.type()
        if not isinstance(type, ir.IntegerType | ir.FloatType) or (
            type.bits % 8 and type is not ir.I1
        ):
            raise self.error("a dense array holds i1, or integers or floats of whole bytes", offset)
        array = self.dense_array_elements(type) if self.accept(":") else ir.DenseArrayAttr((), type)
        self.expect(">")
        return array

    def _dense(self, implied: ir.Type | None) -> ir.Attribute:
        literal = self.elements_literal()
        self.expect(">")
        return self.elements(literal, self.elements_type(implied, literal.offset))

    def _dense_resource(self, implied: ir.Type | None) -> ir.Attribute:
        resource = self.resource(self.name())
        self.expect(">")
        return ir.DenseResourceAttr(self.elements_type(implied, self.offset), resource)

    def resource(self, name: str) -> ir.Resource:
        return self._resources.setdefault(name, ir.Resource(name))

    def _strided(self, _: ir.Type | None) -> ir.Attribute:
        def size() -> int:
            return ir.DYNAMIC if self.accept("?") else self.integer()

        strides, offset = self.delimited("[", size), 0
        if self.accept(","):
            self.expect("offset", ":")
            offset = size()
        self.expect(">")
        return ir.StridedLayout(tuple(strides), offset)

    def _distinct_attribute(self) -> ir.Attribute:
        self.expect("[")
        offset, number = self.offset, self.integer()
        self.expect("]", "<")
        referenced = ir.UNIT if self.token == ">" else self.attribute()
        self.expect(">")
        distinct = self._distinct.setdefault(number, ir.DistinctAttr(object(), referenced))
        if distinct.referenced is not referenced:
            raise self.error(f"distinct[{number}] refers to another attribute elsewhere", offset)
        return distinct

    def _parenthesized_location(self) -> ir.LocationAttr:
        self.expect("(")
        location = self.location()
        self.expect(")")
        return location

    def location(self) -> ir.LocationAttr:
        """What stands between the parentheses of `loc`."""
        return self.nested(self._location)

    def _location(self) -> ir.LocationAttr:
        if self.token[:1] == "#":
            return self.attribute_of(ir.LocationAttr)
        if self.accept("unknown"):
            return ir.UNKNOWN
        if self.accept("callsite"):
            self.expect("(")
            callee = self.location()
            self.expect("at")
            caller = self.location()
            self.expect(")")
            return CallSiteLoc(callee, caller)
        if self.accept("fused"):
            metadata = None
            if self.accept("<"):
                metadata = self.attribute()
                self.expect(">")
            return _fused(self.delimited("[", self.location), metadata)
        if not self.at_string:
            raise self.expected("a location")
        name = self.string()
        if not self.accept(":"):
            return NameLoc(
                name, self._parenthesized_location() if self.token == "(" else ir.UNKNOWN
            )
        line = self.integer()
        column = self.integer() if self.accept(":") else 0
        if not self.accept("to"):
            return FileLoc(name, line, column)
        end_line = line if self.token == ":" else self.integer()
        self.expect(":")
        return FileLoc(name, line, column, (end_line, self.integer()))
