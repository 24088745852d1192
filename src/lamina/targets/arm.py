"""The optional features of AArch64, under LLVM's names."""

from collections.abc import Callable, Collection, Iterable
from typing import NamedTuple

from lamina import ir
from lamina.ir.errors import suggestion
from lamina.targets.machine import Machine

#: The entries of Linux's auxiliary vector that hold a processor's features.
HWCAP, HWCAP2 = 16, 26
#: The options of `prctl` that set the length of vectors, in bytes.
_SET_VECTOR_LENGTH = {"sve": 50, "sme": 63}


class Feature(NamedTuple):
    #: The entry of the auxiliary vector, and the bit in it, at which Linux reports the feature.
    entry: int
    bit: int
    implies: tuple[str, ...] = ()


FEATURES = {
    "neon": Feature(HWCAP, 1),
    "fp-armv8": Feature(HWCAP, 0),
    "aes": Feature(HWCAP, 3),
    "sha2": Feature(HWCAP, 6),
    "crc": Feature(HWCAP, 7),
    "lse": Feature(HWCAP, 8),
    "fullfp16": Feature(HWCAP, 9),
    "rdm": Feature(HWCAP, 12),
    "complxnum": Feature(HWCAP, 14),
    "rcpc": Feature(HWCAP, 15),
    "dotprod": Feature(HWCAP, 20),
    "fp16fml": Feature(HWCAP, 23, ("fullfp16",)),
    "i8mm": Feature(HWCAP2, 13),
    "bf16": Feature(HWCAP2, 14),
    "sve": Feature(HWCAP, 22, ("fullfp16",)),
    "sve2": Feature(HWCAP2, 1, ("sve",)),
    "sve2p1": Feature(HWCAP2, 36, ("sve2",)),
    "f32mm": Feature(HWCAP2, 10, ("sve",)),
    "f64mm": Feature(HWCAP2, 11, ("sve",)),
    # SME can stand alone, but Lamina uses scalable vectors outside streaming mode too.
    "sme": Feature(HWCAP2, 23, ("sve", "bf16")),
    "sme-i16i64": Feature(HWCAP2, 24, ("sme",)),
    "sme-f64f64": Feature(HWCAP2, 25, ("sme",)),
    "sme-fa64": Feature(HWCAP2, 30, ("sme", "sve2")),
    "sme2": Feature(HWCAP2, 37, ("sme",)),
    "sme2p1": Feature(HWCAP2, 38, ("sme2",)),
    "sme-b16b16": Feature(HWCAP2, 41, ("sme2",)),
    "sme-f16f16": Feature(HWCAP2, 42, ("sme2",)),
}
#: GCC's names, where they differ.
_ALIASES = {"simd": "neon", "fp": "fp-armv8", "fp16": "fullfp16", "rdma": "rdm"}


def feature_named(name: str) -> str:
    if (known := _ALIASES.get(name, name)) not in FEATURES:
        listed = suggestion(name, FEATURES) or f"; its features are {', '.join(FEATURES)}"
        raise ir.Error(f"aarch64 has no feature '{name}'{listed}")
    return known


def assembler_name(features: Collection[str]) -> str:
    """Return the architecture string for an `.arch` directive.

    It omits features that the base architecture includes, or that the assembler has no name for.
    """
    names = {llvm: gcc for gcc, llvm in _ALIASES.items()}
    optional = sorted({*features} - {"neon", "fp-armv8", "complxnum"})
    base = "armv8.3-a" if "complxnum" in features else "armv8-a"
    return "+".join([base, *(names.get(name, name) for name in optional)])


def implied(names: Iterable[str]) -> frozenset[str]:
    """Return the named features, the baseline ones, and all that they imply."""
    found = ["neon", "fp-armv8", *names]
    for name in found:  # The list is also the worklist.
        found += FEATURES[name].implies
    return frozenset(found)


def reported(getauxval: Callable[[int], int]) -> set[str]:
    """Return the features that Linux reports through a process's `getauxval`."""
    words = {entry: getauxval(entry) for entry in (HWCAP, HWCAP2)}
    return {name for name, at in FEATURES.items() if words[at.entry] >> at.bit & 1}


def usable(features: Collection[str]) -> frozenset[str]:
    """Return the features whose prerequisites are all present too."""
    return frozenset(name for name in features if implied([name]).issubset(features))


def machine(features: Collection[str], l2_bytes: int) -> Machine:
    present = usable(features)
    return Machine(128, 32, l2_bytes, "sve" in present, tuple(sorted(present)))


def set_vector_bits(machine: Machine, bits: int | None, prctl: Callable[[int, int], int]) -> None:
    """Set the SVE and SME vector lengths for the thread that runs `prctl`, and those it starts."""
    for feature, option in _SET_VECTOR_LENGTH.items():
        if bits and feature in machine.features and prctl(option, bits // 8) & 0xFFFF != bits // 8:
            raise ir.Error(f"the processor has no {feature.upper()} vectors of {bits} bits")
