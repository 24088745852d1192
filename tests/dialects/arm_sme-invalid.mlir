// RUN: lamina-opt %s -split-input-file -verify-diagnostics

func.func @not_a_tile() {
  // expected-error @+1 {{exactly one SME tile}}
  %0 = arm_sme.zero : vector<[8]x[8]xf32>
  return
}

// -----

func.func @wide_number() {
  // expected-error @+1 {{needs a 'tile_id' of type i32}}
  %0 = arm_sme.get_tile {tile_id = 0 : i64} : vector<[4]x[4]xf32>
  return
}

// -----

func.func @other_elements(%buffer: memref<?x?xf64>, %i: index) {
  // expected-error @+1 {{needs a tile with the elements of memref<?x?xf64>}}
  %0 = arm_sme.tile_load %buffer[%i, %i] : memref<?x?xf64>, vector<[4]x[4]xf32>
  return
}

// -----

func.func @padding_alone(%buffer: memref<?x?xf32>, %i: index, %pad: f32) {
  // expected-error @+1 {{needs both padding and a mask, or neither}}
  %0 = "arm_sme.tile_load"(%buffer, %i, %i, %pad) <{operandSegmentSizes = array<i32: 1, 2, 1, 0>}> : (memref<?x?xf32>, index, index, f32) -> vector<[4]x[4]xf32>
  return
}

// -----

func.func @short_mask(%buffer: memref<?x?xf32>, %i: index, %mask: vector<[2]xi1>, %tile: vector<[4]x[4]xf32>) {
  // expected-error @+1 {{vector<[4]xi1>}}
  arm_sme.store_tile_slice %tile, %i, %mask, %buffer[%i, %i] : memref<?x?xf32>, vector<[2]xi1>, vector<[4]x[4]xf32>
  return
}

// -----

func.func @long_slice(%row: vector<[8]xf32>, %tile: vector<[4]x[4]xf32>, %i: index) {
  // expected-error @+1 {{needs a vector of type vector<[4]xf32>}}
  %0 = arm_sme.insert_tile_slice %row, %tile[%i] : vector<[8]xf32> into vector<[4]x[4]xf32>
  return
}

// -----

func.func @short_factors(%x: vector<[2]xf32>) {
  // expected-error @+1 {{is not exactly one SME tile}}
  %0 = arm_sme.outerproduct %x, %x : vector<[2]xf32>, vector<[2]xf32>
  return
}

// -----

func.func @integer_factors(%x: vector<[8]xi16>) {
  // expected-error @+1 {{needs factors of type vector<[8]xf16> or vector<[8]xbf16>}}
  %0 = arm_sme.fmopa_2way %x, %x : vector<[8]xi16>, vector<[8]xi16> into vector<[4]x[4]xf32>
  return
}

// -----

func.func @too_narrow_a_result(%x: vector<[8]xi16>) {
  // expected-error @+1 {{must give a vector<[2]x[2]xi64>}}
  %0 = arm_sme.smopa_4way %x, %x : vector<[8]xi16>, vector<[8]xi16> into vector<[4]x[4]xi32>
  return
}
