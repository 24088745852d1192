; The tokens, values and groups of the async dialect, and the buffers that tasks share.

%handle = type {
  i64,           ; 0 the count of references
  i64,           ; 1 0 until it is ready, then 1, or 2 for an error
  ptr,           ; 2 the jobs that wait for it
  i64, i64, i64, ; 3, 4, 5 a group's members that are not ready, those added, and their worst state
  ptr, i64,      ; 6, 7 a buffer that it owns, and whether that is the sanitizer's
  ptr, ptr       ; 8, 9 a handle that it refers to, and a descriptor that it has copied
}                ; What a value holds follows.

; As in tasks.ll.
%job = type { ptr, ptr, ptr, i64, ptr, [0 x ptr] }
; One owner of a buffer beyond the first: the next in its list, and the buffer.
%owner = type { ptr, ptr }

declare ptr @lamina_async_zeros(i64, i64)
declare ptr @lamina_async_lock()
declare void @lamina_async_unlock(ptr)
declare ptr @lamina_async_owners(ptr, ptr)
declare void @lamina_async_enqueue(ptr, ptr, i1)
declare i1 @lamina_async_admit(ptr, i1)
declare void @lamina_async_wait(ptr, ptr, i64)
declare void @lamina_checked_free(ptr, i64)
declare void @lamina_free(ptr)

define ptr @lamina_async_create(i64 %bytes, i64 %site) {
  %size = add i64 %bytes, ptrtoint (ptr getelementptr (%handle, ptr null, i32 1) to i64)
  %handle = call ptr @lamina_async_zeros(i64 %size, i64 %site)
  store i64 1, ptr %handle
  ret ptr %handle
}

define ptr @lamina_async_create_group(i64 %size, i64 %site) {
  %group = call ptr @lamina_async_create(i64 0, i64 %site)
  %state.at = getelementptr %handle, ptr %group, i32 0, i32 1
  %pending.at = getelementptr %handle, ptr %group, i32 0, i32 3
  %is_empty = icmp sle i64 %size, 0
  %state = zext i1 %is_empty to i64
  store i64 %state, ptr %state.at
  store i64 %size, ptr %pending.at
  ret ptr %group
}

define i64 @lamina_async_state(ptr %handle) {
  %at = getelementptr %handle, ptr %handle, i32 0, i32 1
  %state = load atomic i64, ptr %at acquire, align 8
  ret i64 %state
}

define internal i1 @is_ready(ptr %handle) alwaysinline {
  %state = call i64 @lamina_async_state(ptr %handle)
  %is_ready = icmp ne i64 %state, 0
  ret i1 %is_ready
}

define internal void @push(ptr %list, ptr %node) alwaysinline {
  %next = load ptr, ptr %list
  store ptr %next, ptr %node
  store ptr %node, ptr %list
  ret void
}

define void @lamina_async_await(ptr %handle, i64 %site) {
  %scope = call ptr @lamina_async_lock()
  %is_ready = call i1 @is_ready(ptr %handle)
  br i1 %is_ready, label %ready, label %wait
ready:
  call void @lamina_async_unlock(ptr %scope)
  ret void
wait:
  %waiters = getelementptr %handle, ptr %handle, i32 0, i32 2
  call void @lamina_async_wait(ptr %scope, ptr %waiters, i64 %site)
  ret void
}

; Leaves a job with the next handle that it must wait for, or in the queue if there is none.
define internal void @advance(ptr %scope, ptr %job, i1 %goes_first) {
entry:
  %count.at = getelementptr %job, ptr %job, i32 0, i32 3
  br label %head
head:
  %count = load i64, ptr %count.at
  %is_free = icmp eq i64 %count, 0
  br i1 %is_free, label %free, label %look
look:
  %index = sub i64 %count, 1
  store i64 %index, ptr %count.at
  %handle.at = getelementptr %job, ptr %job, i32 0, i32 5, i64 %index
  %handle = load ptr, ptr %handle.at
  %is_ready = call i1 @is_ready(ptr %handle)
  br i1 %is_ready, label %head, label %park
park:
  %waiters = getelementptr %handle, ptr %handle, i32 0, i32 2
  call void @push(ptr %waiters, ptr %job)
  ret void
free:
  call void @lamina_async_enqueue(ptr %scope, ptr %job, i1 %goes_first)
  ret void
}

define internal void @finish(ptr %scope, ptr %handle, i64 %state) {
entry:
  %state.at = getelementptr %handle, ptr %handle, i32 0, i32 1
  %waiters = getelementptr %handle, ptr %handle, i32 0, i32 2
  %first = load ptr, ptr %waiters
  store ptr null, ptr %waiters
  store atomic i64 %state, ptr %state.at release, align 8
  br label %head
head:
  %job = phi ptr [%first, %entry], [%next, %member], [%next, %other]
  %is_end = icmp eq ptr %job, null
  br i1 %is_end, label %done, label %body
body:
  %next = load ptr, ptr %job
  %group.at = getelementptr %job, ptr %job, i32 0, i32 4
  %group = load ptr, ptr %group.at
  %is_member = icmp ne ptr %group, null
  br i1 %is_member, label %member, label %other
member:
  call void @arrive(ptr %scope, ptr %job, i64 %state)
  br label %head
other:
  call void @advance(ptr %scope, ptr %job, i1 true)
  br label %head
done:
  ret void
}

; A member of a group is ready.
define internal void @arrive(ptr %scope, ptr %job, i64 %state) {
entry:
  %group.at = getelementptr %job, ptr %job, i32 0, i32 4
  %group = load ptr, ptr %group.at
  call void @lamina_free(ptr %job)
  %pending.at = getelementptr %handle, ptr %group, i32 0, i32 3
  %worst.at = getelementptr %handle, ptr %group, i32 0, i32 5
  %pending = load i64, ptr %pending.at
  %before = load i64, ptr %worst.at
  %fewer = sub i64 %pending, 1
  %worst = call i64 @llvm.smax(i64 %before, i64 %state)
  store i64 %fewer, ptr %pending.at
  store i64 %worst, ptr %worst.at
  %is_complete = icmp sle i64 %fewer, 0
  br i1 %is_complete, label %complete, label %done
complete:
  call void @finish(ptr %scope, ptr %group, i64 %worst)
  br label %done
done:
  call void @lamina_async_drop_ref(ptr %group, i64 1, i64 0)
  ret void
}

define void @lamina_async_set(ptr %handle, i64 %state) {
  %scope = call ptr @lamina_async_lock()
  call void @finish(ptr %scope, ptr %handle, i64 %state)
  call void @lamina_async_unlock(ptr %scope)
  ret void
}

define internal ptr @new_job(i64 %bytes, i64 %site) {
  %size = add i64 %bytes, ptrtoint (ptr getelementptr (%job, ptr null, i32 1) to i64)
  %job = call ptr @lamina_async_zeros(i64 %size, i64 %site)
  ret ptr %job
}

define i64 @lamina_async_add_to_group(ptr %member, ptr %group, i64 %site) {
entry:
  %job = call ptr @new_job(i64 0, i64 %site)
  %group.at = getelementptr %job, ptr %job, i32 0, i32 4
  store ptr %group, ptr %group.at
  call void @lamina_async_add_ref(ptr %group, i64 1, i64 %site)
  %scope = call ptr @lamina_async_lock()
  %added.at = getelementptr %handle, ptr %group, i32 0, i32 4
  %rank = atomicrmw add ptr %added.at, i64 1 monotonic
  %state = call i64 @lamina_async_state(ptr %member)
  %is_pending = icmp eq i64 %state, 0
  br i1 %is_pending, label %pending, label %ready
pending:
  %waiters = getelementptr %handle, ptr %member, i32 0, i32 2
  call void @push(ptr %waiters, ptr %job)
  br label %done
ready:
  call void @arrive(ptr %scope, ptr %job, i64 %state)
  br label %done
done:
  call void @lamina_async_unlock(ptr %scope)
  ret i64 %rank
}

; Gives the place for a task's arguments, of which the first `awaited` must be ready before it runs.
define ptr @lamina_async_prepare(ptr %function, i64 %bytes, i64 %awaited, i64 %site) {
  %job = call ptr @new_job(i64 %bytes, i64 %site)
  %function.at = getelementptr %job, ptr %job, i32 0, i32 2
  %awaited.at = getelementptr %job, ptr %job, i32 0, i32 3
  %arguments = getelementptr %job, ptr %job, i32 0, i32 5
  store ptr %function, ptr %function.at
  store i64 %awaited, ptr %awaited.at
  ret ptr %arguments
}

define void @lamina_async_launch(ptr %arguments, i64 %is_checked) {
  %job = getelementptr %job, ptr %arguments, i32 -1
  %takes_turns = icmp ne i64 %is_checked, 0
  %scope = call ptr @lamina_async_lock()
  %is_nested = call i1 @lamina_async_admit(ptr %scope, i1 %takes_turns)
  call void @advance(ptr %scope, ptr %job, i1 %is_nested)
  call void @lamina_async_unlock(ptr %scope)
  ret void
}

define void @lamina_async_add_ref(ptr %handle, i64 %count, i64 %site) {
  atomicrmw add ptr %handle, i64 %count monotonic
  ret void
}

define void @lamina_async_drop_ref(ptr %handle, i64 %count, i64 %site) {
entry:
  %before = atomicrmw sub ptr %handle, i64 %count acq_rel
  %is_last = icmp eq i64 %before, %count
  br i1 %is_last, label %destroy, label %done
destroy:
  %old = load %handle, ptr %handle
  %buffer = extractvalue %handle %old, 6
  %is_checked = extractvalue %handle %old, 7
  %inner = extractvalue %handle %old, 8
  %copy = extractvalue %handle %old, 9
  call void @lamina_free(ptr %copy)
  call void @lamina_free(ptr %handle)
  %has_buffer = icmp ne ptr %buffer, null
  br i1 %has_buffer, label %release, label %look
release:
  call void @lamina_async_release(ptr %buffer, i64 %is_checked, i64 %site)
  br label %done
look:
  %has_inner = icmp ne ptr %inner, null
  br i1 %has_inner, label %drop, label %done
drop:
  call void @lamina_async_drop_ref(ptr %inner, i64 1, i64 %site)
  br label %done
done:
  ret void
}

define void @lamina_async_hold_buffer(ptr %handle, ptr %buffer, i64 %is_checked, i64 %site) {
  call void @lamina_async_retain(ptr %buffer, i64 %site)
  %buffer.at = getelementptr %handle, ptr %handle, i32 0, i32 6
  %is_checked.at = getelementptr %handle, ptr %handle, i32 0, i32 7
  store ptr %buffer, ptr %buffer.at
  store i64 %is_checked, ptr %is_checked.at
  ret void
}

define void @lamina_async_hold_handle(ptr %handle, ptr %inner) {
  call void @lamina_async_add_ref(ptr %inner, i64 1, i64 0)
  %at = getelementptr %handle, ptr %handle, i32 0, i32 8
  store ptr %inner, ptr %at
  ret void
}

define ptr @lamina_async_hold_copy(ptr %handle, ptr %data, i64 %size, i64 %site) {
  %copy = call ptr @lamina_async_zeros(i64 %size, i64 %site)
  call void @llvm.memcpy(ptr %copy, ptr %data, i64 %size, i1 false)
  %at = getelementptr %handle, ptr %handle, i32 0, i32 9
  store ptr %copy, ptr %at
  ret ptr %copy
}

; Gives a buffer one more owner. One that is not on the heap keeps its first owner for ever, and so
; is never freed. An argument from outside has a null pointer, and needs no count.
define void @lamina_async_retain(ptr %buffer, i64 %site) {
  %is_null = icmp eq ptr %buffer, null
  br i1 %is_null, label %done, label %count
count:
  %owner = call ptr @lamina_async_zeros(i64 16, i64 %site)
  %buffer.at = getelementptr %owner, ptr %owner, i32 0, i32 1
  store ptr %buffer, ptr %buffer.at
  %scope = call ptr @lamina_async_lock()
  %list = call ptr @lamina_async_owners(ptr %scope, ptr %buffer)
  call void @push(ptr %list, ptr %owner)
  call void @lamina_async_unlock(ptr %scope)
  br label %done
done:
  ret void
}

; Takes one owner from a buffer, and frees it if that was the last.
define void @lamina_async_release(ptr %buffer, i64 %is_checked, i64 %site) {
entry:
  %scope = call ptr @lamina_async_lock()
  %list = call ptr @lamina_async_owners(ptr %scope, ptr %buffer)
  br label %head
head:
  %link = phi ptr [%list, %entry], [%owner, %compare]
  %owner = load ptr, ptr %link
  %is_end = icmp eq ptr %owner, null
  br i1 %is_end, label %last, label %compare
compare:
  %its = load %owner, ptr %owner
  %its.buffer = extractvalue %owner %its, 1
  %is_same = icmp eq ptr %its.buffer, %buffer
  br i1 %is_same, label %shared, label %head
shared:
  %next = extractvalue %owner %its, 0
  store ptr %next, ptr %link
  call void @lamina_async_unlock(ptr %scope)
  call void @lamina_free(ptr %owner)
  ret void
last:
  call void @lamina_async_unlock(ptr %scope)
  %is_plain = icmp eq i64 %is_checked, 0
  br i1 %is_plain, label %plain, label %checked
plain:
  call void @lamina_free(ptr %buffer)
  ret void
checked:
  call void @lamina_checked_free(ptr %buffer, i64 %site)
  ret void
}
