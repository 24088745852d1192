; The threads that run parallel loops. They start on first use and last as long as the process.

; One thread signals it and one waits for it.
%event = type {
  i64,      ; 0 quiet (0), signalled (1), or its waiter is asleep (2)
  [4 x i64] ; 1 the semaphore that the waiter sleeps on
}

; A thread's place in the pool. Seat 0 is the caller's. Each event has a cache line of its own.
%seat = type {
  %event,     ; 0 there is work
  ptr, ptr,   ; 1, 2 the function, and the frame that it takes
  i32, i32,   ; 3, 4 how many parts there are, and how many threads
  %event,     ; 5 the work is done
  i64, i64,   ; 6, 7 the seat's number, and its thread
  i64,        ; 8 the caller's floating-point mode, as a femode_t
  [96 x i64]  ; 9 a %call, for the faults of its parts
}

@seats = internal global [256 x %seat] zeroinitializer, align 64
@is_busy = internal global i64 0, align 64
; Only the caller that has set @is_busy touches these.
@workers = internal global i64 0, align 64
@processors = internal global i64 0
@affinity = internal global [128 x i64] zeroinitializer
@watches_forks = internal global i1 false

declare void @lamina_call(ptr, ptr, ptr)
declare ptr @lamina_current_ledger()
declare void @lamina_fault(i64, i64, ptr, i64, i64, i64) noreturn
declare i32 @__register_atfork(ptr, ptr, ptr, ptr)
declare i32 @__sched_cpucount(i64, ptr)
declare i32 @clock_gettime(i32, ptr)
declare i32 @fegetmode(ptr)
declare i32 @fesetmode(ptr)
declare i32 @memcmp(ptr, ptr, i64)
declare i32 @pthread_create(ptr, ptr, ptr, ptr)
declare i32 @pthread_setaffinity_np(i64, i64, ptr)
declare i32 @sched_getaffinity(i32, i64, ptr)
declare i32 @sched_yield()
declare i32 @sem_init(ptr, i32, i32)
declare i32 @sem_post(ptr)
declare i32 @sem_wait(ptr)

define internal i64 @nanoseconds() {
  %time = alloca { i64, i64 }
  call i32 @clock_gettime(i32 1, ptr %time)
  %both = load { i64, i64 }, ptr %time
  %seconds = extractvalue { i64, i64 } %both, 0
  %rest = extractvalue { i64, i64 } %both, 1
  %whole = mul i64 %seconds, 1000000000
  %now = add i64 %whole, %rest
  ret i64 %now
}

define internal void @reset(ptr %event) {
  store i64 0, ptr %event
  %semaphore = getelementptr %event, ptr %event, i32 0, i32 1
  call i32 @sem_init(ptr %semaphore, i32 0, i32 0)
  ret void
}

define internal void @signal_event(ptr %event) {
  %state = atomicrmw xchg ptr %event, i64 1 acq_rel
  %is_asleep = icmp eq i64 %state, 2
  br i1 %is_asleep, label %wake, label %done
wake:
  %semaphore = getelementptr %event, ptr %event, i32 0, i32 1
  call i32 @sem_post(ptr %semaphore)
  br label %done
done:
  ret void
}

; Spins until the pool has been idle for 100 microseconds, or for a millisecond in all, and then
; sleeps. Past the first 30 it offers its processor, which the awaited thread may need.
define internal void @await_event(ptr %event) {
entry:
  %start = call i64 @nanoseconds()
  br label %look
look:
  %last_busy = phi i64 [%start, %entry], [%busy_at, %spin], [%busy_at, %yield]
  %state = load atomic i64, ptr %event acquire, align 8
  %is_signalled = icmp eq i64 %state, 1
  br i1 %is_signalled, label %done, label %time
time:
  %now = call i64 @nanoseconds()
  %flag = load atomic i64, ptr @is_busy monotonic, align 8
  %is_busy = icmp ne i64 %flag, 0
  %busy_at = select i1 %is_busy, i64 %now, i64 %last_busy
  %idle = sub i64 %now, %busy_at
  %waited = sub i64 %now, %start
  %is_idle = icmp sgt i64 %idle, 100000
  %is_late = icmp sgt i64 %waited, 1000000
  %gives_up = or i1 %is_idle, %is_late
  br i1 %gives_up, label %announce, label %spin
spin:
  %is_early = icmp slt i64 %waited, 30000
  br i1 %is_early, label %look, label %yield
yield:
  call i32 @sched_yield()
  br label %look
announce:
  %exchange = cmpxchg ptr %event, i64 0, i64 2 acq_rel acquire
  %may_sleep = extractvalue { i64, i1 } %exchange, 1
  br i1 %may_sleep, label %sleep, label %done
sleep:
  %semaphore = getelementptr %event, ptr %event, i32 0, i32 1
  %status = call i32 @sem_wait(ptr %semaphore)
  %is_woken = icmp eq i32 %status, 0
  br i1 %is_woken, label %done, label %sleep
done:
  store atomic i64 0, ptr %event monotonic, align 8
  ret void
}

define internal void @run_parts(ptr %function, ptr %frame, i64 %first, i64 %parts, i64 %step) {
entry:
  br label %head
head:
  %part = phi i64 [%first, %entry], [%next, %run]
  %goes_on = icmp slt i64 %part, %parts
  br i1 %goes_on, label %run, label %done
run:
  call void %function(ptr %frame, i64 %part)
  %next = add i64 %part, %step
  br label %head
done:
  ret void
}

define internal void @run_share(ptr %seat) {
  %function.at = getelementptr %seat, ptr %seat, i32 0, i32 1
  %frame.at = getelementptr %seat, ptr %seat, i32 0, i32 2
  %parts.at = getelementptr %seat, ptr %seat, i32 0, i32 3
  %threads.at = getelementptr %seat, ptr %seat, i32 0, i32 4
  %number.at = getelementptr %seat, ptr %seat, i32 0, i32 6
  %function = load ptr, ptr %function.at
  %frame = load ptr, ptr %frame.at
  %parts.narrow = load i32, ptr %parts.at
  %threads.narrow = load i32, ptr %threads.at
  %number = load i64, ptr %number.at
  %parts = zext i32 %parts.narrow to i64
  %threads = zext i32 %threads.narrow to i64
  call void @run_parts(ptr %function, ptr %frame, i64 %number, i64 %parts, i64 %threads)
  ret void
}

; A fault ends only this thread's share, since the others are still using the caller's stack.
define internal void @run_guarded(ptr %seat) {
  %call = getelementptr %seat, ptr %seat, i32 0, i32 9
  %kind.at = getelementptr %call, ptr %call, i32 0, i32 1
  store i64 0, ptr %kind.at
  call void @lamina_call(ptr %call, ptr @run_share, ptr %seat)
  ret void
}

define internal ptr @work(ptr %seat) {
entry:
  %finished = getelementptr %seat, ptr %seat, i32 0, i32 5
  %mode = getelementptr %seat, ptr %seat, i32 0, i32 8
  br label %again
again:
  call void @await_event(ptr %seat)
  call i32 @fesetmode(ptr %mode)
  call void @run_guarded(ptr %seat)
  call void @signal_event(ptr %finished)
  br label %again
}

; The child of a fork has none of the threads.
define internal void @forget_workers() {
  store i64 0, ptr @workers
  store i64 0, ptr @is_busy
  ret void
}

; Counts the processors that the caller may use, and confines the workers to them.
define internal void @follow_affinity() {
entry:
  %mask = alloca [128 x i64]
  %status = call i32 @sched_getaffinity(i32 0, i64 1024, ptr %mask)
  %is_known = icmp eq i32 %status, 0
  br i1 %is_known, label %compare, label %done
compare:
  %order = call i32 @memcmp(ptr %mask, ptr @affinity, i64 1024)
  %is_same = icmp eq i32 %order, 0
  br i1 %is_same, label %done, label %adopt
adopt:
  call void @llvm.memcpy(ptr @affinity, ptr %mask, i64 1024, i1 false)
  %count = call i32 @__sched_cpucount(i64 1024, ptr %mask)
  %processors = zext i32 %count to i64
  store i64 %processors, ptr @processors
  %workers = load i64, ptr @workers
  br label %head
head:
  %number = phi i64 [%workers, %adopt], [%next, %confine]
  %is_caller = icmp eq i64 %number, 0
  br i1 %is_caller, label %done, label %confine
confine:
  %thread.at = getelementptr %seat, ptr @seats, i64 %number, i32 7
  %thread = load i64, ptr %thread.at
  call i32 @pthread_setaffinity_np(i64 %thread, i64 1024, ptr %mask)
  %next = sub i64 %number, 1
  br label %head
done:
  ret void
}

define internal i1 @start_worker(i64 %number) {
entry:
  %watches = load i1, ptr @watches_forks
  br i1 %watches, label %start, label %watch
watch:
  call i32 @__register_atfork(ptr null, ptr null, ptr @forget_workers, ptr null)
  store i1 true, ptr @watches_forks
  br label %start
start:
  %seat = getelementptr %seat, ptr @seats, i64 %number
  %finished = getelementptr %seat, ptr %seat, i32 0, i32 5
  %number.at = getelementptr %seat, ptr %seat, i32 0, i32 6
  %thread.at = getelementptr %seat, ptr %seat, i32 0, i32 7
  call void @reset(ptr %seat)
  call void @reset(ptr %finished)
  store i64 %number, ptr %number.at
  %status = call i32 @pthread_create(ptr %thread.at, ptr null, ptr @work, ptr %seat)
  %is_started = icmp eq i32 %status, 0
  ret i1 %is_started
}

; Gives how many threads will run the parts, with the caller, and starts those that are missing.
; Asking for the affinity takes a system call, which loops that come back to back are spared.
define internal i64 @gather(i64 %parts) {
entry:
  %known = load i64, ptr @workers
  %state = load atomic i64, ptr getelementptr (%seat, ptr @seats, i64 1) monotonic, align 8
  %is_first = icmp eq i64 %known, 0
  %is_asleep = icmp eq i64 %state, 2
  %is_cold = or i1 %is_first, %is_asleep
  br i1 %is_cold, label %ask, label %count
ask:
  call void @follow_affinity()
  br label %count
count:
  %processors = load i64, ptr @processors
  %usable = call i64 @llvm.smin(i64 %processors, i64 256)
  %useful = call i64 @llvm.smin(i64 %usable, i64 %parts)
  %wanted = call i64 @llvm.smax(i64 %useful, i64 1)
  br label %head
head:
  %workers = load i64, ptr @workers
  %present = add i64 %workers, 1
  %is_enough = icmp sge i64 %present, %wanted
  br i1 %is_enough, label %done, label %start
start:
  %is_started = call i1 @start_worker(i64 %present)
  br i1 %is_started, label %started, label %done
started:
  store i64 %present, ptr @workers
  br label %head
done:
  %threads = call i64 @llvm.smin(i64 %present, i64 %wanted)
  ret i64 %threads
}

; Calls `function(frame, part)` for each part. Of n threads, the caller being the first, thread i
; takes the parts i, i + n and so on. While the pool serves another loop, the caller takes all.
define void @lamina_parallel(ptr %function, ptr %frame, i64 %parts) {
entry:
  %is_divided = icmp sgt i64 %parts, 1
  br i1 %is_divided, label %claim, label %alone
claim:
  %exchange = cmpxchg ptr @is_busy, i64 0, i64 1 acquire monotonic
  %is_claimed = extractvalue { i64, i1 } %exchange, 1
  br i1 %is_claimed, label %claimed, label %alone
alone:
  call void @run_parts(ptr %function, ptr %frame, i64 0, i64 %parts, i64 1)
  ret void
claimed:
  %threads = call i64 @gather(i64 %parts)
  %ledger = call ptr @lamina_current_ledger()
  %blank = insertvalue %ledger zeroinitializer, ptr %ledger, 4
  %parts.narrow = trunc i64 %parts to i32
  %threads.narrow = trunc i64 %threads to i32
  br label %assign
assign:
  %left = phi i64 [%threads, %claimed], [%number, %launch]
  %number = sub i64 %left, 1
  %seat = getelementptr %seat, ptr @seats, i64 %number
  %function.at = getelementptr %seat, ptr %seat, i32 0, i32 1
  %frame.at = getelementptr %seat, ptr %seat, i32 0, i32 2
  %parts.at = getelementptr %seat, ptr %seat, i32 0, i32 3
  %threads.at = getelementptr %seat, ptr %seat, i32 0, i32 4
  store ptr %function, ptr %function.at
  store ptr %frame, ptr %frame.at
  store i32 %parts.narrow, ptr %parts.at
  store i32 %threads.narrow, ptr %threads.at
  %guard = getelementptr %seat, ptr %seat, i32 0, i32 9
  %ledger.at = getelementptr %call, ptr %guard, i32 0, i32 13
  store %ledger %blank, ptr %ledger.at
  %is_own = icmp eq i64 %number, 0
  br i1 %is_own, label %own, label %launch
launch:
  %mode = getelementptr %seat, ptr %seat, i32 0, i32 8
  call i32 @fegetmode(ptr %mode)
  call void @signal_event(ptr %seat)
  br label %assign
own:
  call void @run_guarded(ptr @seats)
  br label %inspect
inspect:
  %joined = phi i64 [0, %own], [%next, %join]
  %earlier = phi ptr [null, %own], [%failed, %join]
  %call = getelementptr %seat, ptr @seats, i64 %joined, i32 9
  %kind.at = getelementptr %call, ptr %call, i32 0, i32 1
  %own_kind = load i64, ptr %kind.at
  %has_failed = icmp ne i64 %own_kind, 0
  %were_fine = icmp eq ptr %earlier, null
  %is_first_fault = and i1 %has_failed, %were_fine
  %failed = select i1 %is_first_fault, ptr %call, ptr %earlier
  %next = add i64 %joined, 1
  %is_last = icmp eq i64 %next, %threads
  br i1 %is_last, label %ended, label %join
join:
  %finished = getelementptr %seat, ptr @seats, i64 %next, i32 5
  call void @await_event(ptr %finished)
  br label %inspect
ended:
  %is_fine = icmp eq ptr %failed, null
  br i1 %is_fine, label %release, label %fault
release:
  store atomic i64 0, ptr @is_busy release, align 8
  ret void
fault:
  %report.at = getelementptr %call, ptr %failed, i32 0, i32 1
  %report = load { i64, i64, ptr, i64, i64, i64 }, ptr %report.at
  store atomic i64 0, ptr @is_busy release, align 8
  %kind = extractvalue { i64, i64, ptr, i64, i64, i64 } %report, 0
  %site = extractvalue { i64, i64, ptr, i64, i64, i64 } %report, 1
  %detail = extractvalue { i64, i64, ptr, i64, i64, i64 } %report, 2
  %a = extractvalue { i64, i64, ptr, i64, i64, i64 } %report, 3
  %b = extractvalue { i64, i64, ptr, i64, i64, i64 } %report, 4
  %c = extractvalue { i64, i64, ptr, i64, i64, i64 } %report, 5
  call void @lamina_fault(i64 %kind, i64 %site, ptr %detail, i64 %a, i64 %b, i64 %c)
  unreachable
}
