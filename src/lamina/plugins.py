"""Loading other people's dialects and passes. Each registers itself as it is imported."""

import importlib
import sys
from collections.abc import Callable, Container
from functools import cache
from pathlib import Path
from types import ModuleType

from lamina import ir
from lamina.ir.location import FileLoc

ENTRY_POINT_GROUP = "lamina.plugins"
_SUFFIXES = (".py", ".so", ".mlir")
#: The top-level module of each plug-in that has begun to load.
_packages: set[str] = set()
_names: set[str] = set()
#: The pipeline that lowers each dialect of a plug-in.
LOWERINGS: dict[str, str] = {}


def is_foreign(definition: Callable[..., object]) -> bool:
    return not definition.__module__.startswith("lamina.")


def note_name(name: str) -> None:
    """Of a dialect or a pass that is not all Lamina's. The empty name concerns every program."""
    _names.add(name)


def may_affect(*texts: Container[str]) -> bool:
    """Whether code that is not Lamina's could have a say in how these texts are compiled."""
    return bool(_packages) or any(name in text for name in [*_names] for text in texts)


def load(name: str) -> None:
    """A Python file by its path, or a module by its name."""
    if all(part.isidentifier() for part in name.split(".")) and Path(name).suffix not in _SUFFIXES:
        _guarded(f"'{name}'", name, lambda: importlib.import_module(name))
    elif name.endswith(".py"):
        _load_file(Path(name).resolve())
    else:
        raise ir.Error(f"a plug-in is a Python module or a .py file, and '{name}' is neither")


@cache
def _load_file(path: Path) -> None:
    name = f"lamina_plugin_{len(_packages)}"
    module = sys.modules[name] = ModuleType(name)
    module.__file__ = str(path)

    def run() -> None:
        exec(compile(path.read_bytes(), path, "exec"), vars(module))

    _guarded(f"'{path}'", name, run)


@cache
def load_installed() -> bool:
    """Says whether there are any. This is slow, so it waits until a name is not found."""
    from importlib.metadata import entry_points

    found = entry_points(group=ENTRY_POINT_GROUP)
    for entry in found:
        owner = f" of the package '{entry.dist.name}'" if entry.dist else ""
        _guarded(f"'{entry.name}'{owner}", entry.value.partition(":")[0].strip(), entry.load)
    return bool(found)


def _guarded(description: str, module: str, run: Callable[[], object]) -> None:
    _packages.add(module.partition(".")[0])
    try:
        run()
    except (Exception, SystemExit) as error:
        message = f"cannot load the plug-in {description}: {_summary(error)}"
        raise ir.Error(message, _place_of(error)) from error


def blamed(error: Exception) -> ir.Error | None:
    """The message for an exception that is a plug-in's bug, not Lamina's."""
    loc = _place_of(error)
    if loc is ir.UNKNOWN and not (_packages and isinstance(error, ir.MisuseError)):
        return None
    return ir.Error(f"a plug-in failed with {_summary(error)}", loc)


def _summary(error: BaseException) -> str:
    return error.message if isinstance(error, ir.Error) else f"{type(error).__name__}: {error}"


def _place_of(error: BaseException) -> ir.Location:
    """The innermost line of a plug-in that the exception passed through."""
    if isinstance(error, SyntaxError) and error.filename:
        return FileLoc(error.filename, error.lineno or 1, error.offset or 1)
    loc: ir.Location = ir.UNKNOWN
    trace = error.__traceback__
    while trace:
        if trace.tb_frame.f_globals.get("__name__", "").partition(".")[0] in _packages:
            loc = FileLoc(trace.tb_frame.f_code.co_filename, trace.tb_lineno, 1)
        trace = trace.tb_next
    return loc
