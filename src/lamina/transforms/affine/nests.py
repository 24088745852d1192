"""The shape of affine loop nests, and small edits of their bounds."""

from collections.abc import Iterable, Sequence

from lamina import ir
from lamina.analysis.effects import is_dead
from lamina.dialects import affine
from lamina.dialects.affine import Application
from lamina.ranges.accesses import Subscripts
from lamina.ranges.dependences import Dependence
from lamina.spec import LoopLike

Exprs = Sequence[ir.AffineExpr]


def refuse_if(dependence: Dependence | None) -> None:
    if dependence:
        raise ir.Refusal(str(dependence), dependence.second.op.loc)


def inner_loops(block: ir.Block) -> list[affine.For]:
    return [op for op in block.ops if isinstance(op, affine.For)]


def outermost_loops(root: ir.Op) -> list[affine.For]:
    return [loop for loop in root.collect(affine.For) if not loop.enclosing(affine.For)]


def is_innermost(loop: ir.Op) -> bool:
    return not any(isinstance(op, LoopLike) for op in loop.walk()[1:])


def band_of(loop: affine.For) -> list[affine.For]:
    """Return the loops that are perfectly nested from this one, and carry no values."""
    band = []
    while not loop.results:
        band.append(loop)
        first, *rest = loop.body.entry.ops
        if len(rest) != 1 or not isinstance(first, affine.For):
            break
        loop = first
    return band


def application(indices: Subscripts, exprs: Iterable[ir.AffineExpr]) -> Application:
    if (found := indices.application([*map(indices.simplified, exprs)])) is None:
        raise ir.Refusal("an index would not be affine")
    return found


def set_bounds(loop: affine.For, indices: Subscripts, starts: Exprs, stops: Exprs) -> None:
    loop.set_applications(_bounds(indices, starts, stops))


def _bounds(indices: Subscripts, starts: Exprs, stops: Exprs) -> list[Application]:
    ends = indices.contenders(starts, affine.Max), indices.contenders(stops, affine.Min)
    return [application(indices, exprs) for exprs in ends]


def new_loop(
    b: ir.Builder,
    indices: Subscripts,
    starts: Exprs,
    stops: Exprs,
    step: int = 1,
    inits: Sequence[ir.Value] = (),
) -> affine.For:
    """Insert an `affine.for` whose body only yields the carried values."""
    lower, upper = _bounds(indices, starts, stops)
    loop = b.insert(affine.For.build(lower, upper, step, inits))
    ir.Builder.at_end(loop.body.entry, b.loc).insert(affine.Yield(loop.iter_args))
    return loop


def new_if(b: ir.Builder, indices: Subscripts, gaps: Exprs, has_else: bool = False) -> affine.If:
    """Insert an `affine.if` with empty blocks, whose condition is that no gap is negative."""
    map, operands = application(indices, gaps)
    condition = ir.IntegerSet(map.dim_count, map.symbol_count, map.results, (False,) * len(gaps))
    regions = [ir.new_body(), ir.new_body() if has_else else ir.Region()]
    branch = affine.If(
        condition=condition,
        point=operands,
        outputs=[],
        then_region=regions[0],
        else_region=regions[1],
    )
    for block in filter(None, (b.insert(branch).then_block, branch.else_block)):
        ir.Builder.at_end(block, b.loc).insert(affine.Yield())
    return branch


def value_of(b: ir.Builder, indices: Subscripts, expr: ir.AffineExpr) -> ir.Value:
    if isinstance(expr := indices.simplified(expr), ir.AffineDim):
        return indices.values[expr.position]
    map, operands = application(indices, [expr])
    return b(affine.Apply(map=map, inputs=operands))


def move_body(source: ir.Block, target: ir.Block) -> None:
    """Move all ops but the terminator to the end of another block."""
    end = target.terminator
    for op in [op for op in source.ops[:-1] if not op.contains(end)]:
        ir.move_before(op, end)


def compose_maps(root: ir.Op) -> None:
    """Fold each `affine.apply` into the maps that use it, and erase what that leaves unused."""
    for op in root.collect(affine.base.StrictlyAffine):
        indices = Subscripts()
        new = [
            indices.application([*map(indices.simplified, indices.results(x))])
            for x in op.applications
        ]
        if all(
            x and all(map(affine.is_valid_dim, x.dims)) and affine.is_valid_symbol(*x.symbols)
            for x in new
        ):
            op.set_applications([x for x in new if x])
    erase_unused(root)


def erase_unused(root: ir.Op) -> None:
    for op in reversed(root.walk()[1:]):
        if not op.is_erased and is_dead(op):
            ir.edit.erase(op)


def split_whole_steps(loop: affine.For, factor: int) -> tuple[ir.Block, affine.For | None]:
    """Multiply a loop's step by `factor`, and move leftover iterations to a remainder loop.

    Return the block that now runs for the first iteration of each whole step, and the remainder
    loop if there is one.
    """
    indices, body, step = Subscripts(), loop.body.entry, loop.step * factor
    starts, stops = map(indices.results, loop.applications)
    if (count := loop.trip_count) is not None and count % factor == 0:
        loop.update(step=step)
        return body, None
    rest = ir.Builder.after(loop).clone(loop)
    if len(starts) == len(stops) == 1:
        point = starts[0] + (stops[0] - starts[0]).ceildiv(loop.step) // factor * step
        for old, new in zip(loop.results, rest.results, strict=True):
            ir.replace_uses(old, new)
        rest.update(inits=loop.results)
        set_bounds(rest, indices, [point, *starts], stops)
        set_bounds(loop, indices, starts, [point])
        loop.update(step=step)
        return body, rest
    if loop.results:
        raise ir.Refusal("a loop that carries values has several bounds at one end", loop.loc)
    own = indices.expr(loop.induction_var)
    gaps = [stop - own - (step - loop.step) - 1 for stop in stops]
    loop.update(step=step)
    branch = new_if(ir.Builder.before(body.terminator), indices, gaps, has_else=True)
    move_body(body, branch.then_block)
    assert branch.else_block is not None
    ir.move_before(rest, branch.else_block.terminator)
    set_bounds(rest, indices, [own], stops)
    return branch.then_block, rest


def guard(loop: affine.For) -> affine.For:
    """Wrap a loop that may not run in an `affine.if`, so that hoisted ops run only if it does."""
    indices = Subscripts()
    starts, stops = map(indices.results, loop.applications)
    gaps = [stop - start - 1 for start in starts for stop in stops]
    if all(indices.is_at_most(ir.as_expr(0), gap) for gap in gaps):
        return loop
    branch = new_if(ir.Builder.before(loop), indices, gaps).with_extra_values(loop.result_types)
    for old, new in zip(loop.results, branch.results, strict=True):
        ir.replace_uses(old, new)
    ir.move_before(loop, branch.then_block.terminator)
    for block, values in (branch.then_block, loop.results), (branch.else_block, loop.inits):
        if block:
            ir.edit.set_operands(block.terminator, values)
    return loop


def split_before(loop: affine.For, variable: ir.Value, offset: int = 0) -> affine.For:
    """Split a loop of step 1 at an outer variable plus an offset, and return the first part."""
    indices, before = Subscripts(), ir.Builder.before(loop).clone(loop)
    starts, stops = map(indices.results, loop.applications)
    point = indices.expr(variable) + offset
    set_bounds(before, indices, starts, [*stops, point])
    set_bounds(loop, indices, [*starts, point], stops)
    return before


def split_at(loop: affine.For, variable: ir.Value) -> list[affine.For]:
    """Split a loop of step 1 into the iterations before, at and after an outer variable's value."""
    return [split_before(loop, variable), split_before(loop, variable, 1), loop]
