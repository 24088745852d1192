// RUN: lamina-opt %s -arm-sve-legalize-vector-storage | FileCheck %s

// CHECK-LABEL: @masks
// CHECK: memref.alloca() {alignment = 2 : i64} : memref<vector<3x[16]xi1>>
// CHECK: arm_sve.convert_to_svbool %arg0
// CHECK: vector.type_cast {{.*}} to memref<3xvector<[16]xi1>>
// CHECK: %[[WHOLE:.*]] = memref.load
// CHECK: arm_sve.convert_from_svbool %[[WHOLE]] : vector<[4]xi1>
func.func @masks(%masks: vector<3x[4]xi1>, %i: index) -> vector<[4]xi1> {
  %slot = memref.alloca() : memref<vector<3x[4]xi1>>
  memref.store %masks, %slot[] : memref<vector<3x[4]xi1>>
  %rows = vector.type_cast %slot : memref<vector<3x[4]xi1>> to memref<3xvector<[4]xi1>>
  %row = memref.load %rows[%i] : memref<3xvector<[4]xi1>>
  return %row : vector<[4]xi1>
}

func.func private @use(memref<vector<[4]xi1>>)

// CHECK-LABEL: @escaping
// CHECK: {alignment = 2 : i64} : memref<vector<[4]xi1>>
// CHECK: {alignment = 16 : i64} : memref<vector<[32]xf32>>
func.func @escaping() {
  %slot = memref.alloca() : memref<vector<[4]xi1>>
  %floats = memref.alloca() : memref<vector<[32]xf32>>
  call @use(%slot) : (memref<vector<[4]xi1>>) -> ()
  return
}

// CHECK-LABEL: @adjacent_rows
// CHECK: vector.transfer_read {{.*}} : memref<?xi8>, vector<[32]xi8>
// CHECK: vector.shape_cast
// CHECK: vector.transfer_read {{.*}} : memref<?x8xi8>, vector<[4]x4xi8>
func.func @adjacent_rows(%m: memref<?x8xi8>, %i: index, %pad: i8) -> (vector<[4]x8xi8>, vector<[4]x4xi8>) {
  %c0 = arith.constant 0 : index
  %whole = vector.transfer_read %m[%i, %c0], %pad {in_bounds = [true, true]} : memref<?x8xi8>, vector<[4]x8xi8>
  %half = vector.transfer_read %m[%i, %c0], %pad {in_bounds = [true, true]} : memref<?x8xi8>, vector<[4]x4xi8>
  return %whole, %half : vector<[4]x8xi8>, vector<[4]x4xi8>
}
