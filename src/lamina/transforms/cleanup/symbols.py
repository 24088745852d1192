"""Erasing the symbols that nothing refers to."""

from lamina import ir
from lamina.rewrite import define_pass
from lamina.spec import Symbol, SymbolResolver, SymbolTable, symbol_name, symbol_references


@define_pass("symbol-dce")
def erase_dead_symbols(root: ir.Op) -> None:
    """Erase the symbols that are not public and that no live op refers to."""
    # Ops outside a nested root may refer to what it shows with `nested`.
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
