// RUN: lamina-opt %s -sparse-compiler="enable-runtime-library=false vl=2" | lamina-runner -e main -entry-point-result=void | FileCheck %s

#Vector = #sparse_tensor.encoding<{ dimLevelType = ["compressed"] }>

func @main() {
  %c0 = arith.constant 0 : index
  %dense = arith.constant dense<[0.0, 0.0, 5.0]> : tensor<3xf32>
  %sparse = sparse_tensor.convert %dense : tensor<3xf32> to tensor<3xf32, #Vector>
  %indices = sparse_tensor.indices %sparse, %c0 : tensor<3xf32, #Vector> to memref<?xindex>
  %first = memref.load %indices[%c0] : memref<?xindex>
  // CHECK: 2
  vector.print %first : index
  sparse_tensor.release %sparse : tensor<3xf32, #Vector>
  return
}
