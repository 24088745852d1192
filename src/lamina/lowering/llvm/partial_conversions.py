"""MLIR's conversions of one dialect at a time, each a part of `convert-to-llvm`.

A pass converts the ops of its dialect, and any ops that its rules create. Unrealized casts join the
new ops to the rest. Ops on types that LLVM lacks, such as tensors, are left alone.
"""

from collections.abc import Callable
from typing import Annotated

from lamina import ir
from lamina.dialects import cf, func, ub, vector
from lamina.lowering.llvm import variants
from lamina.lowering.llvm.conversion import lower
from lamina.lowering.llvm.types import LLVMTypes
from lamina.lowering.loops.affine_to_scf import lower_affine
from lamina.lowering.loops.linalg_to_loops import convert_linalg_to_loops
from lamina.lowering.loops.scf_to_cf import convert_scf_to_cf, lower_new_regions
from lamina.lowering.options import IndexBits
from lamina.lowering.vector import arithmetic
from lamina.lowering.vector.transfers import convert_transfers
from lamina.rewrite import Inert, RuleSet, convert, define_pass, replace
from lamina.spec import OpDef, constant_of, fold_to_values


def _has_llvm_types(op: ir.Op, types: LLVMTypes) -> bool:
    owner = op.parent_op if isinstance(op, func.Return) else op
    signature = owner.signature if isinstance(owner, func.Func) else None
    try:
        types.expand_all(signature.inputs + signature.results if signature else op.operand_types)
        types.expand_all(op.result_types)
    except ir.Refusal:
        return False
    return True


def _all_but(root: ir.Op, is_chosen: Callable[[ir.Op], bool]) -> set[ir.Op]:
    types = LLVMTypes()
    return {op for op in root.walk() if not (is_chosen(op) and _has_llvm_types(op, types))}


def lower_dialect(root: ir.Op, dialect: str, *overrides: RuleSet) -> None:
    lower_chosen(root, lambda op: op.dialect == dialect, *overrides)


def lower_chosen(root: ir.Op, is_chosen: Callable[[ir.Op], bool], *overrides: RuleSet) -> None:
    spared = _all_but(root, is_chosen)
    lower_new_regions(root, spared)
    lower(root, *overrides, spared=spared)


@define_pass("convert-arith-to-llvm")
def convert_arith(root: ir.Op, *, index_bitwidth: IndexBits = "0") -> None:
    """Rewrite arith ops as llvm ops.

    As in MLIR, other dialects' ops on constants are folded first, and so need no other pass.
    """
    for op in root.collect(OpDef):
        is_foreign = op.dialect not in ("arith", "llvm", "builtin")
        has_constants = is_foreign and op.operands and all(map(constant_of, op.operands))
        if has_constants and (values := fold_to_values(ir.Builder.before(op), op)):
            replace(op, values)
    lower_dialect(root, "arith")


@define_pass("convert-cf-to-llvm")
def convert_cf(root: ir.Op, *, index_bitwidth: IndexBits = "0") -> None:
    """Rewrite branches, block arguments and assertions as those of the llvm dialect."""
    lower_dialect(root, "cf")


@define_pass("convert-index-to-llvm")
def convert_index(root: ir.Op, *, index_bitwidth: IndexBits = "0") -> None:
    """Rewrite index ops as llvm ops."""
    lower_dialect(root, "index")


@define_pass("convert-ub-to-llvm")
def convert_ub(root: ir.Op, *, index_bitwidth: IndexBits = "0") -> None:
    """Rewrite ub ops as llvm ops."""
    lower_dialect(root, "ub")


@define_pass("convert-math-to-llvm")
def convert_math(root: ir.Op) -> None:
    """Rewrite math ops as LLVM's intrinsics, or as calls of the C library where there is none."""
    lower_dialect(root, "math")


@define_pass("convert-complex-to-llvm")
def convert_complex(root: ir.Op) -> None:
    """Rewrite complex ops as llvm ops on pairs of floats."""
    lower_dialect(root, "complex")


@define_pass("convert-func-to-llvm")
def convert_func(
    root: ir.Op, *, index_bitwidth: IndexBits = "0", use_bare_ptr_memref_call_conv: bool = False
) -> None:
    """Rewrite functions, calls and returns as those of the llvm dialect.

    With `use-bare-ptr-memref-call-conv`, a memref is passed as one pointer, so its type must fix
    its sizes, strides and offset.
    """
    lower_dialect(root, "func", *[variants.BARE_POINTERS] * use_bare_ptr_memref_call_conv)


@define_pass("finalize-memref-to-llvm")
def convert_memref(
    root: ir.Op,
    *,
    index_bitwidth: IndexBits = "0",
    use_aligned_alloc: bool = False,
    use_generic_functions: bool = False,
) -> None:
    """Rewrite memref ops as llvm ops on descriptors.

    `use-aligned-alloc` allocates with `aligned_alloc`. `use-generic-functions` calls
    `_mlir_memref_to_llvm_alloc`, `_aligned_alloc` and `_free`, which the program must supply.
    """
    heap = variants.heap_rules(is_aligned=use_aligned_alloc, is_generic=use_generic_functions)
    lower_dialect(root, "memref", heap)


@define_pass("convert-vector-to-llvm")
def convert_vector(
    root: ir.Op,
    *,
    reassociate_fp_reductions: bool = False,
    force_32bit_vector_indices: Annotated[
        bool, Inert("masks clamp their bound, so 32 bits suit any index")
    ] = True,
    enable_arm_neon: bool = False,
    enable_arm_sve: bool = False,
    enable_arm_i8mm: bool = False,
    enable_arm_bf16: bool = False,
) -> None:
    """Rewrite vector ops, transfers on buffers included, as llvm ops.

    `reassociate-fp-reductions` lets LLVM add or multiply a vector's floats in any order.
    The options for Arm are those of `convert-to-arm-intrinsics`.
    """

    def is_chosen(op: ir.Op) -> bool:
        is_blank = isinstance(op, ub.Poison) and isinstance(op.result.type, ir.VectorType)
        masked = op.masked if isinstance(op, vector.Mask) else op
        on_tensor = masked is not None and any(map(ir.is_tensor, masked.operand_types))
        return is_blank or (op.dialect == "vector" and not on_tensor)

    spared = _all_but(root, is_chosen)
    convert_transfers(root)
    if enable_arm_neon or enable_arm_sve:
        from lamina.lowering.vector.arm_intrinsics import convert_to_intrinsics

        extensions = {"i8mm": enable_arm_i8mm, "bf16": enable_arm_bf16}
        convert_to_intrinsics(root, neon=enable_arm_neon, sve=enable_arm_sve, **extensions)
    lower_new_regions(root, spared)
    lower(root, *[variants.REASSOCIATION] * reassociate_fp_reductions, spared=spared)


@define_pass("test-vector-scan-lowering")
def lower_scans(root: ir.Op) -> None:
    """Rewrite each vector.scan as elementwise ops on its slices."""
    convert(root, arithmetic.RULES, is_illegal=lambda op: isinstance(op, vector.Scan))


@define_pass("test-cf-assert")
def print_failed_assertions(root: ir.Op) -> None:
    """Rewrite each cf.assert as code that prints its message if it fails, and carries on."""
    spared = _all_but(root, lambda op: isinstance(op, cf.Assert))
    variants.print_failures(root)
    lower_new_regions(root, spared)
    lower(root, spared=spared)


@define_pass("test-lower-to-llvm")
def lower_everything(root: ir.Op, *, reassociate_fp_reductions: bool = False) -> None:
    """Take a program on buffers to the llvm dialect, through loops and branches."""
    for step in convert_linalg_to_loops, convert_transfers, lower_affine, convert_scf_to_cf:
        step(root)
    lower(root, *[variants.REASSOCIATION] * reassociate_fp_reductions)
