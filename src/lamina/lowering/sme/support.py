"""The default pipeline's first SME pass, which imports the rest only for a target with SME."""

from lamina import ir
from lamina.dialects.llvm.attributes import ARM_ATTRIBUTES
from lamina.rewrite import define_pass
from lamina.spec import FunctionLike


@define_pass("choose-arm-streaming")
def choose_streaming(root: ir.Op, *, has_sme: bool = True) -> None:
    """Put the functions that need SME's tiles in streaming mode, and keep them from being inlined.

    Without `has-sme`, there is only the one mode, and an arm_sme op is an error.
    """
    if has_sme:
        from lamina.lowering.sme.streaming import mark_streaming_functions

        mark_streaming_functions(root)
        return
    for op in root.walk():
        if op.name.startswith("arm_sme."):
            raise op.error("needs a target with SME, such as aarch64+sme")
        if op.regions and isinstance(op, FunctionLike):
            for name in op.attrs.keys() & ARM_ATTRIBUTES.keys():
                ir.set_attr(op, name, None)
