"""Canonical rules of the memref dialect."""

from collections.abc import Iterable

from lamina import ir
from lamina.dialects import arith, memref
from lamina.dialects._rewriting import REACH, each_use, inline_body, replace_used
from lamina.dialects._shaped import rules as shaped
from lamina.dialects._shaped.casting import absorb_casts, cast_to, join_casts, replacing, uncast
from lamina.dialects._shaped.extents import constant_position, shapes_agree, with_constant_sizes
from lamina.rewrite import Outcome, Rewriter, canonical_rules
from lamina.spec import (
    Access,
    AllocationScope,
    Index,
    LoopLike,
    OpDef,
    SymbolTable,
    constant,
    same_index,
)

rule = canonical_rules("memref").add

rule(memref.Cast)(join_casts)
rule(memref.Dim)(shaped.resolve_size)
rule(memref.Dim)(shaped.query_before_cast)
rule(memref.SubView)(shaped.sharpen_slice)
rule(memref.SubView)(shaped.whole_slice_to_cast)
rule(memref.CollapseShape)(shaped.sharpen_collapse)
rule(memref.ExpandShape)(shaped.sharpen_expansion)
rule(memref.CollapseShape, memref.ExpandShape)(shaped.join_reshapes)
rule(memref.AllocLike, memref.View)(shaped.make_sizes_static)
rule(
    memref.ElementAccess,
    memref.Copy,
    memref.Dealloc,
    memref.DmaStart,
    memref.View,
    memref.ExtractStridedMetadata,
)(absorb_casts)


@rule(memref.AllocLike, memref.Realloc)
def erase_unread_buffer(op: memref.AllocLike | memref.Realloc, rw: Rewriter) -> Outcome:
    def ignores_contents(use: ir.Use) -> bool:
        is_stored_to = isinstance(use.op, memref.Store) and use.index == 1
        return is_stored_to or isinstance(use.op, memref.Dealloc)

    if not all(map(ignores_contents, each_use(op.results[0]))):
        return None
    if isinstance(op, memref.Realloc):
        for user in op.result.users:
            if isinstance(user, memref.Dealloc):
                user.update(memref=op.source)
    for user in (*op.results[0].users, op):
        rw.erase(user)
    return True


@rule(memref.Copy)
def erase_idle_copy(op: memref.Copy, rw: Rewriter) -> Outcome:
    is_empty = any(isinstance(type, ir.MemRefType) and 0 in type.shape for type in op.operand_types)
    return [] if op.source is op.target or is_empty else None


@rule(memref.Copy)
def copy_with_rank(op: memref.Copy, rw: Rewriter) -> Outcome:
    """Without ranks, a copy needs the runtime library."""
    ranked = [
        cast.source
        if isinstance(cast := value.op, memref.Cast) and not isinstance(value.type, ir.MemRefType)
        else value
        for value in op.operands
    ]
    is_new = tuple(ranked) != op.operands
    return is_new and shapes_agree(ranked[0].type, ranked[1].type) and memref.Copy(*ranked)


@rule(memref.Dealloc, memref.Rank)
def use_before_any_cast(op: OpDef, rw: Rewriter) -> Outcome:
    cast = op.operands[0].op
    if not isinstance(cast, memref.Cast) or not isinstance(cast.source.type, ir.MemRefType):
        return None
    ir.edit.set_operand(op, 0, cast.source)
    return True


@rule(memref.MemorySpaceCast)
def join_memory_space_casts(op: memref.MemorySpaceCast, rw: Rewriter) -> Outcome:
    inner = op.source.op
    return op.rebuilt(source=inner.source) if isinstance(inner, memref.MemorySpaceCast) else None


@rule(memref.Dim)
def read_size_from_shape(op: memref.Dim, rw: Rewriter) -> Outcome:
    """The shape is read where the reshape read it, so the index must exist by then."""
    reshape = op.source.op
    if not isinstance(reshape, memref.Reshape):
        return None
    maker = op.index.op
    if op.index.block is reshape.block:
        is_available = maker is None or maker.is_before(reshape)
    else:
        is_available = op.index.block.ancestor_of(reshape) is not None and (
            maker is None or op.dim is not None
        )
    if not is_available or (op.block is not reshape.block and not op.is_speculatable()):
        return None
    b = ir.Builder.after(reshape)
    index = op.index if op.dim is None else constant(b, op.dim)
    return arith.convert(b, b(memref.Load(reshape.shape, [index])), ir.INDEX)


@rule(memref.Transpose)
def sharpen_transpose(op: memref.Transpose, rw: Rewriter) -> Outcome:
    source, order = uncast(op.source), op.source_dims
    if isinstance(inner := source.op, memref.Transpose):
        source, order = inner.source, [inner.source_dims[dim] for dim in order]
    if order == sorted(order):
        return cast_to(rw, source, op.type)
    return None if source is op.source else replacing(rw, op, op.build(source, order))


@rule(memref.ReinterpretCast)
def undo_taking_apart(op: memref.ReinterpretCast, rw: Rewriter) -> Outcome:
    parts = op.source.op
    source = parts.source if isinstance(parts, memref.ExtractStridedMetadata) else op.source
    if not isinstance(source.type, ir.MemRefType) or source.type.strided is None:
        return None
    given, known = [op.offset, *op.sizes, *op.strides], _static_metadata(source.type)
    if len(given) != len(known):
        return None
    values = parts.results[1:] if parts and source is not op.source else [None] * len(known)
    for index, number, value in zip(given, known, values, strict=True):
        if index is not value and (number == ir.DYNAMIC or not same_index(index, number)):
            return None
    return cast_to(rw, source, op.result.type)


@rule(memref.ReinterpretCast, memref.ExtractAlignedPointerAsIndex)
def skip_views_of_allocation(op: OpDef, rw: Rewriter) -> Outcome:
    view = op.operands[0].op
    views = memref.StridedView, memref.Cast, memref.ReinterpretCast, memref.ExtractStridedMetadata
    if not isinstance(view, views):
        return None
    ir.edit.set_operand(op, 0, view.source)
    return True


@rule(memref.ReinterpretCast)
def make_layout_static(op: memref.ReinterpretCast, rw: Rewriter) -> Outcome:
    box = list(map(with_constant_sizes, op.box))
    if box == list(op.box):
        return None
    (offset,), sizes, strides = box
    return replacing(rw, op, op.build(op.source, offset, sizes, strides))


def _static_metadata(type: ir.MemRefType) -> list[int]:
    layout = memref.layout_of(type)
    return [layout.offset, *type.shape, *layout.strides]


@rule(memref.ExtractStridedMetadata)
def use_known_metadata(op: memref.ExtractStridedMetadata, rw: Rewriter) -> Outcome:
    known = _static_metadata(memref.type_of(op.source))
    pairs = zip(op.results[1:], known, strict=True)
    return replace_used({v: constant(rw, n) for v, n in pairs if n != ir.DYNAMIC and v.is_used})


def _may_use_stack(block: ir.Block) -> bool:
    """Whether an op allocates in the scope that holds the block."""
    pending = block.ops
    while pending:
        op = pending.pop()
        if isinstance(op, AllocationScope) and not isinstance(op, LoopLike):
            continue
        effects = op.effects() if isinstance(op, OpDef) else None
        if effects is None or any(Access.STACK in effect.access for effect in effects):
            return True
        pending += op.children()
    return False


@rule(memref.AllocaScope)
def inline_needless_scope(op: memref.AllocaScope, rw: Rewriter) -> Outcome:
    """The trips of a loop do not count as scopes, since lowered ones do not release the stack."""
    ends_outer_scope = (
        isinstance(op.parent_op, AllocationScope)
        and not isinstance(op.parent_op, LoopLike)
        and op.next is op.block.last
        and op.block.region.has_one_block
    )
    is_needless = ends_outer_scope or not _may_use_stack(op.body.entry)
    return inline_body(rw, op.body.entry) if is_needless else None


@rule(memref.View)
def skip_view_of_all(op: memref.View, rw: Rewriter) -> Outcome:
    is_same = op.source.type is op.result.type and not op.dynamic_sizes
    return op.source if is_same and same_index(op.byte_shift, 0) else None


def _definition(op: memref.GetGlobal) -> memref.Global | None:
    """If it is among the first symbols."""
    table = op.enclosing(SymbolTable)
    symbol = table and table.regions[0].entry.first
    for _ in range(4 * REACH):
        if symbol is None or (isinstance(symbol, memref.Global) and symbol.sym_name == op.symbol):
            return symbol
        symbol = symbol.next
    return None


def constant_element(b: ir.Builder, buffer: ir.Value, indices: Iterable[Index] | None) -> Outcome:
    """An element of a constant global. `indices` is None if they are not known."""
    symbol = _definition(buffer.op) if isinstance(buffer.op, memref.GetGlobal) else None
    elements = symbol.initial_value if symbol and symbol.constant else None
    if not isinstance(elements, ir.DenseAttr):
        return None
    position = None if indices is None else constant_position(buffer, indices)
    if position is None and not (elements.is_splat and elements.type.element_count):
        return None
    return constant(b, elements.element(position or 0), elements.type.element_type)


@rule(memref.Load)
def load_constant(op: memref.Load, rw: Rewriter) -> Outcome:
    return constant_element(rw, op.memref, op.indices)
