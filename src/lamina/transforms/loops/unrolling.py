"""Unrolling and peeling counted loops."""

from lamina import ir
from lamina.dialects import affine, arith, scf
from lamina.dialects._structured import CountedLoop
from lamina.dialects.affine.algebra import Indices
from lamina.dialects.affine.base import Application
from lamina.rewrite import replace
from lamina.spec import as_value, constant, constant_int, folded

d0, d1, d2 = ir.affine_dims(3)
_MAX_UNROLLED_OPS = 1 << 18


def _duplicate(loop: CountedLoop) -> CountedLoop:
    """Insert a copy of the loop after it, which continues from the original's results."""
    second = ir.Builder.after(loop).clone(loop)
    for old, new in zip(loop.results, second.results, strict=True):
        ir.replace_uses(old, new)
    second.update(inits=loop.results)
    return second


def _trips(b: ir.Builder, loop: scf.For) -> ir.Value:
    """Emit the trip count. It fits the induction variable's type only as an unsigned number."""
    end = folded(b, (arith.MaxUI if loop.is_unsigned else arith.MaxSI)(loop.upper, loop.lower))
    return folded(b, arith.CeilDivUI(folded(b, arith.SubI(end, loop.lower)), loop.step))


def _count_trips(loop: scf.For) -> None:
    """Normalize the loop to run from 0 in steps of 1, and recompute the old induction variable."""
    b, inside = ir.Builder.before(loop), ir.Builder.at_start(loop.body.entry)
    scaled = inside.insert(arith.MulI(loop.induction_var, loop.step))
    old = inside(arith.AddI(loop.lower, scaled.result))
    ir.replace_uses(loop.induction_var, old, lambda use: use.op is not scaled)
    zero, one = (constant(b, number, old.type) for number in (0, 1))
    loop.update(upper=_trips(b, loop), lower=zero, step=one, is_unsigned=True)


def _split_off_rest(loop: CountedLoop, factor: int) -> CountedLoop:
    """Shorten the loop to a multiple of `factor` iterations, and return a new remainder loop."""
    b = ir.Builder.before(loop)
    if isinstance(loop, affine.For):
        indices = Indices()
        match list(map(indices.results, loop.applications)):
            case [[lower], [upper]]:
                point = lower + (upper - lower).ceildiv(loop.step) // factor * factor * loop.step
            case _:
                raise ir.Refusal("a loop with several bounds at one end cannot be split", loop.loc)
        end, start = (indices.application(exprs) for exprs in ([point], [point, lower]))
        assert isinstance(end, Application)
        assert isinstance(start, Application)
        rest = _duplicate(loop)
        assert isinstance(rest, affine.For)
        rest.set_applications([start, loop.applications[1]])
        loop.set_applications([loop.applications[0], end])
        return rest
    assert isinstance(loop, scf.For)
    trips = _trips(b, loop)
    extra = folded(b, arith.RemUI(trips, constant(b, factor, trips.type)))
    length = folded(b, arith.MulI(folded(b, arith.SubI(trips, extra)), loop.step))
    rest, middle = _duplicate(loop), folded(b, arith.AddI(loop.lower, length))
    if constant_int(loop.step) != 1:  # Stepping past the last iteration could overflow.
        is_whole = folded(b, arith.CmpI("eq", extra, constant(b, 0, extra.type)))
        middle = folded(b, arith.Select(is_whole, loop.upper, middle))
    rest.update(lower=middle)
    loop.update(upper=middle)
    return rest


def unroll(loop: CountedLoop, factor: int) -> None:
    """Unroll a loop by `factor`. Leftover iterations go into a remainder loop."""
    body, count = loop.regions[0].entry, loop.trip_count
    factor = factor if count is None else min(factor, count)
    if factor * len(loop.walk()) > _MAX_UNROLLED_OPS:
        raise ir.Refusal("the unrolled loop would be too large", loop.loc)
    if isinstance(loop, scf.For):
        largest, step = 2 ** (ir.bit_width(loop.step.type) - 1) - 1, constant_int(loop.step)
        factor = min(factor, largest)
        if factor > 1 and not 0 < (step or 0) * factor <= largest:
            _count_trips(loop)
    if factor > 1:
        if count is None or count % factor:
            inline_if_once(_split_off_rest(loop, factor))
        ops, exit = body.ops[:-1], body.terminator
        b, yielded, carried = ir.Builder.before(exit), exit.operands, exit.operands
        for copy in range(1, factor):
            mapping = dict(zip(body.arguments, (_advanced(b, loop, copy), *carried), strict=True))
            for op in ops:
                b.clone(op, mapping)
            carried = tuple(mapping.get(value, value) for value in yielded)
        ir.edit.set_operands(exit, carried)
        if isinstance(loop, affine.For):
            loop.update(step=loop.step * factor)
        else:
            loop.update(step=_steps(ir.Builder.before(loop), loop, factor))
    inline_if_once(loop)


def _steps(b: ir.Builder, loop: CountedLoop, count: int) -> ir.Value:
    assert isinstance(loop, scf.For)
    return folded(b, arith.MulI(loop.step, constant(b, count, loop.step.type)))


def _advanced(b: ir.Builder, loop: CountedLoop, trips: int) -> ir.Value:
    if isinstance(loop, affine.For):
        return as_value(b, affine.apply(b, d0 + trips * loop.step, loop.induction_var))
    return b(arith.AddI(loop.induction_var, _steps(b, loop, trips)))


def inline_if_once(loop: CountedLoop) -> None:
    """Replace a loop by its body if its trip count is 1."""
    if loop.trip_count != 1:
        return
    b = ir.Builder.before(loop)
    if isinstance(loop, affine.For):
        starts = affine.apply_map(b, *loop.applications[0])
        first = as_value(b, affine.maximum(b, ir.affine_dims(len(starts)), *starts))
    else:
        first = loop.operands[0]
    body = loop.regions[0].entry
    exit = body.terminator
    ir.inline_block(body, loop.block, loop, [first, *loop.inits])
    replace(loop, exit.operands)
    ir.edit.erase(exit)


def _require_plain(loop: scf.For) -> None:
    if loop.lower.type is not ir.INDEX or loop.is_unsigned:
        raise ir.Refusal("only a signed loop over an index can be peeled", loop.loc)


def is_divisible(loop: scf.For) -> bool:
    """Whether the step is known to divide the range."""
    lower, upper, step = map(constant_int, loop.operands[:3])
    return step == 1 or (
        lower is not None and upper is not None and bool(step and (upper - lower) % step == 0)
    )


def peel_last(loop: scf.For) -> CountedLoop:
    """Peel the partial last step off a loop, and return the new loop that runs it."""
    _require_plain(loop)
    b, upper = ir.Builder.before(loop), loop.upper
    excess = affine.apply(b, (d1 - d0) % d2, loop.lower, upper, loop.step)
    if excess == 0 or constant_int(loop.step) == 1:
        raise ir.Refusal("the step divides the loop's range already", loop.loc)
    point = affine.apply(b, d0 - d1, upper, excess)
    start = as_value(b, affine.maximum(b, [d0, d1], point, loop.lower))
    rest = _duplicate(loop)
    rest.update(lower=start)
    loop.update(upper=as_value(b, point))
    for op in loop.collect(affine.Min):
        _use_full_step(op, loop, upper)
    return rest


def _use_full_step(op: affine.Min, loop: scf.For, upper: ir.Value) -> None:
    """Simplify a tile's `affine.min`, given that a full step remains before the old upper bound."""
    indices = Indices()
    step, room = indices.expr(loop.step), indices.expr(upper) - indices.expr(loop.induction_var)
    exprs = indices.results(op.application)
    for position, expr in enumerate(exprs):
        others = exprs[:position] + exprs[position + 1 :]
        least = indices.simplified(expr - room + step)
        if any(indices.is_at_most(other, least) for other in others):
            b = ir.Builder.before(op)
            replace(op, as_value(b, affine.minimum(b, others, *indices.values)))
            return


def peel_first(loop: scf.For) -> CountedLoop:
    """Shorten the loop to its first iteration, and return a new loop for the others."""
    _require_plain(loop)
    if loop.trip_count in (0, 1):
        raise ir.Refusal("the loop has no second trip", loop.loc)
    b = ir.Builder.before(loop)
    point = as_value(b, affine.minimum(b, [d0 + d1, d2], loop.lower, loop.step, loop.upper))
    rest = _duplicate(loop)
    rest.update(lower=point)
    loop.update(upper=point)
    return rest
