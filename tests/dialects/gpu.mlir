// RUN: lamina-opt %s -mlir-print-op-generic | lamina-opt
// test_round_trip.py also holds the output to this very text.

module attributes {gpu.container_module, spirv.target_env = #spirv.target_env<#spirv.vce<v1.0, [Shader, Int8], [SPV_KHR_storage_buffer_storage_class]>, api=Vulkan, NVIDIA:DiscreteGPU, #spirv.resource_limits<max_compute_workgroup_size = [1024, 1024, 64], subgroup_size = 64>>} {
  gpu.module @empty<#gpu.select_object<1 : i64>> [#nvvm.target, #nvvm.target<O = 3, chip = "sm_90", features = "+ptx80", flags = {fast}>, #spirv.target_env<#spirv.vce<v1.3, [], []>, #spirv.resource_limits<>>] attributes {a.b} {
  }
  gpu.binary @bin  [#gpu.object<#nvvm.target, "abc">, #gpu.object<#nvvm.target, properties = {O = 2 : i32}, assembly = "ptx">, #gpu.object<#nvvm.target, bin = "x">]
  gpu.binary @bin2 <#gpu.select_object<#nvvm.target>> [#gpu.object<#nvvm.target, offload = "abc">]
  gpu.module @kernels {
    gpu.func @helper(%arg0: f32) -> f32 {
      gpu.return %arg0 : f32
    }
    gpu.func @k(%arg0: f32, %arg1: memref<?xf32, #spirv.storage_class<StorageBuffer>> {spirv.interface_var_abi = #spirv.interface_var_abi<(0, 1)>}) workgroup(%arg2 : memref<32xf32, #gpu.address_space<workgroup>> {llvm.align = 16 : i64}, %arg3 : memref<1xi8, 3>) private(%arg4 : memref<1xf32, #gpu.address_space<private>>) kernel attributes {known_block_size = array<i32: 1, 2, 3>, spirv.entry_point_abi = #spirv.entry_point_abi<workgroup_size = [1, 2, 3], subgroup_size = 32>} {
      %thread_id_x = gpu.thread_id  x
      %block_id_y = gpu.block_id  y upper_bound 8
      %block_dim_z = gpu.block_dim  z
      %grid_dim_x = gpu.grid_dim  x
      %global_id_x = gpu.global_id  x
      %cluster_id_x = gpu.cluster_id  x
      %cluster_dim_x = gpu.cluster_dim  x
      %cluster_block_id_x = gpu.cluster_block_id  x
      %cluster_dim_blocks_x = gpu.cluster_dim_blocks  x
      %0 = gpu.lane_id upper_bound 32
      %1 = gpu.subgroup_id : index
      %2 = gpu.num_subgroups upper_bound 4 : index
      %3 = gpu.subgroup_size : index
      %4 = gpu.dynamic_shared_memory : memref<?xi8, #gpu.address_space<workgroup>>
      %c1_i32 = arith.constant 1 : i32
      %5 = gpu.all_reduce  add %arg0 uniform {
      } : (f32) -> f32
      %6 = gpu.all_reduce  %arg0 {
      ^bb0(%arg5: f32, %arg6: f32):
        %12 = arith.addf %arg5, %arg6 : f32
        gpu.yield %12 : f32
      } : (f32) -> f32
      %7 = gpu.subgroup_reduce  mul %arg0 : (f32) -> f32
      %8 = gpu.subgroup_reduce  maxsi %c1_i32 uniform cluster(size = 4, stride = 2) : (i32) -> i32
      %9 = gpu.subgroup_reduce  add %c1_i32 cluster(size = 4) : (i32) -> i32
      %shuffleResult, %valid = gpu.shuffle  xor %arg0, %c1_i32, %c1_i32 : f32
      %rotateResult, %valid_0 = gpu.rotate %arg0, 1, 16 : f32
      %10 = gpu.subgroup_broadcast %arg0,  first_active_lane : f32
      %11 = gpu.subgroup_broadcast %arg0,  specific_lane %c1_i32 : f32
      gpu.barrier
      gpu.printf "hi\0A"
      gpu.printf "%d %f\0A", %c1_i32, %arg0 : i32, f32
      gpu.return
    }
    gpu.func @none() kernel {
      gpu.return
    }
  }
  func.func @main(%arg0: index, %arg1: f32, %arg2: memref<?xf32, #spirv.storage_class<StorageBuffer>>, %arg3: memref<*xf32>, %arg4: i32, %arg5: memref<?xf32>) {
    gpu.set_default_device %arg4
    gpu.host_register %arg3 : memref<*xf32>
    gpu.host_unregister %arg3 : memref<*xf32>
    %0 = gpu.wait async
    %memref = gpu.alloc  (%arg0) : memref<?xf32>
    %memref_0 = gpu.alloc  host_shared () : memref<4xf32>
    %memref_1, %asyncToken = gpu.alloc async [%0] (%arg0)[%arg0] : memref<?xf32, strided<[1], offset: ?>>
    gpu.memcpy  %memref, %arg5 : memref<?xf32>, memref<?xf32>
    %1 = gpu.memcpy async [%0, %asyncToken] %arg5, %memref : memref<?xf32>, memref<?xf32>
    gpu.memset [%0] %memref, %arg1 : memref<?xf32>, f32
    gpu.launch_func  @kernels::@k blocks in (%arg0, %arg0, %arg0) threads in (%arg0, %arg0, %arg0)  args(%arg1 : f32, %arg2 : memref<?xf32, #spirv.storage_class<StorageBuffer>>)
    %2 = gpu.launch_func async [%1] @kernels::@none clusters in (%arg4, %arg4, %arg4) blocks in (%arg4, %arg4, %arg4) threads in (%arg4, %arg4, %arg4) : i32 dynamic_shared_memory_size %arg4 
    gpu.launch_func <%arg4 : i32> @bin::@any blocks in (%arg0, %arg0, %arg0) threads in (%arg0, %arg0, %arg0)  
    gpu.launch blocks(%arg6, %arg7, %arg8) in (%arg12 = %arg0, %arg13 = %arg0, %arg14 = %arg0) threads(%arg9, %arg10, %arg11) in (%arg15 = %arg0, %arg16 = %arg0, %arg17 = %arg0) {
      memref.store %arg1, %memref[%arg9] : memref<?xf32>
      gpu.terminator
    }
    %3 = gpu.launch async [%2] clusters(%arg18, %arg19, %arg20) in (%arg21 = %arg0, %arg22 = %arg0, %arg23 = %arg0) blocks(%arg6, %arg7, %arg8) in (%arg12 = %arg0, %arg13 = %arg0, %arg14 = %arg0) threads(%arg9, %arg10, %arg11) in (%arg15 = %arg0, %arg16 = %arg0, %arg17 = %arg0) dynamic_shared_memory_size %arg4 module(@mod) function(@fn) workgroup(%arg24 : memref<4xf32, #gpu.address_space<workgroup>>) private(%arg25 : memref<4xf32, #gpu.address_space<private>>) {
      memref.store %arg1, %arg24[%arg18] : memref<4xf32, #gpu.address_space<workgroup>>
      memref.store %arg1, %arg25[%arg21] : memref<4xf32, #gpu.address_space<private>>
      gpu.terminator
    } {some.attr}
    gpu.wait [%3]
    gpu.wait 
    %4 = gpu.dealloc async [%3] %memref_1 : memref<?xf32, strided<[1], offset: ?>>
    gpu.dealloc  %memref : memref<?xf32>
    scf.forall (%arg6, %arg7) in (2, 2) {
    } {mapping = [#gpu.thread<y>, #gpu.thread<x>]}
    scf.forall (%arg6) in (2) {
    } {a = [#gpu.warp<x>, #gpu.warpgroup<y>, #gpu.lane<linear_dim_1>, #gpu.memory_space<workgroup>, #gpu.loop_dim_map<processor = block_x, map = (d0) -> (d0), bound = (d0) -> (d0)>], mapping = [#gpu.block<linear_dim_0>]}
    return
  }
}

