"""Failed assertions and allocations as calls of Lamina's runtime, which ends just the one call."""

from lamina import ir
from lamina.dialects import cf, func, llvm, memref
from lamina.ir.location import file_position
from lamina.lowering import llvm_values as values
from lamina.lowering.func_to_llvm import failure_branch
from lamina.lowering.llvm_symbols import call_external, string_constant
from lamina.lowering.memref_to_llvm import allocate, on_heap
from lamina.rewrite import Converter, Outcome, RuleSet

RULES = RuleSet()


def site(b: ir.Builder) -> ir.Value:
    """The line of the current op in the high half of an i64, and its column in the low."""
    at = file_position(b.loc)
    return values.constant(b, at.line << 32 | at.column if at else 0)


@RULES.add(func.Call)
def _site(op: func.Call, rw: Converter) -> Outcome:
    """With this, a program tells a function of the runtime where to report a fault."""
    return site(rw) if op.callee == "lamina_site" and op.result_types == (ir.INDEX,) else None


@RULES.add(cf.Assert)
def _assert(op: cf.Assert, rw: Converter) -> Outcome:
    b = failure_branch(op, rw)
    call_external(b, "lamina_assertion_failed", [string_constant(b, op.message), site(b)])
    return []


@RULES.add(memref.Alloc)
def _alloc(op: memref.Alloc, rw: Converter) -> Outcome:
    def malloc(size: ir.Value) -> ir.Value:
        return call_external(
            rw, "lamina_allocate", [size, site(rw)], llvm.PTR, allocates=True
        ).results[0]

    return allocate(rw, op, on_heap(rw, malloc))
