"""The last lowering, which converts all remaining ops to the llvm dialect."""

from collections.abc import Container

from lamina import ir
from lamina.dialects import builtin, cf, memref
from lamina.lowering.instrument import faults, hazards, sanitizer
from lamina.lowering.llvm import (
    arith_to_llvm,
    complex_to_llvm,
    dma,
    func_to_llvm,
    index_to_llvm,
    math_to_llvm,
    memref_to_llvm,
    scalable_to_llvm,
    shuffles_to_llvm,
    vector_to_llvm,
    views_to_llvm,
)
from lamina.lowering.llvm.types import LLVMTypes, require_compilable_vectors
from lamina.lowering.math import small_floats
from lamina.lowering.options import Rollback
from lamina.lowering.sme.lanes import expand_for_streaming
from lamina.lowering.vector import arithmetic
from lamina.lowering.vector import printing as vector_printing
from lamina.rewrite import RuleSet, convert, define_pass
from lamina.rewrite.casts import reconcile_casts
from lamina.spec import FunctionLike, Pure, Terminator

_MODULES = (
    *(small_floats, index_to_llvm, complex_to_llvm, dma),
    *(arith_to_llvm, math_to_llvm, func_to_llvm, memref_to_llvm, views_to_llvm),
    *(arithmetic, shuffles_to_llvm, vector_to_llvm, scalable_to_llvm, vector_printing),
)
_SPLITS_BLOCKS = (cf.Assert, memref.GenericAtomicRMW)


def _order(root: ir.Op) -> list[ir.Op]:
    """Order the ops for conversion, with functions first because calls need their signatures.

    Ops that split their block come next, last to first, so that each op moves only once.
    """
    ops = root.walk()
    functions = [op for op in ops if isinstance(op, FunctionLike)]
    return [*functions, *(op for op in reversed(ops) if isinstance(op, _SPLITS_BLOCKS)), *ops]


def _erase_unused(root: ir.Op, spared: Container[ir.Op]) -> None:
    """Erase unused pure ops. Most descriptors and arrays of rows are built only to be unpacked."""
    for op in reversed(root.walk()):
        is_unused = not op.is_used and isinstance(op, Pure) and not isinstance(op, Terminator)
        if is_unused and op not in spared:
            ir.edit.erase(op)


def lower(root: ir.Op, *overrides: RuleSet, spared: Container[ir.Op] = ()) -> None:
    """Converts all ops but the `spared`. The rules of `overrides` go before the usual ones."""
    rules = RuleSet(*overrides, *(module.RULES for module in _MODULES))

    rules_for = rules.snapshot()

    def is_illegal(op: ir.Op) -> bool:
        return bool(rules_for(type(op))) and op not in spared

    convert(root, rules, LLVMTypes(), is_illegal=is_illegal, order=_order)
    reconcile(root)
    _erase_unused(root, spared)
    expand_for_streaming(root)


@define_pass("convert-to-llvm")
def convert_to_llvm(
    root: ir.Op,
    *,
    report_faults: bool = False,
    sanitize: bool = False,
    filter_dialects: tuple[str, ...] = (),
    allow_pattern_rollback: Rollback = True,
) -> None:
    """Rewrite arith, math, ub, cf, func, memref and vector ops as llvm ops.

    With `report-faults`, failed assertions, allocations and divisions, and a full stack, call
    Lamina's runtime. `sanitize` also checks each access to a buffer. `filter-dialects` names the
    only dialects to convert.
    """
    if report_faults or sanitize:
        hazards.guard(root)
    require_compilable_vectors(root)
    if sanitize:
        sanitizer.prepare(root)
    checking = [sanitizer.RULES] * sanitize + [faults.RULES] * (report_faults or sanitize)
    others = root.walk() if filter_dialects else ()
    lower(root, *checking, spared={op for op in others if op.dialect not in filter_dialects})


@define_pass("reconcile-unrealized-casts")
def reconcile(root: ir.Op) -> None:
    """Erase the unrealized conversion casts that cancel out."""
    reconcile_casts(root.collect(builtin.UnrealizedConversionCast))
