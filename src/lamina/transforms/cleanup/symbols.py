"""Passes on symbols: erasing unused ones, hiding them, and merging equal functions."""

from lamina import ir
from lamina.analysis.calls import CallGraph
from lamina.analysis.structure import structure
from lamina.dialects import func
from lamina.rewrite import define_pass
from lamina.spec import Symbol, SymbolResolver, SymbolTable, symbol_name, symbol_references


@define_pass("symbol-dce")
def erase_dead_symbols(root: ir.Op) -> None:
    """Erase the symbols that are not public and that no live op refers to."""
    # If the root is itself nested, outside ops may refer to its symbols of `nested` visibility.
    hidden = ("private",) if root.parent_op else ("private", "nested")
    candidates = [
        op
        for op in root.collect(Symbol)
        if op is not root and isinstance(op.parent_op, SymbolTable) and not op.is_used
        if symbol_name(op) is not None and op.sym_visibility in hidden
    ]
    symbols, dead, pending = SymbolResolver(), set[ir.Op](candidates), [root]
    while pending:
        op = pending.pop()
        pending += (inner for inner in op.children() if inner not in dead)
        for reference in symbol_references(op):
            for depth in range(len(reference.nested) + 1):
                found = symbols.lookup(op, reference.replace(nested=reference.nested[:depth]))
                if found is not None and found in dead:
                    dead.remove(found)
                    pending.append(found)
    for op in candidates:
        if op in dead and not op.is_erased:
            ir.edit.erase(op)


@define_pass("symbol-privatize")
def privatize(root: ir.Op, *, exclude: tuple[str, ...] = ()) -> None:
    """Make each symbol of the top module private, except those that `exclude` names."""
    for op in root.children():
        if isinstance(op, Symbol) and symbol_name(op) not in (None, *exclude):
            op.update(sym_visibility="private")


@define_pass("duplicate-function-elimination")
def merge_functions(root: ir.Op) -> None:
    """Send the calls of equal functions to the first, and erase the private copies."""
    graph, first = CallGraph(root), dict[object, func.Func]()
    for function in graph.callees_first():
        if isinstance(function, func.Func) and not function.is_declaration:
            own = {
                k: x for k, x in function.attrs.items() if k not in ("sym_name", "sym_visibility")
            }
            key = function.parent, ir.DictAttr.of(own), structure(function.body.blocks)[0]
            calls = graph.calls_of.get(function, [])
            if (kept := first.setdefault(key, function)) is function:
                continue
            for call in (x for x in calls if isinstance(x, func.Call) and not x.is_erased):
                call.update(callee=kept.sym_name)
            is_free = all(x.is_erased or isinstance(x, func.Call) for x in calls)
            if is_free and graph.has_known_callers(function):
                ir.edit.erase(function)
