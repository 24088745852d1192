// RUN: lamina-opt %s -split-input-file -inline | FileCheck %s
// RUN: lamina-opt %s -split-input-file -inline='default-pipeline= private-only' | FileCheck %s --check-prefix=PRIVATE
// RUN: lamina-opt %s -split-input-file -inline=inlining-threshold=0 | FileCheck %s --check-prefix=NONE

// CHECK-NOT: @double
// CHECK: func.func @square
// CHECK-NOT: @quadruple
// CHECK-LABEL: @chain
// CHECK-NEXT: arith.constant 144
// CHECK-NEXT: return
// PRIVATE-LABEL: @chain
// PRIVATE-NEXT: arith.constant 3
// PRIVATE-NEXT: arith.addi
// PRIVATE-NEXT: arith.addi
// PRIVATE-NEXT: call @square
// NONE: call @quadruple
func.func private @double(%x: i32) -> i32 {
  %r = arith.addi %x, %x : i32
  return %r : i32
}
func.func @square(%x: i32) -> i32 {
  %r = arith.muli %x, %x : i32
  return %r : i32
}
func.func private @quadruple(%x: i32) -> i32 {
  %a = call @double(%x) : (i32) -> i32
  %b = call @double(%a) : (i32) -> i32
  return %b : i32
}
func.func @chain() -> i32 {
  %three = arith.constant 3 : i32
  %a = call @quadruple(%three) : (i32) -> i32
  %b = call @square(%a) : (i32) -> i32
  return %b : i32
}

// -----

// CHECK-LABEL: @blocks_in_a_loop
// CHECK: scf.for
// CHECK-NEXT: scf.execute_region
// CHECK-NEXT: cf.cond_br %arg0
// CHECK: ub.unreachable
func.func private @effect()
func.func private @guarded(%ok: i1) {
  cf.cond_br %ok, ^good, ^bad
^good:
  call @effect() : () -> ()
  return
^bad:
  call @effect() : () -> ()
  ub.unreachable
}
func.func @blocks_in_a_loop(%ok: i1, %n: index) {
  %c1 = arith.constant 1 : index
  scf.for %i = %c1 to %n step %c1 {
    func.call @guarded(%ok) : (i1) -> ()
  }
  return
}

// -----

// CHECK: func.func private @ping
// CHECK-NEXT: call @ping
// CHECK: func.func private @pointed_to
// CHECK-LABEL: @kept
// CHECK-NEXT: constant @pointed_to
// CHECK-NEXT: call @ping
// CHECK-NEXT: call @marked
// CHECK-NEXT: call @stack
// CHECK-NEXT: return
func.func private @ping() {
  call @pong() : () -> ()
  return
}
func.func private @pong() {
  call @ping() : () -> ()
  return
}
func.func private @pointed_to() {
  return
}
func.func private @marked() attributes {no_inline} {
  return
}
func.func private @use(memref<f32>)
func.func private @stack() {
  %m = memref.alloca() : memref<f32>
  call @use(%m) : (memref<f32>) -> ()
  return
}
func.func @kept() -> (() -> ()) {
  %f = constant @pointed_to : () -> ()
  call @ping() : () -> ()
  call @pointed_to() : () -> ()
  call @marked() : () -> ()
  call @stack() : () -> ()
  return %f : () -> ()
}
