// RUN: lamina-opt %s -canonicalize | FileCheck %s

func.func private @note(i32) -> i32

// CHECK-LABEL: func.func @loop_that_becomes_unreachable
// CHECK-NEXT: return %arg0
func.func @loop_that_becomes_unreachable(%x: i32, %p: i1) -> i32 {
  %false = arith.constant false
  %one = arith.constant 1 : i32
  cf.cond_br %false, ^head(%x : i32), ^end(%x : i32)
^head(%i: i32):
  cf.cond_br %p, ^body, ^end(%i : i32)
^body:
  %next = arith.addi %i, %one : i32
  cf.br ^head(%next : i32)
^end(%r: i32):
  return %r : i32
}

// CHECK-LABEL: func.func @endless_forwarding
// CHECK: cf.br
func.func @endless_forwarding() {
  cf.br ^a
^a:
  cf.br ^b
^b:
  cf.br ^a
}

// CHECK-LABEL: func.func @switches
// CHECK-NEXT: cf.switch %arg0 : i32, [
// CHECK-NEXT: default: ^bb1,
// CHECK-NEXT: 2: ^bb2
// CHECK-NEXT: ]
// CHECK-NOT: cf.switch
func.func @switches(%x: i32) -> i32 {
  cf.switch %x : i32, [default: ^plain, 1: ^plain, 2: ^again]
^plain:
  return %x : i32
^again:
  cf.switch %x : i32, [default: ^plain, 2: ^noted]
^noted:
  %r = func.call @note(%x) : (i32) -> i32
  return %r : i32
}

// CHECK-LABEL: func.func @regions_of_blocks
// CHECK-NOT: scf.
// CHECK: cf.cond_br %arg1
// CHECK-NOT: scf.
func.func @regions_of_blocks(%x: i32, %p: i1) -> i32 {
  %a = scf.execute_region -> i32 {
    cf.cond_br %p, ^noted, ^plain
  ^noted:
    %n = func.call @note(%x) : (i32) -> i32
    scf.yield %n : i32
  ^plain:
    scf.yield %x : i32
  }
  %b = scf.execute_region -> i32 {
    %n = func.call @note(%a) : (i32) -> i32
    scf.yield %n : i32
  }
  return %b : i32
}

// CHECK-LABEL: func.func @branch_on_the_loop_condition
// CHECK-NOT: scf.if
// CHECK: } do {
// CHECK: func.call @note
func.func @branch_on_the_loop_condition(%start: i32, %end: i32) -> i32 {
  %r = scf.while (%i = %start) : (i32) -> i32 {
    %going = arith.cmpi slt, %i, %end : i32
    %next = scf.if %going -> i32 {
      %n = func.call @note(%i) : (i32) -> i32
      scf.yield %n : i32
    } else {
      scf.yield %end : i32
    }
    scf.condition(%going) %next : i32
  } do {
  ^bb0(%j: i32):
    scf.yield %j : i32
  }
  return %r : i32
}

// CHECK-LABEL: func.func @one_parallel_trip
// CHECK-NEXT: %0 = arith.subi %arg0, %arg1
// CHECK-NEXT: return %0
func.func @one_parallel_trip(%seed: i32, %x: i32) -> i32 {
  %zero = arith.constant 0 : index
  %one = arith.constant 1 : index
  %r = scf.parallel (%i) = (%zero) to (%one) step (%one) init (%seed) -> i32 {
    scf.reduce(%x : i32) {
    ^bb0(%a: i32, %b: i32):
      %d = arith.subi %a, %b : i32
      scf.reduce.return %d : i32
    }
  }
  return %r : i32
}

// CHECK-LABEL: func.func @bounds_decide
// CHECK-NEXT: affine.for %arg2 = 0 to 16 step 4 {
// CHECK-NEXT: affine.store %arg1, %arg0[%arg2 + 3]
// CHECK-NEXT: }
func.func @bounds_decide(%m: memref<16xi32>, %x: i32) {
  affine.for %i = 0 to 16 step 4 {
    %last = affine.apply affine_map<(i) -> (i + i mod 4 + 3)>(%i)
    affine.if affine_set<(i) : (12 - i >= 0)>(%i) {
      affine.store %x, %m[%last] : memref<16xi32>
    }
  }
  return
}
