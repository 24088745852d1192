"""Making buffers, copying them, and changing their layouts."""

from collections.abc import Sequence

from lamina import ir
from lamina.build.loops import Values, loop_nest
from lamina.dialects import affine, arith, memref
from lamina.spec import Index, as_value
from lamina.transforms.memory.reasons import because


def with_any_layout(type: ir.Type) -> ir.Type:
    if not isinstance(type, ir.MemRefType):
        return type
    return type.replace(layout=ir.StridedLayout((ir.DYNAMIC,) * type.rank, ir.DYNAMIC))


def row_major(type: ir.Type) -> ir.Type:
    return type.replace(layout=None) if isinstance(type, ir.MemRefType) else type


def common_type(types: Sequence[ir.Type]) -> ir.Type:
    """Return the most precise type to which all the given types, of one shape, can be cast."""
    first, layouts = types[0], [t.strided for t in types if isinstance(t, ir.MemRefType)]
    if len(set(types)) == 1 or not layouts or None in layouts:
        return first if len(set(types)) == 1 else with_any_layout(first)
    columns = zip(*((layout.offset, *layout.strides) for layout in layouts if layout), strict=True)
    offset, *strides = (column[0] if len(set(column)) == 1 else ir.DYNAMIC for column in columns)
    return first.replace(layout=ir.StridedLayout(tuple(strides), offset))


def cast(b: ir.Builder, buffer: ir.Value, type: ir.Type) -> ir.Value:
    """Cast a buffer to a type. The caller must know that the buffer has that type's layout."""
    if buffer.type is type:
        return buffer
    if not memref.Cast.is_valid(buffer.type, type):
        raise ir.Error(f"a buffer of {buffer.type} cannot stand for one of {type}", b.loc)
    return b(memref.Cast(buffer, type))


def always_fits(source: ir.Type, target: ir.Type) -> bool:
    """Return whether every buffer of type `source` has the layout of `target`, ignoring shape."""
    if isinstance(source, ir.MemRefType) and isinstance(target, ir.MemRefType):
        return memref.Cast.only_forgets(source.with_shape(target.shape), target)
    return source is target or isinstance(target, ir.UnrankedMemRefType)


def allocate(
    b: ir.Builder, type: ir.Type, sizes: Sequence[Index], reason: str, alignment: int | None = None
) -> ir.Value:
    """Allocate a heap buffer of the given type, which may have any strided layout."""
    if not isinstance(type, ir.MemRefType) or type.strided is None:
        raise ir.Error(f"a new {type} is needed here, since {reason}, but has no known size", b.loc)
    dense, at = row_major(type), because(b, reason)
    if always_fits(dense, type):
        dynamic = [as_value(b, sizes[dim]) for dim in type.dynamic_dims]
        return cast(b, at(memref.Alloc(dynamic, alignment=alignment, memref=dense)), type)
    # The layout has gaps or an offset, so allocate a long enough 1-D buffer and reinterpret it.
    d0, d1, d2 = ir.affine_dims(3)
    offset, strides = max(0, type.strided.offset), list[Index](type.strided.strides)
    length = affine.apply(b, offset + 1)
    for dynamic_last in (False, True):
        for dim in reversed(range(type.rank)):
            if (type.strided.strides[dim] == ir.DYNAMIC) == dynamic_last:
                strides[dim] = length if dynamic_last else strides[dim]
                span = affine.maximum(b, [d0 - 1, 0], sizes[dim])
                length = affine.apply(b, d0 + d1 * d2, length, span, strides[dim])
    line = at(memref.Alloc.build([length], type.element_type, type.memory_space, alignment))
    return cast(b, b(memref.ReinterpretCast.build(line, offset, sizes, strides)), type)


def copy(b: ir.Builder, source: ir.Value, target: ir.Value, reason: str) -> None:
    because(b, reason).insert(memref.Copy(source, target))


def allocate_like(
    b: ir.Builder, model: ir.Value, type: ir.Type, reason: str, alignment: int | None = None
) -> ir.Value:
    """Allocate a buffer of the given type with the run-time shape of `model`."""
    if isinstance(model.type, ir.UnrankedMemRefType) and isinstance(model.op, memref.Cast):
        ranked = model.op.source
        return cast(b, allocate_like(b, ranked, row_major(ranked.type), reason, alignment), type)
    if isinstance(model.type, ir.MemRefType):
        return allocate(b, type, memref.sizes(b, model), reason, alignment)
    assert isinstance(type, ir.UnrankedMemRefType)
    rank = b(memref.Rank(model))
    shape = b(memref.Alloca([rank], memref=ir.MemRefType((ir.DYNAMIC,), ir.INDEX)))

    def note_size(b: ir.Builder, dim: Values, count: Values) -> Values:
        size = b(memref.Dim(model, dim[0]))
        b.insert(memref.Store(size, shape, dim))
        return [b(arith.MulI(count[0], size))]

    count = loop_nest(b, [(0, rank, 1)], note_size, [as_value(b, 1)])
    line = ir.MemRefType((ir.DYNAMIC,), type.element_type, None, type.memory_space)
    return b(memref.Reshape(allocate(b, line, count, reason, alignment), shape, type))


def duplicate(
    b: ir.Builder, source: ir.Value, type: ir.Type, reason: str, alignment: int | None = None
) -> ir.Value:
    new = allocate_like(b, source, type, reason, alignment)
    copy(b, source, new, reason)
    return new
