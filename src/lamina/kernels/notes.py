"""What `lamina explain` and a profile say about each kernel."""

from collections.abc import Sequence

from lamina import ir
from lamina.dialects import linalg
from lamina.ir.location import file_position
from lamina.kernels.geometry import is_contraction, reductions_of
from lamina.kernels.kernel import Kernel
from lamina.transforms.linalg.fusion import only_moves_data
from lamina.transforms.memory.reasons import KERNEL_NOTE, explained


def title(op: linalg.Structured) -> str:
    """Name the kind of an op and the sizes of its loops, as in "product 64x32x128"."""
    if is_contraction(op):
        has_windows = any(len(x.dims) > 1 for map in op.indexing_maps for x in map.results)
        kind = "convolution" if has_windows else "product"
    elif reductions_of(op):
        kind = "reduction"
    else:
        kind = "fill" if isinstance(op, linalg.Fill) else "copy" if only_moves_data(op) else "map"
    return f"{kind} {'x'.join(map(ir.size_text, op.static_loop_sizes))}".strip()


def note_scalar(op: linalg.Structured, reason: str) -> None:
    op.loc = explained(op.loc, f"{KERNEL_NOTE}{title(op)}: scalar loops, because {reason}")


def ops_on_lines(ops: Sequence[ir.Op]) -> str:
    lines = lines_of(ops)
    return f"the ops on line{'s' * (',' in lines)} {lines}" if lines else "its ops"


def lines_of(ops: Sequence[ir.Op | None]) -> str:
    lines = {at.line for op in ops if op and (at := file_position(op.loc))}
    return ", ".join(map(str, sorted(lines)))


def fusions(kernel: Kernel) -> str:
    """Return a clause for `lamina explain` that lists the source lines in the kernel."""
    parts = {
        "the fill on line": lines_of(kernel.fills),
        "the op on line": lines_of([kernel.epilogue]),
    }
    body = lines_of(
        [inner for op in (kernel.op, kernel.epilogue) if op for inner in op.body.entry.ops[:-1]]
    )
    fused = " and ".join(f"{words} {line}" for words, line in parts.items() if line)
    return f"; fused with {fused}" * bool(fused) + f"; computes lines {body}" * ("," in body)
