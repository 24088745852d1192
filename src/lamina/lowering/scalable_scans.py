"""The ops on scalable vectors that need a loop over the lanes, or a transfer that makes one."""

from lamina import ir
from lamina.dialects import arith, vector
from lamina.dialects.vector.base import dims_of
from lamina.rewrite import replace
from lamina.spec import constant
from lamina.transforms.loops.building import Values, loop_nest
from lamina.transforms.vector.accesses import as_transfer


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


def expand_scalable_ops(root: ir.Op) -> None:
    for op in root.walk():
        if isinstance(op, vector.Scan):
            if vector.type_of(op.source).scalable[op.reduction_dim]:
                _scan(op)
        elif (
            isinstance(op, vector.Load | vector.Store | vector.MaskedLoad | vector.MaskedStore)
            and not any(op.vector_type.scalable[-1:])
            and op.vector_type.is_scalable
            and op.base_type.element_type is op.vector_type.element_type
        ):
            replace(op, as_transfer(op, ir.Builder.before(op)))
