"""Canonical rules of the bufferization dialect."""

from lamina import ir
from lamina.analysis.effects import effects_of
from lamina.dialects import arith, memref, tensor
from lamina.dialects._rewriting import REACH, each_use, following
from lamina.dialects._shaped.casting import absorb_casts, cast_to, uncast
from lamina.dialects._shaped.extents import ranked, with_constant_sizes
from lamina.dialects._shaped.rules import with_sizes
from lamina.dialects.bufferization.buffers import Clone, Dealloc
from lamina.dialects.bufferization.tensors import (
    AllocTensor,
    MaterializeInDestination,
    ToBuffer,
    ToTensor,
)
from lamina.rewrite import Outcome, Rewriter, canonical_rules, replace
from lamina.spec import FREE, WRITE, UnregisteredOp, constant, constant_int, mixed

rule = canonical_rules("bufferization").add

rule(Dealloc, MaterializeInDestination)(absorb_casts)


@rule(AllocTensor)
def erase_unused_tensor(op: AllocTensor, rw: Rewriter) -> Outcome:
    if op.is_used:
        return None
    rw.erase(op)
    return True


@rule(AllocTensor)
def make_sizes_static(op: AllocTensor, rw: Rewriter) -> Outcome:
    if not op.dynamic_sizes:
        return None
    sizes = mixed(ranked(op.result).shape, op.dynamic_sizes)
    return with_sizes(op, rw, with_constant_sizes(sizes))


@rule(ToBuffer)
def use_original_buffer(op: ToBuffer, rw: Rewriter) -> Outcome:
    """A layout that claims more than the original's may need a copy, so that pair stays."""
    maker, type = uncast(op.tensor).op, op.buffer.type
    if not isinstance(maker, ToTensor) or op.is_exclusive:
        return None
    is_sure = memref.Cast.only_forgets(maker.buffer.type, type)
    return cast_to(rw, maker.buffer, type) if is_sure else None


@rule(ToBuffer)
def cast_buffer_instead(op: ToBuffer, rw: Rewriter) -> Outcome:
    source, type = uncast(op.tensor), op.buffer.type
    if source is op.tensor or not isinstance(type, ir.MemRefType):
        return None
    buffer = rw(op.rebuilt(tensor=source, buffer=type.with_shape(ranked(source).shape)))
    return cast_to(rw, buffer, type)


@rule(ToBuffer)
def read_tensor_instead(op: ToBuffer, rw: Rewriter) -> Outcome:
    readers = memref.Load, memref.Dim
    is_unchanged = op.read_only or all(isinstance(use.op, readers) for use in each_use(op.buffer))
    users = [u for u in op.buffer.users if isinstance(u, readers if is_unchanged else memref.Dim)]
    for user in users:
        indices = user.operands[1:]
        is_load = isinstance(user, memref.Load)
        replace(
            user, tensor.Extract(op.tensor, indices) if is_load else tensor.Dim(op.tensor, *indices)
        )
    return bool(users)


@rule(ToTensor)
def ask_buffer_for_sizes(op: ToTensor, rw: Rewriter) -> Outcome:
    queries = [user for user in op.result.users if isinstance(user, tensor.Dim)]
    for query in queries:
        replace(query, memref.Dim(op.buffer, query.index))
    return bool(queries)


@rule(Clone)
def clone_before_cast(op: Clone, rw: Rewriter) -> Outcome:
    cast = op.input.op
    if not isinstance(cast, memref.Cast) or not cast.is_valid(cast.source.type, op.output.type):
        return None
    op.update(input=cast.source)
    return True


def _viewed_buffer(buffer: ir.Value) -> ir.Value:
    """Looks through the views that keep all elements, so that either may be freed."""
    views = memref.Cast, memref.Reshape, memref.CollapseShape, memref.ExpandShape
    for _ in range(REACH):
        if not isinstance(buffer.op, views):
            break
        buffer = buffer.op.view_source
    return buffer


def _can_stand_for(source: ir.Type, target: ir.Type) -> bool:
    """A clone's sizes are those of its input, but its layout need not be."""
    if isinstance(source, ir.MemRefType) and isinstance(target, ir.MemRefType):
        return source.layout is target.layout is None or memref.Cast.only_forgets(source, target)
    return source is target


@rule(Clone)
def reuse_buffer(op: Clone, rw: Rewriter) -> Outcome:
    """One buffer will do where either is freed before anything is written or freed."""
    if not _can_stand_for(op.input.type, op.output.type):
        return None
    for later in following(op):
        if isinstance(later, memref.Dealloc):
            if _viewed_buffer(later.memref) not in (_viewed_buffer(op.input), op.output):
                return None
            rw.erase(later)
            return cast_to(rw, op.input, op.output.type)
        effects = () if isinstance(later, UnregisteredOp) else effects_of(later)
        if any(effect.access & (WRITE | FREE) for effect in effects):
            return None
    return None


def _allocation(buffer: ir.Value) -> ir.Value:
    parts = buffer.op
    is_base = isinstance(parts, memref.ExtractStridedMetadata)
    return (
        parts.operands[0]
        if parts and is_base and isinstance(parts.operands[0].op, memref.Alloc)
        else buffer
    )


@rule(Dealloc)
def drop_needless_operands(op: Dealloc, rw: Rewriter) -> Outcome:
    """Repeated buffers, those that are never freed, and those that are allocated only for this."""
    conditions: dict[ir.Value, ir.Value] = {}
    for buffer, condition in zip(op.memrefs, op.conditions, strict=True):
        if isinstance(buffer.op, memref.Alloc) and buffer.has_one_use:
            continue
        if constant_int(condition) != 0:
            earlier = conditions.setdefault(buffer := _allocation(buffer), condition)
            if earlier is not condition:
                conditions[buffer] = rw(arith.OrI(earlier, condition))
    if not conditions:
        return [constant(rw, 0, ir.I1) for _ in op.results]
    retained = tuple(dict.fromkeys(op.retained))
    if (tuple(conditions), retained) == (op.memrefs, op.retained):
        return None
    new = rw.insert(Dealloc.build(list(conditions), list(conditions.values()), retained))
    result_of = dict(zip(retained, new.results, strict=True))
    return [result_of[buffer] for buffer in op.retained]
