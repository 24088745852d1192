"""Inserts guards for what would end the process with a signal.

They cover divisions, allocation sizes, poison and stack overflow. They are inserted last, so that
they also cover generated code and obstruct no other pass.
"""

from lamina import ir
from lamina.analysis.calls import CallGraph
from lamina.build.assertions import IN_BOUNDS, insert_check
from lamina.dialects import arith, func, index, llvm, memref, ub, vector
from lamina.dialects.vector.base import positions
from lamina.lowering.instrument.faults import UNTRACKED, reserve_stack
from lamina.lowering.llvm import values
from lamina.lowering.llvm.types import LLVMTypes, buffer_element, least_layout
from lamina.rewrite import replace
from lamina.spec import constant, constant_int, constant_of, folded

_SIGNED = (arith.DivSI, arith.RemSI, arith.CeilDivSI, arith.FloorDivSI)
_SIGNED_INDEX = (index.DivS, index.RemS, index.CeilDivS, index.FloorDivS)
_UNSIGNED = (arith.DivUI, arith.RemUI, arith.CeilDivUI, index.DivU, index.RemU, index.CeilDivU)
_DIVISIONS = (*_SIGNED, *_SIGNED_INDEX, *_UNSIGNED)
_FREES = ("free", "realloc", "mlirFree", "mlirAlignedFree")


def _refuse(b: ir.Builder, fails: ir.Value, fault: str) -> None:
    """Insert a check that reports `fault` if `fails` is true in any lane."""
    if constant_int(fails) == 0:
        return
    holds = constant(b, 1, ir.I1)
    if not isinstance(type := fails.type, ir.VectorType):
        rows = [fails]
    elif type.rank < 2:
        rows = [b(vector.Reduction("or", fails))]
    elif any(type.scalable[:-1]):
        return  # Only AArch64 runs these, where a division does not trap.
    else:
        parts = (b(vector.Extract.build(fails, at)) for at in positions(type.shape[:-1]))
        rows = [b(vector.Reduction("or", part)) for part in parts]
    for row in rows:
        holds = folded(b, arith.AndI(holds, b(arith.XOrI(row, constant(b, 1, ir.I1)))))
    insert_check(b, holds, fault)


def _guard_division(op: ir.Op) -> None:
    b, (left, right) = ir.Builder.before(op), op.operands
    if constant_int(right) not in (None, 0, -1) or not op.is_used or ir.is_tensor(right.type):
        return
    if isinstance(known := constant_of(right), ir.DenseAttr) and not {0, -1} & {*known.values()}:
        return

    def equals(value: ir.Value, number: int) -> ir.Value:
        return folded(b, arith.CmpI("eq", value, constant(b, number, value.type)))

    _refuse(b, equals(right, 0), "integer division by zero")
    if isinstance(op, _UNSIGNED):
        return
    if isinstance(op, arith.RemSI | index.RemS):
        # The remainder is 0 either way, but x86 traps on the least integer over -1.
        one = constant(b, 1, right.type)
        ir.edit.set_operand(op, 1, b(arith.Select(equals(right, -1), one, right)))
    else:
        least = -(2 ** (ir.bit_width(ir.element_type(left.type)) - 1))
        overflows = folded(b, arith.AndI(equals(left, least), equals(right, -1)))
        _refuse(b, overflows, "integer overflow: the least integer is divided by -1")


def guard_divisions(root: ir.Op) -> None:
    for op in root.walk():
        if isinstance(op, _DIVISIONS) and IN_BOUNDS not in op.attrs:
            _guard_division(op)


def _guard_size(op: memref.AllocLike) -> None:
    b = ir.Builder.before(op)
    try:
        element = least_layout(buffer_element(LLVMTypes()(op.type.element_type)))
    except ir.Refusal:
        return  # The conversion reports this later, with the op's location.
    fixed = element.size * ir.multiply_sizes(*(n for n in op.type.shape if n >= 0))
    zero, total = constant(b, 0), constant(b, min(fixed, 2**63 - 1))
    for size in op.dynamic_sizes:
        insert_check(b, b(arith.CmpI("sle", zero, size)), "cannot allocate a negative size")
    scale = [b(vector.VScale())] if vector.is_scalable(op.type.element_type) else []
    for size in *op.dynamic_sizes, *scale:
        total, high = b.insert(arith.MulUIExtended(total, size)).results
        fails = b(arith.OrI(b(arith.CmpI("ne", high, zero)), b(arith.CmpI("slt", total, zero))))
        _refuse(b, fails, "cannot allocate: the size in bytes overflows")


def _guard_recursion(root: ir.Op) -> None:
    graph = CallGraph(root)
    calls_indirectly = {op.enclosing(func.Func) for op in root.collect(func.CallIndirect)}
    for function in graph.calls_in:
        if function in calls_indirectly:
            _guard_entry(function)
    for function in graph.called_too_early().difference(calls_indirectly):
        _guard_entry(function)


def _guard_entry(function: ir.Op) -> None:
    if isinstance(function, func.Func | llvm.Func) and not function.is_declaration:
        b = ir.Builder.at_start(function.body.entry, function.loc)
        reserve_stack(b, values.constant(b, 0))


def _lets_buffers_go(ops: list[ir.Op]) -> bool:
    """Whether a global may keep a buffer past the call, or the program may free one directly."""
    takes_addresses = any(
        isinstance(op, memref.ExtractAlignedPointerAsIndex)
        or (op.dialect == "builtin" and any(map(ir.is_memref, op.operand_types)))
        for op in ops
    )
    for op in ops:
        if isinstance(op, memref.Global | llvm.Global) and not op.constant:
            holds_buffers = isinstance(op, memref.Global) and ir.is_memref(op.type.element_type)
            if holds_buffers or takes_addresses:
                return True
        elif isinstance(op, func.Func | llvm.Func) and op.sym_name in _FREES:
            return True
    return False


def guard(root: ir.Op) -> None:
    ops = root.walk()
    is_untracked = _lets_buffers_go(ops)
    for op in ops:
        if isinstance(op, _DIVISIONS) and op.enclosing(func.Func):
            _guard_division(op)
        elif isinstance(op, memref.AllocLike) and op.dynamic_sizes and op.enclosing(func.Func):
            _guard_size(op)
        elif isinstance(op, ub.Poison) and isinstance(op.result.type, ir.IntegralType):
            # LLVM deletes all code that leads to a branch on poison, or to an access at a poison
            # index.
            replace(op, constant(ir.Builder.before(op), 0, op.result.type))
        if not op.is_erased and is_untracked and isinstance(op, memref.Alloc):
            ir.set_attr(op, UNTRACKED, ir.UNIT)
    _guard_recursion(root)
