"""`apply_patterns`, and the rules that each set's name stands for."""

from collections.abc import Callable

from lamina import ir
from lamina.dialects import vector
from lamina.dialects.transform.patterns import PREFIX, ApplyPatterns
from lamina.lowering import vector_arithmetic
from lamina.rewrite import CANONICAL, Outcome, Rewriter, RuleSet, apply_greedily
from lamina.schedule.script import each_target
from lamina.transforms.cleanup.cse import cse
from lamina.transforms.linalg import relayout_rules, tensor_rules
from lamina.transforms.memref import aliases, metadata
from lamina.transforms.vector import contractions, rearrangements, transfer_forms, unit_dims
from lamina.transforms.vector.masks import unwrap_masked_transfers
from lamina.transforms.vector.matrix_instructions import matrix_rules


def _lowering(*classes: type[ir.Op], where: Callable[[ir.Op], bool] = lambda _: True) -> RuleSet:
    """The rules that the way to LLVM has for some ops, masked or not. SME tiles are left."""
    rules = RuleSet()

    @rules.add(vector.Mask, *classes)
    def lower(op: ir.Op, rw: Rewriter) -> Outcome:
        inner = op.masked if isinstance(op, vector.Mask) else op
        if not isinstance(inner, classes) or isinstance(op.parent_op, vector.Mask):
            return None
        types = (*inner.operand_types, *inner.result_types)
        if any(sum(getattr(type, "scalable", ())) > 1 for type in types) or not where(inner):
            return None
        return any(rule.apply(op, rw) for rule in vector_arithmetic.RULES.for_class(type(op)))

    return rules


def _has_rows(mask: ir.Op) -> bool:
    return vector.type_of(mask.results[0]).rank > 1


_MASKED_TRANSFERS = RuleSet()


@_MASKED_TRANSFERS.add(vector.Mask)
def _unwrap(op: vector.Mask, rw: Rewriter) -> Outcome:
    unwrap_masked_transfers(op)
    return op.is_erased


_MASKS = _lowering(vector.CreateMask, vector.ConstantMask, where=_has_rows)
#: By name, or by name and strategy. The canonical rules include those that some sets single out.
_SETS: dict[str, RuleSet] = {
    "canonicalization": CANONICAL,
    "arm_neon.vector_contract_to_bfmmla": matrix_rules(ir.BF16, is_scalable=False),
    "arm_neon.vector_contract_to_i8mm": matrix_rules(ir.I8, is_scalable=False),
    "arm_sve.vector_contract_to_bfmmla": matrix_rules(ir.BF16, is_scalable=True),
    "arm_sve.vector_contract_to_i8mm": matrix_rules(ir.I8, is_scalable=True),
    "scf.for_loop_canonicalization": CANONICAL,
    "linalg.tiling_canonicalization": CANONICAL,
    "linalg.erase_unnecessary_inputs": CANONICAL,
    "linalg.decompose_pack_unpack": tensor_rules.RELAYOUTS,
    "linalg.decompose_pad": tensor_rules.PADS,
    "linalg.fold_pack_unpack_into_empty": tensor_rules.EMPTY_RELAYOUTS,
    "linalg.fold_unit_extent_dims_via_slices": tensor_rules.UNIT_LOOPS,
    "linalg.pad_vectorization": RuleSet(transfer_forms.PADDED_READS, tensor_rules.VECTOR_PADS),
    "memref.expand_strided_metadata": metadata.RULES,
    "memref.fold_memref_alias_ops": aliases.RULES,
    "memref.resolve_ranked_shaped_type_result_dims": CANONICAL,
    "tensor.decompose_concat": tensor_rules.CONCATS,
    "tensor.fold_into_pack_and_unpack": relayout_rules.RULES,
    "tensor.fold_tensor_empty": tensor_rules.EMPTIES,
    "tensor.fold_tensor_subset_ops": RuleSet(transfer_forms.SLICES, tensor_rules.NESTED_SLICES),
    "tensor.fold_tensor_subset_ops_into_vector_transfers": transfer_forms.SLICES,
    "tensor.merge_consecutive_insert_extract_slice": tensor_rules.NESTED_SLICES,
    "vector.cast_away_vector_leading_one_dim": unit_dims.LEADING,
    "vector.drop_inner_most_unit_dims_from_xfer_ops": unit_dims.INNERMOST,
    "vector.drop_unit_dims_with_shape_cast": unit_dims.ANYWHERE,
    "vector.fold_arith_extension": contractions.FOLD_EXTENSIONS,
    "vector.lower_broadcast": rearrangements.BROADCASTS,
    "vector.lower_contraction": _lowering(vector.Contract),
    "vector.lower_contraction outerproduct": RuleSet(
        contractions.TO_OUTER_PRODUCTS, _lowering(vector.Contract)
    ),
    "vector.lower_create_mask": _MASKS,
    "vector.lower_masked_transfers": _MASKED_TRANSFERS,
    "vector.lower_masks": _MASKS,
    "vector.lower_multi_reduction": _lowering(vector.MultiReduction),
    "vector.lower_outerproduct": _lowering(vector.OuterProduct),
    "vector.lower_scan": _lowering(vector.Scan),
    "vector.lower_transpose": rearrangements.TRANSPOSES_BY_SHUFFLE,
    "vector.lower_transpose eltwise": rearrangements.TRANSPOSES_BY_ELEMENT,
    "vector.materialize_masks": _lowering(vector.CreateMask),
    "vector.rank_reducing_subview_patterns": unit_dims.SUBVIEWS,
    "vector.reduction_to_contract": contractions.REDUCTIONS_TO_CONTRACTIONS,
    "vector.rewrite_narrow_types": rearrangements.NARROW_TYPES,
    "vector.sink_ops": rearrangements.SINKING,
    "vector.transfer_permutation_patterns": transfer_forms.PERMUTATIONS,
    "vector.unroll_to_elements": _lowering(vector.ToElements),
}


def _rules_of(op: ir.Op) -> RuleSet:
    name = op.name.removeprefix(PREFIX)
    rules = _SETS.get(f"{name} {getattr(op, 'lowering_strategy', '')}") or _SETS.get(name)
    if rules is None:
        raise op.error("is not supported")
    return rules


@each_target(ApplyPatterns)
def _apply_patterns(op: ApplyPatterns, target: ir.Op) -> None:
    rules = RuleSet(*dict.fromkeys(map(_rules_of, op.sets)))
    try:
        apply_greedily(target, rules, between_sweeps=cse if op.apply_cse else None)
    except ir.MisuseError as error:
        if "do not converge" not in str(error):
            raise
        raise ir.Error("has sets that undo each other; apply them one after the other") from None
