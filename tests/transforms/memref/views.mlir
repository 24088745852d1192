// RUN: lamina-opt %s -expand-strided-metadata -memref-expand | FileCheck %s --check-prefix=EXPANDED
// RUN: lamina-opt %s -fold-memref-alias-ops | FileCheck %s --check-prefix=FOLDED
// RUN: lamina-runner %s -entry-point-result=void | FileCheck %s
// RUN: lamina-opt %s -expand-strided-metadata -memref-expand | lamina-runner -entry-point-result=void | FileCheck %s
// RUN: lamina-opt %s -fold-memref-alias-ops | lamina-runner -entry-point-result=void | FileCheck %s

// EXPANDED-NOT: memref.{{subview|expand_shape|collapse_shape|reshape}}
// EXPANDED: memref.extract_strided_metadata %arg0
// EXPANDED-NOT: memref.{{subview|expand_shape|collapse_shape|reshape}}
// EXPANDED: memref.reinterpret_cast %base_buffer
// EXPANDED-NOT: memref.{{subview|expand_shape|collapse_shape|reshape}}

!grid = memref<?x?xi32>
!part = memref<?x?xi32, strided<[?, ?], offset: ?>>
!row = memref<2xi32, strided<[?], offset: ?>>
!rows = memref<2x2xi32, strided<[?, 1], offset: ?>>

// FOLDED-LABEL: @elements
// FOLDED-NOT: memref.{{subview|expand_shape|collapse_shape}}
// FOLDED: return
func.func @elements(%m: !grid, %one: index, %two: index) {
  %part = memref.subview %m[%one, 0] [%two, %two] [%two, %two] : !grid to !part
  %row = memref.subview %part[1, 0] [1, 2] [1, 1] : !part to !row
  // CHECK: 14
  %a = memref.load %row[%one] : !row
  vector.print %a : i32
  %flat = memref.collapse_shape %m [[0, 1]] : !grid into memref<?xi32>
  %nine = arith.constant 9 : index
  %four = arith.constant 4 : index
  // CHECK-NEXT: 9
  %b = memref.load %flat[%nine] : memref<?xi32>
  vector.print %b : i32
  %cube = memref.expand_shape %m [[0], [1, 2]] output_shape [%four, 2, %two] : !grid into memref<?x2x?xi32>
  // CHECK-NEXT: 11
  %c = memref.load %cube[%two, %one, %one] : memref<?x2x?xi32>
  vector.print %c : i32
  return
}

// A transfer that may leave the view must see padding there, not the neighbours.
// FOLDED-LABEL: @vectors
// FOLDED: vector.load %arg0
// FOLDED: vector.transfer_read %arg0
// FOLDED: vector.transfer_read %subview
func.func @vectors(%m: !grid, %zero: index, %one: index) {
  %pad = arith.constant -1 : i32
  %rows = memref.subview %m[%one, 1] [2, 2] [1, 1] : !grid to !rows
  // CHECK-NEXT: ( 9, 10 )
  %a = vector.load %rows[%one, %zero] : !rows, vector<2xi32>
  vector.print %a : vector<2xi32>
  // CHECK-NEXT: ( 6, 10 )
  %b = vector.transfer_read %rows[%zero, %one], %pad {in_bounds = [true], permutation_map = affine_map<(i, j) -> (i)>} : !rows, vector<2xi32>
  vector.print %b : vector<2xi32>
  // CHECK-NEXT: ( 6, -1 )
  %c = vector.transfer_read %rows[%zero, %one], %pad : !rows, vector<2xi32>
  vector.print %c : vector<2xi32>
  return
}

// FOLDED-LABEL: @overrun
// FOLDED: memref.subview %subview
func.func @overrun(%m: memref<4xi32>) -> memref<2xi32, strided<[1], offset: ?>> {
  %c2 = arith.constant 2 : index
  %a = memref.subview %m[%c2] [3] [1] : memref<4xi32> to memref<3xi32, strided<[1], offset: ?>>
  %b = memref.subview %a[1] [2] [1] : memref<3xi32, strided<[1], offset: ?>> to memref<2xi32, strided<[1], offset: ?>>
  return %b : memref<2xi32, strided<[1], offset: ?>>
}

memref.global constant @numbers : memref<4x4xi32> = dense<[[0, 1, 2, 3], [4, 5, 6, 7], [8, 9, 10, 11], [12, 13, 14, 15]]>
memref.global constant @shape : memref<2xi32> = dense<[2, 8]>

func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %numbers = memref.get_global @numbers : memref<4x4xi32>
  %m = memref.cast %numbers : memref<4x4xi32> to !grid
  call @elements(%m, %c1, %c2) : (!grid, index, index) -> ()
  call @vectors(%m, %c0, %c1) : (!grid, index, index) -> ()
  %shape = memref.get_global @shape : memref<2xi32>
  %wide = memref.reshape %m(%shape) : (!grid, memref<2xi32>) -> !grid
  // CHECK-NEXT: 10
  %x = memref.load %wide[%c1, %c2] : !grid
  vector.print %x : i32
  return
}
