"""`lamina targets`: what this machine can run, and what it lacks for the rest."""

import argparse
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from lamina import ir
from lamina.runtime.emulation import emulated_features
from lamina.runtime.gpu.choice import BACKENDS, describe
from lamina.targets import toolchain
from lamina.targets.named import TARGETS, Target, target_named

#: A name, one of `native`, `emulated` and `unavailable`, and the details.
Row = tuple[str, str, str]
_ARM_VARIANTS = ("aarch64+sve", "aarch64+sve2", "aarch64+sme", "aarch64+sme2")


@cache
def _emulated() -> set[str] | str:
    """Return the emulated processor's features, or a message that says why the emulator fails."""
    try:
        return emulated_features()
    except ir.Error as error:
        return " ".join(error.message.split())


def _state(target: Target) -> tuple[str, str]:
    if target.is_native:
        return "native", f"{target.architecture}, {target.processor.cpu}"
    if obstacles := toolchain.obstacles(target):
        is_emulable = target.architecture == "aarch64"
        return "unavailable", "not on this processor: " * (not is_emulable) + "; ".join(obstacles)
    if isinstance(features := _emulated(), str):
        return "unavailable", features
    emulator = Path(toolchain.emulator()[0]).name
    if lacking := sorted(set(target.needs) - features):
        return "unavailable", f"the processor of {emulator} lacks {', '.join(lacking)}"
    return "emulated", f"by {emulator}"


def _processors() -> Iterator[Row]:
    for name in *TARGETS, *_ARM_VARIANTS:
        yield name, *_state(target_named(name))


def _gpus() -> Iterator[Row]:
    for name in BACKENDS:
        try:
            device = describe(name)
            yield f"--gpu {name}", "emulated" if name == "host" else "native", device
        except ir.Error as error:
            yield f"--gpu {name}", "unavailable", " ".join(error.message.split())


def main(_: argparse.Namespace) -> int:
    _emulated.cache_clear()
    rows = [*_processors(), *_gpus()]
    width = max(len(name) for name, *_ in rows)
    for name, state, details in rows:
        print(f"{name:<{width}}  {state:<11}  {details}")
    return 0
