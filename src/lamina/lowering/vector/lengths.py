"""Supports programs that change the length of scalable vectors while they run."""

from lamina import ir
from lamina.analysis.calls import CallGraph
from lamina.dialects import func, llvm
from lamina.rewrite import define_pass
from lamina.spec import FunctionLike

_SETTERS = ("setArmVLBits", "setArmSVLBits")


def sets_vector_length(module: ir.Op) -> bool:
    ops = module.regions[0].entry.ops
    return any(isinstance(op, func.Func | llvm.Func) and op.sym_name in _SETTERS for op in ops)


def changes_length(function: FunctionLike) -> bool:
    """Whether a function may change the vector length, directly or through a callee.

    Such a function cannot use the length in its own code.
    """
    module = function.parent_op
    if module is None or not sets_vector_length(module):
        return False
    graph, reached = CallGraph(module), [function]
    for caller in reached:  # This is a worklist, which grows during the loop.
        callees = {graph.callees[call] for call in graph.calls_in.get(caller, ())}
        reached += callees.difference(reached)
    return any(each.sym_name in _SETTERS for each in reached)


@define_pass("keep-vector-length-calls")
def keep_calls_apart(module: ir.Op) -> None:
    """Keep the functions of a program that sets the length of vectors from being inlined.

    Within a function the length is a constant, so a change shows only in those called later.
    """
    if sets_vector_length(module):
        for op in module.regions[0].entry.ops:
            if isinstance(op, func.Func | llvm.Func) and not op.is_declaration:
                op.update(no_inline=not getattr(op, "always_inline", False))
