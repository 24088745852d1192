"""The flags and enumerations of arith's ops."""

from lamina import ir
from lamina.spec import kinds
from lamina.text import FlagsAttr


class FastMath(FlagsAttr, name="arith.fastmath"):
    cases = ("reassoc", "nnan", "ninf", "nsz", "arcp", "contract", "afn")
    separator, everything = ",", "fast"


class Overflow(FlagsAttr, name="arith.overflow"):
    cases = ("nsw", "nuw")


NO_FLAGS = frozenset[str]()
INTEGER_PREDICATE = kinds.Keywords(
    "eq", "ne", "slt", "sle", "sgt", "sge", "ult", "ule", "ugt", "uge"
)
FLOAT_PREDICATE = kinds.Keywords(
    *("false", "oeq", "ogt", "oge", "olt", "ole", "one", "ord"),
    *("ueq", "ugt", "uge", "ult", "ule", "une", "uno", "true"),
)
ROUNDING_MODE = kinds.Keywords(
    "to_nearest_even", "downward", "upward", "toward_zero", "to_nearest_away", type=ir.I32
)
#: How an atomic update or a parallel reduction combines two values.
ATOMIC_KIND = kinds.Keywords(
    *("addf", "addi", "andi", "assign", "maximumf", "maxnumf", "maxs", "maxu"),
    *("minimumf", "minnumf", "mins", "minu", "mulf", "muli", "ori", "xori"),
)
