"""Contractions of narrow numbers: where each input is widened, and dot-product instructions.

Weights stay narrow in memory and are widened in registers. Another input is widened beforehand,
if each of its elements is used often enough to pay for that.
"""

import math
from collections.abc import Sequence
from functools import partial, reduce

from lamina import ir
from lamina.build import shapes
from lamina.build.functions import imag, make_complex, real
from lamina.build.scope import at, emit, here
from lamina.build.tensors import Scalar, Shape, Tensor, compute, pointwise, structured
from lamina.dialects import arith, linalg, tensor
from lamina.dialects import complex as complex_ops
from lamina.dialects._shaped.extents import ranked
from lamina.ir.types import bytes_in_memory
from lamina.kernels.dots import Dot
from lamina.kernels.geometry import (
    ContractionLoops,
    footprint,
    has_vector_body,
    is_contraction,
    is_plain_contraction,
    reductions_of,
    sizes_of,
)
from lamina.rewrite import replace
from lamina.targets.instructions import DotInstruction, dot_instructions
from lamina.targets.machine import Machine
from lamina.transforms.linalg.fusion import elementwise_producer, fuse_producer
from lamina.transforms.linalg.vectorization import summed_factors
from lamina.transforms.weights.constants import is_weight

#: An element that is in this many products is worth widening once.
_MIN_REUSE = 16
#: A smaller contraction is not worth the further kernels.
_MIN_WORK = 2**15
_CASTS = arith.ExtF, arith.ExtSI, arith.ExtUI, arith.SIToFP, arith.UIToFP


def _reuse(op: linalg.Structured, operand: int) -> int:
    return math.prod(sizes_of(op)[n] for n in ContractionLoops.of(op).own[1 - operand])


def _bytes(op: linalg.Structured, operand: int) -> int:
    return footprint(op, operand) * bytes_in_memory(ir.element_type(op.operands[operand].type))


def _from_weights(value: ir.Value) -> bool:
    op = value.op
    if isinstance(op, linalg.Structured) and op.inputs and not reductions_of(op):
        return _from_weights(op.inputs[max(range(len(op.inputs)), key=partial(footprint, op))])
    is_reshape = isinstance(op, tensor.CollapseShape | tensor.ExpandShape)
    return _from_weights(op.operands[0]) if op and is_reshape else is_weight(value)


def _replaced(op: linalg.Structured, new: linalg.Generic) -> linalg.Structured:
    replace(op, new)
    return new


def _split_reductions(op: linalg.Structured, operand: int) -> linalg.Structured:
    """Read an input from before its `collapse_shape`, with a reduction loop for each dimension."""
    merge, loops = op.inputs[operand].op, ir.affine_dims(len(op.iterator_types))
    assert isinstance(merge, tensor.CollapseShape)
    source, count = ranked(merge.operands[0]), len(loops)
    splits: dict[int | None, tuple[Shape, list[ir.AffineExpr]]] = {}
    for loop, group in zip(op.indexing_maps[operand].positions, merge.groups, strict=True):
        if len(group) > 1:
            if loop not in reductions_of(op) or not source.is_static:
                raise ir.Refusal("the groups are not along the sum")
            added = [ir.AffineDim(count + n) for n in range(len(group) - 1)]
            splits[loop], count = (
                ([source.shape[n] for n in group], [loops[loop], *added]),
                count + len(added),
            )
    inputs, maps = [], []
    for value, map in zip(op.operands, op.indexing_maps, strict=True):
        if not map.is_projected_permutation(allow_zeros=True):
            raise ir.Refusal("an input has windows")
        x = Tensor(value)
        dims = zip(map.positions, x.shape, map.results, strict=True)
        parts = [splits.get(loop, ([size], [expr])) for loop, size, expr in dims]
        is_own = value is merge.results[0]
        shape = [size for sizes, _ in parts for size in sizes]
        inputs.append(merge.operands[0] if is_own else shapes.reshape(x, shape).value)
        maps.append(ir.AffineMap.of(count, [expr for _, exprs in parts for expr in exprs]))
    kinds = [*op.iterator_types, *["reduction"] * (count - len(loops))]
    body = lambda b, x: b.clone_body(op.body.entry, x)  # noqa: E731
    return _replaced(op, linalg.Generic.build(inputs[:-1], inputs[-1:], maps, kinds, body))


def _fuse_decoding(op: linalg.Structured, operand: int) -> linalg.Structured:
    """Fuse into the contraction the op that decodes an input from narrow numbers and scales."""
    value = op.inputs[operand]
    is_merged = isinstance(value.op, tensor.CollapseShape)
    producer = value.op.operands[0].op if value.op and is_merged else value.op
    if not isinstance(producer, linalg.Structured) or not producer.inputs:
        raise ir.Refusal("the input is not decoded")
    sizes = [_bytes(producer, n) for n in range(len(producer.operands))]
    is_costly = any(inner.dialect == "math" for inner in producer.body.entry.ops)
    if sum(sizes[:-1]) > 0.7 * sizes[-1] or is_costly or not has_vector_body(producer):
        raise ir.Refusal("decoding would save no memory")
    if not _from_weights(value) and _reuse(op, operand) >= _MIN_REUSE:
        raise ir.Refusal("the input is better decoded once")
    if is_merged:
        op = _split_reductions(op, operand)
    if elementwise_producer(op, operand) is None:
        raise ir.Refusal("the input is not decoded")
    count, op = len(op.inputs), _replaced(op, fuse_producer(op, operand))
    added = range(operand, operand + 1 + len(op.inputs) - count)
    other, main = (
        next(n for n in range(len(op.inputs)) if n not in added),
        max(added, key=partial(footprint, op)),
    )
    order = [*dict.fromkeys([other, main, *range(len(op.operands))])]

    def body(b: ir.Builder, elements: Sequence[ir.Value]) -> list[ir.Value]:
        return b.clone_body(op.body.entry, [elements[order.index(n)] for n in range(len(order))])

    inputs, maps = [op.operands[n] for n in order[:-1]], [op.indexing_maps[n] for n in order]
    new = _replaced(op, linalg.Generic.build(inputs, op.outputs, maps, op.iterator_types, body))
    if not is_contraction(new) or not maps[1].is_projected_permutation(allow_zeros=True):
        raise ir.Refusal("the result would not be a contraction")
    return new


def _casts(op: linalg.Structured, operand: int) -> list[ir.Op]:
    """Return the ops that widen an input's element, before anything else is done with it."""
    value, found = op.body.entry.arguments[operand], list[ir.Op]()
    while value.has_one_use and isinstance(user := value.users[0], _CASTS):
        found.append(user)
        value = user.results[0]
    return found


def _widen_first(op: linalg.Structured, operand: int) -> linalg.Structured:
    casts, operands = _casts(op, operand), [*op.operands]

    def widened(x: Scalar) -> Scalar:
        for cast in casts:
            x = Tensor(here().clone(cast, {cast.operands[0]: x.value}).results[0])
        return x

    def body(b: ir.Builder, elements: Sequence[ir.Value]) -> list[ir.Value]:
        mapping = dict(zip(op.body.entry.arguments, elements, strict=True))
        mapping[casts[-1].results[0]] = elements[operand]
        for inner in (inner for inner in op.body.entry.ops[:-1] if inner not in casts):
            b.clone(inner, mapping)
        return [mapping[value] for value in op.body.entry.terminator.operands]

    operands[operand] = pointwise(widened, Tensor(operands[operand])).value
    maps, kinds = op.indexing_maps, op.iterator_types
    return _replaced(op, linalg.Generic.build(operands[:-1], op.outputs, maps, kinds, body))


def _words(x: Tensor, dim: int, group: int, field: ir.Type) -> Tensor:
    """Put each group of adjacent elements along a dimension into one integer."""
    bits, size, none = ir.bit_width(field), x.shape[dim], [0] * x.rank
    x = shapes.pad(x, none, shapes.replaced(none, dim, -size % group))
    loops, unsigned = ir.affine_dims(x.rank), ir.IntegerType(bits, "u")

    def word(*elements: Scalar) -> Scalar:
        fields = (e.to(field).to(unsigned).to(ir.IntegerType(bits * group)) for e in elements)
        return reduce(lambda low, high: low | high, (f << n * bits for n, f in enumerate(fields)))

    reads = ([*loops[:dim], loops[dim] * group + n, *loops[dim + 1 :]] for n in range(group))
    return compute(
        shapes.replaced(x.shape, dim, x.shape[dim] // group), word, *((x, at) for at in reads)
    )


def _use_dot(op: linalg.Structured, instructions: Sequence[DotInstruction]) -> bool:
    casts, sizes = [_casts(op, operand) for operand in (0, 1)], op.static_loop_sizes
    are_integers = all(len(x) == 1 and isinstance(x[0], arith.ExtSI | arith.ExtUI) for x in casts)
    if not are_integers or ir.element_type(op.outputs[0].type) is not ir.I32:
        return False
    if {*(summed_factors(op) or ())} != {x[0].results[0] for x in casts}:
        return False
    signs = [isinstance(x[0], arith.ExtSI) for x in casts]
    bits = [ir.bit_width(x[0].operands[0].type) for x in casts]
    row = next((row for row in instructions if all(map(row.holds, bits, signs))), None)
    maps = op.indexing_maps[:2]
    summed = [
        loop
        for loop in reductions_of(op)
        if all(m.positions.count(loop) == sum(loop in x.dims for x in m.results) == 1 for m in maps)
    ]
    loop = max(summed, key=sizes.__getitem__, default=None)
    if row is None or loop is None or sizes[loop] < row.group or not {*bits} <= {8, 16}:
        return False
    inputs = []
    for operand, value in enumerate(op.inputs):
        stays_narrow = is_weight(value) or _reuse(op, operand) < _MIN_REUSE
        x = Tensor(value, ir.IntegerType(bits[operand], "" if signs[operand] else "u"))
        field = x.dtype if stays_narrow else ir.IntegerType(row.factor_bits)
        signs[operand] = signs[operand] if stays_narrow else row.is_signed
        inputs.append(_words(x, maps[operand].positions.index(loop), row.group, field).value)
    body = Dot(row, signs).body
    replace(op, linalg.Generic.build(inputs, op.outputs, op.indexing_maps, op.iterator_types, body))
    return True


def _split_complex(op: linalg.Structured) -> None:
    """Compute a complex contraction as four real ones."""
    (x, y, start), maps = map(Tensor, op.operands), [map.results for map in op.indexing_maps]
    a, b, c, d = real(x), imag(x), real(y), imag(y)

    def add(total: Tensor, left: Tensor, right: Tensor) -> Tensor:
        inputs, count = [(left, maps[0]), (right, maps[1])], len(op.iterator_types)
        step = lambda x, y, total: total + x * y  # noqa: E731
        return structured(step, inputs, [(total, maps[2])], count, reductions_of(op))[0]

    parts = add(add(real(start), a, c), -b, d), add(add(imag(start), a, d), b, c)
    value = make_complex(*parts).value
    replace(op, emit(tensor.Cast(value, op.results[0].type)))


def _is_complex_product(op: linalg.Structured) -> bool:
    *ops, end = op.body.entry.ops
    if [*map(type, ops)] != [complex_ops.Mul, complex_ops.Add] or len(op.inputs) != 2:
        return False
    x, y, total = op.body.entry.arguments
    wanted = {x, y}, {total, ops[0].results[0]}, {ops[1].results[0]}
    return bool(reductions_of(op)) and tuple({*each.operands} for each in (*ops, end)) == wanted


def split_complex_products(root: ir.Op) -> None:
    for op in root.collect(linalg.Structured):
        if (
            len(op.results) == 1
            and _is_complex_product(op)
            and math.prod(sizes_of(op)) >= _MIN_WORK
        ):
            with at(ir.Builder.before(op)):
                _split_complex(op)


def prepare_narrow_contractions(root: ir.Op, machine: Machine) -> None:
    for op in root.collect(linalg.Structured):
        if not op.results or not is_plain_contraction(op) or math.prod(sizes_of(op)) < _MIN_WORK:
            continue
        if not all(map(ir.is_tensor, op.operand_types)):
            continue
        for operand in 1, 0, 1:  # Input 1 is tried twice, for weights also packed in bytes.
            if operand or len(op.inputs) == 2:
                with ir.Attempt(), at(ir.Builder.before(op)):
                    op = _fuse_decoding(op, operand)
        with at(ir.Builder.before(op)):
            if len(op.inputs) == 2 and _use_dot(op, dot_instructions(machine)):
                continue
        for operand in 0, 1:
            is_reused = _reuse(op, operand) >= _MIN_REUSE and not _from_weights(op.inputs[operand])
            if is_reused and _casts(op, operand) and not op.inputs[2:] * operand:
                with at(ir.Builder.before(op)):
                    op = _widen_first(op, operand)
