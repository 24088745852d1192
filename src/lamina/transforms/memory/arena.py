"""Packs a function's temporary buffers into one allocation, the arena.

Buffers whose live ranges do not overlap may share bytes.
"""

from collections.abc import Iterator, Mapping, Sequence
from itertools import takewhile
from typing import NamedTuple

from lamina import ir
from lamina.dialects import func, memref
from lamina.ir.types import bytes_in_memory
from lamina.rewrite import define_pass, replace
from lamina.spec import LoopLike, RegionBranch, constant
from lamina.transforms.memory import buffers

ALIGNMENT = 64
ARENA_REASON = "it is the arena of the function's temporaries"
#: A larger buffer stays out of the arena unless every call allocates it, so that a call which never
#: needs the buffer cannot run out of memory because of it.
_MAX_CONDITIONAL_BYTES = 2**26


class Life(NamedTuple):
    """A buffer and its live range. `span` holds positions in a walk over the function's ops."""

    alloc: memref.Alloc
    free: memref.Dealloc
    size: int
    span: range


def element_bytes(type: ir.Type) -> int | None:
    is_number = isinstance(type, ir.IntegralType | ir.FloatType | ir.ComplexType)
    return bytes_in_memory(type) if is_number else None


def size_in_bytes(type: ir.MemRefType) -> int | None:
    """Return the size of a buffer, or None unless it is static, row-major and holds numbers."""
    element = element_bytes(type.element_type)
    return type.element_count * element if element and type.is_static and not type.layout else None


def _is_always_made(op: memref.Alloc, holders: Sequence[ir.Op]) -> bool:
    regions = [holder for holder in holders if holder is not op]
    is_entered = all(inner.block.is_entry for inner in (op, *regions))
    return is_entered and all(isinstance(x, LoopLike) and x.trip_count for x in regions)


def lives(function: func.Func) -> Iterator[Life]:
    """Yield the live range of each buffer that may go in the arena.

    Such a buffer has a static size, is freed in the block that allocates it, and is outside any
    parallel loop.
    """
    order = {op: number for number, op in enumerate(function.walk())}
    for op in function.collect(memref.Alloc):
        size, users = size_in_bytes(op.type), op.memref.users
        frees = [user for user in users if isinstance(user, memref.Dealloc)]
        if not size or op.type.memory_space or (op.alignment or 1) > ALIGNMENT:
            continue
        if len(frees) != 1 or frees[0].parent is not op.parent:
            continue
        holders = [*takewhile(lambda holder: holder is not function, op.ancestors())]
        if size > _MAX_CONDITIONAL_BYTES and not _is_always_made(op, holders):
            continue
        firsts = [op.block.ancestor_of(user) for user in users]
        if all(isinstance(holder, RegionBranch) for holder in holders):
            start = min(order[first] for first in firsts if first)
            yield Life(
                op, frees[0], -(-size // ALIGNMENT) * ALIGNMENT, range(start, order[frees[0]] + 1)
            )


def lay_out(all_lives: Sequence[Life]) -> dict[Life, int]:
    """Assign each buffer an offset in the arena, by best fit and with the largest buffer first."""
    neighbours: dict[Life, list[Life]] = {life: [] for life in all_lives}
    active: list[Life] = []
    for life in sorted(all_lives, key=lambda life: life.span.start):
        active = [other for other in active if life.span.start in other.span]
        for other in active:
            neighbours[other].append(life)
        neighbours[life] += active
        active.append(life)
    offsets: dict[Life, int] = {}
    for life in sorted(all_lives, key=lambda life: -life.size):
        end, gaps = 0, []
        for start, size in sorted((offsets[o], o.size) for o in neighbours[life] if o in offsets):
            if start - end >= life.size:
                gaps.append((start - end, end))
            end = max(end, start + size)
        offsets[life] = min(gaps)[1] if gaps else end
    return offsets


#: Layout is quadratic in the number of buffers that are live together, so any buffers beyond this
#: many keep their own allocations.
_MAX_BUFFERS = 2000


def arena_layout(function: func.Func) -> dict[Life, int]:
    """Return the offset of each buffer that goes in the function's arena."""
    found = list(lives(function))[:_MAX_BUFFERS]
    is_one_allocation = len(found) == 1 and found[0].alloc.parent is function.body.entry
    return {} if is_one_allocation else lay_out(found)


def arena_size(offsets: Mapping[Life, int]) -> int:
    return max((offset + life.size for life, offset in offsets.items()), default=0)


@define_pass("buffer-arena")
def share_arenas(root: ir.Op) -> None:
    """Give a function's static temporaries one allocation. Run it once their frees are placed."""
    # An async task may still use a buffer after its free, which only releases one reference.
    if not any(op.dialect == "async" for op in root.outermost().walk()):
        for function in root.collect(func.Func):
            share_arena(function)


def share_arena(function: func.Func) -> None:
    if not (offsets := arena_layout(function)):
        return
    size = arena_size(offsets)
    b = ir.Builder.at_start(function.body.entry)
    arena = buffers.allocate(b, ir.MemRefType((size,), ir.I8), [size], ARENA_REASON, ALIGNMENT)
    for life, offset in offsets.items():
        ir.edit.erase(life.free)
        b = ir.Builder.before(life.alloc)
        replace(life.alloc, memref.View(arena, constant(b, offset), (), life.alloc.type))
    for exit in function.returns:
        ir.Builder.before(exit).insert(memref.Dealloc(arena))
