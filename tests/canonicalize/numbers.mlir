// RUN: lamina-opt %s -canonicalize | FileCheck %s

// CHECK-LABEL: func.func @gathered_constants_drop_promises
// CHECK: arith.addi %arg0, %c-56_i8 : i8
func.func @gathered_constants_drop_promises(%x: i8) -> i8 {
  %n = arith.constant 100 : i8
  %a = arith.addi %n, %x overflow<nsw> : i8
  %b = arith.addi %a, %n overflow<nsw> : i8
  return %b : i8
}

// CHECK-LABEL: func.func @rounded_integer_stays_a_float
// CHECK: arith.cmpf
func.func @rounded_integer_stays_a_float(%x: i32) -> i1 {
  %limit = arith.constant 16777216.0 : f32
  %f = arith.sitofp %x : i32 to f32
  %r = arith.cmpf oeq, %f, %limit : f32
  return %r : i1
}

// CHECK-LABEL: func.func @high_half
// CHECK-NEXT: %low, %high = arith.mului_extended %arg0, %arg1
// CHECK-NEXT: return %high
func.func @high_half(%x: i8, %y: i8) -> i8 {
  %eight = arith.constant 8 : i16
  %a = arith.extui %x : i8 to i16
  %b = arith.extui %y : i8 to i16
  %p = arith.muli %a, %b : i16
  %s = arith.shrui %p, %eight : i16
  %r = arith.trunci %s : i16 to i8
  return %r : i8
}

// CHECK-LABEL: func.func @other_numbers
// CHECK: %0 = arith.negf %arg1
// CHECK-NEXT: %1 = complex.bitcast %arg3 : f64 to complex<f32>
// CHECK-NEXT: %2 = index.mul %arg2, %idx9
func.func @other_numbers(%x: f32, %y: f32, %i: index, %wide: f64) -> (f32, complex<f32>, index) {
  %z = complex.create %x, %y : complex<f32>
  %n = complex.neg %z : complex<f32>
  %im = complex.im %n : complex<f32>
  %bits = arith.bitcast %wide : f64 to i64
  %c = complex.bitcast %bits : i64 to complex<f32>
  %three = index.constant 3
  %a = index.mul %three, %i
  %b = index.mul %a, %three
  return %im, %c, %b : f32, complex<f32>, index
}

// CHECK-LABEL: func.func @uniform_masks
// CHECK: %0 = vector.load %arg0[%arg1]
// CHECK-NEXT: %1 = vector.reduction <add>, %0
// CHECK-NEXT: return %1
func.func @uniform_masks(%m: memref<?xi32>, %i: index, %v: vector<4xi32>) -> i32 {
  %all = vector.constant_mask [4] : vector<4xi1>
  %none = vector.constant_mask [0] : vector<4xi1>
  %lanes = vector.step : vector<4xindex>
  %g = vector.gather %m[%i] [%lanes], %all, %v : memref<?xi32>, vector<4xindex>, vector<4xi1>, vector<4xi32> into vector<4xi32>
  vector.maskedstore %m[%i], %none, %v : memref<?xi32>, vector<4xi1>, vector<4xi32>
  %r = vector.mask %all { vector.reduction <add>, %g : vector<4xi32> into i32 } : vector<4xi1> -> i32
  return %r : i32
}

// CHECK-LABEL: func.func @read_beyond_the_edge
// CHECK: vector.transfer_read
func.func @read_beyond_the_edge(%t: tensor<?xf32>, %i: index, %v: vector<4xf32>, %pad: f32) -> vector<4xf32> {
  %w = vector.transfer_write %v, %t[%i] : vector<4xf32>, tensor<?xf32>
  %r = vector.transfer_read %w[%i], %pad : tensor<?xf32>, vector<4xf32>
  return %r : vector<4xf32>
}

// CHECK-LABEL: func.func @no_dims_reduced
// CHECK-NEXT: arith.muli %arg1, %arg0
func.func @no_dims_reduced(%v: vector<2xi32>, %acc: vector<2xi32>) -> vector<2xi32> {
  %r = vector.multi_reduction <mul>, %v, %acc [] : vector<2xi32> to vector<2xi32>
  return %r : vector<2xi32>
}

#dot = {
  indexing_maps = [affine_map<(k) -> (k)>, affine_map<(k) -> (k)>, affine_map<(k) -> ()>],
  iterator_types = ["reduction"]
}

// CHECK-LABEL: func.func @order_of_a_float_sum
// CHECK: %0 = vector.contract {{.*}} %arg0, %arg0, %cst
// CHECK-NEXT: %1 = arith.addf %0, %arg1
// CHECK-NEXT: %2 = vector.contract {{.*}} %arg0, %arg0, %1
// CHECK-NEXT: return %2
func.func @order_of_a_float_sum(%v: vector<4xf32>, %x: f32) -> f32 {
  %zero = arith.constant 0.0 : f32
  %a = vector.contract #dot %v, %v, %zero : vector<4xf32>, vector<4xf32> into f32
  %strict = arith.addf %a, %x : f32
  %b = vector.contract #dot %v, %v, %zero : vector<4xf32>, vector<4xf32> into f32
  %loose = arith.addf %b, %strict fastmath<reassoc> : f32
  return %loose : f32
}
