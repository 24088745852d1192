"""Lowers a scan along a scalable dimension, which cannot be unrolled, to a loop."""

from lamina import ir
from lamina.build.loops import Values, loop_nest
from lamina.dialects import arith, vector
from lamina.dialects.vector.base import dims_of
from lamina.rewrite import replace
from lamina.spec import constant


def _scan(op: vector.Scan) -> None:
    b, type = ir.Builder.before(op), vector.type_of(op.source)
    order = [op.reduction_dim, *(dim for dim in range(type.rank) if dim != op.reduction_dim)]
    source = vector.transposed(b, op.source, order)

    def trip(b: ir.Builder, at: Values, carried: Values) -> Values:
        taken = at if op.inclusive else [b(arith.SubI(at[0], constant(b, 1)))]
        total = vector.combine(b, op.kind, carried[1], b(vector.Extract.build(source, taken)))
        return [b(vector.Insert.build(total, carried[0], at)), total]

    first = b(vector.Extract.build(*((source, [0]) if op.inclusive else (op.initial_value, []))))
    bounds = 1, vector.extent(b, dims_of(source.type)[0]), 1
    scanned, total = loop_nest(
        b, [bounds], trip, [b(vector.Insert.build(first, source, [0])), first]
    )
    if total.type is not op.initial_value.type:
        total = b(vector.Broadcast(total, op.initial_value.type))
    replace(op, [vector.untransposed(b, scanned, order), total])


def scan_in_loops(root: ir.Op) -> None:
    for op in root.collect(vector.Scan):
        if vector.type_of(op.source).scalable[op.reduction_dim]:
            _scan(op)
