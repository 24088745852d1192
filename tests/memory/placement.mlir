// RUN: lamina-opt %s -buffer-loop-hoisting | FileCheck %s --check-prefix=LOOP
// RUN: lamina-opt %s -buffer-hoisting | FileCheck %s --check-prefix=BRANCH
// RUN: lamina-opt %s -promote-buffers-to-stack | FileCheck %s --check-prefix=STACK
// RUN: lamina-opt %s -buffer-results-to-out-params=hoist-static-allocs | FileCheck %s --check-prefix=OUT
// RUN: lamina-opt %s -buffer-arena | FileCheck %s --check-prefix=ARENA
// RUN: lamina-opt %s -expand-realloc | FileCheck %s --check-prefix=REALLOC
// RUN: lamina-opt %s -buffer-deallocation-simplification | FileCheck %s --check-prefix=SIMPLE
// RUN: lamina-opt %s -convert-bufferization-to-memref | FileCheck %s --check-prefix=LOWER
// RUN: lamina-opt %s -forward-stores-across-trips | FileCheck %s --check-prefix=FORWARD

// LOOP-LABEL: func @scratch_and_carried
// LOOP-NEXT:  memref.alloc() : memref<2xf32>
// LOOP-NEXT:  scf.for
// LOOP-NEXT:    memref.alloc() : memref<4xf32>
func.func @scratch_and_carried(%n: index, %first: memref<4xf32>, %x: f32) {
  %r = scf.for %i = %n to %n step %n iter_args(%old = %first) -> memref<4xf32> {
    %scratch = memref.alloc() : memref<2xf32>
    %new = memref.alloc() : memref<4xf32>
    memref.store %x, %scratch[%i] : memref<2xf32>
    scf.yield %new : memref<4xf32>
  }
  return
}

// BRANCH-LABEL: func @merged
// BRANCH-NEXT:  memref.alloc
// BRANCH-NEXT:  cf.cond_br
func.func @merged(%c: i1, %given: memref<4xf32>) {
  cf.cond_br %c, ^make, ^join(%given : memref<4xf32>)
^make:
  %a = memref.alloc() : memref<4xf32>
  cf.br ^join(%a : memref<4xf32>)
^join(%r: memref<4xf32>):
  return
}

// STACK-LABEL: func private @small_large_and_returned
// STACK-NEXT:  memref.alloca() : memref<256xf32>
// STACK-NEXT:  memref.alloc() : memref<257xf32>
// STACK-NEXT:  memref.alloc() : memref<4xf32>
// OUT-LABEL:   func private @small_large_and_returned(%arg0: f32, %arg1: memref<4xf32>) {
// OUT:         linalg.fill {{.*}} outs(%arg1
// OUT-NEXT:    return
func.func private @small_large_and_returned(%x: f32) -> memref<4xf32> {
  %small = memref.alloc() : memref<256xf32>
  %large = memref.alloc() : memref<257xf32>
  %returned = memref.alloc() : memref<4xf32>
  linalg.fill ins(%x : f32) outs(%returned : memref<4xf32>)
  return %returned : memref<4xf32>
}

// OUT-LABEL: func @caller(%arg0: f32) -> memref<4xf32>
// OUT-NEXT:  %[[A:.*]] = memref.alloc
// OUT-NEXT:  call @small_large_and_returned(%arg0, %[[A]])
// OUT-NEXT:  return %[[A]]
func.func @caller(%x: f32) -> memref<4xf32> {
  %r = call @small_large_and_returned(%x) : (f32) -> memref<4xf32>
  return %r : memref<4xf32>
}

// Three buffers, of which two live at once.
// ARENA-LABEL: func @chain
// ARENA-NEXT:  %[[ARENA:.*]] = memref.alloc() {alignment = 64 : i64} : memref<512xi8>
// ARENA-NOT:   memref.alloc
// ARENA:       memref.dealloc %[[ARENA]]
// ARENA-NEXT:  return
func.func @chain(%in: memref<64xf32>) {
  %a = memref.alloc() : memref<64xf32>
  %b = memref.alloc() : memref<64xf32>
  %c = memref.alloc() : memref<64xf32>
  memref.copy %in, %a : memref<64xf32> to memref<64xf32>
  memref.copy %a, %b : memref<64xf32> to memref<64xf32>
  memref.dealloc %a : memref<64xf32>
  memref.copy %b, %c : memref<64xf32> to memref<64xf32>
  memref.dealloc %b : memref<64xf32>
  memref.dealloc %c : memref<64xf32>
  return
}

// REALLOC-LABEL: func @resize
// REALLOC:       scf.if
// REALLOC-NEXT:    memref.alloc
// REALLOC:         memref.copy
// REALLOC-NEXT:    memref.dealloc %arg0
// REALLOC:       } else {
// REALLOC-NEXT:    memref.reinterpret_cast %arg0
func.func @resize(%a: memref<?xf32>, %n: index) -> memref<?xf32> {
  %r = memref.realloc %a(%n) : memref<?xf32> to memref<?xf32>
  return %r : memref<?xf32>
}

// SIMPLE-LABEL: func @conditional_frees
// SIMPLE:       %[[A:.*]] = memref.alloc
// SIMPLE:       bufferization.dealloc (%[[A]] : memref<4xf32>) if (%arg0)
// SIMPLE-NOT:   retain
// SIMPLE:       return %arg1
// LOWER-LABEL:  func @conditional_frees
// LOWER-NOT:    extract_aligned_pointer
// LOWER:        scf.if %arg0 {
// LOWER-NEXT:     memref.dealloc
// LOWER-NEXT:   }
// LOWER-NEXT:   return %arg1
func.func @conditional_frees(%c: i1, %d: i1) -> i1 {
  %a = memref.alloc() : memref<4xf32>
  %b = memref.alloc() : memref<4xf32>
  %owned = bufferization.dealloc (%a, %b : memref<4xf32>, memref<4xf32>) if (%c, %d) retain (%b : memref<4xf32>)
  return %owned : i1
}

// LOWER-LABEL: func @clone_with_gaps
// LOWER-NEXT:  memref.alloc() : memref<4xf32>
// LOWER-NEXT:  memref.reinterpret_cast {{.*}} offset: [1], sizes: [2], strides: [2]
// LOWER-NEXT:  memref.copy
func.func @clone_with_gaps(%a: memref<2xf32, strided<[2], offset: 1>>) {
  %r = bufferization.clone %a : memref<2xf32, strided<[2], offset: 1>> to memref<2xf32, strided<[2], offset: 1>>
  return
}

// FORWARD-LABEL: func @total
// FORWARD:       scf.if
// FORWARD-NEXT:    memref.load %arg1[]
// FORWARD-NEXT:    scf.for {{.*}} iter_args
// FORWARD-NEXT:      memref.load %arg0
// FORWARD-NEXT:      %[[SUM:.*]] = arith.addf
// FORWARD-NEXT:      memref.store %[[SUM]], %arg1[]
// FORWARD-NEXT:      scf.yield %[[SUM]]
func.func @total(%terms: memref<?xf32>, %sum: memref<f32>, %from: index, %to: index, %by: index) {
  scf.for %i = %from to %to step %by {
    %old = memref.load %sum[] : memref<f32>
    %term = memref.load %terms[%i] : memref<?xf32>
    %new = arith.addf %old, %term : f32
    memref.store %new, %sum[] : memref<f32>
  }
  return
}
