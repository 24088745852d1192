"""The pieces of an assembly format. Each reads its part of an op, and writes it."""

from collections.abc import Sequence
from typing import Any

from lamina import ir
from lamina.spec import OpDef, kinds, mixed, unmixed
from lamina.spec.fields import AttrField, Field, Part, RegionPart, ValuePart
from lamina.spec.schema import KnownTypes, check_attribute
from lamina.text.dialect_terms import DialectAttr, EnumAttr
from lamina.text.parser import Parser
from lamina.text.printer import Printer


class Parsed:
    """What has been read of one op."""

    __slots__ = ("attrs", "parts", "types")

    def __init__(self) -> None:
        #: By field: mentions or values for operands, else regions or blocks.
        self.parts: dict[str, Sequence[Any]] = {}
        self.types: KnownTypes = {}
        self.attrs: dict[str, ir.Attribute] = {}


class Element:
    #: What is written before the element: a space or nothing.
    gap = ""

    def starts(self, p: Parser) -> bool:
        """Whether the element is there. Only the first of an optional group is asked."""
        raise ir.MisuseError(f"an optional group cannot start with a {type(self).__name__}")

    def parse(self, p: Parser, parsed: Parsed) -> None:
        raise NotImplementedError

    def skip(self, parsed: Parsed) -> None:
        """Notes that the element's group is absent."""

    def is_present(self, op: OpDef) -> bool:
        raise ir.MisuseError(f"a {type(self).__name__} cannot anchor an optional group")

    def print(self, op: OpDef, p: Printer) -> None:
        p.write(self.gap + self.text(op, p))

    def text(self, op: OpDef, p: Printer) -> str:
        raise NotImplementedError


class Literal(Element):
    def __init__(self, token: str) -> None:
        self.token = token

    def starts(self, p: Parser) -> bool:
        return p.token == self.token

    def parse(self, p: Parser, parsed: Parsed) -> None:
        if p.token != self.token:
            raise p.expected(f"'{self.token}'")
        p.advance()

    def print(self, op: OpDef, p: Printer) -> None:
        p.write(self.gap + self.token)


class Whitespace(Element):
    def __init__(self, spacing: str) -> None:
        self.spacing = spacing

    def parse(self, p: Parser, parsed: Parsed) -> None:
        pass

    def text(self, op: OpDef, p: Printer) -> str:
        return p.newline if self.spacing == "\\n" else self.spacing


class Variable(Element):
    """An element that stands for a field, and can be an argument of a custom directive."""

    def store(self, parsed: Parsed, value: Any) -> None:
        raise NotImplementedError


def _as_items(field: Part[Any], value: Any) -> tuple[Any, ...]:
    return tuple(value) if field.arity == "many" else () if value is None else (value,)


class PartVariable(Variable):
    """Operands, successors or regions."""

    def __init__(self, field: Part[Any]) -> None:
        self.field = field
        self._first = {"operands": "%", "successors": "^", "regions": "{"}[field.store]

    def starts(self, p: Parser) -> bool:
        return p.token[:1] == self._first

    def _parse_one(self, p: Parser) -> Any:
        field = self.field
        if isinstance(field, RegionPart):
            return p.region(terminator=field.terminator if field.implicit else None)
        return p.operand() if self._first == "%" else p.successor()

    def parse(self, p: Parser, parsed: Parsed) -> None:
        field = self.field
        if field.arity != "one" and not self.starts(p):
            parsed.parts[field.name] = ()
        elif field.arity == "many":
            parsed.parts[field.name] = p.separated(lambda: self._parse_one(p))
        else:
            parsed.parts[field.name] = (self._parse_one(p),)

    def is_present(self, op: OpDef) -> bool:
        items = op.schema.items(op, self.field)
        return bool(items) and not (isinstance(items[0], ir.Region) and items[0].is_empty)

    def print(self, op: OpDef, p: Printer) -> None:
        field, items = self.field, op.schema.items(op, self.field)
        if not isinstance(field, RegionPart):
            p.write(
                self.gap
                + (p.values(items) if self._first == "%" else ", ".join(map(p.successor, items)))
            )
            return
        p.write(self.gap)
        for index, region in enumerate(items):
            p.write(", " if index else "")
            last = region.first and region.first.last
            p.region(
                region,
                terminator=not (field.implicit and last and not last.operands and not last.attrs),
            )

    def store(self, parsed: Parsed, value: Any) -> None:
        parsed.parts[self.field.name] = _as_items(self.field, value)


class TypeVariable(Variable):
    def __init__(self, field: ValuePart[Any]) -> None:
        self.field = field

    def starts(self, p: Parser) -> bool:
        return p.at_type

    def parse(self, p: Parser, parsed: Parsed) -> None:
        field = self.field
        if field.arity != "one" and not p.at_type:
            parsed.types[field.name] = ()
        else:
            parsed.types[field.name] = tuple(p.types()) if field.arity == "many" else (p.type(),)

    def skip(self, parsed: Parsed) -> None:
        if self.field.arity != "one":
            parsed.types.setdefault(self.field.name, ())

    def is_present(self, op: OpDef) -> bool:
        return bool(op.schema.items(op, self.field))

    def text(self, op: OpDef, p: Printer) -> str:
        return p.types(op.schema.items(op, self.field))

    def store(self, parsed: Parsed, value: Any) -> None:
        parsed.types[self.field.name] = _as_items(self.field, value)


class AttrVariable(Variable):
    def __init__(self, field: AttrField[Any], qualified: bool = False) -> None:
        self.field = field
        self.kind = kinds.ANY if qualified else field.kind

    def starts(self, p: Parser) -> bool:
        cls = self.kind.attribute_class
        if isinstance(self.kind, kinds.Keywords):
            return p.token.strip('"') in self.kind.numbers
        if issubclass(cls, EnumAttr) and not cls.bracketed:
            return p.token in cls.cases
        if issubclass(cls, DialectAttr):
            return p.token[:1] in ("<", "#")
        if cls is ir.IntegerAttr:
            return p.at_number or p.token in ("true", "false")
        first = "@" if self.kind is kinds.SYMBOL_NAME else _FIRST_CHARACTERS.get(cls)
        return p.token[:1] == first if first else p.at_attribute

    def parse(self, p: Parser, parsed: Parsed) -> None:
        is_flag = self.kind is kinds.UNIT
        parsed.attrs[self.field.key] = ir.UNIT if is_flag else p.attribute_of_kind(self.kind)

    def is_present(self, op: OpDef) -> bool:
        return op.attrs.get(self.field.key, self.field.default) is not self.field.default

    def print(self, op: OpDef, p: Printer) -> None:
        attribute = op.attrs.get(self.field.key, self.field.default)
        if attribute is not None and self.kind is not kinds.UNIT:
            p.write(self.gap + p.attribute_of_kind(attribute, self.kind))

    def store(self, parsed: Parsed, value: Any) -> None:
        if (attribute := self.field.encode(value)) is not None:
            parsed.attrs[self.field.key] = attribute


_FIRST_CHARACTERS: dict[type, str] = {
    ir.StringAttr: '"',
    ir.SymbolRefAttr: "@",
    ir.ArrayAttr: "[",
    ir.DenseArrayAttr: "[",
}


class AttrDict(Element):
    def __init__(self, cls: type[OpDef], keyword: str | None) -> None:
        self._cls = cls
        self.keyword = keyword
        #: The attributes that other elements spell.
        self.elided: set[str] = set()

    def parse(self, p: Parser, parsed: Parsed) -> None:
        if p.token == (self.keyword or "{"):
            offset, attrs, props = p.offset, p.attr_dict(self.keyword), self._cls.schema.props
            for key, attribute in attrs.items():
                try:
                    if key in parsed.attrs:
                        raise ir.Error(f"is given the attribute '{key}' twice")
                    if key in props:
                        check_attribute(props[key], attribute)
                except ir.Error as error:
                    raise p.error(f"'{self._cls.name}' op {error.message}", offset) from None
            parsed.attrs.update(attrs)

    def text(self, op: OpDef, p: Printer) -> str:
        return p.attr_dict(op, self.elided, self.keyword) if op.attrs else ""


class FunctionalType(Element):
    def __init__(self, inputs: Sequence[ValuePart[Any]], results: Sequence[ValuePart[Any]]) -> None:
        self.inputs = inputs
        self.results = results

    def parse(self, p: Parser, parsed: Parsed) -> None:
        offset, type = p.offset, p.type_of(ir.FunctionType)
        for fields, types in ((self.inputs, type.inputs), (self.results, type.results)):
            spare = len(types) - sum(field.arity == "one" for field in fields)
            rest = types
            for field in fields:
                mentions = parsed.parts.get(field.name, () if field.store == "operands" else None)
                count = (
                    len(mentions) if mentions is not None else 1 if field.arity == "one" else spare
                )
                parsed.types[field.name], rest = rest[:count], rest[count:]
            if rest or spare < 0:
                raise p.error("this type has the wrong number of inputs or results", offset)

    def text(self, op: OpDef, p: Printer) -> str:
        def types(fields: Sequence[ValuePart[Any]]) -> list[ir.Type]:
            return [value.type for field in fields for value in op.schema.items(op, field)]

        return p.function_type(types(self.inputs), types(self.results))


class MixedList(Element):
    def __init__(self, brackets: str, dynamic: Field[Any], static: AttrField[Any]) -> None:
        self.brackets = brackets
        self.dynamic = dynamic
        self.static = static

    def starts(self, p: Parser) -> bool:
        return p.token == self.brackets[0]

    def parse(self, p: Parser, parsed: Parsed) -> None:
        static, parsed.parts[self.dynamic.name] = unmixed(p.mixed_indices(self.brackets[0]))
        parsed.attrs[self.static.key] = ir.DenseArrayAttr(static)

    def skip(self, parsed: Parsed) -> None:
        if self.static.is_required:
            parsed.attrs.setdefault(self.static.key, ir.DenseArrayAttr(()))

    def is_present(self, op: OpDef) -> bool:
        return bool(getattr(op, self.static.name))

    def text(self, op: OpDef, p: Printer) -> str:
        indices = mixed(getattr(op, self.static.name), getattr(op, self.dynamic.name))
        return p.mixed_indices(indices, self.brackets)


class Custom(Element):
    def __init__(self, cls: type[OpDef], name: str, variables: Sequence[Variable]) -> None:
        self._parse = getattr(cls, f"parse_{name}")
        self._print = getattr(cls, f"print_{name}")
        self.variables = variables

    def parse(self, p: Parser, parsed: Parsed) -> None:
        values = self._parse(p)
        for variable, value in zip(
            self.variables, values if len(self.variables) > 1 else [values], strict=True
        ):
            variable.store(parsed, value)

    def is_present(self, op: OpDef) -> bool:
        return any(variable.is_present(op) for variable in self.variables)

    def print(self, op: OpDef, p: Printer) -> None:
        p.write(self.gap)
        self._print(op, p)


class Group(Element):
    def __init__(self, then: list[Element], anchor: Element, otherwise: list[Element]) -> None:
        self.then = then
        self.anchor = anchor
        self.otherwise = otherwise
        self._first = next(element for element in then if not isinstance(element, Whitespace))

    def starts(self, p: Parser) -> bool:
        return self._first.starts(p)

    def parse(self, p: Parser, parsed: Parsed) -> None:
        taken, skipped = (
            (self.then, self.otherwise) if self.starts(p) else (self.otherwise, self.then)
        )
        for element in skipped:
            element.skip(parsed)
        for element in taken:
            element.parse(p, parsed)

    def skip(self, parsed: Parsed) -> None:
        for element in self.then:
            element.skip(parsed)

    def print(self, op: OpDef, p: Printer) -> None:
        for element in self.then if self.anchor.is_present(op) else self.otherwise:
            element.print(op, p)


class AnyOrder(Element):
    """Clauses that are each optional, and are read in any order."""

    def __init__(self, clauses: list[Group]) -> None:
        self.clauses = clauses

    def parse(self, p: Parser, parsed: Parsed) -> None:
        remaining = list(self.clauses)
        while clause := next((clause for clause in remaining if clause.starts(p)), None):
            clause.parse(p, parsed)
            remaining.remove(clause)
        for clause in remaining:
            clause.skip(parsed)

    def print(self, op: OpDef, p: Printer) -> None:
        for clause in self.clauses:
            clause.print(op, p)
