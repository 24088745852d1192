// RUN: lamina-opt %s -generate-runtime-verification -canonicalize -test-cf-assert | lamina-runner -entry-point-result=void | FileCheck %s
// RUN: lamina-opt %s -generate-runtime-verification=verbose-level=0 | FileCheck %s --check-prefix=TERSE

// TERSE: cf.assert %{{\w+}}, "ERROR: Runtime op verification failed\0A^ out-of-bounds access\0ALocation: loc(

!any = memref<?xf32, strided<[?], offset: ?>>

// The ops have no users, so they are erased, and only their checks run.
func.func @buffers(%m: memref<?xf32>, %i: index, %n: index) {
  %x = memref.load %m[%i] : memref<?xf32>
  %part = memref.subview %m[%i] [%n] [2] : memref<?xf32> to memref<?xf32, strided<[2], offset: ?>>
  %size = memref.dim %m, %i : memref<?xf32>
  return
}

func.func @casts(%m: !any, %n: index) {
  %fixed = memref.cast %m : !any to memref<3xf32, strided<[2], offset: 1>>
  %split = memref.expand_shape %m [[0, 1]] output_shape [%n, 3] : !any into memref<?x3xf32, strided<[?, ?], offset: ?>>
  return
}

func.func @tensors(%a: tensor<?xf32>, %b: tensor<?xf32>, %i: index) {
  %sum = linalg.add ins(%a, %b : tensor<?xf32>, tensor<?xf32>) outs(%a : tensor<?xf32>) -> tensor<?xf32>
  %part = tensor.extract_slice %a[%i] [0] [1] : tensor<?xf32> to tensor<0xf32>
  return
}

func.func @main() {
  %c0 = arith.constant 0 : index
  %c2 = arith.constant 2 : index
  %c3 = arith.constant 3 : index
  %c4 = arith.constant 4 : index
  %m = memref.alloca(%c4) : memref<?xf32>
  %three = tensor.empty(%c3) : tensor<?xf32>
  %four = tensor.empty(%c4) : tensor<?xf32>

  // CHECK-NOT: ERROR
  // CHECK: all valid
  call @buffers(%m, %c0, %c2) : (memref<?xf32>, index, index) -> ()
  call @tensors(%three, %three, %c3) : (tensor<?xf32>, tensor<?xf32>, index) -> ()
  vector.print str "all valid\n"

  // CHECK-NEXT: ERROR: Runtime op verification failed
  // CHECK-NEXT: memref.subview %arg0[%arg1] [%arg2] [2]
  // CHECK-NEXT: ^ subview runs out-of-bounds along dimension 0
  // CHECK-NEXT: Location: loc("{{.*}}runtime-checks.mlir":11:11)
  call @buffers(%m, %c0, %c3) : (memref<?xf32>, index, index) -> ()

  // An empty slice may start at the end.
  // CHECK: ^ out-of-bounds access
  // CHECK-NOT: subview
  // CHECK: ^ index is out of bounds
  call @buffers(%m, %c4, %c0) : (memref<?xf32>, index, index) -> ()

  // CHECK: ^ size mismatch of dim 0
  // CHECK: ^ offset mismatch
  // CHECK: ^ stride mismatch of dim 0
  // CHECK: ^ static result dims in reassoc group do not divide src dim evenly
  %any = memref.cast %m : memref<?xf32> to !any
  call @casts(%any, %c2) : (!any, index) -> ()

  // CHECK: ^ dimension #0 of input/output operand #1 is incompatible with inferred dimension size
  // CHECK: ^ offset 0 is out-of-bounds
  // CHECK-NOT: ERROR
  call @tensors(%three, %four, %c4) : (tensor<?xf32>, tensor<?xf32>, index) -> ()
  return
}
