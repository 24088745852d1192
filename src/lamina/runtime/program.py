"""A compiled program as it is stored, and as it is called."""

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, NamedTuple

from lamina import ir
from lamina.ir.errors import suggestion
from lamina.runtime import binaries
from lamina.runtime.function import Code, Entry, Function
from lamina.runtime.jit import process
from lamina.runtime.pickling import Picklable
from lamina.targets.arm import set_vector_bits
from lamina.targets.named import target_named


class Program(Picklable):
    """Compiled code. Each public function is an attribute, and an item under its name."""

    def __init__(self, functions: Mapping[str, Callable[..., Any]]) -> None:
        self._functions = functions

    def __getitem__(self, name: str) -> Callable[..., Any]:
        if name not in self._functions:
            raise KeyError(missing_function(name, self._functions))
        return self._functions[name]

    def __getattr__(self, name: str) -> Callable[..., Any]:
        functions: Mapping[str, Callable[..., Any]] = vars(self).get("_functions", {})
        if name not in functions:
            raise AttributeError(missing_function(name, functions))
        return functions[name]

    def __dir__(self) -> list[str]:
        return [*self._functions]

    def __repr__(self) -> str:
        listed = ", ".join(f"@{name}" for name in self._functions)
        return f"<lamina.Program with {listed or 'no functions'}>"


def missing_function(name: str, names: Collection[str]) -> str:
    listed = f"; it has {', '.join(f'@{each}' for each in names)}" * bool(names)
    return f"the program has no public function @{name}{suggestion(name, names) or listed}"


class Image(NamedTuple):
    """A compiled program that is not loaded yet. This is what the cache and pickles store."""

    binary: binaries.Binary
    entries: Sequence[Entry]
    #: The location of the module.
    loc: ir.Location
    sanitize: bool
    as_written: bool
    #: The Python files that a model came from.
    files: Sequence[str] = ()
    #: The file, the line and the description of each kernel, if they are timed.
    kernels: Sequence[tuple[str, int, str]] = ()

    def load(self, vector_bits: int | None = None) -> Program:
        """Load the code. Each program that this returns has its own globals."""
        locate, target = binaries.locator(self.loc, self.files), target_named(self.binary.target)
        if target.is_native:
            set_vector_bits(target.machine, vector_bits, process().prctl)
            library, cls = binaries.load(self.binary, locate), Function
        else:
            from lamina.runtime.emulated import EmulatedFunction
            from lamina.runtime.emulation import Guest

            library, cls = Guest(self.binary, locate, vector_bits), EmulatedFunction
        code = Code(
            library, locate, self.binary.prints, self.sanitize, self.as_written, self.binary.code
        )
        return Program({entry.name: _as_stated(entry, cls(entry, code)) for entry in self.entries})


def _as_stated(entry: Entry, function: Function) -> Callable[..., Any]:
    if entry.sparse_signature is None:
        return function
    from lamina.runtime.sparse.function import SparseFunction

    return SparseFunction(entry.name, entry.sparse_signature, entry.loc, function)
