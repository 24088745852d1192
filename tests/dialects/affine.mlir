// RUN: lamina-opt %s -mlir-print-op-generic | lamina-opt
// test_round_trip.py also holds the output to this very text.

#map = affine_map<(d0)[s0] -> (d0 floordiv 4 + s0 mod 3)>
#map1 = affine_map<(d0) -> (d0, 8)>
#set = affine_set<(d0)[s0] : (-d0 + s0 >= 0, d0 mod 2 == 0)>
module {
  func.func @indices(%arg0: index) {
    %0 = affine.apply #map(%arg0)[%arg0]
    %1 = affine.min #map1(%arg0)
    %2 = affine.max #map1(%arg0)
    %3:3 = affine.delinearize_index %arg0 into (4, %arg0) : index, index, index
    %4 = affine.linearize_index [%arg0, %arg0] by (4) : index
    %5 = affine.linearize_index disjoint [%arg0, %arg0] by (%arg0, 4) : index
    return
  }

  func.func @control(%arg0: index, %arg1: f32) {
    affine.for %arg2 = 0 to %arg0 {
    }
    %0 = affine.for %arg2 = max #map1(%arg0) to 64 step 2 iter_args(%arg3 = %arg1) -> (f32) {
      affine.yield %arg3 : f32
    }
    %1 = affine.if #set(%arg0)[%arg0] -> f32 {
      affine.yield %arg1 : f32
    } else {
      affine.yield %arg1 : f32
    }
    %2 = affine.parallel (%arg2, %arg3) = (0, 1) to (min(9, symbol(%arg0)), 8) step (1, 2) reduce ("addf") -> (f32) {
      affine.yield %arg1 : f32
    }
    return
  }

  func.func @memory(%arg0: index, %arg1: memref<?xf32>, %arg2: f32, %arg3: vector<4xf32>, %arg4: memref<8xf32, 1>, %arg5: memref<1xi32>) {
    %0 = affine.load %arg1[%arg0 * 2 + 1] : memref<?xf32>
    affine.store %arg2, %arg1[symbol(%arg0)] : memref<?xf32>
    %1 = affine.vector_load %arg1[0] : memref<?xf32>, vector<4xf32>
    affine.vector_store %arg3, %arg1[4] : memref<?xf32>, vector<4xf32>
    affine.prefetch %arg1[%arg0], write, locality<2>, data : memref<?xf32>
    affine.dma_start %arg1[0], %arg4[%arg0], %arg5[0], %arg0, %arg0, %arg0 : memref<?xf32>, memref<8xf32, 1>, memref<1xi32>
    affine.dma_wait %arg5[0], %arg0 : memref<1xi32>
    return
  }
}
