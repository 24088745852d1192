"""What every command does around its job: errors, exit status and output files."""

import errno
import os
import resource
import signal
import sys
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from lamina import ir, plugins
from lamina.ir.errors import Crash
from lamina.ir.sources import decode_source, read_source


def exit_status(job: Callable[[], int]) -> int:
    """Run a command and return its exit status.

    Bad input gives an error message and status 1, never a traceback.
    """
    for name, mode in ("stdin", "r"), ("stdout", "w"), ("stderr", "w"):
        if getattr(sys, name) is None:  # The caller has closed it.
            setattr(sys, name, open(os.devnull, mode))  # noqa: SIM115
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("default", FutureWarning)
            warnings.showwarning = lambda message, *_, **__: print(message, file=sys.stderr)
            status = job()
        sys.stdout.flush()
    except Crash as crash:  # Die of the same signal, as native code would have.
        report(crash)
        if crash.signal != signal.SIGKILL:
            signal.signal(crash.signal, signal.SIG_DFL)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        signal.raise_signal(crash.signal)
        return 128 + crash.signal
    except ir.Error as error:
        report(error)
        return 1
    except KeyboardInterrupt:
        return 130
    except MemoryError:
        report(ir.Error("this needs more than the limit of memory allows"))
        return 1
    except OSError as error:
        if not isinstance(error, BrokenPipeError):
            report(plugins.blamed(error) or ir.Error(str(error)))
        # Python flushes standard output again on exit, which must not fail a second time.
        if error.errno in (errno.EPIPE, errno.ENOSPC):
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141 if isinstance(error, BrokenPipeError) else 1
    except Exception as error:
        if (fault := plugins.blamed(error)) is None:
            raise
        report(fault)
        return 1
    return status


def report(error: ir.Error) -> None:
    print(error, file=sys.stderr)


def version_text() -> str:
    from importlib.metadata import version  # Slow to load.

    return f"Lamina {version('lamina')}, for MLIR 22\n"


def read_input(name: str) -> ir.Source:
    """Read a file, or standard input if the name is `-`."""
    return (
        decode_source(sys.stdin.buffer.read(), "<stdin>")
        if name == "-"
        else read_source(Path(name))
    )


def read_program(name: str) -> ir.Source:
    """Read a file as `read_input` does, but also accept a `.pt2` model."""
    from lamina.api import models

    return read_input(name) if name == "-" else models.read_program(Path(name))


def write_output(name: str, data: str | bytes) -> None:
    """Write a file, or standard output if the name is `-`.

    Call this last, so that a command that fails leaves the file unchanged.
    """
    if isinstance(data, str):
        data = data.encode(errors="surrogateescape")
    if name == "-":
        sys.stdout.flush()
        sys.stdout.buffer.write(data)
        return
    write_files({Path(name): data})


def _is_replaceable(path: Path, target: Path) -> bool:
    is_stream = path.parts[:2] in (("/", "dev"), ("/", "proc"))
    is_plain = not target.exists() or (target.is_file() and os.access(target, os.W_OK))
    return is_plain and not is_stream and os.access(target.parent, os.W_OK)


def write_files(files: Mapping[Path, bytes]) -> None:
    """Write each file to a temporary where possible, and rename them once all are written.

    A full disk or Ctrl-C thus leaves the old contents, and a process keeps a library that it
    loaded.
    """
    staged: dict[Path, tuple[Path, Path]] = {}
    try:
        for path, data in files.items():
            if _is_replaceable(path, target := Path(os.path.realpath(path))):
                partial = target.with_name(f".lamina-{os.urandom(8).hex()}.partial")
                staged[path] = partial, target
                partial.write_bytes(data)
                if target.exists():
                    partial.chmod(target.stat().st_mode)
        for path in [path for path in files if path not in staged]:
            path.write_bytes(files[path])
        for path in staged:
            partial, target = staged[path]
            partial.replace(target)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise ir.Error(f"cannot write '{path}': {error.strerror}") from None
    finally:
        for partial, _ in staged.values():
            partial.unlink(missing_ok=True)


@contextmanager
def default_signals() -> Iterator[None]:
    """Let SIGINT and SIGPIPE end the process. Python's handlers would wait for compiled code."""
    saved = {
        number: signal.signal(number, signal.SIG_DFL) for number in (signal.SIGINT, signal.SIGPIPE)
    }
    try:
        yield
    finally:
        for number, handler in saved.items():
            signal.signal(number, handler)
