; The blocks that a call has allocated and not yet freed, so that a fault can free them. They are
; kept in a hash table and not in headers, since foreign code may allocate or free a buffer.

declare ptr @calloc(i64, i64)
declare void @free(ptr)
declare i32 @sched_yield()

define internal void @lock(ptr %ledger) {
entry:
  br label %try
try:
  %old = atomicrmw xchg ptr %ledger, i64 1 acquire
  %is_free = icmp eq i64 %old, 0
  br i1 %is_free, label %done, label %wait
wait:
  call i32 @sched_yield()
  br label %try
done:
  ret void
}

; The number of the slot that holds the block, or of the empty one where it belongs.
define internal i64 @find(ptr %slots, i64 %capacity, ptr %block) alwaysinline {
entry:
  %mask = sub i64 %capacity, 1
  %address = ptrtoint ptr %block to i64
  %mixed = mul i64 %address, -7046029254386353131
  %hash = lshr i64 %mixed, 32
  br label %probe
probe:
  %try = phi i64 [%hash, %entry], [%next, %probe]
  %i = and i64 %try, %mask
  %next = add i64 %i, 1
  %at = getelementptr ptr, ptr %slots, i64 %i
  %held = load ptr, ptr %at
  %is_same = icmp eq ptr %held, %block
  %is_empty = icmp eq ptr %held, null
  %stops = or i1 %is_same, %is_empty
  br i1 %stops, label %done, label %probe
done:
  ret i64 %i
}

define internal void @place(ptr %ledger, ptr %block) {
  %slots.at = getelementptr %ledger, ptr %ledger, i32 0, i32 1
  %capacity.at = getelementptr %ledger, ptr %ledger, i32 0, i32 2
  %slots = load ptr, ptr %slots.at
  %capacity = load i64, ptr %capacity.at
  %i = call i64 @find(ptr %slots, i64 %capacity, ptr %block)
  %at = getelementptr ptr, ptr %slots, i64 %i
  store ptr %block, ptr %at
  ret void
}

; Calls `visit(context, block)` for each block of a table, and frees the table.
define internal void @drain(ptr %slots, i64 %capacity, ptr %visit, ptr %context) {
entry:
  br label %head
head:
  %i = phi i64 [0, %entry], [%next, %look], [%next, %held]
  %next = add i64 %i, 1
  %goes_on = icmp ult i64 %i, %capacity
  br i1 %goes_on, label %look, label %done
look:
  %at = getelementptr ptr, ptr %slots, i64 %i
  %block = load ptr, ptr %at
  %is_empty = icmp eq ptr %block, null
  br i1 %is_empty, label %head, label %held
held:
  call void %visit(ptr %context, ptr %block)
  br label %head
done:
  call void @free(ptr %slots)
  ret void
}

; If the table is full and cannot grow, the block is left out, and a fault leaks it.
define void @lamina_ledger_add(ptr %ledger, ptr %block) {
entry:
  %slots.at = getelementptr %ledger, ptr %ledger, i32 0, i32 1
  %capacity.at = getelementptr %ledger, ptr %ledger, i32 0, i32 2
  %count.at = getelementptr %ledger, ptr %ledger, i32 0, i32 3
  call void @lock(ptr %ledger)
  %capacity = load i64, ptr %capacity.at
  %count = load i64, ptr %count.at
  %half = lshr i64 %capacity, 1
  %has_room = icmp ult i64 %count, %half
  br i1 %has_room, label %add, label %grow
grow:
  %twice = shl i64 %capacity, 1
  %larger = call i64 @llvm.umax(i64 %twice, i64 16)
  %new = call ptr @calloc(i64 %larger, i64 8)
  %failed = icmp eq ptr %new, null
  br i1 %failed, label %done, label %move
move:
  %old = load ptr, ptr %slots.at
  store ptr %new, ptr %slots.at
  store i64 %larger, ptr %capacity.at
  call void @drain(ptr %old, i64 %capacity, ptr @place, ptr %ledger)
  br label %add
add:
  call void @place(ptr %ledger, ptr %block)
  %more = add i64 %count, 1
  store i64 %more, ptr %count.at
  br label %done
done:
  store atomic i64 0, ptr %ledger release, align 8
  ret void
}

; Takes a block out of the ledger or its parent, if either has it.
define void @lamina_ledger_remove(ptr %ledger, ptr %block) {
entry:
  %slots.at = getelementptr %ledger, ptr %ledger, i32 0, i32 1
  %capacity.at = getelementptr %ledger, ptr %ledger, i32 0, i32 2
  %count.at = getelementptr %ledger, ptr %ledger, i32 0, i32 3
  call void @lock(ptr %ledger)
  %count = load i64, ptr %count.at
  %is_blank = icmp eq i64 %count, 0
  br i1 %is_blank, label %missing, label %search
search:
  %slots = load ptr, ptr %slots.at
  %capacity = load i64, ptr %capacity.at
  %mask = sub i64 %capacity, 1
  %i = call i64 @find(ptr %slots, i64 %capacity, ptr %block)
  %at = getelementptr ptr, ptr %slots, i64 %i
  %held = load ptr, ptr %at
  %is_absent = icmp eq ptr %held, null
  br i1 %is_absent, label %missing, label %found
found:
  store ptr null, ptr %at
  %fewer = sub i64 %count, 1
  store i64 %fewer, ptr %count.at
  br label %follow
; Those that come after it may have been pushed along by it.
follow:
  %before = phi i64 [%i, %found], [%j, %replace]
  %after = add i64 %before, 1
  %j = and i64 %after, %mask
  %follower.at = getelementptr ptr, ptr %slots, i64 %j
  %follower = load ptr, ptr %follower.at
  %is_end = icmp eq ptr %follower, null
  br i1 %is_end, label %removed, label %replace
replace:
  store ptr null, ptr %follower.at
  call void @place(ptr %ledger, ptr %follower)
  br label %follow
removed:
  store atomic i64 0, ptr %ledger release, align 8
  ret void
missing:
  store atomic i64 0, ptr %ledger release, align 8
  %parent.at = getelementptr %ledger, ptr %ledger, i32 0, i32 4
  %parent = load ptr, ptr %parent.at
  %is_root = icmp eq ptr %parent, null
  br i1 %is_root, label %done, label %climb
climb:
  call void @lamina_ledger_remove(ptr %parent, ptr %block)
  br label %done
done:
  ret void
}

define internal void @discard(ptr %context, ptr %block) {
  call void @free(ptr %block)
  ret void
}

; What is left goes to the parent. With none, it is freed after a fault, and else is the caller's.
define void @lamina_ledger_close(ptr %ledger, i1 %has_failed) {
  %old = load %ledger, ptr %ledger
  store %ledger zeroinitializer, ptr %ledger
  %slots = extractvalue %ledger %old, 1
  %capacity = extractvalue %ledger %old, 2
  %parent = extractvalue %ledger %old, 4
  %has_parent = icmp ne ptr %parent, null
  %visits = or i1 %has_parent, %has_failed
  %visit = select i1 %has_parent, ptr @lamina_ledger_add, ptr @discard
  %visited = select i1 %visits, i64 %capacity, i64 0
  call void @drain(ptr %slots, i64 %visited, ptr %visit, ptr %parent)
  ret void
}
