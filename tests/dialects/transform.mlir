// RUN: lamina-opt %s | lamina-opt | FileCheck %s
// RUN: lamina-opt %s -mlir-print-op-generic | lamina-opt | FileCheck %s
// RUN: lamina-opt %s -test-transform-dialect-erase-schedule | FileCheck %s --check-prefix=ERASED

// ERASED: module attributes {transform.with_named_sequence} {
// ERASED-NEXT: }

!h = !transform.any_op
!n = !transform.param<i64>
module attributes {transform.with_named_sequence} {
  // CHECK: transform.named_sequence private @outside(!transform.op<"func.func"> {transform.readonly})
  transform.named_sequence private @outside(!transform.op<"func.func"> {transform.readonly})
  transform.named_sequence @yes(%op: !h {transform.readonly}) -> !h {
    // CHECK: transform.match.operation_name %{{.*}} ["a", "b"] : !transform.any_op
    transform.match.operation_name %op ["a", "b"] : !h
    transform.yield %op : !h
  }
  transform.named_sequence @act(%op: !h {transform.readonly}) {
    // CHECK: transform.print %{{.*}} {name = "here"}
    transform.print %op {name = "here"} : !h
    transform.yield
  }
  transform.named_sequence @handles(%root: !h {transform.consumed}) {
    // CHECK: match ops{["a"]} interface{LinalgOp} attributes {x} filter_result_type = f32 in
    %op = transform.structured.match ops{["a"]} interface{LinalgOp} attributes {x} filter_result_type = f32 in %root : (!h) -> !h
    // CHECK: transform.get_operand %{{.*}}[except(0, -1)]
    %v = transform.get_operand %op[except(0, -1)] : (!h) -> !transform.any_value
    // CHECK: transform.get_type elemental
    %t = transform.get_type elemental %v : (!transform.any_value) -> !transform.type
    %n = transform.num_associations %op : (!h) -> !n
    // CHECK: transform.match.param.cmpi le
    transform.match.param.cmpi le %n, %n : !n
    // CHECK: transform.annotate %{{.*}} "count" = %{{.*}} : !transform.any_op, !transform.param<i64>
    transform.annotate %op "count" = %n : !h, !n
    // CHECK: transform.replicate num(%{{.*}}) %
    %many = transform.replicate num(%op) %root : !h, !h
    // CHECK: transform.sequence %{{.*}}, %{{.*}} : (!transform.any_op, !transform.param<i64>) failures(suppress)
    transform.sequence %op, %n : (!h, !n) failures(suppress) {
    ^bb0(%a: !h, %b: !n):
      // CHECK: transform.include @act failures(propagate) (%
      transform.include @act failures(propagate) (%a) : (!h) -> ()
    }
    // CHECK: transform.foreach %{{.*}}, %{{.*}} with_zip_shortest : {{.*}} -> !transform.any_op {
    %all = transform.foreach %op, %n with_zip_shortest : !h, !n -> !h {
    ^bb0(%a: !h, %b: !n):
      transform.yield %a : !h
    }
    // CHECK: transform.foreach_match restrict_root in %{{.*}} @yes -> @act
    %new = transform.foreach_match restrict_root in %root @yes -> @act : (!h) -> !h
    transform.yield
  }
  transform.named_sequence @steps(%op: !h {transform.consumed}, %n: !n {transform.readonly}) {
    // CHECK: tile_sizes [0, [4], %{{.*}}] interchange = [0, 2, 1] :
    %a, %loops:2 = transform.structured.tile_using_for %op tile_sizes [0, [4], %n] interchange = [0, 2, 1] : (!h, !n) -> (!h, !h, !h)
    // CHECK: tile_using_forall %{{.*}} num_threads [2, %{{.*}}] :
    %b, %loop = transform.structured.tile_using_forall %a num_threads [2, %n] : (!h, !n) -> (!h, !h)
    // CHECK: fuse %{{.*}} tile_sizes [2, 0] interchange [1, 0] :
    %c, %outer = transform.structured.fuse %b tile_sizes [2, 0] interchange [1, 0] : (!h) -> (!h, !h)
    // CHECK: pad_to_multiple_of [8] {padding_dimensions = [0], padding_values = [1 : i8]}
    %d:3 = transform.structured.pad %c pad_to_multiple_of [8] {padding_dimensions = [0], padding_values = [1 : i8]} : (!h) -> (!h, !h, !h)
    // CHECK: vector_sizes [2, %{{.*}}] {vectorize_nd_extract} : !transform.any_op, !transform.param<i64>
    transform.structured.vectorize %d#0 vector_sizes [2, %n] {vectorize_nd_extract} : !h, !n
    // CHECK: "canonicalize" with options = {"max-iterations" = %{{.*}}} to
    %e = transform.apply_registered_pass "canonicalize" with options = {"max-iterations" = %n} to %loop : (!h, !n) -> !h
    // CHECK: one_shot_bufferize layout{IdentityLayoutMap}
    %f = transform.bufferization.one_shot_bufferize layout{IdentityLayoutMap} %e : (!h) -> !h
    transform.apply_patterns to %f {
      // CHECK: lower_transpose lowering_strategy = shuffle_1d
      transform.apply_patterns.vector.lower_transpose lowering_strategy = "shuffle_1d"
    // CHECK: } {apply_cse} : !transform.any_op
    } {apply_cse} : !h
    transform.yield
  }
  // CHECK: transform.named_sequence @others
  transform.named_sequence @others(%op: !h {transform.readonly}) {
    %cast = transform.cast %op : !h to !transform.op<"scf.for">
    %selected = transform.select "scf.for" in %op : (!h) -> !h
    %parent = transform.get_parent_op %op {nth_parent = 2} : (!h) -> !h
    %producer = transform.get_producer_of_operand %op[0] : (!h) -> !h
    %users = transform.get_consumers_of_result %op[0] : (!h) -> !h
    %values = transform.get_result %op[all] : (!h) -> !transform.any_value
    %definers = transform.get_defining_op %values : (!transform.any_value) -> !h
    %merged = transform.merge_handles deduplicate %op, %users : !h
    %found = transform.collect_matching @yes in %op : (!h) -> !h
    %n = transform.param.constant 2 : i64 -> !n
    transform.match.operation_empty %op : !h
    transform.verify %op : !h
    transform.debug.emit_remark_at %op, "here" : !h
    transform.debug.emit_param_as_remark %n, "count" at %op : !n, !h
    transform.apply_cse to %op : !h
    transform.apply_dce to %op : !h
    transform.apply_licm to %op : !h
    transform.loop.hoist_loop_invariant_subsets %op : !h
    transform.structured.eliminate_empty_tensors %op : !h
    transform.bufferization.buffer_loop_hoisting %op : !h
    transform.bufferization.eliminate_empty_tensors %op : !h
    transform.scf.take_assumed_branch %op take_else_branch : (!h) -> ()
    %in:21 = transform.split_handle %op : (!h) -> (!h, !h, !h, !h, !h, !h, !h, !h, !h, !h, !h, !h, !h, !h, !h, !h, !h, !h, !h, !h, !h)
    %r0 = transform.structured.generalize %in#0 : (!h) -> !h
    %r1 = transform.structured.scalarize %in#1 : (!h) -> !h
    %r2 = transform.structured.decompose %in#2 : (!h) -> !h
    %r3 = transform.structured.decompose_interface %in#3 : (!h) -> !h
    %r4 = transform.structured.convert_to_loops %in#4 : (!h) -> !h
    %r5 = transform.structured.rewrite_in_destination_passing_style %in#5 : (!h) -> !h
    %r6 = transform.structured.hoist_redundant_vector_transfers %in#6 : (!h) -> !h
    %r7 = transform.structured.hoist_redundant_vector_broadcasts %in#7 : (!h) -> !h
    %r8 = transform.structured.vectorize_children_and_apply_patterns %in#8 : (!h) -> !h
    %r9 = transform.structured.interchange %in#9 iterator_interchange = [1, 0] : (!h) -> !h
    %r10 = transform.structured.pack %in#10 packed_sizes = [2, 0] : (!h) -> !h
    %r11:4 = transform.structured.tile_reduction_using_for %in#11 by tile_sizes = [0, 4] : (!h) -> (!h, !h, !h, !h)
    %r12:2 = transform.loop.forall_to_for %in#12 : (!h) -> (!h, !h)
    %r13 = transform.loop.forall_to_parallel %in#13 : (!h) -> !h
    %r14:2 = transform.loop.outline %in#14 {func_name = "f"} : (!h) -> (!h, !h)
    %pack = transform.cast %op : !h to !transform.op<"linalg.pack">
    %unpack = transform.cast %op : !h to !transform.op<"linalg.unpack">
    %empty = transform.cast %op : !h to !transform.op<"tensor.empty">
    %fused:2 = transform.structured.fuse_into_containing_op %in#15 into %op : (!h, !h) -> (!h, !h)
    %turned:3 = transform.structured.pack_transpose %in#16 with_compute_op(%in#17) inner_perm = [1, 0] : (!h, !h) -> (!h, !h, !h)
    transform.loop.unroll %in#18 {factor = 2} : !h
    transform.loop.promote_if_one_iteration %in#19 : !h
    %tiled:2 = transform.structured.tile_using_forall %in#20 tile_sizes *(%n) : (!h, !n) -> (!h, !h)
    %peeled:2 = transform.loop.peel %cast {peel_front = true} : (!transform.op<"scf.for">) -> (!h, !h)
    %p:3 = transform.structured.lower_pack %pack : (!transform.op<"linalg.pack">) -> (!transform.op<"tensor.pad">, !transform.op<"tensor.expand_shape">, !transform.op<"linalg.transpose">)
    %u:4 = transform.structured.lower_unpack %unpack : (!transform.op<"linalg.unpack">) -> (!transform.op<"tensor.empty">, !transform.op<"linalg.transpose">, !transform.op<"tensor.collapse_shape">, !transform.op<"tensor.extract_slice">)
    %new = transform.bufferization.empty_tensor_to_alloc_tensor %empty : (!transform.op<"tensor.empty">) -> !transform.op<"bufferization.alloc_tensor">
    transform.alternatives %parent : !h {
    ^bb0(%scope: !h):
      transform.lamina.register_tile %scope rows 6 vectors 2 : !h
      transform.apply_patterns to %scope {
        transform.apply_patterns.canonicalization
        transform.apply_patterns.linalg.decompose_pack_unpack
        transform.apply_patterns.linalg.decompose_pad
        transform.apply_patterns.linalg.erase_unnecessary_inputs
        transform.apply_patterns.linalg.fold_add_into_dest
        transform.apply_patterns.linalg.fold_pack_unpack_into_empty
        transform.apply_patterns.linalg.fold_unit_extent_dims_via_reshapes
        transform.apply_patterns.linalg.fold_unit_extent_dims_via_slices
        transform.apply_patterns.linalg.pad_vectorization
        transform.apply_patterns.linalg.tiling_canonicalization
        transform.apply_patterns.memref.expand_ops
        transform.apply_patterns.memref.expand_strided_metadata
        transform.apply_patterns.memref.extract_address_computations
        transform.apply_patterns.memref.fold_memref_alias_ops
        transform.apply_patterns.memref.resolve_ranked_shaped_type_result_dims
        transform.apply_patterns.scf.for_loop_canonicalization
        transform.apply_patterns.arm_neon.vector_contract_to_i8mm
        transform.apply_patterns.arm_sve.vector_contract_to_i8mm
        transform.apply_patterns.arm_sve.vector_contract_to_bfmmla
        transform.apply_patterns.arm_neon.vector_contract_to_bfmmla
        transform.apply_patterns.tensor.bubble_up_extract_slice
        transform.apply_patterns.tensor.decompose_concat
        transform.apply_patterns.tensor.drop_redundant_insert_slice_rank_expansion
        transform.apply_patterns.tensor.fold_into_pack_and_unpack
        transform.apply_patterns.tensor.fold_tensor_empty
        transform.apply_patterns.tensor.fold_tensor_subset_ops
        transform.apply_patterns.tensor.fold_tensor_subset_ops_into_vector_transfers
        transform.apply_patterns.tensor.merge_consecutive_insert_extract_slice
        transform.apply_patterns.tensor.reassociative_reshape_folding
        transform.apply_patterns.vector.cast_away_vector_leading_one_dim
        transform.apply_patterns.vector.drop_inner_most_unit_dims_from_xfer_ops
        transform.apply_patterns.vector.drop_unit_dims_with_shape_cast
        transform.apply_patterns.vector.elementwise_to_vector
        transform.apply_patterns.vector.fold_arith_extension
        transform.apply_patterns.vector.interleave_to_shuffle
        transform.apply_patterns.vector.lower_bitcast
        transform.apply_patterns.vector.lower_broadcast
        transform.apply_patterns.vector.lower_contraction
        transform.apply_patterns.vector.lower_create_mask
        transform.apply_patterns.vector.lower_gather
        transform.apply_patterns.vector.lower_interleave
        transform.apply_patterns.vector.lower_masked_transfers
        transform.apply_patterns.vector.lower_masks
        transform.apply_patterns.vector.lower_multi_reduction
        transform.apply_patterns.vector.lower_outerproduct
        transform.apply_patterns.vector.lower_scan
        transform.apply_patterns.vector.lower_shape_cast
        transform.apply_patterns.vector.lower_transfer
        transform.apply_patterns.vector.lower_transpose
        transform.apply_patterns.vector.materialize_masks
        transform.apply_patterns.vector.rank_reducing_subview_patterns
        transform.apply_patterns.vector.reduction_to_contract
        transform.apply_patterns.vector.rewrite_narrow_types
        transform.apply_patterns.vector.sink_mem_ops
        transform.apply_patterns.vector.sink_ops
        transform.apply_patterns.vector.split_transfer_full_partial
        transform.apply_patterns.vector.transfer_permutation_patterns
        transform.apply_patterns.vector.transfer_to_scf
        transform.apply_patterns.vector.unroll_from_elements
        transform.apply_patterns.vector.unroll_to_elements
      } : !h
    }
    transform.yield
  }
}

// CHECK-LABEL: @structured_matchers
module attributes {transform.with_named_sequence} {
  transform.named_sequence @structured_matchers(%op: !h {transform.readonly}) {
    // CHECK: transform.match.structured failures(propagate) %{{.*}} : (!transform.any_op) -> !transform.any_op {
    %found = transform.match.structured failures(propagate) %op : (!h) -> !h {
    ^bb0(%x: !h):
      transform.match.structured.body %x {passthrough} : !h
      %product:4 = transform.match.structured.classify_contraction_dims %x : (!h) -> (!n, !n, !n, !n)
      %window:8 = transform.match.structured.classify_convolution_dims %x : (!h) -> (!n, !n, !n, !n, !n, !n, !n, !n)
      // CHECK: transform.match.structured.dim %{{.*}}[except(-1)] {parallel} : (!transform.any_op) -> !transform.param<i64>
      %sizes = transform.match.structured.dim %x[except(-1)] {parallel} : (!h) -> !n
      %input = transform.match.structured.input %x[0] : (!h) -> !transform.any_value
      transform.match.structured.init %x[all] {permutation} : !h
      %bits = transform.match.structured.elemental_bitwidth %input : (!transform.any_value) -> !n
      %rank = transform.match.structured.rank %x : (!h) -> !n
      %inputs = transform.match.structured.num_inputs %x : (!h) -> !n
      %inits = transform.match.structured.num_inits %x : (!h) -> !n
      %user = transform.match.structured.result %x[0] single : (!h) -> !h
      transform.match.structured.yield %user : !h
    }
    %named = transform.structured.specialize %found : (!h) -> !h
    // CHECK: transform.structured.split %{{.*}} after 4 {dimension = 1 : i64} : !transform.any_op
    %parts = transform.structured.split %named after 4 {dimension = 1} : !h
    %steps:4 = transform.structured.split_reduction %parts {split_factor = 2} : (!h) -> (!h, !h, !h, !h)
    %dense = transform.structured.promote %steps#0 {use_alloca} : (!h) -> !h
    %pad = transform.structured.hoist_pad %steps#1 by 2 loops, transpose by [1, 0] : (!h) -> !h
    %loop = transform.loop.coalesce %steps#2 : (!h) -> !h
    transform.yield
  }
}
