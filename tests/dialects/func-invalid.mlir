// RUN: lamina-opt %s -split-input-file -verify-diagnostics

func.func @wrong_return(%x: i32) -> f32 {
  // expected-error @+1 {{gives (i32), but @wrong_return has the type (i32) -> f32}}
  return %x : i32
}

// -----

func.func @missing_callee() {
  // expected-error @below {{refers to @nowhere, which is not a function}}
  call @nowhere() : () -> ()
  return
}

// -----

// expected-error @+1 {{is a declaration, so it cannot be public}}
func.func @public_declaration()
