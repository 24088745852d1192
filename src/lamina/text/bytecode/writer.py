"""Writes an op as bytecode.

Inherent attributes go in with the others where MLIR allows it, so a file does not depend on the
order of an op's properties. A term that is neither large nor shared is stored as its text.
"""

from collections.abc import Hashable, Iterable, Sequence
from itertools import groupby
from typing import TypeVar

from lamina import ir
from lamina.ir.elements import pack_bits
from lamina.ir.location import CallSiteLoc, FileLoc, FusedLoc, NameLoc, location_attr
from lamina.ir.sources import BYTECODE_MAGIC
from lamina.spec import OpDef, UnregisteredOp
from lamina.spec.schema import SEGMENTS
from lamina.text.bytecode.encoding import (
    PADDING,
    VERSION,
    AttrCode,
    Has,
    Section,
    varint,
    varints,
)
from lamina.text.bytecode.properties import layout_of
from lamina.text.limits import raised_recursion_limit

Key = TypeVar("Key", bound=Hashable)


def _number(table: dict[Key, int], key: Key) -> int:
    return table.setdefault(key, len(table))


def _counted(numbers: Iterable[int]) -> bytes:
    listed = [*numbers]
    return varints(len(listed), *listed)


def _encoded(text: str) -> bytes:
    return text.encode(errors="surrogateescape") + b"\0"


class _Writer:
    def __init__(self) -> None:
        self.strings, self.names = dict[str, int](), dict[str, int]()
        self.attributes, self.types = dict[ir.Attribute, int](), dict[ir.Type, int]()
        self.resources, self.properties = dict[ir.Resource, int](), dict[bytes, int]()
        self._values, self._blocks = dict[ir.Value, int](), dict[ir.Block, int]()
        #: The content of each attribute, and whether that is binary.
        self.contents: dict[ir.Attribute, tuple[bytes, bool]] = {}

    def attribute(self, attribute: ir.Attribute) -> int:
        if attribute not in self.attributes:
            binary = self._binary(attribute)
            self.contents[attribute] = binary or _encoded(str(attribute)), binary is not None
        return _number(self.attributes, attribute)

    def _name(self, name: str) -> int:
        return self.attribute(ir.StringAttr(name))

    def _binary(self, x: ir.Attribute) -> bytes | None:
        match x:
            case ir.ArrayAttr():
                return varint(AttrCode.ARRAY) + _counted(map(self.attribute, x.elements))
            case ir.DictAttr():
                pairs = ((self._name(key), self.attribute(value)) for key, value in x.entries)
                return varints(AttrCode.DICT, len(x.entries), *(n for pair in pairs for n in pair))
            case ir.StringAttr(type=None):
                return varints(AttrCode.STRING, _number(self.strings, x.value))
            case FileLoc(end=None):
                return varints(AttrCode.FILE, self._name(x.file), x.line, x.column)
            case NameLoc():
                return varints(AttrCode.NAME, self._name(x.name), self.attribute(x.child))
            case CallSiteLoc():
                return varints(AttrCode.CALL_SITE, *map(self.attribute, (x.callee, x.caller)))
            case FusedLoc():
                extra = [*map(self.attribute, filter(None, [x.metadata]))]
                parts = _counted(map(self.attribute, x.parts))
                return varint(AttrCode.FUSED + len(extra)) + parts + varints(*extra)
            case ir.DistinctAttr():
                return varints(AttrCode.DISTINCT, self.attribute(x.referenced))
            case ir.DenseResourceAttr():
                numbers = _number(self.types, x.type), _number(self.resources, x.resource)
                return varints(AttrCode.RESOURCE, *numbers)
            case ir.DenseAttr() if x.type.element_count and x.data:
                data = x.data
                if x.type.element_type is ir.I1:
                    data = bytes([255 * data[0]]) if x.is_splat else pack_bits(data)
                return varints(AttrCode.DENSE, _number(self.types, x.type), len(data)) + data
        return None

    def _inherent(self, op: ir.Op, attrs: dict[str, ir.Attribute]) -> bytes | None:
        """Take from the attributes those that must be stored as properties."""
        if not isinstance(op, OpDef):
            opaque = attrs.pop(UnregisteredOp.PROPERTIES, None)
            return varint(self.attribute(opaque)) if opaque else None
        if not {"number", "bool"} & {*(layout := layout_of(op.name)).values()}:
            return None
        content = b""
        for key, form in layout.items():
            value = attrs.pop(key, None)
            if form in ("number", "bool"):
                content += (
                    varint(getattr(value, "value", 0)) if form == "number" else bytes([bool(value)])
                )
            else:
                number = self.attribute(value) if value else 0
                content += varint(number << 1 | bool(value) if form == "optional" else number)
        if isinstance(sizes := attrs.pop(SEGMENTS, None), ir.DenseArrayAttr):
            content += varints(len(sizes.values) << 1, *sizes.values)
        return content

    def op(self, op: ir.Op, out: bytearray, first_value: int) -> None:
        attrs = dict(op.attrs)
        properties, parts = self._inherent(op, attrs), dict[Has, bytes]()
        if attrs:
            parts[Has.ATTRS] = varint(self.attribute(ir.DictAttr.of(attrs)))
        if properties:
            parts[Has.PROPERTIES] = varint(_number(self.properties, properties))
        if op.results:
            parts[Has.RESULTS] = _counted(_number(self.types, type) for type in op.result_types)
        if op.operands:
            parts[Has.OPERANDS] = _counted(map(self._values.__getitem__, op.operands))
        if op.successors:
            parts[Has.SUCCESSORS] = _counted(map(self._blocks.__getitem__, op.successors))
        if op.regions:
            parts[Has.REGIONS] = varint(len(op.regions) << 1)
        out += varint(_number(self.names, op.name)) + bytes([sum(parts)])
        out += varint(self.attribute(location_attr(op.loc))) + b"".join(parts.values())
        for region in op.regions:
            self._region(region, out, first_value)

    def _region(self, region: ir.Region, out: bytearray, first_value: int) -> None:
        blocks = region.blocks
        values = [
            value
            for block in blocks
            for values in (block.arguments, *(op.results for op in block.ops))
            for value in values
        ]
        self._values.update(zip(values, range(first_value, first_value + len(values)), strict=True))
        self._blocks.update(zip(blocks, range(len(blocks)), strict=True))
        out += varints(len(blocks), len(values)) if blocks else varint(0)
        for block in blocks:
            out += varint(len(ops := block.ops) << 1 | bool(block.arguments))
            if block.arguments:
                out += varint(len(block.arguments))
                for value in block.arguments:
                    loc = self.attribute(location_attr(value.loc))
                    out += varints(_number(self.types, value.type) << 1 | 1, loc)
                out.append(0)  # The uses have no particular order.
            for op in ops:
                self.op(op, out, first_value + len(values))

    def dialect_section(self) -> bytes:
        dialects, groups = {"builtin": 0}, b""
        for dialect, names in groupby(self.names, lambda name: name.partition(".")[0]):
            shorts = (_number(self.strings, name.partition(".")[2]) << 1 | 1 for name in names)
            groups += varint(_number(dialects, dialect)) + _counted(shorts)
        head = _counted(_number(self.strings, dialect) << 1 for dialect in dialects)
        return head + varint(len(self.names)) + groups

    def resource_sections(self) -> tuple[bytes, list[bytes | memoryview]]:
        """The contents are to start at a multiple of the greatest alignment."""
        sizes, position = varints(0, 0, len(self.resources)), 0
        names, contents = set[str](), list[bytes | memoryview]()
        for resource in self.resources:
            name, data, size = resource.name, resource.read(), 0
            while name in names:  # IR from two files may have been joined.
                name += "_1"
            names.add(name)
            if data is not None:
                head = varints(alignment := max(1, resource.alignment), len(data))
                head += PADDING * (-(position + len(head)) % alignment)
                contents += head, data
                position += (size := len(head) + len(data))
            sizes += varints(_number(self.strings, name), size) + b"\0"
        return sizes, contents


def _section(number: int, parts: Sequence[bytes | memoryview]) -> list[bytes | memoryview]:
    return [bytes([number]) + varint(sum(map(len, parts))), *parts]


def bytecode_of(root: ir.Op) -> bytes:
    w, ops = _Writer(), bytearray(varint(1 << 1))
    with raised_recursion_limit(root.loc):
        w.op(root, ops, 0)
    terms = (
        [*map(w.contents.__getitem__, w.attributes)],
        [(_encoded(str(x)), False) for x in w.types],
    )
    sizes = varints(*map(len, terms)) + b"".join(
        varint(0) + _counted(len(content) << 1 | is_binary for content, is_binary in group)
        for group in terms
        if group
    )
    out: list[bytes | memoryview] = [BYTECODE_MAGIC, varint(VERSION), _encoded("Lamina")]
    out += _section(Section.DIALECTS, [w.dialect_section()])
    out += _section(Section.TERM_SIZES, [sizes])
    out += _section(Section.TERMS, [content for group in terms for content, _ in group])
    out += _section(Section.IR, [memoryview(ops)])
    if w.resources:
        sizes, contents = w.resource_sections()
        out += _section(Section.RESOURCE_SIZES, [sizes])
        alignment = max(1, *(resource.alignment for resource in w.resources))
        out.append(bytes([Section.RESOURCES | 0x80]) + varints(sum(map(len, contents)), alignment))
        out += PADDING * (-sum(map(len, out)) % alignment), *contents
    strings = [*map(_encoded, w.strings)]
    properties = (varint(len(content)) + content for content in w.properties)
    out += _section(Section.PROPERTIES, [varint(len(w.properties)), *properties])
    # This one is required, so with it last no cut of the file can pass for a whole one.
    out += _section(Section.STRINGS, [_counted(map(len, reversed(strings))), *strings])
    return b"".join(out)
