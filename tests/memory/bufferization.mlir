// RUN: lamina-opt %s -eliminate-empty-tensors -one-shot-bufferize="bufferize-function-boundaries function-boundary-type-conversion=identity-layout-map" | FileCheck %s

// CHECK-LABEL: func @tiles_are_updated_in_place
// CHECK-NOT:  memref.alloc
// CHECK-NOT:  memref.copy
// CHECK-NOT:  iter_args
// CHECK:      return %arg0
func.func @tiles_are_updated_in_place(%t: tensor<8xf32>, %x: f32) -> tensor<8xf32> {
  %c0 = arith.constant 0 : index
  %c4 = arith.constant 4 : index
  %c8 = arith.constant 8 : index
  %r = scf.for %i = %c0 to %c8 step %c4 iter_args(%whole = %t) -> tensor<8xf32> {
    %part = tensor.extract_slice %whole[%i] [4] [1] : tensor<8xf32> to tensor<4xf32>
    %new = linalg.fill ins(%x : f32) outs(%part : tensor<4xf32>) -> tensor<4xf32>
    %next = tensor.insert_slice %new into %whole[%i] [4] [1] : tensor<4xf32> into tensor<8xf32>
    scf.yield %next : tensor<8xf32>
  }
  return %r : tensor<8xf32>
}

// CHECK-LABEL: func @parallel_tiles_are_updated_in_place
// CHECK-NOT:  memref.alloc
// CHECK-NOT:  memref.copy
// CHECK:      return %arg0
func.func @parallel_tiles_are_updated_in_place(%t: tensor<8xf32>) -> tensor<8xf32> {
  %r = scf.forall (%i) = (0) to (8) step (4) shared_outs(%whole = %t) -> tensor<8xf32> {
    %part = tensor.extract_slice %whole[%i] [4] [1] : tensor<8xf32> to tensor<4xf32>
    %new = linalg.exp ins(%part : tensor<4xf32>) outs(%part : tensor<4xf32>) -> tensor<4xf32>
    scf.forall.in_parallel {
      tensor.parallel_insert_slice %new into %whole[%i] [4] [1] : tensor<4xf32> into tensor<8xf32>
    }
  }
  return %r : tensor<8xf32>
}

// CHECK-LABEL: func @an_empty_tensor_becomes_its_destination
// CHECK-NOT:  memref.alloc
// CHECK:      %[[PART:.*]] = memref.subview %arg0
// CHECK-NEXT: linalg.fill {{.*}} outs(%[[PART]]
// CHECK-NEXT: return %arg0
func.func @an_empty_tensor_becomes_its_destination(%t: tensor<8xf32>, %x: f32) -> tensor<8xf32> {
  %empty = tensor.empty() : tensor<4xf32>
  %new = linalg.fill ins(%x : f32) outs(%empty : tensor<4xf32>) -> tensor<4xf32>
  %r = tensor.insert_slice %new into %t[2] [4] [1] : tensor<4xf32> into tensor<8xf32>
  return %r : tensor<8xf32>
}

func.func private @only_reads(%t: tensor<8xf32>, %i: index) -> f32 {
  %x = tensor.extract %t[%i] : tensor<8xf32>
  return %x : f32
}
func.func private @external(tensor<8xf32>)
func.func private @external_reader(tensor<8xf32> {bufferization.access = "read"})

// CHECK-LABEL: func @only_a_callee_that_may_write_gets_a_copy
// CHECK-NEXT: call @only_reads(%arg0,
// CHECK-NEXT: call @external_reader(%arg0)
// CHECK-NEXT: %[[COPY:.*]] = memref.alloc
// CHECK-NEXT: memref.copy %arg0, %[[COPY]]
// CHECK-NEXT: call @external(%[[COPY]])
func.func @only_a_callee_that_may_write_gets_a_copy(%t: tensor<8xf32>, %i: index) -> tensor<8xf32> {
  %x = call @only_reads(%t, %i) : (tensor<8xf32>, index) -> f32
  call @external_reader(%t) : (tensor<8xf32>) -> ()
  call @external(%t) : (tensor<8xf32>) -> ()
  return %t : tensor<8xf32>
}

// CHECK-LABEL: func @a_constant_is_never_written
// CHECK-NEXT: %[[CONSTANT:.*]] = memref.get_global
// CHECK-NEXT: %[[COPY:.*]] = memref.alloc
// CHECK-NEXT: memref.copy %[[CONSTANT]], %[[COPY]]
// CHECK-NEXT: memref.store %arg0, %[[COPY]]
func.func @a_constant_is_never_written(%x: f32, %i: index) -> tensor<2xf32> {
  %t = arith.constant dense<[1.0, 2.0]> : tensor<2xf32>
  %r = tensor.insert %x into %t[%i] : tensor<2xf32>
  return %r : tensor<2xf32>
}
