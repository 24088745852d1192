"""Programs that change the length of scalable vectors while they run."""

from lamina import ir
from lamina.dialects import func, llvm

_SETTERS = ("setArmVLBits", "setArmSVLBits")


def sets_vector_length(module: ir.Op) -> bool:
    ops = module.regions[0].entry.ops
    return any(isinstance(op, func.Func | llvm.Func) and op.sym_name in _SETTERS for op in ops)


def keep_calls_apart(module: ir.Op) -> None:
    """Within a function the length is a constant, so a change shows only in those called later."""
    if sets_vector_length(module):
        for op in module.regions[0].entry.ops:
            if isinstance(op, func.Func | llvm.Func) and not op.is_declaration:
                op.update(no_inline=not getattr(op, "always_inline", False))
