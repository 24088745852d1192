"""Contractions, written in the form that the automatic schedule recognises."""

from collections.abc import Collection, Hashable, Sequence

from lamina import ir
from lamina.build import dtypes
from lamina.build.shapes import squeeze
from lamina.build.tensors import Shape, Size, Subscripts, Tensor, full, structured


def sum_of_products(
    inputs: Sequence[tuple[Tensor, Subscripts]],
    shape: Shape,
    subscripts: Subscripts,
    reductions: Collection[int],
    dtype: ir.Type | None = None,
) -> Tensor:
    """Multiply the elements of two inputs, and sum the products over the loops in `reductions`.

    The sum has the type `dtype`. By default that is the inputs' promoted type, or f32 for narrow
    floats.
    """
    sums = dtype or dtypes.widened(dtypes.promote(*(x.dtype for x, _ in inputs)))
    zeros = full(shape, 0, sums)
    if any(0 in x.shape for x, _ in inputs) or 0 in shape:
        return zeros
    return structured(
        lambda x, y, total: total + x.to(sums) * y.to(sums),
        inputs,
        [(zeros, subscripts)],
        len(shape) + len(reductions),
        reductions,
    )[0]


def contract(
    x: Tensor,
    x_labels: Sequence[Hashable],
    y: Tensor,
    y_labels: Sequence[Hashable],
    labels: Sequence[Hashable],
    dtype: ir.Type | None = None,
) -> Tensor:
    """Multiply two tensors and sum over the labels that the result lacks, as `einsum` does."""
    sizes: dict[Hashable, Size] = {}
    for label, size in zip((*x_labels, *y_labels), (*x.shape, *y.shape), strict=True):
        if sizes.get(label, 1) == 1 or (isinstance(size, int) and size != 1):
            sizes[label] = size
    order = list(dict.fromkeys([*labels, *sizes]))
    loops = dict(zip(order, ir.affine_dims(len(order)), strict=True))

    def read(operand: Tensor, own: Sequence[Hashable]) -> tuple[Tensor, Subscripts]:
        spread = [dim for dim, size in enumerate(operand.shape) if size == 1 != sizes[own[dim]]]
        kept = [loops[label] for dim, label in enumerate(own) if dim not in spread]
        return squeeze(operand, spread), kept

    return sum_of_products(
        [read(x, x_labels), read(y, y_labels)],
        [sizes[label] for label in labels],
        [loops[label] for label in labels],
        range(len(labels), len(order)),
        dtype,
    )


def matmul(x: Tensor, y: Tensor, dtype: ir.Type | None = None) -> Tensor:
    """Multiply as NumPy's `matmul`: batch dimensions broadcast, and an operand may be a vector."""
    x_batch, y_batch = (range(-max(0, each.rank - 2), 0) for each in (x, y))
    rows, columns = ["row"] * (x.rank > 1), ["column"] * (y.rank > 1)
    result = [*max(x_batch, y_batch, key=len), *rows, *columns]
    return contract(x, [*x_batch, *rows, "k"], y, [*y_batch, "k", *columns], result, dtype)
