"""Rejects ops that LLVM cannot compile for a target, since LLVM would abort the process."""

from lamina import ir
from lamina.dialects import llvm
from lamina.dialects.llvm.attributes import may_stream
from lamina.lowering.llvm.types import stored_type
from lamina.targets.named import Target

#: SVE's registers hold 2, 4, 8 or 16 lanes for each 128 bits. LLVM cannot pad these ops to that.
_NEVER_PADDED = (
    "gather",
    "scatter",
    "interleave2",
    "sdiv",
    "udiv",
    "srem",
    "urem",
    "itofp",
    "fptosi",
    "fptoui",
)
#: LLVM can pad these ops only if they have a single lane.
_PADDED_FROM_ONE = ("masked.load", "masked.store", "lane.mask")


def _check_features(op: llvm.Intrinsic, target: Target) -> None:
    if lacking := [name for name in op.needed_features if name not in target.machine.features]:
        wanted = "+".join(["aarch64", *op.needed_features])
        raise op.error(
            f"needs {' and '.join(lacking)}, as in {wanted}; the target is {target.name}"
        )
    if op.needs_streaming and not may_stream(op.enclosing(llvm.Func)):
        raise op.error("runs only in streaming mode")


def _is_splatted(op: llvm.InsertElement) -> bool:
    return all(isinstance(user, llvm.ShuffleVector) for user in op.result.users)


def _check_lanes(op: ir.Op, type: ir.VectorType) -> None:
    element, lanes = type.element_type, type.shape[0]
    if isinstance(element, ir.IntegerType | ir.FloatType) and element.bits > 64:
        raise ir.Error(f"SVE has no lanes as wide as {element}", op.loc)
    if lanes > 1 and lanes.bit_count() == 1:
        return
    is_packed = isinstance(element, ir.IntegerType) and stored_type(element) is not element
    if (
        op.name.endswith(_NEVER_PADDED + _PADDED_FROM_ONE * (lanes > 1))
        or (is_packed and element is not ir.I1)
        or (is_packed and isinstance(op, llvm.InsertElement) and not _is_splatted(op))
    ):
        raise ir.Error(
            f"on SVE this needs [2], [4], [8]... lanes of {element}, not [{lanes}]", op.loc
        )


def check_float_types(module: ir.Op, target: Target) -> None:
    for op in module.walk() if target.architecture != "x86_64" else ():
        if any(str(ir.element_type(type)) == "f80" for type in op.result_types):
            raise ir.Error(f"only x86 computes with f80; the target is {target.name}", op.loc)


def check_capabilities(module: ir.Op, target: Target) -> None:
    for op in module.walk():
        if isinstance(op, llvm.Intrinsic) and op.features:
            _check_features(op, target)
        for type in (*op.operand_types, *op.result_types):
            if isinstance(type, ir.VectorType) and type.is_scalable:
                _check_lanes(op, type)
