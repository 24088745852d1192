"""Inlining calls, and erasing the symbols that nothing refers to."""

from lamina import ir
from lamina.analysis.calls import CallGraph
from lamina.dialects import func, memref, scf
from lamina.rewrite import define_pass, replace
from lamina.spec import AffineScope, Symbol, SymbolResolver, SymbolTable, symbol_references
from lamina.transforms.cleanup.canonicalize import canonicalize

#: A larger function is inlined only where it has one call, so that code grows by a bounded factor.
_MOST_COPIED_OPS = 400


def _inline(call: func.Call, callee: func.Func) -> None:
    b = ir.Builder.before(call)
    if callee.body.has_one_block:
        replace(call, b.clone_body(callee.body.entry, call.operands))
        return
    body = ir.clone_region(callee.body)
    for argument, value in zip(body.entry.arguments, call.operands, strict=True):
        ir.replace_uses(argument, value)
    ir.edit.erase_arguments(body.entry, body.entry.arguments)
    for exit in [block.terminator for block in body.blocks if isinstance(block.last, func.Return)]:
        replace(exit, scf.Yield(exit.operands))
    replace(call, scf.ExecuteRegion(call.result_types, body))


def _keeps_its_meaning(call: ir.Op, ops: list[ir.Op]) -> bool:
    """Stack buffers would outlive the call, and in a loop an argument is no affine symbol."""
    is_top_level = isinstance(call.parent_op, AffineScope) and ops[0].regions[0].has_one_block
    return not any(
        isinstance(op, memref.Alloca)
        or op.name == "llvm.alloca"
        or (op.dialect == "affine" and not is_top_level)
        for op in ops
    )


@define_pass("inline")
def inline(root: ir.Op, *, private_only: bool = False) -> None:
    """Replace calls by the bodies of their functions, unless those are recursive or large."""
    graph = CallGraph(root)
    recursive = graph.called_too_early()
    for callee in graph.callees_first():
        if not isinstance(callee, func.Func) or callee.is_declaration or callee.no_inline:
            continue
        if callee in recursive or (private_only and callee.is_public):
            continue
        calls, ops = graph.calls_of.get(callee, []), callee.walk()
        for call in calls if len(calls) == 1 or len(ops) <= _MOST_COPIED_OPS else ():
            is_local = call.enclosing(SymbolTable) is callee.parent_op
            if (
                isinstance(call, func.Call)
                and not call.no_inline
                and is_local
                and _keeps_its_meaning(call, ops)
            ):
                _inline(call, callee)
        if calls and all(call.is_erased for call in calls) and graph.has_known_callers(callee):
            ir.edit.erase(callee)
    canonicalize(root)


@define_pass("symbol-dce")
def erase_dead_symbols(root: ir.Op) -> None:
    """Erase the private symbols that no live op refers to."""
    symbols = SymbolResolver()
    tables = list(root.collect(SymbolTable))
    members = [op for table in tables for op in table.regions[0].entry.ops]
    dead = {
        op
        for op in members
        if isinstance(op, Symbol) and op.sym_visibility == "private" and not op.is_used
    }
    pending = [op for op in members if op not in dead]
    while pending:
        for op in pending.pop().walk():
            for reference in symbol_references(op):
                for depth in range(len(reference.nested) + 1):
                    found = symbols.lookup(op, reference.replace(nested=reference.nested[:depth]))
                    if found in dead:
                        dead.remove(found)
                        pending.append(found)
    for op in members:
        if op in dead and not op.is_erased:
            ir.edit.erase(op)
