"""Rules that override the usual ones when an option of a conversion to LLVM asks for them."""

from collections.abc import Sequence

from lamina import ir
from lamina.dialects import cf, func, llvm, memref, scf, vector
from lamina.lowering.llvm import values
from lamina.lowering.llvm.descriptors import make_descriptor, pointers_of
from lamina.lowering.llvm.memref_to_llvm import (
    MALLOC_ALIGNMENT,
    allocate,
    allocated_pointer,
    on_heap,
)
from lamina.lowering.llvm.symbols import call_external, string_constant
from lamina.lowering.llvm.types import pointer_type
from lamina.rewrite import Converter, Outcome, RuleSet
from lamina.rewrite.casts import cast

REASSOCIATION, BARE_POINTERS = RuleSet(), RuleSet()


@REASSOCIATION.add(vector.Reduction)
def _reassociate(op: vector.Reduction, rw: Converter) -> Outcome:
    is_ordered = isinstance(op.result.type, ir.FloatType) and "reassoc" not in op.fastmath
    return is_ordered and op.rebuilt(fastmath=[*op.fastmath, "reassoc"])


def heap_rules(*, is_aligned: bool, is_generic: bool) -> RuleSet:
    """Return rules that allocate and free with functions other than `malloc` and `free`."""
    rules, prefix = RuleSet(), "_mlir_memref_to_llvm_" * is_generic

    @rules.add(memref.Alloc)
    def _alloc(op: memref.Alloc, rw: Converter) -> Outcome:
        def call(name: str, *arguments: ir.Value) -> ir.Value:
            return call_external(rw, prefix + name, arguments, llvm.PTR).results[0]

        def aligned(size: ir.Value, alignment: int) -> tuple[ir.Value, ir.Value]:
            alignment = max(alignment, MALLOC_ALIGNMENT)
            # C wants the size to be a multiple of the alignment.
            padded = values.as_value(rw, values.add(rw, size, alignment - 1))
            size = rw(llvm.And(padded, values.constant(rw, -alignment)))
            return (block := call("aligned_alloc", values.constant(rw, alignment), size)), block

        if is_aligned:
            return allocate(rw, op, aligned)
        return is_generic and allocate(rw, op, on_heap(rw, lambda size: call("alloc", size)))

    @rules.add(memref.Dealloc)
    def _dealloc(op: memref.Dealloc, rw: Converter) -> Outcome:
        return is_generic and call_external(rw, f"{prefix}free", [allocated_pointer(rw, op.memref)])

    return rules


def _bare_types(op: ir.Op, types: Sequence[ir.Type]) -> tuple[ir.Type, ...]:
    def bare(type: ir.Type) -> ir.Type:
        if isinstance(type, ir.MemRefType) and (layout := type.strided):
            if ir.DYNAMIC not in (*type.shape, layout.offset, *layout.strides):
                return pointer_type(type)
        elif not ir.is_memref(type):
            return type
        raise op.error(f"cannot pass a {type} as a bare pointer")

    return tuple(map(bare, types))


def _pointers(rw: Converter, given: Sequence[ir.Value]) -> list[ir.Value]:
    return [pointers_of(rw, value)[1] if ir.is_memref(value.type) else value for value in given]


def _restored(rw: Converter, value: ir.Value, type: ir.Type) -> ir.Value:
    if not isinstance(type, ir.MemRefType):
        return value
    layout = memref.layout_of(type)
    struct = make_descriptor(rw, type, value, value, layout.offset, type.shape, layout.strides)
    return cast(rw, [struct], [type])[0]


@BARE_POINTERS.add(func.Func)
def _function(op: func.Func, rw: Converter) -> Outcome:
    old = op.signature
    new = ir.FunctionType(_bare_types(op, old.inputs), _bare_types(op, old.results))
    if new is old:
        return None
    if not op.is_declaration:
        entry, arguments = op.body.entry, op.arguments
        b = Converter.at_start(entry)
        b.types = rw.types
        for argument, type in zip(arguments, new.inputs, strict=True):
            ir.replace_uses(argument, _restored(b, ir.add_argument(entry, type), argument.type))
        ir.edit.erase_arguments(entry, arguments)
    op.update(function_type=new)
    return True


@BARE_POINTERS.add(func.Return)
def _return(op: func.Return, rw: Converter) -> Outcome:
    return any(map(ir.is_memref, op.operand_types)) and func.Return(_pointers(rw, op.operands))


@BARE_POINTERS.add(func.Call, func.CallIndirect)
def _call(op: ir.Op, rw: Converter) -> Outcome:
    if not any(map(ir.is_memref, op.operand_types + op.result_types)):
        return None
    results = _bare_types(op, op.result_types)
    call = rw.insert(type(op).create(_pointers(rw, op.operands), results, op.attrs))
    return [_restored(rw, *pair) for pair in zip(call.results, op.result_types, strict=True)]


def print_failures(root: ir.Op) -> None:
    """Replaces each assertion by an `scf.if` that prints the message."""
    for op in root.collect(cf.Assert):
        passed, failed = (ir.Builder.at_end(ir.new_body().entry, op.loc) for _ in range(2))
        ir.Builder.before(op).insert(
            scf.If((), op.condition, passed.block.region, failed.block.region)
        )
        call_external(failed, "puts", [string_constant(failed, op.message)], ir.I32)
        for b in passed, failed:
            b.insert(scf.Yield())
        ir.edit.erase(op)
