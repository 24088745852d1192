"""The insertion point at which tensors and scalars are built."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar

from lamina import ir
from lamina.spec import SymbolTable

_BUILDER: ContextVar[ir.Builder] = ContextVar("builder")
_FUNCTION: ContextVar[ir.Op] = ContextVar("function")


def here() -> ir.Builder:
    return _BUILDER.get()


@contextmanager
def at(b: ir.Builder) -> Iterator[None]:
    token = _BUILDER.set(b)
    try:
        yield
    finally:
        _BUILDER.reset(token)


def inside(block: ir.Block) -> AbstractContextManager[None]:
    """Build at the end of a block, with the current location."""
    return at(ir.Builder(block, None, here().loc))


@contextmanager
def replacing(function: ir.Op, body: ir.Region) -> Iterator[None]:
    """Build a new body for a function, which still has its old one."""
    token = _FUNCTION.set(function)
    try:
        with at(ir.Builder(body.entry, None, function.loc)):
            yield
    finally:
        _FUNCTION.reset(token)


def symbol_table() -> SymbolTable:
    """Return the module that gets any functions which the new ops call."""
    holder = _FUNCTION.get(None) or here().block.parent_op
    module = holder and holder.enclosing(SymbolTable)
    if not isinstance(module, SymbolTable):
        raise unsupported("it must be in a function of a module")
    return module


def emit(op: ir.Op) -> ir.Value:
    return here()(op)


def unsupported(message: str) -> ir.Refusal:
    return ir.Refusal(message, here().loc)
