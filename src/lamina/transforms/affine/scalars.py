"""Keeping elements in registers: forwarding stores, and moving accesses out of loops."""

from collections.abc import Iterator, Sequence

from lamina import ir
from lamina.analysis.effects import has_no_effects
from lamina.dialects import affine, memref, ub
from lamina.ir.affine_linear import linear_form
from lamina.ranges.accesses import Subscripts
from lamina.ranges.dependences import Dependences, MayAlias
from lamina.rewrite import replace
from lamina.spec import FunctionLike, LoopLike, RegionBranch, Terminator
from lamina.transforms.affine.nests import application, guard
from lamina.transforms.loops.invariant_code import hoist_out_of

Read = affine.Load | affine.VectorLoad
Write = affine.Store | affine.VectorStore
#: How many ops a search may visit from one access. The limit keeps the total time linear.
_MAX_DISTANCE = 400


def _value(op: Read | Write) -> ir.Value:
    return (op.results or op.operands)[0]


def _is_same(first: Read | Write, second: ir.Op) -> bool:
    if not isinstance(second, Read | Write) or first.memref is not second.memref:
        return False
    indices = Subscripts()
    pairs = zip(*(indices.results(op.subscripts) for op in (first, second)), strict=True)
    return _value(first).type is _value(second).type and not any(
        linear_form(x - y) for x, y in pairs
    )


def _may_touch(
    op: ir.Op, holder: ir.Op, access: Read | Write, may_alias: MayAlias, as_write: bool
) -> bool:
    """Whether an op may write (with `as_write`) or else read an element that `access` touches.

    `holder` is the access itself, or an op that encloses it.
    """
    if has_no_effects(op) or isinstance(op, Read if as_write else Write):
        return False
    if isinstance(op, Read | Write) and not may_alias(op.memref, access.memref):
        return False
    found = Dependences([*dict.fromkeys([op, holder])], may_alias)
    own = next(each for each in found.references if each.op is access)
    others = (x for x in found.references if op.contains(x.op) and x.op is not access)
    # An op that Lamina does not know may read as well as write.
    relevant = (x for x in others if x.is_write == as_write or (x.box is None and not as_write))
    return any(
        found.may_conflict(other, own)
        and (other.buffer is not None or may_alias(access.memref, None))
        for other in relevant
    )


def _earlier(load: Read, may_alias: MayAlias) -> Iterator[ir.Op]:
    """Return the ops that run before a load, latest first, until one may change its element."""
    holder: ir.Op = load
    op = load.prev
    for _ in range(_MAX_DISTANCE):
        if op is not None:
            yield op
            if _may_touch(op, holder, load, may_alias, as_write=True):
                return
            op = op.prev
            continue
        outer = holder.parent_op
        if not isinstance(outer, RegionBranch | LoopLike) or not holder.block.is_entry:
            return
        is_repeated = isinstance(outer, LoopLike) or not all(
            x.has_one_block for x in outer.regions if x.blocks
        )
        if is_repeated and _may_touch(outer, outer, load, may_alias, as_write=True):
            return
        holder, op = outer, outer.prev


def _is_overwritten(store: Write, may_alias: MayAlias) -> bool:
    op = store.next
    for _ in range(_MAX_DISTANCE):
        if op is None or isinstance(op, Terminator):
            return False
        if isinstance(op, Write) and _is_same(store, op):
            return True
        if _may_touch(op, store, store, may_alias, as_write=False):
            return False
        op = op.next
    return False


def replace_scalars(root: ir.Op, may_alias: MayAlias) -> None:
    """Forward stores and loads to later loads, and erase the stores that nothing then reads."""
    for load in root.walk():
        if isinstance(load, Read):
            source = next((op for op in _earlier(load, may_alias) if _is_same(load, op)), None)
            if isinstance(source, Read | Write):
                replace(load, _value(source))
    for store in root.walk():
        if isinstance(store, Write) and _is_overwritten(store, may_alias):
            ir.edit.erase(store)
    for alloc in root.collect(memref.AllocLike) if isinstance(root, FunctionLike) else ():
        buffer = alloc.results[0]
        users = [*dict.fromkeys(buffer.users)]
        if all(
            isinstance(x, memref.Dealloc) or (isinstance(x, Write) and x.value is not buffer)
            for x in users
        ):
            for op in (*users, alloc):
                ir.edit.erase(op)


def _invariant_accesses(loop: affine.For) -> list[list[Read | Write]]:
    groups: list[list[Read | Write]] = []
    for op in loop.body.entry.ops:
        if isinstance(op, Read | Write) and not any(map(loop.defines, (op.memref, *op.indices))):
            same = next((group for group in groups if _is_same(op, group[0])), None)
            groups.append([op]) if same is None else same.append(op)
    return groups


def _is_private(group: Sequence[ir.Op], found: Dependences) -> bool:
    """Whether no other access in the loop conflicts with a group of accesses to one element."""
    own = max((x for x in found.references if x.op in group), key=lambda x: x.is_write)
    others = (x for x in found.references if x.op not in group and (own.is_write or x.is_write))
    return not any(found.may_conflict(own, other) for other in others)


def hoist_accesses(loop: affine.For, may_alias: MayAlias) -> affine.For:
    """Keep each element at an invariant address in a register: load it before, store it after."""
    found = Dependences([loop], may_alias)
    groups = [group for group in _invariant_accesses(loop) if _is_private(group, found)]
    if groups:
        guard(loop)
    for group in groups:
        first, stores = group[0], [op for op in group if isinstance(op, Write)]
        b, type = ir.Builder(loop.block, loop, first.loc), _value(first).type
        if isinstance(first, Read):
            current = b.clone(first).results[0]
        else:
            current = b(ub.Poison(result=type))
        if stores:
            loop = loop.with_extra_values([type], [current])
            current = loop.iter_args[-1]
            ir.Builder.after(loop).clone(stores[-1], {stores[-1].value: loop.results[-1]})
        for op in group:
            current = op.value if isinstance(op, Write) else current
            replace(op, [current] * len(op.results))
        if stores:
            end = loop.body.entry.terminator
            ir.edit.set_operands(end, [*end.operands, current])
    return loop


def _producer(load: affine.Load, loop: affine.For, found: Dependences) -> affine.Store | None:
    """Return the store whose value from the previous iteration a load reads, if there is one."""
    indices, ops = found.indices, loop.body.entry.ops
    earlier = loop.induction_var, indices.expr(loop.induction_var) - loop.step
    same_trip = "{} = {}".format(*(found.names(x, loop.induction_vars)[0] for x in "xy"))
    own = {each.op: each for each in found.references}
    for store in ops:
        if not isinstance(store, affine.Store) or store.memref is not load.memref:
            continue
        pairs = [*zip(*(indices.results(op.subscripts) for op in (store, load)), strict=True)]
        used = {indices.values[dim] for pair in pairs for expr in pair for dim in expr.dims}
        if any(map(loop.defines, (used | {load.memref}) - {loop.induction_var})):
            continue
        if any(linear_form(indices.substituted(x, *earlier) - y) for x, y in pairs):
            continue
        writes = [each for each in found.references if each.is_write]
        between = [(x, own[store]) for x in writes if store.is_before(x.op)]
        between += [(x, own[load]) for x in writes if x.op.is_before(load)]
        if not any(found.may_conflict(*pair, same_trip) for pair in between):
            return store
    return None


def carry_stores(loop: affine.For, may_alias: MayAlias) -> affine.For:
    """Carry in a register each element that one iteration stores and the next one loads."""
    found, ops = Dependences([loop], may_alias), loop.body.entry.ops
    indices, (lower, _) = found.indices, loop.applications
    if any(op.regions for op in ops) or len(starts := indices.results(lower)) != 1:
        return loop
    loads = [op for op in ops if isinstance(op, affine.Load)]
    pairs = [(load, store) for load in loads if (store := _producer(load, loop, found))]
    if pairs:
        guard(loop)
    places = [
        [
            indices.substituted(x, loop.induction_var, starts[0])
            for x in indices.results(load.subscripts)
        ]
        for load, _ in pairs
    ]
    for (load, store), place in zip(pairs, [application(indices, x) for x in places], strict=True):
        start = ir.Builder(loop.block, loop, load.loc)(
            affine.Load(load.memref, place.operands, place.map)
        )
        loop = loop.with_extra_values([start.type], [start])
        end = loop.body.entry.terminator
        ir.edit.set_operands(end, [*end.operands, store.value])
        replace(load, loop.iter_args[-1])
    return loop


def hoist_invariant_code(loop: affine.For, may_alias: MayAlias) -> None:
    """Hoist the loop-invariant pure ops, loads and stores out of a loop."""
    hoist_out_of(loop)
    found = Dependences([loop], may_alias)
    steady = [
        op
        for group in _invariant_accesses(loop)
        if all(isinstance(op, Read) for op in group)
        or (len(group) == 1 and not loop.defines(_value(group[0])))
        if _is_private(group, found)
        for op in group
    ]
    if steady:
        guard(loop)
    for op in steady:
        ir.move_before(op, loop)
    hoist_out_of(loop)
