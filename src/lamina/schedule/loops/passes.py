"""`auto-schedule-loops`. The scheduler and isl are loaded only for a program that has a nest."""

from math import prod

from lamina import ir
from lamina.build.loops import FINAL_LOOP
from lamina.dialects import affine, func, memref, scf
from lamina.rewrite import define_pass

#: A nest with fewer trips, or with more ops, is not worth the time that scheduling takes.
_MIN_TRIPS, _MAX_OPS = 2048, 600
#: What a trip count that is not static is taken to be.
_ASSUMED_TRIPS = 4096
Loop = affine.For | scf.For


def _is_worthwhile(loop: Loop) -> bool:
    ops = loop.walk()
    stores = [op for op in ops if isinstance(op, affine.Store | memref.Store)]
    loops = [op for op in ops if isinstance(op, Loop)]
    if not stores or len(ops) > _MAX_OPS or any(FINAL_LOOP in op.attrs for op in loops):
        return False
    if isinstance(loop, scf.For) and len(loops) == 1:  # LLVM does as well with these.
        return False

    def trips(inner: ir.Op) -> int:
        around = [x for x in loops if x.contains(inner)]
        return prod(_ASSUMED_TRIPS if x.trip_count is None else x.trip_count for x in around)

    return max(map(trips, loops)) >= _MIN_TRIPS


def _nests(op: ir.Op) -> list[Loop]:
    """Return the outermost loops in an op, but none on a device or among parallel trips."""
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
