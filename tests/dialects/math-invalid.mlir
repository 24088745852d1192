// RUN: lamina-opt %s -split-input-file -verify-diagnostics

func.func @integer_sine(%a: i32) {
  // expected-error @+1 {{operand 'operand' must be a float, or a vector or tensor of that, not}}
  math.sin %a : i32
  return
}

// -----

func.func @float_bit_count(%a: f32) {
  // expected-error @+1 {{operand 'operand' must be a signless integer or index, or a vector or}}
  math.ctpop %a : f32
  return
}

// -----

func.func @float_exponent(%a: f32) {
  // expected-error @+1 {{operand 'rhs' must be a signless integer or index, or a vector or tensor}}
  math.fpowi %a, %a : f32, f32
  return
}

// -----

func.func @exponent_shape(%a: vector<2xf32>, %b: vector<3xi32>) {
  // expected-error @+1 {{needs all its vectors or tensors to be of one kind and shape}}
  math.fpowi %a, %b : vector<2xf32>, vector<3xi32>
  return
}

// -----

func.func @classification_result(%a: f32) {
  // expected-error @+1 {{needs 'result' to be (i1), not (f32)}}
  "math.isnan"(%a) : (f32) -> f32
  return
}
