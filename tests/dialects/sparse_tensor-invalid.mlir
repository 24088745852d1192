// RUN: lamina-opt %s -split-input-file -verify-diagnostics

// expected-error @+1 {{needs at least one level}}
#bad = #sparse_tensor.encoding<{ map = (i) -> () }>

// -----

// expected-error @+1 {{expected one of dense, batch}}
#bad = #sparse_tensor.encoding<{ map = (i) -> (i : sparse) }>

// -----

// expected-error @+1 {{a dense level cannot have properties}}
#bad = #sparse_tensor.encoding<{ map = (i) -> (i : dense(nonunique)) }>

// -----

// expected-error @+1 {{allows 'soa' only on a singleton level}}
#bad = #sparse_tensor.encoding<{ map = (i) -> (i : compressed(soa)) }>

// -----

// expected-error @+1 {{'i' is declared twice}}
#bad = #sparse_tensor.encoding<{ map = (i, i) -> (i : dense) }>

// -----

// expected-error @+1 {{'j' is not declared}}
#bad = #sparse_tensor.encoding<{ map = (i) -> (j : dense) }>

// -----

// expected-error @+1 {{needs each dimension once}}
#bad = #sparse_tensor.encoding<{ map = (i, j) -> (i : dense, i : compressed) }>

// -----

// expected-error @+1 {{needs each dimension once}}
#bad = #sparse_tensor.encoding<{ map = (i) -> (i floordiv 2 : dense, i mod 3 : dense) }>

// -----

// expected-error @+1 {{not the inverse of the levels}}
#bad = #sparse_tensor.encoding<{ map = {l} (i = l * 2) -> (l = i : dense) }>

// -----

// expected-error @+1 {{the level 'm' is declared but not given}}
#bad = #sparse_tensor.encoding<{ map = {l, m} (i) -> (l = i : dense) }>

// -----

// expected-error @+1 {{needs a compressed level before a singleton}}
#bad = #sparse_tensor.encoding<{ map = (i, j) -> (i : dense, j : singleton) }>

// -----

// expected-error @+1 {{needs its batch levels to come first}}
#bad = #sparse_tensor.encoding<{ map = (i, j) -> (i : dense, j : batch) }>

// -----

// expected-error @+1 {{needs 'soa' on all singleton levels in a row}}
#bad = #sparse_tensor.encoding<{ map = (i, j, k) -> (i : compressed, j : singleton(soa), k : singleton) }>

// -----

// expected-error @+1 {{with n <= m}}
#bad = #sparse_tensor.encoding<{ map = (i) -> (i : structured[3, 2]) }>

// -----

// expected-error @+1 {{needs dense levels before a structured one}}
#bad = #sparse_tensor.encoding<{ map = (i, j) -> (i : compressed, j : structured[1, 2]) }>

// -----

// expected-error @+1 {{needs blocks of m elements}}
#bad = #sparse_tensor.encoding<{ map = (i) -> (i floordiv 2 : dense, i mod 2 : structured[2, 4]) }>

// -----

// expected-error @+1 {{a number of at least 1}}
#bad = #sparse_tensor.encoding<{ map = (i : #sparse_tensor<slice(0, 0, 1)>) -> (i : dense) }>

// -----

// expected-error @+1 {{needs widths of 8, 16, 32 or 64 bits}}
#bad = #sparse_tensor.encoding<{ map = (i) -> (i : dense), posWidth = 7 }>

// -----

// expected-error @+1 {{explicitVal must be a number}}
#bad = #sparse_tensor.encoding<{ map = (i) -> (i : dense), explicitVal = "one" }>

// -----

// expected-error @+1 {{cannot describe a tensor of rank 2}}
!bad = tensor<4x4xf32, #sparse_tensor.encoding<{ map = (i) -> (i : dense) }>>

// -----

// expected-error @+1 {{needs elements of that type}}
!bad = tensor<4xf32, #sparse_tensor.encoding<{ map = (i) -> (i : dense), explicitVal = 1 : i32 }>>

// -----

// expected-error @+1 {{needs its implicit value to be zero}}
!bad = tensor<4xf32, #sparse_tensor.encoding<{ map = (i) -> (i : dense), implicitVal = 1.0 : f32 }>>

// -----

#v = #sparse_tensor.encoding<{ map = (i) -> (i : compressed) }>
!v = tensor<4xf32, #v>
func.func @f(%a: !v) {
  // expected-error @+1 {{finds no level 1}}
  sparse_tensor.positions %a {level = 1 : index} : !v to memref<?xindex>
  return
}

// -----

#v = #sparse_tensor.encoding<{ map = (i) -> (i : compressed) }>
!v = tensor<4xf32, #v>
func.func @f(%a: !v) {
  // expected-error @+1 {{needs a result of type memref<?xf32>}}
  sparse_tensor.values %a : !v to memref<?xf64>
  return
}

// -----

#v = #sparse_tensor.encoding<{ map = (i) -> (i : compressed) }>
!v = tensor<4xf32, #v>
func.func @f(%a: !v) {
  // expected-error @+1 {{needs a COO}}
  sparse_tensor.coordinates_buffer %a : !v to memref<?xindex>
  return
}

// -----

#v = #sparse_tensor.encoding<{ map = (i) -> (i : compressed) }>
!v = tensor<4xf32, #v>
func.func @f(%a: tensor<?xf32>) {
  // expected-error @+1 {{cannot change the size of dimension 0}}
  sparse_tensor.convert %a : tensor<?xf32> to !v
  return
}

// -----

#v = #sparse_tensor.encoding<{ map = (i) -> (i : compressed) }>
!v = tensor<4xf32, #v>
func.func @f(%a: !v) {
  // expected-error @+1 {{needs a result of size 8}}
  sparse_tensor.concatenate %a, %a {dimension = 0 : index} : !v, !v to !v
  return
}

// -----

#v = #sparse_tensor.encoding<{ map = (i) -> (i : compressed) }>
!v = tensor<4xf32, #v>
func.func @f(%p: tensor<2xindex>, %x: tensor<1xf32>) {
  // expected-error @+1 {{needs 2 arrays for the levels}}
  sparse_tensor.assemble (%p), %x : (tensor<2xindex>), tensor<1xf32> to !v
  return
}

// -----

#v = #sparse_tensor.encoding<{ map = (i) -> (i : compressed) }>
!v = tensor<4xf32, #v>
func.func @f(%a: !v) {
  // expected-error @+1 {{cannot change the sizes of the levels}}
  sparse_tensor.reinterpret_map %a : !v to tensor<5xf32, #v>
  return
}

// -----

#v = #sparse_tensor.encoding<{ map = (i) -> (i : compressed) }>
!v = tensor<4xf32, #v>
func.func @f(%a: !v) {
  // expected-error @+1 {{needs its region to take (index, f32)}}
  sparse_tensor.foreach in %a : !v do { ^bb0(%i: index): }
  return
}

// -----

#v = #sparse_tensor.encoding<{ map = (i) -> (i : compressed) }>
!v = tensor<4xf32, #v>
func.func @f(%a: !v) {
  // expected-error @+1 {{needs a parent iterator}}
  sparse_tensor.extract_iteration_space %a lvls = 1 : !v -> !sparse_tensor.iter_space<#v, lvls = 1>
  return
}

// -----

#v = #sparse_tensor.encoding<{ map = (i) -> (i : compressed) }>
!v = tensor<4xf32, #v>
func.func @f(%s: !sparse_tensor.storage_specifier<#v>) {
  // expected-error @+1 {{needs a level below 1}}
  sparse_tensor.storage_specifier.get %s lvl_sz : !sparse_tensor.storage_specifier<#v>
  return
}

// -----

func.func @f(%x: f32) {
  // expected-error @+1 {{yield of one i1}}
  sparse_tensor.select %x : f32 { ^bb0(%y: f32): sparse_tensor.yield %y : f32 }
  return
}

// -----

func.func @f(%x: f32) {
  // expected-error @+1 {{must yield a constant}}
  sparse_tensor.unary %x : f32 to f32 present = {} absent = { sparse_tensor.yield %x : f32 }
  return
}

// -----

func.func @f(%x: f32) {
  // expected-error @+1 {{needs its left operand to have the result's type}}
  sparse_tensor.binary %x, %x : f32, f32 to i1 overlap = {} left = identity right = {}
  return
}

// -----

func.func @f(%n: index, %b: memref<?xi8>) {
  // expected-error @+1 {{to be a permutation}}
  sparse_tensor.sort heap_sort %n, %b {perm_map = affine_map<(i, j) -> (i, i)>} : memref<?xi8>
  return
}
