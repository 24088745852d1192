// RUN: lamina-opt %s -split-input-file -verify-diagnostics

func.func @f(%x: i32) {
  // expected-error @+1 {{needs to yield values of the types (f32), not (i32)}}
  %t, %v = async.execute -> !async.value<f32> {
    async.yield %x : i32
  }
  return
}

// -----

// expected-error @+1 {{gives only async values, after at most one token}}
async.func private @f() -> (!async.value<f32>, !async.token)

// -----

async.func @f() -> !async.value<f32> {
  // expected-error @+1 {{needs operands of the types (f32), not ()}}
  return
}

// -----

func.func @f() {
  // expected-error @+1 {{which is not an async function}}
  %t = async.call @f() : () -> !async.token
  return
}

// -----

func.func @f(%v: !async.value<f32>) {
  // expected-error @+1 {{needs results of the types (f32), not (f64)}}
  %x = "async.await"(%v) : (!async.value<f32>) -> f64
  return
}
