// RUN: lamina-opt %s -test-vulkan-runner-pipeline | FileCheck %s

module attributes {gpu.container_module} {
  gpu.module @kernels {
    gpu.func @k() kernel
        attributes {spirv.entry_point_abi = #spirv.entry_point_abi<workgroup_size = [4, 1, 1]>} {
      gpu.return
    }
  }
  // CHECK: blocks in (%c1, %c1, %c1) threads in (%c4, %c1, %c1)
  func.func @main() {
    %c1 = arith.constant 1 : index
    gpu.launch_func @kernels::@k blocks in (%c1, %c1, %c1) threads in (%c1, %c1, %c1)
    return
  }
}
