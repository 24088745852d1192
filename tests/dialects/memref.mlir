// RUN: lamina-opt %s -mlir-print-op-generic | lamina-opt
// test_round_trip.py also holds the output to this very text.

module {
  memref.global "private" constant @table : memref<2xi32> = dense<[1, 2]> {alignment = 16 : i64}
  memref.global @scratch : memref<f32> = uninitialized
  memref.global @elsewhere : memref<f32>

  func.func @allocation(%arg0: index, %arg1: memref<4xf32>) {
    %0 = memref.get_global @table : memref<2xi32>
    %alloc = memref.alloc(%arg0)[%arg0] {alignment = 64 : i64} : memref<?xf32, strided<[1], offset: ?>>
    %1 = memref.realloc %arg1(%arg0) : memref<4xf32> to memref<?xf32>
    memref.dealloc %arg1 : memref<4xf32>
    %2 = memref.alloca_scope  -> (index) {
      %alloca = memref.alloca() : memref<f32>
      memref.alloca_scope.return %arg0 : index
    }
    return
  }

  func.func @access(%arg0: memref<4xf32>, %arg1: index, %arg2: f32, %arg3: memref<?xf32, 1>, %arg4: memref<i32>) {
    %0 = memref.load %arg0[%arg1] {nontemporal = true} : memref<4xf32>
    memref.store %arg2, %arg0[%arg1] : memref<4xf32>
    memref.copy %arg0, %arg3 : memref<4xf32> to memref<?xf32, 1>
    memref.prefetch %arg0[%arg1], read, locality<3>, instr : memref<4xf32>
    %1 = memref.atomic_rmw maxnumf %arg2, %arg0[%arg1] : (f32, memref<4xf32>) -> f32
    %2 = memref.generic_atomic_rmw %arg0[%arg1] : memref<4xf32> {
    ^bb0(%arg5: f32):
      memref.atomic_yield %arg5 : f32
    }
    memref.dma_start %arg0[%arg1], %arg3[%arg1], %arg1, %arg4[] : memref<4xf32>, memref<?xf32, 1>, memref<i32>
    memref.dma_wait %arg4[], %arg1 : memref<i32>
    return
  }

  func.func @metadata(%arg0: memref<*xf32>, %arg1: index, %arg2: memref<4x8xf32>, %arg3: memref<f32>) {
    %dim = memref.dim %arg0, %arg1 : memref<*xf32>
    %0 = memref.rank %arg0 : memref<*xf32>
    %intptr = memref.extract_aligned_pointer_as_index %arg0 : memref<*xf32> -> index
    %base_buffer, %offset, %sizes:2, %strides:2 = memref.extract_strided_metadata %arg2 : memref<4x8xf32> -> memref<f32>, index, index, index, index, index
    %assume_align = memref.assume_alignment %arg2, 32 : memref<4x8xf32>
    %1:2 = memref.distinct_objects %arg2, %arg3 : memref<4x8xf32>, memref<f32>
    return
  }

  func.func @views(%arg0: memref<4x8xf32>, %arg1: index, %arg2: memref<?xf32, strided<[1]>>, %arg3: memref<?xindex>, %arg4: memref<64xi8>) {
    %cast = memref.cast %arg0 : memref<4x8xf32> to memref<?x8xf32, strided<[?, 1], offset: ?>>
    %memspacecast = memref.memory_space_cast %arg0 : memref<4x8xf32> to memref<4x8xf32, 3>
    %reinterpret_cast = memref.reinterpret_cast %arg0 to offset: [%arg1], sizes: [3], strides: [2] : memref<4x8xf32> to memref<3xf32, strided<[2], offset: ?>>
    %subview = memref.subview %arg0[0, 2] [4, 1] [1, 1] : memref<4x8xf32> to memref<4xf32, strided<[8], offset: 2>>
    %transpose = memref.transpose %arg0 (d0, d1) -> (d1, d0) : memref<4x8xf32> to memref<8x4xf32, strided<[1, 8]>>
    %collapse_shape = memref.collapse_shape %arg0 [[0, 1]] : memref<4x8xf32> into memref<32xf32>
    %expand_shape = memref.expand_shape %arg2 [[0, 1]] output_shape [%arg1, 2] : memref<?xf32, strided<[1]>> into memref<?x2xf32>
    %reshape = memref.reshape %arg0(%arg3) : (memref<4x8xf32>, memref<?xindex>) -> memref<*xf32>
    %view = memref.view %arg4[%arg1][%arg1] : memref<64xi8> to memref<?xf32>
    return
  }
}
