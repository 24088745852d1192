// RUN: lamina-opt %s -gpu-launch-sink-index-computations -gpu-kernel-outlining | FileCheck %s
// RUN: lamina-opt %s -gpu-kernel-outlining -gpu-async-region | FileCheck %s --check-prefix=ASYNC
// RUN: lamina-opt %s -gpu-lower-to-nvvm-pipeline="cubin-chip=sm_80 opt-level=3" | FileCheck %s --check-prefix=TARGET
// RUN: lamina-opt %s -gpu-kernel-outlining -convert-gpu-to-nvvm -nvvm-attach-target=chip=sm_80 -gpu-to-llvm -gpu-module-to-binary | lamina-runner -entry-point-result=void -gpu host | FileCheck %s --check-prefix=OUT
// RUN: lamina-opt %s -gpu-kernel-outlining -nvvm-attach-target=chip=sm_80 -gpu-module-to-binary | FileCheck %s --check-prefix=BINARY
// RUN: lamina-opt %s -test-vulkan-runner-pipeline | lamina-runner -entry-point-result=void -gpu host -shared-libs=libmlir_vulkan_runtime.so | FileCheck %s --check-prefixes=TIMES,OUT
// RUN: lamina-opt %s -buffer-deallocation-pipeline | FileCheck %s --check-prefix=FREE

// CHECK: module attributes {gpu.container_module}
// CHECK: gpu.launch_func @main_kernel::@main_kernel {{.*}} args(%memref : memref<3xindex>)
// CHECK: gpu.func @main_kernel(%arg0: memref<3xindex>) kernel attributes {known_block_size = array<i32: 3, 1, 1>
// CHECK: arith.constant 3
// CHECK: func.call @square
// CHECK: func.func private @square

// ASYNC: %[[START:.*]] = gpu.wait async
// ASYNC: %asyncToken = gpu.alloc async [%[[START]]]
// ASYNC: %[[LAUNCHED:.*]] = gpu.launch_func async [%asyncToken]
// ASYNC: %[[COPIED:.*]] = gpu.memcpy async [%[[LAUNCHED]]]
// ASYNC: gpu.wait [%[[COPIED]]]
// ASYNC-NEXT: vector.load

// FREE: gpu.memcpy
// FREE-NEXT: gpu.dealloc %memref

// TARGET: gpu.module @main_kernel [#nvvm.target<O = 3, chip = "sm_80", features = "+ptx60">]
// BINARY: gpu.binary @main_kernel {{.*}}.target sm_80{{.*}}.visible .entry main_kernel(
// TIMES: Compute shader execution time
// OUT: ( 3, 4, 7 )

func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  %device = gpu.alloc () : memref<3xindex>
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
             threads(%x, %y, %z) in (%sx = %c3, %sy = %c1, %sz = %c1) {
    %square = func.call @square(%x) : (index) -> index
    %sum = arith.addi %square, %c3 : index
    memref.store %sum, %device[%x] : memref<3xindex>
    gpu.terminator
  }
  %host = memref.get_global @host : memref<3xindex>
  gpu.memcpy %host, %device : memref<3xindex>, memref<3xindex>
  %all = vector.load %host[%c0] : memref<3xindex>, vector<3xindex>
  vector.print %all : vector<3xindex>
  return
}

func.func private @square(%x: index) -> index {
  %square = arith.muli %x, %x : index
  return %square : index
}

memref.global "private" @host : memref<3xindex> = uninitialized
