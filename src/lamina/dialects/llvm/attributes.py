"""The flags and enumerations of the llvm dialect."""

from collections.abc import Iterable, Mapping
from functools import cache

from lamina import ir
from lamina.spec import Prop, kinds
from lamina.text import EnumAttr, FlagsAttr

NO_FLAGS = frozenset[str]()
#: The unit attributes of a function that say how it treats Arm's streaming mode and ZA array,
#: with LLVM's name for each.
STREAMING_MODES = {
    "arm_streaming": "aarch64_pstate_sm_enabled",
    "arm_locally_streaming": "aarch64_pstate_sm_body",
    "arm_streaming_compatible": "aarch64_pstate_sm_compatible",
}
ZA_STATES = {f"arm_{s}_za": f"aarch64_{s}_za" for s in ("new", "in", "out", "inout", "preserves")}
ARM_ATTRIBUTES = STREAMING_MODES | ZA_STATES


def may_stream(function: ir.Op | None) -> bool:
    """Whether its body may run in streaming mode, where scalable vectors have another length."""
    return function is not None and not STREAMING_MODES.keys().isdisjoint(function.attrs)


class FastMath(FlagsAttr, name="llvm.fastmath"):
    cases = ("nnan", "ninf", "nsz", "arcp", "contract", "afn", "reassoc")
    everything = "fast"


class Linkage(EnumAttr, name="llvm.linkage"):
    cases = (
        *("private", "internal", "available_externally", "linkonce", "weak", "common"),
        *("appending", "extern_weak", "linkonce_odr", "weak_odr", "external"),
    )


class CallingConvention(EnumAttr, name="llvm.cconv"):
    cases = ("ccc", "fastcc", "coldcc", "preserve_mostcc", "preserve_allcc", "tailcc")


class TailCallKind(EnumAttr, name="llvm.tailcallkind"):
    cases = ("none", "notail", "musttail", "tail")


def fastmath_flags() -> Prop[frozenset[str]]:
    return Prop(FastMath.kind(), NO_FLAGS, key="fastmathFlags")


def bit_flags(masks: Mapping[str, int]) -> kinds.Kind[frozenset[str]]:
    """Flags that are stored as the bits of an i32, and read as a set of names."""

    @cache
    def decode(bits: ir.IntegerAttr) -> frozenset[str]:
        return frozenset(name for name, mask in masks.items() if bits.value & mask == mask)

    def encode(names: Iterable[str]) -> ir.Attribute:
        bits = 0
        for name in names:
            bits |= masks[name]
        return ir.IntegerAttr(bits, ir.I32)

    description = f"an i32 that combines {', '.join(masks)}"
    return kinds.Kind(description, ir.IntegerAttr, lambda a: encode(decode(a)) is a, decode, encode)


OVERFLOW = bit_flags({"nsw": 1, "nuw": 2})
#: `inbounds` implies `nusw`.
ADDRESS_FLAGS = bit_flags({"inbounds": 3, "nusw": 2, "nuw": 4})
FLOAT_PREDICATE = kinds.Keywords(
    *("_false", "oeq", "ogt", "oge", "olt", "ole", "one", "ord"),
    *("ueq", "ugt", "uge", "ult", "ule", "une", "uno", "_true"),
)
ORDERING = kinds.Keywords(
    "not_atomic", "unordered", "monotonic", acquire=4, release=5, acq_rel=6, seq_cst=7
)
ATOMIC_UPDATE = kinds.Keywords(
    *("xchg", "add", "sub", "_and", "nand", "_or", "_xor", "max", "min", "umax", "umin"),
    *("fadd", "fsub", "fmax", "fmin", "uinc_wrap", "udec_wrap", "usub_cond", "usub_sat"),
    fmaximum=19,
    fminimum=20,
)
VISIBILITY = kinds.Keywords("default", "hidden", "protected")
UNNAMED_ADDRESS = kinds.Keywords("none", "local_unnamed_addr", "unnamed_addr")
ALIGNMENT = kinds.ALIGNMENT.where("a power of two, up to 2^32", lambda n: n <= 2**32)
