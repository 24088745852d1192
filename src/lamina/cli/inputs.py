"""The function that a command runs, and its arguments."""

import argparse
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO
from zipfile import BadZipFile, ZipFile

import numpy as np

from lamina import ir
from lamina.driver.checking.draws import drawn
from lamina.runtime.arguments import checked_arguments
from lamina.runtime.dtypes import dtype_of
from lamina.runtime.function import Entry, check_passable
from lamina.runtime.program import missing_function
from lamina.runtime.sparse import has_sparse, is_sparse

if TYPE_CHECKING:
    from lamina.spec import FunctionLike

TEXT_SUFFIXES = (".mtx", ".tns")


def choose_entry(module: ir.Op, name: str | None) -> "FunctionLike":
    """Find the function to run, and make it public.

    Without a name, this is the only public function, or else @main.
    """
    # These are imported here because a cached program runs without them.
    from lamina.driver.boundary import public_functions
    from lamina.spec import FunctionLike, SymbolTable

    assert isinstance(module, SymbolTable)
    functions = public_functions(module)
    if name is None and len(functions) > 1 and "main" not in functions:
        listed = ", ".join(f"@{each}" for each in functions)
        raise ir.Error(f"name the function to run with -e; there are {listed}", module.loc)
    name = (
        name.removeprefix("@") if name else next(iter(functions)) if len(functions) == 1 else "main"
    )
    function = module.symbols().get(name)
    if not isinstance(function, FunctionLike) or function.is_declaration:
        raise ir.Error(missing_function(name, functions), module.loc)
    function.update(sym_visibility=None)
    check_passable(function.sym_name, function.signature, function.loc)
    return function


def stated_signature(function: "FunctionLike | Entry") -> ir.FunctionType:
    if isinstance(function, Entry):
        return function.signature
    from lamina.dialects.func import stated_type

    return stated_type(function)


def read_arguments(function: "FunctionLike | Entry", options: argparse.Namespace) -> list[Any]:
    types, texts = stated_signature(function).inputs, options.input
    if len(texts) > len(types) or (len(texts) < len(types) and not options.random):
        advice = "; give each with --input, or use --random" * (len(texts) < len(types))
        message = (
            f"@{function.sym_name} takes {len(types)} arguments, but was given {len(texts)}{advice}"
        )
        raise ir.Error(message, function.loc)
    values = [*map(_read, texts, types), *drawn(types[len(texts) :])]
    try:
        values = [_shaped(*pair) for pair in zip(values, types, strict=True)]
        if not has_sparse(function.signature):
            return checked_arguments(function.sym_name, types, values)
        from lamina.runtime.sparse.function import check_all

        return check_all(function.sym_name, types, values)
    except (TypeError, ValueError) as error:
        raise ir.Error(str(error), function.loc) from None


def read_argument_files(texts: Sequence[str], name: str, types: Sequence[ir.Type]) -> list[Any]:
    """Read and check the leading arguments of a function from their `--input` values."""
    if len(texts) > len(types):
        raise ir.Error(f"@{name} takes {len(types)} arguments, but was given {len(texts)}")
    try:
        values = [*map(_shaped, map(_read, texts, types), types)]
        return checked_arguments(name, types[: len(texts)], values)
    except (TypeError, ValueError) as error:
        raise ir.Error(str(error)) from None


def _shaped(value: object, type: ir.Type) -> object:
    """Convert a number to an array if the type is a shaped type of rank 0."""
    if isinstance(type, ir.ShapedType) and not type.rank and not isinstance(value, np.ndarray):
        return checked_arguments("", [type.element_type], [value])[0]
    return value


def saved_dtype(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """Return the dtype to use in a .npy file, which holds bf16 and 8-bit floats as raw bytes."""
    return np.dtype(f"V{dtype.itemsize}") if dtype.isbuiltin == 2 else dtype


def _only_array(file: BinaryIO) -> Any:
    with ZipFile(file) as archive:
        if len(names := archive.namelist()) != 1:
            raise ValueError(f"the archive has {len(names)} arrays, and one is needed")
        with archive.open(names[0]) as member:
            return np.lib.format.read_array(member)


def _read(text: str, type: ir.Type) -> object:
    if text.lower().endswith((*TEXT_SUFFIXES, ".mtx.gz", ".tns.gz", *[".npz"] * is_sparse(type))):
        from lamina.cli.sparse_files import read_tensor

        return read_tensor(text, type)
    if text.lower() in ("true", "false"):
        return text.lower() == "true"
    for number in (int, float, complex):
        try:
            return number(text)
        except ValueError:
            pass
    try:
        with Path(text).open("rb") as file:
            array = (
                _only_array(file)
                if text.lower().endswith(".npz")
                else np.lib.format.read_array(file)
            )
    except OSError as error:
        raise ir.Error(f"cannot read '{text}': {error.strerror or error}") from None
    except (ValueError, EOFError, SyntaxError, MemoryError, BadZipFile, zlib.error) as error:
        raise ir.Error(f"cannot read '{text}' as a .npy file: {error}") from None
    wanted = dtype_of(ir.element_type(type))
    if array.dtype == saved_dtype(wanted) != wanted:
        return array.view(wanted)
    return array.astype(array.dtype.newbyteorder("="), copy=False)
