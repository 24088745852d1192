"""The arm_neon dialect."""

from lamina.dialects.arm_neon.ops import BFMMLA, SMMLA, UMMLA, USMMLA, SDot, SDot2D, SMull

__all__ = ["BFMMLA", "SMMLA", "UMMLA", "USMMLA", "SDot", "SDot2D", "SMull"]
