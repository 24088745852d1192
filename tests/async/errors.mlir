// RUN: lamina run %s | FileCheck %s
// RUN: lamina run %s --sanitize | FileCheck %s
// RUN: lamina run %s --interpret | FileCheck %s

// Fails in the middle of a loop, while it owns a buffer.
async.func private @sum_below(%n: index, %limit: index) -> !async.value<index> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %total = memref.alloc() : memref<index>
  memref.store %c0, %total[] : memref<index>
  scf.for %i = %c0 to %n step %c1 {
    %is_below = arith.cmpi slt, %i, %limit : index
    cf.assert %is_below, "too many"
    %old = memref.load %total[] : memref<index>
    %new = arith.addi %old, %i : index
    memref.store %new, %total[] : memref<index>
  }
  %sum = memref.load %total[] : memref<index>
  return %sum : index
}

async.func private @choose(%first: i1, %a: !async.value<index>, %b: !async.value<index>) -> (!async.token, !async.value<index>) {
  vector.print str "chosen at once\n"
  cf.cond_br %first, ^wait(%a : !async.value<index>), ^wait(%b : !async.value<index>)
^wait(%v: !async.value<index>):
  %x = async.await %v : !async.value<index>
  return %x : index
}

func.func @main() {
  %c2 = arith.constant 2 : index
  %c5 = arith.constant 5 : index
  %true = arith.constant true
  %good = async.call @sum_below(%c5, %c5) : (index, index) -> !async.value<index>
  %bad = async.call @sum_below(%c5, %c2) : (index, index) -> !async.value<index>
  // CHECK: chosen at once
  %t, %v = async.call @choose(%true, %good, %bad) : (i1, !async.value<index>, !async.value<index>) -> (!async.token, !async.value<index>)
  // CHECK-NEXT: 5
  vector.print %c5 : index
  %sum = async.await %v : !async.value<index>
  // CHECK-NEXT: 10
  vector.print %sum : index

  %skipped = async.execute [%t] (%bad as %x: !async.value<index>) {
    vector.print %x : index
    async.yield
  }
  %group = async.create_group %c2 : !async.group
  %first = async.add_to_group %skipped, %group : !async.token
  %second = async.add_to_group %good, %group : !async.value<index>
  async.runtime.await %group : !async.group
  %failed = async.runtime.is_error %group : !async.group
  // CHECK-NEXT: 1
  // CHECK-NEXT: 1
  vector.print %failed : i1
  vector.print %second : index
  return
}
