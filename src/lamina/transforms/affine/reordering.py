"""Changing the order of iterations: distribution, fusion, interchange and tiling."""

from collections.abc import Sequence
from itertools import product

from lamina import ir
from lamina.analysis.effects import is_pure
from lamina.dialects import affine
from lamina.ir.affine_linear import simplify
from lamina.ranges.accesses import Reference, Subscripts
from lamina.ranges.dependences import Dependences, MayAlias, all_of, is_before
from lamina.transforms.affine.nests import (
    band_of,
    erase_unused,
    move_body,
    new_if,
    new_loop,
    refuse_if,
    set_bounds,
)


def _statements(block: ir.Block) -> list[list[ir.Op]]:
    """Group a block's impure ops into statements, joining those that pass values to each other."""
    groups: dict[ir.Op, list[ir.Op]] = {}
    feeding: dict[ir.Op, set[ir.Op]] = {}
    for op in block.ops[:-1]:
        makers = {x.op for x in (*op.operands, *op.captured_values()) if x.op in feeding}
        sources = set[ir.Op]().union(*(feeding[maker] for maker in makers if maker))
        feeding[op] = sources if is_pure(op) else {op}
        if not is_pure(op):
            joined = [*dict.fromkeys([*(x for source in sources for x in groups[source]), op])]
            groups |= dict.fromkeys(joined, joined)
    return [group for op, group in groups.items() if op is group[-1]]


def distribute(loop: affine.For, may_alias: MayAlias) -> list[affine.For]:
    """Give each inner loop, and each run of statements, its own copy of the loop, where legal."""
    body, pieces = loop.body.entry, list[list[ir.Op]]()
    for group in [] if loop.results else _statements(body):
        if pieces and not any(op.regions for op in (*group, *pieces[-1])):
            pieces[-1] += group
        else:
            pieces.append([*group])
    if len(pieces) < 2:
        return [loop]
    found = Dependences([loop], may_alias)
    places: dict[ir.Op | None, int] = {op: n for n, piece in enumerate(pieces) for op in piece}
    cuts = set(range(1, len(pieces)))
    for first, second in found.pairs():
        late, early = (places[body.ancestor_of(each.op)] for each in (first, second))
        crossed = cuts.intersection(range(early + 1, late + 1))
        if crossed and found.may_conflict(first, second, found.precedes(first, second)):
            cuts -= crossed
    if not cuts:
        return [loop]
    ends, loops = [0, *sorted(cuts), len(pieces)], []
    for kept in map(range, ends, ends[1:]):
        loops.append(copy := ir.Builder.before(loop).clone(loop))
        dropped = dict[ir.Op, None]()
        for old, new in zip(body.ops[:-1], copy.body.entry.ops, strict=False):
            uses = (x.op for x in (*new.operands, *new.captured_values()))
            if places.get(old, kept.start) not in kept or any(op in dropped for op in uses):
                dropped[new] = None
        for op in reversed(dropped):
            ir.edit.erase(op)
        erase_unused(copy)
    ir.edit.erase(loop)
    return loops


def fuse(first: affine.For, second: affine.For, may_alias: MayAlias) -> affine.For:
    """Fuse two adjacent loops. If their ranges differ, each body is guarded by a condition."""
    found = Dependences([first, second], may_alias)
    indices = found.indices
    ranges = [
        [[*map(simplify, indices.results(x))] for x in loop.applications]
        for loop in (first, second)
    ]
    if first.results or second.results or first.step != second.step:
        raise ir.Refusal("the loops carry values, or have different steps")
    x, y = found.names("x", first.induction_vars), found.names("y", second.induction_vars)
    refuse_if(
        found.find(
            lambda a, b: is_before(y, x) if first.contains(a.op) and second.contains(b.op) else None
        )
    )
    if ranges[0] != ranges[1]:
        starts = indices.contenders([own[0][0] for own in ranges], affine.Min)
        stops = indices.contenders([own[1][0] for own in ranges], affine.Max)
        if first.step != 1 or any(len(x) != 1 for x in (starts, stops, *ranges[0], *ranges[1])):
            raise ir.Refusal("neither range is known to start or to end within the other")
        set_bounds(first, indices, starts, stops)
        for loop, ((start,), (stop,)) in zip((first, second), ranges, strict=True):
            own = indices.expr(loop.induction_var)
            if gaps := [own - start] * (start != starts[0]) + [stop - own - 1] * (stop != stops[0]):
                branch = new_if(ir.Builder.before(loop.body.entry.terminator), indices, gaps)
                move_body(loop.body.entry, branch.then_block)
    ir.replace_uses(second.induction_var, first.induction_var)
    move_body(second.body.entry, first.body.entry)
    ir.edit.erase(second)
    return first


def _scan(
    indices: Subscripts, gaps: set[ir.AffineExpr], variable: ir.Value
) -> tuple[list[ir.AffineExpr], list[ir.AffineExpr]]:
    """Return a variable's bounds, and remove it from `gaps` by Fourier-Motzkin elimination.

    Each gap is an expression that is constrained to be non-negative.
    """
    own = indices.expr(variable)
    lower, upper = (list[tuple[int, ir.AffineExpr]]() for _ in range(2))
    for gap in sorted(gaps, key=str):
        if (factor := indices.step_of(gap, variable)) is None:
            raise ir.Refusal("a bound is not linear")
        if factor:
            (lower if factor > 0 else upper).append((abs(factor), simplify(gap - own * factor)))
            gaps.remove(gap)
    gaps |= {simplify(low * n + high * m) for (m, low), (n, high) in product(lower, upper)}
    return [(-rest).ceildiv(n) for n, rest in lower], [rest // n + 1 for n, rest in upper]


def interchange(
    band: Sequence[affine.For], order: Sequence[int], may_alias: MayAlias
) -> affine.For:
    """Nest the loops in another order. Their bounds may depend on each other."""
    found = Dependences(band[:1], may_alias)
    indices, variables = found.indices, [loop.induction_var for loop in band]
    if any(loop.step != 1 for loop in band):
        raise ir.Refusal("a loop has a step", band[0].loc)
    x, y = (found.names(side, variables) for side in "xy")
    turned = is_before([y[n] for n in order], [x[n] for n in order])
    refuse_if(found.find(lambda *_: all_of([is_before(x, y), turned])))
    gaps = set[ir.AffineExpr]()
    for loop in band:
        own, (starts, stops) = (
            indices.expr(loop.induction_var),
            map(indices.results, loop.applications),
        )
        gaps |= {*(simplify(own - x) for x in starts), *(simplify(x - own - 1) for x in stops)}
    bounds = [_scan(indices, gaps, variables[n]) for n in reversed(order)][::-1]
    b, loops, renamed = ir.Builder.before(band[0]), [], list(ir.affine_dims(len(indices.values)))
    for number, ends in zip(order, bounds, strict=True):
        starts, stops = ([expr.substitute(renamed) for expr in end] for end in ends)
        loops.append(
            new_loop(ir.Builder(b.block, b.anchor, band[number].loc), indices, starts, stops)
        )
        renamed[min(indices.expr(variables[number]).dims)] = indices.expr(loops[-1].induction_var)
        b = ir.Builder.before(loops[-1].body.entry.terminator)
    for number, loop in zip(order, loops, strict=True):
        ir.replace_uses(variables[number], loop.induction_var)
    move_body(band[-1].body.entry, loops[-1].body.entry)
    ir.edit.erase(band[0])
    return loops[0]


def tileable(loop: affine.For, may_alias: MayAlias) -> list[affine.For]:
    """Return the longest band from a loop that is rectangular and fully permutable."""
    band, found = band_of(loop), Dependences([loop], may_alias)
    for count, inner in enumerate(band[1:], 1):
        x, y = (
            found.names(side, [each.induction_var for each in band[: count + 1]]) for side in "xy"
        )

        def goes_back(*_: Reference, x: list[str] = x, y: list[str] = y) -> str:
            return all_of([is_before(x, y), f"{y[-1]} < {x[-1]}"])

        if any(map(loop.defines, inner.operands)) or found.find(goes_back):
            return band[:count]
    return band


def tile(band: Sequence[affine.For], sizes: Sequence[int], separates: bool = False) -> affine.For:
    """Tile a band of loops, and return the outermost new loop.

    With `separates`, full tiles run in a copy of the band that has constant trip counts.
    """
    indices, b, loops, gaps = Subscripts(), ir.Builder.before(band[0]), [], []
    for loop, size in zip(band, sizes, strict=True):
        starts, stops = map(indices.results, loop.applications)
        loops.append(new_loop(b, indices, starts, stops, size * loop.step))
        b, own = (
            ir.Builder.before(loops[-1].body.entry.terminator),
            indices.expr(loops[-1].induction_var),
        )
        set_bounds(loop, indices, [own], [own + size * loop.step, *stops])
        if [*indices.results(loop.applications[1])] != [own + size * loop.step]:
            gaps += [stop - own - size * loop.step for stop in stops]
    if separates and gaps:
        branch = new_if(b, indices, gaps, has_else=True)
        whole = band_of(ir.Builder.before(branch.then_block.terminator).clone(band[0]))
        for loop, outer in zip(whole, loops, strict=False):
            own = indices.expr(outer.induction_var)
            set_bounds(loop, indices, [own], [own + outer.step])
        assert branch.else_block is not None
        b = ir.Builder.before(branch.else_block.terminator)
    ir.edit.move(band[0], b.block, b.anchor)
    return loops[0]
