"""Decides which functions run in streaming mode, and which use the ZA array."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Literal

from lamina import ir
from lamina.dialects import arm_sme, func, vector
from lamina.dialects.llvm.attributes import ARM_ATTRIBUTES, ZA_STATES, may_stream
from lamina.lowering.sme.grids import matrix_types
from lamina.rewrite import define_pass
from lamina.spec import SymbolResolver

_MODES = {
    "streaming": "arm_streaming",
    "streaming-locally": "arm_locally_streaming",
    "streaming-compatible": "arm_streaming_compatible",
}
_OPT_OUT = "enable_arm_streaming_ignore"


def _uses_tiles(function: func.Func) -> bool:
    return any(isinstance(op, arm_sme.TileOp) for op in function.walk())


def _has_scalable(types: Iterable[ir.Type]) -> bool:
    return any(map(vector.is_scalable, types))


def _could_stream(function: func.Func) -> bool:
    ops = [op for op in function.walk() if _has_scalable(op.operand_types + op.result_types)]
    return bool(ops) and not any(op.name in ("vector.gather", "vector.scatter") for op in ops)


@define_pass("enable-arm-streaming", on=func.Func)
def enable_streaming(
    function: func.Func,
    *,
    streaming_mode: Literal[
        "disabled", "streaming", "streaming-locally", "streaming-compatible"
    ] = "streaming",
    za_mode: Literal[
        "disabled", "new-za", "in-za", "out-za", "inout-za", "preserves-za"
    ] = "disabled",
    if_required_by_ops: bool = False,
    if_scalable_and_supported: bool = False,
) -> None:
    """Mark functions with how they enter Arm's streaming mode, and with how they treat ZA.

    `if-required-by-ops` marks only those with ops on SME tiles. `if-scalable-and-supported` marks
    only those with scalable vectors and no gather or scatter. A function with the attribute
    `enable_arm_streaming_ignore` is left as it is.
    """
    if if_required_by_ops and if_scalable_and_supported:
        message = "if-required-by-ops and if-scalable-and-supported exclude each other"
        raise ir.Error(message, function.loc)
    if (
        _OPT_OUT in function.attrs
        or streaming_mode == "disabled"
        or (if_required_by_ops and not _uses_tiles(function))
        or (if_scalable_and_supported and not _could_stream(function))
    ):
        return
    ir.set_attr(function, _MODES[streaming_mode], ir.UNIT)
    if za_mode != "disabled":
        ir.set_attr(function, f"arm_{za_mode.replace('-', '_')}", ir.UNIT)


def _sharing_vectors(root: ir.Op) -> dict[func.Func, list[func.Func]]:
    """Map each function to the callers and callees that it exchanges scalable vectors with."""
    linked, symbols = defaultdict[func.Func, list[func.Func]](list), SymbolResolver()
    for call in root.collect(func.Call):
        caller, callee = call.enclosing(func.Func), symbols.lookup(call, call.callee)
        is_linked = _has_scalable(call.operand_types + call.result_types)
        if is_linked and caller and isinstance(callee, func.Func) and not callee.is_declaration:
            linked[caller].append(callee)
            linked[callee].append(caller)
    return linked


def mark_streaming_functions(root: ir.Op) -> None:
    """Put the functions that use tiles in streaming mode, and give them ZA.

    A scalable vector has a different length in streaming mode, so the mode also spreads to each
    function that exchanges one with a streaming function.
    """
    functions = [op for op in root.collect(func.Func) if _OPT_OUT not in op.attrs]
    streaming = [op for op in functions if _uses_tiles(op) or any(map(matrix_types, op.walk()))]
    for function in streaming:
        if not ZA_STATES.keys() & function.attrs.keys():
            ir.set_attr(function, "arm_new_za", ir.UNIT)
    linked, seen = _sharing_vectors(root), set(streaming)
    for function in streaming:  # This is a worklist, which grows during the loop.
        streaming += {other for other in linked[function] if other not in seen}
        seen.update(linked[function])
        if not may_stream(function):
            takes_vectors = _has_scalable(function.signature.inputs + function.signature.results)
            mode = "streaming" if takes_vectors else "streaming-locally"
            ir.set_attr(function, _MODES[mode], ir.UNIT)
    for function in functions:
        if function.attrs.keys() & ARM_ATTRIBUTES.keys() and not function.is_declaration:
            function.update(no_inline=True)
