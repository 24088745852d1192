// RUN: lamina-opt %s -mlir-print-op-generic | lamina-opt
// test_round_trip.py also holds the output to this very text.

module {
  func.func @annotated(%arg0: tensor<4xf32> {bufferization.access = "read", bufferization.buffer_layout = affine_map<(d0) -> (d0 + 1)>, bufferization.writable = false}) {
    return
  }

  func.func @tensors(%arg0: index, %arg1: tensor<?xf32>, %arg2: memref<?xf32>) {
    %0 = bufferization.alloc_tensor(%arg0) size_hint=%arg0 {memory_space = 1 : i64} : tensor<?xf32>
    %1 = bufferization.alloc_tensor() copy(%arg1) : tensor<?xf32>
    %2 = bufferization.materialize_in_destination %arg1 in %arg1 : (tensor<?xf32>, tensor<?xf32>) -> tensor<?xf32>
    bufferization.materialize_in_destination %arg1 in restrict writable %arg2 : (tensor<?xf32>, memref<?xf32>) -> ()
    %3 = bufferization.to_tensor %arg2 restrict writable : memref<?xf32> to tensor<?xf32>
    %4 = bufferization.to_buffer %arg1 read_only : tensor<?xf32> to memref<?xf32>
    bufferization.dealloc_tensor %arg1 : tensor<?xf32>
    return
  }

  func.func @buffers(%arg0: memref<2xf32>, %arg1: i1, %arg2: memref<*xi8>) {
    %0 = bufferization.clone %arg0 : memref<2xf32> to memref<?xf32>
    %1 = bufferization.dealloc (%arg0 : memref<2xf32>) if (%arg1) retain (%arg2 : memref<*xi8>)
    bufferization.dealloc
    return
  }
}
