// RUN: lamina-opt %s | lamina-opt -mlir-print-op-generic | lamina-opt | FileCheck %s
// RUN: lamina-opt %s -canonicalize | FileCheck %s --check-prefix=CANON

// CHECK: func.func private @external(i32 {my.flag}) -> (i32 {my.note = "n"})
func.func private @external(i32 {my.flag}) -> (i32 {my.note = "n"})

// CHECK-LABEL: func.func @calls(%arg0: i32) -> i32 attributes {no_inline} {
// CHECK-NEXT: %f = constant @external : (i32) -> i32
// CHECK-NEXT: %0 = call_indirect %f(%arg0) : (i32) -> i32
// CHECK-NEXT: return %0 : i32
// CANON-LABEL: func.func @calls
// CANON-NEXT: %0 = call @external(%arg0) : (i32) -> i32
func.func @calls(%x: i32) -> i32 attributes {no_inline} {
  %g = func.constant @external : (i32) -> i32
  %y = func.call_indirect %g(%x) : (i32) -> i32
  func.return %y : i32
}

// CHECK: %0 = call @calls(%arg0) : (i32) -> i32
func.func @calls_by_name(%x: i32) -> i32 {
  %y = func.call @calls(%x) : (i32) -> i32
  func.return %y : i32
}
