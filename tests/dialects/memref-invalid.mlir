// RUN: lamina-opt %s -split-input-file -verify-diagnostics

func.func @missing_size() {
  // expected-error @+1 {{has 0 dynamic sizes, but its type needs 1}}
  memref.alloc() : memref<?xf32>
  return
}

// -----

func.func @missing_symbol() {
  // expected-error @+1 {{needs 1 symbols for its layout}}
  memref.alloca() : memref<4xf32, strided<[?]>>
  return
}

// -----

func.func @realloc_of_space(%a: memref<4xf32>) {
  // expected-error @+1 {{cannot change the memory space}}
  memref.realloc %a : memref<4xf32> to memref<8xf32, 1>
  return
}

// -----

func.func @index_count(%a: memref<4xf32>) {
  // expected-error @+1 {{has 0 indices for a rank of 1}}
  memref.load %a[] : memref<4xf32>
  return
}

// -----

func.func @copy_of_shape(%a: memref<4xf32>, %b: memref<5xf32>) {
  // expected-error @+1 {{needs buffers of one shape}}
  memref.copy %a, %b : memref<4xf32> to memref<5xf32>
  return
}

// -----

func.func @atomic_kind(%a: f32, %b: memref<f32>) {
  // expected-error @+1 {{cannot do addi on f32}}
  memref.atomic_rmw addi %a, %b[] : (f32, memref<f32>) -> f32
  return
}

// -----

func.func @effect_in_atomic(%a: memref<f32>) {
  memref.generic_atomic_rmw %a[] : memref<f32> {
^bb0(%old: f32):
    // expected-error @+1 {{has side effects, so it cannot be in a memref.generic_atomic_rmw}}
    memref.store %old, %a[] : memref<f32>
    memref.atomic_yield %old : f32
  }
  return
}

// -----

func.func @cast_of_stride(%a: memref<1x4xf32, strided<[9, 1]>>) {
  // expected-error @+1 {{cannot cast memref<1x4xf32, strided<[9, 1]>> to memref<1x4xf32>}}
  memref.cast %a : memref<1x4xf32, strided<[9, 1]>> to memref<1x4xf32>
  return
}

// -----

func.func @cast_without_rank(%a: memref<*xf32>) {
  // expected-error @+1 {{cannot cast memref<*xf32> to memref<*xf32>}}
  memref.cast %a : memref<*xf32> to memref<*xf32>
  return
}

// -----

func.func @subview_offset(%a: memref<4xf32>) {
  // expected-error @+1 {{needs a result type with the offset 1}}
  memref.subview %a[1] [2] [1] : memref<4xf32> to memref<2xf32>
  return
}

// -----

func.func @subview_out_of_bounds(%a: memref<4xf32>) {
  // expected-error @+1 {{goes out of bounds in dimension 0}}
  memref.subview %a[0] [5] [1] : memref<4xf32> to memref<5xf32>
  return
}

// -----

func.func @reinterpreted_size(%a: memref<4xf32>) {
  // expected-error @+1 {{needs sizes as in memref<3xf32>}}
  memref.reinterpret_cast %a to offset: [0], sizes: [2], strides: [1] : memref<4xf32> to memref<3xf32>
  return
}

// -----

func.func @collapse_with_gaps(%a: memref<2x2xf32, strided<[3, 1]>>) {
  // expected-error @+1 {{has no valid result: dimensions 0 and 1 of memref<2x2xf32, strided<[3}}
  memref.collapse_shape %a [[0, 1]] : memref<2x2xf32, strided<[3, 1]>> into memref<4xf32>
  return
}

// -----

func.func @transposed_layout(%a: memref<2x3xf32>) {
  // expected-error @+1 {{needs the result type memref<3x2xf32, strided<[1, 3]>>}}
  memref.transpose %a (i, j) -> (j, i) : memref<2x3xf32> to memref<3x2xf32>
  return
}

// -----

func.func @view_of_floats(%a: memref<8xf32>, %b: index) {
  // expected-error @+1 {{operand 'source' must be a ranked memref of rank 1 with elements that}}
  memref.view %a[%b][] : memref<8xf32> to memref<2xf32>
  return
}

// -----

func.func @odd_alignment(%a: memref<f32>) {
  // expected-error @+1 {{attribute 'alignment' must be a power of two}}
  memref.assume_alignment %a, 3 : memref<f32>
  return
}

// -----

func.func @missing_global() {
  // expected-error @+1 {{refers to @nowhere, which is not a memref.global}}
  memref.get_global @nowhere : memref<f32>
  return
}

// -----

// expected-error @+1 {{attribute 'type' must be a memref of static shape}}
memref.global @dynamic : memref<?xf32>
