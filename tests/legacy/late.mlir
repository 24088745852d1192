// RUN: lamina upgrade %s | lamina-opt | FileCheck %s
// RUN: lamina run %s | FileCheck %s --check-prefix=OUT
// RUN: lamina run %s --interpret | FileCheck %s --check-prefix=OUT

func.func private @show(%t: tensor<2x2xf32>) {
  %c0 = arith.constant 0 : index
  %pad = arith.constant 0.0 : f32
  // CHECK: bufferization.to_buffer %arg0 : tensor<2x2xf32> to memref<2x2xf32>
  %m = bufferization.to_memref %t : memref<2x2xf32>
  // CHECK: bufferization.to_tensor %{{.*}} restrict : memref<2x2xf32> to tensor<2x2xf32>
  %same = bufferization.to_tensor %m restrict : memref<2x2xf32>
  %v = vector.transfer_read %same[%c0, %c0], %pad : tensor<2x2xf32>, vector<2x2xf32>
  vector.print %v : vector<2x2xf32>
  return
}

// CHECK-LABEL: func.func @main
func.func @main() {
  %a = arith.constant dense<[[1.0, 2.0], [3.0, 4.0]]> : tensor<2x2xf32>
  %zero = arith.constant dense<0.0> : tensor<2x2xf32>
  // CHECK: linalg.matmul indexing_maps
  // OUT: ( ( 10, 14 ), ( 14, 20 ) )
  %ta = linalg.matmul_transpose_a ins(%a, %a : tensor<2x2xf32>, tensor<2x2xf32>) outs(%zero : tensor<2x2xf32>) -> tensor<2x2xf32>
  call @show(%ta) : (tensor<2x2xf32>) -> ()

  // CHECK: linalg.batch_matmul indexing_maps
  // OUT: ( ( 5, 11 ), ( 11, 25 ) )
  %b = tensor.expand_shape %a [[0, 1], [2]] : tensor<2x2xf32> into tensor<1x2x2xf32>
  %none = arith.constant dense<0.0> : tensor<1x2x2xf32>
  %tb = linalg.batch_matmul_transpose_b ins(%b, %b : tensor<1x2x2xf32>, tensor<1x2x2xf32>) outs(%none : tensor<1x2x2xf32>) -> tensor<1x2x2xf32>
  %flat = tensor.collapse_shape %tb [[0, 1], [2]] : tensor<1x2x2xf32> into tensor<2x2xf32>
  call @show(%flat) : (tensor<2x2xf32>) -> ()

  // CHECK: linalg.elementwise kind=#linalg.elementwise_kind<negf>
  // OUT: ( ( -1, -2 ), ( -3, -4 ) )
  %negated = linalg.elemwise_unary {fun = #linalg.unary_fn<negf>} ins(%a : tensor<2x2xf32>) outs(%zero : tensor<2x2xf32>) -> tensor<2x2xf32>
  call @show(%negated) : (tensor<2x2xf32>) -> ()

  // CHECK: linalg.generic
  // CHECK: arith.uitofp
  // OUT: ( ( 255, 510 ), ( 765, 1020 ) )
  %byte = arith.constant -1 : i8
  %scaled = linalg.elemwise_binary {fun = #linalg.binary_fn<mul>, cast = #linalg.type_fn<cast_unsigned>} ins(%a, %byte : tensor<2x2xf32>, i8) outs(%zero : tensor<2x2xf32>) -> tensor<2x2xf32>
  call @show(%scaled) : (tensor<2x2xf32>) -> ()

  // CHECK: (%in: f32, %init: f32)
  // OUT: ( ( 1, 4 ), ( 9, 16 ) )
  %squares = linalg.map ins(%a : tensor<2x2xf32>) outs(%zero : tensor<2x2xf32>) (%x: f32) {
    %y = arith.mulf %x, %x : f32
    linalg.yield %y : f32
  }
  call @show(%squares) : (tensor<2x2xf32>) -> ()

  // CHECK: linalg.pack
  %tiles = tensor.empty() : tensor<1x2x2xf32>
  %packed = tensor.pack %a inner_dims_pos = [0] inner_tiles = [2] into %tiles : tensor<2x2xf32> -> tensor<1x2x2xf32>
  // CHECK: vector.broadcast
  %v = vector.splat %byte : vector<2xi8>
  return
}
