// RUN: lamina-opt %s -allow-unregistered-dialect -symbol-dce | FileCheck %s

// CHECK-NOT: dead
// CHECK: @table :
// CHECK-NOT: dead
// CHECK: private @helper
// CHECK-NOT: dead
// CHECK: module @inner
// CHECK-NOT: dead
// CHECK: nested @reached
// CHECK-NOT: dead

memref.global "private" @dead_table : memref<i32> = dense<1>
memref.global "private" @table : memref<i32> = dense<2>
func.func private @dead_declaration()
func.func private @dead_cycle() {
  %m = memref.get_global @dead_table : memref<i32>
  call @dead_cycle() : () -> ()
  return
}
func.func private @helper() {
  %m = memref.get_global @table : memref<i32>
  return
}
module @inner {
  func.func private @dead_callee()
  func.func nested @dead_caller() {
    call @dead_callee() : () -> ()
    return
  }
  func.func nested @reached()
}
func.func @entry() {
  call @helper() : () -> ()
  "other.launch"() {targets = [@inner::@reached]} : () -> ()
  return
}
