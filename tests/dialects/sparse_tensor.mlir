// RUN: lamina-opt %s -mlir-print-op-generic | lamina-opt
// test_round_trip.py also holds the output to this very text.

#map = affine_map<(d0) -> (d0)>
#map1 = affine_map<(d0, d1) -> (d1, d0)>
#sparse = #sparse_tensor.encoding<{ map = (d0, d1) -> (d0 : dense, d1 floordiv 4 : dense, d1 mod 4 : structured[2, 4]) }>
#sparse1 = #sparse_tensor.encoding<{ map = [s0](d0, d1) -> (d0 * s0 : dense, d0 : dense, d1 : compressed) }>
#sparse2 = #sparse_tensor.encoding<{ map = (d0, d1) -> (d0 : compressed(nonunique, nonordered), d1 : singleton(nonordered)) }>
#sparse3 = #sparse_tensor.encoding<{ map = (d0, d1) -> (d0 : dense, d1 : compressed), posWidth = 32, crdWidth = 16 }>
#sparse4 = #sparse_tensor.encoding<{ map = (d0, d1) -> (d0 floordiv 2 : dense, d1 floordiv 3 : compressed, d0 mod 2 : dense, d1 mod 3 : dense) }>
#sparse5 = #sparse_tensor.encoding<{ map = (d0, d1, d2, d3) -> (d0 : dense, d1 : compressed, d2 : dense, d3 : dense) }>
#sparse6 = #sparse_tensor.encoding<{ map = (d0, d1) -> (d0 : compressed(nonunique), d1 : singleton) }>
#sparse7 = #sparse_tensor.encoding<{ map = (d0 : #sparse_tensor<slice(1, ?, 2)>, d1 : #sparse_tensor<slice(0, ?, 1)>) -> (d0 : dense, d1 : compressed) }>
#sparse8 = #sparse_tensor.encoding<{ map = (d0, d1, d2) -> (d0 : batch, d1 : loose_compressed(nonunique), d2 : singleton(soa)), explicitVal = 1.000000e+00 : f32, implicitVal = 0.000000e+00 : f32 }>
#sparse9 = #sparse_tensor.encoding<{ map = (d0, d1) -> (d0 : dense, d1 : compressed) }>
#sparse10 = #sparse_tensor.encoding<{ map = (d0 : #sparse_tensor<slice(1, ?, 2)>, d1 : #sparse_tensor<slice(0, ?, 1)>) -> (d0 : dense, d1 : compressed) }>
module {
  func.func private @encodings(tensor<4x8xf16, #sparse>, tensor<?x?xf32, #sparse1>)
  func.func @tensors(%arg0: !llvm.ptr, %arg1: tensor<4x6xf32, #sparse2>, %arg2: tensor<2xindex>, %arg3: tensor<3x2xindex>, %arg4: tensor<3xf32>) {
    %0 = sparse_tensor.new %arg0 : !llvm.ptr to tensor<4x6xf32, #sparse3>
    %1 = sparse_tensor.convert %0 : tensor<4x6xf32, #sparse3> to tensor<4x6xf32, #sparse4>
    %2 = sparse_tensor.reinterpret_map %1 : tensor<4x6xf32, #sparse4> to tensor<2x2x2x3xf32, #sparse5>
    %3 = sparse_tensor.assemble (%arg2, %arg3), %arg4 : (tensor<2xindex>, tensor<3x2xindex>), tensor<3xf32> to tensor<4x6xf32, #sparse6>
    %ret_levels:2, %ret_values, %lvl_lens:2, %val_len = sparse_tensor.disassemble %3 : tensor<4x6xf32, #sparse6> out_lvls(%arg2, %arg3 : tensor<2xindex>, tensor<3x2xindex>) out_vals(%arg4 : tensor<3xf32>) -> (tensor<2xindex>, tensor<3x2xindex>), tensor<3xf32>, (index, i32), tensor<i64>
    %4 = sparse_tensor.concatenate %0, %3 {dimension = 0 : index} : tensor<4x6xf32, #sparse3>, tensor<4x6xf32, #sparse6> to tensor<8x6xf32>
    %5 = sparse_tensor.reorder_coo  heap_sort %arg1 : tensor<4x6xf32, #sparse2> to tensor<4x6xf32, #sparse6>
    %6 = sparse_tensor.has_runtime_library
    sparse_tensor.out %0, %arg0 : tensor<4x6xf32, #sparse3>, !llvm.ptr
    sparse_tensor.print %0 : tensor<4x6xf32, #sparse3>
    return
  }
  func.func @queries(%arg0: tensor<4x6xf32, #sparse3>, %arg1: tensor<4x6xf32, #sparse6>, %arg2: tensor<?x6xf32, #sparse7>, %arg3: tensor<2x4x6xf32, #sparse8>, %arg4: index) {
    %0 = sparse_tensor.positions %arg0 {level = 1 : index} : tensor<4x6xf32, #sparse3> to memref<?xi32>
    %1 = sparse_tensor.coordinates %arg1 {level = 1 : index} : tensor<4x6xf32, #sparse6> to memref<?xindex, strided<[?], offset: ?>>
    %2 = sparse_tensor.coordinates_buffer %arg1 : tensor<4x6xf32, #sparse6> to memref<?xindex>
    %3 = sparse_tensor.values %arg3 : tensor<2x4x6xf32, #sparse8> to memref<2x?xf32>
    %4 = sparse_tensor.number_of_entries %arg0 : tensor<4x6xf32, #sparse3>
    %5 = sparse_tensor.slice.offset %arg2 at 0 : tensor<?x6xf32, #sparse7>
    %6 = sparse_tensor.slice.stride %arg2 at 1 : tensor<?x6xf32, #sparse7>
    %7 = sparse_tensor.lvl %arg0, %arg4 : tensor<4x6xf32, #sparse3>
    %8:4 = sparse_tensor.crd_translate  dim_to_lvl[%arg4, %arg4] as #sparse4 : index, index, index, index
    %9 = sparse_tensor.storage_specifier.init : !sparse_tensor.storage_specifier<#sparse9>
    %10 = sparse_tensor.storage_specifier.init with %9 : from !sparse_tensor.storage_specifier<#sparse9> to !sparse_tensor.storage_specifier<#sparse10>
    %11 = sparse_tensor.storage_specifier.set %10  dim_offset at 0 with %arg4 : !sparse_tensor.storage_specifier<#sparse10>
    %12 = sparse_tensor.storage_specifier.get %9  val_mem_sz : !sparse_tensor.storage_specifier<#sparse9>
    return
  }
  func.func @insertion(%arg0: tensor<4x6xf32, #sparse3>, %arg1: index, %arg2: f32) {
    %values, %filled, %added, %count = sparse_tensor.expand %arg0 : tensor<4x6xf32, #sparse3> to memref<?xf32>, memref<?xi1>, memref<?xindex>
    %0 = sparse_tensor.compress %values, %filled, %added, %count into %arg0[%arg1] : memref<?xf32>, memref<?xi1>, memref<?xindex>, tensor<4x6xf32, #sparse3>
    %1 = sparse_tensor.load %0 hasInserts : tensor<4x6xf32, #sparse3>
    %outBuffer, %newSize = sparse_tensor.push_back inbounds %arg1, %values, %arg2, %count : index, memref<?xf32>, f32, index
    sparse_tensor.sort  quick_sort %count, %added jointly %values {ny = 1 : index, perm_map = #map} : memref<?xindex> jointly memref<?xf32>
    return
  }
  func.func @regions(%arg0: tensor<4x6xf32, #sparse3>, %arg1: f32, %arg2: i1) {
    %0 = sparse_tensor.unary %arg1 : f32 to i1
     present = {
    ^bb0(%arg3: f32):
      sparse_tensor.yield %arg2 : i1
    }
     absent = {
    }
    %1 = sparse_tensor.binary %arg1, %arg2 : f32, i1 to f32
     overlap = {
    ^bb0(%arg3: f32, %arg4: i1):
      sparse_tensor.yield %arg3 : f32
    }
     left = identity
     right = {
    }
    %2 = sparse_tensor.reduce %arg1, %arg1, %arg1 : f32 {
    ^bb0(%arg3: f32, %arg4: f32):
      sparse_tensor.yield %arg4 : f32
    }
    %3 = sparse_tensor.select %arg1 : f32 {
    ^bb0(%arg3: f32):
      sparse_tensor.yield %arg2 : i1
    }
    %4 = sparse_tensor.foreach in %arg0 init(%arg1) {order = #map1} : tensor<4x6xf32, #sparse3>, f32 -> f32 do {
    ^bb0(%arg3: index, %arg4: index, %arg5: f32, %arg6: f32):
      sparse_tensor.yield %arg5 : f32
    }
    return
  }
  func.func @iteration(%arg0: tensor<4x6xf32, #sparse3>, %arg1: f32) {
    %0 = sparse_tensor.extract_iteration_space %arg0 lvls = 0 : tensor<4x6xf32, #sparse3> -> !sparse_tensor.iter_space<#sparse3, lvls = 0>
    %1 = sparse_tensor.extract_iteration_space %arg0 lvls = 0 to 2 : tensor<4x6xf32, #sparse3> -> !sparse_tensor.iter_space<#sparse3, lvls = 0 to 2>
    %2 = sparse_tensor.iterate %arg4 in %1 at(_, %arg3) iter_args(%arg2 = %arg1) : !sparse_tensor.iter_space<#sparse3, lvls = 0 to 2>  -> f32 {
      %4 = sparse_tensor.extract_value %arg0 at %arg4 : tensor<4x6xf32, #sparse3>, !sparse_tensor.iterator<#sparse3, lvls = 0 to 2>
      sparse_tensor.yield %4 : f32
    }
    sparse_tensor.iterate %arg2 in %0 : !sparse_tensor.iter_space<#sparse3, lvls = 0>  {
      %4 = sparse_tensor.extract_iteration_space %arg0 at %arg2 lvls = 1 : tensor<4x6xf32, #sparse3>, !sparse_tensor.iterator<#sparse3, lvls = 0> -> !sparse_tensor.iter_space<#sparse3, lvls = 1>
    }
    %3 = sparse_tensor.coiterate (%0, %0) at(%arg3) iter_args(%arg2 = %arg1) : (!sparse_tensor.iter_space<#sparse3, lvls = 0>, !sparse_tensor.iter_space<#sparse3, lvls = 0>) -> f32
    case %arg4, %arg5 {
      sparse_tensor.yield %arg2 : f32
    }
    case _, %arg4 {
      sparse_tensor.yield %arg1 : f32
    }
    return
  }
}
