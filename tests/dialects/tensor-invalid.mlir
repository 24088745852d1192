// RUN: lamina-opt %s -split-input-file -verify-diagnostics

func.func @missing_size() {
  // expected-error @+1 {{has 0 dynamic sizes, but its type needs 1}}
  tensor.empty() : tensor<?xf32>
  return
}

// -----

func.func @index_count(%a: tensor<2x2xf32>, %b: index) {
  // expected-error @+1 {{has 1 indices for a rank of 2}}
  tensor.extract %a[%b] : tensor<2x2xf32>
  return
}

// -----

func.func @cast_of_size(%a: tensor<2xf32>) {
  // expected-error @+1 {{cannot change a size}}
  tensor.cast %a : tensor<2xf32> to tensor<3xf32>
  return
}

// -----

func.func @bitcast_of_width(%a: tensor<2xf32>) {
  // expected-error @+1 {{cannot make elements of 8 bits from 32}}
  tensor.bitcast %a : tensor<2xf32> to tensor<2xi8>
  return
}

// -----

func.func @element_count(%a: tensor<6xf32>, %b: tensor<2xi32>) {
  // expected-error @+1 {{cannot change the number of elements}}
  tensor.reshape %a(%b) : (tensor<6xf32>, tensor<2xi32>) -> tensor<2x2xf32>
  return
}

// -----

func.func @groups_out_of_order(%a: tensor<2x3xf32>) {
  // expected-error @+1 {{needs groups that list the dimensions of tensor<2x3xf32> in order}}
  tensor.collapse_shape %a [[1, 0]] : tensor<2x3xf32> into tensor<6xf32>
  return
}

// -----

func.func @expansion_size(%a: tensor<6xf32>) {
  // expected-error @+1 {{has groups that do not merge tensor<2x2xf32> into tensor<6xf32>}}
  tensor.expand_shape %a [[0, 1]] output_shape [2, 2] : tensor<6xf32> into tensor<2x2xf32>
  return
}

// -----

func.func @slice_out_of_bounds(%a: tensor<4xf32>) {
  // expected-error @+1 {{goes out of bounds in dimension 0}}
  tensor.extract_slice %a[2] [2] [2] : tensor<4xf32> to tensor<2xf32>
  return
}

// -----

func.func @slice_type(%a: tensor<3xf32>, %b: tensor<4xf32>) {
  // expected-error @+1 {{selects a part of tensor<4xf32> that does not have the type}}
  tensor.insert_slice %a into %b[0] [2] [1] : tensor<3xf32> into tensor<4xf32>
  return
}

// -----

func.func @padded_size(%a: f32, %b: tensor<4xf32>) {
  // expected-error @+1 {{needs the result type tensor<6xf32>, or one that says more}}
  tensor.pad %b low[1] high[1] { ^bb0(%i: index): tensor.yield %a : f32 } : tensor<4xf32> to tensor<5xf32>
  return
}

// -----

func.func @generated_type() {
  // expected-error @+1 {{must yield f32}}
  tensor.generate { ^bb0(%i: index): tensor.yield %i : index } : tensor<4xf32>
  return
}

// -----

func.func @joined_size(%a: tensor<4xf32>) {
  // expected-error @+1 {{has sizes that clash in dimension 0}}
  tensor.concat dim(0) %a, %a : (tensor<4xf32>, tensor<4xf32>) -> tensor<9xf32>
  return
}

// -----

func.func @scatter_not_unique(%a: tensor<2xf32>, %b: tensor<4xf32>, %c: tensor<2x1xindex>) {
  // expected-error @+1 {{needs 'unique', the promise that no coordinates repeat}}
  tensor.scatter %a into %b[%c] scatter_dims([0]) : (tensor<2xf32>, tensor<4xf32>, tensor<2x1xindex>) -> tensor<4xf32>
  return
}
