"""Unroll and jam: unrolling an outer loop, and fusing the copies of its inner loops."""

from collections.abc import Sequence
from itertools import groupby

from lamina import ir
from lamina.dialects import affine
from lamina.ranges.accesses import Reference, Subscripts
from lamina.ranges.dependences import Dependence, Dependences, MayAlias, all_of, is_before
from lamina.transforms.affine.nests import (
    new_loop,
    refuse_if,
    set_bounds,
    split_whole_steps,
    value_of,
)


def lockstep_dependence(
    loop: affine.For, count: int, may_alias: MayAlias, lag: int = 0, is_op_by_op: bool = False
) -> Dependence | None:
    """Find a dependence that forbids running `count` iterations of a loop in lockstep.

    Each iteration runs `lag` steps of an inner loop behind the one before it. The iterations take
    turns at each run of ops between inner loops, or with `is_op_by_op` at each single op.
    """
    found = Dependences([loop], may_alias)
    (x,), (y,) = (found.names(side, loop.induction_vars) for side in "xy")

    def stage(op: ir.Op) -> int:
        ops = op.block.ops
        number, loops = (
            ops.index(op),
            sum(isinstance(each, affine.For) for each in ops[: ops.index(op)]),
        )
        return number if is_op_by_op else 2 * loops + isinstance(op, affine.For)

    def is_overtaken(first: Reference, second: Reference) -> str:
        shared, (left, right) = list[ir.Value](), (found.holders(x.op)[1:] for x in (first, second))
        while left[0] is right[0] and left[1:] and right[1:]:
            if not isinstance(inner := left[0], affine.For) and not is_op_by_op:
                break
            shared, left, right = (
                [*shared, *getattr(inner, "induction_vars", ())],
                left[1:],
                right[1:],
            )
        early, late = found.names("x", shared), found.names("y", shared)
        late[:1] = [f"({name} + {lag} * ({y} - {x}))" for name in late[:1]]
        is_earlier = stage(right[0]) < stage(left[0])
        order = f"not ({is_before(early, late)})" if is_earlier else is_before(late, early)
        return all_of([f"0 < {y} - {x} < {count * loop.step}", order])

    return found.find(is_overtaken)


class _Jam:
    def __init__(self, lag: int) -> None:
        self._lag = lag

    def block(self, b: ir.Builder, ops: Sequence[ir.Op], copies: Sequence[ir.ValueMap]) -> None:
        for is_loop, run in groupby(ops, lambda op: isinstance(op, affine.For)):
            own = [*run]
            for op in own if is_loop else ():
                assert isinstance(op, affine.For)
                self._loop(b, op, copies)
            for mapping in () if is_loop else copies:
                for op in own:
                    b.clone(op, mapping)

    def _loop(self, b: ir.Builder, loop: affine.For, copies: Sequence[ir.ValueMap]) -> None:
        """Emit one loop for all copies of an inner loop.

        If the copies' ranges differ, each runs the iterations that are not shared in loops of its
        own.
        """
        indices, body, b = Subscripts(), loop.body.entry, ir.Builder(b.block, b.anchor, loop.loc)
        lags = [number * self._lag for number in range(len(copies))]
        lows, highs = (
            [
                [
                    x + lag
                    for x in indices.results(
                        bound._replace(operands=tuple(copy.get(v, v) for v in bound.operands))
                    )
                ]
                for copy, lag in zip(copies, lags, strict=True)
            ]
            for bound in loop.applications
        )
        starts = indices.contenders([x for own in lows for x in own], affine.Max)
        stops = indices.contenders([x for own in highs for x in own], affine.Min)
        is_ragged = any(own != ends[0] for ends in (lows, highs) for own in ends)
        if is_ragged and (len(starts) != 1 or len(stops) != 1 or loop.step != 1):
            raise ir.Refusal("an inner loop's bounds differ too much between trips", loop.loc)
        carried = [[copy.get(value, value) for value in loop.inits] for copy in copies]

        def alone(
            number: int, starts: Sequence[ir.AffineExpr], stops: Sequence[ir.AffineExpr]
        ) -> None:
            if any(indices.is_at_most(stop, start) for start in starts for stop in stops):
                return
            part = b.clone(loop, {**copies[number]})
            part.update(inits=carried[number])
            set_bounds(part, indices, *([x - lags[number] for x in end] for end in (starts, stops)))
            carried[number] = [*part.results]

        for number in range(len(copies) * is_ragged):
            alone(number, lows[number], [*highs[number], *starts])
        shared = new_loop(b, indices, starts, stops, loop.step, [x for own in carried for x in own])
        inside, count = ir.Builder.before(shared.body.entry.terminator), len(loop.inits)
        inner = [{**copy} for copy in copies]
        for number, mapping in enumerate(inner):
            own = slice(number * count, (number + 1) * count)
            counter = value_of(inside, indices, indices.expr(shared.induction_var) - lags[number])
            mapping.update(zip(body.arguments, [counter, *shared.iter_args[own]], strict=True))
            carried[number] = [*shared.results[own]]
        _Jam(0).block(inside, body.ops[:-1], inner)
        yielded = [mapping.get(value, value) for mapping in inner for value in loop.yielded]
        ir.edit.set_operands(shared.body.entry.terminator, yielded)
        for number, copy in enumerate(copies):
            if is_ragged:
                alone(number, [*starts, *stops], highs[number])
            copy.update(zip(loop.results, carried[number], strict=True))


def unroll_and_jam(
    loop: affine.For, count: int, may_alias: MayAlias, lag: int = 0
) -> affine.For | None:
    """Unroll a loop by `count` and jam its inner loops. Return the remainder loop, if any."""
    if loop.results:
        raise ir.Refusal("the loop carries values", loop.loc)
    if lag and loop.step != 1:
        raise ir.Refusal("the loop has a step", loop.loc)
    refuse_if(lockstep_dependence(loop, count, may_alias, lag))
    step, indices = loop.step, Subscripts()
    block, rest = split_whole_steps(loop, count)
    ops, b, own = (
        block.ops[:-1],
        ir.Builder.before(block.terminator),
        indices.expr(loop.induction_var),
    )
    copies = [{loop.induction_var: value_of(b, indices, own + n * step)} for n in range(count)]
    _Jam(lag).block(b, ops, copies)
    for op in reversed(ops):
        ir.edit.erase(op)
    return rest
