// RUN: lamina-opt %s -allow-unregistered-dialect | FileCheck %s

// Aliases are numbered in the order of their definitions, where the parts come first.
// CHECK: #loc = loc("a")
// CHECK-NEXT: #loc1 = loc("c")
// CHECK-NEXT: #map = affine_map<(d0) -> (d0 + 2)>
// CHECK-NEXT: #loc2 = loc("b"(#loc))

// A named argument's attributes use the aliases that the file has, and add none.
// CHECK: (%arg0: i32 {my.alone = affine_map<(d0) -> (d0 + 1)>, my.shared = #map})
func.func @f(%x: i32 {my.alone = affine_map<(i) -> (i + 1)>, my.shared = affine_map<(i) -> (i + 2)>}) {
  // CHECK-NEXT: {first = #loc2, second = #loc1, third = #map}
  "my.op"() {first = loc("b"("a")), second = loc(fused["c", unknown, fused["c"]]), third = affine_map<(i) -> (i + 2)>} : () -> ()
  return
}
