"""Attributes that are written `<key = value, ...>`, with the keys in any order."""

from collections.abc import Callable, Mapping
from typing import Any, ClassVar, NamedTuple, Self

from lamina import ir
from lamina.text import AttributeParser, DialectAttr


class Entry(NamedTuple):
    parse: Callable[[AttributeParser], Any]
    #: An entry that has this value is not written.
    default: Any = None
    text: Callable[[Any], str] = str


def integer(default: int | None = None) -> Entry:
    return Entry(AttributeParser.integer, default)


def string(default: str) -> Entry:
    return Entry(AttributeParser.string, default, ir.quote)


def attribute(cls: type[ir.Attribute]) -> Entry:
    return Entry(lambda p: p.attribute_of(cls))


def boolean(default: bool | None = None) -> Entry:
    return Entry(lambda p: p.one_of(("true", "false")) == "true", default, lambda x: str(x).lower())


class Record(DialectAttr):
    given: tuple[tuple[str, Any], ...] = ()
    entries: ClassVar[Mapping[str, Entry]]
    #: Whether the angle brackets are left out when there is nothing between them.
    may_be_bare: ClassVar[bool] = False

    @classmethod
    def of(cls, **values: Any) -> Self:
        pairs = ((key, values.get(key), entry.default) for key, entry in cls.entries.items())
        return cls(tuple((key, v) for key, v, default in pairs if v not in (None, default)))

    def get(self, key: str) -> Any:
        return dict(self.given).get(key, self.entries[key].default)

    @classmethod
    def parse_body(cls, p: AttributeParser) -> Self:
        values: dict[str, Any] = {}

        def entry() -> None:
            key = p.one_of([key for key in cls.entries if key not in values])
            p.expect("=")
            values[key] = cls.entries[key].parse(p)

        if p.token == "<" or not cls.may_be_bare:
            p.delimited("<", entry)
        return cls.of(**values)

    def body(self, show: ir.Show) -> str:
        listed = ", ".join(f"{key} = {self.entries[key].text(value)}" for key, value in self.given)
        return f"<{listed}>" if listed or not self.may_be_bare else ""
