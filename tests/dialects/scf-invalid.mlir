// RUN: lamina-opt %s -split-input-file -verify-diagnostics

func.func @result_without_else(%a: i1, %b: f32) {
  // expected-error @+1 {{has results, so it needs an else region}}
  scf.if %a -> f32 { scf.yield %b : f32 }
  return
}

// -----

func.func @branches_disagree(%a: i1, %b: f32, %c: i32) {
  // expected-error @+1 {{passes (i32) to a region or to its results, which takes (f32)}}
  scf.if %a -> f32 { scf.yield %b : f32 } else { scf.yield %c : i32 }
  return
}

// -----

func.func @carried_value_dropped(%a: f32, %b: index) {
  // expected-error @+1 {{passes () to a region or to its results, which takes (f32)}}
  scf.for %i = %b to %b step %b iter_args(%s = %a) -> f32 { scf.yield }
  return
}

// -----

func.func @float_bounds(%a: f32) {
  // expected-error @+1 {{operand 'lower' must be a signless integer or index, not f32}}
  scf.for %i = %a to %a step %a : f32 { }
  return
}

// -----

func.func @numbered_counter() {
  // expected-error @+1 {{a block argument's name cannot have a result number}}
  scf.for %i#0 = %a to %a step %a { }
  return
}

// -----

func.func @while_without_condition() {
  // expected-error @+1 {{needs 'before' to end with scf.condition, not scf.yield}}
  scf.while : () -> () { scf.yield } do { scf.yield }
  return
}

// -----

func.func @repeated_case(%a: index) {
  // expected-error @+1 {{has the same case twice}}
  scf.index_switch %a case 1 { scf.yield } case 1 { scf.yield } default { }
  return
}

// -----

func.func @empty_region() {
  // expected-error @+1 {{needs at least one block}}
  scf.execute_region { }
  return
}

// -----

func.func @zero_step(%a: index) {
  %zero = arith.constant 0 : index
  // expected-error @+1 {{needs positive steps}}
  scf.parallel (%i) = (%zero) to (%a) step (%zero) { }
  return
}

// -----

func.func @missing_reduction(%a: index, %b: f32) {
  // expected-error @+1 {{needs as many results as initial values and reductions}}
  scf.parallel (%i) = (%a) to (%a) step (%a) init (%b) -> f32 { }
  return
}

// -----

func.func @write_to_other_tensor(%a: tensor<4xf32>, %b: tensor<f32>) {
  scf.forall (%i) in (4) shared_outs(%o = %a) -> tensor<4xf32> {
    scf.forall.in_parallel {
      // expected-error @+1 {{may write only to a shared output of the enclosing scf.forall}}
      tensor.parallel_insert_slice %b into %a[%i] [1] [1] : tensor<f32> into tensor<4xf32>
    }
  }
  return
}
