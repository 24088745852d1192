// RUN: lamina-opt %s -arm-sme-vector-legalization | FileCheck %s --check-prefix=LEGAL
// RUN: lamina-opt %s -convert-arith-to-arm-sme | FileCheck %s --check-prefix=ARITH
// RUN: lamina-opt %s -convert-vector-to-arm-sme -arm-sme-outer-product-fusion -convert-arm-sme-to-scf | FileCheck %s --check-prefix=SCF
// RUN: lamina-opt %s -test-lower-to-arm-sme -test-lower-to-llvm | FileCheck %s --check-prefix=LLVM
// RUN: lamina-opt %s -test-lower-to-arm-sme=fuse-outer-products=false | FileCheck %s --check-prefix=APART
// RUN: lamina-opt %s -test-lower-to-arm-sme -test-lower-to-llvm | lamina-translate -mlir-to-llvmir | FileCheck %s --check-prefix=TEXT

// LEGAL-LABEL: @two_tiles
// LEGAL-COUNT-2: arm_sme.tile_load {{.*}} vector<[4]x[4]xf32>
// LEGAL-COUNT-2: arm_sme.tile_store {{.*}} layout<vertical>
// LLVM-LABEL: llvm.func @two_tiles
// LLVM-SAME: arm_locally_streaming, arm_new_za
// LLVM: "arm_sme.intr.ld1w.horiz"
// LLVM: "arm_sme.intr.st1w.vert"
// TEXT: call void @llvm.aarch64.sme.ld1w.horiz
// TEXT: "aarch64_new_za" "aarch64_pstate_sm_body"
func.func @two_tiles(%from: memref<?x?xf32>, %to: memref<?x?xf32>, %i: index) {
  %0 = vector.load %from[%i, %i] : memref<?x?xf32>, vector<[4]x[8]xf32>
  %1 = vector.transpose %0, [1, 0] : vector<[4]x[8]xf32> to vector<[8]x[4]xf32>
  vector.store %1, %to[%i, %i] : memref<?x?xf32>, vector<[8]x[4]xf32>
  return
}

// LEGAL-LABEL: @widening
// LEGAL: vector.outerproduct
// ARITH-LABEL: @widening
// ARITH: arm_sme.zero : vector<[4]x[4]xf32>
// ARITH: vector.outerproduct
// SCF-LABEL: @widening
// SCF-NOT: arith.extf
// SCF: %[[LHS:.*]] = vector.interleave %arg0, %arg1
// SCF: %[[RHS:.*]] = vector.interleave %arg1, %arg0
// SCF: %[[SUM:.*]] = arm_sme.fmopa_2way %[[LHS]], %[[RHS]] acc(
// SCF: scf.for %[[ROW:.*]] = %
// SCF: arm_sme.store_tile_slice %[[SUM]], %[[ROW]]
// LLVM-LABEL: llvm.func @widening
// LLVM-SAME: arm_new_za, arm_streaming
// LLVM: "arm_sme.intr.zero"() <{tile_mask = 17 : i32}>
// LLVM: "arm_sme.intr.mopa.wide"
// APART-LABEL: @widening
// APART-COUNT-2: "arm_sme.intr.mopa"
func.func @widening(%x: vector<[4]xf16>, %y: vector<[4]xf16>, %to: memref<?x?xf32>, %i: index) {
  %zero = arith.constant dense<0.0> : vector<[4]x[4]xf32>
  %a = arith.extf %x : vector<[4]xf16> to vector<[4]xf32>
  %b = arith.extf %y : vector<[4]xf16> to vector<[4]xf32>
  %0 = vector.outerproduct %a, %b, %zero : vector<[4]xf32>, vector<[4]xf32>
  %1 = vector.outerproduct %b, %a, %0 : vector<[4]xf32>, vector<[4]xf32>
  vector.store %1, %to[%i, %i] : memref<?x?xf32>, vector<[4]x[4]xf32>
  return
}

// LLVM-LABEL: llvm.func @no_tiles
// LLVM-NOT: streaming
// LLVM: "arm_sme.intr.cntsd"
func.func @no_tiles() -> index {
  %0 = arm_sme.streaming_vl <word>
  return %0 : index
}
