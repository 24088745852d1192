// RUN: lamina-opt %s -canonicalize | FileCheck %s

// CHECK-LABEL: func.func @slices_stay_for_tiling
// CHECK-NEXT: tensor.empty()
// CHECK-NEXT: tensor.extract_slice
// CHECK-NEXT: tensor.extract_slice
func.func @slices_stay_for_tiling() -> tensor<2xf32> {
  %e = tensor.empty() : tensor<8xf32>
  %a = tensor.extract_slice %e[1] [4] [1] : tensor<8xf32> to tensor<4xf32>
  %b = tensor.extract_slice %a[1] [2] [1] : tensor<4xf32> to tensor<2xf32>
  return %b : tensor<2xf32>
}

// CHECK-LABEL: func.func @casts_leave_a_loop
// CHECK-NOT: tensor.cast
// CHECK: scf.for {{.*}} -> (tensor<4xf32>)
// CHECK-NOT: tensor.cast
func.func @casts_leave_a_loop(%t: tensor<4xf32>, %x: f32, %n: index, %s: index) -> tensor<4xf32> {
  %vague = tensor.cast %t : tensor<4xf32> to tensor<?xf32>
  %r = scf.for %i = %s to %n step %s iter_args(%a = %vague) -> tensor<?xf32> {
    %u = tensor.insert %x into %a[%i] : tensor<?xf32>
    scf.yield %u : tensor<?xf32>
  }
  %sharp = tensor.cast %r : tensor<?xf32> to tensor<4xf32>
  return %sharp : tensor<4xf32>
}

// CHECK-LABEL: func.func @growing_tensor_stays_dynamic
// CHECK: scf.for {{.*}} -> (tensor<?xf32>)
func.func @growing_tensor_stays_dynamic(%t: tensor<4xf32>, %n: index, %s: index) -> tensor<?xf32> {
  %vague = tensor.cast %t : tensor<4xf32> to tensor<?xf32>
  %r = scf.for %i = %s to %n step %s iter_args(%a = %vague) -> tensor<?xf32> {
    %u = tensor.concat dim(0) %a, %a : (tensor<?xf32>, tensor<?xf32>) -> tensor<?xf32>
    scf.yield %u : tensor<?xf32>
  }
  return %r : tensor<?xf32>
}

// CHECK-LABEL: func.func @generated_elements
// CHECK: tensor.generate
// CHECK: memref.store
// CHECK-NEXT: %extracted = tensor.extract
// CHECK-NEXT: return %arg1, %extracted
func.func @generated_elements(%m: memref<index>, %at: index) -> (index, index) {
  %pure = tensor.generate {
  ^bb0(%i: index):
    tensor.yield %i : index
  } : tensor<4xindex>
  %reading = tensor.generate {
  ^bb0(%i: index):
    %x = memref.load %m[] : memref<index>
    tensor.yield %x : index
  } : tensor<4xindex>
  memref.store %at, %m[] : memref<index>
  %a = tensor.extract %pure[%at] : tensor<4xindex>
  %b = tensor.extract %reading[%at] : tensor<4xindex>
  return %a, %b : index, index
}

// CHECK-LABEL: func.func @pads_of_different_dims
// CHECK-NEXT: tensor.extract_slice %arg0[2, 3] [%arg1, %arg2] [1, 1]
// CHECK-NEXT: tensor.pad {{.*}} low[0, 0] high[%arg3, %arg4]
func.func @pads_of_different_dims(%t: tensor<16x16xf32>, %m: index, %n: index, %p: index, %q: index, %x: f32) -> tensor<4x8xf32> {
  %a = tensor.extract_slice %t[2, 0] [%m, 16] [1, 1] : tensor<16x16xf32> to tensor<?x16xf32>
  %b = tensor.pad %a low[0, 0] high[%p, 0] {
  ^bb0(%i: index, %j: index):
    tensor.yield %x : f32
  } : tensor<?x16xf32> to tensor<4x16xf32>
  %c = tensor.extract_slice %b[0, 3] [4, %n] [1, 1] : tensor<4x16xf32> to tensor<4x?xf32>
  %d = tensor.pad %c low[0, 0] high[0, %q] {
  ^bb0(%i: index, %j: index):
    tensor.yield %x : f32
  } : tensor<4x?xf32> to tensor<4x8xf32>
  return %d : tensor<4x8xf32>
}

// CHECK-LABEL: func.func @padding_left_to_fill
// CHECK-NOT: tensor.pad
// CHECK: tensor.insert_slice %arg0 into %{{.*}}[3] [2] [1]
func.func @padding_left_to_fill(%t: tensor<2xf32>, %x: f32, %out: tensor<9xf32>) -> tensor<9xf32> {
  %f = linalg.fill ins(%x : f32) outs(%out : tensor<9xf32>) -> tensor<9xf32>
  %p = tensor.pad %t low[1] high[2] {
  ^bb0(%i: index):
    tensor.yield %x : f32
  } : tensor<2xf32> to tensor<5xf32>
  %r = tensor.insert_slice %p into %f[2] [5] [1] : tensor<5xf32> into tensor<9xf32>
  return %r : tensor<9xf32>
}

#each = affine_map<(i) -> (i)>
#one = affine_map<(i) -> ()>

// CHECK-LABEL: func.func @input_that_gives_a_size
// CHECK: ins(%arg0 : tensor<?xi32>) outs
func.func @input_that_gives_a_size(%a: tensor<?xi32>, %b: tensor<?xi32>, %out: tensor<i32>) -> tensor<i32> {
  %r = linalg.generic {indexing_maps = [#each, #each, #one], iterator_types = ["reduction"]}
      ins(%a, %b : tensor<?xi32>, tensor<?xi32>) outs(%out : tensor<i32>) {
  ^bb0(%x: i32, %y: i32, %total: i32):
    %twice = arith.addi %total, %total : i32
    linalg.yield %twice : i32
  } -> tensor<i32>
  return %r : tensor<i32>
}

// CHECK-LABEL: func.func @copies_of_buffers
// CHECK-NEXT: linalg.generic {{.*}} outs(%arg1
// CHECK-NOT: linalg.copy
func.func @copies_of_buffers(%a: memref<4xf32>, %b: memref<4xf32>) {
  linalg.generic {indexing_maps = [#each, #each], iterator_types = ["parallel"]}
      ins(%a : memref<4xf32>) outs(%b : memref<4xf32>) {
  ^bb0(%x: f32, %y: f32):
    linalg.yield %x : f32
  }
  linalg.copy ins(%a : memref<4xf32>) outs(%a : memref<4xf32>)
  return
}
