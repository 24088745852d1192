"""Lowers views of buffers, and queries of their metadata, to arithmetic on descriptors."""

from collections.abc import Sequence

from lamina import ir
from lamina.dialects import llvm, memref, vector
from lamina.lowering.llvm import values
from lamina.lowering.llvm.descriptors import (
    Descriptor,
    as_unranked,
    converted_indices,
    dense_strides,
    make_descriptor,
    pointers_of,
    read_field,
    unranked_size,
)
from lamina.lowering.llvm.types import buffer_element, least_layout, pointer_type
from lamina.lowering.llvm.values import resize
from lamina.rewrite import Converter, Outcome, RuleSet
from lamina.spec import Index, constant_int

RULES = RuleSet()
rule = RULES.add


def _view(
    rw: Converter, op: ir.Op, offset: Index, sizes: Sequence[Index], strides: Sequence[Index]
) -> ir.Value:
    """Build a descriptor for the op's first result, over the storage of its first operand."""
    type, pointers = memref.type_of(op.results[0]), pointers_of(rw, op.operands[0])
    return make_descriptor(rw, type, *pointers, offset, sizes, strides)


@rule(memref.SubView)
def _subview(op: memref.SubView, rw: Converter) -> Outcome:
    source = Descriptor.of(rw, op.source)
    offsets, sizes, steps = (converted_indices(rw, indices) for indices in op.box)
    offset, strides, kept = source.offset(), source.strides(), op.kept_dims
    for start, stride in zip(offsets, strides, strict=True):
        offset = values.add(rw, offset, values.multiply(rw, start, stride))
    strides = [values.multiply(rw, strides[dim], steps[dim]) for dim in kept]
    return _view(rw, op, offset, [sizes[dim] for dim in kept], strides)


@rule(memref.ExpandShape)
def _expand(op: memref.ExpandShape, rw: Converter) -> Outcome:
    source, sizes = Descriptor.of(rw, op.source), converted_indices(rw, op.result_sizes)
    strides = [
        values.multiply(rw, stride, inner)
        for stride, group in zip(source.strides(), op.groups, strict=True)
        for inner in dense_strides(rw, [sizes[dim] for dim in group])[0]
    ]
    return _view(rw, op, source.offset(), sizes, strides or [1] * len(sizes))


@rule(memref.CollapseShape)
def _collapse(op: memref.CollapseShape, rw: Converter) -> Outcome:
    source = Descriptor.of(rw, op.source)
    sizes = [dense_strides(rw, [source.size(dim) for dim in group])[1] for group in op.groups]
    if op.type.layout is None:
        return _view(rw, op, 0, sizes, dense_strides(rw, sizes)[0])
    strides = []
    for first, *rest in op.groups:
        # Take the stride of the innermost dimension whose size is not 1, as a unit dimension's
        # stride is arbitrary.
        stride = source.stride(first)
        for dim in rest:
            if isinstance(size := source.size(dim), ir.Value):
                is_unit = rw(llvm.ICmp("eq", size, values.constant(rw, 1)))
                choices = [values.as_value(rw, each) for each in (stride, source.stride(dim))]
                stride = rw(llvm.Select(is_unit, *choices))
            elif size != 1:
                stride = source.stride(dim)
        strides.append(stride)
    return _view(rw, op, source.offset(), sizes, strides)


@rule(memref.Transpose)
def _transpose(op: memref.Transpose, rw: Converter) -> Outcome:
    source, order = Descriptor.of(rw, op.source), op.source_dims
    return _view(rw, op, source.offset(), [*map(source.size, order)], [*map(source.stride, order)])


@rule(memref.ReinterpretCast)
def _reinterpret(op: memref.ReinterpretCast, rw: Converter) -> Outcome:
    (offset,), sizes, strides = (converted_indices(rw, indices) for indices in op.box)
    return _view(rw, op, offset, sizes, strides)


@rule(memref.Reshape)
def _reshape(op: memref.Reshape, rw: Converter) -> Outcome:
    if not isinstance(op.result.type, ir.MemRefType):
        return _unranked_reshape(op, rw)
    shape, sizes = Descriptor.of(rw, op.shape), list[Index](op.result.type.shape)
    for dim in op.result.type.dynamic_dims:
        sizes[dim] = _stated_size(rw, shape, dim)
    return _view(rw, op, 0, sizes, dense_strides(rw, sizes)[0])


def _stated_size(rw: Converter, shape: Descriptor, dim: Index) -> ir.Value:
    return resize(rw, rw(llvm.Load(shape.address([dim]), shape.element_type)), 64, signed=True)


def _unranked_reshape(op: memref.Reshape, rw: Converter) -> ir.Value:
    shape = Descriptor.of(rw, op.shape)
    rank = values.as_value(rw, shape.size(0))
    ranked = rw(llvm.Alloca(unranked_size(rw, rank), ir.I8, llvm.PTR, 8))

    def write(word: Index, value: ir.Value) -> None:
        rw.insert(llvm.Store(value, values.offset_by(rw, ranked, word, ir.I64)))

    def write_dim(done: ir.Value, strides: Sequence[ir.Value]) -> list[ir.Value]:
        dim = values.add(rw, rw(llvm.Sub(rank, done)), -1)
        size, word = _stated_size(rw, shape, dim), values.add(rw, dim, len(head))
        write(word, size)
        write(values.add(rw, word, rank), strides[0])
        return [rw(llvm.Mul(strides[0], size))]

    head = *pointers_of(rw, op.source), values.constant(rw, 0)
    for word, value in enumerate(head):
        write(word, value)
    values.loop(rw, rank, write_dim, [values.constant(rw, 1)])
    return values.pack(rw, [rank, ranked])


@rule(memref.View)
def _typed_view(op: memref.View, rw: Converter) -> Outcome:
    (allocated, start), sizes = pointers_of(rw, op.source), converted_indices(rw, op.result_sizes)
    start = values.offset_by(rw, start, rw.converted(op.byte_shift))
    strides = dense_strides(rw, sizes)[0]
    return make_descriptor(rw, memref.type_of(op.result), allocated, start, 0, sizes, strides)


@rule(vector.TypeCast)
def _vector_view(op: vector.TypeCast, rw: Converter) -> Outcome:
    types = memref.type_of(op.source), memref.type_of(op.result)
    elements = [rw.types(type.element_type) for type in types]
    sizes = (least_layout(buffer_element(element)).size for element in elements)
    if len({type.element_count * size for type, size in zip(types, sizes, strict=True)}) > 1:
        raise ir.Refusal("in memory, these vectors are padded to a power of two")
    return _view(rw, op, 0, types[1].shape, ir.row_major_strides(types[1].shape))


@rule(memref.Cast)
def _cast(op: memref.Cast, rw: Converter) -> Outcome:
    if isinstance(op.result.type, ir.UnrankedMemRefType):
        return as_unranked(rw, op.source)
    if isinstance(op.source.type, ir.UnrankedMemRefType):
        return read_field(rw, op.source, 0, rw.types(op.result.type))
    return rw.converted(op.source)


@rule(memref.MemorySpaceCast)
def _memory_space_cast(op: memref.MemorySpaceCast, rw: Converter) -> Outcome:
    # On Lamina's targets a pointer has the same bits in any space, so a stored descriptor will do.
    if rw.types(op.source.type) is rw.types(op.result.type):
        return rw.converted(op.source)
    source, type = Descriptor.of(rw, op.source), memref.type_of(op.result)
    first, second = (
        rw(llvm.AddrSpaceCast(p, pointer_type(type))) for p in pointers_of(rw, op.source)
    )
    return make_descriptor(
        rw, type, first, second, source.offset(), source.sizes(), source.strides()
    )


@rule(memref.AssumeAlignment, memref.DistinctObjects)
def _promise(op: ir.Op, rw: Converter) -> Outcome:
    return op.operands


@rule(memref.Dim)
def _dim(op: memref.Dim, rw: Converter) -> Outcome:
    if isinstance(op.source.type, ir.UnrankedMemRefType):
        return read_field(rw, op.source, values.add(rw, rw.converted(op.index), 3))
    source = Descriptor.of(rw, op.source)
    known = constant_int(rw.converted(op.index))  # The constant may be converted already.
    if known is not None and 0 <= known < source.type.rank:
        return values.as_value(rw, source.size(known))
    size = values.as_value(rw, source.size(0))
    for dim in range(1, source.type.rank):
        is_asked = rw(llvm.ICmp("eq", rw.converted(op.index), values.constant(rw, dim)))
        size = rw(llvm.Select(is_asked, values.as_value(rw, source.size(dim)), size))
    return size


@rule(memref.Rank)
def _rank(op: memref.Rank, rw: Converter) -> Outcome:
    if isinstance(op.memref.type, ir.MemRefType):
        return values.constant(rw, op.memref.type.rank)
    return values.extract(rw, rw.converted(op.memref), [0])


@rule(memref.ExtractAlignedPointerAsIndex)
def _address(op: memref.ExtractAlignedPointerAsIndex, rw: Converter) -> Outcome:
    return llvm.PtrToInt(pointers_of(rw, op.source)[1], ir.I64)


@rule(memref.ExtractStridedMetadata)
def _metadata(op: memref.ExtractStridedMetadata, rw: Converter) -> Outcome:
    source = Descriptor.of(rw, op.source)
    numbers = source.offset(), *source.sizes(), *source.strides()
    return [_view(rw, op, 0, (), ()), *(values.as_value(rw, number) for number in numbers)]
