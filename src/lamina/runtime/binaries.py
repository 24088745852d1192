"""A compiled object file with the metadata needed to load it, and its loader."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from lamina import ir
from lamina.ir.location import FileLoc, file_position
from lamina.runtime import jit, parts
from lamina.runtime.blobs import Weight
from lamina.runtime.calls import Call, Locate


class Binary(NamedTuple):
    #: The object file.
    code: bytes
    exported: Sequence[str]
    #: The exported functions to call when the program starts, and when it ends.
    constructors: Sequence[str]
    destructors: Sequence[str]
    prints: bool
    #: The runtime functions that the code calls, and the object files of the runtime parts that
    #: they need.
    imported: Sequence[str]
    runtime: Mapping[str, bytes]
    target: str = "host"
    #: The globals that the object file only declares.
    weights: Sequence[Weight] = ()


def load(binary: Binary, locate: Locate) -> Any:
    """Load a binary into this process, and run its constructors.

    The result maps each exported name to its address, and keeps the code loaded.
    """
    parts.adopt(binary.runtime)
    blobs = {weight.symbol: weight.loaded() for weight in binary.weights}
    imported = jit.runtime_symbols(binary.imported) | {name: x.address for name, x in blobs.items()}
    if parts.GPU_REQUEST in binary.imported:
        from lamina.runtime.gpu.requests import ADDRESS

        imported[parts.GPU_REQUEST] = ADDRESS
    try:
        library = jit.load(binary.code, binary.exported, imported)
    except RuntimeError as error:
        raise ir.Error(
            f"the program cannot be loaded; its globals may be past the limit of memory: {error}"
        ) from None
    library.data = blobs
    for name in binary.constructors:
        Call().run(library[name], 0, locate)
    return library


def locator(loc: ir.Location, files: Sequence[str] = ()) -> Locate:
    """Return a function that maps a line and column from compiled code to a source location.

    With `files`, the column is the number of a file. See `site` in `lowering/instrument/faults.py`.
    """

    def locate(line: int, column: int) -> ir.Location:
        if files:
            return FileLoc(files[column - 1], line, 1)
        if isinstance(loc, ir.SourceLoc):
            return ir.SourceLoc(loc.source, loc.source.offset_of(line, column))
        position = file_position(loc)
        return FileLoc(position.file if position else "<unknown>", line, column)

    return locate
