"""Prepares for deallocation the buffers that async tasks share.

Such a buffer has several owners at run time, and the last one to release it frees it. An async
value owns the buffer that is stored in it, and each load creates a new owner. The rest of the pass
can then treat a store as an ordinary use, and a load as an allocation.
"""

from lamina import ir
from lamina.analysis.aliasing import buffers, holds_buffers
from lamina.dialects import func, memref
from lamina.dialects.async_ import runtime
from lamina.rewrite import Step
from lamina.transforms.memory.buffers import duplicate


def share_buffers(root: ir.Op) -> None:
    if root.parent_op is not None:
        raise root.error(
            "has tasks, so its buffers can be freed only by a pass on the whole module"
        )
    for name in ("async-func-to-async-runtime", "async-to-async-runtime"):
        Step.named(name).definition.run(root, {})
    has_new_loads = False
    for op in root.walk():
        if isinstance(op, runtime.Store | runtime.Load) and runtime.SHARED not in op.attrs:
            for buffer in buffers([*op.operands, *op.results]):
                if holds_buffers(buffer.type):
                    raise ir.Error("a buffer of buffers cannot be shared with a task", op.loc)
                ir.set_attr(op, runtime.SHARED, ir.UNIT)
                has_new_loads |= isinstance(op, runtime.Load)
    for function in root.collect(func.Func) if has_new_loads else ():
        for exit in function.returns if function.is_public else ():
            _give_sole_ownership(exit)


def _give_sole_ownership(exit: func.Return) -> None:
    """Return copies of the buffers that a task may share.

    An external caller frees its results without checking for other owners.
    """
    for index, value in enumerate(exit.operands):
        if ir.is_memref(value.type) and not isinstance(value.op, memref.Alloc):
            copy = duplicate(ir.Builder.before(exit), value, value.type, "a task may share it")
            ir.edit.set_operand(exit, index, copy)
