"""The ops, enum cases, attributes and runner functions that have only been renamed."""

import re

from lamina.spec import registry

_STANDARD = {
    "assert": "cf.assert",
    "br": "cf.br",
    "cond_br": "cf.cond_br",
    "switch": "cf.switch",
    "call": "func.call",
    "call_indirect": "func.call_indirect",
    "constant": "func.constant",
    "return": "func.return",
    "select": "arith.select",
}
_OPS = {
    "func": "func.func",
    "builtin.func": "func.func",
    "module": "builtin.module",
    "unrealized_conversion_cast": "builtin.unrealized_conversion_cast",
    **_STANDARD,
    **{f"std.{old}": new for old, new in _STANDARD.items()},
    "arith.addui_carry": "arith.addui_extended",
    "arith.maxf": "arith.maximumf",
    "arith.minf": "arith.minimumf",
    "bufferization.to_memref": "bufferization.to_buffer",
    "llvm.intr.experimental.stepvector": "llvm.intr.stepvector",
    "llvm.intr.experimental.vector.deinterleave2": "llvm.intr.vector.deinterleave2",
    "llvm.intr.experimental.vector.interleave2": "llvm.intr.vector.interleave2",
    "llvm.mlir.null": "llvm.mlir.zero",
    "math.abs": "math.absf",
    "scf.foreach_thread": "scf.forall",
    "scf.foreach_thread.parallel_insert_slice": "tensor.parallel_insert_slice",
    "scf.foreach_thread.perform_concurrently": "scf.forall.in_parallel",
    "sparse_tensor.indices_buffer": "sparse_tensor.coordinates_buffer",
    "tensor.pack": "linalg.pack",
    "tensor.unpack": "linalg.unpack",
    "transform.structured.masked_vectorize": "transform.structured.vectorize",
    "transform.structured.tile": "transform.structured.tile_using_for",
    "transform.structured.tile_to_forall_op": "transform.structured.tile_using_forall",
    "transform.structured.tile_to_scf_for": "transform.structured.tile_using_for",
}
#: Maps each old enum case to its current names, which differ from one enum to another.
CASES = {"maxf": ("maximumf", "maxnumf"), "minf": ("minimumf", "minnumf")}
#: Renamed attributes of any op or function argument. None marks one that is now dropped.
ANNOTATIONS = {
    "bufferization.escape": None,
    "linalg.buffer_layout": "bufferization.buffer_layout",
    "linalg.inplaceable": "bufferization.writable",
}
_UTILITY = re.compile(
    r"(_mlir_ciface_)?(print_flops|print_memref_(?:shape_|\dd_|vector_4x4x)?[fi]\d\d?)"
)


def new_op_name(name: str) -> str | None:
    return _OPS.get(name)


def is_op_today(name: str, default_dialect: str) -> bool:
    return registry.find_op(name if "." in name else f"{default_dialect}.{name}") is not None


def new_utility_name(name: str) -> str | None:
    """Return the current name of a runner utility that had a snake-case name, or else None."""
    if not (match := _UTILITY.fullmatch(name)):
        return None
    first, *rest = match[2].split("_")
    words = "".join(word[0].upper() + word[1:] for word in rest)
    return (match[1] or "") + first + words
