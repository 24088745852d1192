"""Machine code with all that loading it takes."""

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
    #: The functions of the runtime that it calls, and the object file of each part that these need.
    imported: Sequence[str]
    runtime: Mapping[str, bytes]
    target: str = "host"
    #: The globals that the object file only declares.
    weights: Sequence[Weight] = ()


def load(binary: Binary, locate: Locate) -> Any:
    """The result maps each exported name to its address, and keeps the code loaded."""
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
    """Turns the sites that compiled code reports into locations. See `lowering.faults.site`."""

    def locate(line: int, column: int) -> ir.Location:
        if files:
            return FileLoc(files[column - 1], line, 1)
        if isinstance(loc, ir.SourceLoc):
            return ir.SourceLoc(loc.source, loc.source.offset_of(line, column))
        position = file_position(loc)
        return FileLoc(position.file if position else "<unknown>", line, column)

    return locate
