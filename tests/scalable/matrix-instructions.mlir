// RUN: lamina-opt %s -convert-vector-to-llvm="enable-arm-sve enable-arm-neon enable-arm-i8mm enable-arm-bf16" | FileCheck %s
// RUN: lamina-opt %s -transform-interpreter | FileCheck %s --check-prefix=SCRIPT

#product = {
  indexing_maps = [affine_map<(m, n, k) -> (m, k)>, affine_map<(m, n, k) -> (n, k)>, affine_map<(m, n, k) -> (m, n)>],
  iterator_types = ["parallel", "parallel", "reduction"]
}

// CHECK-LABEL: @signed_by_unsigned
// CHECK-COUNT-2: arm_sve.intr.usmmla
// CHECK-NOT: mmla
// SCRIPT-COUNT-2: arm_sve.usmmla
func.func @signed_by_unsigned(%a: vector<2x8xi8>, %b: vector<[4]x8xi8>, %c: vector<2x[4]xi32>) -> vector<2x[4]xi32> {
  %x = arith.extsi %a : vector<2x8xi8> to vector<2x8xi32>
  %y = arith.extui %b : vector<[4]x8xi8> to vector<[4]x8xi32>
  %r = vector.contract #product %x, %y, %c : vector<2x8xi32>, vector<[4]x8xi32> into vector<2x[4]xi32>
  return %r : vector<2x[4]xi32>
}

// CHECK-LABEL: @two_steps
// CHECK-COUNT-2: arm_neon.intr.bfmmla
// CHECK-NOT: mmla
// SCRIPT-COUNT-2: arm_neon.intr.bfmmla
func.func @two_steps(%a: vector<2x8xbf16>, %b: vector<2x8xbf16>, %c: vector<2x2xf32>) -> vector<2x2xf32> {
  %r = vector.contract #product %a, %b, %c : vector<2x8xbf16>, vector<2x8xbf16> into vector<2x2xf32>
  return %r : vector<2x2xf32>
}

// CHECK-LABEL: @too_shallow
// CHECK-NOT: mmla
// CHECK: return
// SCRIPT: vector.contract
func.func @too_shallow(%a: vector<2x4xi8>, %b: vector<2x4xi8>, %c: vector<2x2xi32>) -> vector<2x2xi32> {
  %r = vector.contract #product %a, %b, %c : vector<2x4xi8>, vector<2x4xi8> into vector<2x2xi32>
  return %r : vector<2x2xi32>
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op) {
    %functions = transform.structured.match ops{["func.func"]} in %root : (!transform.any_op) -> !transform.any_op
    transform.apply_patterns to %functions {
      transform.apply_patterns.arm_sve.vector_contract_to_i8mm
      transform.apply_patterns.arm_sve.vector_contract_to_bfmmla
      transform.apply_patterns.arm_neon.vector_contract_to_i8mm
      transform.apply_patterns.arm_neon.vector_contract_to_bfmmla
    } : !transform.any_op
    transform.yield
  }
}
