// RUN: lamina run %s | FileCheck %s
// RUN: lamina run %s --sanitize | FileCheck %s
// RUN: lamina run %s --interpret | FileCheck %s

// The buffer's last use here is long before the task's.
func.func private @later(%n: index, %x: f32) -> !async.value<f32> {
  %c0 = arith.constant 0 : index
  %a = memref.alloc(%n) : memref<?xf32>
  linalg.fill ins(%x : f32) outs(%a : memref<?xf32>)
  %any = memref.cast %a : memref<?xf32> to memref<*xf32>
  %done, %first = async.execute -> !async.value<f32> {
    %t, %v = async.execute -> !async.value<f32> {
      %b = memref.cast %any : memref<*xf32> to memref<?xf32>
      %y = memref.load %b[%c0] : memref<?xf32>
      async.yield %y : f32
    }
    %y = async.await %v : !async.value<f32>
    async.yield %y : f32
  }
  return %first : !async.value<f32>
}

// The buffer outlives the value that it came in.
func.func private @made(%x: f32) -> memref<f32> {
  %t, %v = async.execute -> !async.value<memref<f32>> {
    %a = memref.alloc() : memref<f32>
    memref.store %x, %a[] : memref<f32>
    async.yield %a : memref<f32>
  }
  %a = async.await %v : !async.value<memref<f32>>
  return %a : memref<f32>
}

func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c9 = arith.constant 9 : index
  %one = arith.constant 1.0 : f32
  %two = arith.constant 2.0 : f32
  %v = call @later(%c9, %one) : (index, f32) -> !async.value<f32>
  %w = call @later(%c9, %two) : (index, f32) -> !async.value<f32>
  %x = async.await %v : !async.value<f32>
  // CHECK: 1
  vector.print %x : f32
  %made = call @made(%two) : (f32) -> memref<f32>
  %y = memref.load %made[] : memref<f32>
  // CHECK-NEXT: 2
  vector.print %y : f32

  // Each task makes a buffer from the one before, and nothing awaits any but the last.
  %t0, %v0 = async.execute -> !async.value<memref<f32>> {
    async.yield %made : memref<f32>
  }
  %last = scf.for %i = %c0 to %c9 step %c1 iter_args(%old = %v0) -> !async.value<memref<f32>> {
    %t, %new = async.execute (%old as %from: !async.value<memref<f32>>) -> !async.value<memref<f32>> {
      %to = memref.alloc() : memref<f32>
      %p = memref.load %from[] : memref<f32>
      %q = arith.addf %p, %p : f32
      memref.store %q, %to[] : memref<f32>
      async.yield %to : memref<f32>
    }
    scf.yield %new : !async.value<memref<f32>>
  }
  %end = async.await %last : !async.value<memref<f32>>
  %z = memref.load %end[] : memref<f32>
  // CHECK-NEXT: 1024
  vector.print %z : f32

  // A write in place after the task starts must not show in it.
  %empty = tensor.empty(%c9) : tensor<?xf32>
  %ones = linalg.fill ins(%one : f32) outs(%empty : tensor<?xf32>) -> tensor<?xf32>
  %t1, %doubled = async.execute -> !async.value<tensor<?xf32>> {
    %sum = arith.addf %ones, %ones : tensor<?xf32>
    async.yield %sum : tensor<?xf32>
  }
  %changed = tensor.insert %z into %ones[%c0] : tensor<?xf32>
  %result = async.await %doubled : !async.value<tensor<?xf32>>
  %r = tensor.extract %result[%c0] : tensor<?xf32>
  %s = tensor.extract %changed[%c0] : tensor<?xf32>
  // CHECK-NEXT: 2
  // CHECK-NEXT: 1024
  vector.print %r : f32
  vector.print %s : f32
  return
}
