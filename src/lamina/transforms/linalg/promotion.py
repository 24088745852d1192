"""Promoting a structured op's subview operands to dense local copies."""

from collections.abc import Mapping
from typing import Any

from lamina import ir
from lamina.dialects import linalg, memref
from lamina.dialects._shaped.extents import ranked
from lamina.dialects.affine.algebra import Indices
from lamina.rewrite import replace
from lamina.spec import Index, constant
from lamina.transforms.linalg.padding import typed_sizes


def _bound(size: Index) -> Index:
    indices = Indices()
    return size if (most := indices.greatest(indices.expr(size))) is None else max(most, 0)


def promote(
    op: linalg.Structured,
    uses_whole: Mapping[int, bool],
    is_exact: bool,
    on_stack: bool,
    **allocation: Any,
) -> linalg.Structured:
    """Make an op work on dense copies of some subview operands, and return the new op.

    The keys of `uses_whole` are the operands to copy. Each value says whether the op gets the whole
    zero-padded copy, rather than the part that was copied. A copy has the greatest size that its
    subview can have, or with `is_exact` the actual size.
    """
    if not op.is_on_buffers:
        raise ir.Refusal("only an op on buffers can be promoted", op.loc)
    b, after, operands = ir.Builder.before(op), ir.Builder.after(op), [*op.operands]
    chosen = [
        n for n, x in enumerate(operands) if n in uses_whole and isinstance(x.op, memref.SubView)
    ]
    if not chosen:
        raise ir.Refusal("no operand to promote is a subview", op.loc)
    for number in chosen:
        view, kind = operands[number], memref.Alloca if on_stack else memref.Alloc
        sizes, element = typed_sizes(b, view), ranked(view).element_type
        whole = b(kind.build(sizes if is_exact else [*map(_bound, sizes)], element, **allocation))
        part = b(memref.SubView.build(whole, [0] * len(sizes), sizes))
        if uses_whole[number]:
            b.insert(linalg.Fill.build(constant(b, 0, element), whole))
        b.insert(linalg.Copy.build(view, part))
        if number in op.destination_span:
            after.insert(linalg.Copy.build(part, view))
        if not on_stack:
            after.insert(memref.Dealloc(whole))
        operands[number] = whole if uses_whole[number] else part
    replace(op, new := op.with_operands(operands))
    return new
