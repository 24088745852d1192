"""`auto-schedule-loops`. The scheduler and isl are loaded only for a program that has a nest."""

from lamina import ir
from lamina.build.loops import FINAL_LOOP
from lamina.dialects import affine, func, memref, scf
from lamina.rewrite import define_pass

#: A nest with fewer trips, or with more ops or levels, is not worth the time that scheduling takes.
_MIN_TRIPS, _MAX_OPS, _MAX_DEPTH = 2048, 600, 10
#: What a trip count that is not static is taken to be.
_ASSUMED_TRIPS = 4096
Loop = affine.For | scf.For


def _is_worthwhile(loop: Loop) -> bool:
    """Whether a nest is worth scheduling.

    The walk stops at the size limits, so that a very deep nest costs only linear time.
    """
    ops, most, deepest = list[tuple[ir.Op, int, int]]([(loop, 0, 1)]), 0, 0
    for op, depth, trips in ops:  # The list is also the worklist.
        if isinstance(op, Loop):
            depth, trips = (
                depth + 1,
                trips * (_ASSUMED_TRIPS if op.trip_count is None else op.trip_count),
            )
            most, deepest = max(most, trips), max(deepest, depth)
        ops += ((inner, depth, trips) for inner in op.children())
        if len(ops) > _MAX_OPS or depth > _MAX_DEPTH or FINAL_LOOP in op.attrs:
            return False
    if isinstance(loop, scf.For) and deepest == 1:  # LLVM does as well with these.
        return False
    return most >= _MIN_TRIPS and any(isinstance(op, affine.Store | memref.Store) for op, *_ in ops)


def _nests(op: ir.Op) -> list[Loop]:
    """Return the outermost loops in an op, skipping those in GPU launches or parallel loops."""
    inner = (x for x in op.children() if isinstance(x, Loop | scf.If | scf.While | affine.If))
    return [loop for x in inner for loop in ([x] if isinstance(x, Loop) else _nests(x))]


@define_pass("auto-schedule-loops", on=func.Func)
def schedule_loops(function: func.Func, *, vector_bits: int = 256, threads: int = 1) -> None:
    """Interchange, jam, vectorize and spread over threads the loop nests with affine subscripts.

    Each element's operations keep their order and their rounding.
    """
    if any(_is_worthwhile(op) for op in function.walk() if isinstance(op, Loop)):
        from lamina.schedule.loops.nests import schedule_nests

        schedule_nests(function, _nests, _is_worthwhile, vector_bits, threads)
