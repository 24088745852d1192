// RUN: lamina-opt %s -fix-vector-scale | FileCheck %s

// CHECK-LABEL: @stretches
// CHECK-SAME: (%[[V:.*]]: vector<8xf32>)
// CHECK: %[[HIGH:.*]] = vector.shuffle %[[V]], %[[V]] [4, 5, 6, 7]
// CHECK: vector.insert_strided_slice %[[HIGH]], %[[V]] {offsets = [0]
// CHECK: ub.poison : vector<4xf32>
// CHECK: ub.poison : vector<8xf32>
func.func @stretches(%v: vector<[8]xf32>) -> (vector<[8]xf32>, vector<4xf32>, vector<[8]xf32>) {
  %high = vector.scalable.extract %v[4] : vector<4xf32> from vector<[8]xf32>
  %both = vector.scalable.insert %high, %v[0] : vector<4xf32> into vector<[8]xf32>
  %beyond = vector.scalable.extract %v[44] : vector<4xf32> from vector<[8]xf32>
  %lost = vector.scalable.insert %high, %v[8] : vector<4xf32> into vector<[8]xf32>
  return %both, %beyond, %lost : vector<[8]xf32>, vector<4xf32>, vector<[8]xf32>
}
