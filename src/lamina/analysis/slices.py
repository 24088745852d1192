"""Which values of a block another value is computed from."""

from collections.abc import Iterable

from lamina import ir


def backward_slice(block: ir.Block, values: Iterable[ir.Value]) -> set[ir.Value]:
    """Return the arguments and results in a block that `values` depend on, with `values` too."""
    found, pending = set[ir.Value](), list(values)
    while pending:
        if (value := pending.pop()) not in found and value.block is block:
            found.add(value)
            pending += (v for inner in value.op.walk() for v in inner.operands) if value.op else ()
    return found
