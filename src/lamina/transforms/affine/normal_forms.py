"""Normalizing loops to count from 0 in steps of 1, and coalescing nests into one loop."""

from lamina import ir
from lamina.dialects import affine, arith, scf
from lamina.dialects._structured import CountedLoop
from lamina.ranges.accesses import Subscripts
from lamina.rewrite import replace
from lamina.spec import as_value, constant, constant_int, folded
from lamina.transforms.affine.nests import application, set_bounds

_ZERO = ir.as_expr(0)


def _restart(variable: ir.Value, indices: Subscripts, start: ir.AffineExpr, step: int) -> None:
    uses, b = variable.uses, ir.Builder.at_start(variable.block)
    map, operands = application(indices, [start + indices.expr(variable) * step])
    old = b(affine.Apply(map=map, inputs=operands))
    for op, index in [(use.op, use.index) for use in uses]:
        ir.edit.set_operand(op, index, old)


def normalize(loop: affine.For) -> None:
    indices, step = Subscripts(), loop.step
    starts, stops = map(indices.results, loop.applications)
    if len(starts) != 1:
        raise ir.Refusal("the loop has several lower bounds", loop.loc)
    if starts != [_ZERO] or step != 1:
        set_bounds(loop, indices, [_ZERO], [(stop - starts[0]).ceildiv(step) for stop in stops])
        loop.update(step=1)
        _restart(loop.induction_var, indices, starts[0], step)


def normalize_parallel(loop: affine.Parallel) -> None:
    indices, counts = Subscripts(), list[ir.AffineExpr]()
    ranges = [
        (indices.results(lower), indices.results(upper), n) for lower, upper, n in loop.ranges
    ]
    if any(len(starts) != 1 for starts, _, _ in ranges):
        raise ir.Refusal("the loop has several lower bounds", loop.loc)
    for (start,), stops, step in ranges:
        counts += [(stop - start).ceildiv(step) for stop in stops]
    loop.set_applications([application(indices, ends) for ends in ([_ZERO] * len(ranges), counts)])
    loop.update(steps=[1] * len(ranges))
    for variable, ((start,), _, step) in zip(loop.induction_vars, ranges, strict=True):
        if start is not _ZERO or step != 1:
            _restart(variable, indices, start, step)


def _perfect_nest(loop: CountedLoop) -> list[CountedLoop]:
    """Return the perfect nest from a loop whose bounds are all defined outside the nest.

    Each loop must pass its carried values straight to the next.
    """
    nest = [loop]
    while True:
        inner, *rest = nest[-1].regions[0].entry.ops
        if len(rest) != 1 or type(inner) is not type(loop) or not isinstance(inner, CountedLoop):
            return nest
        bounds = inner.operands[: len(inner.operands) - len(inner.inits)]
        is_passed = inner.inits == nest[-1].iter_args and inner.results == nest[-1].yielded
        is_plain = inner.induction_var.type is ir.INDEX and not getattr(inner, "is_unsigned", False)
        if not is_passed or not is_plain or any(map(loop.defines, bounds)):
            return nest
        if not all(value.has_one_use for value in nest[-1].iter_args):
            return nest
        nest.append(inner)


def _trip_count(b: ir.Builder, loop: CountedLoop) -> ir.Value:
    if isinstance(loop, affine.For):
        normalize(loop)
        stops = affine.apply_map(b, *loop.applications[1])
        count = as_value(b, affine.minimum(b, ir.affine_dims(len(stops)), *stops))
    else:
        assert isinstance(loop, scf.For)
        count = folded(b, arith.CeilDivSI(folded(b, arith.SubI(loop.upper, loop.lower)), loop.step))
    return folded(b, arith.MaxSI(count, constant(b, 0)))


def coalesce(outer: ir.Op, max_depth: int | None = None) -> CountedLoop:
    """Replace up to `max_depth` perfectly nested loops by one loop, and return that."""
    assert isinstance(outer, CountedLoop)
    nest, b = _perfect_nest(outer)[:max_depth], ir.Builder.before(outer)
    if (
        len(nest) < 2
        or outer.induction_var.type is not ir.INDEX
        or getattr(outer, "is_unsigned", False)
    ):
        raise ir.Refusal("there are no perfectly nested loops over indices", outer.loc)
    body, counts = nest[-1].regions[0].entry, [_trip_count(b, loop) for loop in nest]
    if any(constant_int(count) == 0 for count in counts[1:]):  # The count would become a divisor.
        raise ir.Refusal("an inner loop never runs", outer.loc)
    total = counts[0]
    for count in counts[1:]:
        total = folded(b, arith.MulI(total, count))
    new: CountedLoop
    if isinstance(outer, affine.For):
        if not affine.is_valid_symbol(total, *counts):
            raise ir.Refusal("a trip count is no affine symbol", outer.loc)
        end = affine.Application(ir.AffineMap.of(0, ir.affine_symbols(1), 1), (total,))
        new = b.insert(affine.For.build(affine.Application.of_constant(0), end, 1, outer.inits))
    else:
        new = b.insert(scf.For.build(constant(b, 0), total, constant(b, 1), outer.inits))
    b = ir.Builder.at_end(new.regions[0].entry, outer.loc)
    digits = b.insert(affine.DelinearizeIndex.build(new.induction_var, [None, *counts[1:]])).results
    for loop, digit in zip(nest, digits, strict=True):
        if isinstance(loop, scf.For):
            digit = folded(b, arith.AddI(folded(b, arith.MulI(digit, loop.step)), loop.lower))
        ir.replace_uses(loop.induction_var, digit)
    starts = [op for loop in nest[:-1] for op in loop.regions[0].entry.ops[:-2]]
    for op in starts:  # These are the ops that `normalize` inserted.
        ir.edit.move(op, b.block)
    ir.inline_block(body, b.block, None, [digits[-1], *new.iter_args])
    replace(outer, new.results)
    return new
