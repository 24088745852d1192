"""The insertion point at which tensors and scalars are built."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar

from lamina import ir
from lamina.spec import SymbolTable

_BUILDER: ContextVar[ir.Builder] = ContextVar("builder")
_FUNCTION: ContextVar[ir.Op] = ContextVar("function")


def here() -> ir.Builder:
    """Return the builder for the current insertion point."""
    return _BUILDER.get()


@contextmanager
def at(b: ir.Builder) -> Iterator[None]:
    """Make `b` the current builder for the duration of the `with` block."""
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
    """Build into `body`, a detached region that will later replace the function's body."""
    token = _FUNCTION.set(function)
    try:
        with at(ir.Builder(body.entry, None, function.loc)):
            yield
    finally:
        _FUNCTION.reset(token)


def symbol_table() -> SymbolTable:
    """Return the enclosing module, in which to define any functions that new ops call."""
    holder = _FUNCTION.get(None) or here().block.parent_op
    module = holder and holder.enclosing(SymbolTable)
    if not isinstance(module, SymbolTable):
        raise unsupported("it must be in a function of a module")
    return module


def emit(op: ir.Op) -> ir.Value:
    return here()(op)


def unsupported(message: str) -> ir.Refusal:
    return ir.Refusal(message, here().loc)
