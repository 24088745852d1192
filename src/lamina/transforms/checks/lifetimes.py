"""Finding misuses of buffers that are evident statically. The sanitizer finds the rest."""

from collections.abc import Iterator, Sequence

from lamina import ir
from lamina.analysis.aliasing import own_access, view_root, views_of
from lamina.analysis.dominance import Dominance
from lamina.dialects import func, memref
from lamina.spec import FREE, READ, WRITE, SymbolResolver

Misuse = tuple[ir.Op, str]
#: How many frees of one buffer are considered, since each is compared with every use.
_MAX_FREES = 16


def _uses(buffer: ir.Value) -> Iterator[tuple[ir.Op, ir.Value]]:
    return ((user, view) for view in views_of(buffer) for user in view.users)


def _of_global(op: memref.GetGlobal, symbols: SymbolResolver) -> Iterator[Misuse]:
    is_constant = getattr(symbols.lookup(op, op.symbol), "constant", False)
    for user, view in _uses(op.result):
        if isinstance(user, memref.Dealloc):
            yield user, "invalid free: this is a global"
        elif is_constant and WRITE in own_access(user, view):
            yield user, "write to a constant"


def _after_free(buffer: ir.Value, frees: Sequence[ir.Op], order: Dominance) -> Iterator[Misuse]:
    for user, view in _uses(buffer):
        access = own_access(user, view)
        is_needed = access & (READ | WRITE | FREE) or isinstance(user, func.Return)
        if is_needed and any(order.precedes(free, user) for free in frees):
            yield user, "double free" if FREE in access else "use after free"


def misuses(root: ir.Op, ops: Sequence[ir.Op]) -> list[Misuse]:
    """Return the ops that misuse a buffer whenever they run, each with a message."""
    symbols, order = SymbolResolver(), Dominance(root)
    found, frees = list[Misuse](), dict[ir.Value, list[ir.Op]]()
    for op in ops:
        if isinstance(op, memref.GetGlobal):
            found += _of_global(op, symbols)
        elif isinstance(op, memref.Dealloc):
            frees.setdefault(view_root(op.memref), []).append(op)
    for buffer, its_frees in frees.items():
        found += _after_free(buffer, its_frees[:_MAX_FREES], order)
    return found
