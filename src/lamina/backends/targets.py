"""The processors that code can be generated for."""

from typing import NamedTuple

from lamina import ir
from lamina.backends.host import host_features, host_machine
from lamina.ir.errors import suggestion
from lamina.schedule.machine import Machine


class _Level(NamedTuple):
    #: LLVM's name for it.
    cpu: str
    features: tuple[str, ...]
    vector_bits: int
    vector_registers: int


_V3 = ("avx", "avx2", "bmi", "bmi2", "f16c", "fma", "lzcnt", "movbe")
_V4 = (*_V3, "avx512f", "avx512bw", "avx512cd", "avx512dq", "avx512vl")
_LEVELS = {"avx2": _Level("x86-64-v3", _V3, 256, 16), "avx512": _Level("x86-64-v4", _V4, 512, 32)}
TARGETS = ("host", *_LEVELS)


def machine_of(target: str) -> Machine:
    """Refuses a target whose code cannot run here. The caches are always the host's."""
    if target not in TARGETS:
        listed = suggestion(str(target), TARGETS) or f"; the targets are {', '.join(TARGETS)}"
        raise ir.Error(f"there is no target '{target}'{listed}")
    if (level := _LEVELS.get(target)) is None:
        return host_machine()
    if missing := [name for name in level.features if not host_features().get(name)]:
        raise ir.Error(
            f"this processor cannot run code for '{target}': it lacks {', '.join(missing)}"
        )
    return host_machine()._replace(
        vector_bits=level.vector_bits, vector_registers=level.vector_registers
    )


def cpu_of(target: str) -> str | None:
    """None stands for the host."""
    return _LEVELS[target].cpu if target in _LEVELS else None
