"""The pipelines that lower matrices for SME: MLIR's test pipeline, and Lamina's default one."""

from lamina import ir
from lamina.dialects import arm_sme, func
from lamina.lowering.sme.fusion import fuse_products
from lamina.lowering.sme.streaming import mark_streaming_functions
from lamina.lowering.sme.to_intrinsics import convert_to_intrinsics
from lamina.lowering.sme.to_loops import convert_to_scf, expand_in_loops
from lamina.lowering.sme.to_tiles import convert_arith, convert_vector, legalize_vectors
from lamina.rewrite import define_pass


@define_pass("test-lower-to-arm-sme")
def lower_to_intrinsics(
    root: ir.Op, *, fuse_outer_products: bool = True, dump_tile_live_ranges: bool = False
) -> None:
    """Take vectors with two scalable dimensions to SME's intrinsics, in streaming functions."""
    mark_streaming_functions(root)
    for step in legalize_vectors, convert_arith, convert_vector:
        step(root)
    fuse_products(root, lambda *_: fuse_outer_products)
    convert_to_scf(root)
    for function in root.collect(func.Func):
        convert_to_intrinsics(function, dump_tile_live_ranges=dump_tile_live_ranges)


@define_pass("lower-to-arm-sme-slices")
def lower_to_slices(
    root: ir.Op,
    *,
    features: tuple[str, ...] = ("sme",),
    strict_order: bool = False,
    sanitize: bool = False,
) -> None:
    """Lower vectors with two scalable dimensions to the arm_sme ops that a processor has.

    Outer products that need more than its `features` become loops. `strict-order` keeps products of
    floats from being fused. `sanitize` repeats each access to a buffer with ops that the sanitizer
    checks.
    """

    def may_fuse(cls: type[arm_sme.WideningProduct], narrow: ir.Type) -> bool:
        if isinstance(narrow, ir.FloatType):
            return not strict_order
        # QEMU 7.2 computes the products of i8 wrongly, and has no SME2.
        name = cls.intrinsic_name()
        return ("sme2" if narrow is ir.I8 else arm_sme.product_feature(name, narrow)) in features

    legalize_vectors(root)
    convert_vector(root)
    fuse_products(root, may_fuse)
    expand_in_loops(root, features, sanitize=sanitize)
