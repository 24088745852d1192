// RUN: lamina-opt %s -canonicalize | FileCheck %s --check-prefixes=CHECK,NORMAL
// RUN: lamina-opt %s -canonicalize=region-simplify=aggressive | FileCheck %s --check-prefixes=CHECK,MERGE
// RUN: lamina-opt %s -canonicalize=region-simplify=disabled | FileCheck %s --check-prefix=OFF

func.func private @use(i32, i32) -> i1

// CHECK-LABEL: func.func @dead_cycle
// CHECK-NOT: arith.muli
// CHECK: ^bb1:
// CHECK-NOT: arith.muli
// OFF: arith.muli
func.func @dead_cycle(%a: i32) {
  cf.br ^loop(%a : i32)
^loop(%x: i32):
  %y = arith.muli %x, %x : i32
  %again = call @use(%a, %a) : (i32, i32) -> i1
  cf.cond_br %again, ^loop(%y : i32), ^exit
^exit:
  return
^unreachable:
  %z = arith.muli %z, %a : i32
  cf.br ^loop(%z : i32)
}

// The twins differ in four operands but in only one way, so they need one argument.
// CHECK-LABEL: func.func @twins
// NORMAL-COUNT-4: call @use
// MERGE: %0 = arith.select %arg0, %arg1, %arg2
// MERGE-COUNT-2: call @use(%0, %0)
// CHECK-NOT: call @use
func.func @twins(%c: i1, %a: i32, %b: i32) -> i1 {
  cf.cond_br %c, ^left, ^right
^left:
  %l = call @use(%a, %a) : (i32, i32) -> i1
  %m = call @use(%a, %a) : (i32, i32) -> i1
  return %m : i1
^right:
  %r = call @use(%b, %b) : (i32, i32) -> i1
  %s = call @use(%b, %b) : (i32, i32) -> i1
  return %s : i1
}

// CHECK-LABEL: func.func @redundant_arguments
// NORMAL: call @use(%0, %1)
// MERGE: call @use(%arg0, %arg0)
func.func @redundant_arguments(%a: i32) {
  cf.br ^loop(%a, %a : i32, i32)
^loop(%x: i32, %y: i32):
  %again = call @use(%x, %y) : (i32, i32) -> i1
  cf.cond_br %again, ^loop(%x, %y : i32, i32), ^exit
^exit:
  return
}
