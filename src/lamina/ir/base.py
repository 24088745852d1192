"""Interning, and the base classes of types and attributes."""

import re
from collections.abc import Iterable, Iterator, MutableMapping
from typing import Any, ClassVar, NoReturn, Self, dataclass_transform
from weakref import WeakValueDictionary

_REQUIRED = object()


@dataclass_transform(frozen_default=True, eq_default=False)
class Interned:
    """An immutable object with one instance for each set of parameters, compared with `is`.

    Annotations declare the parameters, as in a dataclass. They must be hashable.
    """

    _instances: ClassVar[MutableMapping[tuple[Any, ...], Any]]
    _defaults: ClassVar[dict[str, Any]] = {}
    #: Set on classes that hold bulk data, so that it is freed with its last user.
    is_bulky: ClassVar[bool] = False

    def __init_subclass__(cls) -> None:
        cls._instances = WeakValueDictionary() if cls.is_bulky else {}
        cls._defaults = dict(cls._defaults)
        for name, annotation in cls.__annotations__.items():
            if "ClassVar" not in str(annotation):
                cls._defaults[name] = vars(cls).get(name, _REQUIRED)

    def __new__(cls, *parameters: Any, **named: Any) -> Self:
        if named:
            parameters = cls._complete(parameters, named)
        found: Self = cls._instances.get(parameters, _REQUIRED)
        if found is _REQUIRED:
            normal = cls.normalize(*cls._complete(parameters, {}))
            fresh = object.__new__(cls)
            for name, parameter in zip(cls._defaults, normal, strict=True):
                object.__setattr__(fresh, name, parameter)
            found = cls._instances.setdefault(normal, fresh)
            if not cls.is_bulky:
                cls._instances[parameters] = found
        return found

    @classmethod
    def _complete(cls, given: tuple[Any, ...], named: dict[str, Any]) -> tuple[Any, ...]:
        rest = list(cls._defaults.items())[len(given) :]
        filled = tuple(named.pop(name, default) for name, default in rest)
        if named or _REQUIRED in filled or len(given) > len(cls._defaults):
            raise TypeError(f"{cls.__name__} takes ({', '.join(cls._defaults)})")
        return given + filled

    @classmethod
    def normalize(cls, *parameters: Any) -> tuple[Any, ...]:
        """The one spelling of parameters that mean the same."""
        return parameters

    @property
    def parameters(self) -> tuple[Any, ...]:
        return tuple([getattr(self, name) for name in self._defaults])

    def replace(self, **changes: Any) -> Self:
        """The instance that differs from this one in the named parameters."""
        return type(self)(**dict(zip(self._defaults, self.parameters, strict=True)) | changes)

    def __setattr__(self, name: str, value: object) -> NoReturn:
        raise AttributeError(f"{type(self).__name__} is immutable")

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), self.parameters


class Term(Interned):
    """A type or an attribute."""

    def text(self, show: "Show") -> str:
        """The MLIR spelling. Nested terms go through `show`, which may give them aliases."""
        raise NotImplementedError

    def alias(self) -> str | None:
        """The stem of the alias that a printed file defines for this term, if any."""
        return None

    def walk(self) -> Iterator["Term"]:
        """This term and those nested in it."""
        pending: list[object] = [self]
        while pending:
            item = pending.pop()
            if isinstance(item, Term):
                yield item
                pending += reversed(item.parameters)
            elif isinstance(item, tuple):
                pending += reversed(item)

    def __repr__(self) -> str:
        return self.text(PLAIN)


class Type(Term):
    """The type of a value."""


class Attribute(Term):
    """Compile-time data on an op or in a type."""

    def element_text(self, show: "Show") -> str:
        """The spelling inside an array, where i64 and f64 go without saying."""
        return show(self)


class Show:
    """Spells nested terms. The printer's subclass adds aliases and collects resources."""

    def __call__(self, term: Term) -> str:
        return term.text(self)

    def list(self, terms: Iterable[Term]) -> str:
        return ", ".join(map(self, terms))

    def number(self, identity: object) -> int:
        """A number for an object that is printed by identity, unique within one file."""
        return 0

    def resource(self, resource: Any) -> str:
        """The name under which a `Resource` is printed."""
        return name_or_string(resource.name)


PLAIN = Show()
_BARE_NAME = re.compile(r"[A-Za-z_][\w$.]*", re.ASCII)
_NEEDS_ESCAPE = re.compile(rb"[^ !#-\[\]-~]")


def quote(string: str) -> str:
    """An MLIR string literal. Bytes that are not UTF-8 travel as surrogates."""
    escaped = _NEEDS_ESCAPE.sub(
        lambda match: rb"\\" if match[0] == b"\\" else b"\\%02X" % match[0][0],
        string.encode(errors="surrogateescape"),
    )
    return f'"{escaped.decode()}"'


def name_or_string(name: str) -> str:
    return name if _BARE_NAME.fullmatch(name) else quote(name)
