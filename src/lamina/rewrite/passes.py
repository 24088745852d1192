"""Passes: functions over an op, whose keyword arguments are their options."""

import importlib
import re
from collections.abc import Callable, Iterable, Mapping
from contextvars import ContextVar
from typing import Any, Literal, NamedTuple, TypeVar, get_args, get_origin, get_type_hints

from lamina import ir, plugins
from lamina.ir.errors import suggestion

PassT = TypeVar("PassT", bound=Callable[..., None])
#: The subjects on which passes are to print what they do, to standard error.
DEBUG_TOPICS: ContextVar[tuple[str, ...]] = ContextVar("debug_topics", default=())
_OPTION = re.compile(r"""\s*([\w-]+)(?:=("[^"]*"|'[^']*'|\{.*?\}|\S*))?""")
_BOOLEANS = {"": True, "true": True, "1": True, "false": False, "0": False}


class Inert(NamedTuple):
    """Marks an option that cannot matter in Lamina's design: `Annotated[bool, Inert("why")]`."""

    reason: str


class Pass(NamedTuple):
    name: str
    function: Callable[..., None]
    #: The class of the ops that the pass runs on, or None for whichever op it is given.
    on: type[ir.Op] | None

    @property
    def summary(self) -> str:
        return (self.function.__doc__ or "").partition("\n")[0]

    @property
    def option_types(self) -> dict[str, Any]:
        hints, defaults = get_type_hints(self.function), self.function.__kwdefaults__ or {}
        return {key.replace("_", "-"): hints.get(key, type(defaults[key])) for key in defaults}

    @property
    def inert_options(self) -> dict[str, str]:
        """Return the reason for each option that is accepted and has no effect."""
        hints = get_type_hints(self.function, include_extras=True)
        return {
            key.replace("_", "-"): mark.reason
            for key, hint in hints.items()
            for mark in getattr(hint, "__metadata__", ())
            if isinstance(mark, Inert)
        }

    def usage(self, option: str) -> str:
        """An option with its default, or with all its choices."""
        type = self.option_types[option]
        if get_origin(type) is Literal:
            return f"{option}={'|'.join(get_args(type))}"
        default = (self.function.__kwdefaults__ or {})[option.replace("-", "_")]
        return f"{option}={option_text(default) or '...'}"

    def parse_options(self, text: str) -> dict[str, object]:
        """`a=1 b c=2,3`, as keyword arguments."""
        if rest := _OPTION.sub("", text).strip():
            raise ir.Error(f"cannot read '{rest}' among the options of the pass '{self.name}'")
        options: dict[str, object] = {}
        for key, value in _OPTION.findall(text):
            if key not in (types := self.option_types):
                raise ir.Error(
                    f"the pass '{self.name}' has no option '{key}'{suggestion(key, types)}"
                )
            try:
                options[key.replace("-", "_")] = _parse_value(value.strip("\"'{}"), types[key])
            except (KeyError, ValueError):
                raise ir.Error(
                    f"'{value}' is not a value of the option {self.usage(key)} of '{self.name}'"
                ) from None
        return options

    def run(self, root: ir.Op, options: Mapping[str, object]) -> None:
        for op in [root] if self.on is None else _outermost(root, self.on):
            self.function(op, **options)


def option_text(value: object) -> str:
    if isinstance(value, tuple):
        return ",".join(map(option_text, value))
    return "" if value is None else str(value).lower() if isinstance(value, bool) else str(value)


def _outermost(root: ir.Op, cls: type[ir.Op]) -> list[ir.Op]:
    if isinstance(root, cls):
        return [root]
    return [found for op in root.children() for found in _outermost(op, cls)]


def _parse_value(text: str, type: Any) -> object:
    origin, arguments = get_origin(type), get_args(type)
    if origin is Literal:
        return {case: case for case in arguments}[text]
    if origin is tuple:
        return tuple(_parse_value(item.strip(), arguments[0]) for item in text.split(",") if item)
    if arguments:  # `X | None`
        return _parse_value(text, arguments[0])
    return _BOOLEANS[text.lower()] if type is bool else type(text)


_passes: dict[str, Pass] = {}
_modules: dict[str, str] = {}


def define_pass(name: str, on: type[ir.Op] | None = None) -> Callable[[PassT], PassT]:
    """Registers `function(op, *, option=default, ...)`, which can still be called directly.

    An option is a bool, int, float, str, `Literal`, `tuple[X, ...]` or `X | None`. The first line
    of the docstring is the pass's help. An option that the function never reads is marked `Inert`.
    """

    def register(function: PassT) -> PassT:
        if name in _passes or _modules.get(name, function.__module__) != function.__module__:
            raise ir.MisuseError(f"the pass '{name}' is defined twice")
        _passes[name] = Pass(name, function, on)
        if plugins.is_foreign(function):
            plugins.note_name(name)
        return function

    return register


def announce_passes(module: str, names: Iterable[str]) -> None:
    """Says which module defines some passes, so that it is imported only if one is used."""
    _modules.update(dict.fromkeys(names, module))


def pass_names() -> list[str]:
    return sorted({*_modules, *_passes})


def find_pass(name: str) -> Pass:
    if name in _modules:
        importlib.import_module(_modules[name])
    elif name not in _passes:
        plugins.load_installed()
    if name not in _passes:
        raise ir.Error(f"there is no pass '{name}'{suggestion(name, pass_names())}")
    return _passes[name]
