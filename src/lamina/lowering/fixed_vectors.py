"""Scalable vectors on a machine that has none, where `vscale` is 1."""

from lamina import ir
from lamina.dialects import llvm, vector
from lamina.lowering.retyping import retype
from lamina.rewrite import define_pass, replace
from lamina.spec import constant


def _fixed(type: ir.Type) -> ir.Type:
    return ir.VectorType(type.shape, type.element_type) if isinstance(type, ir.VectorType) else type


@define_pass("fix-vector-scale")
def fix_vector_scale(root: ir.Op) -> None:
    """Give each scalable vector its least size."""
    retype(root, _fixed)
    for op in root.walk():
        if op.dialect == "arm_sve":
            raise op.error("needs a target with SVE, such as aarch64+sve")
        if isinstance(op, vector.VScale):
            replace(op, constant(ir.Builder.before(op), 1))
        elif op.name == "llvm.intr.vscale":
            replace(op, llvm.Constant(ir.number_attr(1, op.results[0].type), op.results[0].type))
        elif isinstance(op, vector.ScalableInsert):
            replace(op, vector.InsertStridedSlice(op.value, op.dest, [op.pos], [1]))
        elif isinstance(op, vector.ScalableExtract):
            lanes = range(op.pos, op.pos + vector.type_of(op.result).element_count)
            replace(op, vector.Shuffle(op.source, op.source, lanes))
