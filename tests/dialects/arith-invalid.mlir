// RUN: lamina-opt %s -split-input-file -verify-diagnostics

func.func @signed_constant() {
  // expected-error @+1 {{needs a signless integer type}}
  arith.constant 1 : si32
  return
}

// -----

func.func @scalable_constant() {
  // expected-error @+1 {{of a scalable vector must be a splat}}
  arith.constant dense<[1, 2]> : vector<[2]xi32>
  return
}

// -----

func.func @constant_of_other_type() {
  // expected-error @+1 {{needs 'result' to be (i8), not (i32)}}
  "arith.constant"() <{value = 1 : i8}> : () -> i32
  return
}

// -----

func.func @float_in_integer_op(%a: f32) {
  // expected-error @+1 {{operand 'lhs' must be a signless integer or index, or a vector or tensor}}
  arith.addi %a, %a : f32
  return
}

// -----

func.func @mixed_types(%a: f32, %b: f64) {
  // expected-error @+1 {{needs one type for 'lhs' and 'rhs' and 'result'}}
  "arith.mulf"(%a, %b) : (f32, f64) -> f32
  return
}

// -----

func.func @memref_operands(%a: memref<2xf32>) {
  // expected-error @+1 {{operand 'lhs' must be a float, or a vector or tensor of that, not}}
  arith.addf %a, %a : memref<2xf32>
  return
}

// -----

func.func @narrowing_extension(%a: i32) {
  // expected-error @+1 {{needs a result type that is wider than i32}}
  arith.extsi %a : i32 to i8
  return
}

// -----

func.func @widening_truncation(%a: f16) {
  // expected-error @+1 {{needs a result type that is narrower than f16}}
  arith.truncf %a : f16 to f32
  return
}

// -----

func.func @cast_of_shape(%a: vector<2xi32>) {
  // expected-error @+1 {{needs all its vectors or tensors to be of one kind and shape}}
  arith.sitofp %a : vector<2xi32> to vector<3xf32>
  return
}

// -----

func.func @bitcast_of_width(%a: i32) {
  // expected-error @+1 {{needs a result type that is as wide as i32}}
  arith.bitcast %a : i32 to f64
  return
}

// -----

func.func @index_cast_without_index(%a: i32) {
  // expected-error @+1 {{casts between index and an integer type}}
  arith.index_cast %a : i32 to i64
  return
}

// -----

func.func @unknown_predicate() {
  // expected-error @+1 {{expected one of eq, ne, slt, sle, sgt, sge, ult, ule, ugt, uge, found}}
  arith.cmpi olt, %a, %a : i32
  return
}

// -----

func.func @comparison_result(%a: vector<2xf32>) {
  // expected-error @+1 {{needs 'result' to be (vector<2xi1>), not (i1)}}
  "arith.cmpf"(%a, %a) <{predicate = 1}> : (vector<2xf32>, vector<2xf32>) -> i1
  return
}

// -----

func.func @condition_shape(%a: vector<3xi1>, %b: vector<2xf32>) {
  // expected-error @+1 {{needs all its vectors or tensors to be of one kind and shape}}
  arith.select %a, %b, %b : vector<3xi1>, vector<2xf32>
  return
}

// -----

func.func @flags_of_wrong_kind() {
  // expected-error @+1 {{attribute 'fastmath' must be a #arith.fastmath}}
  arith.addf %a, %a {fastmath = 1} : f32
  return
}
