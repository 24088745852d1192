"""Scalable vectors on a machine that has none, where `vscale` is 1."""

from typing import Any

from lamina import ir
from lamina.dialects import llvm, vector
from lamina.ir.base import Term
from lamina.rewrite import define_pass, replace
from lamina.spec import constant


class _Fixed(dict[Any, Any]):
    """Maps a type, an attribute or a tuple of them to one with no scalable dimension."""

    def __missing__(self, term: Any) -> Any:
        if isinstance(term, ir.VectorType):
            new = ir.VectorType(term.shape, term.element_type)
        else:
            parts = tuple(map(self.of, term.parameters))
            new = term if parts == term.parameters else type(term)(*parts)
        self[term] = new
        return new

    def of(self, part: Any) -> Any:
        if type(part) is tuple:
            return tuple(map(self.of, part))
        return self[part] if isinstance(part, Term) else part


@define_pass("fix-vector-scale")
def fix_vector_scale(root: ir.Op) -> None:
    """Give each scalable vector its least size."""
    fixed, ops = _Fixed(), root.walk()
    for op in ops:
        if op.dialect == "arm_sve":
            raise op.error("needs a target with SVE, such as aarch64+sve")
        arguments = (a for region in op.regions for block in region.blocks for a in block.arguments)
        for value in (*op.results, *arguments):
            if fixed[value.type] is not value.type:
                ir.edit.set_type(value, fixed[value.type])
    has_changed = any(old is not new for old, new in fixed.items())
    for op in ops:
        if has_changed:
            ir.edit.set_attrs(op, {key: fixed[value] for key, value in op.attrs.items()})
        if isinstance(op, vector.VScale):
            replace(op, constant(ir.Builder.before(op), 1))
        elif op.name == "llvm.intr.vscale":
            replace(op, llvm.Constant(ir.number_attr(1, op.results[0].type), op.results[0].type))
        elif isinstance(op, vector.ScalableInsert):
            replace(op, vector.InsertStridedSlice(op.value, op.dest, [op.pos], [1]))
        elif isinstance(op, vector.ScalableExtract):
            lanes = range(op.pos, op.pos + vector.type_of(op.result).element_count)
            replace(op, vector.Shuffle(op.source, op.source, lanes))
