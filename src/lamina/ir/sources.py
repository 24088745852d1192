"""Reading the text of an input."""

import binascii
import mmap
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from lamina.ir.errors import Error
from lamina.ir.graph import Op
from lamina.ir.location import Source

BYTECODE_MAGIC = b"ML\xefR"
_BLOB_HEAD, _MIN_BLOB_DIGITS = b': "0x', 2**13


class Model(Source):
    """A program that is imported, not parsed. Its `text` is a digest of all that defines it."""

    #: How Python calls it, as plain data.
    interface: Mapping[str, Any] | None = None

    def module(self) -> Op:
        """A new module, whose weights may lie in the model's own memory."""
        raise NotImplementedError


class Bytecode(Source):
    """A program in MLIR's binary format. Its `text` is a digest of that."""

    def __init__(self, data: Any, name: str) -> None:
        import hashlib  # Slow to load, and `lamina-opt` does without for text.

        self.data = memoryview(data)
        super().__init__(hashlib.sha256(self.data).hexdigest(), name)

    def __contains__(self, word: object) -> bool:
        return isinstance(word, str) and bool(re.search(re.escape(word.encode()), self.data))


def decode_source(data: bytes, name: str) -> Source:
    """Bytes that are not UTF-8 are kept, since MLIR's strings and comments may hold any."""
    if data.startswith(BYTECODE_MAGIC):
        return Bytecode(data, name)
    return Source(data.decode("utf-8-sig", "surrogateescape"), name)


def text_source(text: str) -> Source:
    if (
        text.lower().endswith((".mlir", ".mlirbc", ".pt2"))
        and "\n" not in text
        and "//" not in text
    ):
        raise Error(f"a str is taken for MLIR text; for a file, pass pathlib.Path({text!r})")
    return Source(text.removeprefix("\ufeff"))


def _with_blobs_apart(data: bytes, name: str) -> Source:
    """As text, weights would take twice their size for as long as the program is loaded."""
    import hashlib  # Slow to load, and `lamina-opt` does without.

    parts, blobs, view, done = list[bytes | memoryview](), {}, memoryview(data), 0
    start = data.find(b"{-#")
    while start >= 0 and (start := data.find(_BLOB_HEAD, start)) >= 0:
        start += len(_BLOB_HEAD)
        if (end := data.find(b'"', start)) - start >= _MIN_BLOB_DIGITS:
            with suppress(ValueError):  # The parser says what is wrong with it.
                blob = binascii.a2b_hex(view[start:end])
                blobs[digest := hashlib.sha256(blob).digest()] = blob
                parts += view[done:start], digest.hex().encode()
                done = end
        start = end
    source = decode_source(b"".join([*parts, view[done:]]) if parts else data, name)
    source.blobs = blobs
    return source


def read_source(path: Path, takes_blobs: bool = False) -> Source:
    """Bytecode is mapped. With `takes_blobs`, the large resources of text go into `blobs`."""
    try:
        with path.open("rb") as file:
            is_bytecode = file.peek().startswith(BYTECODE_MAGIC)
            if is_bytecode and path.is_file():
                return Bytecode(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ), str(path))
            is_split = takes_blobs and not is_bytecode
            return (_with_blobs_apart if is_split else decode_source)(file.read(), str(path))
    except OSError as error:
        raise Error(f"cannot read '{path}': {error.strerror}") from None
    except MemoryError:
        raise Error(f"cannot read '{path}': it is past the limit of memory") from None
