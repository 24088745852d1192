// RUN: lamina-opt %s -mlir-print-op-generic | lamina-opt
// test_round_trip.py also holds the output to this very text.

#map = affine_map<(d0, d1) -> (d0, d1)>
#map1 = affine_map<(d0, d1) -> (d1)>
#map2 = affine_map<(d0, d1) -> (d0)>
#map3 = affine_map<(d0, d1) -> (0, d0)>
module {
  func.func @elements(%arg0: index, %arg1: vector<2x4xf32>, %arg2: vector<4xf32>, %arg3: f32, %arg4: vector<[8]xf32>) {
    %0 = vector.extract %arg1[1, %arg0] : f32 from vector<2x4xf32>
    %1 = vector.insert %arg2, %arg1 [1] : vector<4xf32> into vector<2x4xf32>
    %2 = vector.from_elements %arg3, %arg3 : vector<2xf32>
    %3:4 = vector.to_elements %arg2 : vector<4xf32>
    %4 = vector.extract_strided_slice %arg1 {offsets = [1], sizes = [1], strides = [1]} : vector<2x4xf32> to vector<1x4xf32>
    %5 = vector.insert_strided_slice %arg2, %arg1 {offsets = [1, 0], strides = [1]} : vector<4xf32> into vector<2x4xf32>
    %6 = vector.scalable.extract %arg4[4] : vector<4xf32> from vector<[8]xf32>
    %7 = vector.scalable.insert %arg2, %arg4[0] : vector<4xf32> into vector<[8]xf32>
    %8 = vector.step : vector<[4]xindex>
    %vscale = vector.vscale
    return
  }

  func.func @shapes(%arg0: vector<4xf32>, %arg1: vector<2x4xf32>) {
    %0 = vector.broadcast %arg0 : vector<4xf32> to vector<[2]x4xf32>
    %1 = vector.shuffle %arg0, %arg0 [7, -1, 0] : vector<4xf32>, vector<4xf32>
    %2 = vector.interleave %arg0, %arg0 : vector<4xf32> -> vector<8xf32>
    %res1, %res2 = vector.deinterleave %arg0 : vector<4xf32> -> vector<2xf32>
    %3 = vector.shape_cast %arg1 : vector<2x4xf32> to vector<8xf32>
    %4 = vector.transpose %arg1, [1, 0] : vector<2x4xf32> to vector<4x2xf32>
    %5 = vector.bitcast %arg0 : vector<4xf32> to vector<16xi8>
    return
  }

  func.func @arithmetic(%arg0: vector<2x4xf32>, %arg1: vector<4xf32>, %arg2: vector<2xf32>, %arg3: f32) {
    %0 = vector.contract {indexing_maps = [#map, #map1, #map2], iterator_types = ["parallel", "reduction"], kind = #vector.kind<add>} %arg0, %arg1, %arg2 : vector<2x4xf32>, vector<4xf32> into vector<2xf32>
    %1 = vector.outerproduct %arg2, %arg1, %arg0 {kind = #vector.kind<maxnumf>} : vector<2xf32>, vector<4xf32>
    %2 = vector.outerproduct %arg2, %arg3 : vector<2xf32>, f32
    %3 = vector.fma %arg1, %arg1, %arg1 : vector<4xf32>
    %4 = vector.reduction <mul>, %arg1, %arg3 fastmath<reassoc> : vector<4xf32> into f32
    %5 = vector.multi_reduction <add>, %arg0, %arg1 [0] : vector<2x4xf32> to vector<4xf32>
    %dest, %accumulated_value = vector.scan <add>, %arg0, %arg2 {inclusive = true, reduction_dim = 1 : i64} : vector<2x4xf32>, vector<2xf32>
    return
  }

  func.func @masks(%arg0: index, %arg1: memref<?xf32>, %arg2: f32, %arg3: vector<4xf32>) {
    %0 = vector.constant_mask [1, 4] : vector<2x[4]xi1>
    %1 = vector.create_mask %arg0 : vector<4xi1>
    %2 = vector.mask %1, %arg3 { vector.transfer_read %arg1[%arg0], %arg2 : memref<?xf32>, vector<4xf32> } : vector<4xi1> -> vector<4xf32>
    return
  }

  func.func @memory(%arg0: memref<?xf32>, %arg1: index, %arg2: vector<4xf32>, %arg3: vector<4xi1>, %arg4: vector<4xi32>, %arg5: memref<4xf32>) {
    %0 = vector.load %arg0[%arg1] {alignment = 16 : i64} : memref<?xf32>, vector<4xf32>
    vector.store %arg2, %arg0[%arg1] : memref<?xf32>, vector<4xf32>
    %1 = vector.maskedload %arg0[%arg1], %arg3, %arg2 : memref<?xf32>, vector<4xi1>, vector<4xf32> into vector<4xf32>
    %2 = vector.expandload %arg0[%arg1], %arg3, %arg2 : memref<?xf32>, vector<4xi1>, vector<4xf32> into vector<4xf32>
    vector.maskedstore %arg0[%arg1], %arg3, %arg2 : memref<?xf32>, vector<4xi1>, vector<4xf32>
    vector.compressstore %arg0[%arg1], %arg3, %arg2 : memref<?xf32>, vector<4xi1>, vector<4xf32>
    %3 = vector.gather %arg0[%arg1] [%arg4], %arg3, %arg2 : memref<?xf32>, vector<4xi32>, vector<4xi1>, vector<4xf32> into vector<4xf32>
    vector.scatter %arg0[%arg1] [%arg4], %arg3, %arg2 : memref<?xf32>, vector<4xi32>, vector<4xi1>, vector<4xf32>
    %4 = vector.type_cast %arg5 : memref<4xf32> to memref<vector<4xf32>>
    return
  }

  func.func @transfers(%arg0: index, %arg1: vector<4xi1>, %arg2: tensor<?x?xf32>, %arg3: f32, %arg4: vector<2x4xf32>) {
    %0 = vector.transfer_read %arg2[%arg0, %arg0], %arg3, %arg1 {in_bounds = [true, false], permutation_map = #map3} : tensor<?x?xf32>, vector<2x4xf32>
    %1 = vector.transfer_write %arg4, %arg2[%arg0, %arg0] : vector<2x4xf32>, tensor<?x?xf32>
    return
  }

  func.func @printing(%arg0: i32) {
    vector.print %arg0 : i32 punctuation <comma>
    vector.print str "done\0A"
    return
  }
}
