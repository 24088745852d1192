"""The schedule that a program gets when it brings none: one pass on tensors, and one on buffers."""

from collections.abc import Callable
from functools import partial

from lamina import ir
from lamina.analysis.aliasing import is_only_read
from lamina.dialects import bufferization, func, linalg
from lamina.lowering.vector_lengths import changes_length
from lamina.rewrite import CANONICAL, RuleSet, apply_greedily, define_pass
from lamina.schedule.geometry import footprint, is_contraction
from lamina.schedule.kernels import FROM_TENSORS, find_kernels
from lamina.schedule.layout import assign_layouts, is_transposition
from lamina.schedule.machine import Machine
from lamina.schedule.nests import emit_chain, emit_kernel
from lamina.schedule.tiles import Settings
from lamina.transforms.cleanup.canonicalize import canonicalize
from lamina.transforms.linalg import simplification
from lamina.transforms.linalg.fusion import Policy, adds_no_work, fuse_all, only_moves_data
from lamina.transforms.linalg.register_tiling import has_vector_body
from lamina.transforms.loops.invariant_code import hoist_invariant_code
from lamina.transforms.memory.empty_tensors import unshare_destinations


def _machine(vector_bits: int, vector_registers: int, l2_bytes: int, scalable: bool) -> Machine:
    if min(vector_bits, vector_registers, l2_bytes) <= 0:
        raise ir.Error("the numbers that describe a machine must be positive")
    return Machine(vector_bits, vector_registers, l2_bytes, scalable)


@define_pass("auto-schedule", on=func.Func)
def schedule(
    function: func.Func,
    *,
    vector_bits: int = 256,
    vector_registers: int = 16,
    l2_bytes: int = 512 * 1024,
    strict_order: bool = False,
    scalable: bool = False,
) -> None:
    """Fuse linalg ops on tensors, and choose the layouts that suit a processor's vectors."""
    machine = _machine(vector_bits, vector_registers, l2_bytes, scalable)
    fuse_tensor_ops(function, _fusion_pays, lambda: assign_layouts(function, machine, strict_order))


def fuse_tensor_ops(
    function: func.Func, pays: Policy, lay_out: Callable[[], None] = lambda: None
) -> None:
    """Readies a function for bufferization. `lay_out` runs once the ops are fused."""
    if not any(op.results for op in function.collect(linalg.Structured)):
        return
    _pin_written_buffers(function)
    apply_greedily(function, RuleSet(simplification.RULES, CANONICAL))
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
    """A `to_buffer` is pure, but if it were moved or merged, one write would see another."""
    for op in function.collect(bufferization.ToBuffer):
        is_round_trip = isinstance(op.tensor.op, bufferization.ToTensor)
        if not (op.read_only or is_round_trip or is_only_read(op.buffer)):
            ir.set_attr(op, op.EXCLUSIVE, ir.UNIT)


def _fusion_pays(consumer: linalg.Structured, operand: int, producer: linalg.Structured) -> bool:
    if is_contraction(consumer):
        # Only a change of layout, which packing absorbs. More would spoil the kernel.
        return only_moves_data(producer) and not isinstance(producer, linalg.Fill)
    if only_moves_data(consumer) and only_moves_data(producer):
        return True
    is_large = footprint(consumer, operand) > 1024
    if is_large and (is_transposition(producer) or is_transposition(consumer)):
        return False  # Whether it stays a copy of its own is a question of layouts.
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
    scalable: bool = False,
) -> None:
    """Block, pack, vectorize and spread over threads the linalg ops on buffers.

    With `scalable`, the vectors are `vscale` times as long as `vector-bits`.
    """
    scalable = scalable and not changes_length(function)
    machine = _machine(vector_bits, vector_registers, l2_bytes, scalable)
    settings = Settings(machine, max(1, threads), strict_order)
    for chain in find_kernels(function):
        if len(chain) == 1 or not _succeeds(partial(emit_chain, chain, settings)):
            for kernel in chain:
                if not _succeeds(partial(emit_kernel, kernel, settings)):
                    for part in kernel.unfused():
                        _succeeds(partial(emit_kernel, part, settings))


def _succeeds(emit: Callable[[], None]) -> bool:
    """What cannot be scheduled runs as plain loops."""
    with ir.Attempt() as attempt:
        emit()
    return attempt.refusal is None
