"""Finds ops, types and attributes by name, loading a dialect when it is first mentioned."""

import importlib
import importlib.util
from functools import cache
from keyword import iskeyword
from typing import Any

from lamina import ir, plugins

_ops: dict[str, type[ir.Op]] = {}
_terms: dict[str, type[Any]] = {}
_dialects: set[str] = set()
#: Ops that are declared beside what implements them, by how their names start.
EXTENSIONS = {"transform.apply_patterns.": "lamina.schedule.scripts.steps.patterns"}


class UnregisteredOp(ir.Op):
    """An op of a dialect that Lamina does not know. Anything may be true of it."""

    #: The key in `attrs` of what generic form writes between `<` and `>`. No parsed name is empty.
    PROPERTIES = ""


def register_op(cls: type[ir.Op]) -> None:
    _note_if_foreign(cls, cls.name)
    if _ops.setdefault(cls.name, cls) is not cls:
        raise ir.MisuseError(f"the op '{cls.name}' is declared twice")
    _dialects.add(cls.name.partition(".")[0])


def register_term(name: str, cls: type[Any]) -> None:
    """`name` starts with `#` for an attribute and `!` for a type."""
    _note_if_foreign(cls, name[1:])
    if _terms.setdefault(name, cls) is not cls:
        raise ir.MisuseError(f"'{name}' is declared twice")
    _dialects.add(name[1:].partition(".")[0])


def is_loaded(dialect: str) -> bool:
    """If not, no IR can hold anything of it."""
    return dialect in _dialects


def _note_if_foreign(cls: type[Any], name: str) -> None:
    if plugins.is_foreign(cls):
        plugins.note_name(dialect := name.partition(".")[0])
        is_builtin(dialect)  # So that a clash of names is reported now, as the plug-in's.


def load_dialect(name: str) -> bool:
    """Whether the dialect exists."""
    if is_builtin(name) or name in _dialects:
        return True
    return plugins.load_installed() and name in _dialects


@cache
def is_builtin(name: str) -> bool:
    """Whether the dialect is one of Lamina's own, which is then loaded."""
    module = f"lamina.dialects.{name}{'_' * iskeyword(name)}"
    if not name.isidentifier() or name.startswith("_") or not importlib.util.find_spec(module):
        return False
    importlib.import_module(module)
    return name in _dialects


def dialect_names() -> list[str]:
    """Loads each of Lamina's own dialects. Those of plug-ins that are loaded count too."""
    import pkgutil  # Slow to load, and only listings need it.

    packages = pkgutil.iter_modules(importlib.import_module("lamina.dialects").__path__)
    for package in packages:
        is_builtin(package.name.removesuffix("_"))
    for module in EXTENSIONS.values():
        importlib.import_module(module)
    return sorted(_dialects)


def find_op(name: str) -> type[ir.Op] | None:
    if name not in _ops:
        load_dialect(name.partition(".")[0])
        for prefix, module in EXTENSIONS.items():
            if name.startswith(prefix):
                importlib.import_module(module)
    return _ops.get(name)


def op_class(name: str) -> type[ir.Op]:
    """`find_op`, for an op that is known to exist."""
    found = find_op(name)
    if found is None:
        raise ir.MisuseError(f"no op is named '{name}'")
    return found


def find_term(name: str) -> type[Any] | None:
    load_dialect(name[1:].partition(".")[0])
    return _terms.get(name)


def loaded_ops() -> dict[str, type[ir.Op]]:
    return dict(_ops)


@cache
def unregistered_op(name: str) -> type[ir.Op]:
    return type(name, (UnregisteredOp,), {"name": name})
