// RUN: lamina-opt %s -split-input-file -verify-diagnostics

func.func @f(%x: tensor<2xf32>, %y: tensor<3xf32>) {
  // expected-error @below {{shapes fit each other}}
  %z = stablehlo.add %x, %y : (tensor<2xf32>, tensor<3xf32>) -> tensor<2xf32>
  return
}

// -----

func.func @f(%x: tensor<2x3xf32>) {
  // expected-error @below {{distinct dimensions below 2}}
  %z = stablehlo.transpose %x, dims = [1, 1] : (tensor<2x3xf32>) -> tensor<3x3xf32>
  return
}

// -----

func.func @f(%x: tensor<4xf32>) {
  // expected-error @below {{lies within its operand}}
  %z = stablehlo.slice %x [2:6] : (tensor<4xf32>) -> tensor<4xf32>
  return
}
