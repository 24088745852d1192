"""Reads the ops of a bytecode file."""

from collections import defaultdict
from collections.abc import Sequence

from lamina import ir
from lamina.ir.sources import BYTECODE_MAGIC, Bytecode
from lamina.spec import OpDef, UnregisteredOp, registry
from lamina.spec.schema import SEGMENTS
from lamina.text.bytecode.encoding import VERSION, Cursor, Has, Section
from lamina.text.bytecode.properties import layout_of
from lamina.text.bytecode.terms import Terms, read_strings
from lamina.text.limits import MAX_REGION_DEPTH
from lamina.text.missing_dialects import missing_dialect_message

_REQUIRED = Section.STRINGS, Section.DIALECTS, Section.TERMS, Section.TERM_SIZES, Section.IR


class _Scope:
    """The values of an isolated op. Each region numbers its own after those around it."""

    def __init__(self) -> None:
        self.values: dict[int, ir.Value] = {}
        #: Stand-ins for the values that are used before they are defined.
        self.pending: dict[int, ir.Value] = {}
        self.next = self.end = 0

    def use(self, at: Cursor) -> ir.Value:
        number = at.index(at.number(), self.end, "value")
        if number in self.values:
            return self.values[number]
        return self.pending.setdefault(number, ir.Block([ir.NONE]).arguments[0])

    def define(self, at: Cursor, values: Sequence[ir.Value]) -> None:
        for value in values:
            self.values[at.index(self.next, self.end, "room for value")] = value
            if self.next in self.pending:
                ir.replace_uses(self.pending.pop(self.next), value)
            self.next += 1


class _Reader:
    def __init__(self, source: Bytecode, allow_unregistered: bool) -> None:
        at = Cursor(source.data, source.name, len(BYTECODE_MAGIC), len(source.data))
        self._allow_unregistered, self._loc = allow_unregistered, at.error("").loc
        if (version := at.number()) > VERSION:
            message = f"this bytecode has the version {version}; Lamina reads up to {VERSION}"
            raise ir.Error(message, self._loc)
        self._version, self._depth = version, 0
        while at.byte():  # The name of the producer.
            pass
        self.sections = sections = dict[int, Cursor]()
        while at.remaining:
            number, sections[number] = at.section()
        if missing := [each.name.lower() for each in _REQUIRED if each not in sections]:
            raise at.error(f"the section of {missing[0]} is missing")
        strings = read_strings(sections[Section.STRINGS])
        self._terms = terms = Terms(strings, len(source.data), allow_unregistered)
        dialects, self._names = self._dialects(sections[Section.DIALECTS])
        terms.index_terms(sections, dialects)
        if (Section.RESOURCE_SIZES in sections) != (Section.RESOURCES in sections):
            raise at.error("one of the two sections of resources is missing")
        if Section.RESOURCES in sections:
            terms.index_resources(sections[Section.RESOURCE_SIZES], sections[Section.RESOURCES])
        table = sections.get(Section.PROPERTIES)
        self._properties = table.counted(lambda: table.part(table.number())) if table else []

    def _dialects(self, at: Cursor) -> tuple[list[str], list[tuple[str, str]]]:
        def dialect() -> str:
            number, has_version = at.flagged() if self._version else (at.number(), False)
            if has_version:
                at.section()
            return self._terms.string(at, number)

        dialects, names = at.counted(dialect), []
        if self._version >= 4:
            at.number()  # How many names follow.
        while at.remaining:
            prefix = dialects[at.index(at.number(), len(dialects), "dialect")]
            for number in at.counted(at.number):
                names.append((prefix, self._terms.string(at, number >> (self._version >= 5))))
        return dialects, names

    def _op_class(self, at: Cursor) -> type[ir.Op]:
        dialect, short = self._names[at.index(at.number(), len(self._names), "op name")]
        name = f"{dialect}.{short}" if short else dialect
        if not name or not name.isprintable():
            raise at.error("an op's name is not printable")
        if cls := registry.find_op(name):
            return cls
        if registry.load_dialect(dialect):
            raise ir.Error(f"the {dialect} dialect has no op '{name}' in Lamina", self._loc)
        if not self._allow_unregistered:
            raise ir.Error(missing_dialect_message(dialect, name), self._loc)
        return registry.unregistered_op(name)

    def _inherent(self, at: Cursor, cls: type[ir.Op]) -> dict[str, ir.Attribute]:
        at = self._properties[at.index(at.number(), len(self._properties), "property")].copy()
        if not issubclass(cls, OpDef):
            return {UnregisteredOp.PROPERTIES: self._terms.attribute(at)}
        layout, attrs = [*layout_of(cls.name).items()], dict[str, ir.Attribute]()
        if cls.schema.has_segments and self._version < 6:
            place = sum(key < SEGMENTS and form in ("required", "optional") for key, form in layout)
            layout.insert(place, (SEGMENTS, "required"))
        for key, form in layout:
            if form == "number":
                attrs[key] = ir.IntegerAttr(at.number(), ir.I32)
            elif form == "bool":
                attrs |= {key: ir.UNIT} if at.byte() else {}
            else:
                number, is_present = at.flagged() if form == "optional" else (at.number(), True)
                attrs |= {key: self._terms.attribute(at, number=number)} if is_present else {}
        if cls.schema.has_segments and self._version >= 6:
            attrs[SEGMENTS] = ir.DenseArrayAttr(_sizes(at, len(cls.schema.operands)), ir.I32)
        if at.remaining:
            raise at.error(f"'{cls.name}' has other properties than in MLIR 22")
        return attrs

    def _op(self, at: Cursor, scope: _Scope, blocks: dict[int, ir.Block], block: ir.Block) -> None:
        cls, parts, terms = self._op_class(at), at.byte(), self._terms
        loc = terms.attribute(at, ir.LocationAttr)
        attrs = {**cls.schema.defaults} if issubclass(cls, OpDef) else {}
        attrs |= terms.attribute(at, ir.DictAttr).mapping if parts & _ATTRS else {}
        attrs |= self._inherent(at, cls) if parts & _PROPERTIES else {}
        types = at.counted(lambda: terms.type(at)) if parts & _RESULTS else ()
        operands = at.counted(lambda: scope.use(at)) if parts & _OPERANDS else ()
        successors = at.counted(lambda: blocks[at.number()]) if parts & _SUCCESSORS else ()
        if parts & _USE_ORDERS:
            _skip_use_orders(at, len(types))
        count, is_isolated = at.flagged() if parts & _REGIONS else (0, False)
        regions = []
        if count:
            inner = at.section()[1] if is_isolated and self._version >= 2 else at
            own = _Scope() if is_isolated else scope
            regions = inner.repeat(count, lambda: self._region(inner, own))
        op = cls.create(operands, types, attrs, regions, successors)
        op.loc = loc if loc is not ir.UNKNOWN else self._loc
        ir.edit.append_unlogged(op, block)
        scope.define(at, op.results)

    def _argument(self, at: Cursor) -> tuple[ir.Type, ir.LocationAttr]:
        number, has_loc = at.flagged() if self._version >= 4 else (at.number(), True)
        type = self._terms.type(at, number=number)
        return type, self._terms.attribute(at, ir.LocationAttr) if has_loc else ir.UNKNOWN

    def block(
        self, at: Cursor, scope: _Scope, blocks: dict[int, ir.Block], block: ir.Block
    ) -> None:
        count, has_arguments = at.flagged()
        if has_arguments:
            given = at.counted(lambda: self._argument(at))
            block.arguments = ir.graph.new_values([type for type, _ in given], block)
            block.argument_locs = dict(zip(block.arguments, (loc for _, loc in given), strict=True))
            scope.define(at, block.arguments)
            if self._version >= 3 and at.byte():
                _skip_use_orders(at, len(given))
        at.repeat(count, lambda: self._op(at, scope, blocks, block))

    def _region(self, at: Cursor, scope: _Scope) -> ir.Region:
        if not (count := at.number()):
            return ir.Region()
        if self._depth >= MAX_REGION_DEPTH:
            raise at.error(f"regions nest past the limit of {MAX_REGION_DEPTH} levels")
        outer, blocks = (scope.next, scope.end), defaultdict[int, ir.Block](ir.Block)
        scope.next, scope.end, numbers = scope.end, scope.end + at.number(), iter(range(count))
        self._depth += 1
        at.repeat(count, lambda: self.block(at, scope, blocks, blocks[next(numbers)]))
        self._depth -= 1
        if len(blocks) > count or scope.next != scope.end:
            raise at.error("a region lacks a block or a value that it announces")
        for number in range(outer[1], scope.end):
            del scope.values[number]
        scope.next, scope.end = outer
        return ir.region_of(*(blocks[number] for number in range(count)))


_ATTRS, _RESULTS, _OPERANDS, _SUCCESSORS, _REGIONS, _USE_ORDERS, _PROPERTIES = map(int, Has)


def _sizes(at: Cursor, count: int) -> tuple[int, ...]:
    """They are stored in a row, or as the ones that are not 0, each with its position."""
    sizes, (stored, is_sparse) = [0] * count, at.flagged()
    bits = at.index(at.number(), 9, "position of the width") if stored and is_sparse else 0
    for place, number in enumerate(at.repeat(stored, at.number)):
        size, place = divmod(number, 1 << bits) if is_sparse else (number, place)
        sizes[at.index(place, count, "operand segment")] = at.index(size, 2**31, "segment size")
    return tuple(sizes)


def _skip_use_orders(at: Cursor, values: int) -> None:
    """The order of a value's uses means nothing to Lamina."""

    def order() -> None:
        at.repeat(values > 1, at.number)
        at.repeat(at.flagged()[0], at.number)

    at.repeat(at.number() if values > 1 else 1, order)


def read_block(source: Bytecode, allow_unregistered: bool) -> ir.Block:
    """Return the ops at the top of a file."""
    reader, top = _Reader(source, allow_unregistered), ir.Block()
    blocks, at = defaultdict[int, ir.Block](ir.Block), reader.sections[Section.IR]
    reader.block(at, _Scope(), blocks, top)
    if blocks:
        raise at.error("an op at the top has a successor")
    return top
