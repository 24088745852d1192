"""Structured ops on buffers, and copies between layouts, as nests of scalar loops."""

from lamina import ir
from lamina.dialects import affine, linalg, memref
from lamina.rewrite import Outcome, Rewriter, RuleSet, convert, define_pass, replace
from lamina.spec import as_value
from lamina.transforms.linalg.decomposition import AGGREGATES
from lamina.transforms.loops.building import Values, for_each_index

_RULES = RuleSet(AGGREGATES)


@_RULES.add(linalg.Structured)
def _structured(op: linalg.Structured, rw: Rewriter) -> Outcome:
    body, maps = op.body.entry, op.indexing_maps

    def point(b: ir.Builder, loops: Values) -> None:
        def subscripts(operand: int) -> Values:
            return [as_value(b, index) for index in affine.apply_map(b, maps[operand], loops)]

        for query in op.collect(linalg.Index):
            if query.enclosing(linalg.Structured) is op:
                replace(query, loops[query.dim])
        for argument, operand in zip(body.arguments, op.operands, strict=True):
            if argument.is_used and ir.is_memref(operand.type):
                ir.replace_uses(argument, b(memref.Load(operand, subscripts(argument.index))))
            elif argument.is_used:
                ir.replace_uses(argument, operand)
        for inner in body.ops[:-1]:
            ir.edit.move(inner, b.block, b.anchor)
        for index, value in zip(op.destination_span, body.terminator.operands, strict=True):
            b.insert(memref.Store(value, op.operands[index], subscripts(index)))

    for_each_index(rw, op.loop_sizes(rw), point)
    return []


def _is_on_buffers(op: ir.Op) -> bool:
    is_loop_nest = isinstance(op, (linalg.Structured, linalg.Softmax))
    return is_loop_nest and not any(map(ir.is_tensor, op.operand_types))


@define_pass("convert-linalg-to-loops")
def convert_linalg_to_loops(root: ir.Op) -> None:
    """Rewrite each linalg op on buffers as scf.for loops."""
    convert(root, _RULES, is_illegal=_is_on_buffers)


@define_pass("convert-strided-copies-to-loops")
def convert_strided_copies(root: ir.Op) -> None:
    """Rewrite each memref.copy that is not one block of memory as loops, not as a call."""
    for op in root.collect(memref.Copy):
        types = [type for type in op.operand_types if isinstance(type, ir.MemRefType)]
        if len(types) == 2 and not all(type.is_contiguous for type in types):
            _copy_elements(op)


def _copy_elements(op: memref.Copy) -> None:
    def copy(b: ir.Builder, at: Values) -> None:
        b.insert(memref.Store(b(memref.Load(op.source, at)), op.target, at))

    b = ir.Builder.before(op)
    for_each_index(b, memref.sizes(b, op.source), copy)
    ir.edit.erase(op)
