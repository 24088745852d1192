// RUN: lamina-opt %s -loop-invariant-subset-hoisting | FileCheck %s
// RUN: lamina-opt %s -loop-invariant-code-motion | FileCheck %s --check-prefix=LICM

// LICM-LABEL: func.func @invariant
// LICM-NEXT: arith.muli
// LICM-NEXT: scf.for
// LICM-NEXT: scf.for
// LICM-NEXT: arith.divui
// LICM-NEXT: memref.load
func.func @invariant(%m: memref<?xindex>, %a: index, %n: index, %step: index) {
  scf.for %i = %a to %n step %step {
    scf.for %j = %a to %n step %step {
      %square = arith.muli %a, %a : index
      %may_trap = arith.divui %square, %n : index
      %may_change = memref.load %m[%may_trap] : memref<?xindex>
      memref.store %may_change, %m[%j] : memref<?xindex>
    }
  }
  return
}

// CHECK-LABEL: func.func @accumulator
// CHECK: vector.transfer_read
// CHECK-NEXT: affine.for {{.*}} -> (vector<8xf32>)
// CHECK-NEXT: scf.for {{.*}} -> (vector<8xf32>)
// CHECK-NEXT: arith.addf
// CHECK-NEXT: scf.yield
// CHECK: affine.yield
// CHECK: vector.transfer_write
func.func @accumulator(%t: tensor<8xf32>, %v: vector<8xf32>, %pad: f32, %n: index) -> tensor<8xf32> {
  %c0 = arith.constant 0 : index
  %r = affine.for %i = 0 to %n iter_args(%outer = %t) -> tensor<8xf32> {
    %s = scf.for %j = %c0 to %n step %n iter_args(%acc = %outer) -> tensor<8xf32> {
      %old = vector.transfer_read %acc[%c0], %pad {in_bounds = [true]} : tensor<8xf32>, vector<8xf32>
      %new = arith.addf %old, %v : vector<8xf32>
      %w = vector.transfer_write %new, %acc[%c0] {in_bounds = [true]} : vector<8xf32>, tensor<8xf32>
      scf.yield %w : tensor<8xf32>
    }
    affine.yield %s : tensor<8xf32>
  }
  return %r : tensor<8xf32>
}

// With no trips, the tensor may be too short to read.
// CHECK-LABEL: func.func @may_not_run
// CHECK: scf.for
// CHECK-NEXT: vector.transfer_read
func.func @may_not_run(%t: tensor<?xf32>, %pad: f32, %n: index) -> tensor<?xf32> {
  %c0 = arith.constant 0 : index
  %r = scf.for %j = %c0 to %n step %n iter_args(%acc = %t) -> tensor<?xf32> {
    %old = vector.transfer_read %acc[%c0], %pad {in_bounds = [true]} : tensor<?xf32>, vector<8xf32>
    %new = arith.addf %old, %old : vector<8xf32>
    %w = vector.transfer_write %new, %acc[%c0] {in_bounds = [true]} : vector<8xf32>, tensor<?xf32>
    scf.yield %w : tensor<?xf32>
  }
  return %r : tensor<?xf32>
}

// The last lane is padding on every trip, and the shuffle moves it in.
// CHECK-LABEL: func.func @padding_reaches_other_lanes
// CHECK: scf.for
// CHECK-NEXT: vector.transfer_read
func.func @padding_reaches_other_lanes(%t: tensor<1xf32>, %pad: f32, %n: index) -> tensor<1xf32> {
  %c0 = arith.constant 0 : index
  %r = scf.for %j = %c0 to %n step %n iter_args(%acc = %t) -> tensor<1xf32> {
    %old = vector.transfer_read %acc[%c0], %pad : tensor<1xf32>, vector<2xf32>
    %new = vector.shuffle %old, %old [1, 0] : vector<2xf32>, vector<2xf32>
    %w = vector.transfer_write %new, %acc[%c0] : vector<2xf32>, tensor<1xf32>
    scf.yield %w : tensor<1xf32>
  }
  return %r : tensor<1xf32>
}
