// RUN: lamina run %s | FileCheck %s

// Each trip gets the tensor's own elements, though the trip before it wrote to its buffer.
func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %one = arith.constant 1.0 : f32
  %given = arith.constant dense<[1.0, 2.0]> : tensor<2xf32>
  %empty = tensor.empty() : tensor<2xf32>
  %doubled = linalg.add ins(%given, %given : tensor<2xf32>, tensor<2xf32>) outs(%empty : tensor<2xf32>) -> tensor<2xf32>
  scf.for %trip = %c0 to %c2 step %c1 {
    %buffer = bufferization.to_buffer %doubled : tensor<2xf32> to memref<2xf32>
    %old = memref.load %buffer[%c0] : memref<2xf32>
    %new = arith.addf %old, %one : f32
    memref.store %new, %buffer[%c0] : memref<2xf32>
    // CHECK-COUNT-2: {{^3$}}
    vector.print %new : f32
  }
  return
}
