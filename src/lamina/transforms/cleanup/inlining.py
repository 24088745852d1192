"""The `inline` pass."""

from itertools import islice

from lamina import ir
from lamina.analysis.calls import CallGraph
from lamina.dialects import func, memref, scf
from lamina.rewrite import define_pass, parse_pipeline, replace, run_pipeline
from lamina.spec import AffineScope, SymbolTable

#: A larger function is inlined only where it has one call, so that code grows by a bounded factor.
_MAX_COPIED_OPS = 400
#: All inlined copies together may have `_COPY_BUDGET` ops, plus `_MAX_GROWTH` for each op of the
#: program.
_COPY_BUDGET, _MAX_GROWTH = 100_000, 10
#: A call nested in more regions than this is kept, so a chain of calls does not become a deep nest.
_MAX_CALL_DEPTH = 64


def splice(call: ir.Op, body: ir.Region) -> None:
    """Replace a call by moving in the blocks of its callee's body, or of a copy of that body."""
    exits = [block.terminator for block in body.blocks if isinstance(block.last, func.Return)]
    if body.has_one_block and exits:
        ir.inline_block(body.entry, call.block, call, call.operands)
        replace(call, exits[0].operands)
        ir.edit.erase(exits[0])
        return
    for argument, value in zip(body.entry.arguments, call.operands, strict=True):
        ir.replace_uses(argument, value)
    ir.edit.erase_arguments(body.entry, body.entry.arguments)
    for exit in exits:
        replace(exit, scf.Yield(exit.operands))
    replace(call, scf.ExecuteRegion(call.result_types, ir.take_region(body)))


def _can_inline(call: ir.Op, callee: func.Func) -> bool:
    """Whether a call may be inlined.

    The callee may not have stack buffers, which would outlive the call. It may have affine ops only
    if the call is at the top of an affine scope, since elsewhere its arguments may not be valid
    symbols.
    """
    if not isinstance(call, func.Call) or call.no_inline:
        return False
    if any(islice(call.ancestors(), _MAX_CALL_DEPTH, None)):
        return False
    is_top_level = isinstance(call.parent_op, AffineScope) and callee.body.has_one_block
    return call.enclosing(SymbolTable) is callee.parent_op and not any(
        isinstance(op, memref.Alloca)
        or op.name == "llvm.alloca"
        or (op.dialect == "affine" and not is_top_level)
        for op in callee.walk()
    )


@define_pass("inline")
def inline(
    root: ir.Op,
    *,
    default_pipeline: str = "canonicalize",
    inlining_threshold: int | None = None,
    private_only: bool = False,
) -> None:
    """Replace calls by the bodies of their functions, and erase private ones that are left unused.

    A function stays a call if it is recursive, is large with several calls, or has stack buffers.
    `inlining-threshold` is the most ops that it may have, as a percentage of the caller's.
    `private-only` leaves the calls of public functions. `default-pipeline` runs afterwards.
    """
    cleanup, graph = parse_pipeline(default_pipeline), CallGraph(root)
    recursive = graph.called_too_early()

    def chosen_calls(callee: func.Func) -> list[ir.Op]:
        calls = [call for call in graph.calls_of[callee] if _can_inline(call, callee)]
        if inlining_threshold is None or inlining_threshold < 0:
            return [*calls]
        callers = ((call, call.enclosing(func.Func) or root) for call in calls)
        size = 100 * len(callee.walk())
        return [call for call, op in callers if size <= inlining_threshold * len(op.walk())]

    callees = [
        callee
        for callee in graph.callees_first()
        if isinstance(callee, func.Func) and callee in graph.calls_of and callee not in recursive
        if not (callee.is_declaration or callee.no_inline or (private_only and callee.is_public))
    ]
    # A body with one call is moved rather than copied. Visiting callers first moves each op once.
    for callee in reversed(callees):
        if len(graph.calls_of[callee]) == 1 and graph.has_known_callers(callee):
            for call in chosen_calls(callee):
                splice(call, callee.body)
                ir.edit.erase(callee)
    budget = _COPY_BUDGET + _MAX_GROWTH * len(root.walk())
    for callee in (callee for callee in callees if not callee.is_erased):
        calls, size = graph.calls_of[callee], len(callee.walk())
        if (len(calls) == 1 or size <= _MAX_COPIED_OPS) and size * len(calls) <= budget:
            for call in chosen_calls(callee):
                budget -= size
                splice(call, ir.clone_region(callee.body))
        if all(call.is_erased for call in calls) and graph.has_known_callers(callee):
            ir.edit.erase(callee)
    run_pipeline(root, cleanup, verify_each=False)
