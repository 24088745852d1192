// RUN: lamina-opt %s -mlir-print-op-generic | lamina-opt
// test_round_trip.py also holds the output to this very text.

#map = affine_map<(d0, d1) -> (d0, d1)>
#map1 = affine_map<(d0, d1) -> (d0)>
#map2 = affine_map<(d0, d1) -> (d1)>
#map3 = affine_map<(d0, d1, d2) -> (d2, d0)>
#map4 = affine_map<(d0, d1, d2) -> (d2, d1)>
#map5 = affine_map<(d0, d1, d2) -> (d0, d1)>
module {
  func.func @generic(%arg0: tensor<2x4xf32>, %arg1: tensor<2xindex>) {
    %0 = linalg.generic {doc = "last column", indexing_maps = [#map, #map1], iterator_types = ["parallel", "reduction"]} ins(%arg0 : tensor<2x4xf32>) outs(%arg1 : tensor<2xindex>) attrs =  {my.note} {
    ^bb0(%in: f32, %out: index):
      %1 = linalg.index 1 : index
      linalg.yield %1 : index
    } -> tensor<2xindex>
    linalg.generic {indexing_maps = [#map], iterator_types = ["parallel", "parallel"]} ins(%arg0 : tensor<2x4xf32>) {
    ^bb0(%in: f32):
      linalg.yield
    }
    return
  }

  func.func @dimensions(%arg0: tensor<2xf32>, %arg1: f32, %arg2: tensor<2x4xf32>, %arg3: tensor<4x2xf32>) {
    %mapped = linalg.map { arith.addf } ins(%arg0, %arg0 : tensor<2xf32>, tensor<2xf32>) outs(%arg0 : tensor<2xf32>)
    %mapped_0 = linalg.map outs(%arg0 : tensor<2xf32>)
      (%init: f32) {
        linalg.yield %arg1 : f32
      }
    %reduced = linalg.reduce { arith.mulf } ins(%arg2 : tensor<2x4xf32>) outs(%arg0 : tensor<2xf32>) dimensions = [1]
    %transposed = linalg.transpose ins(%arg2 : tensor<2x4xf32>) outs(%arg3 : tensor<4x2xf32>) permutation = [1, 0]
    %broadcasted = linalg.broadcast ins(%arg0 : tensor<2xf32>) outs(%arg2 : tensor<2x4xf32>) dimensions = [1]
    return
  }

  func.func @elementwise(%arg0: f32, %arg1: memref<2xf32>, %arg2: f64, %arg3: i32, %arg4: memref<2x2xf32>, %arg5: memref<2xi8>, %arg6: memref<2xi1>) {
    linalg.fill ins(%arg0 : f32) outs(%arg1 : memref<2xf32>)
    linalg.fill_rng_2d ins(%arg2, %arg2, %arg3 : f64, f64, i32) outs(%arg4 : memref<2x2xf32>)
    linalg.copy {cast = #linalg.type_fn<cast_unsigned>} ins(%arg5 : memref<2xi8>) outs(%arg1 : memref<2xf32>)
    linalg.elementwise kind=#linalg.elementwise_kind<exp> indexing_maps = [#map1, #map] ins(%arg1 : memref<2xf32>) outs(%arg4 : memref<2x2xf32>)
    linalg.exp ins(%arg1 : memref<2xf32>) outs(%arg1 : memref<2xf32>)
    linalg.log ins(%arg1 : memref<2xf32>) outs(%arg1 : memref<2xf32>)
    linalg.abs ins(%arg1 : memref<2xf32>) outs(%arg1 : memref<2xf32>)
    linalg.ceil ins(%arg1 : memref<2xf32>) outs(%arg1 : memref<2xf32>)
    linalg.floor ins(%arg1 : memref<2xf32>) outs(%arg1 : memref<2xf32>)
    linalg.negf ins(%arg1 : memref<2xf32>) outs(%arg1 : memref<2xf32>)
    linalg.reciprocal ins(%arg1 : memref<2xf32>) outs(%arg1 : memref<2xf32>)
    linalg.round ins(%arg1 : memref<2xf32>) outs(%arg1 : memref<2xf32>)
    linalg.sqrt ins(%arg1 : memref<2xf32>) outs(%arg1 : memref<2xf32>)
    linalg.rsqrt ins(%arg1 : memref<2xf32>) outs(%arg1 : memref<2xf32>)
    linalg.square ins(%arg1 : memref<2xf32>) outs(%arg1 : memref<2xf32>)
    linalg.tanh ins(%arg1 : memref<2xf32>) outs(%arg1 : memref<2xf32>)
    linalg.erf ins(%arg1 : memref<2xf32>) outs(%arg1 : memref<2xf32>)
    linalg.add ins(%arg1, %arg1 : memref<2xf32>, memref<2xf32>) outs(%arg1 : memref<2xf32>)
    linalg.sub ins(%arg1, %arg1 : memref<2xf32>, memref<2xf32>) outs(%arg1 : memref<2xf32>)
    linalg.mul ins(%arg1, %arg1 : memref<2xf32>, memref<2xf32>) outs(%arg1 : memref<2xf32>)
    linalg.div ins(%arg1, %arg1 : memref<2xf32>, memref<2xf32>) outs(%arg1 : memref<2xf32>)
    linalg.max ins(%arg1, %arg1 : memref<2xf32>, memref<2xf32>) outs(%arg1 : memref<2xf32>)
    linalg.min ins(%arg1, %arg1 : memref<2xf32>, memref<2xf32>) outs(%arg1 : memref<2xf32>)
    linalg.powf ins(%arg1, %arg1 : memref<2xf32>, memref<2xf32>) outs(%arg1 : memref<2xf32>)
    linalg.div_unsigned ins(%arg5, %arg5 : memref<2xi8>, memref<2xi8>) outs(%arg5 : memref<2xi8>)
    linalg.select ins(%arg6, %arg5, %arg5 : memref<2xi1>, memref<2xi8>, memref<2xi8>) outs(%arg5 : memref<2xi8>)
    return
  }

  func.func @contractions(%arg0: memref<?xf32>, %arg1: tensor<4x2xi8>, %arg2: tensor<2x2xi32>, %arg3: memref<?xcomplex<f32>>, %arg4: memref<complex<f32>>, %arg5: memref<?x?xf32>, %arg6: memref<?x?x?xf32>, %arg7: memref<?x?xi32>, %arg8: i32, %arg9: memref<?x?x?xi32>, %arg10: memref<?x?x?x?xf32>, %arg11: memref<?x?x?x?x?xf32>, %arg12: memref<f32>) {
    linalg.contract indexing_maps = [#map2, #map2, #map1] ins(%arg0, %arg0 : memref<?xf32>, memref<?xf32>) outs(%arg0 : memref<?xf32>)
    %0 = linalg.matmul indexing_maps = [#map3, #map4, #map5] ins(%arg1, %arg1 : tensor<4x2xi8>, tensor<4x2xi8>) outs(%arg2 : tensor<2x2xi32>) -> tensor<2x2xi32>
    linalg.dot ins(%arg3, %arg3 : memref<?xcomplex<f32>>, memref<?xcomplex<f32>>) outs(%arg4 : memref<complex<f32>>)
    linalg.matmul ins(%arg5, %arg5 : memref<?x?xf32>, memref<?x?xf32>) outs(%arg5 : memref<?x?xf32>)
    linalg.batch_matmul ins(%arg6, %arg6 : memref<?x?x?xf32>, memref<?x?x?xf32>) outs(%arg6 : memref<?x?x?xf32>)
    linalg.batch_reduce_matmul ins(%arg6, %arg6 : memref<?x?x?xf32>, memref<?x?x?xf32>) outs(%arg5 : memref<?x?xf32>)
    linalg.quantized_matmul ins(%arg7, %arg7, %arg8, %arg8 : memref<?x?xi32>, memref<?x?xi32>, i32, i32) outs(%arg7 : memref<?x?xi32>)
    linalg.quantized_batch_matmul ins(%arg9, %arg9, %arg8, %arg8 : memref<?x?x?xi32>, memref<?x?x?xi32>, i32, i32) outs(%arg9 : memref<?x?x?xi32>)
    linalg.mmt4d ins(%arg10, %arg10 : memref<?x?x?x?xf32>, memref<?x?x?x?xf32>) outs(%arg10 : memref<?x?x?x?xf32>)
    linalg.batch_mmt4d ins(%arg11, %arg11 : memref<?x?x?x?x?xf32>, memref<?x?x?x?x?xf32>) outs(%arg11 : memref<?x?x?x?x?xf32>)
    linalg.matvec ins(%arg5, %arg0 : memref<?x?xf32>, memref<?xf32>) outs(%arg0 : memref<?xf32>)
    linalg.vecmat ins(%arg0, %arg5 : memref<?xf32>, memref<?x?xf32>) outs(%arg0 : memref<?xf32>)
    linalg.batch_matvec ins(%arg6, %arg5 : memref<?x?x?xf32>, memref<?x?xf32>) outs(%arg5 : memref<?x?xf32>)
    linalg.batch_vecmat ins(%arg5, %arg6 : memref<?x?xf32>, memref<?x?x?xf32>) outs(%arg5 : memref<?x?xf32>)
    linalg.dot ins(%arg0, %arg0 : memref<?xf32>, memref<?xf32>) outs(%arg12 : memref<f32>)
    return
  }

  func.func @convolutions(%arg0: tensor<1x8x1xf32>, %arg1: tensor<2x1x1xf32>, %arg2: tensor<1x3x1xf32>, %arg3: memref<?xf32>, %arg4: memref<?x?xf32>, %arg5: memref<?x?x?xf32>, %arg6: memref<?x?x?x?xf32>, %arg7: memref<?x?x?x?xi32>, %arg8: i32, %arg9: memref<?x?x?x?x?xf32>, %arg10: memref<?x?x?x?x?xi32>, %arg11: memref<?x?x?xi32>, %arg12: memref<?x?x?x?x?x?xf32>) {
    %0 = linalg.conv_1d_nwc_wcf {dilations = dense<3> : tensor<1xi64>, strides = dense<2> : tensor<1xi64>} ins(%arg0, %arg1 : tensor<1x8x1xf32>, tensor<2x1x1xf32>) outs(%arg2 : tensor<1x3x1xf32>) -> tensor<1x3x1xf32>
    linalg.conv_1d ins(%arg3, %arg3 : memref<?xf32>, memref<?xf32>) outs(%arg3 : memref<?xf32>)
    linalg.conv_2d ins(%arg4, %arg4 : memref<?x?xf32>, memref<?x?xf32>) outs(%arg4 : memref<?x?xf32>)
    linalg.conv_3d ins(%arg5, %arg5 : memref<?x?x?xf32>, memref<?x?x?xf32>) outs(%arg5 : memref<?x?x?xf32>)
    linalg.conv_1d_nwc_wcf ins(%arg5, %arg5 : memref<?x?x?xf32>, memref<?x?x?xf32>) outs(%arg5 : memref<?x?x?xf32>)
    linalg.conv_1d_ncw_fcw ins(%arg5, %arg5 : memref<?x?x?xf32>, memref<?x?x?xf32>) outs(%arg5 : memref<?x?x?xf32>)
    linalg.conv_2d_nhwc_hwcf ins(%arg6, %arg6 : memref<?x?x?x?xf32>, memref<?x?x?x?xf32>) outs(%arg6 : memref<?x?x?x?xf32>)
    linalg.conv_2d_nhwc_hwcf_q ins(%arg7, %arg7, %arg8, %arg8 : memref<?x?x?x?xi32>, memref<?x?x?x?xi32>, i32, i32) outs(%arg7 : memref<?x?x?x?xi32>)
    linalg.conv_2d_nhwc_fhwc ins(%arg6, %arg6 : memref<?x?x?x?xf32>, memref<?x?x?x?xf32>) outs(%arg6 : memref<?x?x?x?xf32>)
    linalg.conv_2d_nhwc_fhwc_q ins(%arg7, %arg7, %arg8, %arg8 : memref<?x?x?x?xi32>, memref<?x?x?x?xi32>, i32, i32) outs(%arg7 : memref<?x?x?x?xi32>)
    linalg.conv_2d_nchw_fchw ins(%arg6, %arg6 : memref<?x?x?x?xf32>, memref<?x?x?x?xf32>) outs(%arg6 : memref<?x?x?x?xf32>)
    linalg.conv_2d_nchw_fchw_q ins(%arg7, %arg7, %arg8, %arg8 : memref<?x?x?x?xi32>, memref<?x?x?x?xi32>, i32, i32) outs(%arg7 : memref<?x?x?x?xi32>)
    linalg.conv_2d_ngchw_fgchw ins(%arg9, %arg9 : memref<?x?x?x?x?xf32>, memref<?x?x?x?x?xf32>) outs(%arg9 : memref<?x?x?x?x?xf32>)
    linalg.conv_2d_ngchw_gfchw ins(%arg9, %arg9 : memref<?x?x?x?x?xf32>, memref<?x?x?x?x?xf32>) outs(%arg9 : memref<?x?x?x?x?xf32>)
    linalg.conv_2d_ngchw_gfchw_q ins(%arg10, %arg10, %arg8, %arg8 : memref<?x?x?x?x?xi32>, memref<?x?x?x?x?xi32>, i32, i32) outs(%arg10 : memref<?x?x?x?x?xi32>)
    linalg.conv_2d_nhwgc_gfhwc ins(%arg9, %arg9 : memref<?x?x?x?x?xf32>, memref<?x?x?x?x?xf32>) outs(%arg9 : memref<?x?x?x?x?xf32>)
    linalg.conv_2d_nhwgc_gfhwc_q ins(%arg10, %arg10, %arg8, %arg8 : memref<?x?x?x?x?xi32>, memref<?x?x?x?x?xi32>, i32, i32) outs(%arg10 : memref<?x?x?x?x?xi32>)
    linalg.conv_3d_ndhwc_dhwcf ins(%arg9, %arg9 : memref<?x?x?x?x?xf32>, memref<?x?x?x?x?xf32>) outs(%arg9 : memref<?x?x?x?x?xf32>)
    linalg.conv_3d_ndhwc_dhwcf_q ins(%arg10, %arg10, %arg8, %arg8 : memref<?x?x?x?x?xi32>, memref<?x?x?x?x?xi32>, i32, i32) outs(%arg10 : memref<?x?x?x?x?xi32>)
    linalg.conv_3d_ncdhw_fcdhw ins(%arg9, %arg9 : memref<?x?x?x?x?xf32>, memref<?x?x?x?x?xf32>) outs(%arg9 : memref<?x?x?x?x?xf32>)
    linalg.depthwise_conv_1d_nwc_wc ins(%arg5, %arg4 : memref<?x?x?xf32>, memref<?x?xf32>) outs(%arg5 : memref<?x?x?xf32>)
    linalg.depthwise_conv_1d_ncw_cw ins(%arg5, %arg4 : memref<?x?x?xf32>, memref<?x?xf32>) outs(%arg5 : memref<?x?x?xf32>)
    linalg.depthwise_conv_1d_nwc_wcm ins(%arg5, %arg5 : memref<?x?x?xf32>, memref<?x?x?xf32>) outs(%arg6 : memref<?x?x?x?xf32>)
    linalg.depthwise_conv_2d_nhwc_hwc ins(%arg6, %arg5 : memref<?x?x?x?xf32>, memref<?x?x?xf32>) outs(%arg6 : memref<?x?x?x?xf32>)
    linalg.depthwise_conv_2d_nhwc_hwc_q ins(%arg7, %arg11, %arg8, %arg8 : memref<?x?x?x?xi32>, memref<?x?x?xi32>, i32, i32) outs(%arg7 : memref<?x?x?x?xi32>)
    linalg.depthwise_conv_2d_nchw_chw ins(%arg6, %arg5 : memref<?x?x?x?xf32>, memref<?x?x?xf32>) outs(%arg6 : memref<?x?x?x?xf32>)
    linalg.depthwise_conv_2d_nhwc_hwcm ins(%arg6, %arg6 : memref<?x?x?x?xf32>, memref<?x?x?x?xf32>) outs(%arg9 : memref<?x?x?x?x?xf32>)
    linalg.depthwise_conv_2d_nhwc_hwcm_q ins(%arg7, %arg7, %arg8, %arg8 : memref<?x?x?x?xi32>, memref<?x?x?x?xi32>, i32, i32) outs(%arg10 : memref<?x?x?x?x?xi32>)
    linalg.depthwise_conv_3d_ndhwc_dhwc ins(%arg9, %arg6 : memref<?x?x?x?x?xf32>, memref<?x?x?x?xf32>) outs(%arg9 : memref<?x?x?x?x?xf32>)
    linalg.depthwise_conv_3d_ncdhw_cdhw ins(%arg9, %arg6 : memref<?x?x?x?x?xf32>, memref<?x?x?x?xf32>) outs(%arg9 : memref<?x?x?x?x?xf32>)
    linalg.depthwise_conv_3d_ndhwc_dhwcm ins(%arg9, %arg9 : memref<?x?x?x?x?xf32>, memref<?x?x?x?x?xf32>) outs(%arg12 : memref<?x?x?x?x?x?xf32>)
    return
  }

  func.func @pooling(%arg0: memref<?x?x?xf32>, %arg1: memref<?xf32>, %arg2: memref<?x?x?xi32>, %arg3: memref<?xi32>, %arg4: memref<?x?x?x?xf32>, %arg5: memref<?x?xf32>, %arg6: memref<?x?x?x?xi32>, %arg7: memref<?x?xi32>, %arg8: memref<?x?x?x?x?xf32>) {
    linalg.pooling_nwc_sum ins(%arg0, %arg1 : memref<?x?x?xf32>, memref<?xf32>) outs(%arg0 : memref<?x?x?xf32>)
    linalg.pooling_nwc_max ins(%arg0, %arg1 : memref<?x?x?xf32>, memref<?xf32>) outs(%arg0 : memref<?x?x?xf32>)
    linalg.pooling_nwc_min ins(%arg0, %arg1 : memref<?x?x?xf32>, memref<?xf32>) outs(%arg0 : memref<?x?x?xf32>)
    linalg.pooling_nwc_max_unsigned ins(%arg2, %arg3 : memref<?x?x?xi32>, memref<?xi32>) outs(%arg2 : memref<?x?x?xi32>)
    linalg.pooling_nwc_min_unsigned ins(%arg2, %arg3 : memref<?x?x?xi32>, memref<?xi32>) outs(%arg2 : memref<?x?x?xi32>)
    linalg.pooling_ncw_sum ins(%arg0, %arg1 : memref<?x?x?xf32>, memref<?xf32>) outs(%arg0 : memref<?x?x?xf32>)
    linalg.pooling_ncw_max ins(%arg0, %arg1 : memref<?x?x?xf32>, memref<?xf32>) outs(%arg0 : memref<?x?x?xf32>)
    linalg.pooling_nhwc_sum ins(%arg4, %arg5 : memref<?x?x?x?xf32>, memref<?x?xf32>) outs(%arg4 : memref<?x?x?x?xf32>)
    linalg.pooling_nhwc_max ins(%arg4, %arg5 : memref<?x?x?x?xf32>, memref<?x?xf32>) outs(%arg4 : memref<?x?x?x?xf32>)
    linalg.pooling_nhwc_min ins(%arg4, %arg5 : memref<?x?x?x?xf32>, memref<?x?xf32>) outs(%arg4 : memref<?x?x?x?xf32>)
    linalg.pooling_nhwc_max_unsigned ins(%arg6, %arg7 : memref<?x?x?x?xi32>, memref<?x?xi32>) outs(%arg6 : memref<?x?x?x?xi32>)
    linalg.pooling_nhwc_min_unsigned ins(%arg6, %arg7 : memref<?x?x?x?xi32>, memref<?x?xi32>) outs(%arg6 : memref<?x?x?x?xi32>)
    linalg.pooling_nchw_sum ins(%arg4, %arg5 : memref<?x?x?x?xf32>, memref<?x?xf32>) outs(%arg4 : memref<?x?x?x?xf32>)
    linalg.pooling_nchw_max ins(%arg4, %arg5 : memref<?x?x?x?xf32>, memref<?x?xf32>) outs(%arg4 : memref<?x?x?x?xf32>)
    linalg.pooling_ndhwc_sum ins(%arg8, %arg0 : memref<?x?x?x?x?xf32>, memref<?x?x?xf32>) outs(%arg8 : memref<?x?x?x?x?xf32>)
    linalg.pooling_ndhwc_max ins(%arg8, %arg0 : memref<?x?x?x?x?xf32>, memref<?x?x?xf32>) outs(%arg8 : memref<?x?x?x?x?xf32>)
    linalg.pooling_ndhwc_min ins(%arg8, %arg0 : memref<?x?x?x?x?xf32>, memref<?x?x?xf32>) outs(%arg8 : memref<?x?x?x?x?xf32>)
    return
  }

  func.func @relayout(%arg0: tensor<7x3xf32>, %arg1: tensor<3x2x4xf32>, %arg2: f32, %arg3: index, %arg4: tensor<?x?xf32>, %arg5: tensor<?xf32>) {
    %pack = linalg.pack %arg0 padding_value(%arg2 : f32) outer_dims_perm = [1, 0] inner_dims_pos = [0] inner_tiles = [4] into %arg1 : tensor<7x3xf32> -> tensor<3x2x4xf32>
    %unpack = linalg.unpack %arg4 inner_dims_pos = [0] inner_tiles = [%arg3] into %arg5 : tensor<?x?xf32> -> tensor<?xf32>
    return
  }

  func.func @aggregates(%arg0: tensor<4xf32>, %arg1: tensor<5x3x3x7xf32>, %arg2: tensor<4x4x7x5xf32>, %arg3: tensor<1x6x6x7xf32>, %arg4: tensor<4x4x2x2x1x7xf32>, %arg5: tensor<1x4x4x7xf32>) {
    %0 = linalg.softmax dimension(0) ins(%arg0 : tensor<4xf32>) outs(%arg0 : tensor<4xf32>) -> tensor<4xf32>
    %1 = linalg.winograd_filter_transform fmr(F_2_3) ins(%arg1 : tensor<5x3x3x7xf32>) outs(%arg2 : tensor<4x4x7x5xf32>) -> tensor<4x4x7x5xf32>
    %2 = linalg.winograd_input_transform fmr(F_2_3) ins(%arg3 : tensor<1x6x6x7xf32>) outs(%arg4 : tensor<4x4x2x2x1x7xf32>) -> tensor<4x4x2x2x1x7xf32>
    %3 = linalg.winograd_output_transform fmr(F_2_3) ins(%arg4 : tensor<4x4x2x2x1x7xf32>) outs(%arg5 : tensor<1x4x4x7xf32>) -> tensor<1x4x4x7xf32>
    return
  }
}
