#map = affine_map<(d0) -> (d0)>
#map1 = affine_map<(d0, d1, d2, d3) -> (d0, d1, d2, d3)>
#map2 = affine_map<(d0, d1, d2, d3) -> (d1, 0, 0)>
#map3 = affine_map<(d0, d1, d2, d3) -> ()>
#map4 = affine_map<(d0, d1, d2, d3) -> (d0, d1, 0, 0)>
module {
  func.func @forward(%arg0: tensor<1x16x112x112xf32>, %arg1: tensor<96x16x1x1xf32>, %arg2: tensor<96xf32>, %arg3: tensor<96xf32>, %arg4: tensor<96xf32>, %arg5: tensor<96xf32>, %arg6: tensor<96x1x3x3xf32>, %arg7: tensor<96xf32>, %arg8: tensor<96xf32>, %arg9: tensor<96xf32>, %arg10: tensor<96xf32>, %arg11: tensor<24x96x1x1xf32>, %arg12: tensor<24xf32>, %arg13: tensor<24xf32>, %arg14: tensor<24xf32>, %arg15: tensor<24xf32>, %arg16: tensor<144x24x1x1xf32>, %arg17: tensor<144xf32>, %arg18: tensor<144xf32>, %arg19: tensor<144xf32>, %arg20: tensor<144xf32>, %arg21: tensor<144x1x3x3xf32>, %arg22: tensor<144xf32>, %arg23: tensor<144xf32>, %arg24: tensor<144xf32>, %arg25: tensor<144xf32>, %arg26: tensor<24x144x1x1xf32>, %arg27: tensor<24xf32>, %arg28: tensor<24xf32>, %arg29: tensor<24xf32>, %arg30: tensor<24xf32>, %arg31: tensor<144x24x1x1xf32>, %arg32: tensor<144xf32>, %arg33: tensor<144xf32>, %arg34: tensor<144xf32>, %arg35: tensor<144xf32>, %arg36: tensor<144x1x3x3xf32>, %arg37: tensor<144xf32>, %arg38: tensor<144xf32>, %arg39: tensor<144xf32>, %arg40: tensor<144xf32>, %arg41: tensor<40x144x1x1xf32>, %arg42: tensor<40xf32>, %arg43: tensor<144x40x1x1xf32>, %arg44: tensor<144xf32>, %arg45: tensor<96x144x1x1xf32>, %arg46: tensor<96xf32>, %arg47: tensor<96xf32>, %arg48: tensor<96xf32>, %arg49: tensor<96xf32>, %arg50: tensor<576x96x1x1xf32>, %arg51: tensor<576xf32>, %arg52: tensor<576xf32>, %arg53: tensor<576xf32>, %arg54: tensor<576xf32>, %arg55: tensor<576x1x3x3xf32>, %arg56: tensor<576xf32>, %arg57: tensor<576xf32>, %arg58: tensor<576xf32>, %arg59: tensor<576xf32>, %arg60: tensor<144x576x1x1xf32>, %arg61: tensor<144xf32>, %arg62: tensor<576x144x1x1xf32>, %arg63: tensor<576xf32>, %arg64: tensor<96x576x1x1xf32>, %arg65: tensor<96xf32>, %arg66: tensor<96xf32>, %arg67: tensor<96xf32>, %arg68: tensor<96xf32>) -> tensor<1x96x28x28xf32> {
    %cst = arith.constant 0.000000e+00 : f32
    %cst_0 = arith.constant 1.000000e+00 : f32
    %cst_1 = arith.constant dense<6.000000e+00> : tensor<f32>
    %cst_2 = arith.constant dense<0.000000e+00> : tensor<f32>
    %cst_3 = arith.constant 1.000000e-05 : f64
    %cst_4 = arith.constant 3.000000e+00 : f32
    %cst_5 = arith.constant 6.000000e+00 : f32
    %cst_6 = arith.constant 7.840000e+02 : f32
    %0 = tensor.empty() : tensor<1x96x112x112xf32>
    %1 = linalg.fill ins(%cst : f32) outs(%0 : tensor<1x96x112x112xf32>) -> tensor<1x96x112x112xf32>
    %2 = linalg.conv_2d_nchw_fchw {dilations = dense<1> : vector<2xi64>, strides = dense<1> : vector<2xi64>} ins(%arg0, %arg1 : tensor<1x16x112x112xf32>, tensor<96x16x1x1xf32>) outs(%1 : tensor<1x96x112x112xf32>) -> tensor<1x96x112x112xf32>
    %3 = tensor.empty() : tensor<96xf32>
    %4 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel"]} ins(%arg3 : tensor<96xf32>) outs(%3 : tensor<96xf32>) {
    ^bb0(%in: f32, %out: f32):
      %169 = arith.truncf %cst_3 : f64 to f32
      %170 = arith.addf %in, %169 : f32
      linalg.yield %170 : f32
    } -> tensor<96xf32>
    %5 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel"]} ins(%4 : tensor<96xf32>) outs(%3 : tensor<96xf32>) {
    ^bb0(%in: f32, %out: f32):
      %169 = math.sqrt %in : f32
      linalg.yield %169 : f32
    } -> tensor<96xf32>
    %6 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel"]} ins(%5 : tensor<96xf32>) outs(%3 : tensor<96xf32>) {
    ^bb0(%in: f32, %out: f32):
      %169 = arith.cmpf one, %in, %cst : f32
      cf.assert %169, "unimplemented: tensor with zero element"
      %170 = arith.divf %cst_0, %in : f32
      linalg.yield %170 : f32
    } -> tensor<96xf32>
    %expanded = tensor.expand_shape %arg2 [[0, 1, 2]] output_shape [96, 1, 1] : tensor<96xf32> into tensor<96x1x1xf32>
    %expanded_7 = tensor.expand_shape %6 [[0, 1, 2]] output_shape [96, 1, 1] : tensor<96xf32> into tensor<96x1x1xf32>
    %7 = linalg.generic {indexing_maps = [#map1, #map2, #map1], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%2, %expanded : tensor<1x96x112x112xf32>, tensor<96x1x1xf32>) outs(%0 : tensor<1x96x112x112xf32>) {
    ^bb0(%in: f32, %in_63: f32, %out: f32):
      %169 = arith.subf %in, %in_63 : f32
      linalg.yield %169 : f32
    } -> tensor<1x96x112x112xf32>
    %8 = linalg.generic {indexing_maps = [#map1, #map2, #map1], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%7, %expanded_7 : tensor<1x96x112x112xf32>, tensor<96x1x1xf32>) outs(%0 : tensor<1x96x112x112xf32>) {
    ^bb0(%in: f32, %in_63: f32, %out: f32):
      %169 = arith.mulf %in, %in_63 : f32
      linalg.yield %169 : f32
    } -> tensor<1x96x112x112xf32>
    %expanded_8 = tensor.expand_shape %arg4 [[0, 1, 2]] output_shape [96, 1, 1] : tensor<96xf32> into tensor<96x1x1xf32>
    %9 = linalg.generic {indexing_maps = [#map1, #map2, #map1], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%8, %expanded_8 : tensor<1x96x112x112xf32>, tensor<96x1x1xf32>) outs(%0 : tensor<1x96x112x112xf32>) {
    ^bb0(%in: f32, %in_63: f32, %out: f32):
      %169 = arith.mulf %in, %in_63 : f32
      linalg.yield %169 : f32
    } -> tensor<1x96x112x112xf32>
    %expanded_9 = tensor.expand_shape %arg5 [[0, 1, 2]] output_shape [96, 1, 1] : tensor<96xf32> into tensor<96x1x1xf32>
    %10 = linalg.generic {indexing_maps = [#map1, #map2, #map1], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%9, %expanded_9 : tensor<1x96x112x112xf32>, tensor<96x1x1xf32>) outs(%0 : tensor<1x96x112x112xf32>) {
    ^bb0(%in: f32, %in_63: f32, %out: f32):
      %169 = arith.addf %in, %in_63 : f32
      linalg.yield %169 : f32
    } -> tensor<1x96x112x112xf32>
    %11 = linalg.generic {indexing_maps = [#map1, #map3, #map1], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%10, %cst_2 : tensor<1x96x112x112xf32>, tensor<f32>) outs(%0 : tensor<1x96x112x112xf32>) {
    ^bb0(%in: f32, %in_63: f32, %out: f32):
      %169 = arith.cmpf ogt, %in, %in_63 : f32
      %170 = arith.select %169, %in, %in_63 : f32
      linalg.yield %170 : f32
    } -> tensor<1x96x112x112xf32>
    %12 = linalg.generic {indexing_maps = [#map3, #map1, #map1], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%cst_1, %11 : tensor<f32>, tensor<1x96x112x112xf32>) outs(%0 : tensor<1x96x112x112xf32>) {
    ^bb0(%in: f32, %in_63: f32, %out: f32):
      %169 = arith.cmpf olt, %in, %in_63 : f32
      %170 = arith.select %169, %in, %in_63 : f32
      linalg.yield %170 : f32
    } -> tensor<1x96x112x112xf32>
    %padded = tensor.pad %12 low[0, 0, 1, 1] high[0, 0, 1, 1] {
    ^bb0(%arg69: index, %arg70: index, %arg71: index, %arg72: index):
      tensor.yield %cst : f32
    } : tensor<1x96x112x112xf32> to tensor<1x96x114x114xf32>
    %13 = tensor.empty() : tensor<1x96x56x56xf32>
    %14 = linalg.fill ins(%cst : f32) outs(%13 : tensor<1x96x56x56xf32>) -> tensor<1x96x56x56xf32>
    %collapsed = tensor.collapse_shape %arg6 [[0, 1], [2], [3]] : tensor<96x1x3x3xf32> into tensor<96x3x3xf32>
    %15 = linalg.depthwise_conv_2d_nchw_chw {dilations = dense<1> : vector<2xi64>, strides = dense<2> : vector<2xi64>} ins(%padded, %collapsed : tensor<1x96x114x114xf32>, tensor<96x3x3xf32>) outs(%14 : tensor<1x96x56x56xf32>) -> tensor<1x96x56x56xf32>
    %16 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel"]} ins(%arg8 : tensor<96xf32>) outs(%3 : tensor<96xf32>) {
    ^bb0(%in: f32, %out: f32):
      %169 = arith.truncf %cst_3 : f64 to f32
      %170 = arith.addf %in, %169 : f32
      linalg.yield %170 : f32
    } -> tensor<96xf32>
    %17 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel"]} ins(%16 : tensor<96xf32>) outs(%3 : tensor<96xf32>) {
    ^bb0(%in: f32, %out: f32):
      %169 = math.sqrt %in : f32
      linalg.yield %169 : f32
    } -> tensor<96xf32>
    %18 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel"]} ins(%17 : tensor<96xf32>) outs(%3 : tensor<96xf32>) {
    ^bb0(%in: f32, %out: f32):
      %169 = arith.cmpf one, %in, %cst : f32
      cf.assert %169, "unimplemented: tensor with zero element"
      %170 = arith.divf %cst_0, %in : f32
      linalg.yield %170 : f32
    } -> tensor<96xf32>
    %expanded_10 = tensor.expand_shape %arg7 [[0, 1, 2]] output_shape [96, 1, 1] : tensor<96xf32> into tensor<96x1x1xf32>
    %expanded_11 = tensor.expand_shape %18 [[0, 1, 2]] output_shape [96, 1, 1] : tensor<96xf32> into tensor<96x1x1xf32>
    %19 = linalg.generic {indexing_maps = [#map1, #map2, #map1], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%15, %expanded_10 : tensor<1x96x56x56xf32>, tensor<96x1x1xf32>) outs(%13 : tensor<1x96x56x56xf32>) {
    ^bb0(%in: f32, %in_63: f32, %out: f32):
      %169 = arith.subf %in, %in_63 : f32
      linalg.yield %169 : f32
    } -> tensor<1x96x56x56xf32>
    %20 = linalg.generic {indexing_maps = [#map1, #map2, #map1], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%19, %expanded_11 : tensor<1x96x56x56xf32>, tensor<96x1x1xf32>) outs(%13 : tensor<1x96x56x56xf32>) {
    ^bb0(%in: f32, %in_63: f32, %out: f32):
      %169 = arith.mulf %in, %in_63 : f32
      linalg.yield %169 : f32
    } -> tensor<1x96x56x56xf32>
    %expanded_12 = tensor.expand_shape %arg9 [[0, 1, 2]] output_shape [96, 1, 1] : tensor<96xf32> into tensor<96x1x1xf32>
    %21 = linalg.generic {indexing_maps = [#map1, #map2, #map1], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%20, %expanded_12 : tensor<1x96x56x56xf32>, tensor<96x1x1xf32>) outs(%13 : tensor<1x96x56x56xf32>) {
    ^bb0(%in: f32, %in_63: f32, %out: f32):
      %169 = arith.mulf %in, %in_63 : f32
      linalg.yield %169 : f32
    } -> tensor<1x96x56x56xf32>
    %expanded_13 = tensor.expand_shape %arg10 [[0, 1, 2]] output_shape [96, 1, 1] : tensor<96xf32> into tensor<96x1x1xf32>
    %22 = linalg.generic {indexing_maps = [#map1, #map2, #map1], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%21, %expanded_13 : tensor<1x96x56x56xf32>, tensor<96x1x1xf32>) outs(%13 : tensor<1x96x56x56xf32>) {
    ^bb0(%in: f32, %in_63: f32, %out: f32):
      %169 = arith.addf %in, %in_63 : f32
      linalg.yield %169 : f32
    } -> tensor<1x96x56x56xf32>
    %23 = linalg.generic {indexing_maps = [#map1, #map3, #map1], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%22, %cst_2 : tensor<1x96x56x56xf32>, tensor<f32>) outs(%13 : tensor<1x96x56x56xf32>) {
    ^bb0(%in: f32, %in_63: f32, %out: f32):
      %169 = arith.cmpf ogt, %in, %in_63 : f32
      %170 = arith.select %169, %in, %in_63 : f32
      linalg.yield %170 : f32
    } -> tensor<1x96x56x56xf32>
    %24 = linalg.generic {indexing_maps = [#map3, #map1, #map1], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%cst_1, %23 : tensor<f32>, tensor<1x96x56x56xf32>) outs(%13 : tensor<1x96x56x56xf32>) {
    ^bb0(%in: f32, %in_63: f32, %out: f32):
      %169 = arith.cmpf olt, %in, %in_63 : f32
      %170 = arith.select %169, %in, %in_63 : f32
      linalg.yield %170 : f32
    } -> tensor<1x96x56x56xf32>
    %25 = tensor.empty() : tensor<1x24x56x56xf32>
    %26 = linalg.fill ins(%cst : f32) outs(%25 : tensor<1x24x56x56xf32>) -> tensor<1x24x56x56xf32>
    %27 = linalg.conv_2d_nchw_fchw {dilations = dense<1> : vector<2xi64>, strides = dense<1> : vector<2xi64>} ins(%24, %arg11 : tensor<1x96x56x56xf32>, tensor<24x96x1x1xf32>) outs(%26 : tensor<1x24x56x56xf32>) -> tensor<1x24x56x56xf32>
    %28 = tensor.empty() : tensor<24xf32>
    %29 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel"]} ins(%arg13 : tensor<24xf32>) outs(%28 : tensor<24xf32>) {
    ^bb0(%in: f32, %out: f32):
      %169 = arith.truncf %cst_3 : f64 to f32
      %170 = arith.addf %in, %169 : f32
      linalg.yield %170 : f32
    } -> tensor<24xf32>
    %30 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel"]} ins(%29 : tensor<24xf32>) outs(%28 : tensor<24xf32>) {
    ^bb0(%in: f32, %out: f32):
      %169 = math.sqrt %in : f32
      linalg.yield %169 : f32
    } -> tensor<24xf32>
    %31 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel"]} ins(%30 : tensor<24xf32>) outs(%28 : tensor<24xf32>) {
    ^bb0(%in: f32, %out: f32):
      %169 = arith.cmpf one, %in, %cst : f32
      cf.assert %169, "unimplemented: tensor with zero element"
      %170 = arith.divf %cst_0, %in : f32
      linalg.yield %170 : f32
    } -> tensor<24xf32>
    %expanded_14 = tensor.expand_shape %arg12 [[0, 1, 2]] output_shape [24, 1, 1] : tensor<24xf32> into tensor<24x1x1xf32>
    %expanded_15 = tensor.expand_shape %31 [[0, 1, 2]] output_shape [24, 1, 1] : tensor<24xf32> into tensor<24x1x1xf32>
    %32 = linalg.generic {indexing_maps = [#map1, #map2, #map1], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%27, %expanded_14 : tensor<1x24x56x56xf32>, tensor<24x1x1xf32>) outs(%25 : tensor<1x24x56x56xf32>) {
    ^bb0(%in: f32, %in_63: f32, %out: f32):
      %169 = arith.subf %in, %in_63 : f32
      linalg.yield %169 : f32
    } -> tensor<1x24x56x56xf32>
    %33 = linalg.generic {indexing_maps = [#map1, #map2, #map1], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%32, %expanded_15 : tensor<1x24x56x56xf32>, tensor<24x1x1xf32>) outs(%25 : tensor<1x24x56x56xf32>) {
    ^bb0(%in: f32, %in_63: f32, %out: f32):
      %169 = arith.mulf %in, %in_63 : f32
      linalg.yield %169 : f32
    } -> tensor<1x24x56x56xf32>
    %expanded_16 = tensor.expand_shape %arg14 [[0, 1, 2]] output_shape [24, 1, 1] : tensor<24xf32> into tensor<24x1x1xf32>
    %34 = linalg.generic {indexing_maps = [#map1, #map2, #map1], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%33, %expanded_16 : tensor<1x24x56x56xf32>, tensor<24x1x1xf32>) outs(%25 : tensor<1x24x56x56xf32>) {
    ^bb0(%in: f32, %in_63: f32, %out: f32):
      %169 = arith.mulf %in, %in_63 : f32
      linalg.yield %169 : f32
    } -> tensor<1x24x56x56xf32>
    %expanded_17 = tensor.expand_shape %arg15 [[0, 1, 2]] output_shape [24, 1, 1] : tensor<24xf32> into tensor<24x1x1xf32>
    %35 = linalg.generic {indexing_maps = [#map1, #map2, #map1], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%34, %expanded_17 : tensor<1x24x56x56xf32>, tensor<24x1x1xf32>) outs(%25 : tensor<1x24x56x56xf32>) {
    ^bb0(%in: f32, %in_63: f32, %out: f32):
      %169 = arith.addf %in, %in_63 : f32
      linalg.yield %169 : f32
    } -> tensor<1x24x56x56xf32>
    %36 = tensor.empty() : tensor<1x144x56x56xf32>
    %37 = linalg.fill ins(%cst : f32) outs(%36 : tensor<1x144x56x56xf32>) -> tensor<1x144x56x56xf32>
    %38 = linalg.conv_2d_nchw_fchw {dilations = dense<1> : vector<2xi64>, strides = dense<1> : vector<2xi64>} ins(%35, %arg16 : tensor<1x24x56x56xf32>, tensor<144x24x1x1xf32>) outs(%37 : tensor<1x144x56x56xf32>) -> tensor<1x144x56x56xf32>
    %39 = tensor.empty() : tensor<144xf32>
    %40 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel"]} ins(%arg18 : tensor<144xf32>) outs(%39 : tensor<144xf32>) {
    ^bb0(%in: f32, %out: f32):
      %169 = arith.truncf %cst_3 : f64 to f32
      %170 = arith.addf %in, %169 : f32
      linalg.yield %170 : f32
    } -> tensor<144xf32>
    %41 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel"]} ins(%40 : tensor<144xf32>) outs(%39 : tensor<144xf32>) {
    ^bb0(%in: f32, %out: f32):
      %169 = math.sqrt %in : f32
      linalg.yield %169 : f32
    } -> tensor<144xf32>
    %42 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel"]} ins(%41 : tensor<144xf32>) outs(%39 : tensor<144xf32>) {
    ^bb0(%in: f32, %out: f32):
      %169 = arith.cmpf one, %in, %cst : f32
      cf.assert %169, "unimplemented: tensor with zero element"
      %170 = arith.divf %cst_0, %in : f32
      linalg.yield %170 : f32
    } -> tensor<144xf32>
    %expanded_18 = tensor.expand_shape %arg17 [[0, 1, 2]] output_shape [144, 1, 1] : tensor<144xf32> into tensor<144x1x1xf32>
    %expanded_19 = tensor.expand_shape %42 [[0, 1, 2]] output_shape [144, 1, 1] : tensor<144xf32> into tensor<144x1x1xf32>
    %43 = linalg.generic {indexing_maps = [#map1, #map2, #map1], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%38, %expanded_18 : tensor<1x144x56x56xf32>, tensor<144x1x1xf32>) outs(%36 : tensor<1x144x56x56xf32>) {
    ^bb0(%in: f32, %in_63: f32, %out: f32):
      %169 = arith.subf %in, %in_63 : f32
      linalg.yield %169 : f32
    } -> tensor<1x144x56x56xf32>
    %44 = linalg.generic {indexing_maps = [#map1, #map2, #map1], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%43, %expanded_19 : tensor<1x144x56x56xf32>, tensor<144x1x1xf32>) outs(%36 : tensor<1x144x56x56xf32>) {
    ^bb0(%in: f32, %in_63: f32, %out: f32):
      %169 = arith.mulf %in, %in_63 : f32
      linalg.yield %169 : f32
    } -> tensor<1x144x56x56xf32>
    %expanded_20 = tensor.expand_shape %arg19 [[0, 1, 2]] output_shape [144, 1, 1] : tensor<144xf32> into tensor<144x1x1xf32>
    %45 = linalg.generic {indexing_maps = [#map1, #map2, #map1], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%44, %expanded_20 : tensor<1x144x56x56xf32>, tensor<144x1x1xf32>) outs(%36 : tensor<1x144x56x56xf32>) {
    ^bb0(%in: f32, %in_63: f32, %out: f32):
      %169 = arith.mulf %in, %in_63 : f32
      linalg.yield %169 : f32
    } -> tensor<1x144x56x56xf32>
    %expanded_21 = tensor.expand_shape %arg20 [[0, 1, 2]] output_shape [144, 1, 1] : tensor<144xf32> into tensor<144x1x1xf32>
    %46 = linalg.generic {indexing_maps = [#map1, #map2, #map1], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%45, %expanded_21 : tensor<1x144x56x56xf32>, tensor<144x1x1xf32>) outs(%36 : tensor<1x144x56x56xf32>) {
    ^bb0(%in: f32, %in_63: f32, %out: f32):
      %169 = arith.addf %in, %in_63 : f32
      linalg.yield %169 : f32
    } -> tensor<1x144x56x56xf32>
    %47 = linalg.generic {indexing_maps = [#map1, #map3, #map1], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%46, %cst_2 : tensor<1x144x56x56xf32>, tensor<f32>) outs(%36 : tensor<1x144x56x56xf32>) {
    ^bb0(%in: f32, %in_63: f32, %out: f32):
      %169 = arith.cmpf ogt, %in, %in_63 : f32
      %170 = arith.select %169, %in, %in_63 : f32
      linalg.yield %170 : f32
    } -> tensor<1x144x56x56xf32>
    %48 = linalg.generic {indexing_maps = [#map3, #map1, #map1], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%cst_1, %47 : tensor<f32>, tensor<1x144x56x56xf32>) outs(%36 : tensor<1x144x56x56xf32>) {
    ^bb0(%in: f32, %in_63: f32, %out: f32):
      %169 = arith.cmpf olt, %in, %in_63 : f32
      %170 = arith.select %169, %in, %in_63 : f32
      linalg.yield %170 : f32
    } -> tensor<1x144x56x56xf32>
    %padded_22 = tensor.pad %48 low[0, 0, 1, 1] high[0, 0, 1, 1] {
    ^bb0(%arg69: index, %arg70: index, %arg71: index, %arg72: index):
      tensor.yield %cst : f32
    } : tensor<1x144x56x56xf32> to tensor<1x144x58x58xf32>
    %collapsed_23 = tensor.collapse_shape %arg21 [[0, 1], [2], [3]] : tensor<144x1x3x3xf32> into tensor<144x3x3xf32>
    %49 = linalg.depthwise_conv_2d_nchw_chw {dilations = dense<1> : vector<2xi64>, strides = dense<1> : vector<2xi64>} ins(%padded_22, %collapsed_23 : tensor<1x144x58x58xf32>, tensor<144x3x3xf32>) outs(%37 : tensor<1x144x56x56xf32>) -> tensor<1x144x56x56xf32>
    %50 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel"]} ins(%arg23 : tensor<144xf32>) outs(%39 : tensor<144xf32>) {
    ^bb0(%in: f32, %out: f32):
      %169 = arith.truncf %cst_3 : f64 to f32
      %170 = arith.addf %in, %169 : f32
      linalg.yield %170 : f32
    } -> tensor<144xf32>
    %51 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel"]} ins(%50 : tensor<144xf32>) outs(%39 : tensor<144xf32>) {
    ^bb0(%in: f32, %out: f32):
      %169 = math.sqrt %in : f32
      linalg.yield %169 : f32
    } -> tensor<144xf32>
    %52 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel"]} ins(%51 : tensor<144xf32>) outs(%39 : tensor<144xf32>) {
    ^bb0(%in: f32, %out: f32):
      %169 = arith.cmpf one, %in, %cst : f32
      cf.assert %169, "unimplemented: tensor with zero element"
      %170 = arith.divf %cst_0, %in : f32
      linalg.yield %170 : f32
    } -> tensor<144xf32>
    %expanded_24 = tensor.expand_shape %arg22 [[0, 1, 2]] output_shape [144, 1, 1] : tensor<144xf32> into tensor<144x1x1xf32>
    %expanded_25 = tensor.expand_shape %52 [[0, 1, 2]] output_shape [144, 1, 1] : tensor<144xf32> into tensor<144x1x1xf32>
    %53 = linalg.generic {indexing_maps = [#map1, #map2, #map1], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%49, %expanded_24 : tensor<1x144x56x56xf32>, tensor<144x1x1xf32>) outs(%36 : tensor<1x144x56x56xf32>) {
    ^bb0(%in: f32, %in_63: f32, %out: f32):
      %169 = arith.subf %in, %in_63 : f32
      linalg.yield %169 : f32
    } -> tensor<1x144x56x56xf32>
    %54 = linalg.generic {indexing_maps = [#map1, #map2, #map1], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%53, %expanded_25 : tensor<1x144x56x56xf32>, tensor<144x1x1xf32>) outs(%36 : tensor<1x144x56x56xf32>) {
    ^bb0(%in: f32, %in_63: f32, %out: f32):
      %169 = arith.mulf %in, %in_63 : f32
      linalg.yield %169 : f32
    } -> tensor<1x144x56x56xf32>
    %expanded_26 = tensor.expand_shape %arg24 [[0, 1, 2]] output_shape [144, 1, 1] : tensor<144xf32> into tensor<144x1x1xf32>
    %55 = linalg.generic {indexing_maps = [#map1, #map2, #map1], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%54, %expanded_26 : tensor<1x144x56x56xf32>, tensor<144x1x1xf32>) outs(%36 : tensor<1x144x56x56xf32>) {
    ^bb0(%in: f32, %in_63: f32, %out: f32):
      %169 = arith.mulf %in, %in_63 : f32
      linalg.yield %169 : f32
    } -> tensor<1x144x56x56xf32>
    %expanded_27 = tensor.expand_shape %arg25 [[0, 1, 2]] output_shape [144, 1, 1] : tensor<144xf32> into tensor<144x1x1xf32>
    %56 = linalg.generic {indexing_maps = [#map1, #map2, #map1], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%55, %expanded_27 : tensor<1x144x56x56xf32>, tensor<144x1x1xf32>) outs(%36 : tensor<1x144x56x56xf32>) {
    ^bb0(%in: f32, %in_63: f32, %out: f32):
      %169 = arith.addf %in, %in_63 : f32
      linalg.yield %169 : f32
    } -> tensor<1x144x56x56xf32>
    %57 = linalg.generic {indexing_maps = [#map1, #map3, #map1], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%56, %cst_2 : tensor<1x144x56x56xf32>, tensor<f32>) outs(%36 : tensor<1x144x56x56xf32>) {
    ^bb0(%in: f32, %in_63: f32, %out: f32):
      %169 = arith.cmpf ogt, %in, %in_63 : f32
      %170 = arith.select %169, %in, %in_63 : f32
      linalg.yield %170 : f32
    } -> tensor<1x144x56x56xf32>
    %58 = linalg.generic {indexing_maps = [#map3, #map1, #map1], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%cst_1, %57 : tensor<f32>, tensor<1x144x56x56xf32>) outs(%36 : tensor<1x144x56x56xf32>) {
    ^bb0(%in: f32, %in_63: f32, %out: f32):
      %169 = arith.cmpf olt, %in, %in_63 : f32
      %170 = arith.select %169, %in, %in_63 : f32
      linalg.yield %170 : f32
    } -> tensor<1x144x56x56xf32>
    %59 = linalg.conv_2d_nchw_fchw {dilations = dense<1> : vector<2xi64>, strides = dense<1> : vector<2xi64>} ins(%58, %arg26 : tensor<1x144x56x56xf32>, tensor<24x144x1x1xf32>) outs(%26 : tensor<1x24x56x56xf32>) -> tensor<1x24x56x56xf32>
    %60 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel"]} ins(%arg28 : tensor<24xf32>) outs(%28 : tensor<24xf32>) {
    ^bb0(%in: f32, %out: f32):
      %169 = arith.truncf %cst_3 : f64 to f32
      %170 = arith.addf %in, %169 : f32
      linalg.yield %170 : f32
    } -> tensor<24xf32>
    %61 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel"]} ins(%60 : tensor<24xf32>) outs(%28 : tensor<24xf32>) {
    ^bb0(%in: f32, %out: f32):
      %169 = math.sqrt %in : f32
      linalg.yield %169 : f32
    } -> tensor<24xf32>
    %62 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel"]} ins(%61 : tensor<24xf32>) outs(%28 : tensor<24xf32>) {
    ^bb0(%in: f32, %out: f32):
      %169 = arith.cmpf one, %in, %cst : f32
      cf.assert %169, "unimplemented: tensor with zero element"
      %170 = arith.divf %cst_0, %in : f32
      linalg.yield %170 : f32
    } -> tensor<24xf32>
    %expanded_28 = tensor.expand_shape %arg27 [[0, 1, 2]] output_shape [24, 1, 1] : tensor<24xf32> into tensor<24x1x1xf32>
    %expanded_29 = tensor.expand_shape %62 [[0, 1, 2]] output_shape [24, 1, 1] : tensor<24xf32> into tensor<24x1x1xf32>
    %63 = linalg.generic {indexing_maps = [#map1, #map2, #map1], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%59, %expanded_28 : tensor<1x24x56x56xf32>, tensor<24x1x1xf32>) outs(%25 : tensor<1x24x56x56xf32>) {
    ^bb0(%in: f32, %in_63: f32, %out: f32):
      %169 = arith.subf %in, %in_63 : f32
      linalg.yield %169 : f32
    } -> tensor<1x24x56x56xf32>
    %64 = linalg.generic {indexing_maps = [#map1, #map2, #map1], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%63, %expanded_29 : tensor<1x24x56x56xf32>, tensor<24x1x1xf32>) outs(%25 : tensor<1x24x56x56xf32>) {
    ^bb0(%in: f32, %in_63: f32, %out: f32):
      %169 = arith.mulf %in, %in_63 : f32
      linalg.yield %169 : f32
    } -> tensor<1x24x56x56xf32>
    %expanded_30 = tensor.expand_shape %arg29 [[0, 1, 2]] output_shape [24, 1, 1] : tensor<24xf32> into tensor<24x1x1xf32>
    %65 = linalg.generic {indexing_maps = [#map1, #map2, #map1], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%64, %expanded_30 : tensor<1x24x56x56xf32>, tensor<24x1x1xf32>) outs(%25 : tensor<1x24x56x56xf32>) {
    ^bb0(%in: f32, %in_63: f32, %out: f32):
      %169 = arith.mulf %in, %in_63 : f32
      linalg.yield %169 : f32
    } -> tensor<1x24x56x56xf32>
    %expanded_31 = tensor.expand_shape %arg30 [[0, 1, 2]] output_shape [24, 1, 1] : tensor<24xf32> into tensor<24x1x1xf32>
    %66 = linalg.generic {indexing_maps = [#map1, #map2, #map1], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%65, %expanded_31 : tensor<1x24x56x56xf32>, tensor<24x1x1xf32>) outs(%25 : tensor<1x24x56x56xf32>) {
    ^bb0(%in: f32, %in_63: f32, %out: f32):
      %169 = arith.addf %in, %in_63 : f32
      linalg.yield %169 : f32
    } -> tensor<1x24x56x56xf32>
    %67 = linalg.generic {indexing_maps = [#map1, #map1, #map1], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%35, %66 : tensor<1x24x56x56xf32>, tensor<1x24x56x56xf32>) outs(%25 : tensor<1x24x56x56xf32>) {
    ^bb0(%in: f32, %in_63: f32, %out: f32):
      %169 = arith.addf %in, %in_63 : f32
      linalg.yield %169 : f32
    } -> tensor<1x24x56x56xf32>
    %68 = linalg.conv_2d_nchw_fchw {dilations = dense<1> : vector<2xi64>, strides = dense<1> : vector<2xi64>} ins(%67, %arg31 : tensor<1x24x56x56xf32>, tensor<144x24x1x1xf32>) outs(%37 : tensor<1x144x56x56xf32>) -> tensor<1x144x56x56xf32>
    %69 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel"]} ins(%arg33 : tensor<144xf32>) outs(%39 : tensor<144xf32>) {
    ^bb0(%in: f32, %out: f32):
      %169 = arith.truncf %cst_3 : f64 to f32
      %170 = arith.addf %in, %169 : f32
      linalg.yield %170 : f32
    } -> tensor<144xf32>
    %70 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel"]} ins(%69 : tensor<144xf32>) outs(%39 : tensor<144xf32>) {
    ^bb0(%in: f32, %out: f32):
      %169 = math.sqrt %in : f32
      linalg.yield %169 : f32
    } -> tensor<144xf32>
    %71 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel"]} ins(%70 : tensor<144xf32>) outs(%39 : tensor<144xf32>) {
    ^bb0(%in: f32, %out: f32):
      %169 = arith.cmpf one, %in, %cst : f32
      cf.assert %169, "unimplemented: tensor with zero element"
      %170 = arith.divf %cst_0, %in : f32
      linalg.yield %170 : f32
    } -> tensor<144xf32>
    %expanded_32 = tensor.expand_shape %arg32 [[0, 1, 2]] output_shape [144, 1, 1] : tensor<144xf32> into tensor<144x1x1xf32>
    %expanded_33 = tensor.expand_shape %71 [[0, 1, 2]] output_shape [144, 1, 1] : tensor<144xf32> into tensor<144x1x1xf32>
    %72 = linalg.generic {indexing_maps = [#map1, #map2, #map1], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%68, %expanded_32 : tensor<1x144x56x56xf32>, tensor<144x1x1xf32>) outs(%36 : tensor<1x144x56x56xf32>) {
    ^bb0(%in: f32, %in_63: f32, %out: f32):
      %169 = arith.subf %in, %in_63 : f32
      linalg.yield %169 : f32
    } -> tensor<1x144x56x56xf32>
    %73 = linalg.generic {indexing_maps = [#map1, #map2, #map1], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%72, %expanded_33 : tensor<1x144x56x56xf32>, tensor<144x1x1xf32>) outs(%36 : tensor<1x144x56x56xf32>) {
    ^bb0(%in: f32, %in_63: f32, %out: f32):
      %169 = arith.mulf %in, %in_63 : f32
      linalg.yield %169 : f32
    } -> tensor<1x144x56x56xf32>
    %expanded_34 = tensor.expand_shape %arg34 [[0, 1, 2]] output_shape [144, 1, 1] : tensor<144xf32> into tensor<144x1x1xf32>
    %74 = linalg.generic {indexing_maps = [#map1, #map2, #map1], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%73, %expanded_34 : tensor<1x144x56x56xf32>, tensor<144x1x1xf32>) outs(%36 : tensor<1x144x56x56xf32>) {
    ^bb0(%in: f32, %in_63: f32, %out: f32):
      %169 = arith.mulf %in, %in_63 : f32
      linalg.yield %169 : f32
    } -> tensor<1x144x56x56xf32>
    %expanded_35 = tensor.expand_shape %arg35 [[0, 1, 2]] output_shape [144, 1, 1] : tensor<144xf32> into tensor<144x1x1xf32>
    %75 = linalg.generic {indexing_maps = [#map1, #map2, #map1], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%74, %expanded_35 : tensor<1x144x56x56xf32>, tensor<144x1x1xf32>) outs(%36 : tensor<1x144x56x56xf32>) {
    ^bb0(%in: f32, %in_63: f32, %out: f32):
      %169 = arith.addf %in, %in_63 : f32
      linalg.yield %169 : f32
    } -> tensor<1x144x56x56xf32>
    %76 = linalg.generic {indexing_maps = [#map1, #map1], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%75 : tensor<1x144x56x56xf32>) outs(%36 : tensor<1x144x56x56xf32>) {
    ^bb0(%in: f32, %out: f32):
      %169 = arith.addf %in, %cst_4 : f32
      linalg.yield %169 : f32
    } -> tensor<1x144x56x56xf32>
    %77 = linalg.generic {indexing_maps = [#map1, #map1], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%76 : tensor<1x144x56x56xf32>) outs(%36 : tensor<1x144x56x56xf32>) {
    ^bb0(%in: f32, %out: f32):
      %169 = arith.cmpf ult, %in, %cst : f32
      %170 = arith.select %169, %cst, %in : f32
      linalg.yield %170 : f32
    } -> tensor<1x144x56x56xf32>
    %78 = linalg.generic {indexing_maps = [#map1, #map1], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%77 : tensor<1x144x56x56xf32>) outs(%36 : tensor<1x144x56x56xf32>) {
    ^bb0(%in: f32, %out: f32):
      %169 = arith.cmpf ugt, %in, %cst_5 : f32
      %170 = arith.select %169, %cst_5, %in : f32
      linalg.yield %170 : f32
    } -> tensor<1x144x56x56xf32>
    %79 = linalg.generic {indexing_maps = [#map1, #map1, #map1], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%75, %78 : tensor<1x144x56x56xf32>, tensor<1x144x56x56xf32>) outs(%36 : tensor<1x144x56x56xf32>) {
    ^bb0(%in: f32, %in_63: f32, %out: f32):
      %169 = arith.mulf %in, %in_63 : f32
      linalg.yield %169 : f32
    } -> tensor<1x144x56x56xf32>
    %80 = linalg.generic {indexing_maps = [#map1, #map1], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%79 : tensor<1x144x56x56xf32>) outs(%36 : tensor<1x144x56x56xf32>) {
    ^bb0(%in: f32, %out: f32):
      %169 = arith.divf %in, %cst_5 : f32
      linalg.yield %169 : f32
    } -> tensor<1x144x56x56xf32>
    %padded_36 = tensor.pad %80 low[0, 0, 1, 1] high[0, 0, 1, 1] {
    ^bb0(%arg69: index, %arg70: index, %arg71: index, %arg72: index):
      tensor.yield %cst : f32
    } : tensor<1x144x56x56xf32> to tensor<1x144x58x58xf32>
    %81 = tensor.empty() : tensor<1x144x28x28xf32>
    %82 = linalg.fill ins(%cst : f32) outs(%81 : tensor<1x144x28x28xf32>) -> tensor<1x144x28x28xf32>
    %collapsed_37 = tensor.collapse_shape %arg36 [[0, 1], [2], [3]] : tensor<144x1x3x3xf32> into tensor<144x3x3xf32>
    %83 = linalg.depthwise_conv_2d_nchw_chw {dilations = dense<1> : vector<2xi64>, strides = dense<2> : vector<2xi64>} ins(%padded_36, %collapsed_37 : tensor<1x144x58x58xf32>, tensor<144x3x3xf32>) outs(%82 : tensor<1x144x28x28xf32>) -> tensor<1x144x28x28xf32>
    %84 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel"]} ins(%arg38 : tensor<144xf32>) outs(%39 : tensor<144xf32>) {
    ^bb0(%in: f32, %out: f32):
      %169 = arith.truncf %cst_3 : f64 to f32
      %170 = arith.addf %in, %169 : f32
      linalg.yield %170 : f32
    } -> tensor<144xf32>
    %85 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel"]} ins(%84 : tensor<144xf32>) outs(%39 : tensor<144xf32>) {
    ^bb0(%in: f32, %out: f32):
      %169 = math.sqrt %in : f32
      linalg.yield %169 : f32
    } -> tensor<144xf32>
    %86 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel"]} ins(%85 : tensor<144xf32>) outs(%39 : tensor<144xf32>) {
    ^bb0(%in: f32, %out: f32):
      %169 = arith.cmpf one, %in, %cst : f32
      cf.assert %169, "unimplemented: tensor with zero element"
      %170 = arith.divf %cst_0, %in : f32
      linalg.yield %170 : f32
    } -> tensor<144xf32>
    %expanded_38 = tensor.expand_shape %arg37 [[0, 1, 2]] output_shape [144, 1, 1] : tensor<144xf32> into tensor<144x1x1xf32>
    %expanded_39 = tensor.expand_shape %86 [[0, 1, 2]] output_shape [144, 1, 1] : tensor<144xf32> into tensor<144x1x1xf32>
    %87 = linalg.generic {indexing_maps = [#map1, #map2, #map1], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%83, %expanded_38 : tensor<1x144x28x28xf32>, tensor<144x1x1xf32>) outs(%81 : tensor<1x144x28x28xf32>) {
    ^bb0(%in: f32, %in_63: f32, %out: f32):
      %169 = arith.subf %in, %in_63 : f32
      linalg.yield %169 : f32
    } -> tensor<1x144x28x28xf32>
    %88 = linalg.generic {indexing_maps = [#map1, #map2, #map1], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%87, %expanded_39 : tensor<1x144x28x28xf32>, tensor<144x1x1xf32>) outs(%81 : tensor<1x144x28x28xf32>) {
    ^bb0(%in: f32, %in_63: f32, %out: f32):
      %169 = arith.mulf %in, %in_63 : f32
      linalg.yield %169 : f32
    } -> tensor<1x144x28x28xf32>
    %expanded_40 = tensor.expand_shape %arg39 [[0, 1, 2]] output_shape [144, 1, 1] : tensor<144xf32> into tensor<144x1x1xf32>
    %89 = linalg.generic {indexing_maps = [#map1, #map2, #map1], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%88, %expanded_40 : tensor<1x144x28x28xf32>, tensor<144x1x1xf32>) outs(%81 : tensor<1x144x28x28xf32>) {
    ^bb0(%in: f32, %in_63: f32, %out: f32):
      %169 = arith.mulf %in, %in_63 : f32
      linalg.yield %169 : f32
    } -> tensor<1x144x28x28xf32>
    %expanded_41 = tensor.expand_shape %arg40 [[0, 1, 2]] output_shape [144, 1, 1] : tensor<144xf32> into tensor<144x1x1xf32>
    %90 = linalg.generic {indexing_maps = [#map1, #map2, #map1], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%89, %expanded_41 : tensor<1x144x28x28xf32>, tensor<144x1x1xf32>) outs(%81 : tensor<1x144x28x28xf32>) {
    ^bb0(%in: f32, %in_63: f32, %out: f32):
      %169 = arith.addf %in, %in_63 : f32
      linalg.yield %169 : f32
    } -> tensor<1x144x28x28xf32>
    %91 = linalg.generic {indexing_maps = [#map1, #map1], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%90 : tensor<1x144x28x28xf32>) outs(%81 : tensor<1x144x28x28xf32>) {
    ^bb0(%in: f32, %out: f32):
      %169 = arith.addf %in, %cst_4 : f32
      linalg.yield %169 : f32
    } -> tensor<1x144x28x28xf32>
    %92 = linalg.generic {indexing_maps = [#map1, #map1], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%91 : tensor<1x144x28x28xf32>) outs(%81 : tensor<1x144x28x28xf32>) {
    ^bb0(%in: f32, %out: f32):
      %169 = arith.cmpf ult, %in, %cst : f32
      %170 = arith.select %169, %cst, %in : f32
      linalg.yield %170 : f32
    } -> tensor<1x144x28x28xf32>
    %93 = linalg.generic {indexing_maps = [#map1, #map1], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%92 : tensor<1x144x28x28xf32>) outs(%81 : tensor<1x144x28x28xf32>) {
    ^bb0(%in: f32, %out: f32):
      %169 = arith.cmpf ugt, %in, %cst_5 : f32
      %170 = arith.select %169, %cst_5, %in : f32
      linalg.yield %170 : f32
    } -> tensor<1x144x28x28xf32>
    %94 = linalg.generic {indexing_maps = [#map1, #map1, #map1], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%90, %93 : tensor<1x144x28x28xf32>, tensor<1x144x28x28xf32>) outs(%81 : tensor<1x144x28x28xf32>) {
    ^bb0(%in: f32, %in_63: f32, %out: f32):
      %169 = arith.mulf %in, %in_63 : f32
      linalg.yield %169 : f32
    } -> tensor<1x144x28x28xf32>
    %95 = linalg.generic {indexing_maps = [#map1, #map1], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%94 : tensor<1x144x28x28xf32>) outs(%81 : tensor<1x144x28x28xf32>) {
    ^bb0(%in: f32, %out: f32):
      %169 = arith.divf %in, %cst_5 : f32
      linalg.yield %169 : f32
    } -> tensor<1x144x28x28xf32>
    %96 = tensor.empty() : tensor<1x144x1x1xf32>
    %97 = linalg.fill ins(%cst : f32) outs(%96 : tensor<1x144x1x1xf32>) -> tensor<1x144x1x1xf32>
    %98 = linalg.generic {indexing_maps = [#map1, #map4], iterator_types = ["parallel", "parallel", "reduction", "reduction"]} ins(%95 : tensor<1x144x28x28xf32>) outs(%97 : tensor<1x144x1x1xf32>) {
    ^bb0(%in: f32, %out: f32):
      %169 = arith.addf %in, %out : f32
      linalg.yield %169 : f32
    } -> tensor<1x144x1x1xf32>
    %99 = linalg.generic {indexing_maps = [#map1, #map1], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%98 : tensor<1x144x1x1xf32>) outs(%96 : tensor<1x144x1x1xf32>) {
    ^bb0(%in: f32, %out: f32):
      %169 = arith.divf %in, %cst_6 : f32
      linalg.yield %169 : f32
    } -> tensor<1x144x1x1xf32>
    %100 = tensor.empty() : tensor<1x40x1x1xf32>
    %broadcasted = linalg.broadcast ins(%arg42 : tensor<40xf32>) outs(%100 : tensor<1x40x1x1xf32>) dimensions = [0, 2, 3] 
    %101 = linalg.conv_2d_nchw_fchw {dilations = dense<1> : vector<2xi64>, strides = dense<1> : vector<2xi64>} ins(%99, %arg41 : tensor<1x144x1x1xf32>, tensor<40x144x1x1xf32>) outs(%broadcasted : tensor<1x40x1x1xf32>) -> tensor<1x40x1x1xf32>
    %102 = linalg.generic {indexing_maps = [#map1, #map1], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%101 : tensor<1x40x1x1xf32>) outs(%100 : tensor<1x40x1x1xf32>) {
    ^bb0(%in: f32, %out: f32):
      %169 = arith.cmpf ugt, %in, %cst : f32
      %170 = arith.select %169, %in, %cst : f32
      linalg.yield %170 : f32
    } -> tensor<1x40x1x1xf32>
    %broadcasted_42 = linalg.broadcast ins(%arg44 : tensor<144xf32>) outs(%96 : tensor<1x144x1x1xf32>) dimensions = [0, 2, 3] 
    %103 = linalg.conv_2d_nchw_fchw {dilations = dense<1> : vector<2xi64>, strides = dense<1> : vector<2xi64>} ins(%102, %arg43 : tensor<1x40x1x1xf32>, tensor<144x40x1x1xf32>) outs(%broadcasted_42 : tensor<1x144x1x1xf32>) -> tensor<1x144x1x1xf32>
    %104 = linalg.generic {indexing_maps = [#map1, #map1], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%103 : tensor<1x144x1x1xf32>) outs(%96 : tensor<1x144x1x1xf32>) {
    ^bb0(%in: f32, %out: f32):
      %169 = arith.addf %in, %cst_4 : f32
      linalg.yield %169 : f32
    } -> tensor<1x144x1x1xf32>
    %105 = linalg.generic {indexing_maps = [#map1, #map1], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%104 : tensor<1x144x1x1xf32>) outs(%96 : tensor<1x144x1x1xf32>) {
    ^bb0(%in: f32, %out: f32):
      %169 = arith.cmpf ult, %in, %cst : f32
      %170 = arith.select %169, %cst, %in : f32
      linalg.yield %170 : f32
    } -> tensor<1x144x1x1xf32>
    %106 = linalg.generic {indexing_maps = [#map1, #map1], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%105 : tensor<1x144x1x1xf32>) outs(%96 : tensor<1x144x1x1xf32>) {
    ^bb0(%in: f32, %out: f32):
      %169 = arith.cmpf ugt, %in, %cst_5 : f32
      %170 = arith.select %169, %cst_5, %in : f32
      linalg.yield %170 : f32
    } -> tensor<1x144x1x1xf32>
    %107 = linalg.generic {indexing_maps = [#map1, #map1], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%106 : tensor<1x144x1x1xf32>) outs(%96 : tensor<1x144x1x1xf32>) {
    ^bb0(%in: f32, %out: f32):
      %169 = arith.divf %in, %cst_5 : f32
      linalg.yield %169 : f32
    } -> tensor<1x144x1x1xf32>
    %108 = linalg.generic {indexing_maps = [#map1, #map4, #map1], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%95, %107 : tensor<1x144x28x28xf32>, tensor<1x144x1x1xf32>) outs(%81 : tensor<1x144x28x28xf32>) {
    ^bb0(%in: f32, %in_63: f32, %out: f32):
      %169 = arith.mulf %in, %in_63 : f32
      linalg.yield %169 : f32
    } -> tensor<1x144x28x28xf32>
    %109 = tensor.empty() : tensor<1x96x28x28xf32>
    %110 = linalg.fill ins(%cst : f32) outs(%109 : tensor<1x96x28x28xf32>) -> tensor<1x96x28x28xf32>
    %111 = linalg.conv_2d_nchw_fchw {dilations = dense<1> : vector<2xi64>, strides = dense<1> : vector<2xi64>} ins(%108, %arg45 : tensor<1x144x28x28xf32>, tensor<96x144x1x1xf32>) outs(%110 : tensor<1x96x28x28xf32>) -> tensor<1x96x28x28xf32>
    %112 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel"]} ins(%arg47 : tensor<96xf32>) outs(%3 : tensor<96xf32>) {
    ^bb0(%in: f32, %out: f32):
      %169 = arith.truncf %cst_3 : f64 to f32
      %170 = arith.addf %in, %169 : f32
      linalg.yield %170 : f32
    } -> tensor<96xf32>
    %113 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel"]} ins(%112 : tensor<96xf32>) outs(%3 : tensor<96xf32>) {
    ^bb0(%in: f32, %out: f32):
      %169 = math.sqrt %in : f32
      linalg.yield %169 : f32
    } -> tensor<96xf32>
    %114 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel"]} ins(%113 : tensor<96xf32>) outs(%3 : tensor<96xf32>) {
    ^bb0(%in: f32, %out: f32):
      %169 = arith.cmpf one, %in, %cst : f32
      cf.assert %169, "unimplemented: tensor with zero element"
      %170 = arith.divf %cst_0, %in : f32
      linalg.yield %170 : f32
    } -> tensor<96xf32>
    %expanded_43 = tensor.expand_shape %arg46 [[0, 1, 2]] output_shape [96, 1, 1] : tensor<96xf32> into tensor<96x1x1xf32>
    %expanded_44 = tensor.expand_shape %114 [[0, 1, 2]] output_shape [96, 1, 1] : tensor<96xf32> into tensor<96x1x1xf32>
    %115 = linalg.generic {indexing_maps = [#map1, #map2, #map1], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%111, %expanded_43 : tensor<1x96x28x28xf32>, tensor<96x1x1xf32>) outs(%109 : tensor<1x96x28x28xf32>) {
    ^bb0(%in: f32, %in_63: f32, %out: f32):
      %169 = arith.subf %in, %in_63 : f32
      linalg.yield %169 : f32
    } -> tensor<1x96x28x28xf32>
    %116 = linalg.generic {indexing_maps = [#map1, #map2, #map1], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%115, %expanded_44 : tensor<1x96x28x28xf32>, tensor<96x1x1xf32>) outs(%109 : tensor<1x96x28x28xf32>) {
    ^bb0(%in: f32, %in_63: f32, %out: f32):
      %169 = arith.mulf %in, %in_63 : f32
      linalg.yield %169 : f32
    } -> tensor<1x96x28x28xf32>
    %expanded_45 = tensor.expand_shape %arg48 [[0, 1, 2]] output_shape [96, 1, 1] : tensor<96xf32> into tensor<96x1x1xf32>
    %117 = linalg.generic {indexing_maps = [#map1, #map2, #map1], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%116, %expanded_45 : tensor<1x96x28x28xf32>, tensor<96x1x1xf32>) outs(%109 : tensor<1x96x28x28xf32>) {
    ^bb0(%in: f32, %in_63: f32, %out: f32):
      %169 = arith.mulf %in, %in_63 : f32
      linalg.yield %169 : f32
    } -> tensor<1x96x28x28xf32>
    %expanded_46 = tensor.expand_shape %arg49 [[0, 1, 2]] output_shape [96, 1, 1] : tensor<96xf32> into tensor<96x1x1xf32>
    %118 = linalg.generic {indexing_maps = [#map1, #map2, #map1], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%117, %expanded_46 : tensor<1x96x28x28xf32>, tensor<96x1x1xf32>) outs(%109 : tensor<1x96x28x28xf32>) {
    ^bb0(%in: f32, %in_63: f32, %out: f32):
      %169 = arith.addf %in, %in_63 : f32
      linalg.yield %169 : f32
    } -> tensor<1x96x28x28xf32>
    %119 = tensor.empty() : tensor<1x576x28x28xf32>
    %120 = linalg.fill ins(%cst : f32) outs(%119 : tensor<1x576x28x28xf32>) -> tensor<1x576x28x28xf32>
    %121 = linalg.conv_2d_nchw_fchw {dilations = dense<1> : vector<2xi64>, strides = dense<1> : vector<2xi64>} ins(%118, %arg50 : tensor<1x96x28x28xf32>, tensor<576x96x1x1xf32>) outs(%120 : tensor<1x576x28x28xf32>) -> tensor<1x576x28x28xf32>
    %122 = tensor.empty() : tensor<576xf32>
    %123 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel"]} ins(%arg52 : tensor<576xf32>) outs(%122 : tensor<576xf32>) {
    ^bb0(%in: f32, %out: f32):
      %169 = arith.truncf %cst_3 : f64 to f32
      %170 = arith.addf %in, %169 : f32
      linalg.yield %170 : f32
    } -> tensor<576xf32>
    %124 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel"]} ins(%123 : tensor<576xf32>) outs(%122 : tensor<576xf32>) {
    ^bb0(%in: f32, %out: f32):
      %169 = math.sqrt %in : f32
      linalg.yield %169 : f32
    } -> tensor<576xf32>
    %125 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel"]} ins(%124 : tensor<576xf32>) outs(%122 : tensor<576xf32>) {
    ^bb0(%in: f32, %out: f32):
      %169 = arith.cmpf one, %in, %cst : f32
      cf.assert %169, "unimplemented: tensor with zero element"
      %170 = arith.divf %cst_0, %in : f32
      linalg.yield %170 : f32
    } -> tensor<576xf32>
    %expanded_47 = tensor.expand_shape %arg51 [[0, 1, 2]] output_shape [576, 1, 1] : tensor<576xf32> into tensor<576x1x1xf32>
    %expanded_48 = tensor.expand_shape %125 [[0, 1, 2]] output_shape [576, 1, 1] : tensor<576xf32> into tensor<576x1x1xf32>
    %126 = linalg.generic {indexing_maps = [#map1, #map2, #map1], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%121, %expanded_47 : tensor<1x576x28x28xf32>, tensor<576x1x1xf32>) outs(%119 : tensor<1x576x28x28xf32>) {
    ^bb0(%in: f32, %in_63: f32, %out: f32):
      %169 = arith.subf %in, %in_63 : f32
      linalg.yield %169 : f32
    } -> tensor<1x576x28x28xf32>
    %127 = linalg.generic {indexing_maps = [#map1, #map2, #map1], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%126, %expanded_48 : tensor<1x576x28x28xf32>, tensor<576x1x1xf32>) outs(%119 : tensor<1x576x28x28xf32>) {
    ^bb0(%in: f32, %in_63: f32, %out: f32):
      %169 = arith.mulf %in, %in_63 : f32
      linalg.yield %169 : f32
    } -> tensor<1x576x28x28xf32>
    %expanded_49 = tensor.expand_shape %arg53 [[0, 1, 2]] output_shape [576, 1, 1] : tensor<576xf32> into tensor<576x1x1xf32>
    %128 = linalg.generic {indexing_maps = [#map1, #map2, #map1], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%127, %expanded_49 : tensor<1x576x28x28xf32>, tensor<576x1x1xf32>) outs(%119 : tensor<1x576x28x28xf32>) {
    ^bb0(%in: f32, %in_63: f32, %out: f32):
      %169 = arith.mulf %in, %in_63 : f32
      linalg.yield %169 : f32
    } -> tensor<1x576x28x28xf32>
    %expanded_50 = tensor.expand_shape %arg54 [[0, 1, 2]] output_shape [576, 1, 1] : tensor<576xf32> into tensor<576x1x1xf32>
    %129 = linalg.generic {indexing_maps = [#map1, #map2, #map1], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%128, %expanded_50 : tensor<1x576x28x28xf32>, tensor<576x1x1xf32>) outs(%119 : tensor<1x576x28x28xf32>) {
    ^bb0(%in: f32, %in_63: f32, %out: f32):
      %169 = arith.addf %in, %in_63 : f32
      linalg.yield %169 : f32
    } -> tensor<1x576x28x28xf32>
    %130 = linalg.generic {indexing_maps = [#map1, #map1], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%129 : tensor<1x576x28x28xf32>) outs(%119 : tensor<1x576x28x28xf32>) {
    ^bb0(%in: f32, %out: f32):
      %169 = arith.addf %in, %cst_4 : f32
      linalg.yield %169 : f32
    } -> tensor<1x576x28x28xf32>
    %131 = linalg.generic {indexing_maps = [#map1, #map1], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%130 : tensor<1x576x28x28xf32>) outs(%119 : tensor<1x576x28x28xf32>) {
    ^bb0(%in: f32, %out: f32):
      %169 = arith.cmpf ult, %in, %cst : f32
      %170 = arith.select %169, %cst, %in : f32
      linalg.yield %170 : f32
    } -> tensor<1x576x28x28xf32>
    %132 = linalg.generic {indexing_maps = [#map1, #map1], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%131 : tensor<1x576x28x28xf32>) outs(%119 : tensor<1x576x28x28xf32>) {
    ^bb0(%in: f32, %out: f32):
      %169 = arith.cmpf ugt, %in, %cst_5 : f32
      %170 = arith.select %169, %cst_5, %in : f32
      linalg.yield %170 : f32
    } -> tensor<1x576x28x28xf32>
    %133 = linalg.generic {indexing_maps = [#map1, #map1, #map1], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%129, %132 : tensor<1x576x28x28xf32>, tensor<1x576x28x28xf32>) outs(%119 : tensor<1x576x28x28xf32>) {
    ^bb0(%in: f32, %in_63: f32, %out: f32):
      %169 = arith.mulf %in, %in_63 : f32
      linalg.yield %169 : f32
    } -> tensor<1x576x28x28xf32>
    %134 = linalg.generic {indexing_maps = [#map1, #map1], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%133 : tensor<1x576x28x28xf32>) outs(%119 : tensor<1x576x28x28xf32>) {
    ^bb0(%in: f32, %out: f32):
      %169 = arith.divf %in, %cst_5 : f32
      linalg.yield %169 : f32
    } -> tensor<1x576x28x28xf32>
    %padded_51 = tensor.pad %134 low[0, 0, 1, 1] high[0, 0, 1, 1] {
    ^bb0(%arg69: index, %arg70: index, %arg71: index, %arg72: index):
      tensor.yield %cst : f32
    } : tensor<1x576x28x28xf32> to tensor<1x576x30x30xf32>
    %collapsed_52 = tensor.collapse_shape %arg55 [[0, 1], [2], [3]] : tensor<576x1x3x3xf32> into tensor<576x3x3xf32>
    %135 = linalg.depthwise_conv_2d_nchw_chw {dilations = dense<1> : vector<2xi64>, strides = dense<1> : vector<2xi64>} ins(%padded_51, %collapsed_52 : tensor<1x576x30x30xf32>, tensor<576x3x3xf32>) outs(%120 : tensor<1x576x28x28xf32>) -> tensor<1x576x28x28xf32>
    %136 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel"]} ins(%arg57 : tensor<576xf32>) outs(%122 : tensor<576xf32>) {
    ^bb0(%in: f32, %out: f32):
      %169 = arith.truncf %cst_3 : f64 to f32
      %170 = arith.addf %in, %169 : f32
      linalg.yield %170 : f32
    } -> tensor<576xf32>
    %137 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel"]} ins(%136 : tensor<576xf32>) outs(%122 : tensor<576xf32>) {
    ^bb0(%in: f32, %out: f32):
      %169 = math.sqrt %in : f32
      linalg.yield %169 : f32
    } -> tensor<576xf32>
    %138 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel"]} ins(%137 : tensor<576xf32>) outs(%122 : tensor<576xf32>) {
    ^bb0(%in: f32, %out: f32):
      %169 = arith.cmpf one, %in, %cst : f32
      cf.assert %169, "unimplemented: tensor with zero element"
      %170 = arith.divf %cst_0, %in : f32
      linalg.yield %170 : f32
    } -> tensor<576xf32>
    %expanded_53 = tensor.expand_shape %arg56 [[0, 1, 2]] output_shape [576, 1, 1] : tensor<576xf32> into tensor<576x1x1xf32>
    %expanded_54 = tensor.expand_shape %138 [[0, 1, 2]] output_shape [576, 1, 1] : tensor<576xf32> into tensor<576x1x1xf32>
    %139 = linalg.generic {indexing_maps = [#map1, #map2, #map1], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%135, %expanded_53 : tensor<1x576x28x28xf32>, tensor<576x1x1xf32>) outs(%119 : tensor<1x576x28x28xf32>) {
    ^bb0(%in: f32, %in_63: f32, %out: f32):
      %169 = arith.subf %in, %in_63 : f32
      linalg.yield %169 : f32
    } -> tensor<1x576x28x28xf32>
    %140 = linalg.generic {indexing_maps = [#map1, #map2, #map1], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%139, %expanded_54 : tensor<1x576x28x28xf32>, tensor<576x1x1xf32>) outs(%119 : tensor<1x576x28x28xf32>) {
    ^bb0(%in: f32, %in_63: f32, %out: f32):
      %169 = arith.mulf %in, %in_63 : f32
      linalg.yield %169 : f32
    } -> tensor<1x576x28x28xf32>
    %expanded_55 = tensor.expand_shape %arg58 [[0, 1, 2]] output_shape [576, 1, 1] : tensor<576xf32> into tensor<576x1x1xf32>
    %141 = linalg.generic {indexing_maps = [#map1, #map2, #map1], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%140, %expanded_55 : tensor<1x576x28x28xf32>, tensor<576x1x1xf32>) outs(%119 : tensor<1x576x28x28xf32>) {
    ^bb0(%in: f32, %in_63: f32, %out: f32):
      %169 = arith.mulf %in, %in_63 : f32
      linalg.yield %169 : f32
    } -> tensor<1x576x28x28xf32>
    %expanded_56 = tensor.expand_shape %arg59 [[0, 1, 2]] output_shape [576, 1, 1] : tensor<576xf32> into tensor<576x1x1xf32>
    %142 = linalg.generic {indexing_maps = [#map1, #map2, #map1], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%141, %expanded_56 : tensor<1x576x28x28xf32>, tensor<576x1x1xf32>) outs(%119 : tensor<1x576x28x28xf32>) {
    ^bb0(%in: f32, %in_63: f32, %out: f32):
      %169 = arith.addf %in, %in_63 : f32
      linalg.yield %169 : f32
    } -> tensor<1x576x28x28xf32>
    %143 = linalg.generic {indexing_maps = [#map1, #map1], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%142 : tensor<1x576x28x28xf32>) outs(%119 : tensor<1x576x28x28xf32>) {
    ^bb0(%in: f32, %out: f32):
      %169 = arith.addf %in, %cst_4 : f32
      linalg.yield %169 : f32
    } -> tensor<1x576x28x28xf32>
    %144 = linalg.generic {indexing_maps = [#map1, #map1], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%143 : tensor<1x576x28x28xf32>) outs(%119 : tensor<1x576x28x28xf32>) {
    ^bb0(%in: f32, %out: f32):
      %169 = arith.cmpf ult, %in, %cst : f32
      %170 = arith.select %169, %cst, %in : f32
      linalg.yield %170 : f32
    } -> tensor<1x576x28x28xf32>
    %145 = linalg.generic {indexing_maps = [#map1, #map1], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%144 : tensor<1x576x28x28xf32>) outs(%119 : tensor<1x576x28x28xf32>) {
    ^bb0(%in: f32, %out: f32):
      %169 = arith.cmpf ugt, %in, %cst_5 : f32
      %170 = arith.select %169, %cst_5, %in : f32
      linalg.yield %170 : f32
    } -> tensor<1x576x28x28xf32>
    %146 = linalg.generic {indexing_maps = [#map1, #map1, #map1], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%142, %145 : tensor<1x576x28x28xf32>, tensor<1x576x28x28xf32>) outs(%119 : tensor<1x576x28x28xf32>) {
    ^bb0(%in: f32, %in_63: f32, %out: f32):
      %169 = arith.mulf %in, %in_63 : f32
      linalg.yield %169 : f32
    } -> tensor<1x576x28x28xf32>
    %147 = linalg.generic {indexing_maps = [#map1, #map1], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%146 : tensor<1x576x28x28xf32>) outs(%119 : tensor<1x576x28x28xf32>) {
    ^bb0(%in: f32, %out: f32):
      %169 = arith.divf %in, %cst_5 : f32
      linalg.yield %169 : f32
    } -> tensor<1x576x28x28xf32>
    %148 = tensor.empty() : tensor<1x576x1x1xf32>
    %149 = linalg.fill ins(%cst : f32) outs(%148 : tensor<1x576x1x1xf32>) -> tensor<1x576x1x1xf32>
    %150 = linalg.generic {indexing_maps = [#map1, #map4], iterator_types = ["parallel", "parallel", "reduction", "reduction"]} ins(%147 : tensor<1x576x28x28xf32>) outs(%149 : tensor<1x576x1x1xf32>) {
    ^bb0(%in: f32, %out: f32):
      %169 = arith.addf %in, %out : f32
      linalg.yield %169 : f32
    } -> tensor<1x576x1x1xf32>
    %151 = linalg.generic {indexing_maps = [#map1, #map1], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%150 : tensor<1x576x1x1xf32>) outs(%148 : tensor<1x576x1x1xf32>) {
    ^bb0(%in: f32, %out: f32):
      %169 = arith.divf %in, %cst_6 : f32
      linalg.yield %169 : f32
    } -> tensor<1x576x1x1xf32>
    %broadcasted_57 = linalg.broadcast ins(%arg61 : tensor<144xf32>) outs(%96 : tensor<1x144x1x1xf32>) dimensions = [0, 2, 3] 
    %152 = linalg.conv_2d_nchw_fchw {dilations = dense<1> : vector<2xi64>, strides = dense<1> : vector<2xi64>} ins(%151, %arg60 : tensor<1x576x1x1xf32>, tensor<144x576x1x1xf32>) outs(%broadcasted_57 : tensor<1x144x1x1xf32>) -> tensor<1x144x1x1xf32>
    %153 = linalg.generic {indexing_maps = [#map1, #map1], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%152 : tensor<1x144x1x1xf32>) outs(%96 : tensor<1x144x1x1xf32>) {
    ^bb0(%in: f32, %out: f32):
      %169 = arith.cmpf ugt, %in, %cst : f32
      %170 = arith.select %169, %in, %cst : f32
      linalg.yield %170 : f32
    } -> tensor<1x144x1x1xf32>
    %broadcasted_58 = linalg.broadcast ins(%arg63 : tensor<576xf32>) outs(%148 : tensor<1x576x1x1xf32>) dimensions = [0, 2, 3] 
    %154 = linalg.conv_2d_nchw_fchw {dilations = dense<1> : vector<2xi64>, strides = dense<1> : vector<2xi64>} ins(%153, %arg62 : tensor<1x144x1x1xf32>, tensor<576x144x1x1xf32>) outs(%broadcasted_58 : tensor<1x576x1x1xf32>) -> tensor<1x576x1x1xf32>
    %155 = linalg.generic {indexing_maps = [#map1, #map1], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%154 : tensor<1x576x1x1xf32>) outs(%148 : tensor<1x576x1x1xf32>) {
    ^bb0(%in: f32, %out: f32):
      %169 = arith.addf %in, %cst_4 : f32
      linalg.yield %169 : f32
    } -> tensor<1x576x1x1xf32>
    %156 = linalg.generic {indexing_maps = [#map1, #map1], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%155 : tensor<1x576x1x1xf32>) outs(%148 : tensor<1x576x1x1xf32>) {
    ^bb0(%in: f32, %out: f32):
      %169 = arith.cmpf ult, %in, %cst : f32
      %170 = arith.select %169, %cst, %in : f32
      linalg.yield %170 : f32
    } -> tensor<1x576x1x1xf32>
    %157 = linalg.generic {indexing_maps = [#map1, #map1], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%156 : tensor<1x576x1x1xf32>) outs(%148 : tensor<1x576x1x1xf32>) {
    ^bb0(%in: f32, %out: f32):
      %169 = arith.cmpf ugt, %in, %cst_5 : f32
      %170 = arith.select %169, %cst_5, %in : f32
      linalg.yield %170 : f32
    } -> tensor<1x576x1x1xf32>
    %158 = linalg.generic {indexing_maps = [#map1, #map1], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%157 : tensor<1x576x1x1xf32>) outs(%148 : tensor<1x576x1x1xf32>) {
    ^bb0(%in: f32, %out: f32):
      %169 = arith.divf %in, %cst_5 : f32
      linalg.yield %169 : f32
    } -> tensor<1x576x1x1xf32>
    %159 = linalg.generic {indexing_maps = [#map1, #map4, #map1], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%147, %158 : tensor<1x576x28x28xf32>, tensor<1x576x1x1xf32>) outs(%119 : tensor<1x576x28x28xf32>) {
    ^bb0(%in: f32, %in_63: f32, %out: f32):
      %169 = arith.mulf %in, %in_63 : f32
      linalg.yield %169 : f32
    } -> tensor<1x576x28x28xf32>
    %160 = linalg.conv_2d_nchw_fchw {dilations = dense<1> : vector<2xi64>, strides = dense<1> : vector<2xi64>} ins(%159, %arg64 : tensor<1x576x28x28xf32>, tensor<96x576x1x1xf32>) outs(%110 : tensor<1x96x28x28xf32>) -> tensor<1x96x28x28xf32>
    %161 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel"]} ins(%arg66 : tensor<96xf32>) outs(%3 : tensor<96xf32>) {
    ^bb0(%in: f32, %out: f32):
      %169 = arith.truncf %cst_3 : f64 to f32
      %170 = arith.addf %in, %169 : f32
      linalg.yield %170 : f32
    } -> tensor<96xf32>
    %162 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel"]} ins(%161 : tensor<96xf32>) outs(%3 : tensor<96xf32>) {
    ^bb0(%in: f32, %out: f32):
      %169 = math.sqrt %in : f32
      linalg.yield %169 : f32
    } -> tensor<96xf32>
    %163 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel"]} ins(%162 : tensor<96xf32>) outs(%3 : tensor<96xf32>) {
    ^bb0(%in: f32, %out: f32):
      %169 = arith.cmpf one, %in, %cst : f32
      cf.assert %169, "unimplemented: tensor with zero element"
      %170 = arith.divf %cst_0, %in : f32
      linalg.yield %170 : f32
    } -> tensor<96xf32>
    %expanded_59 = tensor.expand_shape %arg65 [[0, 1, 2]] output_shape [96, 1, 1] : tensor<96xf32> into tensor<96x1x1xf32>
    %expanded_60 = tensor.expand_shape %163 [[0, 1, 2]] output_shape [96, 1, 1] : tensor<96xf32> into tensor<96x1x1xf32>
    %164 = linalg.generic {indexing_maps = [#map1, #map2, #map1], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%160, %expanded_59 : tensor<1x96x28x28xf32>, tensor<96x1x1xf32>) outs(%109 : tensor<1x96x28x28xf32>) {
    ^bb0(%in: f32, %in_63: f32, %out: f32):
      %169 = arith.subf %in, %in_63 : f32
      linalg.yield %169 : f32
    } -> tensor<1x96x28x28xf32>
    %165 = linalg.generic {indexing_maps = [#map1, #map2, #map1], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%164, %expanded_60 : tensor<1x96x28x28xf32>, tensor<96x1x1xf32>) outs(%109 : tensor<1x96x28x28xf32>) {
    ^bb0(%in: f32, %in_63: f32, %out: f32):
      %169 = arith.mulf %in, %in_63 : f32
      linalg.yield %169 : f32
    } -> tensor<1x96x28x28xf32>
    %expanded_61 = tensor.expand_shape %arg67 [[0, 1, 2]] output_shape [96, 1, 1] : tensor<96xf32> into tensor<96x1x1xf32>
    %166 = linalg.generic {indexing_maps = [#map1, #map2, #map1], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%165, %expanded_61 : tensor<1x96x28x28xf32>, tensor<96x1x1xf32>) outs(%109 : tensor<1x96x28x28xf32>) {
    ^bb0(%in: f32, %in_63: f32, %out: f32):
      %169 = arith.mulf %in, %in_63 : f32
      linalg.yield %169 : f32
    } -> tensor<1x96x28x28xf32>
    %expanded_62 = tensor.expand_shape %arg68 [[0, 1, 2]] output_shape [96, 1, 1] : tensor<96xf32> into tensor<96x1x1xf32>
    %167 = linalg.generic {indexing_maps = [#map1, #map2, #map1], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%166, %expanded_62 : tensor<1x96x28x28xf32>, tensor<96x1x1xf32>) outs(%109 : tensor<1x96x28x28xf32>) {
    ^bb0(%in: f32, %in_63: f32, %out: f32):
      %169 = arith.addf %in, %in_63 : f32
      linalg.yield %169 : f32
    } -> tensor<1x96x28x28xf32>
    %168 = linalg.generic {indexing_maps = [#map1, #map1, #map1], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%118, %167 : tensor<1x96x28x28xf32>, tensor<1x96x28x28xf32>) outs(%109 : tensor<1x96x28x28xf32>) {
    ^bb0(%in: f32, %in_63: f32, %out: f32):
      %169 = arith.addf %in, %in_63 : f32
      linalg.yield %169 : f32
    } -> tensor<1x96x28x28xf32>
    return %168 : tensor<1x96x28x28xf32>
  }
}
