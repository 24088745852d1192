"""`apply_patterns`, and the ops that name the sets of rules in it."""

from types import new_class
from typing import Any

from lamina import ir
from lamina.dialects.transform.base import Targeted, switch
from lamina.spec import Body, Flag, NoTerminator, OpDef, Prop, kinds

PREFIX = "transform.apply_patterns."


class PatternSet(OpDef):
    syntax = "attr-dict"


class ApplyPatterns(Targeted, NoTerminator, name="transform.apply_patterns"):
    """Applies the sets' rules within each target, until none applies."""

    apply_cse = Flag()
    patterns = Body("at most one")
    syntax = "`to` $target $patterns attr-dict `:` type($target)"

    @property
    def sets(self) -> list[ir.Op]:
        return [op for block in self.patterns.blocks for op in block.ops]

    def verify(self) -> None:
        for op in self.sets:
            if not isinstance(op, PatternSet):
                raise op.error("does not name a set of patterns")


def _strategy(default: str, *cases: str) -> Prop[str]:
    return Prop(kinds.Keywords(*cases, type=ir.I32), default, stored=False)


def _declare(name: str, spelled: bool = True, **options: Any) -> None:
    """The options are written as `key = value` if `spelled`, and else in the dictionary."""
    clauses = " | ".join(f"`{key}` `=` ${key}" for key in options)
    body = options | ({"syntax": f"oilist({clauses}) attr-dict"} if options and spelled else {})
    new_class(name, (PatternSet,), {"name": PREFIX + name}, lambda fields: fields.update(body))


_PLAIN = {
    "": "canonicalization",
    "arm_neon.": "vector_contract_to_i8mm vector_contract_to_bfmmla",
    "arm_sve.": "vector_contract_to_i8mm vector_contract_to_bfmmla",
    "scf.": "for_loop_canonicalization",
    "linalg.": """decompose_pack_unpack decompose_pad erase_unnecessary_inputs fold_add_into_dest
        fold_unit_extent_dims_via_reshapes fold_unit_extent_dims_via_slices pad_vectorization
        tiling_canonicalization""",
    "memref.": """expand_ops expand_strided_metadata extract_address_computations
        fold_memref_alias_ops resolve_ranked_shaped_type_result_dims""",
    "tensor.": """bubble_up_extract_slice decompose_concat fold_into_pack_and_unpack
        drop_redundant_insert_slice_rank_expansion fold_tensor_subset_ops
        fold_tensor_subset_ops_into_vector_transfers merge_consecutive_insert_extract_slice
        reassociative_reshape_folding""",
    "vector.": """cast_away_vector_leading_one_dim drop_inner_most_unit_dims_from_xfer_ops
        drop_unit_dims_with_shape_cast elementwise_to_vector fold_arith_extension
        interleave_to_shuffle lower_bitcast lower_broadcast lower_create_mask lower_gather
        lower_interleave lower_masked_transfers lower_masks lower_outerproduct lower_scan
        lower_shape_cast materialize_masks rank_reducing_subview_patterns reduction_to_contract
        rewrite_narrow_types sink_mem_ops sink_ops transfer_permutation_patterns
        unroll_from_elements unroll_to_elements""",
}
for _dialect, _names in _PLAIN.items():
    for _name in _names.split():
        _declare(_dialect + _name)

_declare("tensor.fold_tensor_empty", False, fold_single_use_only=switch())
_declare("linalg.fold_pack_unpack_into_empty", False, fold_single_use_only=switch())
_declare(
    "vector.lower_contraction",
    lowering_strategy=_strategy("outerproduct", "dot", "llvmintr", "outerproduct", "parallelarith"),
)
_declare(
    "vector.lower_multi_reduction",
    lowering_strategy=_strategy("innerparallel", "innerparallel", "innerreduction"),
)
_declare(
    "vector.lower_transpose",
    lowering_strategy=_strategy("eltwise", "eltwise", "llvmintr", "shuffle_1d", "shuffle_16x16"),
    avx2_lowering_strategy=switch(),
)
_declare("vector.lower_transfer", max_transfer_rank=Prop(kinds.I64, 1, stored=False))
_declare(
    "vector.transfer_to_scf",
    max_transfer_rank=Prop(kinds.I64, 1, stored=False),
    full_unroll=switch(),
)
_declare(
    "vector.split_transfer_full_partial",
    split_transfer_strategy=_strategy(
        "linalg-copy", "none", "vector-transfer", "linalg-copy", "force-in-bounds"
    ),
)
