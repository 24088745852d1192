#map = affine_map<(d0, d1, d2) -> (d0, d1, d2)>
#map1 = affine_map<(d0, d1, d2) -> (d0, d1, 0)>
#map2 = affine_map<(d0, d1, d2) -> (d2)>
#map3 = affine_map<(d0, d1, d2, d3) -> (d0, d1, d2, d3)>
#map4 = affine_map<(d0, d1, d2, d3) -> (d2, d3)>
#map5 = affine_map<(d0) -> (d0)>
#map6 = affine_map<(d0, d1) -> (0, d1)>
#map7 = affine_map<(d0, d1) -> (d0, 0)>
#map8 = affine_map<(d0, d1) -> (d0, d1)>
#map9 = affine_map<(d0, d1) -> ()>
#map10 = affine_map<(d0, d1, d2, d3, d4) -> (d0, d1, d3, d4)>
#map11 = affine_map<(d0, d1, d2, d3, d4) -> (d0, d1, d2, d3, d4)>
#map12 = affine_map<(d0, d1, d2, d3) -> (d0, d1, d2)>
#map13 = affine_map<(d0, d1, d2, d3) -> (d0, d1, d2, 0)>
module {
  func.func @forward(%arg0: tensor<1x128x1024xf32>, %arg1: tensor<128x64xf32>, %arg2: tensor<128x64xf32>, %arg3: tensor<1024xf32>, %arg4: tensor<1024x1024xf32>, %arg5: tensor<256x1024xf32>, %arg6: tensor<256x1024xf32>, %arg7: tensor<1024x1024xf32>, %arg8: tensor<1024xf32>, %arg9: tensor<2816x1024xf32>, %arg10: tensor<2816x1024xf32>, %arg11: tensor<1024x2816xf32>) -> tensor<1x128x1024xf32> {
    %c0_i64 = arith.constant 0 : i64
    %c2_i64 = arith.constant 2 : i64
    %cst = arith.constant 0.000000e+00 : f32
    %cst_0 = arith.constant 0xFF800000 : f32
    %false = arith.constant false
    %cst_1 = arith.constant 1.000000e+00 : f32
    %cst_2 = arith.constant dense<0.000000e+00> : tensor<1x16x128x128xf32>
    %cst_3 = arith.constant dense<0.000000e+00> : tensor<f32>
    %cst_4 = arith.constant dense<0xFF800000> : tensor<f32>
    %cst_5 = arith.constant dense<true> : tensor<128x128xi1>
    %cst_6 = arith.constant 0xFFF0000000000000 : f64
    %cst_7 = arith.constant 0.35355339059327379 : f64
    %cst_8 = arith.constant 1.000000e-05 : f64
    %cst_9 = arith.constant 1.024000e+03 : f32
    %0 = tensor.empty() : tensor<1x128x1024xf32>
    %1 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%arg0 : tensor<1x128x1024xf32>) outs(%0 : tensor<1x128x1024xf32>) {
    ^bb0(%in: f32, %out: f32):
      %95 = math.fpowi %in, %c2_i64 : f32, i64
      linalg.yield %95 : f32
    } -> tensor<1x128x1024xf32>
    %2 = tensor.empty() : tensor<1x128x1xf32>
    %3 = linalg.fill ins(%cst : f32) outs(%2 : tensor<1x128x1xf32>) -> tensor<1x128x1xf32>
    %4 = linalg.generic {indexing_maps = [#map, #map1], iterator_types = ["parallel", "parallel", "reduction"]} ins(%1 : tensor<1x128x1024xf32>) outs(%3 : tensor<1x128x1xf32>) {
    ^bb0(%in: f32, %out: f32):
      %95 = arith.addf %in, %out : f32
      linalg.yield %95 : f32
    } -> tensor<1x128x1xf32>
    %5 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%4 : tensor<1x128x1xf32>) outs(%2 : tensor<1x128x1xf32>) {
    ^bb0(%in: f32, %out: f32):
      %95 = arith.divf %in, %cst_9 : f32
      linalg.yield %95 : f32
    } -> tensor<1x128x1xf32>
    %6 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%5 : tensor<1x128x1xf32>) outs(%2 : tensor<1x128x1xf32>) {
    ^bb0(%in: f32, %out: f32):
      %95 = arith.truncf %cst_8 : f64 to f32
      %96 = arith.addf %in, %95 : f32
      linalg.yield %96 : f32
    } -> tensor<1x128x1xf32>
    %7 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%6 : tensor<1x128x1xf32>) outs(%2 : tensor<1x128x1xf32>) {
    ^bb0(%in: f32, %out: f32):
      %95 = math.rsqrt %in : f32
      linalg.yield %95 : f32
    } -> tensor<1x128x1xf32>
    %8 = linalg.generic {indexing_maps = [#map, #map1, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%arg0, %7 : tensor<1x128x1024xf32>, tensor<1x128x1xf32>) outs(%0 : tensor<1x128x1024xf32>) {
    ^bb0(%in: f32, %in_44: f32, %out: f32):
      %95 = arith.mulf %in, %in_44 : f32
      linalg.yield %95 : f32
    } -> tensor<1x128x1024xf32>
    %9 = linalg.generic {indexing_maps = [#map, #map2, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%8, %arg3 : tensor<1x128x1024xf32>, tensor<1024xf32>) outs(%0 : tensor<1x128x1024xf32>) {
    ^bb0(%in: f32, %in_44: f32, %out: f32):
      %95 = arith.mulf %in, %in_44 : f32
      linalg.yield %95 : f32
    } -> tensor<1x128x1024xf32>
    %10 = tensor.empty() : tensor<1024x1024xf32>
    %transposed = linalg.transpose ins(%arg4 : tensor<1024x1024xf32>) outs(%10 : tensor<1024x1024xf32>) permutation = [1, 0] 
    %collapsed = tensor.collapse_shape %9 [[0, 1], [2]] : tensor<1x128x1024xf32> into tensor<128x1024xf32>
    %11 = tensor.empty() : tensor<128x1024xf32>
    %12 = linalg.fill ins(%cst : f32) outs(%11 : tensor<128x1024xf32>) -> tensor<128x1024xf32>
    %13 = linalg.matmul ins(%collapsed, %transposed : tensor<128x1024xf32>, tensor<1024x1024xf32>) outs(%12 : tensor<128x1024xf32>) -> tensor<128x1024xf32>
    %expanded = tensor.expand_shape %13 [[0, 1], [2, 3]] output_shape [1, 128, 16, 64] : tensor<128x1024xf32> into tensor<1x128x16x64xf32>
    %14 = tensor.empty() : tensor<1x16x128x64xf32>
    %transposed_10 = linalg.transpose ins(%expanded : tensor<1x128x16x64xf32>) outs(%14 : tensor<1x16x128x64xf32>) permutation = [0, 2, 1, 3] 
    %15 = tensor.empty() : tensor<1024x256xf32>
    %transposed_11 = linalg.transpose ins(%arg5 : tensor<256x1024xf32>) outs(%15 : tensor<1024x256xf32>) permutation = [1, 0] 
    %16 = tensor.empty() : tensor<128x256xf32>
    %17 = linalg.fill ins(%cst : f32) outs(%16 : tensor<128x256xf32>) -> tensor<128x256xf32>
    %18 = linalg.matmul ins(%collapsed, %transposed_11 : tensor<128x1024xf32>, tensor<1024x256xf32>) outs(%17 : tensor<128x256xf32>) -> tensor<128x256xf32>
    %expanded_12 = tensor.expand_shape %18 [[0, 1], [2, 3]] output_shape [1, 128, 4, 64] : tensor<128x256xf32> into tensor<1x128x4x64xf32>
    %19 = tensor.empty() : tensor<1x4x128x64xf32>
    %transposed_13 = linalg.transpose ins(%expanded_12 : tensor<1x128x4x64xf32>) outs(%19 : tensor<1x4x128x64xf32>) permutation = [0, 2, 1, 3] 
    %transposed_14 = linalg.transpose ins(%arg6 : tensor<256x1024xf32>) outs(%15 : tensor<1024x256xf32>) permutation = [1, 0] 
    %20 = linalg.matmul ins(%collapsed, %transposed_14 : tensor<128x1024xf32>, tensor<1024x256xf32>) outs(%17 : tensor<128x256xf32>) -> tensor<128x256xf32>
    %expanded_15 = tensor.expand_shape %20 [[0, 1], [2, 3]] output_shape [1, 128, 4, 64] : tensor<128x256xf32> into tensor<1x128x4x64xf32>
    %transposed_16 = linalg.transpose ins(%expanded_15 : tensor<1x128x4x64xf32>) outs(%19 : tensor<1x4x128x64xf32>) permutation = [0, 2, 1, 3] 
    %extracted_slice = tensor.extract_slice %transposed_10[0, 0, 0, 0] [1, 16, 128, 32] [1, 1, 1, 1] : tensor<1x16x128x64xf32> to tensor<1x16x128x32xf32>
    %extracted_slice_17 = tensor.extract_slice %transposed_10[0, 0, 0, 32] [1, 16, 128, 32] [1, 1, 1, 1] : tensor<1x16x128x64xf32> to tensor<1x16x128x32xf32>
    %21 = linalg.generic {indexing_maps = [#map3, #map4, #map3], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%transposed_10, %arg1 : tensor<1x16x128x64xf32>, tensor<128x64xf32>) outs(%14 : tensor<1x16x128x64xf32>) {
    ^bb0(%in: f32, %in_44: f32, %out: f32):
      %95 = arith.mulf %in, %in_44 : f32
      linalg.yield %95 : f32
    } -> tensor<1x16x128x64xf32>
    %22 = tensor.empty() : tensor<1x16x128x32xf32>
    %23 = linalg.generic {indexing_maps = [#map3, #map3], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%extracted_slice_17 : tensor<1x16x128x32xf32>) outs(%22 : tensor<1x16x128x32xf32>) {
    ^bb0(%in: f32, %out: f32):
      %95 = arith.negf %in : f32
      linalg.yield %95 : f32
    } -> tensor<1x16x128x32xf32>
    %concat = tensor.concat dim(3) %23, %extracted_slice : (tensor<1x16x128x32xf32>, tensor<1x16x128x32xf32>) -> tensor<1x16x128x64xf32>
    %24 = linalg.generic {indexing_maps = [#map3, #map4, #map3], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%concat, %arg2 : tensor<1x16x128x64xf32>, tensor<128x64xf32>) outs(%14 : tensor<1x16x128x64xf32>) {
    ^bb0(%in: f32, %in_44: f32, %out: f32):
      %95 = arith.mulf %in, %in_44 : f32
      linalg.yield %95 : f32
    } -> tensor<1x16x128x64xf32>
    %25 = linalg.generic {indexing_maps = [#map3, #map3, #map3], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%21, %24 : tensor<1x16x128x64xf32>, tensor<1x16x128x64xf32>) outs(%14 : tensor<1x16x128x64xf32>) {
    ^bb0(%in: f32, %in_44: f32, %out: f32):
      %95 = arith.addf %in, %in_44 : f32
      linalg.yield %95 : f32
    } -> tensor<1x16x128x64xf32>
    %extracted_slice_18 = tensor.extract_slice %transposed_13[0, 0, 0, 0] [1, 4, 128, 32] [1, 1, 1, 1] : tensor<1x4x128x64xf32> to tensor<1x4x128x32xf32>
    %extracted_slice_19 = tensor.extract_slice %transposed_13[0, 0, 0, 32] [1, 4, 128, 32] [1, 1, 1, 1] : tensor<1x4x128x64xf32> to tensor<1x4x128x32xf32>
    %26 = linalg.generic {indexing_maps = [#map3, #map4, #map3], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%transposed_13, %arg1 : tensor<1x4x128x64xf32>, tensor<128x64xf32>) outs(%19 : tensor<1x4x128x64xf32>) {
    ^bb0(%in: f32, %in_44: f32, %out: f32):
      %95 = arith.mulf %in, %in_44 : f32
      linalg.yield %95 : f32
    } -> tensor<1x4x128x64xf32>
    %27 = tensor.empty() : tensor<1x4x128x32xf32>
    %28 = linalg.generic {indexing_maps = [#map3, #map3], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%extracted_slice_19 : tensor<1x4x128x32xf32>) outs(%27 : tensor<1x4x128x32xf32>) {
    ^bb0(%in: f32, %out: f32):
      %95 = arith.negf %in : f32
      linalg.yield %95 : f32
    } -> tensor<1x4x128x32xf32>
    %concat_20 = tensor.concat dim(3) %28, %extracted_slice_18 : (tensor<1x4x128x32xf32>, tensor<1x4x128x32xf32>) -> tensor<1x4x128x64xf32>
    %29 = linalg.generic {indexing_maps = [#map3, #map4, #map3], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%concat_20, %arg2 : tensor<1x4x128x64xf32>, tensor<128x64xf32>) outs(%19 : tensor<1x4x128x64xf32>) {
    ^bb0(%in: f32, %in_44: f32, %out: f32):
      %95 = arith.mulf %in, %in_44 : f32
      linalg.yield %95 : f32
    } -> tensor<1x4x128x64xf32>
    %30 = linalg.generic {indexing_maps = [#map3, #map3, #map3], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%26, %29 : tensor<1x4x128x64xf32>, tensor<1x4x128x64xf32>) outs(%19 : tensor<1x4x128x64xf32>) {
    ^bb0(%in: f32, %in_44: f32, %out: f32):
      %95 = arith.addf %in, %in_44 : f32
      linalg.yield %95 : f32
    } -> tensor<1x4x128x64xf32>
    %31 = linalg.generic {indexing_maps = [#map3, #map3], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%25 : tensor<1x16x128x64xf32>) outs(%14 : tensor<1x16x128x64xf32>) {
    ^bb0(%in: f32, %out: f32):
      %95 = arith.truncf %cst_7 : f64 to f32
      %96 = arith.mulf %in, %95 : f32
      linalg.yield %96 : f32
    } -> tensor<1x16x128x64xf32>
    %32 = tensor.empty() : tensor<128xi64>
    %33 = linalg.generic {indexing_maps = [#map5], iterator_types = ["parallel"]} outs(%32 : tensor<128xi64>) {
    ^bb0(%out: i64):
      %95 = linalg.index 0 : index
      %96 = arith.index_cast %95 : index to i64
      linalg.yield %96 : i64
    } -> tensor<128xi64>
    %expanded_21 = tensor.expand_shape %33 [[0, 1]] output_shape [1, 128] : tensor<128xi64> into tensor<1x128xi64>
    %expanded_22 = tensor.expand_shape %33 [[0, 1]] output_shape [128, 1] : tensor<128xi64> into tensor<128x1xi64>
    %34 = tensor.empty() : tensor<128x128xi64>
    %35 = linalg.generic {indexing_maps = [#map6, #map7, #map8], iterator_types = ["parallel", "parallel"]} ins(%expanded_21, %expanded_22 : tensor<1x128xi64>, tensor<128x1xi64>) outs(%34 : tensor<128x128xi64>) {
    ^bb0(%in: i64, %in_44: i64, %out: i64):
      %95 = arith.subi %in, %in_44 : i64
      linalg.yield %95 : i64
    } -> tensor<128x128xi64>
    %36 = tensor.empty() : tensor<128x128xi1>
    %37 = linalg.generic {indexing_maps = [#map8, #map8], iterator_types = ["parallel", "parallel"]} ins(%35 : tensor<128x128xi64>) outs(%36 : tensor<128x128xi1>) {
    ^bb0(%in: i64, %out: i1):
      %95 = arith.cmpi sle, %in, %c0_i64 : i64
      linalg.yield %95 : i1
    } -> tensor<128x128xi1>
    %38 = linalg.generic {indexing_maps = [#map8, #map8, #map8], iterator_types = ["parallel", "parallel"]} ins(%37, %cst_5 : tensor<128x128xi1>, tensor<128x128xi1>) outs(%36 : tensor<128x128xi1>) {
    ^bb0(%in: i1, %in_44: i1, %out: i1):
      %95 = arith.andi %in, %in_44 : i1
      linalg.yield %95 : i1
    } -> tensor<128x128xi1>
    %39 = tensor.empty() : tensor<128x128xf32>
    %40 = linalg.generic {indexing_maps = [#map8, #map9, #map9, #map8], iterator_types = ["parallel", "parallel"]} ins(%38, %cst_3, %cst_4 : tensor<128x128xi1>, tensor<f32>, tensor<f32>) outs(%39 : tensor<128x128xf32>) {
    ^bb0(%in: i1, %in_44: f32, %in_45: f32, %out: f32):
      %95 = arith.select %in, %in_44, %in_45 : f32
      linalg.yield %95 : f32
    } -> tensor<128x128xf32>
    %41 = tensor.empty() : tensor<1x4x4x128x64xf32>
    %42 = linalg.generic {indexing_maps = [#map10, #map11], iterator_types = ["parallel", "parallel", "parallel", "parallel", "parallel"]} ins(%30 : tensor<1x4x128x64xf32>) outs(%41 : tensor<1x4x4x128x64xf32>) {
    ^bb0(%in: f32, %out: f32):
      linalg.yield %in : f32
    } -> tensor<1x4x4x128x64xf32>
    %collapsed_23 = tensor.collapse_shape %42 [[0], [1, 2], [3], [4]] : tensor<1x4x4x128x64xf32> into tensor<1x16x128x64xf32>
    %43 = linalg.generic {indexing_maps = [#map10, #map11], iterator_types = ["parallel", "parallel", "parallel", "parallel", "parallel"]} ins(%transposed_16 : tensor<1x4x128x64xf32>) outs(%41 : tensor<1x4x4x128x64xf32>) {
    ^bb0(%in: f32, %out: f32):
      linalg.yield %in : f32
    } -> tensor<1x4x4x128x64xf32>
    %44 = tensor.empty() : tensor<1x16x64x128xf32>
    %transposed_24 = linalg.transpose ins(%collapsed_23 : tensor<1x16x128x64xf32>) outs(%44 : tensor<1x16x64x128xf32>) permutation = [0, 1, 3, 2] 
    %45 = linalg.generic {indexing_maps = [#map3, #map3], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%transposed_24 : tensor<1x16x64x128xf32>) outs(%44 : tensor<1x16x64x128xf32>) {
    ^bb0(%in: f32, %out: f32):
      %95 = arith.truncf %cst_7 : f64 to f32
      %96 = arith.mulf %in, %95 : f32
      linalg.yield %96 : f32
    } -> tensor<1x16x64x128xf32>
    %collapsed_25 = tensor.collapse_shape %31 [[0, 1], [2], [3]] : tensor<1x16x128x64xf32> into tensor<16x128x64xf32>
    %collapsed_26 = tensor.collapse_shape %45 [[0, 1], [2], [3]] : tensor<1x16x64x128xf32> into tensor<16x64x128xf32>
    %46 = tensor.empty() : tensor<16x128x128xf32>
    %47 = linalg.fill ins(%cst : f32) outs(%46 : tensor<16x128x128xf32>) -> tensor<16x128x128xf32>
    %48 = linalg.batch_matmul ins(%collapsed_25, %collapsed_26 : tensor<16x128x64xf32>, tensor<16x64x128xf32>) outs(%47 : tensor<16x128x128xf32>) -> tensor<16x128x128xf32>
    %expanded_27 = tensor.expand_shape %48 [[0, 1], [2], [3]] output_shape [1, 16, 128, 128] : tensor<16x128x128xf32> into tensor<1x16x128x128xf32>
    %49 = tensor.empty() : tensor<1x16x128x128xf32>
    %50 = linalg.generic {indexing_maps = [#map3, #map4, #map3], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%expanded_27, %40 : tensor<1x16x128x128xf32>, tensor<128x128xf32>) outs(%49 : tensor<1x16x128x128xf32>) {
    ^bb0(%in: f32, %in_44: f32, %out: f32):
      %95 = arith.addf %in, %in_44 : f32
      linalg.yield %95 : f32
    } -> tensor<1x16x128x128xf32>
    %51 = tensor.empty() : tensor<1x16x128xi64>
    %52 = linalg.fill ins(%c0_i64 : i64) outs(%51 : tensor<1x16x128xi64>) -> tensor<1x16x128xi64>
    %53 = tensor.empty() : tensor<1x16x128xf32>
    %54 = linalg.fill ins(%cst_0 : f32) outs(%53 : tensor<1x16x128xf32>) -> tensor<1x16x128xf32>
    %55:2 = linalg.generic {indexing_maps = [#map3, #map12, #map12], iterator_types = ["parallel", "parallel", "parallel", "reduction"]} ins(%50 : tensor<1x16x128x128xf32>) outs(%54, %52 : tensor<1x16x128xf32>, tensor<1x16x128xi64>) {
    ^bb0(%in: f32, %out: f32, %out_44: i64):
      %95 = linalg.index 3 : index
      %96 = arith.index_cast %95 : index to i64
      %97 = arith.maximumf %in, %out : f32
      %98 = arith.cmpf ogt, %in, %out : f32
      %99 = arith.select %98, %96, %out_44 : i64
      linalg.yield %97, %99 : f32, i64
    } -> (tensor<1x16x128xf32>, tensor<1x16x128xi64>)
    %expanded_28 = tensor.expand_shape %55#0 [[0], [1], [2, 3]] output_shape [1, 16, 128, 1] : tensor<1x16x128xf32> into tensor<1x16x128x1xf32>
    %56 = linalg.generic {indexing_maps = [#map3, #map13, #map3], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%50, %expanded_28 : tensor<1x16x128x128xf32>, tensor<1x16x128x1xf32>) outs(%49 : tensor<1x16x128x128xf32>) {
    ^bb0(%in: f32, %in_44: f32, %out: f32):
      %95 = arith.subf %in, %in_44 : f32
      linalg.yield %95 : f32
    } -> tensor<1x16x128x128xf32>
    %57 = linalg.generic {indexing_maps = [#map3, #map3], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%56 : tensor<1x16x128x128xf32>) outs(%49 : tensor<1x16x128x128xf32>) {
    ^bb0(%in: f32, %out: f32):
      %95 = math.exp %in : f32
      linalg.yield %95 : f32
    } -> tensor<1x16x128x128xf32>
    %58 = tensor.empty() : tensor<1x16x128x1xf32>
    %59 = linalg.fill ins(%cst : f32) outs(%58 : tensor<1x16x128x1xf32>) -> tensor<1x16x128x1xf32>
    %60 = linalg.generic {indexing_maps = [#map3, #map13], iterator_types = ["parallel", "parallel", "parallel", "reduction"]} ins(%57 : tensor<1x16x128x128xf32>) outs(%59 : tensor<1x16x128x1xf32>) {
    ^bb0(%in: f32, %out: f32):
      %95 = arith.addf %in, %out : f32
      linalg.yield %95 : f32
    } -> tensor<1x16x128x1xf32>
    %61 = linalg.generic {indexing_maps = [#map3, #map13, #map3], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%57, %60 : tensor<1x16x128x128xf32>, tensor<1x16x128x1xf32>) outs(%49 : tensor<1x16x128x128xf32>) {
    ^bb0(%in: f32, %in_44: f32, %out: f32):
      %95 = arith.divf %in, %in_44 : f32
      linalg.yield %95 : f32
    } -> tensor<1x16x128x128xf32>
    %62 = tensor.empty() : tensor<1x16x128x128xi1>
    %63 = linalg.generic {indexing_maps = [#map3, #map3], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%50 : tensor<1x16x128x128xf32>) outs(%62 : tensor<1x16x128x128xi1>) {
    ^bb0(%in: f32, %out: i1):
      %95 = arith.extf %in : f32 to f64
      %96 = arith.cmpf oeq, %95, %cst_6 : f64
      linalg.yield %96 : i1
    } -> tensor<1x16x128x128xi1>
    %64 = linalg.generic {indexing_maps = [#map3, #map3], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%63 : tensor<1x16x128x128xi1>) outs(%62 : tensor<1x16x128x128xi1>) {
    ^bb0(%in: i1, %out: i1):
      %95 = arith.cmpi eq, %in, %false : i1
      linalg.yield %95 : i1
    } -> tensor<1x16x128x128xi1>
    %65 = tensor.empty() : tensor<1x16x128x1xi1>
    %66 = linalg.fill ins(%false : i1) outs(%65 : tensor<1x16x128x1xi1>) -> tensor<1x16x128x1xi1>
    %67 = linalg.generic {indexing_maps = [#map3, #map13], iterator_types = ["parallel", "parallel", "parallel", "reduction"]} ins(%64 : tensor<1x16x128x128xi1>) outs(%66 : tensor<1x16x128x1xi1>) {
    ^bb0(%in: i1, %out: i1):
      %95 = arith.ori %in, %out : i1
      linalg.yield %95 : i1
    } -> tensor<1x16x128x1xi1>
    %68 = linalg.generic {indexing_maps = [#map3, #map3], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%67 : tensor<1x16x128x1xi1>) outs(%65 : tensor<1x16x128x1xi1>) {
    ^bb0(%in: i1, %out: i1):
      %95 = arith.cmpi eq, %in, %false : i1
      linalg.yield %95 : i1
    } -> tensor<1x16x128x1xi1>
    %69 = linalg.generic {indexing_maps = [#map13, #map3, #map3, #map3], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%68, %cst_2, %61 : tensor<1x16x128x1xi1>, tensor<1x16x128x128xf32>, tensor<1x16x128x128xf32>) outs(%49 : tensor<1x16x128x128xf32>) {
    ^bb0(%in: i1, %in_44: f32, %in_45: f32, %out: f32):
      %95 = arith.select %in, %in_44, %in_45 : f32
      linalg.yield %95 : f32
    } -> tensor<1x16x128x128xf32>
    %collapsed_29 = tensor.collapse_shape %69 [[0, 1], [2], [3]] : tensor<1x16x128x128xf32> into tensor<16x128x128xf32>
    %collapsed_30 = tensor.collapse_shape %43 [[0, 1, 2], [3], [4]] : tensor<1x4x4x128x64xf32> into tensor<16x128x64xf32>
    %70 = tensor.empty() : tensor<16x128x64xf32>
    %71 = linalg.fill ins(%cst : f32) outs(%70 : tensor<16x128x64xf32>) -> tensor<16x128x64xf32>
    %72 = linalg.batch_matmul ins(%collapsed_29, %collapsed_30 : tensor<16x128x128xf32>, tensor<16x128x64xf32>) outs(%71 : tensor<16x128x64xf32>) -> tensor<16x128x64xf32>
    %expanded_31 = tensor.expand_shape %72 [[0, 1], [2], [3]] output_shape [1, 16, 128, 64] : tensor<16x128x64xf32> into tensor<1x16x128x64xf32>
    %73 = tensor.empty() : tensor<1x128x16x64xf32>
    %transposed_32 = linalg.transpose ins(%expanded_31 : tensor<1x16x128x64xf32>) outs(%73 : tensor<1x128x16x64xf32>) permutation = [0, 2, 1, 3] 
    %transposed_33 = linalg.transpose ins(%arg7 : tensor<1024x1024xf32>) outs(%10 : tensor<1024x1024xf32>) permutation = [1, 0] 
    %collapsed_34 = tensor.collapse_shape %transposed_32 [[0, 1], [2, 3]] : tensor<1x128x16x64xf32> into tensor<128x1024xf32>
    %74 = linalg.matmul ins(%collapsed_34, %transposed_33 : tensor<128x1024xf32>, tensor<1024x1024xf32>) outs(%12 : tensor<128x1024xf32>) -> tensor<128x1024xf32>
    %expanded_35 = tensor.expand_shape %74 [[0, 1], [2]] output_shape [1, 128, 1024] : tensor<128x1024xf32> into tensor<1x128x1024xf32>
    %75 = linalg.generic {indexing_maps = [#map, #map, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%arg0, %expanded_35 : tensor<1x128x1024xf32>, tensor<1x128x1024xf32>) outs(%0 : tensor<1x128x1024xf32>) {
    ^bb0(%in: f32, %in_44: f32, %out: f32):
      %95 = arith.addf %in, %in_44 : f32
      linalg.yield %95 : f32
    } -> tensor<1x128x1024xf32>
    %76 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%75 : tensor<1x128x1024xf32>) outs(%0 : tensor<1x128x1024xf32>) {
    ^bb0(%in: f32, %out: f32):
      %95 = math.fpowi %in, %c2_i64 : f32, i64
      linalg.yield %95 : f32
    } -> tensor<1x128x1024xf32>
    %77 = linalg.generic {indexing_maps = [#map, #map1], iterator_types = ["parallel", "parallel", "reduction"]} ins(%76 : tensor<1x128x1024xf32>) outs(%3 : tensor<1x128x1xf32>) {
    ^bb0(%in: f32, %out: f32):
      %95 = arith.addf %in, %out : f32
      linalg.yield %95 : f32
    } -> tensor<1x128x1xf32>
    %78 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%77 : tensor<1x128x1xf32>) outs(%2 : tensor<1x128x1xf32>) {
    ^bb0(%in: f32, %out: f32):
      %95 = arith.divf %in, %cst_9 : f32
      linalg.yield %95 : f32
    } -> tensor<1x128x1xf32>
    %79 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%78 : tensor<1x128x1xf32>) outs(%2 : tensor<1x128x1xf32>) {
    ^bb0(%in: f32, %out: f32):
      %95 = arith.truncf %cst_8 : f64 to f32
      %96 = arith.addf %in, %95 : f32
      linalg.yield %96 : f32
    } -> tensor<1x128x1xf32>
    %80 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%79 : tensor<1x128x1xf32>) outs(%2 : tensor<1x128x1xf32>) {
    ^bb0(%in: f32, %out: f32):
      %95 = math.rsqrt %in : f32
      linalg.yield %95 : f32
    } -> tensor<1x128x1xf32>
    %81 = linalg.generic {indexing_maps = [#map, #map1, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%75, %80 : tensor<1x128x1024xf32>, tensor<1x128x1xf32>) outs(%0 : tensor<1x128x1024xf32>) {
    ^bb0(%in: f32, %in_44: f32, %out: f32):
      %95 = arith.mulf %in, %in_44 : f32
      linalg.yield %95 : f32
    } -> tensor<1x128x1024xf32>
    %82 = linalg.generic {indexing_maps = [#map, #map2, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%81, %arg8 : tensor<1x128x1024xf32>, tensor<1024xf32>) outs(%0 : tensor<1x128x1024xf32>) {
    ^bb0(%in: f32, %in_44: f32, %out: f32):
      %95 = arith.mulf %in, %in_44 : f32
      linalg.yield %95 : f32
    } -> tensor<1x128x1024xf32>
    %83 = tensor.empty() : tensor<1024x2816xf32>
    %transposed_36 = linalg.transpose ins(%arg9 : tensor<2816x1024xf32>) outs(%83 : tensor<1024x2816xf32>) permutation = [1, 0] 
    %collapsed_37 = tensor.collapse_shape %82 [[0, 1], [2]] : tensor<1x128x1024xf32> into tensor<128x1024xf32>
    %84 = tensor.empty() : tensor<128x2816xf32>
    %85 = linalg.fill ins(%cst : f32) outs(%84 : tensor<128x2816xf32>) -> tensor<128x2816xf32>
    %86 = linalg.matmul ins(%collapsed_37, %transposed_36 : tensor<128x1024xf32>, tensor<1024x2816xf32>) outs(%85 : tensor<128x2816xf32>) -> tensor<128x2816xf32>
    %expanded_38 = tensor.expand_shape %86 [[0, 1], [2]] output_shape [1, 128, 2816] : tensor<128x2816xf32> into tensor<1x128x2816xf32>
    %87 = tensor.empty() : tensor<1x128x2816xf32>
    %88 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%expanded_38 : tensor<1x128x2816xf32>) outs(%87 : tensor<1x128x2816xf32>) {
    ^bb0(%in: f32, %out: f32):
      %95 = arith.negf %in : f32
      %96 = math.exp %95 : f32
      %97 = arith.addf %96, %cst_1 : f32
      %98 = arith.divf %cst_1, %97 : f32
      linalg.yield %98 : f32
    } -> tensor<1x128x2816xf32>
    %89 = linalg.generic {indexing_maps = [#map, #map, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%expanded_38, %88 : tensor<1x128x2816xf32>, tensor<1x128x2816xf32>) outs(%87 : tensor<1x128x2816xf32>) {
    ^bb0(%in: f32, %in_44: f32, %out: f32):
      %95 = arith.mulf %in, %in_44 : f32
      linalg.yield %95 : f32
    } -> tensor<1x128x2816xf32>
    %transposed_39 = linalg.transpose ins(%arg10 : tensor<2816x1024xf32>) outs(%83 : tensor<1024x2816xf32>) permutation = [1, 0] 
    %90 = linalg.matmul ins(%collapsed_37, %transposed_39 : tensor<128x1024xf32>, tensor<1024x2816xf32>) outs(%85 : tensor<128x2816xf32>) -> tensor<128x2816xf32>
    %expanded_40 = tensor.expand_shape %90 [[0, 1], [2]] output_shape [1, 128, 2816] : tensor<128x2816xf32> into tensor<1x128x2816xf32>
    %91 = linalg.generic {indexing_maps = [#map, #map, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%89, %expanded_40 : tensor<1x128x2816xf32>, tensor<1x128x2816xf32>) outs(%87 : tensor<1x128x2816xf32>) {
    ^bb0(%in: f32, %in_44: f32, %out: f32):
      %95 = arith.mulf %in, %in_44 : f32
      linalg.yield %95 : f32
    } -> tensor<1x128x2816xf32>
    %92 = tensor.empty() : tensor<2816x1024xf32>
    %transposed_41 = linalg.transpose ins(%arg11 : tensor<1024x2816xf32>) outs(%92 : tensor<2816x1024xf32>) permutation = [1, 0] 
    %collapsed_42 = tensor.collapse_shape %91 [[0, 1], [2]] : tensor<1x128x2816xf32> into tensor<128x2816xf32>
    %93 = linalg.matmul ins(%collapsed_42, %transposed_41 : tensor<128x2816xf32>, tensor<2816x1024xf32>) outs(%12 : tensor<128x1024xf32>) -> tensor<128x1024xf32>
    %expanded_43 = tensor.expand_shape %93 [[0, 1], [2]] output_shape [1, 128, 1024] : tensor<128x1024xf32> into tensor<1x128x1024xf32>
    %94 = linalg.generic {indexing_maps = [#map, #map, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%75, %expanded_43 : tensor<1x128x1024xf32>, tensor<1x128x1024xf32>) outs(%0 : tensor<1x128x1024xf32>) {
    ^bb0(%in: f32, %in_44: f32, %out: f32):
      %95 = arith.addf %in, %in_44 : f32
      linalg.yield %95 : f32
    } -> tensor<1x128x1024xf32>
    return %94 : tensor<1x128x1024xf32>
  }
}
