"""Keeping part of a buffer in a vector during a loop, to save its transfers in each iteration.

A loop that may have no iterations is first put under an `scf.if`, since in that case the hoisted
transfers must not run.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import cache

from lamina import ir
from lamina.analysis.aliasing import ProgramAliasing
from lamina.build.loops import stop_carrying
from lamina.dialects import arith, cf, vector
from lamina.dialects._shaped.extents import size
from lamina.dialects._structured import CountedLoop
from lamina.ranges.footprints import are_disjoint, stays_inside
from lamina.rewrite import define_pass, replace
from lamina.spec import (
    ALLOCATE,
    READ,
    WRITE,
    Access,
    Effect,
    OpDef,
    RegionExit,
    UnregisteredOp,
    as_value,
    constant,
    same_index,
)
from lamina.transforms.loops.invariant_code import hoist_out_of
from lamina.transforms.loops.subset_hoisting import accumulates_into
from lamina.transforms.loops.trips import guard, makes_a_trip

MayAlias = Callable[[ir.Value, ir.Value | None], bool]
#: A read, and the write that stores the same elements back, if there is one.
_Hoistable = tuple[vector.TransferRead, vector.TransferWrite | None]


@define_pass("hoist-redundant-vector-transfers")
def hoist_all_transfers(root: ir.Op, *, verify_non_zero_trip: bool = False) -> None:
    """Move invariant reads of buffers, and pairs of a read and a write, out of loops."""
    hoist_buffer_transfers([root], guards=not verify_non_zero_trip)


def hoist_buffer_transfers(roots: Sequence[ir.Op], *, guards: bool = True) -> None:
    """Hoist invariant transfer reads of buffers, and their matching writes, out of loops.

    Without `guards`, a loop that may have no iterations is skipped rather than put under an
    `scf.if`.
    """

    @cache
    def aliasing() -> MayAlias:
        return ProgramAliasing(roots[0].outermost()).snapshot()

    for loop in _loops(roots):
        hoist_out_of(loop)
        reads = [op for op in loop.regions[0].entry.ops if _is_invariant_read(op, loop)]
        found = [each for read in reads if (each := _hoistable(read, loop, aliasing()))]
        if found and not makes_a_trip(loop):
            if not guards:
                continue
            guard(loop)
        for read, write in found:
            ir.move_before(read, loop)
            if write:
                loop = _carry(loop, read, write)


def _loops(roots: Sequence[ir.Op]) -> list[CountedLoop]:
    ops = dict.fromkeys(op for root in roots for op in root.walk_inner_first())
    return [op for op in ops if isinstance(op, CountedLoop)]


def _is_invariant_read(op: ir.Op, loop: CountedLoop) -> bool:
    is_read = isinstance(op, vector.TransferRead) and ir.is_memref(op.base.type)
    return is_read and not any(map(loop.defines, op.operands))


def _accesses(loop: ir.Op) -> Iterator[tuple[ir.Op, Effect]]:
    """Yield each memory effect in a loop, other than allocations, with the op that has it.

    An unregistered op is assumed to touch only the buffers among its operands.
    """
    for op in loop.walk():
        if isinstance(op, vector.Print | cf.Assert):
            continue
        effects = op.effects() if isinstance(op, OpDef) else None
        if effects is None:
            effects = [Effect(READ | WRITE, v) for v in op.operands if ir.is_memref(v.type)]
            effects += [] if isinstance(op, UnregisteredOp) else [Effect(READ | WRITE)]
        for effect in effects:
            if effect.access & ~(ALLOCATE | Access.STACK):
                yield op, effect


def _hoistable(read: ir.Op, loop: CountedLoop, may_alias: MayAlias) -> _Hoistable | None:
    assert isinstance(read, vector.TransferRead)
    conflicts = [
        (op, access)
        for op, (access, value) in _accesses(loop)
        if op is not read and not (value and ir.is_tensor(value.type))
        if may_alias(read.base, value if value and ir.is_memref(value.type) else None)
        if not (value and Access.FREE not in access and are_disjoint(read, read.base, op, value))
    ]
    if all(access == READ for _, access in conflicts):
        return read, None
    (write, _), *others = conflicts
    if others or not isinstance(write, vector.TransferWrite) or not _puts_back(read, write):
        return None
    positions = read.permutation_map.positions
    is_ordered = list(positions) == sorted(dim or 0 for dim in positions)
    return (read, write) if is_ordered or not _shows_idle_lanes(read, write) else None


def _puts_back(read: vector.TransferRead, write: vector.TransferWrite) -> bool:
    def form(op: vector.Transfer) -> object:
        return op.parent, op.base, op.permutation_map, op.mask, op.vector_type

    is_plain = read.vector_type.element_type is read.base_type.element_type
    is_same = form(read) == form(write) and all(map(same_index, read.indices, write.indices))
    return is_same and read.is_before(write) and (is_plain or read.is_unconditional)


def _overhangs(read: vector.TransferRead) -> list[bool]:
    """Return, for each dimension of the vector, whether it may pass the end of the buffer."""
    pairs = zip(read.permutation_map.positions, read.in_bounds, strict=True)
    return [dim is not None and not flag and not stays_inside(read, dim) for dim, flag in pairs]


def _shows_idle_lanes(read: vector.TransferRead, write: vector.TransferWrite) -> bool:
    """Whether the body may observe masked-off or out-of-bounds lanes.

    Such lanes are read as padding in each iteration, so a carried vector must reset them.
    """
    has_idle_lanes = read.mask is not None or any(_overhangs(read))
    return has_idle_lanes and not accumulates_into(read.result, write.value)


def _active_lanes(b: ir.Builder, read: vector.TransferRead) -> ir.Value:
    masks, bounds = [read.mask] if read.mask else [], []
    dims = zip(read.permutation_map.positions, _overhangs(read), strict=True)
    for dim, overhangs in dims:
        if dim is not None and overhangs:
            end = as_value(b, size(b, read.base, dim))
            bounds.append(b(arith.SubI(end, read.indices[dim])))
        else:
            bounds.append(constant(b, 2**31 - 1))
    if any(_overhangs(read)):
        masks.append(b(vector.CreateMask(bounds, read.mask_type)))
    return masks[0] if len(masks) == 1 else b(arith.AndI(*masks))


def _extend(loop: CountedLoop, first: ir.Value, following: ir.Value) -> CountedLoop:
    """Add a loop-carried value that starts as `first` and is updated to `following`."""
    loop = loop.with_extra_values([first.type], [first])
    exit = loop.regions[0].entry.terminator
    assert isinstance(exit, RegionExit)
    exit.set_forwarded([*exit.forwarded, following])
    return loop


def _carry(
    loop: CountedLoop, read: vector.TransferRead, write: vector.TransferWrite
) -> CountedLoop:
    following = write.value
    if _shows_idle_lanes(read, write):
        b = ir.Builder.before(loop)
        active, padding = _active_lanes(b, read), b(vector.Broadcast(read.padding, following.type))
        following = ir.Builder.before(write)(arith.Select(active, following, padding))
    loop = _extend(loop, read.result, following)
    ir.replace_uses(read.result, loop.iter_args[-1], lambda use: use.op is not loop)
    ir.move_after(write, loop)
    write.update(value=loop.results[-1], indices=read.indices)
    return loop


@define_pass("hoist-redundant-vector-broadcasts")
def hoist_broadcasts(root: ir.Op) -> None:
    """If a loop extracts part of a carried vector and yields a broadcast, carry only that part."""
    for loop in _loops([root]):
        hoist_out_of(loop)
        found = [pair for at in range(len(loop.inits)) if (pair := _round_trip(loop, at))]
        if found and not makes_a_trip(loop):
            guard(loop)
        for at, extract, broadcast in found:
            first = ir.Builder.before(loop).clone(extract, {extract.source: loop.inits[at]})
            loop = _extend(loop, first.result, broadcast.source)
            replace(extract, loop.iter_args[-1])
            last = ir.Builder.after(loop)(vector.Broadcast(loop.results[-1], loop.inits[at].type))
            ir.replace_uses(loop.results[at], last)
        if found:
            stop_carrying(loop, [at for at, _, _ in found])
        for broadcast in {broadcast for _, _, broadcast in found if not broadcast.is_used}:
            ir.edit.erase(broadcast)


def _round_trip(loop: CountedLoop, at: int) -> tuple[int, vector.Extract, vector.Broadcast] | None:
    carried, broadcast = loop.iter_args[at], loop.yielded[at].op
    if not carried.has_one_use or not isinstance(broadcast, vector.Broadcast):
        return None
    (extract,) = carried.users
    if not isinstance(extract, vector.Extract) or extract.result.type is not broadcast.source.type:
        return None
    return None if any(map(loop.defines, extract.operands[1:])) else (at, extract, broadcast)
