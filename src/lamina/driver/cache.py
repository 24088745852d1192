"""The on-disk cache of compiled programs. Any failure of the cache is treated as a miss.

An entry is a file that holds `_HEADER`, the SHA-256 of its key and body, and the body, which is a
pickle. Large buffers go in a second file, which readers map into memory. Hashing that file would
mean reading all of it, so the body records its size and modification time instead.
"""

import hashlib
import io
import mmap
import os
import pickle
import re
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cache
from itertools import accumulate
from pathlib import Path
from typing import IO, Any, TypeVar

from lamina import ir, plugins, startup
from lamina.runtime.blobs import ALIGNMENT
from lamina.targets.host import host_identity

T = TypeVar("T")
#: The number at the end is the version of the file format.
_HEADER = b"lamina cache 1\n"
_DIGEST_BYTES = 32
#: Limits on the whole cache. The most recent entry is kept, however large its weights are.
MAX_BYTES, MAX_ENTRIES, MAX_WEIGHT_BYTES = 512 * 2**20, 2000, 8 * 2**30
_MIN_MAPPED_BYTES = 2**16
_WEIGHTS = ".weights"
_CHUNK = 2**20
#: Matches entries, and the partial files of killed writers. Other files are never removed.
_OWN_FILE = re.compile(r"[0-9a-f]{64}\.(program|weights|\w+\.partial)")
_PACKAGE = Path(startup.__file__).parent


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
                if file.name.endswith((".py", ".ll", ".mlir")):
                    yield file.path, file.stat().st_size, file.stat().st_mtime_ns
                elif file.name != "__pycache__" and file.is_dir():
                    pending.append(file.path)


@cache
def _toolchain() -> tuple[object, ...]:
    """Return the versions of Lamina, Python and LLVM, and the identity of the host.

    Lamina's version is taken from the name of its metadata folder, since the metadata is slow to
    read.
    """
    versions = sorted(path.name for path in _PACKAGE.parent.glob("lamina*.dist-info"))
    return versions, sys.version, host_identity()


def _compiler_stamp() -> str | None:
    """Return a string that identifies this compiler, from its files' sizes and times.

    Return None if a file has changed since import, as the process may then mix two versions.
    """
    files = sorted(_own_files())
    if any(startup.IMPORTED_AT < changed <= time.time_ns() for _, _, changed in files):
        return None
    return repr((files, _toolchain()))


def _digest(*parts: bytes) -> bytes:
    digest = hashlib.sha256()
    for part in parts:
        digest.update(len(part).to_bytes(8, "little"))
        digest.update(part)
    return digest.digest()


def _text_digest(*texts: str) -> bytes:
    """Hash texts in chunks, since a text with weights in it is too large to copy."""
    digest = hashlib.sha256()
    for text in texts:
        digest.update(len(text).to_bytes(8, "little"))
        for start in range(0, len(text), _CHUNK):
            digest.update(text[start : start + _CHUNK].encode(errors="surrogatepass"))
    return digest.digest()


@cache
def _contents() -> bytes | None:
    """Hash Lamina's source files. Unlike their times, this is the same in every installation."""
    if _compiler_stamp() is None:
        return None
    return _digest(*(Path(path).read_bytes() for path, _, _ in sorted(_own_files())))


def portable_stamp(options: object) -> bytes | None:
    """Return a digest that is equal on machines that generate the same code with these options."""
    if (contents := _contents()) is None:
        return None
    return _digest(contents, repr((options, sys.version_info[:2], host_identity())).encode())


def pickled(value: object, source: ir.Source | None = None) -> tuple[bytes, list[memoryview]]:
    """Return a value's pickle, and the large buffers that it holds out of band.

    `source` is left out, so that errors name the file from which a later reader got the program.
    """
    buffers: list[memoryview] = []

    def is_small(buffer: pickle.PickleBuffer) -> bool:
        if (data := buffer.raw()).nbytes >= _MIN_MAPPED_BYTES:
            buffers.append(data)
        return data.nbytes < _MIN_MAPPED_BYTES

    class Writer(pickle.Pickler):
        def persistent_id(self, item: object) -> str | None:
            return "source" if item is source is not None else None

    Writer(data := io.BytesIO(), 5, buffer_callback=is_small).dump(value)
    return data.getvalue(), buffers


def unpickled(payload: bytes, buffers: Iterable[Any], source: ir.Source | None = None) -> Any:
    class Reader(pickle.Unpickler):
        def persistent_load(self, _: object) -> ir.Source | None:
            return source

    return Reader(io.BytesIO(payload), buffers=buffers).load()


def _padded(buffers: Iterable[memoryview]) -> Iterator[bytes | memoryview]:
    for buffer in buffers:
        yield from (buffer, bytes(-len(buffer) % ALIGNMENT))


def _mapped(file: IO[bytes], sizes: Sequence[int]) -> list[memoryview]:
    """Map the buffers that `_padded` wrote. Their pages are read only when they are used."""
    whole = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) if sizes else b"")
    starts = accumulate((size + -size % ALIGNMENT for size in sizes), initial=0)
    return [whole[start : start + size] for start, size in zip(starts, sizes, strict=False)]


def spilled(value: T) -> T:
    """Return a copy whose large buffers map a temporary file, and take no memory until read."""
    payload, buffers = pickled(value)
    try:
        with tempfile.TemporaryFile() as file:
            file.writelines(_padded(buffers))
            file.flush()
            return unpickled(payload, _mapped(file, [*map(len, buffers)]))  # type: ignore[no-any-return]
    except OSError as error:
        place = tempfile.gettempdir()
        raise ir.Error(f"cannot keep the model's weights in '{place}': {error.strerror}") from None


def _trusted(path: Path) -> IO[bytes]:
    """Open a cache file, unless another user could have written it, since entries hold code."""
    file = open(os.open(path, os.O_RDONLY | os.O_NONBLOCK | os.O_NOFOLLOW), "rb")  # noqa: SIM115
    if (status := os.fstat(file.fileno())).st_uid != os.geteuid() or status.st_mode & 0o022:
        file.close()
        raise PermissionError(path)
    return file


def _version(status: os.stat_result) -> tuple[int, int]:
    return status.st_size, status.st_mtime_ns


def _read(path: Path, key: bytes, source: ir.Source) -> object:
    with _trusted(path) as file:
        header, digest, body = (
            file.read(len(_HEADER)),
            file.read(_DIGEST_BYTES),
            file.read(MAX_BYTES),
        )
    if header != _HEADER or digest != _digest(key, body):
        return None
    (payload, sizes, version), buffers = pickle.loads(body), []
    if sizes:
        with _trusted(path.with_suffix(_WEIGHTS)) as file:
            if _version(os.fstat(file.fileno())) != version:
                return None
            buffers = _mapped(file, sizes)
    with suppress(OSError):
        os.utime(path)
    return unpickled(payload, buffers, source)


def _write_file(path: Path, parts: Iterable[bytes | memoryview]) -> os.stat_result:
    descriptor, partial = tempfile.mkstemp(".partial", f"{path.stem}.", path.parent)
    try:
        with open(descriptor, "wb") as file:
            file.writelines(parts)
        status = os.stat(partial)
        Path(partial).replace(path)
        return status
    finally:
        Path(partial).unlink(missing_ok=True)


def _write(path: Path, key: bytes, payload: bytes, buffers: Sequence[memoryview]) -> None:
    path.parent.mkdir(0o700, parents=True, exist_ok=True)
    version = buffers and _version(_write_file(path.with_suffix(_WEIGHTS), _padded(buffers)))
    body = pickle.dumps((payload, [*map(len, buffers)], version))
    _write_file(path, [_HEADER, _digest(key, body), body])


def _trim(place: Path) -> None:
    """Evict the least recently used entries. Other processes may be evicting at the same time."""
    entries: dict[str, list[tuple[int, int, Path]]] = {}
    for path in place.iterdir():
        with suppress(OSError):
            if _OWN_FILE.fullmatch(path.name):
                status = path.lstat()
                entries.setdefault(path.stem, []).append((status.st_mtime_ns, status.st_size, path))
    code = weights = 0
    for number, files in enumerate(sorted(entries.values(), key=max, reverse=True)):
        own = sum(size for _, size, path in files if path.suffix != ".program")
        code, weights = code + sum(size for _, size, _ in files) - own, weights + own
        is_past = code > MAX_BYTES or number >= MAX_ENTRIES or (own and weights > MAX_WEIGHT_BYTES)
        for _, _, path in files if is_past and number else ():
            with suppress(OSError):
                path.unlink()


def prints(script: str) -> bool:
    """Whether a transform script prints, in which case it must run each time and not be cached."""
    return bool(re.search(r"\btransform\.(print|debug\.)", script))


def cached(source: ir.Source, options: object, make: Callable[[], T]) -> T:
    """Return the cached result for this source and `repr(options)`, or call `make` and cache it."""
    try:
        stamp, place = _compiler_stamp(), folder()
    except (OSError, RuntimeError):  # The latter means that the user has no home directory.
        return make()
    inputs = repr(options), source.text
    if stamp is None or plugins.may_affect(repr(options), source):
        return make()
    key = _text_digest(stamp, *inputs)
    path = place / f"{key.hex()}.program"
    with suppress(Exception):
        if (found := _read(path, key, source)) is not None:
            return found  # type: ignore[return-value]
    made = make()
    # A hit would not repeat warnings. Compiling may have loaded an installed plug-in.
    if not source.has_warnings and not plugins.may_affect(repr(options), source):
        with suppress(OSError, pickle.PicklingError, RecursionError):
            payload, buffers = pickled(made, source)
            if len(payload) < MAX_BYTES // 2 and _compiler_stamp() == stamp:
                _write(path, key, payload, buffers)
                _trim(place)
                # Mapped weights are shared among processes, and can leave memory when not in use.
                return (buffers and _read(path, key, source)) or made  # type: ignore[return-value]
    return made
