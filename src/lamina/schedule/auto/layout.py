"""Gives tensors the layouts that suit the vectors, and carries them from op to op.

A contraction wants its column loop innermost in its result, so it may compute a transpose of that.
Ops that follow take on the layout where they can, and the transposes that undo it cancel or fold
into the next contraction. A network that was written channels first thus runs channels last.
"""

from collections.abc import Sequence

from lamina import ir
from lamina.dialects import linalg, tensor
from lamina.dialects._shaped.extents import ranked
from lamina.kernels.geometry import (
    footprint,
    has_vector_body,
    is_contraction,
    is_transposition,
    may_reorder_sum,
    reductions_of,
    row_loop,
    row_loops,
    sizes_of,
    writes_each_element,
)
from lamina.rewrite import replace
from lamina.schedule.auto.attention import is_laid_out
from lamina.schedule.auto.costs import choices
from lamina.spec import LoopLike, constant_of
from lamina.targets.machine import Machine
from lamina.transforms.linalg.fusion import elementwise_producer, fuse_producer, only_moves_data
from lamina.transforms.weights.constants import is_weight

#: An input with less than this share of the largest one's elements does not decide the layout.
_MINOR_SHARE = 0.25


def _transposed(b: ir.Builder, value: ir.Value, order: Sequence[int]) -> ir.Value:
    sizes, maker = tensor.sizes(b, value), value.op
    blank = b(tensor.Empty.build([sizes[dim] for dim in order], ir.element_type(value.type)))
    if isinstance(maker, tensor.Empty | linalg.Fill):
        return b(linalg.Fill.build(maker.value, blank)) if isinstance(maker, linalg.Fill) else blank
    return b(linalg.Transpose.build(value, blank, order))


def _restored(b: ir.Builder, value: ir.Value, order: Sequence[int], type: ir.Type) -> ir.Value:
    back = _transposed(b, value, [order.index(dim) for dim in range(len(order))])
    return back if back.type is type else b(tensor.Cast(back, type))


def _with_last(op: linalg.Structured, loop: int, operands: Sequence[int]) -> None:
    """Transpose some operands so that `loop` indexes their last dimension."""
    b, values, maps, orders = ir.Builder.before(op), list(op.operands), list(op.indexing_maps), {}
    for index in operands:
        last = maps[index].positions.index(loop)
        order = orders[index] = sorted(range(len(maps[index].results)), key=lambda dim: dim == last)
        values[index] = _transposed(b, values[index], order)
        maps[index] = maps[index].with_results(maps[index].results[dim] for dim in order)
    inputs, outputs = values[: len(op.inputs)], values[len(op.inputs) :]
    new = b.insert(
        linalg.Generic.build(
            inputs, outputs, maps, op.iterator_types, lambda b, x: b.clone_body(op.body.entry, x)
        )
    )
    parts = zip(op.destination_span, new.results, op.result_types, strict=True)
    results = [_restored(b, x, orders[i], type) if i in orders else x for i, x, type in parts]
    replace(op, results)


def _absorb_transposes(op: linalg.Structured) -> linalg.Structured:
    index = 0
    while index < len(op.inputs):
        producer = elementwise_producer(op, index)
        if producer and is_transposition(producer):
            replace(op, fused := fuse_producer(op, index))
            op = fused
        else:
            index += 1
    return op


def hoistable(op: linalg.Structured) -> list[bool]:
    """Return for each input whether it is a weight or is defined outside the enclosing loop."""
    loop = op.enclosing(LoopLike)
    return [is_weight(x) or (loop is not None and not loop.defines(x)) for x in op.inputs]


def _lay_out_contraction(op: linalg.Structured, machine: Machine) -> None:
    op = _absorb_transposes(op)
    if best := min(choices(op, machine, hoistable(op)), default=None):
        column, maps = best.column_loop, op.indexing_maps
        # The result and the scales of quantized weights are not packed, so they must be contiguous
        # along the lanes.
        along = (n for n in range(2, len(maps)) if column in maps[n].positions)
        if turned := [n for n in along if row_loop(op, n) != column]:
            _with_last(op, column, turned)
    elif not op.indexing_maps[0].is_projected_permutation(allow_zeros=True) and not op.inputs[2:]:
        _lay_out_channels(op, machine.lanes(ir.element_type(op.outputs[0].type)))


def _lay_out_channels(op: linalg.Structured, lanes: int) -> None:
    """Put a depthwise convolution's channels innermost, unless its rows already fill vectors."""
    sizes, maps, column = sizes_of(op), op.indexing_maps, row_loop(op, 2)
    shared = (loop for loop in maps[2].positions if all(loop in map.positions for map in maps))
    channel = max(
        (loop for loop in shared if loop is not None), key=sizes.__getitem__, default=None
    )
    if channel is None or column is None or 2 * sizes[channel] < lanes:
        return
    is_strided = ranked(op.inputs[0]).shape[-1] >= 2 * sizes[column] - 1
    if (
        column != channel
        and column in row_loops(op, 0)
        and not is_strided
        and sizes[column] >= lanes
    ):
        return
    if turned := [index for index in range(3) if row_loop(op, index) != channel]:
        _with_last(op, channel, turned)


def _major_inputs(op: linalg.Structured) -> list[int]:
    largest = max(footprint(op, index) for index in range(len(op.operands)))
    return [
        index for index in range(len(op.inputs)) if footprint(op, index) >= _MINOR_SHARE * largest
    ]


def _follow_inputs(op: linalg.Structured) -> None:
    """Fuse the transposes of an op's inputs into it, and give its outputs the inputs' layout.

    Raise `ir.Refusal`, which keeps the transposes, unless the large inputs agree on a layout.
    """
    if is_transposition(op) or only_moves_data(op):
        _absorb_transposes(op)
        return
    op = _absorb_transposes(op)
    leads = {row_loop(op, index) for index in _major_inputs(op)}
    if len(leads) != 1 or (lead := leads.pop()) is None:
        raise ir.Refusal("the inputs have different layouts")
    if lead not in reductions_of(op) and lead != row_loop(op, len(op.inputs)):
        if not all(isinstance(output.op, tensor.Empty | linalg.Fill) for output in op.outputs):
            raise ir.Refusal("an output would have to be transposed too")
        _with_last(op, lead, op.destination_span)


def _turn_ordered_reduction(op: linalg.Structured, lanes: int) -> None:
    """Transpose the inputs of an ordered reduction, such as argmax, to vectorize across outputs."""
    major, column = _major_inputs(op), row_loop(op, len(op.inputs))
    if column is not None and sizes_of(op)[column] >= lanes and has_vector_body(op):
        across = [
            i
            for i in major
            if row_loop(op, i) in reductions_of(op) and column in op.indexing_maps[i].positions
        ]
        if across:
            _with_last(op, column, across)


def _pad_in_source_layout(op: tensor.Pad) -> None:
    turn, padding = op.source.op, op.padding_value
    if not isinstance(turn, linalg.Transpose) or not is_transposition(turn) or padding is None:
        return
    b = ir.Builder.before(op)
    order = [turn.permutation.index(dim) for dim in range(ranked(op.source).rank)]
    padding = b.clone(padding.op).results[0] if padding.op and constant_of(padding) else padding
    low, high = ([amounts[dim] for dim in order] for amounts in (op.low, op.high))
    padded = b(tensor.Pad.build(turn.input, low, high, padding))
    replace(op, _restored(b, padded, order, op.result.type))


def _makes_complex(op: linalg.Structured) -> bool:
    """Whether the op makes complex numbers from real ones.

    A transpose should stay before such an op, since only transposes of real numbers are vectorized.
    """
    old, new = ({type(ir.element_type(x.type)) for x in side} for side in (op.inputs, op.outputs))
    return ir.ComplexType in new - old


def assign_layouts(root: ir.Op, machine: Machine, strict_order: bool) -> None:
    for op in root.walk():
        if op.is_erased or is_laid_out(op):
            continue
        if isinstance(op, tensor.Pad):
            _pad_in_source_layout(op)
        elif isinstance(op, linalg.Structured) and op.results and writes_each_element(op):
            with ir.Attempt():
                if is_contraction(op):
                    _lay_out_contraction(op, machine)
                elif any(is_transposition(x.op) for x in op.inputs) and not _makes_complex(op):
                    _follow_inputs(op)
    for op in root.collect(linalg.Structured):
        is_ordered = (
            reductions_of(op) and not is_contraction(op) and not may_reorder_sum(op, strict_order)
        )
        if is_ordered and op.results and writes_each_element(op) and not is_laid_out(op):
            _turn_ordered_reduction(op, machine.lanes(ir.F32))
