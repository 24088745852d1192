"""Tiling and fusing `scf.parallel`, and making it sequential."""

from collections.abc import Sequence
from functools import reduce

from lamina import ir
from lamina.analysis.effects import is_pure
from lamina.build.loops import Values, loop_nest, when
from lamina.dialects import affine, arith, scf
from lamina.ranges.dependences import Dependences, MayAlias, aliasing_in, is_before
from lamina.rewrite import define_pass, replace
from lamina.spec import as_value, constant, folded, same_index

d0, d1, d2 = ir.affine_dims(3)


def _new_parallel(b: ir.Builder, *bounds: Sequence[ir.Value]) -> tuple[ir.Builder, Values]:
    loop = b.insert(scf.Parallel.build(*bounds))
    return ir.Builder.before(
        ir.Builder.at_end(loop.body.entry, b.loc).insert(scf.Reduce())
    ), loop.induction_vars


def _move_body(loop: scf.Parallel, b: ir.Builder, counters: Values) -> None:
    ir.edit.erase(loop.reduce)
    ir.inline_block(loop.body.entry, b.block, b.anchor, counters)


def _tile(loop: scf.Parallel, sizes: Sequence[int], has_fixed_bounds: bool) -> None:
    b = ir.Builder.before(loop)
    spans = [
        folded(b, arith.MulI(step, constant(b, n)))
        for step, n in zip(loop.step, sizes, strict=False)
    ]
    b, corners = _new_parallel(b, loop.lower, loop.upper, spans)
    parts = zip(spans, loop.upper, corners, strict=True)
    ends = (
        spans
        if has_fixed_bounds
        else [as_value(b, affine.minimum(b, [d0, d1 - d2], *x)) for x in parts]
    )
    b, offsets = _new_parallel(b, [constant(b, 0)] * len(spans), ends, loop.step)
    counters = [b(arith.AddI(*pair)) for pair in zip(offsets, corners, strict=True)]
    if has_fixed_bounds:
        tests = (b(arith.CmpI("slt", *pair)) for pair in zip(counters, loop.upper, strict=True))
        when(
            b,
            reduce(lambda x, y: b(arith.AndI(x, y)), tests),
            lambda b: _move_body(loop, b, counters),
        )
    else:
        _move_body(loop, b, counters)
    ir.edit.erase(loop)


@define_pass("scf-parallel-loop-tiling")
def tile_parallels(
    root: ir.Op, *, parallel_loop_tile_sizes: tuple[int, ...] = (), no_min_max_bounds: bool = False
) -> None:
    """Tile each innermost scf.parallel that reduces nothing. A size that is left out is 1."""
    if not all(0 < size < 2**31 for size in parallel_loop_tile_sizes):
        raise ir.Error("a tile size must be positive, and below 2^31")
    for loop in list(root.collect(scf.Parallel)):
        if not loop.results and len([*loop.collect(scf.Parallel)]) == 1:
            _tile(loop, [*parallel_loop_tile_sizes, *[1] * len(loop.step)], no_min_max_bounds)


def _can_fuse(first: scf.Parallel, second: scf.Parallel, may_alias: MayAlias) -> bool:
    ends = [[*loop.lower, *loop.upper, *loop.step] for loop in (first, second)]
    if (
        len(ends[0]) != len(ends[1])
        or not all(map(same_index, *ends))
        or first.results
        or second.results
    ):
        return False
    found = Dependences([first, second], may_alias)
    x, y = found.names("x", first.induction_vars), found.names("y", second.induction_vars)
    differ = f"({is_before(x, y)}) or ({is_before(y, x)})"
    return not found.find(
        lambda a, b: differ if first.contains(a.op) and second.contains(b.op) else None
    )


@define_pass("scf-parallel-loop-fusion")
def fuse_parallels(root: ir.Op) -> None:
    """Fuse adjacent scf.parallel loops with equal bounds, if no dependence crosses iterations."""
    for second in list(root.collect(scf.Parallel)):
        first = second.prev
        while first is not None and not isinstance(first, scf.Parallel) and is_pure(first):
            first = first.prev
        if isinstance(first, scf.Parallel) and _can_fuse(first, second, aliasing_in(second)):
            _move_body(first, ir.Builder.at_start(second.body.entry), second.induction_vars)
            ir.edit.erase(first)


@define_pass("scf-parallel-for-to-nested-fors")
def convert_parallels_to_fors(root: ir.Op) -> None:
    """Rewrite each scf.parallel as a nest of scf.for loops."""
    for loop in list(root.collect(scf.Parallel)):

        def trip(
            b: ir.Builder, counters: Values, totals: Values, loop: scf.Parallel = loop
        ) -> Values:
            end = loop.reduce
            ir.inline_block(loop.body.entry, b.block, b.anchor, counters)
            parts = zip(end.regions, totals, end.operands, strict=True)
            results = [
                b.clone_body(region.entry, [total, term])[0] for region, total, term in parts
            ]
            ir.edit.erase(end)
            return results

        replace(loop, loop_nest(ir.Builder.before(loop), loop.bounds, trip, loop.seeds))
