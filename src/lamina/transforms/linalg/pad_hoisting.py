"""Hoisting a pad out of loops, by padding all tiles in advance into one packed tensor."""

from collections.abc import Sequence
from itertools import takewhile

from lamina import ir
from lamina.analysis.effects import is_pure
from lamina.build.loops import Values, loop_nest
from lamina.dialects import affine, linalg, scf, tensor
from lamina.dialects._shaped.extents import ranked
from lamina.rewrite import replace
from lamina.spec import Index

d0, d1, d2 = ir.affine_dims(3)


def _needed(pad: tensor.Pad, loops: Sequence[scf.For]) -> tuple[list[ir.Op], list[scf.For]]:
    """Return the ops in the loops that compute a pad, and the loops that it varies with."""
    outer, ops, counters = loops[0], set[ir.Op]([pad]), set[ir.Value]()
    pending = [*pad.operands, *pad.captured_values()]
    while pending:
        value = pending.pop()
        if any(value is loop.induction_var for loop in loops):
            counters.add(value)
        elif outer.defines(value) and value.op not in ops:
            if value.op is None or not is_pure(value.op):
                raise ir.Refusal("the padded tensor changes from trip to trip", pad.loc)
            ops.add(value.op)
            pending += *value.op.operands, *value.op.captured_values()
    return [op for op in outer.walk() if op in ops], [
        x for x in loops if x.induction_var in counters
    ]


def _transposed(b: ir.Builder, value: ir.Value, order: Sequence[int]) -> ir.Value:
    if [*order] == sorted(order):
        return value
    type = ranked(value)
    blank = b(tensor.Empty.build([type.shape[dim] for dim in order], type.element_type))
    return b(linalg.Transpose.build(value, blank, order))


def hoist_pad(pad: tensor.Pad, depth: int, order: Sequence[int] = ()) -> ir.Op:
    """Hoist a pad out of `depth` loops, and return the new pad.

    Each padded tile is stored with its dimensions permuted by `order`.
    """
    around = [
        x
        for x in takewhile(lambda x: isinstance(x, scf.For), pad.ancestors())
        if isinstance(x, scf.For)
    ]
    type, loops = ranked(pad.result), around[:depth][::-1]
    order = order or range(type.rank)
    if not 0 < depth <= len(around) or not type.is_static or sorted(order) != [*range(type.rank)]:
        raise ir.Refusal(f"needs a pad to a static shape, directly in {depth} loops", pad.loc)
    ops, varying = _needed(pad, loops)
    bounds = [(x.lower, x.upper, x.step) for x in varying]
    if any(loops[0].defines(x) or x.type is not ir.INDEX for triple in bounds for x in triple):
        raise ir.Refusal("a loop's bounds are not known outside the nest", pad.loc)
    b, shape = ir.Builder.before(loops[0]), [type.shape[dim] for dim in order]
    copies = list[ir.Op]()
    counts = [affine.maximum(b, [(d1 - d0).ceildiv(d2), 0], *triple) for triple in bounds]
    sizes: list[Index] = [*[1] * len(varying), *shape]

    def corner(b: ir.Builder, counters: Values) -> list[Index]:
        pairs = zip(counters, varying, strict=True)
        return [
            *(affine.apply(b, (d0 - d1) // d2, at, x.lower, x.step) for at, x in pairs),
            *[0] * len(shape),
        ]

    def trip(b: ir.Builder, counters: Values, packed: Values) -> Values:
        mapping = {x.induction_var: at for x, at in zip(varying, counters, strict=True)}
        copies.extend(b.clone(op, mapping) for op in ops)
        tile = _transposed(b, mapping[pad.result], order)
        return [b(tensor.InsertSlice.build(tile, packed[0], corner(b, counters), sizes))]

    (packed,) = loop_nest(
        b, bounds, trip, [b(tensor.Empty.build([*counts, *shape], type.element_type))]
    )
    b, dropped = ir.Builder.before(pad), frozenset(range(len(varying)))
    at = corner(b, [loop.induction_var for loop in varying])
    tile = b(tensor.ExtractSlice.build(packed, at, sizes, dropped=dropped))
    replace(pad, _transposed(b, tile, [[*order].index(dim) for dim in range(type.rank)]))
    return copies[-1]
