"""Lowers assertions and allocations so that a failure calls Lamina's runtime.

The runtime ends only the current call of the program, and not the process.
"""

from pathlib import Path

from lamina import ir
from lamina.build.assertions import CHECK, comparison_of, is_check, with_numbers
from lamina.dialects import cf, func, llvm, memref
from lamina.ir.location import SOURCE_FILES, file_position
from lamina.lowering.llvm import values
from lamina.lowering.llvm.func_to_llvm import failure_branch
from lamina.lowering.llvm.memref_to_llvm import allocate, allocated_pointer, on_heap
from lamina.lowering.llvm.symbols import call_external, string_constant
from lamina.rewrite import Converter, Outcome, RuleSet, define_pass
from lamina.spec import constant_int

RULES = RuleSet()
#: Marks an allocation that a fault must not free.
UNTRACKED = "lamina.untracked"
#: A stack buffer of up to this many bytes fits in the margin that library/stack.ll keeps.
_SMALL_BUFFER = 16 * 1024


def site(b: ir.Builder) -> ir.Value:
    """Return the current op's source position, for the runtime to report a fault at.

    It is an i64 with the line in the high half and the column in the low. In a module with
    `SOURCE_FILES`, the low half is instead the number of the file, counted from 1.
    """
    at = file_position(b.loc)
    holder = None if isinstance(b.loc, ir.SourceLoc) else b.block.parent_op
    if at and holder and (files := files_of(holder.outermost())):
        return values.constant(
            b, at.line << 32 | files.index(at.file) + 1 if at.file in files else 0
        )
    return values.constant(b, at.line << 32 | at.column if at else 0)


def files_of(module: ir.Op) -> list[str]:
    files = module.attrs.get(SOURCE_FILES)
    elements = files.elements if isinstance(files, ir.ArrayAttr) else ()
    is_imported = not isinstance(module.loc, ir.SourceLoc)
    return [each.value for each in elements if isinstance(each, ir.StringAttr) and is_imported]


@define_pass("spell-out-fault-sites")
def spell_out_sites(module: ir.Op) -> None:
    """Put the source file and line of each assertion of an imported model into its message.

    A built library reports all faults against one file, so it cannot name the others in any other
    way.
    """
    if files_of(module):
        for op in module.collect(cf.Assert):
            if at := file_position(op.loc):
                op.update(message=f"{Path(at.file).name}:{at.line}: {op.message}")
        for inner in module.walk()[1:]:
            inner.loc = module.loc
        ir.set_attr(module, SOURCE_FILES, None)


def reserve_stack(b: ir.Builder, size: ir.Value) -> ir.Value:
    """Emit a run-time check that `size` bytes fit on the stack, and return the checked size."""
    return call_external(b, "lamina_reserve_stack", [size, site(b)], ir.I64).results[0]


@RULES.add(func.Call)
def _site(op: func.Call, rw: Converter) -> Outcome:
    """Replace a call of `lamina_site` by its position, for a program to pass to the runtime."""
    return site(rw) if op.callee == "lamina_site" and op.result_types == (ir.INDEX,) else None


@RULES.add(cf.Assert)
def _assert(op: cf.Assert, rw: Converter) -> Outcome:
    if not is_check(op):
        b = failure_branch(op)
        call_external(b, "lamina_assertion_failed", [string_constant(b, op.message), site(b)])
        return []
    message, numbers = op.message.replace("%", "%%"), []
    if comparison := comparison_of(op):
        message = with_numbers(message, comparison[0], "%lld", "%lld")
        numbers = rw.all_converted(comparison[1:])
    b = failure_branch(op)
    is_of_sizes = values.constant(b, int(op.attrs[CHECK] is ir.StringAttr("sizes")))
    given = [string_constant(b, message), *(numbers or [values.constant(b, 0)] * 2), is_of_sizes]
    call_external(b, "lamina_check_failed", [*given, site(b)])
    return []


@RULES.add(memref.Alloc)
def _alloc(op: memref.Alloc, rw: Converter) -> Outcome:
    def malloc(size: ir.Value) -> ir.Value:
        name = "lamina_allocate" if UNTRACKED in op.attrs else "lamina_acquire"
        return call_external(rw, name, [size, site(rw)], llvm.PTR, allocates=True).results[0]

    return allocate(rw, op, on_heap(rw, malloc))


@RULES.add(memref.Dealloc)
def _dealloc(op: memref.Dealloc, rw: Converter) -> Outcome:
    return call_external(rw, "lamina_free", [allocated_pointer(rw, op.memref)])


@RULES.add(memref.Alloca)
def _alloca(op: memref.Alloca, rw: Converter) -> Outcome:
    """Lower an alloca, with a check for stack overflow unless it is small and cannot pile up.

    A small buffer that is allocated once per call is part of the frame, and LLVM may optimize it
    away.
    """

    def allocator(size: ir.Value, alignment: int) -> tuple[ir.Value, ir.Value]:
        known = constant_int(size)
        if known is None or known > _SMALL_BUFFER:
            size = reserve_stack(rw, size)
        elif not op.block.is_entry and not _is_scoped(op):
            reserve_stack(rw, size)
        return (block := rw(llvm.Alloca(size, ir.I8, llvm.PTR, alignment))), block

    return allocate(rw, op, allocator)


def _is_scoped(op: ir.Op) -> bool:
    """Whether the op's block starts by saving the stack, as a loop body that restores it does."""
    return isinstance(op.block.first, llvm.intrinsic("stacksave"))
