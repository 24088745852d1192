"""A dialect's own types and attributes: `!dialect.name<...>` and `#dialect.name<...>`."""

import re
from typing import TYPE_CHECKING, Any, ClassVar, Self

from lamina import ir
from lamina.spec import kinds, registry

if TYPE_CHECKING:
    from lamina.text.attribute_parser import AttributeParser

_PRETTY = re.compile(r"[A-Za-z][\w.]*(<.*>)?", re.ASCII | re.DOTALL)


def dialect_spelling(sigil: str, dialect: str, content: str) -> str:
    return (
        f"{sigil}{dialect}.{content}"
        if _PRETTY.fullmatch(content)
        else f"{sigil}{dialect}<{content}>"
    )


class DialectTerm(ir.Term):
    """A subclass with `name="dialect.mnemonic"` is registered. Its body follows the name."""

    sigil: ClassVar[str]
    full_name: ClassVar[str]

    def __init_subclass__(cls, name: str | None = None) -> None:
        super().__init_subclass__()
        if name:
            cls.full_name = name
            registry.register_term(cls.sigil + name, cls)

    @classmethod
    def parse_body(cls, p: "AttributeParser") -> Self:
        return cls()

    def body(self, show: ir.Show) -> str:
        return ""

    def text(self, show: ir.Show) -> str:
        dialect, _, mnemonic = self.full_name.partition(".")
        body = self.body(show)
        return dialect_spelling(self.sigil, dialect, mnemonic + " " * body[:1].isalnum() + body)


class DialectType(DialectTerm, ir.Type):
    sigil = "!"


class DialectAttr(DialectTerm, ir.Attribute):
    sigil = "#"


class TensorEncoding(DialectAttr):
    """An attribute that suits only some tensor types."""

    def check_tensor(self, shape: tuple[int, ...], element: ir.Type) -> None:
        """Raises an `ir.Error`, which needs no location, if it does not suit this one."""


class _Enumeration(DialectAttr):
    cases: ClassVar[tuple[str, ...]]
    #: Whether the body has angle brackets.
    bracketed: ClassVar[bool] = True

    @classmethod
    def _parse_cases(cls, p: "AttributeParser") -> Self:
        raise NotImplementedError

    def _cases_text(self) -> str:
        raise NotImplementedError

    @classmethod
    def parse_body(cls, p: "AttributeParser") -> Self:
        p.expect(*"<" * cls.bracketed)
        parsed = cls._parse_cases(p)
        p.expect(*">" * cls.bracketed)
        return parsed

    def body(self, show: ir.Show) -> str:
        return f"<{self._cases_text()}>" if self.bracketed else self._cases_text()


class EnumAttr(_Enumeration):
    """One of `cases`."""

    value: str

    @classmethod
    def _parse_cases(cls, p: "AttributeParser") -> Self:
        return cls(p.one_of(cls.cases))

    def _cases_text(self) -> str:
        return self.value

    @classmethod
    def kind(cls) -> kinds.Kind[str]:
        """For a `Prop` that reads as the case's name."""
        return kinds.Kind(f"a #{cls.full_name}", cls, None, lambda attr: attr.value, cls)


class FlagsAttr(_Enumeration):
    """Any set of `cases`. `none` spells the empty set, and `everything` the full one."""

    flags: frozenset[str]
    separator: ClassVar[str] = ", "
    everything: ClassVar[str | None] = None

    @classmethod
    def _parse_cases(cls, p: "AttributeParser") -> Self:
        words = ("none", *cls.cases, *filter(None, [cls.everything]))
        flags = {p.one_of(words)}
        while p.accept(cls.separator.strip()):
            flags.add(p.one_of(words))
        return cls(frozenset(cls.cases if cls.everything in flags else flags - {"none"}))

    def _cases_text(self) -> str:
        if self.everything and len(self.flags) == len(self.cases):
            return self.everything
        return self.separator.join(case for case in self.cases if case in self.flags) or "none"

    @classmethod
    def kind(cls) -> kinds.Kind[frozenset[str]]:
        """For a `Prop` that reads as the set of names, and is given as any iterable of them."""

        def encode(flags: Any) -> ir.Attribute:
            return cls(frozenset(flags))

        return kinds.Kind(f"a #{cls.full_name}", cls, None, lambda attr: attr.flags, encode)
