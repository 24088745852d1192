"""Finds the external linker and emulator, links programs, and tells which targets can run here."""

import os
import shlex
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path

from lamina import ir
from lamina.targets.named import Target


def _words(variable: str) -> list[str]:
    try:
        return shlex.split(os.environ.get(variable, ""))
    except ValueError as error:
        raise ir.Error(f"{variable} cannot be read as a command line: {error}") from None


def _find(role: str, variable: str, names: Sequence[str], package: str) -> list[str]:
    """Return the command in an environment variable, or else the first of `names` on PATH."""
    chosen = _words(variable)
    for name in chosen[:1] or names:
        if path := shutil.which(name):
            return [os.path.abspath(path), *chosen[1:]]
    if chosen:
        raise ir.Error(
            f"the {role} '{chosen[0]}' that {variable} names is not found;"
            f" the usual one is {names[0]}, of the package {package}"
        )
    raise ir.Error(
        f"the {role} {names[0]} is not on PATH: install the package {package}, or set {variable}"
    )


def linker(target: Target) -> list[str]:
    """Return the command for linking. It is a C compiler driver, which can find the C library."""
    if not target.is_foreign:
        return _find("linker", "LAMINA_LINKER", ["cc", "gcc", "clang"], "gcc")
    prefix = f"{target.architecture}-linux-gnu"
    return _find("linker", "LAMINA_LINKER", [f"{prefix}-gcc"], f"gcc-{prefix.replace('_', '-')}")


def emulator() -> list[str]:
    names = ["qemu-aarch64", "qemu-aarch64-static"]
    command = _find("emulator", "LAMINA_EMULATOR", names, "qemu-user")
    return command + _words("LAMINA_EMULATOR_OPTIONS")


def obstacles(target: Target) -> list[str]:
    """Return the reasons why a target's code cannot run here, either natively or emulated."""
    if target.is_native:
        return []
    if target.architecture != "aarch64":
        lacking = ", ".join(target.lacking)
        return ["it is not an x86 one" if target.is_foreign else f"it lacks {lacking}"]
    found = []
    for find in emulator, lambda: linker(target):
        try:
            find()
        except ir.Error as error:
            found.append(error.message)
    return found


def runnable(target: Target) -> Target:
    if found := obstacles(target):
        raise ir.Error(f"this processor cannot run code for '{target.name}': {'; '.join(found)}")
    return target


def _output_of(command: Sequence[str]) -> tuple[int, str]:
    import subprocess

    try:
        done = subprocess.run(
            command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
        )
    except OSError as error:
        raise ir.Error(f"cannot start the linker '{command[0]}': {error.strerror}") from None
    return done.returncode, done.stdout.decode(errors="replace").strip()


@cache
def _library_file(command: tuple[str, ...], name: str) -> Path | None:
    status, output = _output_of([*command, f"-print-file-name={name}"])
    return Path(os.path.realpath(output)) if not status and os.path.isabs(output) else None


def loader_options(target: Target) -> list[str]:
    """Return linker options that point a cross-linked program at the linker's own C library.

    The emulator then needs no `-L`.
    """
    loader = _library_file(tuple(linker(target)), "ld-linux-aarch64.so.1")
    if not loader or not target.is_foreign:
        return []
    words = [f"--dynamic-linker={loader}", "--disable-new-dtags", f"-rpath={loader.parent}"]
    return [word for each in words for word in ("-Xlinker", each)]


@contextmanager
def linked(target: Target, objects: Sequence[bytes], options: Sequence[str]) -> Iterator[Path]:
    """Link object files into a temporary file, which exists until the `with` block ends."""
    with tempfile.TemporaryDirectory(prefix="lamina-") as folder:
        output = Path(folder, "program")
        parts = [Path(folder, f"part{number}.o") for number in range(len(objects))]
        for part, code in zip(parts, objects, strict=True):
            part.write_bytes(code)
        command = [*linker(target), "-o", str(output), *map(str, parts), *options]
        status, message = _output_of([*command, "-lm", "-pthread"])
        if status or not output.exists():
            error = ir.Error(f"the linker '{command[0]}' failed" + f":\n{message}" * bool(message))
            if "cannot find" in message and "crt" in message:
                package = "libc6-dev" + "-arm64-cross" * target.is_foreign
                error.note(f"its C library is in the package {package}", ir.UNKNOWN)
            raise error
        yield output
