"""The passes of the automatic schedule for CPUs: one on tensors, and one on buffers."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext

from lamina import ir
from lamina.analysis.aliasing import is_only_read
from lamina.dialects import bufferization, func, linalg
from lamina.kernels.cpu.nests import emit_chain, emit_kernel
from lamina.kernels.geometry import footprint, has_vector_body, is_contraction, is_transposition
from lamina.kernels.kernel import Kernel
from lamina.kernels.notes import note_scalar
from lamina.lowering.instrument.timing import timed
from lamina.lowering.vector.lengths import changes_length
from lamina.rewrite import CANONICAL, RuleSet, apply_greedily, define_pass
from lamina.schedule.auto.attention import fuse_attention, is_laid_out
from lamina.schedule.auto.grouping import FROM_TENSORS, IN_WRITTEN_ORDER, find_kernels
from lamina.schedule.auto.layout import assign_layouts
from lamina.schedule.auto.narrow_types import prepare_narrow_contractions, split_complex_products
from lamina.schedule.auto.planning import plan_chain, plan_kernel
from lamina.schedule.auto.requests import keeping_requests
from lamina.schedule.auto.tiles import Settings
from lamina.targets.machine import Machine
from lamina.transforms.cleanup.canonicalize import canonicalize
from lamina.transforms.linalg import counters, simplification
from lamina.transforms.linalg.fusion import Policy, adds_no_work, fuse_all, only_moves_data
from lamina.transforms.loops.invariant_code import hoist_invariant_code
from lamina.transforms.memory.empty_tensors import unshare_destinations


def _checked(machine: Machine) -> Machine:
    if min(machine[:3]) <= 0:
        raise ir.Error("the numbers that describe a machine must be positive")
    return machine


@define_pass("auto-schedule", on=func.Func)
def schedule(
    function: func.Func,
    *,
    vector_bits: int = 256,
    vector_registers: int = 16,
    l2_bytes: int = 512 * 1024,
    strict_order: bool = False,
    scalable: bool = False,
    features: tuple[str, ...] = (),
) -> None:
    """Fuse linalg ops on tensors, and choose the layouts that suit a processor's vectors."""
    machine = _checked(Machine(vector_bits, vector_registers, l2_bytes, scalable, features))

    def lay_out() -> None:
        if not machine.sme:  # SME's outer products take their inputs as they are.
            prepare_narrow_contractions(function, machine)
        if not strict_order and not machine.sme:
            fuse_attention(function, machine)
        assign_layouts(function, machine, strict_order)

    with keeping_requests(function):
        if not strict_order:
            split_complex_products(function)
        fuse_tensor_ops(function, _fusion_pays, lay_out)


def fuse_tensor_ops(
    function: func.Func, pays: Policy, lay_out: Callable[[], None] = lambda: None
) -> None:
    """Fuse ops on tensors, and prepare them for bufferization. `lay_out` runs after the fusion."""
    if not any(op.results for op in function.collect(linalg.Structured)):
        return
    _pin_written_buffers(function)
    apply_greedily(function, RuleSet(counters.RULES, simplification.RULES, CANONICAL))
    fuse_all(function, pays)
    lay_out()
    canonicalize(function)
    hoist_invariant_code(function)
    simplification.fill_constant_destinations(function)
    unshare_destinations(function)
    simplification.compute_into_pads(function)
    for op in function.collect(linalg.Structured):
        if op.results:
            ir.set_attr(op, FROM_TENSORS, ir.UNIT)


def _pin_written_buffers(function: func.Func) -> None:
    """Mark each `to_buffer` whose result may be written as exclusive.

    The op is otherwise pure, so it could be hoisted or merged, and its users would share writes.
    """
    for op in function.collect(bufferization.ToBuffer):
        is_round_trip = isinstance(op.tensor.op, bufferization.ToTensor)
        if not (op.read_only or is_round_trip or is_only_read(op.buffer)):
            ir.set_attr(op, op.EXCLUSIVE, ir.UNIT)


def _fusion_pays(consumer: linalg.Structured, operand: int, producer: linalg.Structured) -> bool:
    if is_contraction(consumer):
        # Fuse only a change of layout, which packing absorbs. Anything more would slow the kernel.
        return only_moves_data(producer) and not isinstance(producer, linalg.Fill)
    if only_moves_data(consumer) and only_moves_data(producer):
        return True
    is_large = footprint(consumer, operand) > 1024
    if is_large and (is_transposition(producer) or is_transposition(consumer)):
        return False  # Layout assignment decides whether the transpose stays a separate op.
    return has_vector_body(consumer) == has_vector_body(producer) and adds_no_work(
        consumer, operand, producer
    )


@define_pass("auto-vectorize", on=func.Func)
def vectorize(
    function: func.Func,
    *,
    vector_bits: int = 256,
    vector_registers: int = 16,
    l2_bytes: int = 512 * 1024,
    threads: int = 1,
    strict_order: bool = False,
    profile: bool = False,
    scalable: bool = False,
    features: tuple[str, ...] = (),
) -> None:
    """Block, pack, vectorize and spread over threads the linalg ops on buffers.

    With `scalable`, the vectors are `vscale` times as long as `vector-bits`. `profile` marks
    each kernel for `time-kernels`, which must follow.
    """
    scalable = scalable and not changes_length(function)
    machine = _checked(Machine(vector_bits, vector_registers, l2_bytes, scalable, features))
    settings = Settings(machine, max(1, threads), strict_order, profile)
    for chain in find_kernels(function):
        own = settings._replace(threads=1) if is_laid_out(chain[0].op) else settings
        if IN_WRITTEN_ORDER in chain[0].op.attrs:
            own = own._replace(strict_order=True)
        if len(chain) == 1 or not _run_chain(chain, own):
            for kernel in chain:
                _run_kernel(kernel, own)


def _timed(kernels: Sequence[Kernel], settings: Settings) -> AbstractContextManager[None]:
    ops = [op for kernel in kernels for op in (kernel.op, kernel.epilogue) if op]
    return timed(ops) if settings.profile else nullcontext()


def _run_chain(chain: Sequence[Kernel], settings: Settings) -> bool:
    with ir.Attempt() as attempt, _timed(chain, settings):
        emit_chain(chain, plan_chain(chain, settings))
    return attempt.refusal is None


def _run_kernel(kernel: Kernel, settings: Settings) -> None:
    """Plan and emit a kernel. On refusal, retry it unfused, or else leave it to scalar loops."""
    with ir.Attempt() as attempt, _timed([kernel], settings):
        emit_kernel(kernel, plan_kernel(kernel, settings))
    if attempt.refusal and kernel.epilogue is None:
        note_scalar(kernel.op, attempt.refusal.message)
    for part in kernel.unfused() if attempt.refusal else ():
        _run_kernel(part, settings)
