"""The parts of scaled dot-product attention."""

from lamina import ir
from lamina.build import dtypes
from lamina.build.contractions import matmul
from lamina.build.functions import exp, log, rsqrt, where
from lamina.build.reductions import reduce_max, reduce_sum
from lamina.build.shapes import move_axis
from lamina.build.tensors import Operand, Size, Tensor, equal, pointwise


def times_transposed(x: Tensor, y: Tensor) -> Tensor:
    return matmul(x, move_axis(y, -1, -2))


def inverse_root(depth: Size) -> Operand:
    """Return `1 / sqrt(depth)`, the default scale of the attention scores."""
    return float(max(depth, 1) ** -0.5) if isinstance(depth, int) else rsqrt(depth.to(ir.F64))


def shifted_powers(x: Tensor, shift: Tensor) -> Tensor:
    """Return `exp(x - shift)`, computed in at least f32."""
    return pointwise(lambda x, shift: exp(x.widened() - shift), x, shift)


def safe_softmax(x: Tensor, axis: int) -> tuple[Tensor, Tensor]:
    """Return the softmax, and the log-sum-exp of each row. A fully masked row gives zeros."""
    largest = reduce_max(x, [axis], keepdims=True)
    shift = pointwise(lambda top: where(equal(top, dtypes.lowest(top.dtype)), 0, top), largest)
    total = reduce_sum(powers := shifted_powers(x, shift), [axis], keepdims=True)
    total = pointwise(lambda total: where(equal(total, 0), 1, total), total)
    return powers / total, shift + log(total)
