"""Emits the parallel loop that gives each thread its chunk of a kernel."""

from collections.abc import Callable, Sequence

from lamina import ir
from lamina.build.loops import WORTHWHILE
from lamina.dialects import affine, scf, vector
from lamina.kernels.cpu.iteration import Chunk, Chunks
from lamina.kernels.plans import Partition
from lamina.spec import Index

d0, d1 = ir.affine_dims(2)


def on_threads(
    b: ir.Builder,
    partition: Partition | None,
    extents: Sequence[Index],
    run: Callable[[ir.Builder, Chunks, Index], None],
) -> None:
    """Emit an `scf.forall` over the partition's threads, or plain code if there is no partition.

    `run` emits the work of one thread, given its chunk and its thread number.
    """
    if partition is None:
        run(b, {}, 0)
        return
    loop, step, count = partition
    length = affine.apply(b, d0.ceildiv(d1 * count) * d1, extents[loop], vector.extent(b, step))
    forall = b.insert(scf.Forall.build([(0, count, 1)]))
    if all(isinstance(extent, int) for extent in extents):  # Otherwise the work may turn out small.
        ir.set_attr(forall, WORTHWHILE, ir.UNIT)
    end = ir.Builder.at_end(forall.body.entry).insert(scf.InParallel.implicit())
    b, (thread,) = ir.Builder.before(end), forall.induction_vars
    start = affine.apply(b, d0 * d1, thread, length)
    stop = affine.minimum(b, [d0, d1], affine.apply(b, d0 + d1, start, length), extents[loop])
    run(b, {loop: Chunk(start, stop)}, thread)
