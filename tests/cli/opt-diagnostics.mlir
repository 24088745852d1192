// RUN: lamina-opt %s -split-input-file -verify-diagnostics -transform-interpreter -output-split-marker='// next' | FileCheck %s

// CHECK: func.func @seen
// CHECK: // next
module attributes {transform.with_named_sequence} {
  // expected-remark @below {{found}}
  func.func @seen() {
    return
  }
  transform.named_sequence @__transform_main(%root: !transform.any_op) {
    %f = transform.structured.match ops{["func.func"]} in %root : (!transform.any_op) -> !transform.any_op
    transform.debug.emit_remark_at %f, "found" : !transform.any_op
    transform.yield
  }
}

// -----

// expected-note @+1 {{first definition}}
func.func private @twice()
// expected-error-re @+1 {{'twice' is {{[a-z]+}} twice}}
func.func private @twice()
