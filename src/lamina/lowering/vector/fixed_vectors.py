"""Turns scalable vectors into fixed ones, with `vscale` = 1, for a machine that has none."""

from lamina import ir
from lamina.dialects import llvm, ub, vector
from lamina.lowering.math.retyping import retype
from lamina.rewrite import define_pass, replace
from lamina.spec import constant


def _fixed(type: ir.Type) -> ir.Type:
    return ir.VectorType(type.shape, type.element_type) if isinstance(type, ir.VectorType) else type


def _as_slice(op: vector.ScalableInsert | vector.ScalableExtract) -> ir.Op:
    """Return the fixed-length equivalent of `op`. As in LLVM, an out-of-range part is poison."""
    is_insert = isinstance(op, vector.ScalableInsert)
    part, whole = op.operands if is_insert else (op.result, op.operands[0])
    lanes = range(op.pos, op.pos + vector.type_of(part).element_count)
    if not 0 <= lanes.start < lanes.stop <= vector.type_of(whole).element_count:
        return ub.Poison(op.result.type)
    if is_insert:
        return vector.InsertStridedSlice(part, whole, [op.pos], [1])
    return vector.Shuffle(whole, whole, lanes)


@define_pass("fix-vector-scale")
def fix_vector_scale(root: ir.Op) -> None:
    """Give each scalable vector its minimum size, by taking vscale to be 1."""
    retype(root, _fixed)
    for op in root.walk():
        if op.dialect == "arm_sve":
            raise op.error("needs a target with SVE, such as aarch64+sve")
        if isinstance(op, vector.VScale):
            replace(op, constant(ir.Builder.before(op), 1))
        elif op.name == "llvm.intr.vscale":
            replace(op, llvm.Constant(ir.number_attr(1, op.results[0].type), op.results[0].type))
        elif isinstance(op, vector.ScalableInsert | vector.ScalableExtract):
            replace(op, _as_slice(op))
