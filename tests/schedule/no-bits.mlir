// RUN: lamina-opt %s -auto-vectorize | FileCheck %s

// CHECK: linalg.matmul
func.func @product(%a: memref<32x32xi0>) {
  %c = memref.alloc() : memref<32x32xi0>
  linalg.matmul ins(%a, %a : memref<32x32xi0>, memref<32x32xi0>) outs(%c : memref<32x32xi0>)
  return
}
