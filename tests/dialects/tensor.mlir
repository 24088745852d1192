// RUN: lamina-opt %s -mlir-print-op-generic | lamina-opt
// test_round_trip.py also holds the output to this very text.

module {
  func.func @creation(%arg0: index, %arg1: f32, %arg2: tensor<4xf32>) {
    %0 = tensor.empty(%arg0) : tensor<?x2xf32, "encoded">
    %splat = tensor.splat %arg1[%arg0] : tensor<?xf32>
    %from_elements = tensor.from_elements %arg1, %arg1 : tensor<1x2xf32>
    %generated = tensor.generate %arg0 {
    ^bb0(%arg3: index):
      tensor.yield %arg3 : index
    } : tensor<?xindex>
    %padded = tensor.pad %arg2 nofold low[1] high[%arg0] {
    ^bb0(%arg3: index):
      tensor.yield %arg1 : f32
    } : tensor<4xf32> to tensor<?xf32>
    %concat = tensor.concat dim(0) %arg2, %arg2 : (tensor<4xf32>, tensor<4xf32>) -> tensor<8xf32>
    return
  }

  func.func @shapes(%arg0: tensor<*xf32>, %arg1: index, %arg2: tensor<?xf32>, %arg3: tensor<2xi32>) {
    %dim = tensor.dim %arg0, %arg1 : tensor<*xf32>
    %rank = tensor.rank %arg0 : tensor<*xf32>
    %cast = tensor.cast %arg0 : tensor<*xf32> to tensor<?x2xf32>
    %0 = tensor.bitcast %arg2 : tensor<?xf32> to tensor<?xui32>
    %reshape = tensor.reshape %arg2(%arg3) : (tensor<?xf32>, tensor<2xi32>) -> tensor<?x?xf32>
    %expanded = tensor.expand_shape %arg2 [[0, 1]] output_shape [%arg1, 2] : tensor<?xf32> into tensor<?x2xf32>
    %collapsed = tensor.collapse_shape %expanded [[0, 1]] : tensor<?x2xf32> into tensor<?xf32>
    return
  }

  func.func @parts(%arg0: tensor<4x8xf32>, %arg1: index, %arg2: f32, %arg3: tensor<3x1xindex>) {
    %extracted = tensor.extract %arg0[%arg1, %arg1] : tensor<4x8xf32>
    %inserted = tensor.insert %arg2 into %arg0[%arg1, %arg1] : tensor<4x8xf32>
    %extracted_slice = tensor.extract_slice %arg0[%arg1, 0] [1, 4] [1, 2] : tensor<4x8xf32> to tensor<4xf32>
    %inserted_slice = tensor.insert_slice %extracted_slice into %arg0[0, %arg1] [4, 1] [1, 1] : tensor<4xf32> into tensor<4x8xf32>
    %gather = tensor.gather %arg0[%arg3] gather_dims([0]) : (tensor<4x8xf32>, tensor<3x1xindex>) -> tensor<3x8xf32>
    %scatter = tensor.scatter %gather into %arg0[%arg3] scatter_dims([0]) unique : (tensor<3x8xf32>, tensor<4x8xf32>, tensor<3x1xindex>) -> tensor<4x8xf32>
    return
  }
}
