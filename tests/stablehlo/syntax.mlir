// RUN: lamina-opt %s | lamina-opt | FileCheck %s
// RUN: lamina-opt %s -mlir-print-op-generic | lamina-opt | FileCheck %s
// RUN: lamina-opt %s -stablehlo-legalize-to-linalg | lamina-opt | FileCheck %s --check-prefix=LINALG

// LINALG-NOT: hlo.
// LINALG: linalg.generic
// LINALG: scf.for
// LINALG-NOT: hlo.
func.func @main(%x: tensor<4x6xf32>, %image: tensor<1x4x4x2xf32>, %filters: tensor<3x3x2x2xf32>) -> (tensor<4xf32>, tensor<4x2xf32>, tensor<1x4x4x2xf32>, tensor<2x2xf32>) {
  // CHECK: stablehlo.constant dense<0.000000e+00> : tensor<f32>
  %zero = stablehlo.constant dense<0.0> : tensor<f32>
  %first = stablehlo.constant dense<0> : tensor<i32>
  // CHECK: stablehlo.dot_general %arg0, %arg0, contracting_dims = [1] x [1], precision = [DEFAULT, HIGHEST]
  %square = stablehlo.dot_general %x, %x, contracting_dims = [1] x [1], precision = [DEFAULT, HIGHEST] : (tensor<4x6xf32>, tensor<4x6xf32>) -> tensor<4x4xf32>
  // CHECK: applies stablehlo.add across dimensions = [1]
  %sums = stablehlo.reduce(%square init: %zero) applies stablehlo.add across dimensions = [1] : (tensor<4x4xf32>, tensor<f32>) -> tensor<4xf32>
  // CHECK: stablehlo.while(%[[I:.*]] = %{{.*}}, %[[Y:.*]] = %{{.*}}) : tensor<i32>, tensor<4xf32>
  // CHECK: stablehlo.compare LT, %[[I]], %{{.*}}, SIGNED
  // CHECK: chlo.erf %[[Y]]
  %last:2 = stablehlo.while(%i = %first, %y = %sums) : tensor<i32>, tensor<4xf32> cond {
    %end = stablehlo.constant dense<3> : tensor<i32>
    %goes_on = stablehlo.compare LT, %i, %end, SIGNED : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.return %goes_on : tensor<i1>
  } do {
    %one = stablehlo.constant dense<1> : tensor<i32>
    %next = stablehlo.add %i, %one : tensor<i32>
    %z = chlo.erf %y : tensor<4xf32> -> tensor<4xf32>
    stablehlo.return %next, %z : tensor<i32>, tensor<4xf32>
  }
  // CHECK: chlo.top_k(%arg0, k = 2)
  %top, %places = chlo.top_k(%x, k = 2) : tensor<4x6xf32> -> (tensor<4x2xf32>, tensor<4x2xi32>)
  // CHECK: dim_numbers = [b, 0, 1, f]x[0, 1, i, o]->[b, 0, 1, f], window = {pad = {{\[\[}}1, 1], [1, 1]]}
  %features = stablehlo.convolution(%image, %filters) dim_numbers = [b, 0, 1, f]x[0, 1, i, o]->[b, 0, 1, f], window = {pad = [[1, 1], [1, 1]]} {batch_group_count = 1 : i64, feature_group_count = 1 : i64} : (tensor<1x4x4x2xf32>, tensor<3x3x2x2xf32>) -> tensor<1x4x4x2xf32>
  // CHECK: stablehlo.slice %arg0 [1:3, 0:6:3]
  %part = stablehlo.slice %x [1:3, 0:6:3] : (tensor<4x6xf32>) -> tensor<2x2xf32>
  return %last#1, %top, %features, %part : tensor<4xf32>, tensor<4x2xf32>, tensor<1x4x4x2xf32>, tensor<2x2xf32>
}
