"""The processors that code can be generated for."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from lamina import ir
from lamina.ir.errors import suggestion
from lamina.targets import arm
from lamina.targets.host import Processor, host_features, host_machine, host_processor
from lamina.targets.instructions import X86_FEATURES
from lamina.targets.machine import Machine

_X86, _ARM = "x86_64-unknown-linux-gnu", "aarch64-unknown-linux-gnu"
_V3 = ("avx", "avx2", "bmi", "bmi2", "f16c", "fma", "lzcnt", "movbe")
_V4 = (*_V3, "avx512f", "avx512bw", "avx512cd", "avx512dq", "avx512vl")
#: For each x86 level: LLVM's CPU name, the features, and the vector registers' width and count.
_LEVELS = {
    "avx2": ("x86-64-v3", _V3, 256, 16),
    "avx512": ("x86-64-v4", _V4, 512, 32),
    "x86-64": ("x86-64", (), 128, 16),
}
TARGETS = ("host", *_LEVELS, "aarch64")
#: The L2 size to assume when compiling for another machine. Most Arm cores have at least this.
_ARM_L2_BYTES = 512 * 1024
_VECTOR_BITS = (128, 256, 512, 1024, 2048)


class Target(NamedTuple):
    name: str
    processor: Processor
    machine: Machine
    #: The features that a processor must have.
    needs: tuple[str, ...] = ()

    @property
    def architecture(self) -> str:
        return self.processor.triple.partition("-")[0]

    @property
    def is_foreign(self) -> bool:
        """Whether the host has a different architecture from this target."""
        return not host_processor().triple.startswith(self.architecture)

    @property
    def lacking(self) -> list[str]:
        return [name for name in self.needs if not host_features().get(name)]

    @property
    def is_native(self) -> bool:
        return not self.is_foreign and not self.lacking


def target_named(name: str) -> Target:
    """Look up a target by a name such as `avx2` or `aarch64+sve`, even if it cannot run here."""
    base, *features = re.split(r",?\+", str(name).lower().replace("x86_64", "x86-64"))
    if base in ("aarch64", "arm64"):
        needs = tuple(sorted(arm.implied(map(arm.feature_named, features))))
        processor = Processor(_ARM, "generic", ",".join(f"+{each}" for each in needs))
        return Target(name, processor, arm.machine(needs, _ARM_L2_BYTES), needs)
    if base not in TARGETS:
        listed = (
            suggestion(base, TARGETS) or f"; the targets are {', '.join(TARGETS)}, aarch64+sve..."
        )
        raise ir.Error(f"there is no target '{name}'{listed}")
    if features:
        raise ir.Error(f"there is no target '{name}': only aarch64 takes features")
    if base == "host":
        return Target(name, host_processor(), host_machine())
    cpu, needs, bits, registers = _LEVELS[base]
    known = tuple(name for name in X86_FEATURES if name in ("sse2", *needs))
    machine = Machine(bits, registers, host_machine().l2_bytes, features=known)
    return Target(name, Processor(_X86, cpu), machine, needs)


def machine_of(target: str) -> Machine:
    return target_named(target).machine


def target_for_flags(architecture: str, attributes: Sequence[str]) -> Target:
    """Return the target for LLVM's `-march` and `-mattr`. A later `-feature` removes a feature."""
    host = target_named("host")
    wanted = architecture.replace("-", "_").lower()
    if not wanted:
        is_arm = any(each.startswith(("+sve", "+sme")) for each in attributes)
        wanted = "aarch64" if is_arm else host.architecture
    if wanted not in ("aarch64", "arm64"):
        if wanted != host.architecture:
            here = host.architecture
            raise ir.Error(f"this machine is {here}, and cannot run code for {architecture}")
        return host
    features = [name for name in host.machine.features if name in arm.FEATURES]
    for attribute in attributes:
        name = arm.feature_named(attribute.lower().lstrip("+-"))
        if attribute.startswith("-"):
            features = [each for each in arm.implied(features) if name not in arm.implied([each])]
        else:
            features.append(name)
    return target_named("+".join(["aarch64", *sorted(set(features))]))


def checked_vector_bits(target: Target, bits: int | str | None) -> int | None:
    """Return the vector length that a user asked for, after checking that the target allows it."""
    if bits is None:
        return None
    if str(bits) not in map(str, _VECTOR_BITS):
        lengths = ", ".join(map(str, _VECTOR_BITS))
        raise ir.Error(f"the length of vectors is one of {lengths} bits, not '{bits}'")
    if not target.machine.scalable:
        raise ir.Error(f"the vectors of '{target.name}' have a fixed length; try aarch64+sve")
    return int(bits)
