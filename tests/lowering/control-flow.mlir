// RUN: lamina-opt %s -lower-affine | FileCheck %s --check-prefix=SCF
// RUN: lamina-opt %s -lower-affine -convert-scf-to-cf | FileCheck %s --check-prefix=CF
// RUN: lamina-opt %s -scf-forall-to-for | FileCheck %s --check-prefix=FOR
// RUN: lamina-opt %s -scf-forall-to-parallel | FileCheck %s --check-prefix=PARALLEL
// RUN: lamina-opt %s -test-lower-to-llvm | lamina-runner -entry-point-result=void | FileCheck %s

// SCF-LABEL: @sum
// SCF: %[[END:\w+]] = arith.minsi
// SCF: scf.for %{{.*}} to %[[END]] step %c2 iter_args
// SCF: arith.cmpi sge
// SCF: scf.if
// SCF-NOT: affine.
// CF-LABEL: @sum
// CF: ^bb1(%[[I:\w+]]: index, %[[TOTAL:\w+]]: index):
// CF-NEXT: %[[MORE:\w+]] = arith.cmpi slt, %[[I]],
// CF-NEXT: cf.cond_br %[[MORE]]
// CF-NOT: scf.
func.func @sum(%n: index) -> index {
  %zero = arith.constant 0 : index
  %r = affine.for %i = 0 to min affine_map<()[n] -> (n, 10)>()[%n] step 2 iter_args(%total = %zero) -> index {
    %term = affine.if affine_set<(i) : (i - 4 >= 0)>(%i) -> index {
      %t = affine.apply affine_map<(i) -> ((i - 9) floordiv 3 + (i - 9) mod 3 * 10)>(%i)
      affine.yield %t : index
    } else {
      affine.yield %zero : index
    }
    %next = arith.addi %total, %term : index
    affine.yield %next : index
  }
  return %r : index
}

// SCF-LABEL: @total
// SCF: scf.parallel
// SCF: scf.reduce
// SCF: arith.addi
func.func @total(%m: memref<2x3xi32>) -> i32 {
  %r = affine.parallel (%i, %j) = (0, 0) to (2, 3) reduce ("addi") -> i32 {
    %x = affine.load %m[%i, 2 - %j] : memref<2x3xi32>
    affine.yield %x : i32
  }
  return %r : i32
}

// CF-LABEL: @name
// CF: cf.switch %{{\w+}} : i64
// CF-NEXT: default:
// CF-NEXT: 3:
func.func @name(%i: index) -> i32 {
  %r = scf.index_switch %i -> i32
  case 3 {
    %c = arith.constant 30 : i32
    scf.yield %c : i32
  }
  default {
    %c = arith.constant -1 : i32
    scf.yield %c : i32
  }
  return %r : i32
}

// CF-LABEL: @main
// CF-NOT: scf.
// FOR: scf.for
// FOR-NEXT: scf.for
// PARALLEL: scf.parallel (%{{\w+}}, %{{\w+}}) =
func.func @main() {
  %c1 = arith.constant 1 : index
  %c20 = arith.constant 20 : index
  %m = memref.alloca() : memref<2x3xi32>
  scf.forall (%i, %j) in (2, 3) {
    %at = arith.addi %i, %j : index
    %x = func.call @name(%at) : (index) -> i32
    memref.store %x, %m[%i, %j] : memref<2x3xi32>
  }
  // CHECK: {{^}}25
  %all = call @total(%m) : (memref<2x3xi32>) -> i32
  vector.print %all : i32
  // CHECK-NEXT: 32
  %power = scf.while (%p = %c1) : (index) -> index {
    %more = arith.cmpi ult, %p, %c20 : index
    scf.condition(%more) %p : index
  } do {
  ^bb0(%p: index):
    %twice = arith.addi %p, %p : index
    scf.yield %twice : index
  }
  vector.print %power : index
  // CHECK-NEXT: 26
  %total = call @sum(%power) : (index) -> index
  vector.print %total : index
  return
}
