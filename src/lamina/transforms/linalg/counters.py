"""Replacing a gather's iota inputs, which hold 0, 1, 2 and so on, by `linalg.index`.

Exporters write each dimension that a gather does not index as an `arange`. With the loop index in
its place, the schedule can see that adjacent elements are read.
"""

from lamina import ir
from lamina.dialects import arith, linalg, tensor
from lamina.rewrite import Outcome, Rewriter, RuleSet, replace
from lamina.spec import constant, constant_int

RULES = RuleSet()


def _counting_dim(value: ir.Value) -> int | None:
    """If a value is an i64 iota tensor, return its only dimension whose size is not 1."""
    type, source = value.type, value
    if not isinstance(type, ir.TensorType) or type.element_type is not ir.I64:
        return None
    while isinstance(source.op, tensor.ExpandShape):
        source = source.op.operands[0]
    long, maker = [dim for dim, size in enumerate(type.shape) if size != 1], source.op
    if len(long) != 1 or not isinstance(maker, linalg.Generic) or len(maker.iterator_types) != 1:
        return None
    cast = maker.body.entry.terminator.operands[source.index].op
    counter = cast.operands[0].op if isinstance(cast, arith.IndexCast) else None
    is_own = isinstance(counter, linalg.Index) and counter.parent_op is maker
    return (
        long[0]
        if is_own and maker.indexing_maps[len(maker.inputs) + source.index].is_identity
        else None
    )


@RULES.add(linalg.Generic)
def _use_counters(op: linalg.Generic, rw: Rewriter) -> Outcome:
    block = op.body.entry
    if not any(isinstance(inner, tensor.Extract) for inner in block.ops):
        return None
    for value, map, argument in zip(op.inputs, op.indexing_maps, block.arguments, strict=False):
        dim = _counting_dim(value) if argument.is_used else None
        if dim is None or (loop := map.positions[dim]) is None:
            continue
        # A loop index is never negative, so drop the test that wraps negative indices around.
        for user in argument.users:
            if (
                isinstance(user, arith.CmpI)
                and user.predicate == "slt"
                and constant_int(user.rhs) == 0
            ):
                replace(user, constant(ir.Builder.before(user), 0, ir.I1))
        b = ir.Builder.at_start(block)
        ir.replace_uses(argument, b(arith.IndexCast(b(linalg.Index(loop)), ir.I64)))
        return True
    return None
