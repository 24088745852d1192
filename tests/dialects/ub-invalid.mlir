// RUN: lamina-opt %s -split-input-file -verify-diagnostics

func.func @other_value() {
  // expected-error @+1 {{attribute 'value' must be #ub.poison}}
  "ub.poison"() <{value = 1}> : () -> i32
  return
}

// -----

func.func @unreachable_in_the_middle() {
  // expected-error @+1 {{must be the last op of its block}}
  ub.unreachable
  return
}
