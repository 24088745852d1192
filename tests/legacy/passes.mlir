// RUN: lamina-opt %s -linalg-bufferize | FileCheck %s --check-prefix=PARTIAL
// RUN: lamina-opt %s -tensor-constant-bufferize -linalg-bufferize -std-bufferize -tensor-bufferize -func-bufferize -finalizing-bufferize | FileCheck %s --check-prefix=BUFFERS
// RUN: lamina-opt %s -linalg-comprehensive-module-bufferize | FileCheck %s --check-prefix=BUFFERS
// RUN: lamina-opt %s -func-bufferize -convert-linalg-to-llvm -convert-scf-to-std -convert-memref-to-llvm -convert-std-to-llvm=emit-c-wrappers -reconcile-unrealized-casts | FileCheck %s --check-prefix=LLVM
// RUN: not lamina-opt %s -finalizing-bufferize 2>&1 | FileCheck %s --check-prefix=EARLY

// PARTIAL: func.func @double(%arg0: tensor<2xf32>)
// PARTIAL: linalg.add ins(%{{.*}} : memref<2xf32>, memref<2xf32>)
// BUFFERS-NOT: tensor<
// BUFFERS: linalg.add
// BUFFERS-NOT: tensor<
// LLVM-NOT: memref
// LLVM: llvm.fadd
// LLVM: llvm.func @_mlir_ciface_double
// EARLY: warning: the pass -finalizing-bufferize is old MLIR; MLIR 22 has -one-shot-bufferize
// EARLY: error: {{.*}} -func-bufferize must come before
func.func @double(%t: tensor<2xf32>) -> f32 {
  %c0 = arith.constant 0 : index
  %ones = arith.constant dense<1.0> : tensor<2xf32>
  %sum = linalg.add ins(%t, %t : tensor<2xf32>, tensor<2xf32>) outs(%ones : tensor<2xf32>) -> tensor<2xf32>
  %first = tensor.extract %sum[%c0] : tensor<2xf32>
  return %first : f32
}
