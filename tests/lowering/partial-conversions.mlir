// RUN: lamina-opt %s -convert-arith-to-llvm | FileCheck %s --check-prefix=ARITH
// RUN: lamina-opt %s -convert-func-to-llvm | FileCheck %s --check-prefix=FUNC
// RUN: lamina-opt %s -convert-cf-to-llvm | FileCheck %s --check-prefix=CF
// RUN: lamina-opt %s -convert-math-to-llvm -convert-index-to-llvm -convert-ub-to-llvm -convert-complex-to-llvm | FileCheck %s --check-prefix=SMALL
// RUN: lamina-opt %s -convert-to-llvm=filter-dialects=math,index,ub,complex | FileCheck %s --check-prefix=SMALL
// RUN: lamina-opt %s -finalize-memref-to-llvm | FileCheck %s --check-prefix=MEMREF
// RUN: lamina-opt %s -finalize-memref-to-llvm=use-aligned-alloc | FileCheck %s --check-prefix=ALIGNED
// RUN: lamina-opt %s -finalize-memref-to-llvm=use-generic-functions | FileCheck %s --check-prefix=GENERIC
// RUN: lamina-opt %s -convert-vector-to-llvm=reassociate-fp-reductions | FileCheck %s --check-prefix=VECTOR
// RUN: not lamina-opt %s -convert-arith-to-llvm=index-bitwidth=32 2>&1 | FileCheck %s --check-prefix=BITS

// BITS: '32' is not a value of the option index-bitwidth=0|64

// ARITH-LABEL: func.func @branches
// ARITH: %[[N:\w+]] = builtin.unrealized_conversion_cast %arg0 : index to i64
// ARITH: llvm.add %[[N]],
// ARITH: cf.br ^bb1(%{{\w+}} : index)
// FUNC-LABEL: llvm.func @branches(%arg0: i64) -> i64
// FUNC: arith.addi
// FUNC: cf.br ^bb1(%{{\w+}} : index)
// FUNC: llvm.return
// CF-LABEL: func.func @branches
// CF: llvm.br ^bb1(%{{\w+}} : i64)
// CF-NEXT: ^bb1(%{{\w+}}: i64)
func.func @branches(%n: index) -> index {
  %twice = arith.addi %n, %n : index
  cf.br ^end(%twice : index)
^end(%r: index):
  return %r : index
}

// ARITH-LABEL: @tensors
// ARITH-NEXT: arith.addf
// FUNC-LABEL: func.func @tensors
// FUNC-NOT: llvm.
// FUNC: return
func.func @tensors(%t: tensor<2xf32>) -> tensor<2xf32> {
  %r = arith.addf %t, %t : tensor<2xf32>
  return %r : tensor<2xf32>
}

// ARITH-LABEL: @foreign_constant
// ARITH-NEXT: llvm.mlir.constant(dense<1> : vector<2xi32>)
func.func @foreign_constant() -> vector<2xi32> {
  %one = arith.constant 1 : i32
  %ones = vector.broadcast %one : i32 to vector<2xi32>
  return %ones : vector<2xi32>
}

// SMALL-LABEL: func.func @small
// SMALL: llvm.intr.sqrt
// SMALL-NEXT: arith.negf
// SMALL: llvm.mul
// SMALL: llvm.mlir.poison : f32
// SMALL: llvm.insertvalue
func.func @small(%x: f32, %i: index) -> (index, complex<f32>) {
  %root = math.sqrt %x : f32
  %re = arith.negf %root : f32
  %square = index.mul %i, %i
  %im = ub.poison : f32
  %z = complex.create %re, %im : complex<f32>
  return %square, %z : index, complex<f32>
}

// MEMREF-LABEL: func.func @buffers
// MEMREF: llvm.call @malloc
// MEMREF-NOT: memref.
// MEMREF: llvm.store %arg0
// MEMREF: llvm.call @free
// ALIGNED: %[[ALIGNMENT:\w+]] = llvm.mlir.constant(64 : i64)
// ALIGNED-NEXT: llvm.call @aligned_alloc(%[[ALIGNMENT]],
// GENERIC: llvm.call @_mlir_memref_to_llvm_alloc
// GENERIC: llvm.call @_mlir_memref_to_llvm_free
func.func @buffers(%x: f32, %i: index) {
  %m = memref.alloc() {alignment = 64} : memref<5xf32>
  memref.store %x, %m[%i] : memref<5xf32>
  memref.dealloc %m : memref<5xf32>
  return
}

// VECTOR-LABEL: func.func @vectors
// VECTOR-NOT: scf.if
// VECTOR: llvm.cond_br
// VECTOR: llvm.intr.vector.reduce.fadd{{.*}}reassoc
func.func @vectors(%m: memref<?xf32, strided<[2]>>, %i: index, %pad: f32) -> f32 {
  %v = vector.transfer_read %m[%i], %pad : memref<?xf32, strided<[2]>>, vector<2xf32>
  %sum = vector.reduction <add>, %v : vector<2xf32> into f32
  return %sum : f32
}
