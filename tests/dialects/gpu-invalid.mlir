// RUN: lamina-opt %s -split-input-file -verify-diagnostics

func.func @f(%n: index, %x: f32, %y: i32) {
  // expected-error @+1 {{must be in a module marked}}
  gpu.launch_func @m::@k blocks in (%n, %n, %n) threads in (%n, %n, %n)
  return
}

// -----

module attributes {gpu.container_module} {
gpu.module @m {
  gpu.func @k(%x: f32) kernel { gpu.return }
  gpu.func @helper() { gpu.return }
}
func.func @f(%n: index, %x: f32, %y: i32) {
  // expected-error @+1 {{finds no gpu.module @other}}
  gpu.launch_func @other::@k blocks in (%n, %n, %n) threads in (%n, %n, %n)
  return
}
}

// -----

module attributes {gpu.container_module} {
gpu.module @m {
  gpu.func @k(%x: f32) kernel { gpu.return }
  gpu.func @helper() { gpu.return }
}
func.func @f(%n: index, %x: f32, %y: i32) {
  // expected-error @+1 {{finds no function}}
  gpu.launch_func @m::@other blocks in (%n, %n, %n) threads in (%n, %n, %n)
  return
}
}

// -----

module attributes {gpu.container_module} {
gpu.module @m {
  gpu.func @k(%x: f32) kernel { gpu.return }
  gpu.func @helper() { gpu.return }
}
func.func @f(%n: index, %x: f32, %y: i32) {
  // expected-error @+1 {{which is not a kernel}}
  gpu.launch_func @m::@helper blocks in (%n, %n, %n) threads in (%n, %n, %n)
  return
}
}

// -----

module attributes {gpu.container_module} {
gpu.module @m {
  gpu.func @k(%x: f32) kernel { gpu.return }
  gpu.func @helper() { gpu.return }
}
func.func @f(%n: index, %x: f32, %y: i32) {
  // expected-error @+1 {{passes (i32) to @m::@k, which takes (f32)}}
  gpu.launch_func @m::@k blocks in (%n, %n, %n) threads in (%n, %n, %n) args(%y : i32)
  return
}
}

// -----

module attributes {gpu.container_module} {
gpu.module @m {
  gpu.func @k(%x: f32) kernel { gpu.return }
  gpu.func @helper() { gpu.return }
}
func.func @f(%n: index, %x: f32, %y: i32) {
  // expected-error @+1 {{expected three values}}
  gpu.launch_func @m::@k blocks in (%n, %n) threads in (%n, %n, %n)
  return
}
}

// -----

func.func @f(%n: index, %x: f32, %y: i32) {
  // expected-error @+1 {{needs workgroup buffers in the memory space}}
  gpu.launch blocks(%a, %b, %c) in (%d = %n, %e = %n, %f = %n) threads(%g, %h, %i) in (%j = %n, %k = %n, %l = %n) workgroup(%w: memref<f32, #gpu.address_space<private>>) { gpu.terminator }
  return
}

// -----

func.func @f(%n: index, %x: f32, %y: i32) {
  // expected-error @+1 {{needs memrefs as private buffers}}
  gpu.launch blocks(%a, %b, %c) in (%d = %n, %e = %n, %f = %n) threads(%g, %h, %i) in (%j = %n, %k = %n, %l = %n) private(%p: f32) { gpu.terminator }
  return
}

// -----

func.func @f(%n: index, %x: f32, %y: i32) {
  // expected-error @+1 {{use gpu.terminator}}
  gpu.launch blocks(%a, %b, %c) in (%d = %n, %e = %n, %f = %n) threads(%g, %h, %i) in (%j = %n, %k = %n, %l = %n) { gpu.yield }
  return
}

// -----

gpu.module @m {
  // expected-error @+1 {{is a kernel, with no results}}
  gpu.func @k(%x: f32) -> f32 kernel { gpu.return %x : f32 }
}

// -----

gpu.module @m {
  // expected-error @+1 {{must give (f32)}}
  gpu.func @k() -> f32 { gpu.return }
}

// -----

gpu.module @m {
  // expected-error @+1 {{need names}}
  gpu.func @k(f32) { gpu.return }
}

// -----

func.func @f(%n: index, %x: f32, %y: i32) {
  // expected-error @+1 {{needs either a kind or a body}}
  %r = gpu.all_reduce %x {} : (f32) -> f32
  return
}

// -----

func.func @f(%n: index, %x: f32, %y: i32) {
  // expected-error @+1 {{cannot reduce values of the type f32 with 'xor'}}
  %r = gpu.all_reduce xor %x {} : (f32) -> f32
  return
}

// -----

func.func @f(%n: index, %x: f32, %y: i32) {
  // expected-error @+1 {{needs two block arguments}}
  %r = gpu.all_reduce %x { ^bb0(%l: f32): gpu.yield %l : f32 } : (f32) -> f32
  return
}

// -----

func.func @f(%n: index, %x: f32, %y: i32) {
  // expected-error @+1 {{needs a gpu.yield of one f32}}
  %r = gpu.all_reduce %x { ^bb0(%l: f32, %m: f32): gpu.yield } : (f32) -> f32
  return
}

// -----

func.func @f(%n: index, %x: f32, %y: i32) {
  // expected-error @+1 {{a power of two}}
  %r = gpu.subgroup_reduce add %x cluster(size = 3) : (f32) -> f32
  return
}

// -----

func.func @f(%n: index, %x: f32, %y: i32) {
  // expected-error @+1 {{less than its width}}
  %r, %v = gpu.rotate %x, 8, 8 : f32
  return
}

// -----

func.func @f(%n: index, %x: f32, %y: i32) {
  // expected-error @+1 {{takes a lane with specific_lane}}
  %r = gpu.subgroup_broadcast %x, specific_lane : f32
  return
}

// -----

func.func @f(%n: index, %x: f32, %y: i32) {
  // expected-error @+1 {{needs the memory space}}
  %m = gpu.dynamic_shared_memory : memref<?xi8>
  return
}

// -----

func.func @f(%n: index, %x: f32, %y: i32) {
  // expected-error @+1 {{size}}
  %m = gpu.alloc () : memref<?xf32>
  return
}

// -----

func.func @f(%a: memref<2xf32>, %b: memref<3xf32>) {
  // expected-error @+1 {{needs buffers of one shape}}
  gpu.memcpy %a, %b : memref<2xf32>, memref<3xf32>
  return
}

// -----

func.func @f(%a: memref<2xf32>, %b: memref<2xi32>) {
  // expected-error @+1 {{needs one element type}}
  gpu.memcpy %a, %b : memref<2xf32>, memref<2xi32>
  return
}

// -----

func.func @f(%a: memref<2xf32>, %y: i32) {
  // expected-error @+1 {{f32}}
  gpu.memset %a, %y : memref<2xf32>, i32
  return
}
