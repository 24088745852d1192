// RUN: lamina-opt %s -cse | FileCheck %s

// CHECK-LABEL: func.func @commuted
// CHECK-NEXT: %0 = arith.addi %arg0, %arg1
// CHECK-NEXT: %1 = arith.subi %arg0, %arg1
// CHECK-NEXT: %2 = arith.subi %arg1, %arg0
// CHECK-NEXT: return %0, %0, %1, %2
func.func @commuted(%a: i32, %b: i32) -> (i32, i32, i32, i32) {
  %p = arith.addi %a, %b : i32
  %q = arith.addi %b, %a : i32
  %r = arith.subi %a, %b : i32
  %s = arith.subi %b, %a : i32
  return %p, %q, %r, %s : i32, i32, i32, i32
}

// CHECK-LABEL: func.func @reads
// CHECK-NEXT: %0 = memref.load
// CHECK-NEXT: memref.store
// CHECK-NEXT: %1 = memref.load
// CHECK-NEXT: return %0, %0, %1
func.func @reads(%m: memref<f32>, %other: memref<f32>, %x: f32) -> (f32, f32, f32) {
  %a = memref.load %m[] : memref<f32>
  %b = memref.load %m[] : memref<f32>
  memref.store %x, %other[] : memref<f32>
  %c = memref.load %m[] : memref<f32>
  return %a, %b, %c : f32, f32, f32
}

// CHECK-LABEL: func.func @siblings_do_not_dominate
// CHECK-COUNT-2: arith.muli
func.func @siblings_do_not_dominate(%c: i1, %a: i32) -> i32 {
  cf.cond_br %c, ^left, ^right
^left:
  %x = arith.muli %a, %a : i32
  return %x : i32
^right:
  %y = arith.muli %a, %a : i32
  return %y : i32
}

// CHECK-LABEL: func.func @regions
// CHECK: return %0, %0, %1
func.func @regions(%c: i1, %a: i32, %b: i32) -> (i32, i32, i32) {
  %x = scf.if %c -> i32 { scf.yield %a : i32 } else { scf.yield %b : i32 }
  %y = scf.if %c -> i32 { scf.yield %a : i32 } else { scf.yield %b : i32 }
  %z = scf.if %c -> i32 { scf.yield %b : i32 } else { scf.yield %a : i32 }
  return %x, %y, %z : i32, i32, i32
}
