// RUN: lamina-opt %s -canonicalize | FileCheck %s

// CHECK-LABEL: func.func @static_sizes
// CHECK: %alloc = memref.alloc() : memref<8xf32>
// CHECK-NEXT: %subview = memref.subview %alloc[2] [4] [1]
// CHECK-NEXT: memref.copy %subview, %arg0
// CHECK-NEXT: memref.dealloc %alloc
func.func @static_sizes(%out: memref<4xf32>) {
  %two = arith.constant 2 : index
  %four = arith.constant 4 : index
  %eight = arith.constant 8 : index
  %m = memref.alloc(%eight) : memref<?xf32>
  %v = memref.subview %m[%two] [%four] [1] : memref<?xf32> to memref<?xf32, strided<[1], offset: ?>>
  memref.copy %v, %out : memref<?xf32, strided<[1], offset: ?>> to memref<4xf32>
  memref.copy %out, %out : memref<4xf32> to memref<4xf32>
  memref.dealloc %m : memref<?xf32>
  return
}

// CHECK-LABEL: func.func @out_of_bounds_stays_dynamic
// CHECK: memref.subview %arg0[%c9] [1] [1]
func.func @out_of_bounds_stays_dynamic(%m: memref<4xf32>) -> memref<1xf32, strided<[1], offset: ?>> {
  %nine = arith.constant 9 : index
  %v = memref.subview %m[%nine] [1] [1] : memref<4xf32> to memref<1xf32, strided<[1], offset: ?>>
  return %v : memref<1xf32, strided<[1], offset: ?>>
}

// CHECK-LABEL: func.func @stored_buffer_stays
// CHECK-NEXT: %alloc = memref.alloc() : memref<2xi8>
// CHECK-NEXT: %cast = memref.cast %alloc
// CHECK-NEXT: memref.store %cast, %arg0[]
// CHECK-NEXT: return
func.func @stored_buffer_stays(%box: memref<memref<?xi8>>, %x: i8) {
  %unread = memref.alloc() : memref<i8>
  memref.store %x, %unread[] : memref<i8>
  memref.dealloc %unread : memref<i8>
  %m = memref.alloc() : memref<2xi8>
  %c = memref.cast %m : memref<2xi8> to memref<?xi8>
  memref.store %c, %box[] : memref<memref<?xi8>>
  return
}

// CHECK-LABEL: func.func @unread_realloc
// CHECK-NEXT: memref.dealloc %arg0
// CHECK-NEXT: return
func.func @unread_realloc(%m: memref<2xf32>) {
  %r = memref.realloc %m : memref<2xf32> to memref<6xf32>
  memref.dealloc %r : memref<6xf32>
  return
}

memref.global constant @table : memref<3xi32> = dense<[5, 6, 7]>
memref.global @counter : memref<i32> = dense<1>

// CHECK-LABEL: func.func @globals
// CHECK: %[[LOADED:.*]] = memref.load
// CHECK-NEXT: return %c7_i32, %[[LOADED]]
func.func @globals() -> (i32, i32) {
  %t = memref.get_global @table : memref<3xi32>
  %x = affine.load %t[2] : memref<3xi32>
  %c = memref.get_global @counter : memref<i32>
  %y = memref.load %c[] : memref<i32>
  return %x, %y : i32, i32
}

func.func private @use(memref<4xf32>)

// CHECK-LABEL: func.func @scopes
// CHECK: scf.for
// CHECK-NEXT: memref.alloca_scope
// CHECK-NOT: memref.alloca_scope
func.func @scopes(%n: index) {
  scf.for %i = %n to %n step %n {
    memref.alloca_scope {
    }
  }
  %one = arith.constant 1 : index
  scf.for %i = %one to %n step %one {
    memref.alloca_scope {
      %m = memref.alloca() : memref<4xf32>
      func.call @use(%m) : (memref<4xf32>) -> ()
    }
  }
  memref.alloca_scope {
    %m = memref.alloca() : memref<4xf32>
    func.call @use(%m) : (memref<4xf32>) -> ()
  }
  return
}

// CHECK-LABEL: func.func @clone_then_free
// CHECK-NEXT: return %arg0
func.func @clone_then_free(%m: memref<4xf32>) -> memref<4xf32> {
  %c = bufferization.clone %m : memref<4xf32> to memref<4xf32>
  memref.dealloc %m : memref<4xf32>
  return %c : memref<4xf32>
}

// CHECK-LABEL: func.func @clone_across_a_write
// CHECK-NEXT: bufferization.clone
func.func @clone_across_a_write(%m: memref<4xf32>) -> memref<4xf32> {
  %c = bufferization.clone %m : memref<4xf32> to memref<4xf32>
  func.call @use(%m) : (memref<4xf32>) -> ()
  memref.dealloc %m : memref<4xf32>
  return %c : memref<4xf32>
}

// CHECK-LABEL: func.func @dealloc_operands
// CHECK-NEXT: %0 = arith.ori %arg2, %arg3
// CHECK-NEXT: %1 = bufferization.dealloc (%arg0 : memref<4xf32>) if (%0) retain (%arg1 : memref<4xf32>)
// CHECK-NEXT: return %1, %1
func.func @dealloc_operands(%a: memref<4xf32>, %b: memref<4xf32>, %p: i1, %q: i1) -> (i1, i1) {
  %false = arith.constant false
  %r:2 = bufferization.dealloc (%a, %b, %a : memref<4xf32>, memref<4xf32>, memref<4xf32>)
    if (%p, %false, %q) retain (%b, %b : memref<4xf32>, memref<4xf32>)
  return %r#0, %r#1 : i1, i1
}

// CHECK-LABEL: func.func @written_buffer_is_not_the_tensor
// CHECK: memref.load
func.func @written_buffer_is_not_the_tensor(%t: tensor<4xf32>, %i: index) -> f32 {
  %m = bufferization.to_buffer %t : tensor<4xf32> to memref<4xf32>
  func.call @use(%m) : (memref<4xf32>) -> ()
  %x = memref.load %m[%i] : memref<4xf32>
  return %x : f32
}

// CHECK-LABEL: func.func @copy_with_rank
// CHECK-NEXT: memref.copy %arg0, %arg1 : memref<4xf32> to memref<?xf32>
func.func @copy_with_rank(%a: memref<4xf32>, %b: memref<?xf32>) {
  %x = memref.cast %a : memref<4xf32> to memref<*xf32>
  %y = memref.cast %b : memref<?xf32> to memref<*xf32>
  memref.copy %x, %y : memref<*xf32> to memref<*xf32>
  return
}
