; Calling a program so that a fault ends only that call.

@key = internal global i32 0

declare i32 @pthread_key_create(ptr, ptr)
declare ptr @pthread_getspecific(i32)
declare i32 @pthread_setspecific(i32, ptr)
declare i32 @_setjmp(ptr) returns_twice
declare void @_longjmp(ptr, i32) noreturn
declare extern_weak void @__arm_za_disable()
declare ptr @malloc(i64)
declare void @free(ptr)
declare i32 @getpagesize()
declare i32 @madvise(ptr, i64, i32)
declare void @lamina_ledger_add(ptr, ptr)
declare void @lamina_ledger_remove(ptr, ptr)
declare void @lamina_ledger_close(ptr, i1)

define void @lamina_start() {
  call i32 @pthread_key_create(ptr @key, ptr null)
  ret void
}

define ptr @lamina_current_call() {
  %key = load i32, ptr @key
  %call = call ptr @pthread_getspecific(i32 %key)
  ret ptr %call
}

define internal void @tell_tasks(ptr %call, i1 %is_fault) {
  %hook.at = getelementptr %call, ptr %call, i32 0, i32 12
  %hook = load ptr, ptr %hook.at
  %has_tasks = icmp ne ptr %hook, null
  br i1 %has_tasks, label %tell, label %done
tell:
  call void %hook(ptr %call, i1 %is_fault)
  br label %done
done:
  ret void
}

define void @lamina_call(ptr %call, ptr %function, ptr %arguments) {
  %key = load i32, ptr @key
  %outer = call ptr @pthread_getspecific(i32 %key)
  call i32 @pthread_setspecific(i32 %key, ptr %call)
  %jumped = call i32 @_setjmp(ptr %call)
  %is_first = icmp eq i32 %jumped, 0
  br i1 %is_first, label %run, label %done
run:
  call void %function(ptr %arguments)
  br label %done
done:
  call void @tell_tasks(ptr %call, i1 false)
  %kind.at = getelementptr %call, ptr %call, i32 0, i32 1
  %kind = load i64, ptr %kind.at
  %has_failed = icmp ne i64 %kind, 0
  %ledger = getelementptr %call, ptr %call, i32 0, i32 13
  call void @lamina_ledger_close(ptr %ledger, i1 %has_failed)
  call i32 @pthread_setspecific(i32 %key, ptr %outer)
  ret void
}

; The kinds are those of runtime/calls.py.
define void @lamina_fault(i64 %kind, i64 %site, ptr %detail, i64 %a, i64 %b, i64 %c) noreturn cold {
  %call = call ptr @lamina_current_call()
  %kind.at = getelementptr %call, ptr %call, i32 0, i32 1
  %site.at = getelementptr %call, ptr %call, i32 0, i32 2
  %detail.at = getelementptr %call, ptr %call, i32 0, i32 3
  %a.at = getelementptr %call, ptr %call, i32 0, i32 4, i32 0
  %b.at = getelementptr %call, ptr %call, i32 0, i32 4, i32 1
  %c.at = getelementptr %call, ptr %call, i32 0, i32 4, i32 2
  store i64 %kind, ptr %kind.at
  store i64 %site, ptr %site.at
  store ptr %detail, ptr %detail.at
  store i64 %a, ptr %a.at
  store i64 %b, ptr %b.at
  store i64 %c, ptr %c.at
  call void @tell_tasks(ptr %call, i1 true)
  ; A program that uses SME's tiles has left a save of them pending, to a frame that is now given up.
  %has_tiles = icmp ne ptr @__arm_za_disable, null
  br i1 %has_tiles, label %tiles, label %jump
tiles:
  call void @__arm_za_disable()
  br label %jump
jump:
  call void @_longjmp(ptr %call, i32 1)
  unreachable
}

define void @lamina_assertion_failed(ptr %message, i64 %site) noreturn {
  call void @lamina_fault(i64 1, i64 %site, ptr %message, i64 0, i64 0, i64 0)
  unreachable
}

; The message is a format for printf, which takes the first two numbers.
define void @lamina_check_failed(ptr %message, i64 %a, i64 %b, i64 %is_of_sizes, i64 %site) noreturn {
  call void @lamina_fault(i64 9, i64 %site, ptr %message, i64 %a, i64 %b, i64 %is_of_sizes)
  unreachable
}

; A block from malloc. From 4 MiB on it asks for huge pages, which take far fewer faults to fill.
define ptr @lamina_allocate(i64 %size, i64 %site) {
  %block = call ptr @malloc(i64 %size)
  %failed = icmp eq ptr %block, null
  br i1 %failed, label %fault, label %allocated
fault:
  call void @lamina_fault(i64 2, i64 %site, ptr null, i64 %size, i64 0, i64 0)
  unreachable
allocated:
  %is_large = icmp uge i64 %size, 4194304
  br i1 %is_large, label %advise, label %done
advise:
  %page.narrow = call i32 @getpagesize()
  %page = zext i32 %page.narrow to i64
  %address = ptrtoint ptr %block to i64
  %negated = sub i64 0, %address
  %gap = urem i64 %negated, %page
  %start = getelementptr i8, ptr %block, i64 %gap
  %length = sub i64 %size, %gap
  call i32 @madvise(ptr %start, i64 %length, i32 14)
  br label %done
done:
  ret ptr %block
}

define ptr @lamina_current_ledger() {
  %call = call ptr @lamina_current_call()
  %own = getelementptr %call, ptr %call, i32 0, i32 13
  %shared.at = getelementptr %call, ptr %call, i32 0, i32 14
  %shared = load ptr, ptr %shared.at
  %is_alone = icmp eq ptr %shared, null
  %ledger = select i1 %is_alone, ptr %own, ptr %shared
  ret ptr %ledger
}

; As lamina_allocate, but a fault frees the block. Until the call ends, only lamina_free may.
define ptr @lamina_acquire(i64 %size, i64 %site) {
  %block = call ptr @lamina_allocate(i64 %size, i64 %site)
  %ledger = call ptr @lamina_current_ledger()
  call void @lamina_ledger_add(ptr %ledger, ptr %block)
  ret ptr %block
}

; Takes any block from malloc, or null.
define void @lamina_free(ptr %block) {
  %ledger = call ptr @lamina_current_ledger()
  call void @lamina_ledger_remove(ptr %ledger, ptr %block)
  call void @free(ptr %block)
  ret void
}
