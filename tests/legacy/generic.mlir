// RUN: lamina upgrade %s | lamina-opt | FileCheck %s

#id = affine_map<(i) -> (i)>
// CHECK: func.func @generic(%arg0: tensor<?xf32>, %arg1: index)
"builtin.func"() ({
^bb0(%t: tensor<?xf32>, %n: index):
  // CHECK: tensor.extract_slice %arg0[0] [%arg1] [1]
  %s = "tensor.extract_slice"(%t, %n) {operand_segment_sizes = dense<[1, 0, 1, 0]> : vector<4xi32>, static_offsets = [0], static_sizes = [-1], static_strides = [1]} : (tensor<?xf32>, index) -> tensor<?xf32>
  // CHECK: tensor.empty(%arg1)
  %e = "linalg.init_tensor"(%n) {static_sizes = [-1]} : (index) -> tensor<?xf32>
  // CHECK: linalg.generic
  %g = "linalg.generic"(%s, %e) ({
  ^bb0(%x: f32, %y: f32):
    "linalg.yield"(%x) : (f32) -> ()
  }) {indexing_maps = [#id, #id], iterator_types = ["parallel"], operand_segment_sizes = dense<1> : vector<2xi32>} : (tensor<?xf32>, tensor<?xf32>) -> tensor<?xf32>
  %pad = "arith.constant"() {value = 0.0 : f32} : () -> f32
  // CHECK: vector.transfer_read
  %v = "vector.transfer_read"(%g, %n, %pad) {operand_segment_sizes = dense<[1, 1, 1, 0]> : vector<4xi32>, permutation_map = #id} : (tensor<?xf32>, index, f32) -> vector<4xf32>
  // CHECK: vector.extract %{{.*}}[2] : f32 from vector<4xf32>
  %x = "vector.extract"(%v) {position = [2]} : (vector<4xf32>) -> f32
  // CHECK: output_shape [2, 2]
  %c = "tensor.cast"(%g) : (tensor<?xf32>) -> tensor<4xf32>
  %r = "tensor.expand_shape"(%c) {reassociation = [[0, 1]]} : (tensor<4xf32>) -> tensor<2x2xf32>
  // CHECK: affine.delinearize_index %arg1 into (%arg1)
  %d = "affine.delinearize_index"(%n, %n) : (index, index) -> index
  "std.return"(%x) : (f32) -> ()
}) {sym_name = "generic", type = (tensor<?xf32>, index) -> f32} : () -> ()
