// RUN: lamina-opt %s -split-input-file -verify-diagnostics

func.func @missing_size() {
  // expected-error @+1 {{has 0 dynamic sizes, but its type needs 1}}
  bufferization.alloc_tensor() : tensor<?xf32>
  return
}

// -----

func.func @sizes_with_copy(%a: index, %b: tensor<?xf32>) {
  // expected-error @+1 {{takes its sizes from the tensor that it copies}}
  bufferization.alloc_tensor(%a) copy(%b) : tensor<?xf32>
  return
}

// -----

func.func @not_writable(%a: tensor<2xf32>, %b: memref<2xf32>) {
  // expected-error @+1 {{needs a memref destination to be 'writable'}}
  bufferization.materialize_in_destination %a in %b : (tensor<2xf32>, memref<2xf32>) -> ()
  return
}

// -----

func.func @restricted_tensor(%a: tensor<2xf32>) {
  // expected-error @+1 {{allows 'restrict' and 'writable' only with a memref destination}}
  bufferization.materialize_in_destination %a in restrict %a : (tensor<2xf32>, tensor<2xf32>) -> tensor<2xf32>
  return
}

// -----

func.func @unranked_destination(%a: tensor<2xf32>, %b: memref<*xf32>) {
  // expected-error @+1 {{needs a rank for both operands or for neither}}
  bufferization.materialize_in_destination %a in writable %b : (tensor<2xf32>, memref<*xf32>) -> ()
  return
}

// -----

func.func @other_shape(%a: tensor<2xf32>) {
  // expected-error @+1 {{needs tensor<2xf32> and memref<3xf32> to have one shape}}
  bufferization.to_buffer %a : tensor<2xf32> to memref<3xf32>
  return
}

// -----

func.func @other_elements(%a: memref<2xf32>) {
  // expected-error @+1 {{needs memref<2xf32> and tensor<2xi32> to have one element type}}
  bufferization.to_tensor %a : memref<2xf32> to tensor<2xi32>
  return
}

// -----

func.func @condition_count(%a: memref<f32>, %b: i1) {
  // expected-error @+1 {{needs one condition for each memref}}
  bufferization.dealloc (%a : memref<f32>) if (%b, %b)
  return
}

// -----

// expected-error @+1 {{needs 'bufferization.access' to be one of the strings none, read, write}}
func.func private @unknown_access(tensor<f32> {bufferization.access = "peek"})

// -----

// expected-error @+1 {{has no body, so it cannot have 'bufferization.writable'}}
func.func private @writable_without_body(tensor<f32> {bufferization.writable = true})

// -----

// expected-error @+1 {{has the argument attribute 'bufferization.fast', which does not exist}}
func.func private @unknown_annotation(tensor<f32> {bufferization.fast})
