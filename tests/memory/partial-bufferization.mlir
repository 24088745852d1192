// RUN: lamina-opt %s -allow-unregistered-dialect -empty-tensor-to-alloc-tensor -one-shot-bufferize="allow-unknown-ops buffer-alignment=128" | FileCheck %s
// RUN: not lamina-opt %s -allow-unregistered-dialect -one-shot-bufferize 2>&1 | FileCheck %s --check-prefix=STRICT

// CHECK-LABEL: func @signature_and_unknown_ops_keep_their_tensors(%arg0: tensor<4xf32>
// CHECK:      %[[IN:.*]] = bufferization.to_buffer %arg0 read_only
// CHECK:      %[[NEW:.*]] = memref.alloc() {alignment = 128 : i64}
// CHECK:      linalg.exp ins(%[[IN]] : {{.*}}) outs(%[[NEW]]
// CHECK:      %[[OUT:.*]] = bufferization.to_tensor %[[NEW]]
// CHECK:      "other.op"(%[[OUT]])
// STRICT: error: 'other.op' op was not bufferized
func.func @signature_and_unknown_ops_keep_their_tensors(%t: tensor<4xf32>) {
  %empty = tensor.empty() : tensor<4xf32>
  %r = linalg.exp ins(%t : tensor<4xf32>) outs(%empty : tensor<4xf32>) -> tensor<4xf32>
  "other.op"(%r) : (tensor<4xf32>) -> ()
  return
}
