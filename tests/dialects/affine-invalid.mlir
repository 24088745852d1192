// RUN: lamina-opt %s -split-input-file -verify-diagnostics

func.func @two_results(%a: index) {
  // expected-error @+1 {{needs a map with exactly one result}}
  affine.apply affine_map<(i) -> (i, i)>(%a)
  return
}

// -----

func.func @operand_count() {
  // expected-error @+1 {{expected 1 dimension operands and 1 symbol operands, found 1 and 0}}
  affine.min affine_map<(i)[n] -> (i, n)>(%a)
  return
}

// -----

func.func @negative_step() {
  // expected-error @+1 {{attribute 'step' must be a positive index}}
  affine.for %i = 0 to 4 step -1 { }
  return
}

// -----

func.func @bound_without_min() {
  // expected-error @+1 {{this bound has several results, so it needs 'min' first}}
  affine.for %i = 0 to affine_map<() -> (4, 8)>() { }
  return
}

// -----

func.func @counter_as_symbol(%a: memref<4xf32>) {
  affine.for %i = 0 to 4 {
    // expected-error @+1 {{has an operand that is not an affine symbol}}
    affine.load %a[symbol(%i)] : memref<4xf32>
  }
  return
}

// -----

func.func @loaded_subscript(%a: memref<4xindex>) {
  affine.for %i = 0 to 4 {
    %j = affine.load %a[%i] : memref<4xindex>
    // expected-error @+1 {{has an operand that is not an affine dimension}}
    affine.load %a[%j] : memref<4xindex>
  }
  return
}

// -----

func.func @subscript_count(%a: memref<4xf32>) {
  // expected-error @+1 {{needs one subscript for each dimension of its memref}}
  affine.load %a[0, 0] : memref<4xf32>
  return
}

// -----

func.func @vector_of_vectors(%a: memref<4xvector<2xf32>>) {
  // expected-error @+1 {{needs a vector of its memref's element type}}
  affine.vector_load %a[0] : memref<4xvector<2xf32>>, vector<2xf32>
  return
}

// -----

func.func @yield_type(%a: f32) {
  // expected-error @+1 {{must give one value of the same type for each result of the enclosing op}}
  affine.for %i = 0 to 4 iter_args(%s = %a) -> f32 { affine.yield %i : index }
  return
}

// -----

func.func @reduction_kind(%a: f32) {
  // expected-error @+1 {{cannot reduce f32 with 'addi'}}
  affine.parallel (%i) = (0) to (4) reduce ("addi") -> f32 { affine.yield %a : f32 }
  return
}

// -----

func.func @basis_length(%a: index) {
  // expected-error @+1 {{needs one index for each size of its basis, or one more}}
  affine.linearize_index [%a] by (2, 3) : index
  return
}

// -----

func.func @zero_in_basis(%a: index) {
  // expected-error @+1 {{needs positive sizes in its basis}}
  affine.delinearize_index %a into (2, 0) : index, index
  return
}
