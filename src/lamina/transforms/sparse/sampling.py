"""Fusions that save a sparse kernel work: transposes, and the sampling in S * (A @ B) (SDDMM)."""

from collections.abc import Sequence

from lamina import ir
from lamina.dialects import arith, linalg, tensor
from lamina.dialects.sparse_tensor import encoding_of
from lamina.rewrite import replace
from lamina.spec import constant
from lamina.transforms.linalg.fusion import fuse_producer
from lamina.transforms.linalg.vectorization import summed_factors
from lamina.transforms.sparse.body import Accumulation
from lamina.transforms.sparse.kernel import is_all_zeros, is_blank


def _sum_behind(value: ir.Value) -> tuple[linalg.Structured, Accumulation] | None:
    """Return the producer of a single-use tensor and its accumulation, if it sums from zero."""
    op = value.op
    if not isinstance(op, linalg.Structured) or len(op.results) != 1 or not value.has_one_use:
        return None
    block, init = op.body.entry, op.operands[-1]
    found = Accumulation.find(block.terminator.operands[0], block.arguments[-1])
    is_sum = found and isinstance(found.op, arith.AddF | arith.AddI)
    is_zero = is_all_zeros(init) or (is_blank(init) and encoding_of(init.type))
    is_plain = op.indexing_maps[-1].is_projected_permutation()
    return (op, found) if found and is_sum and is_zero and is_plain else None


def fuse_transposes(op: linalg.Structured) -> linalg.Structured:
    """Fuse the transposes of sparse inputs into a contraction, and return the resulting op.

    The op then reads each tensor as it is stored, and its plan converts the tensor only if that
    pays.
    """
    for index, value in enumerate(op.inputs if len(op.results) == 1 and summed_factors(op) else ()):
        if isinstance(turn := value.op, linalg.Transpose) and encoding_of(turn.input.type):
            with ir.Attempt():
                replace(op, fused := fuse_producer(op, index))
                op = fused
    return op


def fuse_sampling(op: linalg.Structured) -> None:
    """Fuse S * (A @ B), for a sparse S, into one op that sums only where S stores an entry."""
    block, maps = op.body.entry, op.indexing_maps
    if len(op.operands) != 3 or len(op.results) != 1 or not all(m.is_permutation for m in maps):
        return
    product = block.terminator.operands[0].op
    if not isinstance(product, arith.MulF | arith.MulI) or product is not block.first:
        return
    if set(product.operands) != set(block.arguments[:2]) or product.next is not block.last:
        return
    for sampled, sample in (0, 1), (1, 0):
        found = encoding_of(op.operand_types[sample]) and _sum_behind(op.operands[sampled])
        if found:
            _fuse(op, sampled, product, *found)
            return


def _fuse(
    op: linalg.Structured,
    sampled: int,
    product: ir.Op,
    producer: linalg.Structured,
    total: Accumulation,
) -> None:
    b, inverse, init = ir.Builder.before(op), op.indexing_maps[sampled].inverse(), op.operands[-1]
    assert inverse and isinstance(init.type, ir.TensorType)
    loops = inverse.compose(producer.indexing_maps[-1])
    own = [op.indexing_maps[operand].compose(loops) for operand in (1 - sampled, 2)]
    empty = b(tensor.Empty.build(tensor.sizes(b, init), init.type.element_type, init.type.encoding))
    zeros = b(linalg.Fill.build(constant(b, 0, init.type.element_type), empty))

    def body(b: ir.Builder, arguments: Sequence[ir.Value]) -> Sequence[ir.Value]:
        *inputs, sample, old = arguments
        mapping = dict(zip(producer.body.entry.arguments, [*inputs, old], strict=True))
        for inner in producer.body.entry.ops[:-1]:
            if inner is total.op:
                term = mapping.get(total.term, total.term)
                scaled = b(
                    type(product).create([sample, term], product.result_types, product.attrs)
                )
                return [b(type(inner).create([old, scaled], inner.result_types, inner.attrs))]
            b.clone(inner, mapping)
        raise ir.MisuseError("the sum is not in its op's body")

    inputs = [*producer.inputs, op.operands[1 - sampled]]
    maps = [*producer.indexing_maps[:-1], *own]
    replace(op, linalg.Generic.build(inputs, [zeros], maps, producer.iterator_types, body))
    ir.edit.erase(producer)
