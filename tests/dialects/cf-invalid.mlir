// RUN: lamina-opt %s -split-input-file -verify-diagnostics

func.func @missing_argument() {
  // expected-error @+1 {{passes () to successor 0, which takes (i32)}}
  cf.br ^next
^next(%x: i32):
  return
}

// -----

func.func @argument_type(%a: i1, %b: f32, %c: i32) {
  // expected-error @+1 {{passes (f32) to successor 0, which takes (i32)}}
  cf.cond_br %a, ^next(%b : f32), ^next(%c : i32)
^next(%x: i32):
  return
}

// -----

func.func @weight_count(%a: i1) {
  // expected-error @+1 {{needs one weight for each of its two successors}}
  cf.cond_br %a weights([1]), ^next, ^next
^next:
  return
}

// -----

func.func @zero_weights(%a: i1) {
  // expected-error @+1 {{cannot have only weights of zero}}
  cf.cond_br %a weights([0, 0]), ^next, ^next
^next:
  return
}

// -----

func.func @case_argument(%a: i8) {
  // expected-error @+1 {{passes () to successor 1, which takes (i8)}}
  cf.switch %a : i8, [default: ^next(%a : i8), 1: ^next]
^next(%x: i8):
  return
}

// -----

func.func @undefined_block() {
  // expected-error @+1 {{the block '^nowhere' is not defined in this region}}
  cf.br ^nowhere
^next:
  return
}

// -----

func.func @integer_assertion(%a: i32) {
  // expected-error @+1 {{operand 'condition' must be i1, not i32}}
  "cf.assert"(%a) <{msg = "no"}> : (i32) -> ()
  return
}
