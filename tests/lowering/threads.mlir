// RUN: lamina-opt %s -convert-parallel-loops-to-threads="threads=2" | FileCheck %s
// RUN: lamina-opt %s -outline-repeated-kernels | FileCheck %s --check-prefix=ONCE

// CHECK: func.func private @parallel_part(
// CHECK: arith.constant 1.0
// CHECK: memref.store {{.*}} : memref<8x512x512xf32>
// ONCE: func.func private @kernel(%arg0: memref<8x512x512xf32>) attributes {no_inline}
// ONCE: arith.constant 1.0

// The first two loops are the same but for their buffers. The third has another constant.
// CHECK-LABEL: func.func @alike
// CHECK: constant @parallel_part :
// CHECK: llvm.call @lamina_parallel
// CHECK: constant @parallel_part :
// CHECK: llvm.call @lamina_parallel
// CHECK-NOT: constant @parallel_part :
// CHECK: llvm.call @lamina_parallel
// ONCE-LABEL: func.func @alike
// ONCE: call @kernel(%arg0)
// ONCE-NEXT: call @kernel(%arg1)
// ONCE-NEXT: scf.forall
func.func @alike(%a: memref<8x512x512xf32>, %b: memref<8x512x512xf32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %n = arith.constant 512 : index
  %one = arith.constant 1.0 : f32
  %two = arith.constant 2.0 : f32
  scf.forall (%i) in (8) {
    scf.for %j = %c0 to %n step %c1 {
      scf.for %k = %c0 to %n step %c1 {
        memref.store %one, %a[%i, %j, %k] : memref<8x512x512xf32>
      }
    }
  }
  scf.forall (%i) in (8) {
    scf.for %j = %c0 to %n step %c1 {
      scf.for %k = %c0 to %n step %c1 {
        memref.store %one, %b[%i, %j, %k] : memref<8x512x512xf32>
      }
    }
  }
  scf.forall (%i) in (8) {
    scf.for %j = %c0 to %n step %c1 {
      scf.for %k = %c0 to %n step %c1 {
        memref.store %two, %b[%i, %j, %k] : memref<8x512x512xf32>
      }
    }
  }
  return
}

// CHECK-LABEL: func.func @small
// CHECK: scf.forall
// CHECK-NOT: scf.forall
// CHECK: llvm.call @lamina_parallel
// ONCE-LABEL: func.func @small
// ONCE-COUNT-2: scf.forall
func.func @small(%a: memref<2xindex>) {
  scf.forall (%i) in (2) {
    memref.store %i, %a[%i] : memref<2xindex>
  }
  scf.forall (%i) in (2) {
    memref.store %i, %a[%i] : memref<2xindex>
  } {lamina.worthwhile}
  return
}
