"""The threading pass, which imports the rest only for a program that has parallel loops."""

from lamina import ir
from lamina.dialects import scf
from lamina.dialects.llvm.attributes import may_stream
from lamina.rewrite import define_pass
from lamina.spec import FunctionLike
from lamina.targets.abi import MAX_THREADS


@define_pass("convert-parallel-loops-to-threads")
def convert_parallel_loops(root: ir.Op, *, threads: int = 2) -> None:
    """Run each outermost scf.forall and scf.parallel with enough work on the thread pool."""
    if not 1 <= threads <= MAX_THREADS:
        raise ir.Error(f"threads must be from 1 to {MAX_THREADS}, not {threads}")
    loops = [op for op in root.walk() if isinstance(op, scf.Forall | scf.Parallel)]
    # Other threads are not in streaming mode, and do not share this thread's ZA array.
    loops = [loop for loop in loops if not may_stream(loop.enclosing(FunctionLike))]
    if loops and threads > 1:
        from lamina.lowering.threads.regions import share_loops

        share_loops(root, loops, threads)
