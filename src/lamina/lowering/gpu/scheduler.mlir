// Runs the threads of one block, in turns. suspension.py says what a step and a stop are.
// Gives the barrier that only some threads reach, or 0.

func.func @run_block(%threads: index, %first_barrier: i32, %failed: i32, %finished: i32,
                     %words: memref<64xi32>, %has_exchanges: i1) -> i32 {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c32 = arith.constant 32 : index
  %zero = arith.constant 0 : i32
  %all = arith.constant -1 : i32
  %stops = memref.alloca() : memref<32xi32>
  %low, %high = scf.while (%start = %zero) : (i32) -> (i32, i32) {
    %block:2 = scf.for %base = %c0 to %threads step %c32
        iter_args(%block_low = %finished, %block_high = %zero) -> (i32, i32) {
      %left = arith.subi %threads, %base : index
      %lanes = arith.minui %left, %c32 : index
      %count = arith.index_cast %lanes : index to i32
      %absent = arith.subi %zero, %count : i32
      %c31 = arith.constant 31 : i32
      %shift = arith.andi %absent, %c31 : i32
      %existing = arith.shrui %all, %shift : i32
      // A subgroup runs until all its lanes are at barriers or are done. The lanes that are
      // furthest behind go first, so those that took different branches meet again.
      %subgroup:2 = scf.while (%stop = %start, %active = %existing) : (i32, i32) -> (i32, i32) {
        %range:2 = scf.for %lane = %c0 to %lanes step %c1
            iter_args(%least = %finished, %most = %zero) -> (i32, i32) {
          %number = arith.index_cast %lane : index to i32
          %shifted = arith.shrui %active, %number : i32
          %is_active = arith.trunci %shifted : i32 to i1
          scf.if %is_active {
            %thread = arith.addi %base, %lane : index
            %next = func.call @step(%thread, %stop, %active) : (index, i32, i32) -> i32
            memref.store %next, %stops[%lane] : memref<32xi32>
          }
          %its = memref.load %stops[%lane] : memref<32xi32>
          %lower = arith.minui %least, %its : i32
          %is_failed = arith.cmpi eq, %its, %failed : i32
          %rank = arith.select %is_failed, %all, %its : i32
          %higher = arith.maxui %most, %rank : i32
          scf.yield %lower, %higher : i32, i32
        }
        %is_behind = arith.cmpi ult, %range#0, %first_barrier : i32
        %goes_on = arith.andi %is_behind, %has_exchanges : i1
        scf.condition(%goes_on) %range#0, %range#1 : i32, i32
      } do {
      ^bb0(%stop: i32, %unused: i32):
        %active = scf.for %lane = %c0 to %lanes step %c1 iter_args(%found = %zero) -> i32 {
          %its = memref.load %stops[%lane] : memref<32xi32>
          %is_there = arith.cmpi eq, %its, %stop : i32
          %bit = arith.extui %is_there : i1 to i32
          %number = arith.index_cast %lane : index to i32
          %placed = arith.shli %bit, %number : i32
          %more = arith.ori %found, %placed : i32
          // Lanes read a copy of the words, since each writes its next before the others run.
          %word = memref.load %words[%lane] : memref<64xi32>
          %copy = arith.addi %lane, %c32 : index
          memref.store %word, %words[%copy] : memref<64xi32>
          scf.yield %more : i32
        }
        scf.yield %stop, %active : i32, i32
      }
      %lower = arith.minui %block_low, %subgroup#0 : i32
      %higher = arith.maxui %block_high, %subgroup#1 : i32
      scf.yield %lower, %higher : i32, i32
    }
    %agree = arith.cmpi eq, %block#0, %block#1 : i32
    %waits = arith.cmpi ult, %block#0, %failed : i32
    %goes_on = arith.andi %agree, %waits : i1
    scf.condition(%goes_on) %block#0, %block#1 : i32, i32
  } do {
  ^bb0(%barrier: i32, %same: i32):
    scf.yield %barrier : i32
  }
  // After a failed assertion the block just ends, as on a device.
  %waits = arith.cmpi ult, %low, %failed : i32
  %none_failed = arith.cmpi ne, %high, %all : i32
  %diverged = arith.andi %waits, %none_failed : i1
  %result = arith.select %diverged, %low, %zero : i32
  return %result : i32
}

func.func private @step(index, i32, i32) -> i32
