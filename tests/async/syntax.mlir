// RUN: lamina-opt %s -mlir-print-op-generic | lamina-opt | FileCheck %s

// CHECK: async.func private @d(%arg0: f32) -> (!async.token, !async.value<f32>)
// CHECK: %token, %bodyResults:2 = async.execute [%arg0] (%arg1 as %arg3: !async.value<f32>) -> (!async.value<f32>, !async.value<f32>) attributes {a} {
// CHECK: async.await %arg1 : !async.value<f32> {a}
// CHECK: async.runtime.load %{{.*}} : <f32>
// CHECK: async.coro.suspend
module {
  async.func private @d(%arg0: f32) -> (!async.token, !async.value<f32>) {
    return %arg0 : f32
  }
  func.func @f(%arg0: !async.token, %arg1: !async.value<f32>, %arg2: index) {
    %token, %bodyResults:2 = async.execute [%arg0] (%arg1 as %arg3: !async.value<f32>) -> (!async.value<f32>, !async.value<f32>) attributes {a} {
      async.yield %arg3, %arg3 : f32, f32
    }
    %token_0, %bodyResults_1 = async.execute -> !async.value<index> {
      async.yield %arg2 : index
    }
    %token_2 = async.execute {
      async.yield
    }
    %0 = async.create_group %arg2 : !async.group
    %1 = async.add_to_group %arg1, %0 : !async.value<f32>
    async.await_all %0
    %2 = async.await %arg1 : !async.value<f32> {a}
    async.await %arg0 : !async.token
    %3:2 = async.call @d(%2) : (f32) -> (!async.token, !async.value<f32>)
    %4 = async.runtime.create : !async.value<f32>
    async.runtime.store %2, %4 : <f32>
    %5 = async.runtime.load %4 : <f32>
    %6 = async.runtime.create_group %arg2 : !async.group
    %7 = async.runtime.add_to_group %4, %6 : !async.value<f32>
    async.runtime.set_available %4 : !async.value<f32>
    async.runtime.set_error %4 : !async.value<f32>
    async.runtime.await %6 : !async.group
    %8 = async.runtime.is_error %6 : !async.group
    async.runtime.add_ref %4 {count = 1 : i64} : !async.value<f32>
    async.runtime.drop_ref %4 {count = 1 : i64} : !async.value<f32>
    %9 = async.runtime.num_worker_threads : index
    %10 = async.coro.id
    %11 = async.coro.begin %10
    %12 = async.coro.save %11
    async.runtime.resume %11
    async.runtime.await_and_resume %arg0, %11 : !async.token
    async.coro.suspend %12, ^bb1, ^bb1, ^bb1
  ^bb1:  // 3 preds: ^bb0, ^bb0, ^bb0
    async.coro.free %10, %11
    async.coro.end %11
    return
  }
}

