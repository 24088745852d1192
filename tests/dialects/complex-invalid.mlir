// RUN: lamina-opt %s -split-input-file -verify-diagnostics

func.func @one_part() {
  // expected-error @+1 {{attribute 'value' must be an array of two numbers}}
  complex.constant [1.0] : complex<f64>
  return
}

// -----

func.func @parts_of_other_type() {
  // expected-error @+1 {{needs parts that make a complex<f32>}}
  complex.constant [1.0, 2.0] : complex<f32>
  return
}

// -----

func.func @integer_arithmetic(%a: complex<i32>) {
  // expected-error @+1 {{operand 'lhs' must be a complex of floats, not complex<i32>}}
  complex.add %a, %a : complex<i32>
  return
}

// -----

func.func @mixed_parts(%a: f32, %b: f64) {
  // expected-error @+1 {{needs 'imaginary' to be (f32), not (f64)}}
  "complex.create"(%a, %b) : (f32, f64) -> complex<f32>
  return
}

// -----

func.func @wider_part(%a: complex<f32>) {
  // expected-error @+1 {{needs 'result' to be (f32), not (f64)}}
  "complex.re"(%a) : (complex<f32>) -> f64
  return
}

// -----

func.func @bitcast_of_width(%a: complex<f32>) {
  // expected-error @+1 {{cannot change the width}}
  complex.bitcast %a : complex<f32> to i32
  return
}

// -----

func.func @bitcast_without_complex(%a: f64) {
  // expected-error @+1 {{needs exactly one of its two types to be complex}}
  complex.bitcast %a : f64 to i64
  return
}
