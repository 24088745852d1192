// RUN: lamina-opt %s -approximate-vector-math | FileCheck %s

// CHECK-LABEL: @only_vectors
// CHECK: math.exp %{{.*}} : f32
// CHECK-NOT: math.{{exp|erf|log|tanh|powf}}
// CHECK: math.fma
// CHECK-NOT: math.{{exp|erf|log|tanh|powf}}
// CHECK: return
func.func @only_vectors(%s: f32, %v: vector<16xf32>, %d: vector<8xf64>) -> (f32, vector<16xf32>, vector<8xf64>) {
  %0 = math.exp %s : f32
  %1 = math.exp %v : vector<16xf32>
  %2 = math.erf %1 : vector<16xf32>
  %3 = math.powf %2, %v : vector<16xf32>
  %4 = math.log %d : vector<8xf64>
  %5 = math.tanh %4 : vector<8xf64>
  return %0, %3, %5 : f32, vector<16xf32>, vector<8xf64>
}

// CHECK-LABEL: @huge_angles
// CHECK: %[[ANY:.*]] = vector.reduction <or>
// CHECK: scf.if %[[ANY]]
// CHECK-NEXT: math.sin
func.func @huge_angles(%v: vector<16xf32>) -> vector<16xf32> {
  %0 = math.sin %v : vector<16xf32>
  return %0 : vector<16xf32>
}
