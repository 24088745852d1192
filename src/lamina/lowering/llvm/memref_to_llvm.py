"""Lowers the allocation, freeing and access of buffers to llvm ops and C library calls."""

from collections.abc import Callable
from itertools import product
from operator import mul

from lamina import ir
from lamina.dialects import arith, llvm, memref
from lamina.dialects.affine.expansion import expand
from lamina.lowering.llvm import values
from lamina.lowering.llvm.descriptors import (
    Descriptor,
    as_unranked,
    converted_indices,
    dense_strides,
    element_address,
    make_descriptor,
    pointers_of,
    stored_layout,
)
from lamina.lowering.llvm.symbols import call_external
from lamina.lowering.llvm.types import buffer_element, layout_of, least_layout, pointer_type
from lamina.lowering.math.small_floats import is_small
from lamina.rewrite import Converter, Outcome, RuleSet
from lamina.spec import Index, constant, folded, mixed, static_if_known
from lamina.targets.abi import GLOBAL_POINTER

RULES = RuleSet()
rule = RULES.add
#: What malloc guarantees.
MALLOC_ALIGNMENT = 16
#: Gives the allocated and the aligned pointer for a size in bytes and an alignment.
Allocator = Callable[[ir.Value, int], tuple[ir.Value, ir.Value]]
_ATOMIC_UPDATES = {
    "addf": "fadd",
    "addi": "add",
    "assign": "xchg",
    "andi": "_and",
    "ori": "_or",
    "xori": "_xor",
    "maxs": "max",
    "maxu": "umax",
    "mins": "min",
    "minu": "umin",
    "maxnumf": "fmax",
    "minnumf": "fmin",
    "maximumf": "fmaximum",
    "minimumf": "fminimum",
}


def element_size(rw: Converter, buffer: ir.Value) -> Index:
    return values.size_of(rw, rw.types(ir.element_type(buffer.type)))


def _offset_and_strides(b: ir.Builder, op: memref.AllocLike) -> list[Index]:
    map, layout, dims = op.type.layout, memref.layout_of(op.type), range(op.type.rank)
    if not isinstance(map, ir.AffineMap):
        return mixed((layout.offset, *layout.strides), op.symbols)
    offset, *steps = (
        expand(b, map.results[0], [constant(b, int(dim == moved)) for dim in dims], op.symbols)
        for moved in (None, *dims)
    )
    numbers = offset, *(folded(b, arith.SubI(step, offset)) for step in steps)
    return [static_if_known(number) for number in numbers]


def allocate(rw: Converter, op: memref.AllocLike, allocator: Allocator) -> ir.Value:
    type, sizes = op.type, converted_indices(rw, op.result_sizes)
    strides, count = dense_strides(rw, sizes)
    offset: Index = 0
    if type.layout is not None and type.strided is not None:
        offset, *strides = converted_indices(rw, _offset_and_strides(rw, op))
        count = values.add(rw, offset, 1)
        for size, stride in zip(sizes, strides, strict=True):
            count = values.add(rw, count, values.multiply(rw, values.add(rw, size, -1), stride))
    element = least_layout(buffer_element(rw.types(type.element_type)))
    if type.is_static and type.element_count * element.size >= 2**63:
        raise ir.Refusal(f"{type} is larger than the address space")
    size = values.as_value(rw, values.multiply(rw, count, element_size(rw, op.results[0])))
    pointers = allocator(size, max(op.alignment or 1, element.alignment))
    allocated, aligned = (values.in_space(rw, pointer, pointer_type(type)) for pointer in pointers)
    return make_descriptor(rw, type, allocated, aligned, offset, sizes, strides)


def on_heap(rw: Converter, malloc: Callable[[ir.Value], ir.Value]) -> Allocator:
    def allocator(size: ir.Value, alignment: int) -> tuple[ir.Value, ir.Value]:
        if alignment <= MALLOC_ALIGNMENT:
            return (block := malloc(size)), block
        block = malloc(values.as_value(rw, values.add(rw, size, alignment)))
        negated = rw(llvm.Sub(values.constant(rw, 0), rw(llvm.PtrToInt(block, ir.I64))))
        gap = rw(llvm.And(negated, values.constant(rw, alignment - 1)))
        return block, values.offset_by(rw, block, gap)

    return allocator


@rule(memref.Alloc)
def _alloc(op: memref.Alloc, rw: Converter) -> Outcome:
    def malloc(size: ir.Value) -> ir.Value:
        return call_external(rw, "malloc", [size], llvm.PTR).results[0]

    return allocate(rw, op, on_heap(rw, malloc))


@rule(memref.Alloca)
def _alloca(op: memref.Alloca, rw: Converter) -> Outcome:
    def allocator(size: ir.Value, alignment: int) -> tuple[ir.Value, ir.Value]:
        return (block := rw(llvm.Alloca(size, ir.I8, llvm.PTR, alignment))), block

    return allocate(rw, op, allocator)


def allocated_pointer(rw: Converter, buffer: ir.Value) -> ir.Value:
    return values.in_space(rw, pointers_of(rw, buffer)[0])


@rule(memref.Dealloc)
def _dealloc(op: memref.Dealloc, rw: Converter) -> Outcome:
    return call_external(rw, "free", [allocated_pointer(rw, op.memref)])


def _global_layout(type: ir.MemRefType) -> ir.StridedLayout:
    layout = stored_layout(type)
    if min((layout.offset, *layout.strides)) < 0:
        raise ir.Refusal("a global needs strides and an offset that are known and not negative")
    return layout


def stored_shape(type: ir.MemRefType) -> tuple[int, ...]:
    """Return the shape of a global's storage, which is 1-D unless its layout is row-major."""
    layout = _global_layout(type)
    if layout is stored_layout(type.replace(layout=None)) or not type.element_count:
        return type.shape
    spans = ((size - 1) * step for size, step in zip(type.shape, layout.strides, strict=True))
    return (layout.offset + sum(spans) + 1,)


def _initial(type: ir.MemRefType, elements: ir.ElementsAttr) -> ir.Attribute:
    layout, shape = _global_layout(type), stored_shape(type)
    if shape and shape is type.shape and isinstance(elements, ir.DenseResourceAttr):
        return elements
    value = elements.dense()
    if shape is type.shape:  # Upstream's translation wants a scalar attribute for rank 0.
        return (not shape and value.splat_value) or value
    line = ir.TensorType(shape, type.element_type)
    if value.is_splat:
        return ir.DenseAttr(line, value.data)
    size = len(value.data) // type.element_count
    data = bytearray(size * shape[0])
    for number, at in enumerate(product(*map(range, type.shape))):
        start = size * (layout.offset + sum(map(mul, at, layout.strides)))
        data[start : start + size] = value.data[size * number : size * (number + 1)]
    return ir.DenseAttr(line, bytes(data))


@rule(memref.Global)
def _global(op: memref.Global, rw: Converter) -> Outcome:
    type = llvm.array_of(stored_shape(op.type), rw.types(op.type.element_type))
    value = op.initial_value
    new = llvm.Global(
        sym_name=op.sym_name,
        global_type=type,
        value=_initial(op.type, value) if isinstance(value, ir.ElementsAttr) else None,
        constant=op.constant,
        linkage="external" if op.is_public or value is None else "private",
        alignment=op.alignment,
        addr_space=pointer_type(op.type).address_space,
        initializer=ir.new_body() if value is ir.UNIT else ir.Region(),
    )
    if value is ir.UNIT:
        b = ir.Builder.at_end(new.initializer.entry)
        b.insert(llvm.Return(b(llvm.Zero(type))))
    return new


def global_buffer(
    rw: Converter, op: memref.GetGlobal, allocated: Callable[[ir.Value], ir.Value]
) -> ir.Value:
    type = memref.type_of(op.result)
    start, layout = rw(llvm.AddressOf(op.symbol, pointer_type(type))), _global_layout(type)
    pointers = allocated(start), start
    return make_descriptor(rw, type, *pointers, layout.offset, type.shape, layout.strides)


@rule(memref.GetGlobal)
def _get_global(op: memref.GetGlobal, rw: Converter) -> Outcome:
    return global_buffer(
        rw, op, lambda start: rw(llvm.IntToPtr(values.constant(rw, GLOBAL_POINTER), start.type))
    )


def _alignment(rw: Converter, op: memref.Load | memref.Store) -> int | None:
    """Return an access's alignment, which for a vector defaults to that of its elements.

    A buffer of vectors may be a view of a buffer of scalars, and so no more aligned than that.
    """
    element = ir.element_type(op.memref.type)
    if op.alignment or not isinstance(element, ir.VectorType):
        return op.alignment
    return layout_of(rw.types(element.element_type)).alignment


@rule(memref.Load)
def _load(op: memref.Load, rw: Converter) -> Outcome:
    address = element_address(rw, op.memref, op.indices, in_bounds=True)
    type = rw.types(op.result.type)
    load = llvm.Load(address, buffer_element(type), _alignment(rw, op), nontemporal=op.nontemporal)
    return values.refit(rw, rw(load), type)


@rule(memref.Store)
def _store(op: memref.Store, rw: Converter) -> Outcome:
    address = element_address(rw, op.memref, op.indices, in_bounds=True)
    value = rw.converted(op.value)
    value = values.refit(rw, value, buffer_element(value.type))
    return llvm.Store(value, address, _alignment(rw, op), nontemporal=op.nontemporal)


@rule(memref.Prefetch)
def _prefetch(op: memref.Prefetch, rw: Converter) -> Outcome:
    address = element_address(rw, op.memref, op.indices)
    return llvm.intrinsic("prefetch")(address, int(op.is_write), op.locality, int(op.is_data_cache))


def call_with_descriptors(rw: Converter, name: str, op: memref.Copy, *more: ir.Value) -> None:
    """Calls `name(element size, source, target, ...)` with pointers to unranked descriptors."""
    with values.stack_scope(rw):
        buffers = [values.spill(rw, as_unranked(rw, buffer)) for buffer in op.operands]
        call_external(rw, name, [values.as_value(rw, element_size(rw, op.source)), *buffers, *more])


@rule(memref.Copy)
def _copy(op: memref.Copy, rw: Converter) -> Outcome:
    if all(isinstance(type, ir.MemRefType) and type.is_contiguous for type in op.operand_types):
        source, target = (Descriptor.of(rw, buffer) for buffer in op.operands)
        size = dense_strides(rw, [*source.sizes(), element_size(rw, op.source)])[1]
        values.copy_bytes(rw, target.address(), source.address(), size)
    else:
        call_with_descriptors(rw, "memrefCopy", op)
    return []


@rule(memref.AtomicRMW)
def _atomic(op: memref.AtomicRMW, rw: Converter) -> Outcome:
    fills_its_bytes = ir.bit_width(op.value.type) == 8 * layout_of(rw.types(op.value.type)).size
    if op.kind in _ATOMIC_UPDATES and fills_its_bytes and not is_small(op.value.type):
        address = element_address(rw, op.memref, op.indices)
        return llvm.AtomicRMW(_ATOMIC_UPDATES[op.kind], address, rw.converted(op.value), "acq_rel")
    return op.with_body()


@rule(memref.GenericAtomicRMW)
def _exchange_loop(op: memref.GenericAtomicRMW, rw: Converter) -> Outcome:
    if op.next is None:
        raise ir.Refusal("it is not in a function")
    address, type = element_address(rw, op.memref, op.indices), op.result.type
    own = ir.IntegerType(ir.bit_width(type))
    bits = ir.IntegerType(8 * layout_of(rw.types(type)).size)
    first, after, loop = rw(llvm.Load(address, bits)), ir.split_block(op.next), ir.Block([bits])
    ir.edit.place_block(loop, after.region, after)
    ir.Builder.at_end(op.block, op.loc).insert(llvm.Br(loop, [first]))
    b, (expected,) = ir.Builder.at_end(loop, op.loc), loop.arguments
    old = b(arith.Bitcast(arith.convert(b, expected, own), type))
    (updated,) = b.clone_body(op.body.entry, [old])
    new = arith.convert(b, b(arith.Bitcast(updated, own)), bits, unsigned=True)
    found, is_done = values.unpack(
        b, b(llvm.CmpXchg(address, expected, new, "acq_rel", "monotonic"))
    )
    b.insert(llvm.CondBr(is_done, after, (), loop, [found]))
    return old
