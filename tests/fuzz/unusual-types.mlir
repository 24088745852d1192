// RUN: not lamina-opt %s -split-input-file -auto-schedule -test-lower-to-llvm 2>&1 | FileCheck %s

// CHECK-DAG: a constant buffer must be a 'memref.global'
func.func @f() -> memref<3xi8> {
    %cst = arith.constant dense<[1, 2, 3]> : memref<3xi8>
    return %cst : memref<3xi8> }

// -----

// CHECK-DAG: llvm.switch %arg0 : i32
module {
  func.func @f(%arg0: si32) {
    cf.switch %arg0 : si32, [
      default: ^bb1,
      4294967295: ^bb2
    ]
  ^bb1:  // pred: ^bb0
    return
  ^bb2:  // pred: ^bb0
    return
  }
}

