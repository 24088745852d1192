"""Reading a program."""

from os import PathLike
from pathlib import Path

from lamina import ir
from lamina.analysis.verifier import verify
from lamina.api.models import read_program
from lamina.driver.front_ends import lower_front_ends
from lamina.ir.location import FileLoc
from lamina.ir.sources import Bytecode, Model, text_source
from lamina.text import parse_module, print_op, raised_recursion_limit

_OLD_UTILITIES = "print_memref_", "print_flops"


class Module:
    """A verified MLIR module. `str` gives its text. Compiling it leaves it as it is."""

    def __init__(self, op: ir.Op) -> None:
        self._op = op

    def __str__(self) -> str:
        return print_op(self._op)


def origin(module: Module) -> ir.Source | None:
    """Return the source that a module was parsed from, if it is known."""
    return module._op.loc.source if isinstance(module._op.loc, ir.SourceLoc) else None


Source = str | PathLike[str] | Module


def parse(source: str | PathLike[str]) -> Module:
    """Read MLIR text, or the file at a path. Raise `lamina.Error` if it is not valid."""
    return Module(read(source))


def load(source: Source | ir.Source) -> ir.Op:
    """Read a module as `read` does, and lower the dialects of front ends and plug-ins."""
    lower_front_ends(module := read(source))
    return module


@raised_recursion_limit()
def read(source: Source | ir.Source) -> ir.Op:
    """Return a verified module that the caller may edit."""
    if isinstance(source, Module):
        return ir.clone(source._op)
    if not isinstance(source, str | PathLike | ir.Source):
        kinds = "MLIR text, a path, a lamina.Module or an exported program"
        raise TypeError(f"a program is {kinds}, not {type(source).__name__}")
    if isinstance(source, str):
        source = text_source(source)
    elif isinstance(source, PathLike):
        source = read_program(Path(source))
    if isinstance(source, Model):
        verify(module := source.module())
        return module
    module = read_module(source)
    if any(name in source for name in _OLD_UTILITIES):
        from lamina.frontends.legacy.files import rename_utilities

        rename_utilities(module)
    return module


def read_module(source: ir.Source, allow_unregistered: bool = False) -> ir.Op:
    """Parse and verify a module. Text that is not valid MLIR 22 is retried as an older release."""
    try:
        module = parse_module(source, allow_unregistered=allow_unregistered)
        verify(module)
    except ir.Error as error:
        if isinstance(source, Bytecode):
            if not str(error).startswith(source.name):  # Ops keep their original text's locations.
                error.note("it was read from this bytecode", FileLoc(source.name, 0, 0))
            raise
        from lamina.frontends.legacy.files import reread

        return reread(source, allow_unregistered, error)
    return module
