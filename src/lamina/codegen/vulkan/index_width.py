"""Decides whether a shader can use 32-bit indices. Wider ones are slow, or unsupported.

Such a shader holds the low half of each index. That is enough for addresses, and for the ops whose
low bits depend only on those of their operands. Any other use needs an index that is known to fit.
"""

from lamina import ir
from lamina.dialects import arith, gpu, memref, scf, vector
from lamina.ranges.intervals import Interval, Intervals
from lamina.spec import Branch, constant_of
from lamina.targets.abi import MAX_THREADS_PER_BLOCK

_WORD = Interval.signed(32)
_NATURAL = Interval(0, _WORD.high)
_MODULAR = (
    *(arith.AddI, arith.SubI, arith.MulI, arith.AndI, arith.OrI, arith.XOrI, arith.Select),
    *(arith.IndexCast, arith.IndexCastUI, scf.Yield, scf.Condition, scf.While),
    *(memref.Load, memref.Store, memref.GenericAtomicRMW, memref.ReinterpretCast, memref.View),
    *(vector.Access, vector.Broadcast),
)
_UNSIGNED = arith.DivUI, arith.RemUI, arith.ShRUI
_SHIFTS = arith.ShLI, arith.ShRSI, arith.ShRUI


def _is_index(value: ir.Value) -> bool:
    return ir.element_type(value.type) is ir.INDEX


def _from_launch(kernel: gpu.Func, value: ir.Value) -> Interval | None:
    """Return the range that the launch guarantees for a value, by checking its indices and grid."""
    op = value.op
    if isinstance(op, gpu.ThreadId | gpu.BlockDim | gpu.BlockId | gpu.GridDim):
        is_block = isinstance(op, gpu.ThreadId | gpu.BlockDim)
        sizes = (
            (kernel.known_block_size or [MAX_THREADS_PER_BLOCK] * 3)
            if is_block
            else kernel.known_grid_size
        )
        return Interval(0, sizes[op.axis] if sizes else _WORD.high)
    if isinstance(op, gpu.SubgroupQuery):
        return Interval(0, MAX_THREADS_PER_BLOCK)
    if isinstance(op, memref.Dim):
        return _NATURAL
    is_parameter = value.type is ir.INDEX and value in kernel.parameters
    return _WORD if is_parameter or isinstance(op, memref.ExtractStridedMetadata) else None


def _fits(op: ir.Op, intervals: Intervals) -> bool:
    for value in (*op.operands, *op.results):
        element = ir.element_type(ir.element_type(value.type))
        if isinstance(element, ir.IntegerType) and element.bits > 32:
            return False
        if element is ir.INDEX and ir.is_memref(value.type):
            return False
    indices = {x: intervals[x] for x in (*op.operands, *op.results) if _is_index(x)}
    if isinstance(op, _MODULAR) or not indices or (op.results and constant_of(op.results[0])):
        return True
    if isinstance(op, Branch) and len(op.successors) == 1:
        return True
    if isinstance(op, _SHIFTS) and not indices[op.operands[1]].within(Interval(0, 31)):
        return False
    needed = op.operands[:3] if isinstance(op, scf.For) else op.operands
    limit = _NATURAL if isinstance(op, _UNSIGNED) else _WORD
    return isinstance(op, arith.ShLI) or all(
        indices[x].within(limit) for x in needed if x in indices
    )


def index_bits(kernel: gpu.Func) -> int:
    intervals = Intervals(lambda value: _from_launch(kernel, value))
    return 32 if all(_fits(op, intervals) for op in kernel.walk()) else 64
