"""The `affine-*` passes. Each leaves alone a nest that it cannot change legally."""

from collections.abc import Sequence
from functools import partial
from typing import Annotated, Literal

from lamina import ir
from lamina.dialects import affine, memref
from lamina.dialects.affine.base import UsesMaps
from lamina.dialects.affine.expansion import expand
from lamina.dialects.affine.rules import maps
from lamina.ranges.accesses import Subscripts, references
from lamina.ranges.dependences import Dependences, MayAlias, aliasing_in
from lamina.rewrite import Inert, RuleSet, apply_greedily, define_pass, replace
from lamina.spec import FunctionLike, Index, as_value
from lamina.transforms.affine import scalars
from lamina.transforms.affine.copies import footprint_bytes, regions_of
from lamina.transforms.affine.jamming import unroll_and_jam
from lamina.transforms.affine.nests import (
    inner_loops,
    is_innermost,
    outermost_loops,
)
from lamina.transforms.affine.normal_forms import coalesce, normalize, normalize_parallel
from lamina.transforms.affine.parallel import make_parallel, require_parallel
from lamina.transforms.affine.raising import raise_access
from lamina.transforms.affine.reordering import fuse, tile, tileable
from lamina.transforms.affine.vectorization import vectorize
from lamina.transforms.loops.unrolling import inline_if_once, unroll

_NO_REPEATS = Inert("fusion never repeats a computation")
_NO_BUFFERS = Inert("fusion makes no private buffers")
d0, d1 = ir.affine_dims(2)
#: The tile size to use if neither the options nor the cache size determine one.
_DEFAULT_TILE = 4


def _require_positive(**options: Sequence[int | None]) -> None:
    for name, numbers in options.items():
        if any(number is not None and not 0 < number < 2**31 for number in numbers):
            raise ir.Error(f"the option {name.replace('_', '-')} takes positive numbers below 2^31")


@define_pass("affine-loop-tile", on=FunctionLike)
def tile_loops(
    function: FunctionLike,
    *,
    cache_size: int = 512,
    separate: bool = False,
    tile_size: int | None = None,
    tile_sizes: tuple[int, ...] = (),
) -> None:
    """Tile as many of the outermost loops of each nest as is legal. `cache-size` is in KiB."""
    _require_positive(cache_size=[cache_size], tile_size=[tile_size], tile_sizes=tile_sizes)
    may_alias = aliasing_in(function)
    for loop in outermost_loops(function):
        if not (band := tileable(loop, may_alias)):
            continue
        sizes = [*tile_sizes, *[_DEFAULT_TILE] * len(band)][: len(band)]
        if tile_size:
            sizes = [tile_size] * len(band)
        elif not tile_sizes and (
            size := footprint_bytes(regions_of(loop, Subscripts(), may_alias))
        ):
            share = min(1, 1024 * cache_size / size) ** (1 / len(band))
            sizes = [max(1, int((x.trip_count or 0) * share)) if x.trip_count else 32 for x in band]
        with ir.Attempt():
            tile(band, sizes, separate)


def _shares(first: ir.Op, second: ir.Op, mode: str) -> bool:
    early, late = (
        {(x.buffer, x.is_write) for x in references(op, Subscripts())} for op in (first, second)
    )
    is_produced = any(is_write and {(x, False), (x, True)} & late for x, is_write in early)
    is_sibling = any(not is_write for _, is_write in early & late)
    return (is_produced and mode != "sibling") or (is_sibling and mode != "producer")


def _bring_together(first: affine.For, second: affine.For, may_alias: MayAlias) -> None:
    """Make two loops adjacent, by moving ops in between before the first or after the second."""

    def commute(early: ir.Op, late: ir.Op) -> bool:
        if any(x.op is early for x in (*late.operands, *late.captured_values())):
            return False
        found = Dependences([early, late], may_alias)
        return not found.find(
            lambda a, b: "true" if early.contains(a.op) and late.contains(b.op) else None
        )

    later, op = list[ir.Op](), first.next
    while op is not second and op is not None:
        following = op.next
        if all(commute(other, op) for other in (first, *later)):
            ir.move_before(op, first)
        elif commute(op, second):
            later.append(op)
        else:
            raise ir.Refusal("an op must stay between the loops")
        op = following
    for op in reversed(later):
        ir.move_after(op, second)


def _fuse_in(block: ir.Block, mode: str, may_alias: MayAlias) -> None:
    for first in inner_loops(block):
        for second in [] if first.is_erased else inner_loops(block):
            if first.is_before(second) and _shares(first, second, mode):
                with ir.Attempt():
                    _bring_together(first, second, may_alias)
                    fuse(first, second, may_alias)
    for loop in inner_loops(block):
        _fuse_in(loop.body.entry, mode, may_alias)


@define_pass("affine-loop-fusion", on=FunctionLike)
def fuse_loops(
    function: FunctionLike,
    *,
    mode: Literal["greedy", "producer", "sibling"] = "greedy",
    compute_tolerance: Annotated[float, _NO_REPEATS] = 0.3,
    maximal: Annotated[bool, _NO_REPEATS] = False,
    fast_mem_space: Annotated[int, _NO_BUFFERS] = 0,
    local_buf_threshold: Annotated[int, _NO_BUFFERS] = 0,
) -> None:
    """Fuse loops that use the same buffer, as deeply as is legal."""
    for block in function.body.blocks:
        _fuse_in(block, mode, aliasing_in(function))


@define_pass("affine-loop-unroll", on=FunctionLike)
def unroll_loops(
    function: FunctionLike,
    *,
    unroll_factor: int = 4,
    unroll_up_to_factor: bool = False,
    unroll_full_threshold: int | None = None,
    unroll_num_reps: int = 1,
    cleanup_unroll: bool = False,
) -> None:
    """Unroll the innermost loops. A factor of -1 unrolls those of a constant trip count fully."""
    _require_positive(unroll_factor=[1 if unroll_factor == -1 else unroll_factor])
    has_threshold = unroll_factor == -1 and unroll_full_threshold is not None
    for _ in range(1 if has_threshold else min(unroll_num_reps, 16)):
        loops = [x for x in function.walk_inner_first() if isinstance(x, affine.For)]
        for loop in loops if has_threshold else [*filter(is_innermost, loops)]:
            count, after = loop.trip_count, loop.next
            factor = (count or 1) if unroll_factor == -1 else unroll_factor
            is_short = count is not None and count < factor and not unroll_up_to_factor
            if is_short or (has_threshold and factor > (unroll_full_threshold or 0)):
                continue
            with ir.Attempt():
                unroll(loop, factor)
                rest = after and after.prev
                if cleanup_unroll and isinstance(rest, affine.For) and count and count % factor > 1:
                    unroll(rest, rest.trip_count or 1)


@define_pass("affine-loop-unroll-jam", on=FunctionLike)
def unroll_and_jam_loops(function: FunctionLike, *, unroll_jam_factor: int = 4) -> None:
    """Unroll the outermost loop of each nest for which that is legal, and jam its inner loops."""
    _require_positive(unroll_jam_factor=[unroll_jam_factor])
    may_alias, pending = aliasing_in(function), outermost_loops(function)
    while pending and unroll_jam_factor > 1:
        loop = pending.pop()
        with ir.Attempt() as attempt:
            if unroll_jam_factor * len(loop.walk()) > 2**18:
                raise ir.Refusal("the unrolled loop would be too large")
            if (loop.trip_count or unroll_jam_factor) >= unroll_jam_factor:
                unroll_and_jam(loop, unroll_jam_factor, may_alias)
        pending += inner_loops(loop.body.entry) if attempt.refusal else ()


@define_pass("affine-loop-coalescing", on=FunctionLike)
def coalesce_loops(function: FunctionLike) -> None:
    """Merge perfectly nested loops whose bounds are independent of each other into one."""
    for op in function.walk():
        if not op.is_erased and op.name in ("affine.for", "scf.for"):
            with ir.Attempt():
                coalesce(op)


@define_pass("affine-loop-normalize", on=FunctionLike)
def normalize_loops(function: FunctionLike, *, promote_single_iter: bool = False) -> None:
    """Make each affine loop count from 0 in steps of 1."""
    for op in function.walk_inner_first():
        with ir.Attempt():
            if isinstance(op, affine.Parallel):
                normalize_parallel(op)
            elif isinstance(op, affine.For) and promote_single_iter and op.trip_count == 1:
                inline_if_once(op)
            elif isinstance(op, affine.For):
                normalize(op)


@define_pass("affine-loop-invariant-code-motion", on=FunctionLike)
def hoist_invariant_code(function: FunctionLike) -> None:
    """Hoist invariant ops out of affine loops. A hoisted access runs only if its loop does."""
    may_alias = aliasing_in(function)
    for op in function.walk_inner_first():
        if isinstance(op, affine.For):
            with ir.Attempt():
                scalars.hoist_invariant_code(op, may_alias)


@define_pass("affine-scalrep", on=FunctionLike)
def replace_scalars(function: FunctionLike) -> None:
    """Forward affine stores and loads to later loads, and erase what is then never read."""
    scalars.replace_scalars(function, aliasing_in(function))


@define_pass("affine-parallelize", on=FunctionLike)
def parallelize(
    function: FunctionLike, *, max_nested: int | None = None, parallel_reductions: bool = False
) -> None:
    """Make each affine.for whose trips are independent an affine.parallel."""
    may_alias = aliasing_in(function)
    for loop in list(function.collect(affine.For)):
        depth = sum(isinstance(holder, affine.Parallel) for holder in loop.ancestors())
        if (max_nested is None or depth < max_nested) and (parallel_reductions or not loop.results):
            with ir.Attempt():
                require_parallel(loop, may_alias)
                make_parallel(loop)


def _moves_along(loop: affine.For, wanted: int | None) -> int:
    """Count the subscripts that vary with a loop, or return 0 if one is not in `wanted`.

    `wanted` is a dimension, counted from the last. None accepts any dimension.
    """
    indices, count = Subscripts(), 0
    for box in (x.box for x in references(loop, indices) if x.box):
        moving = [
            n
            for n, (x, _) in enumerate(reversed(box))
            if indices.step_of(x, loop.induction_var) != 0
        ]
        if moving and wanted is not None and moving != [wanted]:
            return 0
        count += len(moving)
    return count


@define_pass("affine-super-vectorize", on=FunctionLike)
def super_vectorize(
    function: FunctionLike,
    *,
    virtual_vector_size: tuple[int, ...] = (),
    test_fastest_varying: tuple[int, ...] = (),
    vectorize_reductions: bool = False,
) -> None:
    """Vectorize loops whose trips are independent. The trips that are left over stay scalar.

    `test-fastest-varying` names for each size the dimension, from the last, that its loop walks.
    Without it, a loop along the last dimension is preferred.
    """
    sizes, may_alias = virtual_vector_size, aliasing_in(function)
    _require_positive(virtual_vector_size=sizes)
    if not 1 <= len(sizes) <= 3 or len(test_fastest_varying) not in (0, len(sizes)):
        raise ir.Error("virtual-vector-size takes 1 to 3 sizes, and test-fastest-varying as many")
    done = set[ir.Op]()

    def run(loop: affine.For, dims: Sequence[int | None], sizes: Sequence[int]) -> None:
        if not _moves_along(loop, dims[0]) or (loop.results and not vectorize_reductions):
            raise ir.Refusal("the loop does not walk that dimension")
        if sizes[1:]:
            inner = inner_loops(loop.body.entry)
            if not inner:
                raise ir.Refusal("the nest is not deep enough")
            for each in inner:
                run(each, dims[1:], sizes[1:])
        for part in filter(None, vectorize(loop, sizes[0], may_alias)):
            done.update(part.walk())

    choices: list[Sequence[int | None]] = [range(len(sizes))[::-1], [None] * len(sizes)]
    for dims in [test_fastest_varying] if test_fastest_varying else choices:
        for loop in function.walk_inner_first():
            if not loop.is_erased and isinstance(loop, affine.For) and done.isdisjoint(loop.walk()):
                with ir.Attempt():
                    run(loop, dims, sizes)


@define_pass("affine-raise-from-memref", on=FunctionLike)
def raise_from_memref(function: FunctionLike) -> None:
    """Rewrite each memref.load and memref.store whose indices are affine as an affine one."""
    for op in function.walk():
        if isinstance(op, memref.Load | memref.Store):
            raise_access(op)


def _simplify(root: ir.Op, *kinds: type[ir.Op]) -> None:
    own = RuleSet()
    own.add(*kinds)(maps.simplify_maps)
    own.add(affine.Min, affine.Max)(maps.apply_only_result)
    if UsesMaps in kinds:
        own.add(affine.If)(maps.decide_constraints)
    apply_greedily(root, own)


@define_pass("affine-simplify-structures", on=FunctionLike)
def simplify_structures(function: FunctionLike) -> None:
    """Simplify the maps and sets of affine ops, and decide the conditions that ranges settle."""
    _simplify(function, UsesMaps)


@define_pass("affine-simplify-min-max", on=FunctionLike)
def simplify_min_max(function: FunctionLike) -> None:
    """Drop the results of affine.min and affine.max that can never be the extreme one."""
    _simplify(function, affine.Min, affine.Max, affine.Apply)


def _feeds_affine_op(op: ir.Op) -> bool:
    """Whether an affine op uses the result, in which case an arith op may not compute it."""
    indexing = affine.DelinearizeIndex | affine.LinearizeIndex
    return any(
        isinstance(user, UsesMaps) or (isinstance(user, indexing) and _feeds_affine_op(user))
        for result in op.results
        for user in result.users
    )


def _computed(b: ir.Builder, as_affine: bool, expr: ir.AffineExpr, *operands: Index) -> ir.Value:
    if as_affine:
        return as_value(b, affine.apply(b, expr, *operands))
    return expand(b, expr, [as_value(b, operand) for operand in operands])


def _expand_index_ops(root: ir.Op, as_affine: bool) -> None:
    for op in root.walk():
        b = ir.Builder.before(op) if op is not root else None
        if b is None or not isinstance(op, affine.DelinearizeIndex | affine.LinearizeIndex):
            continue
        compute = partial(_computed, b, as_affine or _feeds_affine_op(op))
        if isinstance(op, affine.LinearizeIndex):
            total, *digits = op.multi_index
            for digit, size in zip(digits, op.inner_basis, strict=True):
                total = compute(d0 * d1 + ir.AffineDim(2), total, size, digit)
            replace(op, total)
        else:
            rest, digits = op.linear_index, []
            for size in reversed(op.inner_basis):
                digits.insert(0, compute(d0 % d1, rest, size))
                rest = compute(d0 // d1, rest, size)
            replace(op, [rest, *digits])


@define_pass("affine-expand-index-ops")
def expand_index_ops(root: ir.Op) -> None:
    """Rewrite affine.linearize_index and affine.delinearize_index as arith ops.

    One whose result an affine op uses becomes affine.apply.
    """
    _expand_index_ops(root, as_affine=False)


@define_pass("affine-expand-index-ops-as-affine")
def expand_index_ops_as_affine(root: ir.Op) -> None:
    """Rewrite affine.linearize_index and affine.delinearize_index as affine.apply."""
    _expand_index_ops(root, as_affine=True)
