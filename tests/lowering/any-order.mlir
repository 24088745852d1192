// RUN: lamina-opt %s -test-cf-assert -convert-scf-to-cf -convert-vector-to-llvm -finalize-memref-to-llvm -convert-func-to-llvm -convert-arith-to-llvm -convert-cf-to-llvm | FileCheck %s --check-prefix=LLVM
// RUN: lamina-opt %s -test-cf-assert -convert-scf-to-cf -convert-cf-to-llvm -convert-arith-to-llvm -convert-func-to-llvm -finalize-memref-to-llvm -convert-vector-to-llvm | FileCheck %s --check-prefix=LLVM
// RUN: lamina-opt %s -test-cf-assert -convert-func-to-llvm=use-bare-ptr-memref-call-conv | FileCheck %s --check-prefix=BARE
// RUN: lamina-opt %s -test-vector-scan-lowering | FileCheck %s --check-prefix=SCAN
// RUN: lamina-opt %s -test-cf-assert -convert-func-to-llvm=use-bare-ptr-memref-call-conv -finalize-memref-to-llvm=use-aligned-alloc | lamina-runner -entry-point-result=void | FileCheck %s
// RUN: lamina-opt %s -test-cf-assert -convert-scf-to-cf -convert-arith-to-llvm -finalize-memref-to-llvm -convert-vector-to-llvm -convert-func-to-llvm=use-bare-ptr-memref-call-conv -convert-cf-to-llvm | FileCheck %s --check-prefix=LLVM

// LLVM-NOT: {{ (arith|cf|func|memref|scf|vector|ub|builtin)\.}}
// LLVM: llvm.return
// LLVM-NOT: {{ (arith|cf|func|memref|scf|vector|ub|builtin)\.}}

// BARE: llvm.func @fill(%arg0: !llvm.ptr, %arg1: i32) -> !llvm.ptr
func.func @fill(%m: memref<3xi32>, %x: i32) -> memref<3xi32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  scf.for %i = %c0 to %c3 step %c1 {
    %is_other = arith.cmpi ne, %i, %c1 : index
    // CHECK: in the middle
    cf.assert %is_other, "in the middle"
    memref.store %x, %m[%i] : memref<3xi32>
  }
  return %m : memref<3xi32>
}

memref.global constant @nothing : memref<0xf32> = dense<1.0>

func.func @main() {
  %c0 = arith.constant 0 : index
  %seven = arith.constant 7 : i32
  %start = arith.constant dense<0> : vector<i32>
  %m = memref.alloc() : memref<3xi32>
  %same = call @fill(%m, %seven) : (memref<3xi32>, i32) -> memref<3xi32>
  %v = vector.load %same[%c0] : memref<3xi32>, vector<3xi32>
  // SCAN-NOT: vector.scan
  // SCAN: arith.addi
  %sums, %last = vector.scan <add>, %v, %start {inclusive = true, reduction_dim = 0} : vector<3xi32>, vector<i32>
  // CHECK-NEXT: ( 7, 14, 21 )
  vector.print %sums : vector<3xi32>
  memref.dealloc %same : memref<3xi32>
  return
}
