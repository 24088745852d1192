"""Passes that apply one rewrite to every linalg or tensor op that it fits."""

from typing import Annotated

from lamina import ir
from lamina.dialects import linalg, memref, tensor
from lamina.dialects._shaped.extents import DimQuery, ranked
from lamina.dialects._shaped.rules import resolve_size
from lamina.rewrite import Inert, RuleSet, apply_greedily, define_pass, replace
from lamina.spec import constant
from lamina.transforms.linalg import tensor_rules
from lamina.transforms.linalg.generalization import gives_all_loop_sizes
from lamina.transforms.vector import transfer_forms


@define_pass("linalg-fold-unit-extent-dims")
def fold_unit_dims(root: ir.Op, *, use_rank_reducing_slices: bool = False) -> None:
    """Drop the loops of each linalg.generic that run once, and the dimensions that they walk."""
    rules = tensor_rules.UNIT_LOOPS if use_rank_reducing_slices else tensor_rules.UNIT_RESHAPES
    apply_greedily(root, rules)


@define_pass("fold-tensor-subset-ops")
def fold_subsets(root: ir.Op) -> None:
    """Fold slices of tensors into the transfers, extractions and insertions next to them."""
    apply_greedily(root, RuleSet(transfer_forms.SLICES, tensor_rules.NESTED_SLICES))


@define_pass("convert-tensor-to-linalg")
def convert_pads(root: ir.Op) -> None:
    """Rewrite each tensor.pad as a fill and an insertion."""
    apply_greedily(root, tensor_rules.PADS, fold=False)


@define_pass("resolve-shaped-type-result-dims")
@define_pass("resolve-ranked-shaped-type-result-dims")
def resolve_sizes(
    root: ir.Op,
    *,
    error_on_pattern_iteration_limit: Annotated[
        bool, Inert("each step leads to an earlier op, so there is no limit")
    ] = True,
) -> None:
    """Compute each size of an op's result from that op's operands."""
    rules = RuleSet()
    rules.add(DimQuery)(resolve_size)
    apply_greedily(root, rules)


def _inline_scalars(op: linalg.Generic) -> None:
    maps, body = op.indexing_maps, op.body.entry
    fixed = [n for n in range(len(op.inputs)) if not maps[n].dims]
    kept = [n for n in range(len(op.operands)) if n not in fixed]
    if not fixed or not gives_all_loop_sizes([maps[n] for n in kept]):
        return
    b = ir.Builder.at_start(body)  # The read goes in the body, so it happens only if the loops run.
    for number in fixed:
        value, point = op.operands[number], maps[number].evaluate([0] * maps[number].dim_count)
        if ir.is_tensor(value.type) or ir.is_memref(value.type):
            read = tensor.Extract if ir.is_tensor(ranked(value)) else memref.Load
            value = b(read(value, [constant(b, index) for index in point]))
        ir.replace_uses(body.arguments[number], value)
    ir.edit.erase_arguments(body, [body.arguments[number] for number in fixed])
    inputs = [value for n, value in enumerate(op.inputs) if n not in fixed]
    replace(op, op.rebuilt(inputs=inputs, indexing_maps=[maps[n] for n in kept]))


@define_pass("linalg-inline-scalar-operands")
def inline_scalar_operands(root: ir.Op) -> None:
    """Move the reads of each linalg.generic's single-element inputs into its body."""
    for op in list(root.collect(linalg.Generic)):
        _inline_scalars(op)
