"""Reading the text of an input."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from lamina.ir.errors import Error
from lamina.ir.graph import Op
from lamina.ir.location import Source


class Model(Source):
    """A program that is imported, not parsed. Its `text` is a digest of all that defines it."""

    #: How Python calls it, as plain data.
    interface: Mapping[str, Any] | None = None

    def module(self) -> Op:
        """A new module, whose weights may lie in the model's own memory."""
        raise NotImplementedError


def decode_source(data: bytes, name: str) -> Source:
    """Bytes that are not UTF-8 are kept, since MLIR's strings and comments may hold any."""
    return Source(data.decode("utf-8-sig", "surrogateescape"), name)


def text_source(text: str) -> Source:
    if text.lower().endswith((".mlir", ".pt2")) and "\n" not in text and "//" not in text:
        raise Error(f"a str is taken for MLIR text; for a file, pass pathlib.Path({text!r})")
    return Source(text.removeprefix("\ufeff"))


def read_source(path: Path) -> Source:
    try:
        return decode_source(path.read_bytes(), str(path))
    except OSError as error:
        raise Error(f"cannot read '{path}': {error.strerror}") from None
    except MemoryError:
        raise Error(f"cannot read '{path}': it is past the limit of memory") from None
