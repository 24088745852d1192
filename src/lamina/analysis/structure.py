"""Keys that are equal for pieces of IR that do the same thing."""

from collections.abc import Iterable

from lamina import ir
from lamina.spec import Commutative


def op_key(op: ir.Op) -> tuple[object, ...]:
    """Equal for ops that compute the same from the same values."""
    operands = tuple(sorted(op.operands, key=id)) if isinstance(op, Commutative) else op.operands
    regions = tuple([structure(region.blocks) for region in op.regions]) if op.regions else ()
    return type(op), operands, op.result_types, frozenset(op.attrs.items()), regions


def structure(blocks: Iterable[ir.Block]) -> tuple[tuple[object, ...], tuple[ir.Value, ...]]:
    """What some blocks do, and the outside values that they do it to, one for each use."""
    blocks = list(blocks)
    ops = [op for block in blocks for op in block.ops]
    if any(op.regions for op in ops):
        ops = [inner for op in ops for inner in op.walk()]
    blocks += (block for op in ops for region in op.regions for block in region.blocks)
    defined = [value for block in blocks for value in block.arguments]
    defined += (value for op in ops for value in op.results)
    numbers: dict[object, int] = {item: n for n, item in enumerate((*defined, *blocks))}
    steps = [
        (
            type(op),
            tuple([numbers.get(value, value.type) for value in op.operands]),
            tuple([numbers.get(block, block) for block in op.successors]),
            numbers[op.parent],
            tuple([len(region.blocks) for region in op.regions]) if op.regions else (),
            op.result_types,
            frozenset(op.attrs.items()),
        )
        for op in ops
    ]
    outside = tuple([value for op in ops for value in op.operands if value not in numbers])
    return (tuple([block.argument_types for block in blocks]), tuple(steps)), outside
