// RUN: lamina-opt %s -convert-linalg-to-loops | FileCheck %s --check-prefix=FOR
// RUN: lamina-opt %s -convert-linalg-to-parallel-loops | FileCheck %s --check-prefix=PARALLEL
// RUN: lamina-opt %s -convert-linalg-to-affine-loops | FileCheck %s --check-prefix=AFFINE
// RUN: lamina-opt %s -linalg-generalize-named-ops | FileCheck %s --check-prefix=GENERIC
// RUN: lamina-opt %s -convert-strided-copies-to-loops | FileCheck %s --check-prefix=COPY

// FOR-LABEL: @product
// FOR: scf.for %[[I:\w+]] =
// FOR-NEXT: scf.for %[[J:\w+]] =
// FOR-NEXT: scf.for %[[K:\w+]] =
// FOR-NEXT: memref.load %arg0[%[[I]], %[[K]]]
// FOR-NEXT: memref.load %arg1[%[[K]], %[[J]]]
// FOR: memref.store %{{\w+}}, %arg2[%[[I]], %[[J]]]
// PARALLEL: scf.parallel (%[[I:\w+]], %[[J:\w+]]) =
// PARALLEL-NEXT: scf.for %[[K:\w+]] =
// PARALLEL-NEXT: memref.load %arg0[%[[I]], %[[K]]]
// AFFINE: affine.for %[[I:\w+]] = 0 to %dim {
// AFFINE-NEXT: affine.for %[[J:\w+]] = 0 to 3 {
// AFFINE-NEXT: affine.for %[[K:\w+]] = 0 to 4 {
// AFFINE-NEXT: affine.load %arg0[%[[I]], %[[K]]]
// AFFINE: affine.store %{{\w+}}, %arg2[%[[I]], %[[J]]]
// GENERIC: linalg.generic {{.*}} iterator_types = ["parallel", "parallel", "reduction"]
// GENERIC: arith.mulf
func.func @product(%a: memref<?x4xf32>, %b: memref<4x3xf32>, %c: memref<?x3xf32>) {
  linalg.matmul ins(%a, %b : memref<?x4xf32>, memref<4x3xf32>) outs(%c : memref<?x3xf32>)
  return
}

// FOR-LABEL: @positions
// FOR: scf.for %[[P:\w+]] =
// FOR-NEXT: memref.store %[[P]], %arg0[%[[P]]]
func.func @positions(%out: memref<8xindex>) {
  linalg.generic {indexing_maps = [affine_map<(i) -> (i)>], iterator_types = ["parallel"]} outs(%out : memref<8xindex>) {
  ^bb0(%old: index):
    %i = linalg.index 0 : index
    linalg.yield %i : index
  }
  return
}

// FOR-LABEL: @no_loops
// FOR-NEXT: memref.store %arg0, %arg1[]
// FOR-NEXT: linalg.fill
func.func @no_loops(%x: f32, %m: memref<f32>, %t: tensor<2xf32>) -> tensor<2xf32> {
  linalg.fill ins(%x : f32) outs(%m : memref<f32>)
  %r = linalg.fill ins(%x : f32) outs(%t : tensor<2xf32>) -> tensor<2xf32>
  return %r : tensor<2xf32>
}

// COPY-LABEL: @copies
// COPY-NEXT: memref.copy %arg1, %arg2
// COPY: scf.for
// COPY-NEXT: memref.load %arg0
// COPY-NEXT: memref.store
func.func @copies(%apart: memref<4xf32, strided<[2]>>, %a: memref<4xf32>, %b: memref<4xf32>) {
  memref.copy %a, %b : memref<4xf32> to memref<4xf32>
  memref.copy %apart, %a : memref<4xf32, strided<[2]>> to memref<4xf32>
  return
}
