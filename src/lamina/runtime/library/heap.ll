; The sanitizer's records of allocations. They belong to one call, so threads share nothing.

declare ptr @lamina_current_call()
declare void @lamina_fault(i64, i64, ptr, i64, i64, i64) noreturn
declare ptr @lamina_first_element(i64, ptr)
declare void @lamina_copy_elements(i64, i64, i64, ptr, ptr, ptr, ptr)
declare void @memrefCopy(i64, ptr, ptr)
declare ptr @malloc(i64)
declare ptr @calloc(i64, i64)
declare void @free(ptr)

define ptr @lamina_record(ptr %record) {
  ret ptr %record
}

; A released record is kept, to report its later uses, until a million more are released.
define internal ptr @blank_record(ptr %call) {
  %count.at = getelementptr %call, ptr %call, i32 0, i32 10
  %count = load i64, ptr %count.at
  %is_full = icmp ugt i64 %count, 1000000
  br i1 %is_full, label %reuse, label %new
reuse:
  %oldest.at = getelementptr %call, ptr %call, i32 0, i32 8
  %oldest = load ptr, ptr %oldest.at
  %next.at = getelementptr %record, ptr %oldest, i32 0, i32 8
  %next = load ptr, ptr %next.at
  store ptr %next, ptr %oldest.at
  %fewer = sub i64 %count, 1
  store i64 %fewer, ptr %count.at
  ret ptr %oldest
new:
  %record = call ptr @malloc(i64 88)
  ret ptr %record
}

define internal ptr @add_record(ptr %call, ptr %list, ptr %first, ptr %marks, i64 %size, i64 %storage, i64 %site) {
  %record = call ptr @blank_record(ptr %call)
  %next = load ptr, ptr %list
  %is_constant = icmp eq i64 %storage, 3
  %writable = select i1 %is_constant, i64 0, i64 %size
  %r0 = insertvalue %record zeroinitializer, ptr %first, 0
  %r1 = insertvalue %record %r0, i64 %size, 1
  %r2 = insertvalue %record %r1, i64 %writable, 2
  %r3 = insertvalue %record %r2, ptr %marks, 3
  %r4 = insertvalue %record %r3, i64 %size, 4
  %r5 = insertvalue %record %r4, i64 %storage, 5
  %r6 = insertvalue %record %r5, i64 %site, 6
  %r7 = insertvalue %record %r6, i64 -1, 7
  %r8 = insertvalue %record %r7, ptr %next, 8
  %is_borrowed = icmp ugt i64 %storage, 1
  %unwritten = select i1 %is_borrowed, i64 0, i64 %size
  %r9 = insertvalue %record %r8, i64 %unwritten, 10
  store %record %r9, ptr %record
  store ptr %record, ptr %list
  %is_alone = icmp eq ptr %next, null
  br i1 %is_alone, label %done, label %link
link:
  %back.at = getelementptr %record, ptr %next, i32 0, i32 9
  store ptr %record, ptr %back.at
  br label %done
done:
  ret ptr %record
}

; One block holds the marks, and after them the data.
define ptr @lamina_checked_allocate(i64 %size, i64 %alignment, i64 %storage, i64 %site) {
  %call = call ptr @lamina_current_call()
  %twice = call i64 @llvm.uadd.sat(i64 %size, i64 %size)
  %total = call i64 @llvm.uadd.sat(i64 %twice, i64 %alignment)
  %marks = call ptr @calloc(i64 %total, i64 1)
  %failed = icmp eq ptr %marks, null
  br i1 %failed, label %fault, label %place
fault:
  call void @lamina_fault(i64 2, i64 %site, ptr null, i64 %size, i64 0, i64 0)
  unreachable
place:
  %end = getelementptr i8, ptr %marks, i64 %size
  %address = ptrtoint ptr %end to i64
  %negated = sub i64 0, %address
  %gap = urem i64 %negated, %alignment
  %first = getelementptr i8, ptr %end, i64 %gap
  %heap = getelementptr %call, ptr %call, i32 0, i32 5
  %list = getelementptr ptr, ptr %heap, i64 %storage
  %record = call ptr @add_record(ptr %call, ptr %list, ptr %first, ptr %marks, i64 %size, i64 %storage, i64 %site)
  ret ptr %record
}

; A record of memory that outlives the call, and counts as written. It gets marks only if a copy needs them.
define ptr @lamina_checked_borrow(ptr %call, ptr %first, i64 %size, i64 %storage, i64 %site) {
  %list = getelementptr %call, ptr %call, i32 0, i32 7
  %record = call ptr @add_record(ptr %call, ptr %list, ptr %first, ptr null, i64 %size, i64 %storage, i64 %site)
  ret ptr %record
}

define ptr @lamina_checked_global(ptr %first, i64 %size, i64 %storage, i64 %site) {
entry:
  %call = call ptr @lamina_current_call()
  %list = getelementptr %call, ptr %call, i32 0, i32 7
  br label %search
search:
  %link = phi ptr [%list, %entry], [%next.at, %compare]
  %record = load ptr, ptr %link
  %is_end = icmp eq ptr %record, null
  br i1 %is_end, label %new, label %compare
compare:
  %its = load %record, ptr %record
  %its.first = extractvalue %record %its, 0
  %its.size = extractvalue %record %its, 4
  %next.at = getelementptr %record, ptr %record, i32 0, i32 8
  %same_first = icmp eq ptr %its.first, %first
  %same_size = icmp eq i64 %its.size, %size
  %is_same = and i1 %same_first, %same_size
  br i1 %is_same, label %found, label %search
found:
  ret ptr %record
new:
  %added = call ptr @lamina_checked_borrow(ptr %call, ptr %first, i64 %size, i64 %storage, i64 %site)
  ret ptr %added
}

define internal void @release(ptr %call, ptr %list, ptr %record, i64 %site) {
entry:
  %old = load %record, ptr %record
  %marks = extractvalue %record %old, 3
  %next = extractvalue %record %old, 8
  %previous = extractvalue %record %old, 9
  call void @free(ptr %marks)
  %is_first = icmp eq ptr %previous, null
  %previous.next = getelementptr %record, ptr %previous, i32 0, i32 8
  %link = select i1 %is_first, ptr %list, ptr %previous.next
  store ptr %next, ptr %link
  %is_last = icmp eq ptr %next, null
  br i1 %is_last, label %keep, label %unlink
unlink:
  %next.previous = getelementptr %record, ptr %next, i32 0, i32 9
  store ptr %previous, ptr %next.previous
  br label %keep
keep:
  %r1 = insertvalue %record %old, i64 0, 1
  %r2 = insertvalue %record %r1, i64 0, 2
  %r3 = insertvalue %record %r2, ptr null, 3
  %r4 = insertvalue %record %r3, i64 %site, 7
  %r5 = insertvalue %record %r4, ptr null, 8
  store %record %r5, ptr %record
  %oldest.at = getelementptr %call, ptr %call, i32 0, i32 8
  %newest.at = getelementptr %call, ptr %call, i32 0, i32 9
  %count.at = getelementptr %call, ptr %call, i32 0, i32 10
  %newest = load ptr, ptr %newest.at
  %is_only = icmp eq ptr %newest, null
  %newest.next = getelementptr %record, ptr %newest, i32 0, i32 8
  %end = select i1 %is_only, ptr %oldest.at, ptr %newest.next
  store ptr %record, ptr %end
  store ptr %record, ptr %newest.at
  %count = load i64, ptr %count.at
  %more = add i64 %count, 1
  store i64 %more, ptr %count.at
  ret void
}

define void @lamina_checked_free(ptr %record, i64 %site) {
  %its = load %record, ptr %record
  %storage = extractvalue %record %its, 5
  %released = extractvalue %record %its, 7
  %is_heap = icmp eq i64 %storage, 0
  %is_live = icmp eq i64 %released, -1
  %is_valid = and i1 %is_heap, %is_live
  br i1 %is_valid, label %valid, label %fault
fault:
  call void @lamina_fault(i64 7, i64 %site, ptr %record, i64 0, i64 0, i64 0)
  unreachable
valid:
  %call = call ptr @lamina_current_call()
  %list = getelementptr %call, ptr %call, i32 0, i32 5
  call void @release(ptr %call, ptr %list, ptr %record, i64 %site)
  ret void
}

define ptr @lamina_stack_mark() {
  %call = call ptr @lamina_current_call()
  %list = getelementptr %call, ptr %call, i32 0, i32 6
  %top = load ptr, ptr %list
  ret ptr %top
}

define internal void @release_until(ptr %call, ptr %list, ptr %mark, i64 %site) {
entry:
  br label %head
head:
  %top = load ptr, ptr %list
  %is_done = icmp eq ptr %top, %mark
  br i1 %is_done, label %done, label %body
body:
  call void @release(ptr %call, ptr %list, ptr %top, i64 %site)
  br label %head
done:
  ret void
}

define void @lamina_stack_release(ptr %mark, i64 %site) {
  %call = call ptr @lamina_current_call()
  %list = getelementptr %call, ptr %call, i32 0, i32 6
  call void @release_until(ptr %call, ptr %list, ptr %mark, i64 %site)
  ret void
}

; Frees all that a finished call holds.
define void @lamina_checked_finish(ptr %call) {
entry:
  %heap = getelementptr %call, ptr %call, i32 0, i32 5
  %stack = getelementptr %call, ptr %call, i32 0, i32 6
  %borrowed = getelementptr %call, ptr %call, i32 0, i32 7
  %released = getelementptr %call, ptr %call, i32 0, i32 8
  call void @release_until(ptr %call, ptr %heap, ptr null, i64 0)
  call void @release_until(ptr %call, ptr %stack, ptr null, i64 0)
  call void @release_until(ptr %call, ptr %borrowed, ptr null, i64 0)
  %oldest = load ptr, ptr %released
  br label %head
head:
  %record = phi ptr [%oldest, %entry], [%next, %body]
  %is_done = icmp eq ptr %record, null
  br i1 %is_done, label %done, label %body
body:
  %next.at = getelementptr %record, ptr %record, i32 0, i32 8
  %next = load ptr, ptr %next.at
  call void @free(ptr %record)
  br label %head
done:
  ret void
}

define internal ptr @marks_of(ptr %record) {
  %marks.at = getelementptr %record, ptr %record, i32 0, i32 3
  %marks = load ptr, ptr %marks.at
  %is_missing = icmp eq ptr %marks, null
  br i1 %is_missing, label %make, label %found
make:
  %size.at = getelementptr %record, ptr %record, i32 0, i32 4
  %size = load i64, ptr %size.at
  %new = call ptr @malloc(i64 %size)
  call void @llvm.memset(ptr %new, i8 -1, i64 %size, i1 false)
  store ptr %new, ptr %marks.at
  ret ptr %new
found:
  ret ptr %marks
}

; Checks that all of a view is in its allocation, and gives the marks of its first element.
define internal ptr @check_view(i64 %kind, i64 %bytes, i64 %rank, ptr %view, i64 %site) {
entry:
  %record = load ptr, ptr %view
  %its = load %record, ptr %record
  %start = extractvalue %record %its, 0
  %readable = extractvalue %record %its, 1
  %writable = extractvalue %record %its, 2
  %is_read = icmp eq i64 %kind, 4
  %limit = select i1 %is_read, i64 %readable, i64 %writable
  %first = call ptr @lamina_first_element(i64 %bytes, ptr %view)
  %from = ptrtoint ptr %start to i64
  %to = ptrtoint ptr %first to i64
  %position = sub i64 %to, %from
  br label %head
head:
  %dim = phi i64 [0, %entry], [%next, %widen]
  %low = phi i64 [%position, %entry], [%lower, %widen]
  %high = phi i64 [%position, %entry], [%higher, %widen]
  %goes_on = icmp slt i64 %dim, %rank
  br i1 %goes_on, label %body, label %check
body:
  %size.at = getelementptr %descriptor, ptr %view, i32 0, i32 3, i64 %dim
  %stride.at = getelementptr i64, ptr %size.at, i64 %rank
  %size = load i64, ptr %size.at
  %is_empty = icmp sle i64 %size, 0
  br i1 %is_empty, label %done, label %widen
widen:
  %stride = load i64, ptr %stride.at
  %last = sub i64 %size, 1
  %elements = mul i64 %last, %stride
  %reach = mul i64 %elements, %bytes
  %down = call i64 @llvm.smin(i64 %reach, i64 0)
  %up = call i64 @llvm.smax(i64 %reach, i64 0)
  %lower = add i64 %low, %down
  %higher = add i64 %high, %up
  %next = add i64 %dim, 1
  br label %head
check:
  %end = add i64 %high, %bytes
  %is_before = icmp slt i64 %low, 0
  %is_after = icmp sgt i64 %end, %limit
  %fails = or i1 %is_before, %is_after
  br i1 %fails, label %fault, label %done
fault:
  %length = sub i64 %end, %low
  call void @lamina_fault(i64 %kind, i64 %site, ptr %record, i64 %low, i64 %length, i64 0)
  unreachable
done:
  %marks = call ptr @marks_of(ptr %record)
  %first.marks = getelementptr i8, ptr %marks, i64 %position
  ret ptr %first.marks
}

; A copy carries along which bytes were written, so only a later read of the others is a fault.
define void @lamina_checked_copy(i64 %bytes, ptr %source.unranked, ptr %target.unranked, i64 %site) {
entry:
  %source.pair = load %unranked, ptr %source.unranked
  %target.pair = load %unranked, ptr %target.unranked
  %rank = extractvalue %unranked %source.pair, 0
  %source = extractvalue %unranked %source.pair, 1
  %target = extractvalue %unranked %target.pair, 1
  br label %head
head:
  %dim = phi i64 [0, %entry], [%next, %body]
  %length = phi i64 [%bytes, %entry], [%longer, %body]
  %goes_on = icmp slt i64 %dim, %rank
  br i1 %goes_on, label %body, label %copy
body:
  %source.size.at = getelementptr %descriptor, ptr %source, i32 0, i32 3, i64 %dim
  %target.size.at = getelementptr %descriptor, ptr %target, i32 0, i32 3, i64 %dim
  %source.size = load i64, ptr %source.size.at
  %target.size = load i64, ptr %target.size.at
  %next = add i64 %dim, 1
  %longer = mul i64 %length, %source.size
  %agree = icmp eq i64 %source.size, %target.size
  br i1 %agree, label %head, label %fault
fault:
  %record = load ptr, ptr %target
  call void @lamina_fault(i64 8, i64 %site, ptr %record, i64 %source.size, i64 %target.size, i64 %dim)
  unreachable
copy:
  %from = call ptr @check_view(i64 4, i64 %bytes, i64 %rank, ptr %source, i64 %site)
  %to = call ptr @check_view(i64 5, i64 %bytes, i64 %rank, ptr %target, i64 %site)
  call void @memrefCopy(i64 %bytes, ptr %source.unranked, ptr %target.unranked)
  call void @lamina_copy_elements(i64 %bytes, i64 %rank, i64 0, ptr %source, ptr %from, ptr %target, ptr %to)
  %source.record = load ptr, ptr %source
  %target.record = load ptr, ptr %target
  %source.unwritten.at = getelementptr %record, ptr %source.record, i32 0, i32 10
  %unwritten.at = getelementptr %record, ptr %target.record, i32 0, i32 10
  %size.at = getelementptr %record, ptr %target.record, i32 0, i32 4
  %source.unwritten = load i64, ptr %source.unwritten.at
  %unwritten = load i64, ptr %unwritten.at
  %size = load i64, ptr %size.at
  %is_whole = icmp eq i64 %length, %size
  %is_clean = icmp eq i64 %source.unwritten, 0
  %if_clean = select i1 %is_whole, i64 0, i64 %unwritten
  %bound = select i1 %is_clean, i64 %if_clean, i64 %size
  store i64 %bound, ptr %unwritten.at
  ret void
}

; Checks a view that goes to an external function. If that may write, all its buffer counts as written.
define void @lamina_checked_pass(i64 %rank, ptr %view, i64 %bytes, i64 %may_write, i64 %site) {
entry:
  call ptr @check_view(i64 4, i64 %bytes, i64 %rank, ptr %view, i64 %site)
  %record = load ptr, ptr %view
  %its = load %record, ptr %record
  %size = extractvalue %record %its, 2
  %length = mul i64 %size, %may_write
  %marks = call ptr @marks_of(ptr %record)
  call void @llvm.memset(ptr %marks, i8 -1, i64 %length, i1 false)
  ret void
}
