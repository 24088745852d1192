"""The arith dialect."""

from lamina.dialects.arith.attributes import NO_FLAGS, FastMath, Overflow
from lamina.dialects.arith.constant import Constant
from lamina.dialects.arith.integer import AddI, MulI, SubI

__all__ = ["NO_FLAGS", "AddI", "Constant", "FastMath", "MulI", "Overflow", "SubI"]
