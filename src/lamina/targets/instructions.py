"""The dot-product instructions of each processor."""

from typing import NamedTuple

from lamina.targets.machine import Machine


class DotInstruction(NamedTuple):
    """An instruction that computes a dot product of small integers in each 32-bit lane."""

    intrinsic: str
    #: The processor's feature that brings it, and the width of its vectors.
    feature: str
    vector_bits: int
    #: The width of each factor, and whether the factors are signed.
    factor_bits: int
    is_signed: bool
    #: Whether it takes the running total as its first operand.
    accumulates: bool

    @property
    def group(self) -> int:
        return 32 // self.factor_bits

    def holds(self, bits: int, is_signed: bool) -> bool:
        """Whether the factors can represent every integer of this width and signedness."""
        if bits == self.factor_bits:
            return is_signed == self.is_signed
        return bits < self.factor_bits and (self.is_signed or not is_signed)


#: The best come first. Where there is VNNI, LLVM joins `pmaddwd` and its sum as `vpdpwssd`.
DOT_INSTRUCTIONS = (
    DotInstruction("llvm.x86.avx512.pmaddw.d.512", "avx512bw", 512, 16, True, False),
    DotInstruction("llvm.x86.avx2.pmadd.wd", "avx2", 256, 16, True, False),
    DotInstruction("llvm.x86.sse2.pmadd.wd", "sse2", 128, 16, True, False),
    DotInstruction("llvm.aarch64.neon.sdot.v4i32.v16i8", "dotprod", 128, 8, True, True),
    DotInstruction("llvm.aarch64.neon.udot.v4i32.v16i8", "dotprod", 128, 8, False, True),
)
X86_FEATURES = "sse2", "avx2", "avx512bw"


def dot_instructions(machine: Machine) -> list[DotInstruction]:
    return [
        row
        for row in DOT_INSTRUCTIONS
        if row.feature in machine.features and row.vector_bits == machine.vector_bits
        if not machine.scalable
    ]
