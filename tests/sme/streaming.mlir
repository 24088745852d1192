// RUN: lamina-opt %s -enable-arm-streaming | FileCheck %s --check-prefix=ALL
// RUN: lamina-opt %s -enable-arm-streaming="streaming-mode=streaming-locally za-mode=inout-za if-required-by-ops" | FileCheck %s --check-prefix=TILES
// RUN: lamina-opt %s -enable-arm-streaming="streaming-mode=streaming-compatible if-scalable-and-supported" | FileCheck %s --check-prefix=SCALABLE
// RUN: not lamina-opt %s -enable-arm-streaming="if-required-by-ops if-scalable-and-supported" 2>&1 | FileCheck %s --check-prefix=BOTH
// RUN: lamina-opt %s -enable-arm-streaming -test-lower-to-llvm | FileCheck %s --check-prefix=LANES
// BOTH: exclude each other

// ALL: @plain() attributes {arm_streaming}
// TILES: @plain() {
// SCALABLE: @plain() {
func.func @plain() { return }

// ALL: @ignored() attributes {enable_arm_streaming_ignore}
func.func @ignored() attributes {enable_arm_streaming_ignore} { return }

// TILES: @tile() attributes {arm_inout_za, arm_locally_streaming}
// SCALABLE: @tile() attributes {arm_streaming_compatible}
func.func @tile() {
  %0 = arm_sme.zero : vector<[4]x[4]xf32>
  return
}

// Streaming mode has no gathers and no ordered sums.
// SCALABLE: @gather({{.*}}) -> f32 {
// LANES-LABEL: @gather
// LANES-NOT: llvm.intr.masked.gather
// LANES: llvm.load {{.*}} -> f32
// LANES: llvm.fadd {{.*}} : f32
func.func @gather(%m: memref<?xf32>, %i: index, %at: vector<[4]xi32>, %mask: vector<[4]xi1>, %idle: vector<[4]xf32>) -> f32 {
  %0 = vector.gather %m[%i] [%at], %mask, %idle : memref<?xf32>, vector<[4]xi32>, vector<[4]xi1>, vector<[4]xf32> into vector<[4]xf32>
  %1 = vector.reduction <add>, %0 : vector<[4]xf32> into f32
  return %1 : f32
}
