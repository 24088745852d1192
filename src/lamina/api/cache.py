"""Compiled programs on disk. A fault of the cache is never more than a miss.

An entry is one file: `_HEADER`, the SHA-256 of its key and payload, and the payload, a pickle.
"""

import hashlib
import io
import os
import pickle
import re
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import lamina
from lamina import ir, plugins
from lamina.backends.host import host_identity

T = TypeVar("T")
#: Ends in the version of the format.
_HEADER = b"lamina cache 1\n"
_DIGEST_BYTES = 32
MOST_BYTES, MOST_ENTRIES = 512 * 2**20, 2000
#: Entries, and what a writer that was killed left behind. Other files are never removed.
_OWN_FILE = re.compile(r"[0-9a-f]{64}\.(program|\w+\.partial)")
_PACKAGE = Path(lamina.__file__).parent


def folder() -> Path:
    if chosen := os.environ.get("LAMINA_CACHE_DIR"):
        return Path(chosen)
    base = Path(os.environ.get("XDG_CACHE_HOME", ""))
    return (base if base.is_absolute() else Path.home() / ".cache") / "lamina"


def _own_files() -> Iterator[tuple[str, int, int]]:
    pending = [str(_PACKAGE)]
    while pending:
        with os.scandir(pending.pop()) as files:
            for file in files:
                if file.name.endswith((".py", ".ll")):
                    yield file.path, file.stat().st_size, file.stat().st_mtime_ns
                elif file.name != "__pycache__" and file.is_dir():
                    pending.append(file.path)


@cache
def _toolchain() -> tuple[object, ...]:
    """Lamina's version is in the name of its metadata, which is slow to read."""
    versions = sorted(path.name for path in _PACKAGE.parent.glob("lamina*.dist-info"))
    return versions, sys.version, host_identity()


def _compiler_stamp() -> str | None:
    """None once a file has changed under this process, whose code is then of no one version."""
    files = sorted(_own_files())
    if any(lamina.IMPORTED_AT < changed <= time.time_ns() for _, _, changed in files):
        return None
    return repr((files, _toolchain()))


def _digest(*parts: bytes) -> bytes:
    digest = hashlib.sha256()
    for part in parts:
        digest.update(len(part).to_bytes(8, "little"))
        digest.update(part)
    return digest.digest()


@cache
def _contents() -> bytes | None:
    """Unlike the times of the files, this is the same wherever Lamina is installed."""
    if _compiler_stamp() is None:
        return None
    return _digest(*(Path(path).read_bytes() for path, _, _ in sorted(_own_files())))


def portable_stamp(options: object) -> bytes | None:
    """Equal on the machines that compile a text to the same code with these options."""
    if (contents := _contents()) is None:
        return None
    return _digest(contents, repr((options, sys.version_info[:2], host_identity())).encode())


def pickled(value: object, source: ir.Source) -> bytes:
    """Without the source, so that errors name the file that a later reader has."""

    class Writer(pickle.Pickler):
        def persistent_id(self, item: object) -> str | None:
            return "source" if item is source else None

    Writer(data := io.BytesIO()).dump(value)
    return data.getvalue()


def unpickled(payload: bytes, source: ir.Source) -> Any:
    class Reader(pickle.Unpickler):
        def persistent_load(self, _: object) -> ir.Source:
            return source

    return Reader(io.BytesIO(payload)).load()


def _read(path: Path, key: bytes, source: ir.Source) -> object:
    """Entries hold code, so one that another user could have written is not trusted."""
    with open(os.open(path, os.O_RDONLY | os.O_NONBLOCK | os.O_NOFOLLOW), "rb") as file:
        status = os.fstat(file.fileno())
        if status.st_uid != os.geteuid() or status.st_mode & 0o022 or status.st_size > MOST_BYTES:
            return None
        header, digest, payload = file.read(len(_HEADER)), file.read(_DIGEST_BYTES), file.read()
    if header != _HEADER or digest != _digest(key, payload):
        return None
    with suppress(OSError):
        os.utime(path)
    return unpickled(payload, source)


def _write(path: Path, key: bytes, payload: bytes) -> None:
    path.parent.mkdir(0o700, parents=True, exist_ok=True)
    descriptor, partial = tempfile.mkstemp(".partial", f"{path.stem}.", path.parent)
    try:
        with open(descriptor, "wb") as file:
            file.writelines([_HEADER, _digest(key, payload), payload])
        Path(partial).replace(path)
    finally:
        Path(partial).unlink(missing_ok=True)


def _trim(place: Path) -> None:
    """Keeps the entries that were used last. Other processes may be removing some too."""
    files, total = [], 0
    for path in place.iterdir():
        with suppress(OSError):
            if _OWN_FILE.fullmatch(path.name):
                files.append(((status := path.lstat()).st_mtime_ns, status.st_size, path))
    for number, (_, size, path) in enumerate(sorted(files, reverse=True)):
        total += size
        if total > MOST_BYTES or number >= MOST_ENTRIES:
            with suppress(OSError):
                path.unlink()


def cached(source: ir.Source, options: object, make: Callable[[], T]) -> T:
    """What `make` gives, or gave for the same text and the same `repr` of the options."""
    try:
        stamp, place = _compiler_stamp(), folder()
    except (OSError, RuntimeError):  # The latter, for a user with no home.
        return make()
    inputs = repr(options), source.text
    if stamp is None or plugins.may_affect(*inputs):
        return make()
    key = _digest(*(text.encode(errors="surrogatepass") for text in (stamp, *inputs)))
    path = place / f"{key.hex()}.program"
    with suppress(Exception):
        if (found := _read(path, key, source)) is not None:
            return found  # type: ignore[return-value]
    made = make()
    # A hit would not repeat warnings. Compiling may have loaded an installed plug-in.
    if not source.has_warnings and not plugins.may_affect(*inputs):
        with suppress(OSError, pickle.PicklingError, RecursionError):
            payload = pickled(made, source)
            if len(payload) < MOST_BYTES // 2 and _compiler_stamp() == stamp:
                _write(path, key, payload)
                _trim(place)
    return made
