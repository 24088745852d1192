"""Dividing a kernel's work among threads: each gets one stretch of one parallel loop."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

from lamina import ir
from lamina.build.loops import WORTHWHILE
from lamina.dialects import affine, linalg, scf, vector
from lamina.dialects.vector.base import Dim
from lamina.schedule.geometry import is_contraction, sizes_of
from lamina.spec import Index
from lamina.transforms.linalg.iteration import Span
from lamina.transforms.linalg.register_tiling import Spans

d0, d1 = ir.affine_dims(2)
#: The scalar ops that a thread must get, to be worth waking. A contraction's count an eighth.
_LEAST_WORK = 100_000
#: How much longer than an even share a thread's may be, before a later loop is preferred.
_UNEVENNESS = 1.1


class Share(NamedTuple):
    """A loop that may be divided, at multiples of a step."""

    loop: int
    step: int
    is_scalable: bool = False


def _work(op: linalg.Structured) -> float:
    costs = (20 if inner.dialect == "math" else 1 for inner in op.body.entry.ops)
    per_point = 1 / 8 if is_contraction(op) else sum(costs) + len(op.operands)
    return math.prod(sizes_of(op)) * per_point


def thread_count(op: linalg.Structured, shares: Sequence[Share], threads: int) -> int:
    sizes = sizes_of(op)
    most_steps = max((-(-sizes[loop] // step) for loop, step, _ in shares), default=1)
    return max(1, min(threads, most_steps, int(_work(op) // _LEAST_WORK)))


def share_out(
    b: ir.Builder,
    op: linalg.Structured,
    extents: Sequence[Index],
    shares: Sequence[Share],
    threads: int,
    run: Callable[[ir.Builder, Spans, Index], None],
) -> str:
    """`run` also gets the number of its thread. The earlier of `shares` are preferred.

    Gives words for what was done, to follow others.
    """
    sizes, count = sizes_of(op), thread_count(op, shares, threads)
    if count == 1:
        run(b, {}, 0)
        return ""

    def unevenness(share: Share) -> float:
        size = sizes[share.loop]
        return max(_UNEVENNESS, -(-size // (share.step * count)) * share.step * count / size)

    loop, step, is_scalable = min(shares, key=unevenness)
    unit = vector.extent(b, Dim(step, is_scalable))
    length = affine.apply(b, d0.ceildiv(d1 * count) * d1, extents[loop], unit)
    forall = b.insert(scf.Forall.build([(0, count, 1)]))
    if ir.DYNAMIC not in op.static_loop_sizes:  # Otherwise the work may turn out small.
        ir.set_attr(forall, WORTHWHILE, ir.UNIT)
    end = ir.Builder.at_end(forall.body.entry).insert(scf.InParallel.implicit())
    b, (thread,) = ir.Builder.before(end), forall.induction_vars
    start = affine.apply(b, d0 * d1, thread, length)
    stop = affine.minimum(b, [d0, d1], affine.apply(b, d0 + d1, start, length), extents[loop])
    run(b, {loop: Span(start, stop)}, thread)
    return f"; loop {loop} on {count} threads"
