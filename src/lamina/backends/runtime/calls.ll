; Calling a program so that a fault ends only that call.

@key = internal global i32 0

declare i32 @pthread_key_create(ptr, ptr)
declare ptr @pthread_getspecific(i32)
declare i32 @pthread_setspecific(i32, ptr)
declare i32 @_setjmp(ptr) returns_twice
declare void @_longjmp(ptr, i32) noreturn
declare ptr @malloc(i64)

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
  call i32 @pthread_setspecific(i32 %key, ptr %outer)
  ret void
}

; The kinds are those of backends/calls.py.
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
  call void @_longjmp(ptr %call, i32 1)
  unreachable
}

define void @lamina_assertion_failed(ptr %message, i64 %site) noreturn {
  call void @lamina_fault(i64 1, i64 %site, ptr %message, i64 0, i64 0, i64 0)
  unreachable
}

define ptr @lamina_allocate(i64 %size, i64 %site) {
  %block = call ptr @malloc(i64 %size)
  %failed = icmp eq ptr %block, null
  br i1 %failed, label %fault, label %done
fault:
  call void @lamina_fault(i64 2, i64 %site, ptr null, i64 %size, i64 0, i64 0)
  unreachable
done:
  ret ptr %block
}
