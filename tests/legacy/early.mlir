// RUN: lamina upgrade %s | lamina-opt | FileCheck %s
// RUN: lamina-opt %s -o %t 2>&1 | FileCheck %s --check-prefix=WARN
// RUN: lamina run %s -e main | FileCheck %s --check-prefix=OUT
// RUN: lamina run %s -e main --interpret | FileCheck %s --check-prefix=OUT

// WARN: early.mlir:7:8: warning: '!name = type ...' is old MLIR; MLIR 22 has '!name = ...'
!row = type memref<?xf32, offset: ?, strides: [1]>

// WARN: warning: 'func' is old MLIR; MLIR 22 has 'func.func'
// WARN: warning: '@print_memref_f32' is old MLIR; MLIR 22 has '@printMemrefF32'
// WARN-NOT: warning: 'func' is
// CHECK: func.func private @printMemrefF32(
func private @print_memref_f32(memref<*xf32>)

// Both spellings gave one type.
// CHECK-LABEL: func.func @layouts(%arg0: memref<?xf32, strided<[1], offset: ?>>)
func @layouts(%row: !row) -> memref<?xf32, affine_map<(d0)[s0] -> (d0 + s0)>> {
  return %row : memref<?xf32, affine_map<(d0)[s0] -> (d0 + s0)>>
}

// CHECK-LABEL: func.func @column
// CHECK: to memref<2xf32, strided<[?], offset: 1>>
// CHECK: memref.cast
func @column(%m: memref<?x?xf32>) -> memref<2xf32, offset: ?, strides: [?]> {
  %c = memref.subview %m[0, 1] [2, 1] [1, 1] : memref<?x?xf32> to memref<2xf32, offset: ?, strides: [?]>
  return %c : memref<2xf32, offset: ?, strides: [?]>
}

// CHECK-LABEL: func.func @standard
func @standard(%c: i1, %n: i32, %x: f32) -> (f32, vector<2xf32>, tensor<2xf32>) {
  // CHECK: cf.assert
  assert %c, "holds"
  // CHECK: cf.switch
  switch %n : i32, [default: ^a, 1: ^b(%x : f32)]
^a:
  // CHECK: arith.maximumf
  // CHECK: arith.select
  // CHECK: math.absf
  // CHECK: cf.cond_br
  %m = arith.maxf %x, %x : f32
  %s = select %c, %x, %m : f32
  %y = math.abs %s : f32
  cond_br %c, ^a, ^b(%y : f32)
^b(%z: f32):
  // CHECK: vector.broadcast
  // CHECK: tensor.splat
  %v = splat %z : vector<2xf32>
  %t = splat %z : tensor<2xf32>
  return %z, %v, %t : f32, vector<2xf32>, tensor<2xf32>
}

// CHECK-LABEL: func.func @tensors(
// CHECK-SAME: {bufferization.writable = true}
func @tensors(%t: tensor<?xf32> {linalg.inplaceable = true}, %n: index, %x: i32, %m: memref<?xf32>) -> (tensor<?x2xf32>, tensor<?x4xf32>) {
  // CHECK: tensor.empty(%arg1) : tensor<?x2xf32>
  // CHECK: arith.sitofp
  // CHECK: linalg.fill ins(
  %e = linalg.init_tensor [%n, 2] : tensor<?x2xf32>
  %f = linalg.fill(%x, %e) : i32, tensor<?x2xf32> -> tensor<?x2xf32>
  // CHECK: tensor.dim
  // CHECK: output_shape [%{{.*}}, 4]
  %r = tensor.expand_shape %t [[0, 1]] : tensor<?xf32> into tensor<?x4xf32>
  // CHECK: bufferization.materialize_in_destination %arg0 in writable %arg3
  memref.tensor_store %t, %m : memref<?xf32>
  return %f, %r : tensor<?x2xf32>, tensor<?x4xf32>
}

func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %one = arith.constant 1.0 : f32
  %two = arith.constant 2.0 : f32
  %a = memref.alloc() : memref<2x3xf32>
  %b = memref.alloc() : memref<3x2xf32>
  linalg.fill(%one, %a) : f32, memref<2x3xf32>
  memref.store %two, %a[%c0, %c2] : memref<2x3xf32>
  linalg.copy(%a, %b) {inputPermutation = affine_map<(i, j) -> (j, i)>} : memref<2x3xf32>, memref<3x2xf32>
  %u = memref.cast %b : memref<3x2xf32> to memref<*xf32>
  // OUT: sizes = [3, 2]
  // OUT: [2, 1]]
  call @print_memref_f32(%u) : (memref<*xf32>) -> ()

  %sum:2 = scf.parallel (%i) = (%c0) to (%c2) step (%c1) init (%one, %two) -> (f32, f32) {
    %x = memref.load %a[%i, %c2] : memref<2x3xf32>
    scf.reduce(%x) : f32 {
    ^bb0(%l: f32, %r: f32):
      %s = arith.addf %l, %r : f32
      scf.reduce.return %s : f32
    }
    %y = arith.addf %x, %one : f32
    scf.reduce(%y) : f32 {
    ^bb0(%l: f32, %r: f32):
      %s = arith.mulf %l, %r : f32
      scf.reduce.return %s : f32
    }
  }
  // OUT-NEXT: 4
  // OUT-NEXT: 12
  vector.print %sum#0 : f32
  vector.print %sum#1 : f32

  %v = arith.constant dense<[1.0, 2.0, 3.0, 4.0, 5.0, 6.0]> : vector<6xf32>
  %at = arith.constant 4 : i32
  %lane = vector.extractelement %v[%at : i32] : vector<6xf32>
  %w = vector.insertelement %lane, %v[%c0 : index] : vector<6xf32>
  // OUT-NEXT: ( 5, 2, 3, 4, 5, 6 )
  vector.print %w : vector<6xf32>
  %max = vector.reduction "maxf", %w : vector<6xf32> into f32
  // OUT-NEXT: 6
  vector.print %max : f32
  %grid = vector.shape_cast %v : vector<6xf32> to vector<2x3xf32>
  %rows = vector.multi_reduction <mul>, %grid [1] : vector<2x3xf32> to vector<2xf32>
  %last = vector.extract %rows[1 : i64] : vector<2xf32>
  // OUT-NEXT: 120
  vector.print %last : f32
  %turned = vector.flat_transpose %v {rows = 2 : i32, columns = 3 : i32} : vector<6xf32> -> vector<6xf32>
  // OUT-NEXT: ( 1, 3, 5, 2, 4, 6 )
  vector.print %turned : vector<6xf32>
  %product = vector.matrix_multiply %v, %w {lhs_rows = 2 : i32, lhs_columns = 3 : i32, rhs_columns = 2 : i32} : (vector<6xf32>, vector<6xf32>) -> vector<4xf32>
  // OUT-NEXT: ( 26, 36, 49, 64 )
  vector.print %product : vector<4xf32>
  memref.dealloc %a : memref<2x3xf32>
  memref.dealloc %b : memref<3x2xf32>
  return
}
