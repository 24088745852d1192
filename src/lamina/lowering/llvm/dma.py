"""Lowers a DMA to a synchronous copy loop, so that waiting for it does nothing."""

from collections.abc import Sequence

from lamina import ir
from lamina.build.terms import Term
from lamina.dialects import arith, memref
from lamina.lowering.llvm import values
from lamina.lowering.llvm.types import pointer_type
from lamina.rewrite import Converter, Outcome, RuleSet
from lamina.spec import as_value

RULES = RuleSet()


def _advanced(buffer: ir.Value, indices: Sequence[ir.Value], steps: Term) -> list[ir.Value]:
    """Return the indices of the element that is `steps` past `indices` in row-major order."""
    b, moved = steps.b, list(indices)
    for dim in reversed(range(len(indices))):
        index = steps + Term(b, indices[dim])
        if dim:
            size = Term(b, as_value(b, memref.size(b, buffer, dim)))
            steps, index = index.apply(arith.DivSI, size), index.apply(arith.RemSI, size)
        moved[dim] = index.value
    return moved


@RULES.add(memref.DmaStart)
def _start(op: memref.DmaStart, rw: Converter) -> Outcome:
    source, target, count, _, striding = op.transfer
    if ir.element_type(source.memref.type) is not ir.element_type(target.memref.type):
        raise ir.Refusal("its buffers hold different types")
    spaces = [pointer_type(memref.type_of(end.memref)).address_space for end in (source, target)]

    def move(number: ir.Value, _: Sequence[ir.Value]) -> Sequence[ir.Value]:
        dense = apart = Term(rw, number).to(ir.INDEX)
        if striding:
            stride, run = (Term(rw, value) for value in striding)
            apart = dense.apply(arith.DivSI, run) * stride + dense.apply(arith.RemSI, run)
        # The stride applies to the slower memory, which is the one with the lower address space.
        read, written = (apart, dense) if spaces[0] <= spaces[1] else (dense, apart)
        element = rw(memref.Load(source.memref, _advanced(*source, read)))
        rw.insert(memref.Store(element, target.memref, _advanced(*target, written)))
        return ()

    values.loop(rw, rw.converted(count), move)
    return []


@RULES.add(memref.DmaWait)
def _wait(op: memref.DmaWait, rw: Converter) -> Outcome:
    return []
