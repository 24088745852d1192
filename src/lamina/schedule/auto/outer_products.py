"""Plans products of matrices for SME's outer products."""

from lamina import ir
from lamina.dialects import func, linalg
from lamina.dialects.vector.base import Dim
from lamina.kernels.geometry import ContractionLoops, is_plain_contraction, row_loop, sizes_of
from lamina.kernels.plans import OuterProductPlan
from lamina.kernels.sme import emit_outer_products
from lamina.rewrite import define_pass
from lamina.schedule.auto.grouping import IN_WRITTEN_ORDER, find_kernels
from lamina.schedule.auto.partitions import partition

#: Threads get rows or columns in multiples of this: the side of a block at 512 bits.
_SHARED_SIDE = 32
#: With 2 x 2 tiles, each vector that is loaded feeds two products.
_BLOCK_TILES = 2


def plan_outer_products(op: linalg.Structured, threads: int) -> OuterProductPlan:
    if not all(map.is_projected_permutation() and map.results for map in op.indexing_maps):
        raise ir.Refusal("an operand is not indexed by plain loops", op.loc)
    loops, sizes, column = ContractionLoops.of(op), sizes_of(op), row_loop(op, 2)
    left, right = (1, 0) if column in loops.own[0] else (0, 1)
    depths = [n for n in loops.summed if all(n in map.dims for map in op.indexing_maps[:2])]
    if column is None or column not in loops.own[right] or not (loops.own[left] and depths):
        raise ir.Refusal("it is not a product of two matrices", op.loc)
    row, depth = (max(each, key=sizes.__getitem__) for each in (loops.own[left], depths))
    steps = {n: Dim(1) for n in range(len(sizes)) if n not in (row, column, *loops.summed)}
    steps |= dict.fromkeys((row, column), Dim(_SHARED_SIDE))
    threading = partition(op, steps, threads)
    return OuterProductPlan(row, column, depth, (left, right), _BLOCK_TILES, threading)


@define_pass("auto-outer-products", on=func.Func)
def use_outer_products(
    function: func.Func, *, features: tuple[str, ...] = ("sme",), threads: int = 1
) -> None:
    """Rewrite products of matrices on buffers as outer products in SME's tiles.

    The result must be of f32, or with the feature `sme-f64f64` of f64.
    """
    elements = [ir.F32, *[ir.F64] * ("sme-f64f64" in features)]
    for kernel in [kernel for chain in find_kernels(function) for kernel in chain]:
        if (
            is_plain_contraction(kernel.op)
            and IN_WRITTEN_ORDER not in kernel.op.attrs
            and ir.element_type(kernel.op.outputs[0].type) in elements
        ):
            with ir.Attempt():
                emit_outer_products(kernel, plan_outer_products(kernel.op, threads))
