// RUN: not lamina-opt %s -split-input-file -sparsify -one-shot-bufferize=bufferize-function-boundaries -fix-vector-scale -test-lower-to-llvm 2>&1 | FileCheck %s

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

// -----

// CHECK-DAG: llvm.mlir.poison : vector<4xf32>
func.func @beyond_the_least_size(%v: vector<[1]xf32>) -> vector<4xf32> {
  %part = vector.scalable.extract %v[4] : vector<4xf32> from vector<[1]xf32>
  return %part : vector<4xf32>
}

// -----

#csr = #sparse_tensor.encoding<{map = (i, j) -> (i : dense, j : compressed)}>
// CHECK-DAG: llvm.func @static_workspace
func.func @static_workspace() -> memref<4xf32> {
  %t = tensor.empty() : tensor<3x4xf32, #csr>
  %values, %filled, %added, %count = sparse_tensor.expand %t
    : tensor<3x4xf32, #csr> to memref<4xf32>, memref<4xi1>, memref<4xindex>
  return %values : memref<4xf32>
}

// -----

#csr = #sparse_tensor.encoding<{map = (i, j) -> (i : dense, j : compressed)}>
// CHECK-DAG: past the limit of 63 levels
func.func private @levels(!sparse_tensor.iter_space<#csr, lvls = 0 to 4294967296>)
