"""What the schedule needs to know of a processor."""

from typing import NamedTuple

from lamina import ir

#: SVE cores have 128, 256 or 512 bits, so this `vscale` is never off by more than a factor of two.
TYPICAL_SCALE = 2


class Machine(NamedTuple):
    """A model of a processor. Its fields are also options of the automatic schedule's passes."""

    vector_bits: int
    vector_registers: int
    #: The size of one core's L2 cache.
    l2_bytes: int
    #: Whether vectors have a length that is known only at run time. `vector_bits` is the least.
    scalable: bool = False
    #: The optional instructions that it has, under LLVM's names, with all that they imply.
    features: tuple[str, ...] = ()

    @property
    def sme(self) -> bool:
        """Whether it has the tiles and outer products of Arm's Scalable Matrix Extension."""
        return "sme" in self.features

    @property
    def typical(self) -> "Machine":
        """The same machine with the fixed vector length that the cost model assumes."""
        if not self.scalable:
            return self
        return self._replace(vector_bits=TYPICAL_SCALE * self.vector_bits, scalable=False)

    def lanes(self, element: ir.Type) -> int:
        """Return the lanes of a vector of this type. Types narrower than 32 bits count as 32."""
        return max(1, self.vector_bits // max(32, 1 << (ir.bit_width(element) - 1).bit_length()))
