// RUN: lamina upgrade %s | lamina-opt | FileCheck %s

!pair = type !llvm.ptr<struct<(i32, ptr<f32>)>>

// CHECK: llvm.func @printf(!llvm.ptr, ...)
llvm.func @printf(!llvm.ptr<i8>, ...) -> i32
// CHECK: llvm.func @walk(!llvm.ptr<3>, vector<4x!llvm.ptr>)
llvm.func @walk(!llvm.ptr<struct<"node", (ptr<struct<"node">>)>, 3>, !llvm.vec<4 x ptr<f32>>)

llvm.func @access(%pair: !pair, %text: !llvm.ptr<i8>, %f: !llvm.ptr<func<void (f32)>>) {
  %zero = llvm.mlir.constant(0 : i32) : i32
  %no = llvm.mlir.constant(false) : i1
  // CHECK: llvm.getelementptr %arg0[%0, 1] : (!llvm.ptr, i32) -> !llvm.ptr, !llvm.struct<(i32, ptr)>
  %field = llvm.getelementptr %pair[%zero, 1] : (!pair, i32) -> !llvm.ptr<ptr<f32>>
  // CHECK: llvm.load %{{.*}} : !llvm.ptr -> !llvm.ptr
  // CHECK: llvm.load %{{.*}} : !llvm.ptr -> f32
  // CHECK: llvm.store %{{.*}} : f32, !llvm.ptr
  %data = llvm.load %field : !llvm.ptr<ptr<f32>>
  %x = llvm.load %data : !llvm.ptr<f32>
  llvm.store %x, %data : !llvm.ptr<f32>
  // CHECK: llvm.call %arg2(%{{.*}}) : !llvm.ptr, (f32) -> ()
  llvm.call %f(%x) : (f32) -> ()
  // CHECK: vararg(!llvm.func<i32 (ptr, ...)>)
  %n = llvm.call @printf(%text, %zero) : (!llvm.ptr<i8>, i32) -> i32
  // CHECK: llvm.mlir.zero : !llvm.ptr
  %null = llvm.mlir.null : !llvm.ptr<i8>
  // CHECK: isVolatile = false
  "llvm.intr.memcpy"(%text, %null, %n, %no) : (!llvm.ptr<i8>, !llvm.ptr<i8>, i32, i1) -> ()
  // CHECK: llvm.extractvalue %{{.*}}[0] : !llvm.struct
  %whole = llvm.load %pair : !pair
  %first = llvm.extractvalue %whole[0 : i32] : !llvm.struct<(i32, ptr<f32>)>
  // CHECK: llvm.atomicrmw fadd %{{.*}} monotonic : !llvm.ptr, f32
  %old = llvm.atomicrmw fadd %data, %x monotonic : f32
  // CHECK: llvm.fadd
  %sum = "llvm.fadd"(%x, %old) {fastmathFlags = #llvm.fastmath<>} : (f32, f32) -> f32
  llvm.return
}
