// RUN: lamina-opt %s -convert-scf-to-openmp | FileCheck %s -check-prefix=OMP
// RUN: lamina-opt %s -convert-scf-to-openmp | lamina run - | FileCheck %s
// RUN: lamina-opt %s -convert-scf-to-openmp=num-threads=2 -convert-openmp-to-llvm -convert-scf-to-cf -convert-to-llvm -reconcile-unrealized-casts | lamina-runner -e main -entry-point-result=void | FileCheck %s
// RUN: lamina-opt %s -pass-pipeline="builtin.module(convert-scf-to-openmp, convert-openmp-to-llvm)" | FileCheck %s -check-prefix=POOL

// OMP: omp.declare_reduction
// OMP: omp.parallel
// OMP: omp.wsloop
// OMP: omp.loop_nest
// OMP: omp.wsloop reduction(
// POOL-NOT: omp.
func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  %c100 = arith.constant 100 : index
  %m = memref.alloc() : memref<100x3xi32>
  scf.parallel (%i, %j) = (%c0, %c0) to (%c100, %c3) step (%c1, %c1) {
    %k = arith.muli %i, %j : index
    %x = arith.index_cast %k : index to i32
    memref.store %x, %m[%i, %j] : memref<100x3xi32>
  }
  %seven = arith.constant 7 : i32
  %sum = scf.parallel (%i, %j) = (%c0, %c0) to (%c100, %c3) step (%c1, %c1) init (%seven) -> i32 {
    %x = memref.load %m[%i, %j] : memref<100x3xi32>
    scf.reduce(%x : i32) {
    ^bb0(%a: i32, %b: i32):
      %s = arith.addi %a, %b : i32
      scf.reduce.return %s : i32
    }
  }
  // CHECK: 14857
  vector.print %sum : i32
  memref.dealloc %m : memref<100x3xi32>
  return
}
