"""The last lowering: all that is left, to the llvm dialect."""

import importlib

from lamina import ir
from lamina.dialects import builtin, cf, memref
from lamina.lowering import (
    arith_to_llvm,
    faults,
    func_to_llvm,
    memref_to_llvm,
    sanitizer,
    shuffles_to_llvm,
    vector_arithmetic,
    vector_to_llvm,
    views_to_llvm,
)
from lamina.lowering.llvm_types import LLVMTypes
from lamina.rewrite import RuleSet, convert, define_pass
from lamina.rewrite.casts import reconcile_casts
from lamina.spec import FunctionLike, Pure, Terminator

importlib.import_module("lamina.lowering.math_to_llvm")  # Adds to the rules of arith.
_MODULES = (
    *(arith_to_llvm, func_to_llvm, memref_to_llvm, views_to_llvm),
    *(vector_arithmetic, shuffles_to_llvm, vector_to_llvm),
)
_SPLITS_BLOCKS = (cf.Assert, memref.GenericAtomicRMW)


def _order(root: ir.Op) -> list[ir.Op]:
    """Signatures first, since calls need them. Blocks are cut from the end, to move each op once."""
    ops = root.walk()
    functions = [op for op in ops if isinstance(op, FunctionLike)]
    return [*functions, *(op for op in reversed(ops) if isinstance(op, _SPLITS_BLOCKS)), *ops]


def _erase_unused(root: ir.Op) -> None:
    """Most descriptors and arrays of rows are only ever taken apart again."""
    for op in reversed(root.walk()):
        if isinstance(op, Pure) and not isinstance(op, Terminator) and not op.is_used:
            ir.edit.erase(op)


@define_pass("convert-to-llvm")
def convert_to_llvm(root: ir.Op, *, report_faults: bool = False, sanitize: bool = False) -> None:
    """Rewrite arith, math, ub, cf, func, memref and vector ops as llvm ops.

    With `report-faults`, failed assertions and allocations call Lamina's runtime. `sanitize` also
    checks each access to a buffer.
    """
    if sanitize:
        sanitizer.prepare(root)
    checking = [sanitizer.RULES] * sanitize + [faults.RULES] * (report_faults or sanitize)
    rules = RuleSet(*checking, *(module.RULES for module in _MODULES))
    convert(root, rules, LLVMTypes(), order=_order)
    reconcile(root)
    _erase_unused(root)


@define_pass("reconcile-unrealized-casts")
def reconcile(root: ir.Op) -> None:
    """Erase the unrealized conversion casts that cancel out."""
    reconcile_casts(root.collect(builtin.UnrealizedConversionCast))
