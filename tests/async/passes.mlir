// RUN: lamina-opt %s -async-parallel-for=min-task-size=4 | FileCheck %s --check-prefix=SPLIT
// RUN: lamina-opt %s -async-parallel-for -async-to-async-runtime -async-runtime-ref-counting -async-runtime-ref-counting-opt | FileCheck %s --check-prefix=COUNTED
// RUN: not lamina-opt %s -async-parallel-for -convert-async-to-llvm 2>&1 | FileCheck %s --check-prefix=EARLY
// RUN: lamina-opt %s -async-parallel-for=min-task-size=4 | lamina run - --sanitize | FileCheck %s
// RUN: lamina-opt %s -async-parallel-for='async-dispatch=false num-workers=-1 min-task-size=1' | lamina run - | FileCheck %s
// RUN: lamina-opt %s -async-parallel-for=min-task-size=4 -buffer-deallocation-pipeline | lamina run - --interpret --as-written | FileCheck %s

// SPLIT: async.create_group
// SPLIT: async.execute
// SPLIT: async.await_all
// COUNTED-NOT: async.await
// COUNTED: async.runtime.await %[[GROUP:.*]] : !async.group
// COUNTED: async.runtime.drop_ref %[[GROUP]]
// EARLY: error: 'async.create_group' op must be lowered first
func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %c3 = arith.constant 3 : index
  %c6 = arith.constant 6 : index
  %a = memref.alloc() : memref<3x6xindex>
  linalg.fill ins(%c0 : index) outs(%a : memref<3x6xindex>)
  scf.parallel (%i, %j) = (%c0, %c1) to (%c3, %c6) step (%c1, %c2) {
    %old = memref.load %a[%i, %j] : memref<3x6xindex>
    %sum = arith.addi %i, %j : index
    %new = arith.addi %old, %sum : index
    memref.store %new, %a[%i, %j] : memref<3x6xindex>
  }
  %v = vector.transfer_read %a[%c0, %c0], %c0 : memref<3x6xindex>, vector<3x6xindex>
  // CHECK: ( ( 0, 1, 0, 3, 0, 5 ), ( 0, 2, 0, 4, 0, 6 ), ( 0, 3, 0, 5, 0, 7 ) )
  vector.print %v : vector<3x6xindex>
  return
}
