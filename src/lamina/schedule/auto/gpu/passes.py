"""The two passes of the GPU schedule: one before bufferization and one after, as for CPUs."""

from lamina import ir
from lamina.analysis.aliasing import Aliasing
from lamina.dialects import func, linalg, scf
from lamina.kernels.geometry import is_plain_contraction, may_reorder_sum, reductions_of
from lamina.kernels.gpu.contraction import emit_contraction
from lamina.kernels.gpu.points import alone
from lamina.kernels.gpu.pointwise import emit_pointwise
from lamina.kernels.gpu.reduction import emit_reduction
from lamina.kernels.kernel import Kernel
from lamina.lowering.loops.scf_to_cf import SEQUENTIAL
from lamina.rewrite import convert, define_pass
from lamina.schedule.auto.gpu.placement import place_buffers
from lamina.schedule.auto.gpu.planning import plan_contraction, plan_reduction
from lamina.schedule.auto.gpu.selection import adopt_copies, device_ops, overlaps
from lamina.schedule.auto.grouping import find_kernels
from lamina.schedule.auto.passes import fuse_tensor_ops
from lamina.schedule.auto.requests import requested_tile
from lamina.transforms.cleanup.canonicalize import canonicalize
from lamina.transforms.cleanup.cse import cse
from lamina.transforms.linalg.fusion import adds_no_work, only_moves_data

#: Devices limit a kernel's buffers, and the bytes of their descriptors.
_MAX_BUFFERS = 24


def _fusion_pays(consumer: linalg.Structured, operand: int, producer: linalg.Structured) -> bool:
    if len({*consumer.operands, *producer.inputs}) > _MAX_BUFFERS:
        return False
    if is_plain_contraction(consumer):
        return only_moves_data(producer) and not isinstance(producer, linalg.Fill)
    return adds_no_work(consumer, operand, producer)


@define_pass("auto-schedule-gpu", on=func.Func)
def schedule(function: func.Func) -> None:
    """Fuse linalg ops on tensors, so that a GPU needs fewer kernels."""
    if op := next(filter(requested_tile, function.walk()), None):
        raise op.error("has a register tile from the script, which only a CPU kernel can use")
    fuse_tensor_ops(function, _fusion_pays)


def _emit(kernel: Kernel, *, is_plain: bool, in_order: bool, strict_order: bool) -> None:
    op = kernel.op
    b = ir.Builder.before(kernel.epilogue or op)
    b.loc = op.loc
    may_share = is_plain and reductions_of(op) and may_reorder_sum(op, strict_order)
    if may_share and (tiling := plan_contraction(op)):
        emit_contraction(b, kernel, tiling)
    elif may_share and (sharing := plan_reduction(op)):
        emit_reduction(b, kernel, sharing)
    else:
        emit_pointwise(b, kernel, in_order=in_order)
    for part in filter(None, (op, kernel.epilogue, *kernel.fills)):
        ir.edit.erase(part)


@define_pass("auto-map-to-gpu", on=func.Func)
def map_to_gpu(
    function: func.Func, *, device_buffers: bool = True, strict_order: bool = False
) -> None:
    """Rewrite the linalg ops on buffers as gpu.launch ops, and keep their buffers on the device.

    Without `device-buffers`, the kernels use the host's buffers, so nothing is left to free.
    """
    # Async tasks could overwrite each other's results when they copy whole buffers back.
    if not device_ops(function) or any(op.dialect == "async" for op in function.walk()):
        return
    # Threads could do the same, so parallel loops around device ops become sequential.
    holders = {outer for op in device_ops(function) for outer in op.ancestors()}
    convert(
        function,
        SEQUENTIAL,
        is_illegal=lambda op: isinstance(op, scf.Forall | scf.Parallel) and op in holders,
    )
    adopt_copies(function)
    if device_buffers:
        place_buffers(function)
        cse(function)
    aliasing = Aliasing(function)
    ordered = {op: any(overlaps(op, aliasing)) for op in device_ops(function)}
    fused = [kernel for chain in find_kernels(function) for kernel in chain if kernel.op in ordered]
    for kernel in fused:
        for part in filter(None, (kernel.op, kernel.epilogue, *kernel.fills)):
            ordered.pop(part, None)
        _emit(kernel, is_plain=True, in_order=False, strict_order=strict_order)
    for op, in_order in ordered.items():
        _emit(alone(op), is_plain=False, in_order=in_order, strict_order=strict_order)
    canonicalize(function)
    cse(function)
