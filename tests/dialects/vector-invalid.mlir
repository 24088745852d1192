// RUN: lamina-opt %s -split-input-file -verify-diagnostics

func.func @index_out_of_range(%a: vector<4xf32>) {
  // expected-error @+1 {{has the index 4 in a dimension of size 4}}
  vector.extract %a[4] : f32 from vector<4xf32>
  return
}

// -----

func.func @inserted_type(%a: f32, %b: vector<2x4xf32>) {
  // expected-error @+1 {{names a part of type vector<4xf32>, not f32}}
  vector.insert %a, %b[0] : f32 into vector<2x4xf32>
  return
}

// -----

func.func @slice_too_long(%a: vector<4xf32>) {
  // expected-error @+1 {{cannot fit 2 elements at 3 among 4}}
  vector.extract_strided_slice %a {offsets = [3], sizes = [2], strides = [1]} : vector<4xf32> to vector<2xf32>
  return
}

// -----

func.func @stretching_two(%a: vector<2xf32>) {
  // expected-error @+1 {{cannot stretch vector<2xf32> to vector<4xf32>}}
  vector.broadcast %a : vector<2xf32> to vector<4xf32>
  return
}

// -----

func.func @shuffle_index(%a: vector<2xf32>) {
  // expected-error @+1 {{needs indices below 4}}
  vector.shuffle %a, %a [4] : vector<2xf32>, vector<2xf32>
  return
}

// -----

func.func @odd_deinterleave(%a: vector<3xf32>) {
  // expected-error @+1 {{the last dimension of vector<3xf32> is not even}}
  vector.deinterleave %a : vector<3xf32> -> vector<1xf32>
  return
}

// -----

func.func @cast_of_count(%a: vector<2x3xf32>) {
  // expected-error @+1 {{must keep the number of elements}}
  vector.shape_cast %a : vector<2x3xf32> to vector<5xf32>
  return
}

// -----

func.func @cast_of_scalability(%a: vector<[4]xf32>) {
  // expected-error @+1 {{must keep the number of scalable dimensions}}
  vector.shape_cast %a : vector<[4]xf32> to vector<4xf32>
  return
}

// -----

func.func @bitcast_of_width(%a: vector<2xf32>) {
  // expected-error @+1 {{must keep the number of bits in a row}}
  vector.bitcast %a : vector<2xf32> to vector<2xi8>
  return
}

// -----

func.func @repeated_dimension(%a: vector<2x2xf32>) {
  // expected-error @+1 {{[0, 0] does not permute the dimensions of vector<2x2xf32>}}
  vector.transpose %a, [0, 0] : vector<2x2xf32> to vector<2x2xf32>
  return
}

// -----

func.func @reduction_kind(%a: vector<4xf32>) {
  // expected-error @+1 {{cannot combine f32 by 'xor'}}
  vector.reduction <xor>, %a : vector<4xf32> into f32
  return
}

// -----

func.func @contracted_sizes(%a: vector<2xf32>, %b: vector<3xf32>, %c: f32) {
  // expected-error @+1 {{has operands whose sizes disagree with vector<2xf32>}}
  vector.contract {indexing_maps = [affine_map<(k) -> (k)>, affine_map<(k) -> (k)>, affine_map<(k) -> ()>], iterator_types = ["reduction"]} %a, %b, %c : vector<2xf32>, vector<3xf32> into f32
  return
}

// -----

func.func @mask_too_long() {
  // expected-error @+1 {{cannot set 5 of 4 elements}}
  vector.constant_mask [5] : vector<4xi1>
  return
}

// -----

func.func @mask_shape(%a: vector<4xf32>, %b: vector<8xi1>) {
  // expected-error @+1 {{needs a mask of type vector<4xi1>}}
  vector.mask %b { vector.reduction <add>, %a : vector<4xf32> into f32 } : vector<8xi1> -> f32
  return
}

// -----

func.func @unmaskable(%a: vector<4xf32>, %b: vector<4xi1>) {
  // expected-error @+1 {{holds an op that cannot be masked}}
  vector.mask %b { arith.negf %a : vector<4xf32> } : vector<4xi1> -> vector<4xf32>
  return
}

// -----

func.func @strided_load(%a: memref<8xf32, strided<[2]>>, %b: index) {
  // expected-error @+1 {{needs a memref whose last stride is 1}}
  vector.load %a[%b] : memref<8xf32, strided<[2]>>, vector<4xf32>
  return
}

// -----

func.func @load_mask_shape(%a: memref<8xf32>, %b: index, %c: vector<2xi1>, %d: vector<4xf32>) {
  // expected-error @+1 {{needs a mask shaped like vector<4xf32>}}
  vector.maskedload %a[%b], %c, %d : memref<8xf32>, vector<2xi1>, vector<4xf32> into vector<4xf32>
  return
}

// -----

func.func @transfer_of_higher_rank(%a: index) {
  // expected-error @+1 {{a transfer between memref<8xf32> and vector<2x2xf32> needs a}}
  vector.transfer_read %a[%a], %a : memref<8xf32>, vector<2x2xf32>
  return
}

// -----

func.func @broadcasting_write(%a: index, %b: memref<8xf32>, %c: vector<2xf32>) {
  // expected-error @+1 {{cannot broadcast}}
  vector.transfer_write %c, %b[%a] {permutation_map = affine_map<(i) -> (0)>} : vector<2xf32>, memref<8xf32>
  return
}
