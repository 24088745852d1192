// RUN: lamina-opt %s -check-shapes -check-accesses | FileCheck %s
// RUN: lamina-opt %s -one-shot-bufferize=bufferize-function-boundaries -check-accesses | FileCheck %s --check-prefix=BUFFERS

// CHECK-LABEL: @tiles
// CHECK-NOT: cf.assert
func.func @tiles(%t: tensor<?xf32>, %x: f32) -> tensor<?xf32> {
  %c0 = arith.constant 0 : index
  %c8 = arith.constant 8 : index
  %n = tensor.dim %t, %c0 : tensor<?xf32>
  %r = scf.for %i = %c0 to %n step %c8 iter_args(%all = %t) -> tensor<?xf32> {
    %size = affine.min affine_map<(i)[n] -> (8, n - i)>(%i)[%n]
    %tile = tensor.extract_slice %all[%i] [%size] [1] : tensor<?xf32> to tensor<?xf32>
    %mask = vector.create_mask %size : vector<8xi1>
    %v = vector.transfer_read %t[%i], %x, %mask {in_bounds = [true]} : tensor<?xf32>, vector<8xf32>
    %new = vector.transfer_write %v, %tile[%c0], %mask {in_bounds = [true]} : vector<8xf32>, tensor<?xf32>
    %next = tensor.insert_slice %new into %all[%i] [%size] [1] : tensor<?xf32> into tensor<?xf32>
    scf.yield %next : tensor<?xf32>
  }
  return %r : tensor<?xf32>
}

// CHECK-LABEL: @byte_table
// CHECK-NOT: cf.assert
func.func @byte_table(%m: memref<256xf32>, %byte: i8) -> f32 {
  %i = arith.index_castui %byte : i8 to index
  %x = memref.load %m[%i] : memref<256xf32>
  return %x : f32
}

// CHECK-LABEL: @exempt
// CHECK-NOT: cf.assert
func.func @exempt(%m: memref<?xf32>, %i: index, %x: f32, %go: i1) {
  memref.store %x, %m[%i] {lamina.in_bounds} : memref<?xf32>
  scf.if %go {
    memref.store %x, %m[%i] : memref<?xf32>
  } {lamina.in_bounds}
  return
}

// BUFFERS-LABEL: @exempt_tensors
// BUFFERS-NOT: cf.assert
// BUFFERS: return
func.func @exempt_tensors(%t: tensor<?xf32>, %i: index, %n: index) -> tensor<?xf32> {
  %c1 = arith.constant 1 : index
  %x = tensor.extract %t[%i] {lamina.in_bounds} : tensor<?xf32>
  %r = scf.for %j = %i to %n step %c1 iter_args(%u = %t) -> tensor<?xf32> {
    %next = tensor.insert %x into %u[%j] : tensor<?xf32>
    scf.yield %next : tensor<?xf32>
  } {lamina.in_bounds}
  return %r : tensor<?xf32>
}

// CHECK-LABEL: @before_the_nest
// CHECK: cf.assert
// CHECK: scf.for
// CHECK-NOT: cf.assert
func.func @before_the_nest(%m: memref<?xf32>, %rows: index, %width: index, %x: f32) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  scf.for %i = %c0 to %rows step %c1 {
    scf.for %j = %c0 to %width step %c1 {
      %start = arith.muli %i, %width : index
      %at = arith.addi %start, %j : index
      memref.store %x, %m[%at] : memref<?xf32>
    }
  }
  return
}

// What is printed before the fault must still be printed.
// CHECK-LABEL: @after_a_print
// CHECK-NOT: cf.assert
// CHECK: vector.print
// CHECK: cf.assert
func.func @after_a_print(%m: memref<?xf32>, %n: index, %x: f32) {
  affine.for %i = 0 to %n {
    vector.print %i : index
    affine.store %x, %m[%i] : memref<?xf32>
  }
  return
}

// CHECK-LABEL: @once_for_each_row
// CHECK: scf.for
// CHECK-NOT: scf.for
// CHECK: cf.assert
// CHECK: linalg.generic
// CHECK-NOT: cf.assert
func.func @once_for_each_row(%t: tensor<9x64xf32>, %ids: tensor<5xindex>, %e: tensor<5x64xf32>) -> tensor<5x64xf32> {
  %r = linalg.generic {indexing_maps = [affine_map<(i, j) -> (i)>, affine_map<(i, j) -> (i, j)>], iterator_types = ["parallel", "parallel"]}
      ins(%ids : tensor<5xindex>) outs(%e : tensor<5x64xf32>) {
  ^bb0(%i: index, %o: f32):
    %j = linalg.index 1 : index
    %x = tensor.extract %t[%i, %j] : tensor<9x64xf32>
    linalg.yield %x : f32
  } -> tensor<5x64xf32>
  return %r : tensor<5x64xf32>
}
