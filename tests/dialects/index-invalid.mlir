// RUN: lamina-opt %s -split-input-file -verify-diagnostics

func.func @integer_operand(%a: i64) {
  // expected-error @+1 {{operand 'lhs' must be index, not i64}}
  "index.add"(%a, %a) : (i64, i64) -> index
  return
}

// -----

func.func @cast_between_indices(%a: index) {
  // expected-error @+1 {{must convert between an index and an integer}}
  index.casts %a : index to index
  return
}

// -----

func.func @cast_between_integers(%a: i8) {
  // expected-error @+1 {{must convert between an index and an integer}}
  index.castu %a : i8 to i16
  return
}

// -----

func.func @float_predicate() {
  // expected-error @+1 {{expected one of eq, ne, slt, sle, sgt, sge, ult, ule, ugt, uge, found}}
  index.cmp olt(%a, %a)
  return
}

// -----

func.func @integer_constant() {
  // expected-error @+1 {{attribute 'value' must be an integer of type index}}
  "index.constant"() <{value = 1 : i32}> : () -> index
  return
}
