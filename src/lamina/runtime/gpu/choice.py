"""Which back end runs a program's kernels."""

import importlib
import os
from collections.abc import Iterable
from pathlib import Path
from typing import cast

from lamina import ir
from lamina.ir.errors import suggestion
from lamina.runtime.gpu.interface import Driver
from lamina.targets.named import target_named

BACKENDS = "host", "cuda", "vulkan"
#: The back end that stands in for each of MLIR's GPU runtime libraries.
_LIBRARIES = {"mlir_cuda_runtime": "cuda", "mlir_vulkan_runtime": "vulkan"}
#: The process in which each back end's driver was started.
_claims: dict[str, int] = {}


def claim_driver(name: str) -> None:
    """Record that this process uses a driver, or raise if it was started before a fork.

    A forked child has none of the driver's threads, and would wait for them forever.
    """
    if _claims.setdefault(name, os.getpid()) != os.getpid():
        raise ir.Error(
            f"{name} was started before this process was forked, and cannot be used in it;"
            " start processes with multiprocessing's 'spawn' or 'forkserver'"
        )


def has_devices(name: str) -> bool:
    """Return whether a back end runs kernels on a device with its own memory, unlike `host`."""
    if name not in BACKENDS:
        advice = suggestion(str(name), BACKENDS) or f"; there are {', '.join(BACKENDS)}"
        raise ir.Error(f"there is no GPU back end '{name}'{advice}")
    return name != "host"


def driver_of(name: str) -> Driver:
    return cast(Driver, importlib.import_module(f"lamina.runtime.gpu.{name}"))


def describe(name: str) -> str:
    """Return the name of a back end's first device."""
    return (
        driver_of(name).describe() if has_devices(name) else "this processor, with subgroups of 32"
    )


def backend_of_library(path: str) -> str | None:
    return _LIBRARIES.get(Path(path).name.removeprefix("lib").partition(".")[0])


def asked_backend(given: str | None) -> str | None:
    return given if given is not None else os.environ.get("LAMINA_GPU") or None


def choose_backend(given: str | None, target: str, libraries: Iterable[str] = ()) -> str | None:
    """Choose a back end, if any is requested, and check that it is usable.

    `given` takes precedence over LAMINA_GPU, which takes precedence over the libraries.
    """
    name = asked_backend(given)
    if name is None:
        named = sorted(set(filter(None, map(backend_of_library, libraries))))
        if len(named) > 1:
            raise ir.Error(f"the libraries are those of {' and '.join(named)}; choose with --gpu")
        name = named[0] if named else None
    if name is not None:
        if has_devices(name):
            if not target_named(target).is_native:
                message = f"code for '{target}' is emulated, and cannot use {name}"
                raise ir.Error(f"{message}; try --gpu host")
            claim_driver(name)
        describe(name)
    return name
