"""Passes that hoist allocations, promote them to the stack, and move frees earlier."""

import math
from collections.abc import Callable
from functools import cache
from itertools import takewhile

from lamina import ir
from lamina.analysis.aliasing import own_access, viewed, views_of
from lamina.analysis.dominance import Dominance, acyclic_blocks, dominator_tree
from lamina.dialects import func, memref
from lamina.rewrite import define_pass, replace
from lamina.spec import READ, WRITE, LoopLike, RegionBranch
from lamina.transforms.memory.free.origins import MANUAL


def is_confined(buffer: ir.Value) -> bool:
    """Return whether a buffer is only viewed, read and written: not passed on, stored or freed."""
    pending = [buffer]
    while pending:
        value = pending.pop()
        for user in value.users:
            if user.results and viewed(user.results[0]) is value:
                pending.append(user.results[0])
            elif not isinstance(user, memref.Dim | memref.Rank):
                access = own_access(user, value)
                is_shape_only = user.dialect == "linalg"
                if access & ~(READ | WRITE) or not (access or is_shape_only):
                    return False
    return True


def _hoist_while(op: memref.Alloc | memref.Alloca, may_leave: Callable[[ir.Op], bool]) -> None:
    while (
        (holder := op.parent_op) and may_leave(holder) and not any(map(holder.defines, op.operands))
    ):
        ir.move_before(op, holder)


@define_pass("buffer-loop-hoisting", on=func.Func)
def hoist_out_of_loops(function: func.Func) -> None:
    """Hoist out of sequential loops the allocations that no iteration passes on or frees."""
    for op in function.walk():
        if isinstance(op, memref.Alloc | memref.Alloca) and is_confined(op.memref):
            _hoist_while(
                op, lambda holder: isinstance(holder, LoopLike) and isinstance(holder, RegionBranch)
            )


def _cycle_test() -> Callable[[ir.Block], bool]:
    """Return a predicate for whether a block may lie on a control-flow cycle.

    The predicate caches its answers, so it is valid only until a branch changes.
    """
    acyclic = cache(acyclic_blocks)
    return lambda block: block not in acyclic(block.region)


@define_pass("buffer-hoisting", on=func.Func)
def hoist_out_of_branches(function: func.Func) -> None:
    """Hoist each allocation that a branch passes on, until it dominates the merge point."""
    passed_on = [
        op
        for op in function.collect(memref.Alloc)
        if not is_confined(op.memref)
        and not any(isinstance(u, memref.Dealloc) for u in op.memref.users)
    ]
    for op in passed_on:
        _hoist_while(
            op, lambda holder: isinstance(holder, RegionBranch) and not isinstance(holder, LoopLike)
        )
    dominance, may_repeat, moves = Dominance(function), _cycle_test(), []
    parents: dict[ir.Block, ir.Block] = {}
    for region in dict.fromkeys(op.block.region for op in passed_on):
        parents |= {
            child: block for block, children in dominator_tree(region).items() for child in children
        }
    for op in passed_on:
        merges = [target for user in op.memref.users for target in user.successors]
        block = op.block
        while not all(
            dominance.block_dominates(block, t) for t in merges if t.parent is block.parent
        ):
            parent = parents.get(block)
            if parent is None or may_repeat(block) or may_repeat(parent):
                break
            if not all(dominance.is_available(value, parent.terminator) for value in op.operands):
                break
            block = parent
        moves += [(op, block.terminator)] * (block is not op.block)
    for op, anchor in moves:
        ir.move_before(op, anchor)


@define_pass("promote-buffers-to-stack", on=func.Func)
def promote_to_stack(
    function: func.Func,
    *,
    max_alloc_size_in_bytes: int = 1024,
    max_rank_of_allocated_memref: int = 1,
) -> None:
    """Put on the stack each small buffer that is neither passed on nor freed, and not in a loop."""
    may_repeat = _cycle_test()
    for op in function.collect(memref.Alloc):
        type = op.type
        if type.is_static:
            is_small = (
                math.prod(type.shape) * _bits(type.element_type) <= 8 * max_alloc_size_in_bytes
            )
        else:  # A buffer that holds a shape.
            are_ranks = all(isinstance(size.op, memref.Rank) for size in op.dynamic_sizes)
            is_small = are_ranks and type.rank <= max_rank_of_allocated_memref
        holders = takewhile(lambda holder: holder is not function, op.ancestors())
        blocks = [inner.block for inner in (op, *holders)]
        repeats = op.enclosing(LoopLike) or any(map(may_repeat, blocks))
        if is_small and not repeats and MANUAL not in op.attrs and is_confined(op.memref):
            replace(op, memref.Alloca.create(op.operands, op.result_types, op.attrs))


@define_pass("optimize-allocation-liveness", on=func.Func)
def free_early(function: func.Func) -> None:
    """Move each memref.dealloc to just after the last use of its buffer, where all are known."""
    for free in list(function.collect(memref.Dealloc)):
        alloc = free.memref.op
        if not isinstance(alloc, memref.Alloc) or alloc.parent is not free.block:
            continue
        uses = [(x, user) for x in views_of(free.memref) for user in x.users if user is not free]
        places = [free.block.ancestor_of(user) for _, user in uses]
        if all(places) and all(_is_over_at_once(*use) for use in uses):
            last: ir.Op = alloc
            for place in filter(None, places):
                last = place if last.is_before(place) else last
            if last.is_before(free):
                ir.move_after(free, last)


def _is_over_at_once(buffer: ir.Value, user: ir.Op) -> bool:
    """Return whether an op is done with a buffer once it has run, apart from a result view."""
    if any(x.dialect in ("async", "gpu") for x in (user, *user.ancestors())):
        return False
    access, is_view = own_access(user, buffer), user.results and viewed(user.results[0]) is buffer
    is_plain = access and not access & ~(READ | WRITE) and not isinstance(user, memref.DmaStart)
    return bool(is_view or is_plain or user.dialect == "linalg" or isinstance(user, memref.Dim))


def _bits(type: ir.Type) -> float:
    if isinstance(type, ir.VectorType):
        return math.inf if type.is_scalable else type.element_count * _bits(type.element_type)
    is_number = isinstance(type, ir.IntegralType | ir.FloatType | ir.ComplexType)
    return max(8, ir.bit_width(type)) if is_number else math.inf
