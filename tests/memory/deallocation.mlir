// RUN: lamina-opt %s -ownership-based-buffer-deallocation | FileCheck %s
// RUN: lamina-opt %s -buffer-deallocation -buffer-deallocation | FileCheck %s

func.func private @use(memref<4xf32>)
func.func private @work()

// CHECK-LABEL: func @right_after_the_last_use
// CHECK:      %[[A:.*]] = memref.alloc
// CHECK-NEXT: call @use(%[[A]])
// CHECK-NEXT: memref.dealloc %[[A]]
// CHECK-NEXT: call @work
func.func @right_after_the_last_use() {
  %a = memref.alloc() : memref<4xf32>
  call @use(%a) : (memref<4xf32>) -> ()
  call @work() : () -> ()
  return
}

// CHECK-LABEL: func @no_flag_where_all_paths_own
// CHECK:      %[[R:.*]] = scf.if %{{.*}} -> (memref<4xf32>) {
// CHECK-NEXT:   scf.yield %[[A:.*]] :
// CHECK-NEXT: } else {
// CHECK-NEXT:   memref.dealloc %[[A]]
// CHECK:      call @use(%[[R]])
// CHECK-NEXT: memref.dealloc %[[R]]
func.func @no_flag_where_all_paths_own(%c: i1) {
  %a = memref.alloc() : memref<4xf32>
  %r = scf.if %c -> memref<4xf32> {
    scf.yield %a : memref<4xf32>
  } else {
    %b = memref.alloc() : memref<4xf32>
    scf.yield %b : memref<4xf32>
  }
  call @use(%r) : (memref<4xf32>) -> ()
  return
}

// CHECK-LABEL: func @flag_on_a_back_edge
// CHECK-NOT:  extract_aligned_pointer
// CHECK:      ^bb1(%[[X:.*]]: memref<4xf32>, %[[OWNED:.*]]: i1):
// CHECK-NEXT:   call @use(%[[X]])
// CHECK-NEXT:   scf.if %[[OWNED]] {
// CHECK-NEXT:     memref.dealloc %[[X]]
// CHECK-NOT:  extract_aligned_pointer
// CHECK:      return
func.func @flag_on_a_back_edge(%first: memref<4xf32>, %c: i1) {
  cf.br ^loop(%first : memref<4xf32>)
^loop(%x: memref<4xf32>):
  call @use(%x) : (memref<4xf32>) -> ()
  %next = memref.alloc() : memref<4xf32>
  cf.cond_br %c, ^loop(%next : memref<4xf32>), ^done
^done:
  return
}

// CHECK-LABEL: func @select_needs_no_comparison
// CHECK-NOT:  extract_aligned_pointer
// CHECK-NOT:  clone
// CHECK:      return
func.func @select_needs_no_comparison(%c: i1) -> memref<4xf32> {
  %a = memref.alloc() : memref<4xf32>
  %b = memref.alloc() : memref<4xf32>
  %r = arith.select %c, %a, %b : memref<4xf32>
  return %r : memref<4xf32>
}

// CHECK-LABEL: func private @private_keeps_its_aliasing
// CHECK-NEXT: return %arg0, %arg0
func.func private @private_keeps_its_aliasing(%x: memref<4xf32>) -> (memref<4xf32>, memref<4xf32>) {
  return %x, %x : memref<4xf32>, memref<4xf32>
}

// CHECK-LABEL: func @public_gives_buffers_of_their_own
// CHECK:      %[[A:.*]] = memref.alloc
// CHECK-NEXT: %[[X:.*]] = bufferization.clone %arg0
// CHECK-NEXT: %[[B:.*]] = bufferization.clone %[[A]]
// CHECK-NEXT: return %[[X]], %[[A]], %[[B]]
func.func @public_gives_buffers_of_their_own(%x: memref<4xf32>) -> (memref<4xf32>, memref<4xf32>, memref<4xf32>) {
  %a = memref.alloc() : memref<4xf32>
  return %x, %a, %a : memref<4xf32>, memref<4xf32>, memref<4xf32>
}

// CHECK-LABEL: func @free_on_one_side_is_completed
// CHECK:      scf.if
// CHECK-NEXT:   memref.dealloc
// CHECK-NEXT: } else {
// CHECK-NEXT:   memref.dealloc
// CHECK-NEXT: }
// CHECK-NEXT: return
func.func @free_on_one_side_is_completed(%c: i1) {
  %a = memref.alloc() : memref<4xf32>
  scf.if %c {
    memref.dealloc %a : memref<4xf32>
  }
  return
}

func.func private @consume(%x: memref<4xf32>) {
  memref.dealloc %x : memref<4xf32>
  return
}

// CHECK-LABEL: func @freed_by_the_callee
// CHECK-NOT:  dealloc
// CHECK:      return
func.func @freed_by_the_callee() {
  %a = memref.alloc() : memref<4xf32>
  call @consume(%a) : (memref<4xf32>) -> ()
  return
}

func.func private @use_address(index)

// CHECK-LABEL: func @an_address_keeps_its_buffer
// CHECK:      call @use_address
// CHECK-NEXT: memref.dealloc
func.func @an_address_keeps_its_buffer() {
  %a = memref.alloc() : memref<4xf32>
  %p = memref.extract_aligned_pointer_as_index %a : memref<4xf32> -> index
  call @use_address(%p) : (index) -> ()
  return
}
