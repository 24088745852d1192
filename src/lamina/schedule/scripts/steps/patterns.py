"""`apply_patterns`, and the rules that each set's name stands for."""

from collections.abc import Callable, Mapping
from typing import Any

from lamina import ir
from lamina.dialects import vector
from lamina.dialects.transform.base import switch
from lamina.dialects.transform.patterns import ApplyPatterns, declare
from lamina.lowering.vector import arithmetic, transfers
from lamina.rewrite import CANONICAL, Outcome, Rewriter, RuleSet, apply_greedily
from lamina.schedule.scripts.runner import each_target, refuse_unknown_attrs
from lamina.spec import Prop, kinds
from lamina.transforms.cleanup.cse import cse
from lamina.transforms.linalg import relayout_rules, tensor_rules
from lamina.transforms.memref import aliases, metadata
from lamina.transforms.vector import contractions, rearrangements, transfer_forms, unit_dims
from lamina.transforms.vector.masks import unwrap_masked_transfers
from lamina.transforms.vector.matrix_instructions import matrix_rules


def _lowering(*classes: type[ir.Op], where: Callable[[ir.Op], bool] = lambda _: True) -> RuleSet:
    """Return the default pipeline's lowering rules for some vector ops, masked or not.

    Ops on SME tiles are left unchanged.
    """
    rules = RuleSet()

    @rules.add(vector.Mask, *classes)
    def lower(op: ir.Op, rw: Rewriter) -> Outcome:
        inner = op.masked if isinstance(op, vector.Mask) else op
        if not isinstance(inner, classes) or isinstance(op.parent_op, vector.Mask):
            return None
        types = (*inner.operand_types, *inner.result_types)
        if any(sum(getattr(type, "scalable", ())) > 1 for type in types) or not where(inner):
            return None
        return any(rule.apply(op, rw) for rule in arithmetic.RULES.for_class(type(op)))

    return rules


def _has_rows(mask: ir.Op) -> bool:
    return vector.type_of(mask.results[0]).rank > 1


_MASKED_TRANSFERS = RuleSet()


@_MASKED_TRANSFERS.add(vector.Mask)
def _unwrap(op: vector.Mask, rw: Rewriter) -> Outcome:
    unwrap_masked_transfers(op)
    return op.is_erased


_MASKS = _lowering(vector.CreateMask, vector.ConstantMask, where=_has_rows)
#: For each pattern set's op class, a function from such an op to the rules that its options select.
_SETS: dict[type[ir.Op], Callable[[Any], RuleSet]] = {}


def _define(
    name: str,
    rules: RuleSet | Callable[[Any], RuleSet] | None,
    spelled: bool = True,
    inert: Mapping[str, str] = {},
    **options: Any,
) -> None:
    """Declare the op for a pattern set. A set without rules can be parsed but not applied."""
    cls = declare(name, spelled, **options)
    cls.inert = inert
    if rules is not None:
        _SETS[cls] = (lambda _: rules) if isinstance(rules, RuleSet) else rules


def _strategy(default: str, *cases: str) -> Prop[str]:
    return Prop(kinds.Keywords(*cases, type=ir.I32), default, stored=False)


def _refuse_intrinsics(op: Any) -> None:
    if op.lowering_strategy == "llvmintr":
        raise op.error("cannot use LLVM's matrix intrinsics")


def _contraction_rules(op: Any) -> RuleSet:
    _refuse_intrinsics(op)
    first = {
        "outerproduct": contractions.TO_OUTER_PRODUCTS,
        "dot": RuleSet(contractions.TO_DOT_PRODUCTS, arithmetic.multi_reductions(True)),
    }
    return RuleSet(first.get(op.lowering_strategy, RuleSet()), _lowering(vector.Contract))


def _transfer_rules(is_chosen: Callable[[int], bool]) -> RuleSet:
    """Return the rules that lower transfers on buffers, for ranks that `is_chosen` accepts."""
    rules = RuleSet()

    @rules.add(vector.Transfer)
    def lower(op: vector.Transfer, rw: Rewriter) -> Outcome:
        is_plain = ir.is_memref(op.base.type) and not isinstance(op.parent_op, vector.Mask)
        own = (
            transfers.RULES.for_class(type(op))
            if is_plain and is_chosen(op.vector_type.rank)
            else ()
        )
        return any(rule.apply(op, rw) for rule in own)

    return rules


def _empty_rules(rules: RuleSet) -> Callable[[Any], RuleSet]:
    single = RuleSet()

    @single.add(ir.Op)
    def fold(op: ir.Op, rw: Rewriter) -> Outcome:
        own = rules.for_class(type(op))
        return bool(own) and op.operands[0].has_one_use and any(x.apply(op, rw) for x in own)

    return lambda op: single if op.fold_single_use_only else rules


def _transpose_rules(op: Any) -> RuleSet:
    _refuse_intrinsics(op)
    is_by_element = op.lowering_strategy == "eltwise"
    return (
        rearrangements.TRANSPOSES_BY_ELEMENT
        if is_by_element
        else rearrangements.TRANSPOSES_BY_SHUFFLE
    )


# The canonical rules include those that some sets single out.
_define("canonicalization", CANONICAL)
_define("arm_neon.vector_contract_to_bfmmla", matrix_rules(ir.BF16, is_scalable=False))
_define("arm_neon.vector_contract_to_i8mm", matrix_rules(ir.I8, is_scalable=False))
_define("arm_sve.vector_contract_to_bfmmla", matrix_rules(ir.BF16, is_scalable=True))
_define("arm_sve.vector_contract_to_i8mm", matrix_rules(ir.I8, is_scalable=True))
_define("scf.for_loop_canonicalization", CANONICAL)
_define("linalg.tiling_canonicalization", CANONICAL)
_define("linalg.erase_unnecessary_inputs", CANONICAL)
_define("linalg.decompose_pack_unpack", tensor_rules.RELAYOUTS)
_define("linalg.decompose_pad", tensor_rules.PADS)
_define("linalg.fold_unit_extent_dims_via_slices", tensor_rules.UNIT_LOOPS)
_define("linalg.pad_vectorization", RuleSet(transfer_forms.PADDED_READS, tensor_rules.VECTOR_PADS))
_define("memref.expand_strided_metadata", metadata.RULES)
_define("memref.fold_memref_alias_ops", aliases.RULES)
_define("memref.resolve_ranked_shaped_type_result_dims", CANONICAL)
_define("tensor.decompose_concat", tensor_rules.CONCATS)
_define("tensor.fold_into_pack_and_unpack", relayout_rules.RULES)
_define("tensor.fold_tensor_subset_ops", RuleSet(transfer_forms.SLICES, tensor_rules.NESTED_SLICES))
_define("tensor.fold_tensor_subset_ops_into_vector_transfers", transfer_forms.SLICES)
_define("tensor.merge_consecutive_insert_extract_slice", tensor_rules.NESTED_SLICES)
_define("vector.cast_away_vector_leading_one_dim", unit_dims.LEADING)
_define("vector.drop_inner_most_unit_dims_from_xfer_ops", unit_dims.INNERMOST)
_define("vector.drop_unit_dims_with_shape_cast", unit_dims.ANYWHERE)
_define("vector.fold_arith_extension", contractions.FOLD_EXTENSIONS)
_define("vector.lower_broadcast", rearrangements.BROADCASTS)
_define("vector.lower_create_mask", _MASKS)
_define("vector.lower_masked_transfers", _MASKED_TRANSFERS)
_define("vector.lower_masks", _MASKS)
_define("vector.lower_outerproduct", _lowering(vector.OuterProduct))
_define("vector.lower_scan", _lowering(vector.Scan))
_define("vector.materialize_masks", _lowering(vector.CreateMask))
_define("vector.rank_reducing_subview_patterns", unit_dims.SUBVIEWS)
_define("vector.reduction_to_contract", contractions.REDUCTIONS_TO_CONTRACTIONS)
_define("vector.rewrite_narrow_types", rearrangements.NARROW_TYPES)
_define("vector.sink_ops", rearrangements.SINKING)
_define("vector.transfer_permutation_patterns", transfer_forms.PERMUTATIONS)
_define("vector.unroll_to_elements", _lowering(vector.ToElements))
_define("linalg.fold_add_into_dest", None)
_define("linalg.fold_unit_extent_dims_via_reshapes", tensor_rules.UNIT_RESHAPES)
_define("memref.expand_ops", None)
_define("memref.extract_address_computations", None)
_define("tensor.bubble_up_extract_slice", None)
_define("tensor.drop_redundant_insert_slice_rank_expansion", None)
_define("tensor.reassociative_reshape_folding", None)
_define("vector.elementwise_to_vector", None)
_define("vector.interleave_to_shuffle", None)
_define("vector.lower_bitcast", None)
_define("vector.lower_gather", None)
_define("vector.lower_interleave", None)
_define("vector.lower_shape_cast", rearrangements.SHAPE_CASTS)
_define("vector.sink_mem_ops", None)
_define("vector.unroll_from_elements", None)
_define(
    "tensor.fold_tensor_empty",
    _empty_rules(tensor_rules.EMPTIES),
    False,
    fold_single_use_only=switch(),
)
_define(
    "linalg.fold_pack_unpack_into_empty",
    _empty_rules(tensor_rules.EMPTY_RELAYOUTS),
    False,
    fold_single_use_only=switch(),
)
_define(
    "vector.lower_contraction",
    _contraction_rules,
    lowering_strategy=_strategy("outerproduct", "dot", "llvmintr", "outerproduct", "parallelarith"),
)
_define(
    "vector.lower_multi_reduction",
    lambda op: arithmetic.multi_reductions(op.lowering_strategy == "innerreduction"),
    lowering_strategy=_strategy("innerparallel", "innerparallel", "innerreduction"),
)
_define(
    "vector.lower_transpose",
    _transpose_rules,
    lowering_strategy=_strategy("eltwise", "eltwise", "llvmintr", "shuffle_1d", "shuffle_16x16"),
    avx2_lowering_strategy=switch(),
    inert={"avx2_lowering_strategy": "LLVM picks the shuffles that the processor has"},
)
_define(
    "vector.lower_transfer",
    lambda op: _transfer_rules(lambda rank: rank <= op.max_transfer_rank),
    max_transfer_rank=Prop(kinds.I64, 1, stored=False),
)
_define(
    "vector.transfer_to_scf",
    lambda op: _transfer_rules(lambda rank: rank > op.max_transfer_rank),
    inert={"full_unroll": "each row always gets a load or a store of its own"},
    max_transfer_rank=Prop(kinds.I64, 1, stored=False),
    full_unroll=switch(),
)
_define(
    "vector.split_transfer_full_partial",
    None,
    split_transfer_strategy=_strategy(
        "linalg-copy", "none", "vector-transfer", "linalg-copy", "force-in-bounds"
    ),
)


def has_rules(cls: type[ir.Op]) -> bool:
    return cls in _SETS


def _rules_of(op: ir.Op) -> RuleSet:
    if type(op) not in _SETS:
        raise op.error("is not supported")
    refuse_unknown_attrs(op)
    return _SETS[type(op)](op)


@each_target(ApplyPatterns)
def _apply_patterns(op: ApplyPatterns, target: ir.Op) -> None:
    rules = RuleSet(*dict.fromkeys(map(_rules_of, op.sets)))
    try:
        apply_greedily(target, rules, between_sweeps=cse if op.apply_cse else None)
    except ir.MisuseError as error:
        if "do not converge" not in str(error):
            raise
        raise ir.Error("has sets that undo each other; apply them one after the other") from None
