// RUN: lamina upgrade %s | FileCheck %s

// CHECK-DAG: #[[CSC:.+]] = #sparse_tensor.encoding<{ map = (d0, d1) -> (d1 : dense, d0 : compressed), posWidth = 32, crdWidth = 16 }>
#CSC = #sparse_tensor.encoding<{
  dimLevelType = ["dense", "compressed"], dimOrdering = affine_map<(i, j) -> (j, i)>,
  pointerBitWidth = 32, indexBitWidth = 16
}>
// CHECK-DAG: #[[COO:.+]] = #sparse_tensor.encoding<{ map = (d0, d1) -> (d0 : compressed(nonunique, nonordered), d1 : singleton(nonordered)) }>
#COO = #sparse_tensor.encoding<{ dimLevelType = ["compressed-nu-no", "singleton-no"] }>
// CHECK-DAG: map = (d0, d1) -> (d1 floordiv 3 : compressed, d0 floordiv 2 : compressed, d0 mod 2 : dense, d1 mod 3 : dense) }>
#Blocks = #sparse_tensor.encoding<{
  dimLevelType = ["compressed", "compressed", "dense", "dense"],
  dimOrdering = affine_map<(a, b, c, d) -> (b, a, c, d)>,
  higherOrdering = affine_map<(i, j) -> (i floordiv 2, j floordiv 3, i mod 2, j mod 3)>
}>
// CHECK-DAG: map = (d0, d1) -> (d1 : dense, d0 : loose_compressed(nonunique)), crdWidth = 8 }>
#Loose = #sparse_tensor.encoding<{
  crdWidth = 8, lvlTypes = ["dense", "compressed_hi_nu"], dimToLvl = affine_map<(i, j) -> (j, i)>
}>
// CHECK-DAG: map = (d0 : #sparse_tensor<slice(1, ?, 2)>) -> (d0 : compressed) }>
#Slice = #sparse_tensor.encoding<{ lvlTypes = ["compressed"], dimSlices = [(1, ?, 2)] }>
// CHECK-DAG: d1 mod 4 : structured[2, 4]), posWidth = 8 }>
#TwoOfFour = #sparse_tensor.encoding<{
  posWidth = 8, map = (i, j) -> (i : dense, j floordiv 4 : dense, j mod 4 : block2_4)
}>
#Vector = #sparse_tensor.encoding<{ lvlTypes = ["compressed"] }>

func.func private @types(tensor<4x6xf32, #Blocks>, tensor<4x6xf32, #Loose>, tensor<?xf32, #Slice>, tensor<4x8xf32, #TwoOfFour>)

// CHECK-LABEL: func.func @arrays
// CHECK: %[[EMPTY:.+]] = tensor.empty(%arg1) : tensor<4x?xf32, #[[CSC]]>
// CHECK: %[[FULL:.+]] = tensor.insert %arg2 into %[[EMPTY]][%c1, %c1]
// CHECK: sparse_tensor.positions %[[FULL]] {level = 1 : index} {{.*}} to memref<?xi32>
// CHECK: sparse_tensor.coordinates %arg0 {level = 1 : index} {{.*}} to memref<?xindex, strided<[?], offset: ?>>
// CHECK: sparse_tensor.coordinates_buffer %arg0
// CHECK: sparse_tensor.sort  quick_sort %arg1, %{{.*}} {perm_map = #map}
// CHECK: bufferization.dealloc_tensor %[[FULL]]
func.func @arrays(%coo: tensor<4x4xf32, #COO>, %n: index, %x: f32) {
  %c1 = arith.constant 1 : index
  %c4 = arith.constant 4 : index
  %empty = sparse_tensor.init [%c4, %n] : tensor<4x?xf32, #CSC>
  %full = sparse_tensor.insert %x into %empty[%c1, %c1] : tensor<4x?xf32, #CSC>
  %pointers = sparse_tensor.pointers %full, %c1 : tensor<4x?xf32, #CSC> to memref<?xi32>
  %indices = sparse_tensor.indices %coo {dimension = 1 : index} : tensor<4x4xf32, #COO> to memref<?xindex, strided<[?], offset: ?>>
  %all = sparse_tensor.indices_buffer %coo : tensor<4x4xf32, #COO> to memref<?xindex>
  sparse_tensor.sort_coo quick_sort %n, %all {nx = 2 : index} : memref<?xindex>
  sparse_tensor.release %full : tensor<4x?xf32, #CSC>
  return
}

// CHECK-LABEL: func.func @packing
// CHECK-COUNT-2: sparse_tensor.assemble (%arg1, %arg2), %arg0
// CHECK: %ret_levels:2, %ret_values, %lvl_lens:2, %val_len = sparse_tensor.disassemble
// CHECK-SAME: out_lvls(%arg1, %arg2 : {{.*}}) out_vals(%arg0 :
// CHECK: return %ret_values, %ret_levels#1, %val_len
func.func @packing(%v: tensor<3xf32>, %p: tensor<2xindex>, %c: tensor<3xindex>) -> (tensor<3xf32>, tensor<3xindex>, index) {
  %a = sparse_tensor.pack %v, %p, %c : tensor<3xf32>, tensor<2xindex>, tensor<3xindex> to tensor<9xf32, #Vector>
  %b = sparse_tensor.assemble %v, %p, %c : tensor<3xf32>, tensor<2xindex>, tensor<3xindex> to tensor<9xf32, #Vector>
  %r:6 = sparse_tensor.unpack %b : tensor<9xf32, #Vector> outs(%v, %p, %c : tensor<3xf32>, tensor<2xindex>, tensor<3xindex>)
    -> tensor<3xf32>, (tensor<2xindex>, tensor<3xindex>), index, (index, index)
  return %r#0, %r#2, %r#3 : tensor<3xf32>, tensor<3xindex>, index
}
