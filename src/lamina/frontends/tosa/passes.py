"""The passes that lower TOSA. Each pass with an upstream name lowers only its group of ops."""

from typing import Annotated

from lamina import ir
from lamina.dialects import func
from lamina.dialects.linalg.specialization import specialize_all
from lamina.dialects.tosa.base import Bare
from lamina.frontends.ml_program import convert_ml_program
from lamina.frontends.tosa import movement, products  # noqa: F401 (this registers the rules)
from lamina.frontends.tosa.control import lower_control, lower_variables
from lamina.frontends.tosa.inference import drop_quantization, infer_shapes
from lamina.frontends.tosa.lowering import Group, lower
from lamina.rewrite import Inert, define_pass


def _lower(root: ir.Op, *groups: Group) -> None:
    drop_quantization(root)
    lower(root, groups)


@define_pass("tosa-infer-shapes", on=func.Func)
def infer(function: func.Func) -> None:
    """Give each result of a TOSA op the most precise shape that its operands allow."""
    for block in function.body.blocks:
        infer_shapes(block)


@define_pass("tosa-to-linalg-named")
def to_named(root: ir.Op, *, prefer_conv2d_kernel_layout_hwcf: bool = False) -> None:
    """Rewrite TOSA's convolutions, pooling, products and transposes as linalg ops."""
    old, token = set(root.walk()), products.FEATURES_LAST.set(prefer_conv2d_kernel_layout_hwcf)
    try:
        _lower(root, "named")
    finally:
        products.FEATURES_LAST.reset(token)
    specialize_all([op for op in root.walk() if op not in old])


@define_pass("tosa-to-linalg")
def to_linalg(
    root: ir.Op,
    *,
    aggressive_reduce_constant: Annotated[
        bool, Inert("what depends only on constants runs at load")
    ] = False,
    disable_tosa_decompositions: Annotated[bool, Inert("no op is decomposed first")] = False,
) -> None:
    """Rewrite TOSA's elementwise ops, reductions, gathers and resizes as linalg ops."""
    _lower(root, "linalg")


@define_pass("tosa-to-tensor")
def to_tensor(root: ir.Op) -> None:
    """Rewrite TOSA's reshapes, slices, pads and concatenations as tensor ops."""
    _lower(root, "tensor")


@define_pass("tosa-to-arith")
def to_arith(
    root: ir.Op,
    *,
    include_apply_rescale: bool = False,
    use_32_bit: Annotated[bool, Inert("every target multiplies in 64 bits")] = False,
) -> None:
    """Rewrite tosa.const, and if asked tosa.apply_scale, as arith ops."""
    _lower(root, "constants", "scaling" if include_apply_rescale else "constants")


@define_pass("tosa-to-scf")
def to_scf(root: ir.Op) -> None:
    """Rewrite TOSA's branches, loops and scatters as scf ops."""
    _lower(root, "scf")
    lower_control(root)


@define_pass("tosa-to-mlprogram")
def to_ml_program(root: ir.Op) -> None:
    """Rewrite TOSA's variables as globals of ml_program."""
    drop_quantization(root)
    lower_variables(root)


@define_pass("tosa-to-linalg-pipeline")
def to_linalg_pipeline(root: ir.Op) -> None:
    """Run tosa-infer-shapes, tosa-to-linalg-named and tosa-to-linalg."""
    for function in root.collect(func.Func):
        infer(function)
    to_named(root)
    to_linalg(root)


@define_pass("tosa-legalize-to-linalg")
def legalize(root: ir.Op) -> None:
    """Rewrite all of TOSA as linalg, tensor and scf ops, with each variable in a buffer."""
    drop_quantization(root)
    for function in root.collect(func.Func):
        infer(function)
    lower_variables(root)
    lower_control(root)
    lower(root, ("named", "linalg", "tensor", "constants", "scaling", "scf"))
    convert_ml_program(root)
    for op in root.collect(Bare):
        raise op.error("has no meaning that Lamina knows")
