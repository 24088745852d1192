"""`builtin.unrealized_conversion_cast`, which joins converted and unconverted code for a while."""

from collections.abc import Iterable, Sequence
from operator import attrgetter

from lamina import ir
from lamina.spec import registry

CAST = "builtin.unrealized_conversion_cast"
_type_of = attrgetter("type")


def cast(b: ir.Builder, values: Sequence[ir.Value], types: Sequence[ir.Type]) -> Sequence[ir.Value]:
    """The values as other types: what they were cast from if that fits, else a new cast."""
    return (
        uncast(values, tuple(types))
        or b.insert(registry.op_class(CAST).create(values, types)).results
    )


def uncast(values: Sequence[ir.Value], types: tuple[ir.Type, ...]) -> Sequence[ir.Value] | None:
    """Looks back through a chain of casts for values of these types."""
    seen = set()
    while tuple(map(_type_of, values)) != types:
        source = values[0].op if values else None
        if (
            source is None
            or source.name != CAST
            or source.results != tuple(values)
            or source in seen
        ):
            return None
        seen.add(source)
        values = source.operands
    return values


def reconcile_casts(ops: Iterable[ir.Op]) -> None:
    """Erases the casts among `ops` that cancel out or are unused."""
    casts = [op for op in ops if op.name == CAST]
    for op in casts:
        for old, new in zip(op.results, uncast(op.operands, op.result_types) or (), strict=False):
            ir.replace_uses(old, new)
    while casts:
        op = casts.pop()
        if not op.is_erased and not op.is_used:
            casts += (v.op for v in op.operands if v.op is not None and v.op.name == CAST)
            ir.edit.erase(op)
