"""The insertion point at which tensors and scalars are built."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar

from lamina import ir

_BUILDER: ContextVar[ir.Builder] = ContextVar("builder")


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


def emit(op: ir.Op) -> ir.Value:
    return here()(op)


def unsupported(message: str) -> ir.Refusal:
    return ir.Refusal(message, here().loc)
