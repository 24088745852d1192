"""The `sparsify` pass, which imports the sparsifier only for a program that needs it."""

from lamina import ir
from lamina.rewrite import define_pass
from lamina.spec import registry


@define_pass("sparsify")
def sparsify(
    root: ir.Op, *, vector_bits: int = 256, strict_order: bool = False, threads: int = 1
) -> None:
    """Rewrite sparse tensors as plain arrays, and ops on them as loops over their entries.

    `vector-bits=0` leaves all loops scalar. With `strict-order`, floats are not summed in lanes.
    """
    if registry.is_loaded("sparse_tensor"):
        from lamina.transforms.sparse import kernels, sparsifier

        sparsifier.sparsify(root, kernels.Tuning(vector_bits, strict_order, threads))
