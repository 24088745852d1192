"""Lowers `memref.realloc` and `bufferization.clone` to allocations and copies."""

from lamina import ir
from lamina.build.loops import Values, choose
from lamina.dialects import arith, bufferization, memref
from lamina.rewrite import define_pass, replace
from lamina.spec import as_value
from lamina.transforms.memory import buffers
from lamina.transforms.memory.conditional_frees import lower_deallocations
from lamina.transforms.memory.reasons import reason_of


def _reallocate(op: memref.Realloc, frees_source: bool) -> Values:
    b, source, type = ir.Builder.before(op), op.source, op.result.type
    old_size, (size,) = memref.size(b, source, 0), op.result_sizes

    def grow(b: ir.Builder) -> Values:
        reason = "a 'memref.realloc' needs more room"
        new = buffers.allocate(b, type, [size], reason, op.alignment)
        buffers.copy(b, source, b(memref.SubView.build(new, [0], [old_size])), reason)
        if frees_source:
            b.insert(memref.Dealloc(source))
        return [new]

    def shrink(b: ir.Builder) -> Values:
        return [b(memref.ReinterpretCast.build(source, 0, [size], [1], type))]

    if isinstance(old_size, int) and isinstance(size, int):
        return grow(b) if old_size < size else shrink(b)
    return choose(b, b(arith.CmpI("ult", as_value(b, old_size), as_value(b, size))), grow, shrink)


@define_pass("expand-realloc")
def expand_realloc(root: ir.Op, *, emit_deallocs: bool = True) -> None:
    """Rewrite each memref.realloc as a new buffer and a copy if it grows, or else as a view."""
    for op in root.collect(memref.Realloc):
        replace(op, _reallocate(op, emit_deallocs))


@define_pass("convert-bufferization-to-memref")
def convert_to_memref(root: ir.Op) -> None:
    """Rewrite bufferization.clone and bufferization.dealloc as memref ops."""
    lower_deallocations(root)
    for op in root.collect(bufferization.Clone):
        reason = reason_of(op) or "a 'bufferization.clone' asks for it"
        replace(op, buffers.duplicate(ir.Builder.before(op), op.input, op.output.type, reason))
