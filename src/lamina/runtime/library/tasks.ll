; The scheduler of the async dialect. Each call from outside that has tasks gets a scope, with
; threads of its own that are joined before the call returns.
;
; A task runs on one thread from start to end. While it waits, another thread takes its turn, so at
; most `limit` threads run at once. All of a scope is guarded by its mutex.

%scope = type {
  [8 x i64],     ; 0 the mutex
  ptr, ptr,      ; 1, 2 the first and the last job that could run now
  i64, i64,      ; 3, 4 how many threads are running, and how many may
  i64,           ; 5 the tasks that have not ended, with the caller
  i64,           ; 6 whether all threads must leave
  ptr, ptr,      ; 7, 8 the idle threads, and all threads
  ptr,           ; 9 the caller's %call
  %call,         ; 10 the first fault, and the sanitizer's records between two turns
  [1024 x ptr]   ; 11 the owners of shared buffers, for handles.ll
}

%thread = type {
  [4 x i64],     ; 0 the semaphore that it sleeps on
  ptr, ptr,      ; 1, 2 its scope, and the job that it is to run
  ptr, ptr,      ; 3, 4 the next idle thread, and the next of all
  i64            ; 5 its pthread_t, or 0 for the caller
}

; Something that waits for a handle or for its turn. It has one of the fields 1, 2 and 4.
%job = type {
  ptr,           ; 0 the next in its list
  ptr,           ; 1 the thread to wake
  ptr, i64,      ; 2, 3 a task's function, and how many of its first arguments may not be ready
  ptr,           ; 4 the group to tell
  [0 x ptr]      ; 5 the task's arguments
}

@deadlock = private constant [56 x i8] c"deadlock: every task waits, and none is left to wake it\00"
@no_thread = private constant [40 x i8] c"the system has no thread left for tasks\00"
@thread_id = private constant [24 x i8] c"Current thread id: %lu\0A\00"

declare ptr @lamina_current_call()
declare void @lamina_call(ptr, ptr, ptr)
declare ptr @lamina_acquire(i64, i64)
declare void @lamina_free(ptr)
declare void @lamina_ledger_remove(ptr, ptr)
declare void @_longjmp(ptr, i32) noreturn
declare ptr @calloc(i64, i64)
declare void @free(ptr)
declare i32 @printf(ptr, ...)
declare i64 @sysconf(i32)
declare i32 @pthread_mutex_lock(ptr)
declare i32 @pthread_mutex_unlock(ptr)
declare i32 @pthread_create(ptr, ptr, ptr, ptr)
declare i32 @pthread_join(i64, ptr)
declare i64 @pthread_self()
declare i32 @sem_init(ptr, i32, i32)
declare i32 @sem_post(ptr)
declare i32 @sem_wait(ptr)

define void @mlirAsyncRuntimePrintCurrentThreadId() {
  %id = call i64 @pthread_self()
  call i32 (ptr, ...) @printf(ptr @thread_id, i64 %id)
  ret void
}

define i64 @lamina_async_workers() {
  %processors = call i64 @sysconf(i32 84)
  %workers = call i64 @llvm.smax(i64 %processors, i64 2)
  ret i64 %workers
}

define ptr @lamina_async_zeros(i64 %size, i64 %site) {
  %block = call ptr @lamina_acquire(i64 %size, i64 %site)
  call void @llvm.memset(ptr %block, i8 0, i64 %size, i1 false)
  ret ptr %block
}

define internal i64 @add(ptr %scope, i32 %field, i64 %amount) alwaysinline {
  %counters = getelementptr %scope, ptr %scope, i32 0, i32 3
  %index = sub i32 %field, 3
  %at = getelementptr i64, ptr %counters, i32 %index
  %old = load i64, ptr %at
  %new = add i64 %old, %amount
  store i64 %new, ptr %at
  ret i64 %new
}

define internal i1 @is_closing(ptr %scope) alwaysinline {
  %at = getelementptr %scope, ptr %scope, i32 0, i32 6
  %flag = load i64, ptr %at
  %is_closing = icmp ne i64 %flag, 0
  ret i1 %is_closing
}

define internal i1 @has_failed(ptr %scope) alwaysinline {
  %at = getelementptr %scope, ptr %scope, i32 0, i32 10, i32 1
  %kind = load i64, ptr %at
  %has_failed = icmp ne i64 %kind, 0
  ret i1 %has_failed
}

define internal ptr @thread_of(ptr %call) alwaysinline {
  %at = getelementptr %call, ptr %call, i32 0, i32 11
  %thread = load ptr, ptr %at
  ret ptr %thread
}

define internal ptr @scope_of(ptr %thread) alwaysinline {
  %at = getelementptr %thread, ptr %thread, i32 0, i32 1
  %scope = load ptr, ptr %at
  ret ptr %scope
}

define internal void @enlist(ptr %scope, ptr %thread) {
  %all.at = getelementptr %scope, ptr %scope, i32 0, i32 8
  %all = load ptr, ptr %all.at
  %next.at = getelementptr %thread, ptr %thread, i32 0, i32 4
  store ptr %all, ptr %next.at
  store ptr %thread, ptr %all.at
  ret void
}

define internal void @bind(ptr %call, ptr %thread) {
  %thread.at = getelementptr %call, ptr %call, i32 0, i32 11
  %hook.at = getelementptr %call, ptr %call, i32 0, i32 12
  store ptr %thread, ptr %thread.at
  store ptr @leave, ptr %hook.at
  ret void
}

; Locks the current scope, and opens one if there is none yet.
define ptr @lamina_async_lock() {
entry:
  %call = call ptr @lamina_current_call()
  %known = call ptr @thread_of(ptr %call)
  %is_first = icmp eq ptr %known, null
  br i1 %is_first, label %open, label %lock
open:
  %new = call ptr @lamina_async_zeros(i64 ptrtoint (ptr getelementptr (%scope, ptr null, i32 1) to i64), i64 0)
  %caller = call ptr @lamina_async_zeros(i64 ptrtoint (ptr getelementptr (%thread, ptr null, i32 1) to i64), i64 0)
  call i32 @sem_init(ptr %caller, i32 0, i32 0)
  %scope.at = getelementptr %thread, ptr %caller, i32 0, i32 1
  %root.at = getelementptr %scope, ptr %new, i32 0, i32 9
  store ptr %new, ptr %scope.at
  store ptr %call, ptr %root.at
  %workers = call i64 @lamina_async_workers()
  call i64 @add(ptr %new, i32 3, i64 1)
  call i64 @add(ptr %new, i32 4, i64 %workers)
  call i64 @add(ptr %new, i32 5, i64 1)
  call void @enlist(ptr %new, ptr %caller)
  call void @bind(ptr %call, ptr %caller)
  br label %lock
lock:
  %thread = phi ptr [%known, %entry], [%caller, %open]
  %scope = call ptr @scope_of(ptr %thread)
  call i32 @pthread_mutex_lock(ptr %scope)
  ret ptr %scope
}

; Gives turns to the jobs that may have one, and unlocks.
define void @lamina_async_unlock(ptr %scope) {
  call void @dispatch(ptr %scope)
  call i32 @pthread_mutex_unlock(ptr %scope)
  ret void
}

; The list of the owners whose buffers hash as this one does.
define ptr @lamina_async_owners(ptr %scope, ptr %buffer) {
  %address = ptrtoint ptr %buffer to i64
  %mixed = mul i64 %address, -7046029254386353131
  %hash = lshr i64 %mixed, 54
  %list = getelementptr %scope, ptr %scope, i32 0, i32 11, i64 %hash
  ret ptr %list
}

; What a task starts goes first, so that recursion goes deep and keeps few threads waiting.
define void @lamina_async_enqueue(ptr %scope, ptr %job, i1 %goes_first) {
entry:
  %first.at = getelementptr %scope, ptr %scope, i32 0, i32 1
  %last.at = getelementptr %scope, ptr %scope, i32 0, i32 2
  %first = load ptr, ptr %first.at
  %is_empty = icmp eq ptr %first, null
  %at_front = or i1 %is_empty, %goes_first
  br i1 %at_front, label %front, label %back
front:
  store ptr %first, ptr %job
  store ptr %job, ptr %first.at
  br i1 %is_empty, label %ends, label %done
back:
  %last = load ptr, ptr %last.at
  store ptr null, ptr %job
  store ptr %job, ptr %last
  br label %ends
ends:
  store ptr %job, ptr %last.at
  br label %done
done:
  ret void
}

; Counts a new task, and says whether another task started it.
define i1 @lamina_async_admit(ptr %scope, i1 %takes_turns) {
  call i64 @add(ptr %scope, i32 5, i64 1)
  %limit.at = getelementptr %scope, ptr %scope, i32 0, i32 4
  %limit = load i64, ptr %limit.at
  %new = select i1 %takes_turns, i64 1, i64 %limit
  store i64 %new, ptr %limit.at
  %call = call ptr @lamina_current_call()
  %root.at = getelementptr %scope, ptr %scope, i32 0, i32 9
  %root = load ptr, ptr %root.at
  %is_nested = icmp ne ptr %call, %root
  ret i1 %is_nested
}

; Says whether a thread took the job.
define internal i1 @start(ptr %scope, ptr %job) {
entry:
  %sleeper.at = getelementptr %job, ptr %job, i32 0, i32 1
  %sleeper = load ptr, ptr %sleeper.at
  %is_task = icmp eq ptr %sleeper, null
  br i1 %is_task, label %task, label %wake
task:
  %idle.at = getelementptr %scope, ptr %scope, i32 0, i32 7
  %idle = load ptr, ptr %idle.at
  %is_none = icmp eq ptr %idle, null
  br i1 %is_none, label %allocate, label %reuse
reuse:
  %next.at = getelementptr %thread, ptr %idle, i32 0, i32 3
  %next = load ptr, ptr %next.at
  store ptr %next, ptr %idle.at
  br label %assign
allocate:
  %new = call ptr @calloc(i64 ptrtoint (ptr getelementptr (%thread, ptr null, i32 1) to i64), i64 1)
  %is_null = icmp eq ptr %new, null
  br i1 %is_null, label %refuse, label %create
create:
  call i32 @sem_init(ptr %new, i32 0, i32 0)
  %scope.at = getelementptr %thread, ptr %new, i32 0, i32 1
  %id.at = getelementptr %thread, ptr %new, i32 0, i32 5
  store ptr %scope, ptr %scope.at
  %status = call i32 @pthread_create(ptr %id.at, ptr null, ptr @work, ptr %new)
  %is_created = icmp eq i32 %status, 0
  br i1 %is_created, label %created, label %refuse
created:
  call void @enlist(ptr %scope, ptr %new)
  br label %assign
assign:
  %worker = phi ptr [%idle, %reuse], [%new, %created]
  %job.at = getelementptr %thread, ptr %worker, i32 0, i32 2
  store ptr %job, ptr %job.at
  br label %wake
wake:
  %thread = phi ptr [%sleeper, %entry], [%worker, %assign]
  call i32 @sem_post(ptr %thread)
  ret i1 true
refuse:
  call void @free(ptr %new)
  ret i1 false
}

; After a fault nothing gets a turn. Once nothing runs, the scope closes.
define internal void @dispatch(ptr %scope) {
entry:
  %first.at = getelementptr %scope, ptr %scope, i32 0, i32 1
  %has_failed = call i1 @has_failed(ptr %scope)
  %limit = call i64 @add(ptr %scope, i32 4, i64 0)
  br label %head
head:
  %job = load ptr, ptr %first.at
  %running = call i64 @add(ptr %scope, i32 3, i64 0)
  %is_empty = icmp eq ptr %job, null
  %is_full = icmp sge i64 %running, %limit
  %has_no_turn = or i1 %is_empty, %is_full
  %stops = or i1 %has_no_turn, %has_failed
  br i1 %stops, label %check, label %try
try:
  %next = load ptr, ptr %job
  %is_started = call i1 @start(ptr %scope, ptr %job)
  br i1 %is_started, label %started, label %check
started:
  store ptr %next, ptr %first.at
  call i64 @add(ptr %scope, i32 3, i64 1)
  br label %head
check:
  %is_quiet = icmp eq i64 %running, 0
  br i1 %is_quiet, label %close, label %done
close:
  call i64 @add(ptr %scope, i32 6, i64 1)
  %unfinished = call i64 @add(ptr %scope, i32 5, i64 0)
  %is_finished = icmp eq i64 %unfinished, 0
  %is_explained = or i1 %is_finished, %has_failed
  br i1 %is_explained, label %all, label %stuck
stuck:
  %kind.at = getelementptr %scope, ptr %scope, i32 0, i32 10, i32 1
  %detail.at = getelementptr %scope, ptr %scope, i32 0, i32 10, i32 3
  %message = select i1 %is_empty, ptr @deadlock, ptr @no_thread
  store i64 -1, ptr %kind.at
  store ptr %message, ptr %detail.at
  br label %all
all:
  %all.at = getelementptr %scope, ptr %scope, i32 0, i32 8
  %newest = load ptr, ptr %all.at
  br label %wake
wake:
  %thread = phi ptr [%newest, %all], [%older, %wake]
  %older.at = getelementptr %thread, ptr %thread, i32 0, i32 4
  %older = load ptr, ptr %older.at
  call i32 @sem_post(ptr %thread)
  %is_last = icmp eq ptr %older, null
  br i1 %is_last, label %done, label %wake
done:
  ret void
}

; Under the sanitizer one thread runs at a time, and all records but the stack's go with the turn.
define internal void @hand_over(ptr %from, ptr %to) {
  %from.heap = getelementptr %call, ptr %from, i32 0, i32 5
  %to.heap = getelementptr %call, ptr %to, i32 0, i32 5
  %from.rest = getelementptr %call, ptr %from, i32 0, i32 7
  %to.rest = getelementptr %call, ptr %to, i32 0, i32 7
  call void @llvm.memcpy(ptr %to.heap, ptr %from.heap, i64 8, i1 false)
  call void @llvm.memcpy(ptr %to.rest, ptr %from.rest, i64 32, i1 false)
  ret void
}

define internal void @copy_fault(ptr %from, ptr %to) {
  %from.fault = getelementptr %call, ptr %from, i32 0, i32 1
  %to.fault = getelementptr %call, ptr %to, i32 0, i32 1
  call void @llvm.memcpy(ptr %to.fault, ptr %from.fault, i64 48, i1 false)
  ret void
}

; Says whether the thread was woken to run, and not to leave.
define internal i1 @sleep(ptr %scope, ptr %thread, ptr %call) {
entry:
  br label %wait
wait:
  %status = call i32 @sem_wait(ptr %thread)
  %is_woken = icmp eq i32 %status, 0
  br i1 %is_woken, label %woken, label %wait
woken:
  call i32 @pthread_mutex_lock(ptr %scope)
  %kept = getelementptr %scope, ptr %scope, i32 0, i32 10
  call void @hand_over(ptr %kept, ptr %call)
  %is_closing = call i1 @is_closing(ptr %scope)
  call i32 @pthread_mutex_unlock(ptr %scope)
  %runs = xor i1 %is_closing, true
  ret i1 %runs
}

; Ends this thread's turn, unlocks, and sleeps.
define internal i1 @pause(ptr %scope, ptr %call) {
  %kept = getelementptr %scope, ptr %scope, i32 0, i32 10
  call void @hand_over(ptr %call, ptr %kept)
  call i64 @add(ptr %scope, i32 3, i64 -1)
  call void @lamina_async_unlock(ptr %scope)
  %thread = call ptr @thread_of(ptr %call)
  %runs = call i1 @sleep(ptr %scope, ptr %thread, ptr %call)
  ret i1 %runs
}

; Joins a list of waiters, unlocks, and returns when given a turn again.
define void @lamina_async_wait(ptr %scope, ptr %waiters, i64 %site) {
entry:
  %job = alloca %job
  %call = call ptr @lamina_current_call()
  %thread = call ptr @thread_of(ptr %call)
  %next = load ptr, ptr %waiters
  %j0 = insertvalue %job zeroinitializer, ptr %next, 0
  %j1 = insertvalue %job %j0, ptr %thread, 1
  store %job %j1, ptr %job
  store ptr %job, ptr %waiters
  %has_failed = call i1 @has_failed(ptr %scope)
  br i1 %has_failed, label %pause, label %note
note:
  %site.at = getelementptr %scope, ptr %scope, i32 0, i32 10, i32 2
  store i64 %site, ptr %site.at
  br label %pause
pause:
  %runs = call i1 @pause(ptr %scope, ptr %call)
  br i1 %runs, label %done, label %unwind
unwind:
  call void @_longjmp(ptr %call, i32 1)
  unreachable
done:
  ret void
}

define internal ptr @work(ptr %thread) {
entry:
  %call = alloca %call
  store %call zeroinitializer, ptr %call
  call void @bind(ptr %call, ptr %thread)
  %scope = call ptr @scope_of(ptr %thread)
  %root.at = getelementptr %scope, ptr %scope, i32 0, i32 9
  %root = load ptr, ptr %root.at
  %ledger = getelementptr %call, ptr %root, i32 0, i32 13
  %shared.at = getelementptr %call, ptr %call, i32 0, i32 14
  store ptr %ledger, ptr %shared.at
  %has_job = call i1 @sleep(ptr %scope, ptr %thread, ptr %call)
  br i1 %has_job, label %run, label %done
run:
  %job.at = getelementptr %thread, ptr %thread, i32 0, i32 2
  %job = load ptr, ptr %job.at
  %function.at = getelementptr %job, ptr %job, i32 0, i32 2
  %function = load ptr, ptr %function.at
  %arguments = getelementptr %job, ptr %job, i32 0, i32 5
  call void @lamina_call(ptr %call, ptr %function, ptr %arguments)
  call void @lamina_ledger_remove(ptr %ledger, ptr %job)
  call void @free(ptr %job)
  ; The flag is set only while no thread runs, so this one may read it without the lock.
  %is_closing = call i1 @is_closing(ptr %scope)
  br i1 %is_closing, label %done, label %rest
rest:
  call i32 @pthread_mutex_lock(ptr %scope)
  call i64 @add(ptr %scope, i32 5, i64 -1)
  %idle.at = getelementptr %scope, ptr %scope, i32 0, i32 7
  %idle = load ptr, ptr %idle.at
  %next.at = getelementptr %thread, ptr %thread, i32 0, i32 3
  store ptr %idle, ptr %next.at
  store ptr %thread, ptr %idle.at
  %has_more = call i1 @pause(ptr %scope, ptr %call)
  br i1 %has_more, label %run, label %done
done:
  ret ptr null
}

; A thread with a fault unwinds only once all have stopped, since they may be using its stack.
define internal void @leave(ptr %call, i1 %is_fault) {
entry:
  %thread = call ptr @thread_of(ptr %call)
  %scope = call ptr @scope_of(ptr %thread)
  %kept = getelementptr %scope, ptr %scope, i32 0, i32 10
  br i1 %is_fault, label %fault, label %end
fault:
  call i32 @pthread_mutex_lock(ptr %scope)
  %has_failed = call i1 @has_failed(ptr %scope)
  br i1 %has_failed, label %stop, label %record
record:
  call void @copy_fault(ptr %call, ptr %kept)
  br label %stop
stop:
  call i1 @pause(ptr %scope, ptr %call)
  ret void
end:
  %root.at = getelementptr %scope, ptr %scope, i32 0, i32 9
  %root = load ptr, ptr %root.at
  %is_caller = icmp eq ptr %call, %root
  br i1 %is_caller, label %caller, label %done
caller:
  %is_closing = call i1 @is_closing(ptr %scope)
  br i1 %is_closing, label %close, label %drain
drain:
  call i32 @pthread_mutex_lock(ptr %scope)
  call i64 @add(ptr %scope, i32 5, i64 -1)
  call i1 @pause(ptr %scope, ptr %call)
  br label %close
close:
  %all.at = getelementptr %scope, ptr %scope, i32 0, i32 8
  %newest = load ptr, ptr %all.at
  br label %head
head:
  %other = phi ptr [%newest, %close], [%older, %join]
  %is_last = icmp eq ptr %other, %thread
  br i1 %is_last, label %closed, label %join
join:
  %id.at = getelementptr %thread, ptr %other, i32 0, i32 5
  %id = load i64, ptr %id.at
  call i32 @pthread_join(i64 %id, ptr null)
  %older.at = getelementptr %thread, ptr %other, i32 0, i32 4
  %older = load ptr, ptr %older.at
  call void @free(ptr %other)
  br label %head
closed:
  call void @copy_fault(ptr %kept, ptr %call)
  call void @lamina_free(ptr %thread)
  call void @lamina_free(ptr %scope)
  %binding = getelementptr %call, ptr %call, i32 0, i32 11
  call void @llvm.memset(ptr %binding, i8 0, i64 16, i1 false)
  br label %done
done:
  ret void
}
