"""Lowers buffer ops with run-time checks, which `library/checks.ll` and `heap.ll` implement.

A descriptor's allocated pointer leads to a record of the allocation, so every view knows its
bounds, whether it was freed, and which of its bytes were written.
"""

from collections.abc import Sequence
from math import prod

from lamina import ir
from lamina.dialects import func, llvm, memref, vector
from lamina.lowering.instrument.faults import site
from lamina.lowering.llvm import memref_to_llvm, values, vector_to_llvm, views_to_llvm
from lamina.lowering.llvm.descriptors import Descriptor, as_unranked, converted_indices
from lamina.lowering.llvm.memref_to_llvm import allocated_pointer, element_size
from lamina.lowering.llvm.symbols import call_external
from lamina.lowering.llvm.values import call_intrinsic, resize
from lamina.rewrite import Converter, Outcome, RuleSet, replace
from lamina.spec import READ, WRITE, Access, Index, SymbolResolver
from lamina.targets.abi import STORAGE

RULES = RuleSet()
rule = RULES.add
_UNCHECKED = RuleSet(memref_to_llvm.RULES, views_to_llvm.RULES)
_IS_CONSTANT, _IS_EXTERNAL = "lamina.constant", "lamina.external"
_READERS = ("print", "verifyMemRef")


def prepare(root: ir.Op) -> None:
    """Mark where stack buffers go out of scope, and refuse programs that cannot be checked."""
    symbols = SymbolResolver()
    for op in root.walk():
        if isinstance(op, memref.GetGlobal):
            definition = symbols.lookup(op, op.symbol)
            ir.set_attr(
                op, _IS_CONSTANT, ir.UNIT if getattr(definition, "constant", False) else None
            )
        elif isinstance(op, func.Call):
            if getattr(symbols.lookup(op, op.callee), "is_declaration", False):
                if any(map(ir.is_memref, op.result_types)):
                    message = "the sanitizer cannot check a buffer from an external function"
                    raise ir.Error(message, op.loc)
                ir.set_attr(op, _IS_EXTERNAL, ir.UNIT)
        elif isinstance(op, func.Func) and any(op.collect(memref.Alloca)):
            _mark_stack_scopes(op)


def _mark_stack_scopes(function: func.Func) -> None:
    def mark(b: ir.Builder) -> ir.Value:
        return call_external(b, "lamina_stack_mark", [], llvm.PTR).results[0]

    def release(op: ir.Op, saved: ir.Value) -> None:
        b = ir.Builder.before(op)
        call_external(b, "lamina_stack_release", [saved, site(b)])

    for op in function.collect(llvm.intrinsic("stacksave")):
        replace(op, mark(ir.Builder.before(op)))
    for op in function.collect(llvm.intrinsic("stackrestore")):
        release(op, op.operands[0])
        ir.edit.erase(op)
    saved = mark(ir.Builder.at_start(function.body.entry))
    for exit in function.returns:
        release(exit, saved)


def _numbers(rw: Converter, *numbers: Index) -> list[ir.Value]:
    return [*(values.as_value(rw, number) for number in numbers), site(rw)]


@rule(memref.Alloc, memref.Alloca)
def _allocate(op: memref.AllocLike, rw: Converter) -> Outcome:
    def allocator(size: ir.Value, alignment: int) -> tuple[ir.Value, ir.Value]:
        storage = STORAGE.index("heap" if isinstance(op, memref.Alloc) else "stack")
        arguments = _numbers(rw, size, alignment, storage)
        (record,) = call_external(rw, "lamina_checked_allocate", arguments, llvm.PTR).results
        return record, rw(llvm.Load(record, llvm.PTR))

    return memref_to_llvm.allocate(rw, op, allocator)


@rule(memref.GetGlobal)
def _global(op: memref.GetGlobal, rw: Converter) -> Outcome:
    def record(start: ir.Value) -> ir.Value:
        count = prod(memref_to_llvm.stored_shape(memref.type_of(op.result)))
        size = values.multiply(rw, count, element_size(rw, op.result))
        storage = STORAGE.index("constant" if _IS_CONSTANT in op.attrs else "global")
        arguments = [start, *_numbers(rw, size, storage)]
        (record,) = call_external(rw, "lamina_checked_global", arguments, llvm.PTR).results
        return values.in_space(rw, record, start.type)

    return memref_to_llvm.global_buffer(rw, op, record)


@rule(memref.Dealloc)
def _free(op: memref.Dealloc, rw: Converter) -> Outcome:
    return call_external(rw, "lamina_checked_free", [allocated_pointer(rw, op.memref), site(rw)])


@rule(memref.Copy)
def _copy(op: memref.Copy, rw: Converter) -> Outcome:
    memref_to_llvm.call_with_descriptors(rw, "lamina_checked_copy", op, site(rw))
    return []


@rule(func.Call)
def _external_call(op: func.Call, rw: Converter) -> Outcome:
    """Check the buffers that are passed to an external function, whose accesses are not seen.

    Each whole buffer must be valid, and counts as written unless the callee is known only to read.
    """
    if _IS_EXTERNAL not in op.attrs:
        return None
    for buffer in (operand for operand in op.operands if ir.is_memref(operand.type)):
        with values.stack_scope(rw):
            view = values.unpack(rw, as_unranked(rw, buffer))
            numbers = _numbers(
                rw, element_size(rw, buffer), int(not op.callee.startswith(_READERS))
            )
            call_external(rw, "lamina_checked_pass", [*view, *numbers])
    ir.set_attr(op, _IS_EXTERNAL, None)
    return True


def _check_index(
    rw: Converter, buffer: Descriptor, dim: int, index: Index, active: ir.Value
) -> None:
    numbers = _numbers(rw, index, buffer.size(dim), dim)
    call_external(rw, "lamina_check_index", [active, buffer.allocated(), *numbers])


def _check(
    rw: Converter,
    buffer: ir.Value,
    access: Access,
    indices: Sequence[Index],
    address: ir.Value | None = None,
    *,
    count: Index = 1,
    active: ir.Value | None = None,
) -> None:
    """Check an access to `count` adjacent elements, at `address` if given and else at `indices`."""
    descriptor, active = Descriptor.of(rw, buffer), active or values.constant(rw, 1, ir.I1)
    for dim, index in enumerate(indices):
        _check_index(rw, descriptor, dim, index, active)
    if count != 1 and indices:
        last = values.add(rw, indices[-1], values.add(rw, count, -1))
        _check_index(rw, descriptor, len(indices) - 1, last, active)
    size = values.multiply(rw, count, element_size(rw, buffer))
    place = [active, descriptor.allocated(), address or descriptor.address(indices)]
    for kind, name in ((READ, "lamina_check_read"), (WRITE, "lamina_check_write")):
        if kind in access:
            call_external(rw, name, [*place, *_numbers(rw, size)])


def _unchecked(op: ir.Op, rw: Converter) -> Outcome:
    return _UNCHECKED.for_class(type(op))[0].rewrite(op, rw)


@rule(memref.Load, memref.Store, memref.AtomicRMW, memref.GenericAtomicRMW)
def _element(op: memref.Load, rw: Converter) -> Outcome:
    (effect,) = op.effects() or ()
    _check(rw, op.memref, effect.access, rw.all_converted(op.indices))
    return _unchecked(op, rw)


@rule(memref.SubView)
def _subview(op: memref.SubView, rw: Converter) -> Outcome:
    """Check that a subview stays within its source.

    A view that overruns its source but stays in the allocation would pass every later check.
    """
    source, ends = Descriptor.of(rw, op.source), list[Index]()
    is_hidden = values.constant(rw, 1, ir.I1)
    offsets, sizes, strides = (converted_indices(rw, indices) for indices in op.box)
    for offset, size, stride in zip(offsets, sizes, strides, strict=True):
        ends.append(values.add(rw, offset, values.multiply(rw, values.add(rw, size, -1), stride)))
        has_elements = rw(llvm.ICmp("sgt", values.as_value(rw, size), values.constant(rw, 0)))
        is_hidden = rw(llvm.And(is_hidden, has_elements))
    for corner in (offsets, ends):
        place = [source.allocated(), source.address(corner)]
        is_hidden = rw(
            llvm.And(is_hidden, *call_external(rw, "lamina_holds", place, ir.I1).results)
        )
    for corner in (offsets, ends):
        for dim, index in enumerate(corner):
            _check_index(rw, source, dim, index, is_hidden)
    return _unchecked(op, rw)


@rule(*vector_to_llvm.ACCESSES)
def _vector(op: vector.Access, rw: Converter) -> Outcome:
    if isinstance(op.base_type.element_type, ir.VectorType):
        return None  # It becomes a load or a store of one element, which is checked.
    access = WRITE if isinstance(op, vector.Storing) else READ
    width = values.lane_count(rw, values.row_type(rw.types(op.vector_type)))
    for row in vector_to_llvm.rows_of(op, rw):
        if row.mask is None:
            _check(rw, op.base, access, row.indices, count=width)
        else:
            _check_lanes(rw, op, access, row, row.mask, width)
    return (vector_to_llvm.write if access is WRITE else vector_to_llvm.read)(op, rw)


def _check_lanes(
    rw: Converter,
    op: vector.Access,
    access: Access,
    row: vector_to_llvm.Row,
    mask: ir.Value,
    width: Index,
) -> None:
    count = None
    if isinstance(op, vector.ExpandLoad | vector.CompressStore):
        count = call_intrinsic(rw, "vector.reduce.add", resize(rw, mask, 64, signed=False))

    def check(number: Index, *_: object) -> Sequence[ir.Value]:
        lane = values.as_value(rw, number)
        active = rw(llvm.ICmp("ult", lane, count) if count else llvm.ExtractElement(mask, lane))
        if isinstance(row.address.type, ir.VectorType):
            _check(
                rw, op.base, access, (), rw(llvm.ExtractElement(row.address, lane)), active=active
            )
        else:
            last = [values.add(rw, index, number) for index in row.indices[-1:]]
            _check(rw, op.base, access, [*row.indices[:-1], *last], active=active)
        return ()

    if isinstance(width, ir.Value):
        values.loop(rw, width, check)
    else:
        for number in range(width):
            check(number)
