"""Decodes the strings, attributes, types and resources that ops refer to by number."""

from collections.abc import Callable, Mapping, Sequence
from importlib import import_module
from typing import Any, NamedTuple, TypeVar

from lamina import ir
from lamina.ir.elements import storage_bytes, unpack_bits
from lamina.ir.location import CallSiteLoc, FileLoc, FusedLoc, NameLoc
from lamina.text.attribute_parser import AttributeParser
from lamina.text.bytecode.encoding import AttrCode, Cursor, Section, TypeCode
from lamina.text.limits import MAX_ALIAS_GROWTH, MAX_ALIAS_TEXT, MAX_TERM_DEPTH

T = TypeVar("T")
_QUANT = "lamina.dialects.quant.bytecode"
_NUMBER_TYPES = ir.IntegralType, ir.FloatType


class _Entry(NamedTuple):
    dialect: str
    content: Cursor
    is_text: bool


def read_strings(at: Cursor) -> list[str]:
    sizes = at.counted(at.number)
    return [str(at.take(size)[:-1], "utf-8", "surrogateescape") for size in reversed(sizes)]


class Terms:
    """An attribute or a type is decoded when it is first needed."""

    def __init__(self, strings: Sequence[str], size: int, allow_unregistered: bool) -> None:
        self._strings, self._allow_unregistered = strings, allow_unregistered
        self._entries: list[_Entry] = []
        self._resources: list[ir.Resource] = []
        self._attribute_count, self._depth = 0, 0
        #: Each term, with its depth and about how long its text is. Shared parts multiply that.
        self._decoded: dict[int, tuple[Any, int, int]] = {}
        self._extent, self._max_size = (0, 0), MAX_ALIAS_TEXT + MAX_ALIAS_GROWTH * size

    def string(self, at: Cursor, number: int | None = None) -> str:
        number = at.number() if number is None else number
        return self._strings[at.index(number, len(self._strings), "string")]

    def index_terms(self, sections: Mapping[int, Cursor], dialects: Sequence[str]) -> None:
        at, contents = sections[Section.TERM_SIZES], sections[Section.TERMS]
        self._attribute_count, _ = at.number(), at.number()
        while at.remaining:
            dialect = dialects[at.index(at.number(), len(dialects), "dialect")]
            for size, is_binary in at.counted(at.flagged):
                self._entries.append(_Entry(dialect, contents.part(size), not is_binary))
        at.index(self._attribute_count, len(self._entries) + 1, "attribute")

    def index_resources(self, at: Cursor, contents: Cursor) -> None:
        """No attribute can refer to an external resource, so those are passed over."""
        external = at.number()
        while at.remaining:
            at.number()  # The group's name, or its dialect.
            for name, size, kind in at.counted(lambda: (self.string(at), at.number(), at.byte())):
                resource, content = ir.Resource(name), contents.part(size)
                if size and kind == 0:
                    resource.alignment, length = content.number(), content.number()
                    content.align(resource.alignment)
                    resource.data = content.take(length)
                self._resources += [resource] * (external <= 0)
            external -= 1

    def attribute(self, at: Cursor, kind: Any = ir.Attribute, number: int | None = None) -> Any:
        number = at.number() if number is None else number
        return self._term(at, at.index(number, self._attribute_count, "attribute"), kind)

    def type(self, at: Cursor, kind: Any = ir.Type, number: int | None = None) -> Any:
        number, count = at.number() if number is None else number, self._attribute_count
        return self._term(at, count + at.index(number, len(self._entries) - count, "type"), kind)

    def _term(self, at: Cursor, number: int, kind: Any) -> Any:
        if number not in self._decoded:
            if self._depth > MAX_TERM_DEPTH:
                raise at.error(f"a term nests past the limit of {MAX_TERM_DEPTH} levels")
            outer, self._extent = self._extent, (0, self._entries[number].content.remaining)
            self._depth += 1
            term = self._decode(self._entries[number], number < self._attribute_count)
            self._depth -= 1
            self._decoded[number], self._extent = (term, *self._extent), outer
        term, depth, size = self._decoded[number]
        if self._depth:
            size = 1 if isinstance(term, ir.LocationAttr) else size
            self._extent = max(self._extent[0], depth + 1), self._extent[1] + size
            if self._extent[0] > MAX_TERM_DEPTH or self._extent[1] > self._max_size:
                raise at.error("a term expands past the limit of its depth or its size")
        if not isinstance(term, kind):
            raise at.error(f"a {type(term).__name__} cannot stand here")
        return term

    def _parsed(self, at: Cursor, text: str, is_attribute: bool) -> ir.Term:
        p = AttributeParser(ir.Source(text), self._allow_unregistered)
        try:
            term = p.attribute() if is_attribute else p.type()
            p.expect("")
        except ir.Error as error:
            raise ir.Error(f"in {text[:80]!r}: {error.message}", at.error("").loc) from None
        return term

    def _decode(self, entry: _Entry, is_attribute: bool) -> ir.Term:
        at = entry.content.copy()
        if entry.is_text:
            text = str(at.take(at.remaining)[:-1], "utf-8", "surrogateescape")
            return self._parsed(at, text, is_attribute)
        if entry.dialect == "builtin" and is_attribute:
            return self._attribute(at)
        if entry.dialect == "builtin" or (entry.dialect == "quant" and not is_attribute):
            is_builtin = entry.dialect == "builtin"
            type = self._type(at) if is_builtin else import_module(_QUANT).read_type(at, self)
            if not isinstance(type, ir.FunctionType | ir.TupleType):
                self._parsed(at, str(type), False)  # The parser knows which types are valid.
            return type
        problem = f"Lamina cannot read the binary terms of the {entry.dialect} dialect"
        raise ir.Error(f"{problem}; have the program written as text", at.error("").loc)

    def _attribute(self, at: Cursor) -> ir.Attribute:
        def several(read: Callable[[], T]) -> tuple[T, ...]:
            return tuple(at.counted(read))

        def name() -> str:
            return str(self.attribute(at, ir.StringAttr).value)

        def place() -> Any:
            return self.attribute(at, ir.LocationAttr)

        match code := at.number():
            case AttrCode.ARRAY:
                return ir.ArrayAttr(several(lambda: self.attribute(at)))
            case AttrCode.DICT:
                entries = dict(several(lambda: (name(), self.attribute(at))))
                if "" in entries:
                    raise at.error("an attribute has no name")
                return ir.DictAttr.of(entries)
            case AttrCode.STRING | AttrCode.TYPED_STRING:
                self._extent = 0, len(text := self.string(at))
                return ir.StringAttr(text, self.type(at) if code == AttrCode.TYPED_STRING else None)
            case AttrCode.FLAT_SYMBOL:
                return ir.SymbolRefAttr(name())
            case AttrCode.SYMBOL:
                root = name()
                return ir.SymbolRefAttr(
                    root, several(lambda: self.attribute(at, ir.SymbolRefAttr).root)
                )
            case AttrCode.TYPE:
                return ir.TypeAttr(self.type(at))
            case AttrCode.UNIT:
                return ir.UNIT
            case AttrCode.INTEGER:
                type = self.type(at, ir.IntegralType)
                return ir.IntegerAttr(at.bits(type.bits), type)
            case AttrCode.FLOAT:
                type = self.type(at, ir.FloatType)
                return ir.FloatAttr(at.bits(type.bits) % 2**type.bits, type)
            case AttrCode.CALL_SITE:
                return CallSiteLoc(place(), place())
            case AttrCode.FILE:
                return FileLoc(name(), at.number(), at.number())
            case AttrCode.RANGE:
                file, numbers = name(), several(at.number)
                line, column, *end = (*numbers, 0, 0)[: max(2, len(numbers))]
                return FileLoc(file, line, column, ((line, *end)[-2], end[-1]) if end else None)
            case AttrCode.FUSED | AttrCode.FUSED_WITH_METADATA:
                return FusedLoc(
                    several(place), None if code == AttrCode.FUSED else self.attribute(at)
                )
            case AttrCode.NAME:
                return NameLoc(name(), place())
            case AttrCode.UNKNOWN:
                return ir.UNKNOWN
            case AttrCode.DISTINCT:
                return ir.DistinctAttr(object(), self.attribute(at))
            case AttrCode.DENSE_ARRAY:
                return self._dense_array(at)
        return self._elements(at, code)

    def _dense_array(self, at: Cursor) -> ir.Attribute:
        type, count, data = self.type(at, _NUMBER_TYPES), at.number(), at.take(at.number())
        size = storage_bytes(type)
        if len(data) != count * size or not size:
            raise at.error(f"{len(data)} bytes are not {count} of {type}")
        numbers = (int.from_bytes(data[n : n + size], "little") for n in range(0, len(data), size))
        return ir.DenseArrayAttr(tuple(map(getattr(type, "wrap", int), numbers)), type)

    def _elements(self, at: Cursor, code: int) -> ir.Attribute:
        if code not in (AttrCode.RESOURCE, AttrCode.DENSE, AttrCode.STRINGS, AttrCode.SPARSE):
            raise at.error(f"no attribute has the code {code}")
        type = self.type(at, ir.ShapedType)
        element, count = type.element_type, type.element_count
        is_number = isinstance(element, (*_NUMBER_TYPES, ir.ComplexType))
        if not type.is_static or (
            code != AttrCode.SPARSE and is_number == (code == AttrCode.STRINGS)
        ):
            raise at.error(f"a {type} cannot have these elements")
        if code == AttrCode.RESOURCE:
            number = at.index(at.number(), len(self._resources), "resource")
            return ir.DenseResourceAttr(type, self._resources[number])
        if code == AttrCode.STRINGS:
            strings = at.repeat(1 if at.number() else count, lambda: self.string(at))
            return ir.DenseStringsAttr(type, tuple(strings))
        if code == AttrCode.SPARSE:
            parts = (
                self.attribute(at, ir.DenseAttr),
                self.attribute(at, ir.DenseAttr | ir.DenseStringsAttr),
            )
            sparse = ir.SparseAttr(type, *parts)
            self._parsed(at, str(sparse), True)
            return sparse
        data = bytes(at.take(at.number()))
        if element is ir.I1 and (data in (b"\0", b"\xff") or len(data) == (count + 7) // 8):
            is_splat = data in (b"\0", b"\xff")
            return ir.DenseAttr(type, unpack_bits(data, 1 if is_splat else count))
        if element is ir.I1 or len(data) not in (size := storage_bytes(element), size * count):
            raise at.error(f"{len(data)} bytes are not the elements of a {type}")
        return ir.DenseAttr(type, data)

    def _type(self, at: Cursor) -> ir.Type:
        def types() -> tuple[ir.Type, ...]:
            return tuple(at.counted(lambda: self.type(at)))

        def shaped() -> tuple[tuple[int, ...], ir.Type]:
            return tuple(at.counted(at.signed)), self.type(at)

        match code := at.number():
            case TypeCode.INTEGER:
                width, sign = divmod(at.number(), 4)
                return ir.IntegerType(width, ("", "s", "u")[at.index(sign, 3, "signedness")])
            case TypeCode.INDEX | TypeCode.NONE:
                return ir.INDEX if code == TypeCode.INDEX else ir.NONE
            case _ if TypeCode.BF16 <= code <= TypeCode.F128:
                return ir.FloatType(TypeCode(code).name.lower())
            case TypeCode.FUNCTION:
                return ir.FunctionType(types(), types())
            case TypeCode.TUPLE:
                return ir.TupleType(types())
            case TypeCode.COMPLEX:
                return ir.ComplexType(self.type(at))
            case TypeCode.MEMREF | TypeCode.MEMREF_IN_SPACE:
                space = None if code == TypeCode.MEMREF else self.attribute(at)
                return ir.MemRefType(
                    *shaped(), self.attribute(at, ir.AffineMap | ir.StridedLayout), space
                )
            case TypeCode.TENSOR | TypeCode.ENCODED_TENSOR:
                encoding = None if code == TypeCode.TENSOR else self.attribute(at)
                return ir.TensorType(*shaped(), encoding)
            case TypeCode.UNRANKED_MEMREF | TypeCode.UNRANKED_MEMREF_IN_SPACE:
                space = None if code == TypeCode.UNRANKED_MEMREF else self.attribute(at)
                return ir.UnrankedMemRefType(self.type(at), space)
            case TypeCode.UNRANKED_TENSOR:
                return ir.UnrankedTensorType(self.type(at))
            case TypeCode.VECTOR | TypeCode.SCALABLE:
                flags = () if code == TypeCode.VECTOR else tuple(map(bool, at.counted(at.byte)))
                shape, element = shaped()
                if len(flags) in (0, len(shape)):
                    return ir.VectorType(shape, element, flags)
        raise at.error(f"this is no type of the code {code}")
