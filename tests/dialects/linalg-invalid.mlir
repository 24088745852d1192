// RUN: lamina-opt %s -split-input-file -verify-diagnostics

func.func @map_count(%a: memref<f32>) {
  // expected-error @+1 {{needs one indexing map for each operand}}
  linalg.generic {indexing_maps = [], iterator_types = []} outs(%a : memref<f32>) {
^bb0(%x: f32):
    linalg.yield %x : f32
  }
  return
}

// -----

func.func @yielded_type(%a: memref<f32>, %b: i32) {
  linalg.generic {indexing_maps = [affine_map<() -> ()>], iterator_types = []} outs(%a : memref<f32>) {
^bb0(%x: f32):
    // expected-error @+1 {{gives (i32), but the outputs hold (f32)}}
    linalg.yield %b : i32
  }
  return
}

// -----

func.func @loop_out_of_range(%a: memref<4xindex>) {
  linalg.map outs(%a : memref<4xindex>) (%x: index) {
    // expected-error @+1 {{asks for loop 1, but there are only 1}}
    %i = linalg.index 1 : index
    linalg.yield %i : index
  }
  return
}

// -----

func.func @inner_sizes(%a: memref<2x3xf32>, %b: memref<4x2xf32>, %c: memref<2x2xf32>) {
  // expected-error @+1 {{runs from 0 to 2 along dimension 0 of operand 1, which has the size 4}}
  linalg.matmul ins(%a, %b : memref<2x3xf32>, memref<4x2xf32>) outs(%c : memref<2x2xf32>)
  return
}

// -----

func.func @operand_count(%a: memref<2xf32>) {
  linalg.add ins(%a : memref<2xf32>) outs(%a : memref<2xf32>)
  // expected-error @+1 {{needs 2 inputs and one output}}
  return
}

// -----

func.func @tensors_and_buffers(%a: tensor<2xf32>, %b: memref<2xf32>) {
  // expected-error @+1 {{cannot mix tensors and memrefs}}
  linalg.copy ins(%a : tensor<2xf32>) outs(%b : memref<2xf32>)
  return
}

// -----

func.func @missing_result(%a: f32, %b: tensor<2xf32>) {
  // expected-error @+1 {{needs one result of the same type for each tensor destination}}
  linalg.fill ins(%a : f32) outs(%b : tensor<2xf32>)
  return
}

// -----

func.func @fill_type(%a: f64, %b: memref<2xf32>) {
  // expected-error @+1 {{needs a scalar of the type f32}}
  linalg.fill ins(%a : f64) outs(%b : memref<2xf32>)
  return
}

// -----

func.func @integer_exponential(%a: memref<2xi32>) {
  // expected-error @+1 {{the function 'exp' is not defined for (i32)}}
  linalg.exp ins(%a : memref<2xi32>) outs(%a : memref<2xi32>)
  return
}

// -----

func.func @contraction_without_maps() {
  // expected-error @+1 {{expected 'indexing_maps' before the operands}}
  linalg.contract ins(%a, %a : memref<2xf32>, memref<2xf32>) outs(%a : memref<f32>)
  return
}

// -----

func.func @window_overruns(%a: memref<4xf32>, %b: memref<3xf32>) {
  // expected-error @+1 {{runs from 0 to 4 along dimension 0 of operand 0, which has the size 4}}
  linalg.conv_1d ins(%a, %b : memref<4xf32>, memref<3xf32>) outs(%b : memref<3xf32>)
  return
}

// -----

func.func @zero_stride(%a: memref<?x?x?xf32>, %b: memref<?xf32>) {
  // expected-error @+1 {{cannot have strides of 0}}
  linalg.pooling_nwc_sum {strides = dense<0> : tensor<1xi64>} ins(%a, %b : memref<?x?x?xf32>, memref<?xf32>) outs(%a : memref<?x?x?xf32>)
  return
}

// -----

func.func @reduced_shape(%a: memref<2x3xf32>, %b: memref<2xf32>) {
  // expected-error @+1 {{needs memref<2xf32> to be memref<2x3xf32> without the dimensions [0]}}
  linalg.reduce { arith.addf } ins(%a : memref<2x3xf32>) outs(%b : memref<2xf32>) dimensions = [0]
  return
}

// -----

func.func @not_a_permutation(%a: memref<2x2xf32>) {
  // expected-error @+1 {{needs a permutation of the input's 2 dimensions}}
  linalg.transpose ins(%a : memref<2x2xf32>) outs(%a : memref<2x2xf32>) permutation = [1, 1]
  return
}

// -----

func.func @partial_tile(%a: tensor<7xf32>, %b: tensor<2x4xf32>) {
  // expected-error @+1 {{needs a padding_value: the tiles do not divide dimension 0}}
  linalg.pack %a inner_dims_pos = [0] inner_tiles = [4] into %b : tensor<7xf32> -> tensor<2x4xf32>
  return
}

// -----

func.func @softmax_dimension(%a: memref<2xf32>) {
  // expected-error @+1 {{needs a dimension of memref<2xf32>}}
  linalg.softmax dimension(1) ins(%a : memref<2xf32>) outs(%a : memref<2xf32>)
  return
}
