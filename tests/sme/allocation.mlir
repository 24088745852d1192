// RUN: lamina-opt %s -test-arm-sme-tile-allocation -verify-diagnostics | FileCheck %s

// A loop updates its tile in place. The first value is needed afterwards, so it is copied, once.
// CHECK-LABEL: @accumulator
// CHECK: arm_sme.tile_load {{.*}}tile_id = 1
// CHECK: arm_sme.copy_tile {{.*}}tile_id = 0
// CHECK-NOT: arm_sme.copy_tile
// CHECK: arm_sme.outerproduct {{.*}}tile_id = 0
// CHECK-NOT: arm_sme.copy_tile
// CHECK: return
func.func @accumulator(%m: memref<?x?xf32>, %x: vector<[4]xf32>, %i: index) {
  %first = arm_sme.tile_load %m[%i, %i] : memref<?x?xf32>, vector<[4]x[4]xf32>
  %last = scf.for %k = %i to %i step %i iter_args(%sum = %first) -> vector<[4]x[4]xf32> {
    %next = arm_sme.outerproduct %x, %x acc(%sum) : vector<[4]xf32>, vector<[4]xf32>
    scf.yield %next : vector<[4]x[4]xf32>
  }
  arm_sme.tile_store %last, %m[%i, %i] : memref<?x?xf32>, vector<[4]x[4]xf32>
  arm_sme.tile_store %first, %m[%i, %i] : memref<?x?xf32>, vector<[4]x[4]xf32>
  return
}

// The tile of bytes is all of ZA, so it overlaps any other that is live.
// CHECK-LABEL: @overlap
// CHECK: arm_sme.zero {tile_id = 16 : i32} : vector<[16]x[16]xi8>
// CHECK: arm_sme.zero {tile_id = 0 : i32} : vector<[4]x[4]xf32>
// CHECK: arm_sme.zero {tile_id = 0 : i32} : vector<[16]x[16]xi8>
func.func @overlap(%bytes: memref<?x?xi8>, %words: memref<?x?xf32>, %i: index) {
  // expected-warning @below {{failed to allocate SME virtual tile}}
  %0 = arm_sme.zero : vector<[16]x[16]xi8>
  %1 = arm_sme.zero : vector<[4]x[4]xf32>
  arm_sme.tile_store %1, %words[%i, %i] : memref<?x?xf32>, vector<[4]x[4]xf32>
  // expected-warning @below {{failed to allocate SME virtual tile}}
  arm_sme.tile_store %0, %bytes[%i, %i] : memref<?x?xi8>, vector<[16]x[16]xi8>
  %2 = arm_sme.zero : vector<[16]x[16]xi8>
  arm_sme.tile_store %2, %bytes[%i, %i] : memref<?x?xi8>, vector<[16]x[16]xi8>
  return
}
